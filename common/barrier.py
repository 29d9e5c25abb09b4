"""The drain barrier: wait until what was on the input topics has passed each stage in turn."""

from __future__ import annotations

import math
import time
from collections.abc import Sequence
from typing import NamedTuple

from wakeline.common import topics
from wakeline.common.admin import Admin
from wakeline.common.errors import UnreachableError


class Stage(NamedTuple):
    name: str
    group: str
    topics: tuple[str, ...]


NORMALISE = Stage("stream", topics.STREAM_GROUP, (topics.EVENTS, topics.COMMITS))
GRAPH = Stage("graph-sink", topics.GRAPH_GROUP, (topics.FACTS,))
DRIFT = Stage("drift", topics.STREAM_GROUP, (topics.SCHEMAS,))
ALERT = Stage("alert-sink", topics.ALERT_GROUP, (topics.CHANGES,))
RECORD = Stage("alert-store", topics.RECORD_GROUP, (topics.CHANGES,))


def drain(admin: Admin, stages: Sequence[Stage], timeout: float, patience: float = math.inf) -> None:
    """Each stage confirms its output before it commits, so the next stage's end offsets then cover that output.

    Raises UnreachableError after `timeout` seconds in all, or `patience` seconds with no progress.
    """
    started = moved = time.monotonic()
    for stage in stages:
        ends, before = admin.ends(stage.topics), math.inf
        while behind := admin.behind(stage.group, ends):
            now = time.monotonic()
            before, moved = behind, now if behind < before else moved
            if now - started > timeout or now - moved > patience:
                raise UnreachableError(f"{stage.name} is still {behind:,} records behind after {now - started:.0f} s")
            time.sleep(min(0.1, 0.005 + (now - started) / 20))


def lag(admin: Admin, stages: Sequence[Stage]) -> dict[str, int]:
    return {stage.name: admin.behind(stage.group, admin.ends(stage.topics)) for stage in stages}
