"""Encodes Facts for the `wakeline.facts` topic: MessagePack inside an Avro record.

Runs, jobs and datasets are mostly optional fields, on which Avro costs more than all other work on an event.
"""

from __future__ import annotations

from msgspec import DecodeError, Struct, convert, msgpack
from msgspec.structs import replace
from xxhash import xxh3_128_hexdigest

from wakeline.schemas.codec import Codec, MalformedRecordError, deflated, inflated
from wakeline.schemas.definitions import Definition
from wakeline.schemas.facts import CommitFact, Facts, Part
from wakeline.schemas.formats import FORMAT, SAME_LAYOUT_SINCE, WITHOUT_VALUES_SINCE, facts_from_format_1, require_known


class PackedFacts(Struct, frozen=True):
    """The Avro record. `states` is the MessagePack of all but the fields here, and `format` is its version."""

    states: bytes
    definitions: tuple[Definition, ...]  # only format 1 has them here
    commits: tuple[CommitFact, ...]
    duplicates: int
    received_at: int
    format: int = FORMAT


class _FactsCodec:
    avro = Codec("facts", PackedFacts)
    _decoder = msgpack.Decoder(Facts)

    def encode(self, facts: Facts) -> bytes:
        states = msgpack.encode(replace(facts, commits=(), duplicates=0, received_at=0))
        return self.avro.encode(PackedFacts(deflated(states), (), facts.commits, facts.duplicates, facts.received_at))

    def split(self, record: bytes, max_bytes: int, start: int) -> list[bytes]:
        """Cut an encoded record into records of at most `max_bytes`, for a topic that now ends at `start`."""
        whole, size = xxh3_128_hexdigest(record), max_bytes - 1024
        pieces = [record[at : at + size] for at in range(0, len(record), size)]
        return [self.encode(Facts(part=Part(whole, start, n, len(pieces), data))) for n, data in enumerate(pieces, 1)]

    def decode(self, data: bytes) -> Facts:
        """Raises MalformedRecordError or NewerFormatError."""
        packed = self.avro.decode(data)
        require_known(packed.format, "a facts record")
        try:
            if packed.format >= SAME_LAYOUT_SINCE:
                facts = self._decoder.decode(inflated(packed.states))
            else:
                older = msgpack.decode(packed.states)
                runs, jobs, datasets = (list(map(facts_from_format_1, kind)) for kind in older)
                facts = convert({"runs": runs, "jobs": jobs, "datasets": datasets}, Facts)
                facts = replace(facts, definitions=packed.definitions)
        except (DecodeError, LookupError, TypeError, ValueError, AttributeError) as error:
            raise MalformedRecordError(f"a damaged facts record: {error}") from None
        facts = replace(facts, has_values=True) if packed.format < WITHOUT_VALUES_SINCE else facts
        return replace(facts, commits=packed.commits, duplicates=packed.duplicates, received_at=packed.received_at)


FACTS = _FactsCodec()
