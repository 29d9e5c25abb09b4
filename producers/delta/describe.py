"""Converts a commit file to a Commit record, whichever engine wrote it. No I/O."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import islice
from typing import Any

import msgspec

from wakeline.domain.delta.operations import REWRITES
from wakeline.domain.monitors.housekeeping import HOUSEKEEPING
from wakeline.domain.names.datasets import without_credentials
from wakeline.producers.delta.definition import TableDefinition, get_dict, get_long
from wakeline.producers.delta.log import CommitFile
from wakeline.producers.delta.stamps import read_stamp
from wakeline.producers.delta.statistics import StatisticsReader
from wakeline.schemas.commits import IMPERSONAL_PARAMETERS, Commit

# commitInfo is free-form, and a predicate can list a million values. A Kafka record can't.
_MAX_TEXT = 2000
_MAX_ENTRIES = 64
_YEAR_10000_MS = 253_402_300_800_000


def describe(
    dataset: tuple[str, str], entry: CommitFile, statistics: StatisticsReader, omit_personal_data: bool
) -> Commit:
    """`statistics` has the table's definition after this commit."""
    definition = statistics.definition
    actions, info, protocol = entry.actions, entry.actions.info, definition.protocol
    operation, metrics = _text(info.get("operation")), get_dict(info.get("operationMetrics"))
    parameters = get_dict(info.get("operationParameters"))
    if omit_personal_data:
        parameters = {key: value for key, value in parameters.items() if key in IMPERSONAL_PARAMETERS}
    committed_at, time_source = _time(entry, definition)
    inserted, updated, deleted = _rows(operation, metrics)
    return Commit(
        *dataset,
        version=entry.version,
        committed_at=committed_at,
        time_source=time_source,
        state=definition.state,
        has_metadata=actions.metadata is not None,
        operation=operation,
        parameters=_texts(parameters),
        read_version=get_long(info.get("readVersion")),
        isolation_level=_text(info.get("isolationLevel")),
        data_changed=actions.data_changed,
        files_added=actions.files_added,
        files_removed=actions.files_removed,
        bytes_added=get_long(actions.bytes_added) or 0,
        bytes_removed=get_long(actions.bytes_removed) or 0,
        rows_inserted=inserted,
        rows_updated=updated,
        rows_deleted=deleted,
        metrics=_texts(metrics),
        engine=_text(info.get("engineInfo") or info.get("clientVersion")),
        user=None if omit_personal_data else _text(info.get("userName") or info.get("userId")),
        min_reader_version=protocol.reader if protocol else None,
        min_writer_version=protocol.writer if protocol else None,
        features=protocol.features if protocol else (),
        stamp=read_stamp(info),
        query_id=_text(parameters.get("queryId") or get_dict(info.get("job")).get("runId")),
        statistics=None if operation in HOUSEKEEPING else statistics.read(actions, committed_at),
        exact_types=True,
    )


def _time(entry: CommitFile, definition: TableDefinition) -> tuple[int, str]:
    """Return the commit's time and its source.

    The writer's clock is preferred, because copying resets a file's time.
    """
    sources = [("inCommitTimestamp", "inCommitTimestamp")] if definition.in_commit_timestamps else []
    for key, source in (*sources, ("timestamp", "commitInfo.timestamp")):
        milliseconds = get_long(entry.actions.info.get(key))
        if milliseconds is not None and 0 <= milliseconds < _YEAR_10000_MS:
            return milliseconds * 1000, source
    return entry.modified_at, "file_mtime"


def _rows(operation: str | None, metrics: Mapping[str, Any]) -> tuple[int | None, int | None, int | None]:
    """Count the rows inserted, updated and deleted. Spark's `numDeletedRows` is delta-rs's `num_deleted_rows`."""
    folded = {key.replace("_", "").lower(): value for key, value in metrics.items()}

    def first(*names: str) -> int | None:
        return next((get_long(folded[name]) for name in names if name in folded), None)

    written = () if operation in REWRITES else ("numoutputrows", "numaddedrows")
    return (
        first("numtargetrowsinserted", *written),
        first("numtargetrowsupdated", "numupdatedrows"),
        first("numtargetrowsdeleted", "numdeletedrows"),
    )


def _text(value: object) -> str | None:
    if value is None:
        return None
    text = value if isinstance(value, str) else msgspec.json.encode(value).decode()
    text = without_credentials(text[: 2 * _MAX_TEXT])
    return text if len(text) <= _MAX_TEXT else text[:_MAX_TEXT] + "…"


def _texts(values: Mapping[str, Any]) -> dict[str, str]:
    entries = islice(values.items(), _MAX_ENTRIES)
    return {key[:200]: text for key, value in entries if (text := _text(value)) is not None}
