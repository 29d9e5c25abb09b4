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
_INTERVAL = 15


def report_expired(admin: Admin, group: str, names: Sequence[str]) -> int:
    """Say which records Kafka deleted before the group had read them, and give their number."""
    starts = admin.starts(names)
    lost = {p: starts[p] - offset for p, offset in admin.committed(group, starts).items() if offset < starts[p]}
    for (topic, partition), count in lost.items():
        log.error("LOST: %d records of %s[%d] expired unread; raise kafka.retention_days", count, topic, partition)
    metrics.EXPIRED.inc(sum(lost.values()))
    return sum(lost.values())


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
                behind = [p for p, end in ends.items() if p in mine and admin.behind(group, {p: end})]
            except (UnreachableError, RuntimeError):  # no broker, or no assignment yet
                behind = []
            now = time.monotonic()
            stuck_since = {key: stuck_since.get(key, now) for key in ((p, committed.get(p)) for p in behind)}
            for ((topic, partition), _), since in stuck_since.items():
                if now - since > PATIENCE:
                    log.error("stopping: nothing of %s[%d] was committed for %d s", topic, partition, PATIENCE)
                    os._exit(3)

    threading.Thread(target=loop, name="watchdog", daemon=True).start()
