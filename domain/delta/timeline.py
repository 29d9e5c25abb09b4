"""Tells from a Delta table's commits what can't have happened between them. A commit is a row of its properties."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

CommitRow = Mapping[str, Any]

CUT_OFF = 1000
"""A commit's time is cut to the millisecond, so it may be this much before the start of its run."""


def is_known_until(before: CommitRow, after: CommitRow | None, time: int) -> bool:
    """Whether the log has been read from the commit `before` until after `time`, with no version missing."""
    if after and after["table_id"] == before["table_id"]:
        return bool(after["version"] == before["version"] + 1)
    return after is None and before["_read_at"] > time


def shows_no_commit(before: CommitRow | None, after: CommitRow | None, end: int) -> bool:
    """Whether nobody committed during a run, given the commits on either side of its start."""
    return bool(before and not (after and after["_at"] <= end) and is_known_until(before, after, end))
