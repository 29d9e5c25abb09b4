"""Limits on one event, well above real use. An event past one is refused, and the error names the limit."""

EVENT_BYTES = 32 << 20
RECORD_BYTES = EVENT_BYTES + (1 << 20)  # for a Kafka client, which counts before compression; a broker counts after it
JSON_VALUES = 3_000_000  # a real event of EVENT_BYTES has fewer; parsed, each takes up to 100 bytes
NAME_BYTES = 4_000  # Neo4j fails a whole transaction on an index key over 8 KB
COLUMNS = 20_000
COLUMN_DEPTH = 50
COLUMN_EDGES = 100_000
DATASETS = 10_000
DATASET_PAIRS = 100_000
TEXT = 4_000  # SQL, errors and descriptions are cut to this many characters, not refused
SQL = 501_000  # longer SQL is cut to just past what the resolver reads, so that it is reported as not understood
PYTHON_STEPS = 20_000
STREAM_PARTITIONS = 100  # of one dataset; a streaming run keeps those that sort last

WALK_NODES = 20_000  # not of one event: the most that a question about lineage reaches
RUN_EDGES = 40_000  # not of one event: the most that a facts record, or a transaction, should have

TOO_DEEP = "over the limit of 254 levels of nesting"


class RejectedError(ValueError):
    """This record can never be used. The message is the reason that its dead letter gives."""


def check(count: int, limit: int, what: str) -> None:
    """Raises RejectedError if `count` is over `limit`."""
    if count > limit:
        raise RejectedError(f"over the limit of {limit:,} {what}: it has {count:,}")


def check_json(data: bytes, what: str = "an event") -> None:
    """Raises RejectedError if the JSON is too long or has too many values. It builds none of them."""
    if len(data) <= JSON_VALUES:
        return
    check(len(data), EVENT_BYTES, f"bytes in {what}")
    count = _marks(data)
    if count > JSON_VALUES and b"\0" not in data[:4]:  # in UTF-16 or UTF-32, strings can't be told by their bytes
        data = data.replace(b"\\\\", b"").replace(b'\\"', b"")
        count = in_string = 0
        for start in range(0, len(data), 1 << 18):
            parts = data[start : start + (1 << 18)].split(b'"')
            count += _marks(b"".join(parts[in_string::2]))
            in_string = (in_string + len(parts) - 1) % 2
    check(count, JSON_VALUES, f"JSON values in {what}")


def _marks(data: bytes) -> int:
    """Each value but the outermost follows one of these."""
    return data.count(b",") + data.count(b"[") + data.count(b"{")


def checked_name(name: str) -> str:
    if len(name) > NAME_BYTES // 4:
        check(len(name.encode()), NAME_BYTES, "bytes in a name")
    return name
