"""Encodes a commit as a Kafka record."""

from __future__ import annotations

import logging

from msgspec.structs import replace

from wakeline.schemas.commits import COMMIT, Commit, TableState
from wakeline.schemas.errors import UsageError

log = logging.getLogger(__name__)
_RECORD_OVERHEAD = 1000


def commit_record(commit: Commit, max_bytes: int) -> tuple[bytes, bytes]:
    """Return the record's key and value.

    The key is the table's location, which keeps a table's commits in order. Raises UsageError if the commit can't be
    made to fit.
    """
    key, value = f"{commit.namespace}/{commit.name.removeprefix('/')}".encode(), COMMIT.encode(commit)
    room = max_bytes - len(key) - _RECORD_OVERHEAD
    if len(value) > room:
        bare = commit.state and TableState(commit.table_id, None, commit.state.partition_columns)
        value = COMMIT.encode(replace(commit, state=bare, parameters={}, metrics={}, statistics=None))
        problem = f"{key.decode()}: version {commit.version} is larger than kafka.max_message_bytes"
        if len(value) > room:
            raise UsageError(problem)
        log.warning("%s, and is sent without its schema, parameters, metrics and statistics", problem)
    return key, value
