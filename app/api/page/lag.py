"""Notices when a stage that the page depends on is behind."""

from __future__ import annotations

import threading
import time
from functools import cached_property

from wakeline.common import barrier
from wakeline.common.admin import Admin, Offsets
from wakeline.common.kafka import KafkaSettings
from wakeline.schemas.errors import WakelineError

_PATIENCE_SECONDS = 5


class LagWatch:
    """A busy stage always has some lag, so one is behind only when a record has waited for some seconds."""

    def __init__(self, kafka: KafkaSettings) -> None:
        self.warnings: list[str] = []
        self._kafka = kafka
        self._lock = threading.Lock()
        self._measured_at = 0.0
        self._marks: dict[barrier.Stage, tuple[float, Offsets]] = {}  # when each stage's input ended where

    @cached_property
    def _admin(self) -> Admin:
        return Admin(self._kafka, timeout=3)

    def measure(self) -> None:
        """Bring `warnings` up to date. It asks Kafka at most once a second, however many pages are open."""
        if time.monotonic() - self._measured_at < 1 or not self._lock.acquire(blocking=False):
            return
        try:
            self.warnings = [warning for stage in barrier.PIPELINE if (warning := self._warning_of(stage))]
        except WakelineError:
            self.warnings = ["Kafka can't be reached, so new events may be missing."]
        finally:
            self._measured_at = time.monotonic()
            self._lock.release()

    def _warning_of(self, stage: barrier.Stage) -> str | None:
        ends = self._admin.ends(stage.topics)
        since, marked = self._marks.get(stage, (0, {}))
        if not (marked and self._admin.behind(stage.group, marked)):
            self._marks[stage] = time.monotonic(), ends
        elif time.monotonic() - since > _PATIENCE_SECONDS:
            return f"{stage.name} is behind: its lag is {self._admin.behind(stage.group, ends):,}."
        return None
