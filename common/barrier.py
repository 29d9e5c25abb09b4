"""Waits until the records that were on the input topics have passed through each stage in turn."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple, TypeVar

from wakeline.common import topics
from wakeline.common.admin import Admin, Offsets
from wakeline.common.retry import retry
from wakeline.schemas.errors import UnreachableError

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
PIPELINE = (NORMALISE, GRAPH, DRIFT, ALERT)


def drain(
    admin: Admin,
    stages: Sequence[Stage],
    timeout: float,
    stall_timeout: float = math.inf,
    ends: Offsets | None = None,
    waiting: Callable[[Stage, int], None] = lambda *_: None,
) -> None:
    """Block until the stages have caught up. `ends` are the first stage's end offsets, if they were taken earlier.

    A stage confirms its output before it commits, so the next stage's end offsets then cover that output. Raises
    UnreachableError after `timeout` seconds in all, or `stall_timeout` seconds with no progress. `waiting` is told the
    stage and its lag at each poll.
    """
    started = moved = time.monotonic()
    for stage in stages:
        ends, least = ends or _despite_elections(partial(admin.ends, stage.topics), started + timeout), math.inf
        check_expiry = False  # whether the remaining records may have expired; asking costs one more request
        while behind := _despite_elections(partial(admin.behind, stage.group, ends, check_expiry), started + timeout):
            waiting(stage, behind)
            now = time.monotonic()
            least, moved = min(least, behind), now if behind < least else moved
            overdue = now - started > timeout or now - moved > stall_timeout
            if overdue and check_expiry:
                raise UnreachableError(f"{stage.name} is still {behind:,} records behind after {now - started:.0f} s")
            check_expiry = overdue or now - moved > 1
            time.sleep(pause_after(now - started))
        ends = None


def pause_after(waited: float) -> float:
    """How long to sleep between polls. Each poll costs a millisecond of CPU, so a long wait polls less often."""
    return min(0.25, 0.005 + waited / 30)


def moves(admin: Admin, stage: Stage, ends: Offsets, stall_timeout: float) -> bool:
    """Whether the stage has reached `ends`, or comes nearer within `stall_timeout` seconds."""
    deadline, before = time.monotonic() + stall_timeout, admin.behind(stage.group, ends)
    while before and admin.behind(stage.group, ends) >= before:
        if time.monotonic() > deadline:
            return False
        time.sleep(0.1)
    return True


def lag(admin: Admin, stages: Sequence[Stage]) -> dict[str, int]:
    return {stage.name: admin.behind(stage.group, admin.ends(stage.topics)) for stage in stages}


def _despite_elections(ask: Callable[[], T], deadline: float) -> T:
    """Requests fail for a while when a cluster loses a broker, so try again."""
    return retry(ask, longest_pause=0.25, timeout=min(deadline - time.monotonic(), _ELECTION_SECONDS))
