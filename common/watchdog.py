"""Notices a consumer that has stopped moving, and input that expired before it was read."""

from __future__ import annotations

import logging
import os
import threading
import time
from collections.abc import Callable, Container, Sequence

from wakeline.common import metrics
from wakeline.common.admin import Admin
from wakeline.common.records import KafkaRecord
from wakeline.schemas.errors import UnreachableError

log = logging.getLogger(__name__)

Earliest = Callable[[tuple[str, int]], int]
"""Gives the first offset that Kafka still has of a partition."""

STUCK_SECONDS = 300
_INTERVAL = 30
_reported: dict[tuple[str, tuple[str, int]], int] = {}


def expired(admin: Admin, group: str, names: Sequence[str]) -> dict[tuple[str, int], range]:
    """The offsets that Kafka deleted before the group had read them."""
    starts = admin.starts(names)  # first: a group that passes the start meanwhile has lost nothing
    return {p: range(offset, starts[p]) for p, offset in admin.committed(group, starts).items() if offset < starts[p]}


def report_lost(group: str, partition: tuple[str, int], offsets: range) -> None:
    """Log, once, that these records are gone. `group` is named with its prefix."""
    if count := len(range(max(offsets.start, _reported.get((group, partition), 0)), offsets.stop)):
        _reported[group, partition] = offsets.stop
        advice = "send them again, and raise the topic's retention"
        log.error("LOST: %d records of %s[%d] expired before %s read them: %s", count, *partition, group, advice)
        metrics.EXPIRED.inc(count)


def report_gap(group: str, expected: int, record: KafkaRecord, earliest: Earliest) -> None:
    """Consumers silently jump over expired records. A transaction's marker leaves a gap too, so Kafka is asked."""
    if expected < record.offset:
        partition = record.topic, record.partition
        report_lost(group, partition, range(expected, min(earliest(partition), record.offset)))


def report_expired(admin: Admin, group: str, names: Sequence[str]) -> None:
    for partition, offsets in expired(admin, group, names).items():
        report_lost(admin.kafka.named(group), partition, offsets)


def watch(admin: Admin, group: str, names: Sequence[str], assigned: Callable[[], Container[tuple[str, int]]]) -> None:
    """In the background, end the process when one of its partitions has lag and no commit for STUCK_SECONDS."""
    report_expired(admin, group, names)

    def loop() -> None:
        stuck_since: dict[tuple[tuple[str, int], int | None], float] = {}
        while True:
            time.sleep(_INTERVAL)
            try:
                ends, mine = admin.readable_ends(names), assigned()
                committed = admin.committed(group, ends)
                behind = [p for p, end in ends.items() if p in mine and committed.get(p, 0) < end]
                behind = [p for p in behind if admin.behind(group, {p: ends[p]})]
            except (UnreachableError, RuntimeError):  # no broker, or no assignment yet
                behind = []
            now = time.monotonic()
            stuck_since = {key: stuck_since.get(key, now) for key in ((p, committed.get(p)) for p in behind)}
            for ((topic, partition), _), since in stuck_since.items():
                if now - since > STUCK_SECONDS:
                    log.error("stopping: nothing of %s[%d] was committed for %d s", topic, partition, STUCK_SECONDS)
                    os._exit(3)

    threading.Thread(target=loop, name="watchdog", daemon=True).start()
