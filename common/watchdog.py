"""Notices a consumer that has stopped moving, and input that expired before it was read."""

from __future__ import annotations

import logging
import os
import threading
import time
from collections.abc import Callable, Container, Sequence

from wakeline.common import metrics
from wakeline.common.admin import Admin
from wakeline.common.errors import UnreachableError

log = logging.getLogger(__name__)

PATIENCE = 300
_INTERVAL = 30
_reported: dict[tuple[str, tuple[str, int]], int] = {}


def expired(admin: Admin, group: str, names: Sequence[str]) -> dict[tuple[str, int], range]:
    """The offsets that Kafka deleted before the group had read them."""
    starts = admin.starts(names)  # first: a group that passes the start meanwhile has lost nothing
    return {p: range(offset, starts[p]) for p, offset in admin.committed(group, starts).items() if offset < starts[p]}


def report_lost(group: str, partition: tuple[str, int], offsets: range) -> None:
    """Say, once, that these records are gone. `group` has its prefix."""
    if count := len(range(max(offsets.start, _reported.get((group, partition), 0)), offsets.stop)):
        _reported[group, partition] = offsets.stop
        advice = "send them again, and raise the topic's retention"
        log.error("LOST: %d records of %s[%d] expired before %s read them: %s", count, *partition, group, advice)
        metrics.EXPIRED.inc(count)


def report_expired(admin: Admin, group: str, names: Sequence[str]) -> None:
    for partition, offsets in expired(admin, group, names).items():
        report_lost(admin.kafka.named(group), partition, offsets)


def watch(admin: Admin, group: str, names: Sequence[str], assigned: Callable[[], Container[tuple[str, int]]]) -> None:
    """End the process, so that it is restarted, when a partition of its own has lag and no commit for PATIENCE."""
    report_expired(admin, group, names)

    def loop() -> None:
        stuck_since: dict[tuple[tuple[str, int], int | None], float] = {}
        while True:
            time.sleep(_INTERVAL)
            try:
                ends, mine = admin.ends(names), assigned()
                committed = admin.committed(group, ends)
                behind = [p for p, end in ends.items() if p in mine and committed.get(p, 0) < end]
                behind = [p for p in behind if admin.behind(group, {p: ends[p]})]
            except (UnreachableError, RuntimeError):  # no broker, or no assignment yet
                behind = []
            now = time.monotonic()
            stuck_since = {key: stuck_since.get(key, now) for key in ((p, committed.get(p)) for p in behind)}
            for ((topic, partition), _), since in stuck_since.items():
                if now - since > PATIENCE:
                    log.error("stopping: nothing of %s[%d] was committed for %d s", topic, partition, PATIENCE)
                    os._exit(3)

    threading.Thread(target=loop, name="watchdog", daemon=True).start()
