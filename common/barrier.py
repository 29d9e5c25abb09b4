"""The drain barrier: wait until what was on the input topics has passed each stage in turn."""

from __future__ import annotations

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


def drain(admin: Admin, stages: Sequence[Stage], timeout: float) -> None:
    """Each stage confirms its output before it commits, so the next stage's end offsets then cover that output."""
    started = time.monotonic()
    for stage in stages:
        ends = admin.ends(stage.topics)
        while behind := admin.behind(stage.group, ends):
            waited = time.monotonic() - started
            if waited > timeout:
                raise UnreachableError(f"{stage.name} is still {behind} records behind after {timeout:g} s")
            time.sleep(min(0.1, 0.005 + waited / 20))


def lag(admin: Admin, stages: Sequence[Stage]) -> dict[str, int]:
    return {stage.name: admin.behind(stage.group, admin.ends(stage.topics)) for stage in stages}
