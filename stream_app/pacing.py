"""Decides when a batch of events is sent on. Each batch costs the later stages as much as some forty events do."""

from __future__ import annotations

import math
from collections.abc import Sequence

from wakeline.stream_app.extract.extracted import Extracted

HOLD_SECONDS = 0.5
HOLD_EVENTS = 40  # an alert may have to wait until a whole batch is in the graph
ALERT_SECONDS = 0.02  # how long an alert takes to reach the alert sink
_SCHEMAS = 200_000


class Pacer:
    """Events wait for others, until HOLD_SECONDS after the last batch. One that may raise an alert doesn't wait.

    Times are in seconds, on any one clock.
    """

    def __init__(self) -> None:
        self._schemas: dict[int, int] = {}  # each producer's last schema of each dataset, all as hashes
        self._count = 0
        self._due = self._awaited_at = -math.inf

    def add(self, events: Sequence[Extracted]) -> None:
        if len(self._schemas) > _SCHEMAS:
            self._schemas.clear()
        schemas = {
            hash((name.id, seen.source)): hash(seen.schema) for event in events for name, seen, _ in event.observations
        }
        has_new_schema = not schemas.items() <= self._schemas.items()
        self._schemas |= schemas
        self._count += len(events)
        if self._count >= HOLD_EVENTS or has_new_schema or any(event.has_failure for event in events):
            self._due = -math.inf

    def alert_sent(self, now: float) -> None:
        """Have the next fetch sent on too: the alert sink will wait for all that Kafka has when the alert comes."""
        self._awaited_at = now + ALERT_SECONDS
        self._due = min(self._due, self._awaited_at)

    def is_due(self, now: float) -> bool:
        return now >= self._due

    def batch_sent(self, now: float) -> None:
        self._count, self._due = 0, self._awaited_at if now < self._awaited_at else now + HOLD_SECONDS
