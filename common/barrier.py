"""The drain barrier: wait until what was on the input topics has passed each stage in turn."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple, TypeVar

from wakeline.common import topics
from wakeline.common.admin import Admin, Offsets
from wakeline.common.errors import UnreachableError

T = TypeVar("T")
_ELECTION_SECONDS = 30


class Stage(NamedTuple):
    name: str
    group: str
    topics: tuple[str, ...]


NORMALISE = Stage("stream", topics.STREAM_GROUP, (topics.EVENTS, topics.COMMITS))
GRAPH = Stage("graph-sink", topics.GRAPH_GROUP, (topics.FACTS,))
DRIFT = Stage("drift", topics.STREAM_GROUP, (topics.SCHEMAS,))
ALERT = Stage("alert-sink", topics.ALERT_GROUP, (topics.CHANGES,))
RECORD = Stage("alert-store", topics.RECORD_GROUP, (topics.CHANGES,))


def drain(
    admin: Admin, stages: Sequence[Stage], timeout: float, patience: float = math.inf, ends: Offsets | None = None
) -> None:
    """Each stage confirms its output before it commits, so the next stage's end offsets then cover that output.
    `ends` are the first stage's, if they were taken earlier.

    Raises UnreachableError after `timeout` seconds in all, or `patience` seconds with no progress.
    """
    started = moved = time.monotonic()
    for stage in stages:
        ends, least = ends or _despite_elections(partial(admin.ends, stage.topics), started + timeout), math.inf
        in_doubt = False  # whether what is left may have expired, which takes one more request to learn
        while behind := _despite_elections(partial(admin.behind, stage.group, ends, in_doubt), started + timeout):
            now = time.monotonic()
            least, moved = min(least, behind), now if behind < least else moved
            overdue = now - started > timeout or now - moved > patience
            if overdue and in_doubt:
                raise UnreachableError(f"{stage.name} is still {behind:,} records behind after {now - started:.0f} s")
            in_doubt = overdue or now - moved > 1
            time.sleep(pause_after(now - started))
        ends = None


def pause_after(waited: float) -> float:
    """Asking costs the broker and the asker a millisecond each, which a long wait would take from the work."""
    return min(0.25, 0.005 + waited / 30)


def moves(admin: Admin, stage: Stage, ends: Offsets, patience: float) -> bool:
    """Whether the stage has reached `ends`, or comes nearer within `patience` seconds."""
    deadline, before = time.monotonic() + patience, admin.behind(stage.group, ends)
    while before and admin.behind(stage.group, ends) >= before:
        if time.monotonic() > deadline:
            return False
        time.sleep(0.1)
    return True


def lag(admin: Admin, stages: Sequence[Stage]) -> dict[str, int]:
    return {stage.name: admin.behind(stage.group, admin.ends(stage.topics)) for stage in stages}


def _despite_elections(ask: Callable[[], T], deadline: float) -> T:
    """Questions fail for a while when a cluster loses a broker."""
    deadline = min(deadline, time.monotonic() + _ELECTION_SECONDS)
    while True:
        try:
            return ask()
        except UnreachableError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.25)
