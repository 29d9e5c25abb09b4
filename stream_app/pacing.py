"""Decides when a batch of events is sent on. Each batch costs the later stages as much as some forty events do."""

from __future__ import annotations

import math
from collections.abc import Sequence

from wakeline.stream_app.extract.extracted import Extracted

HOLD_SECONDS = 0.5
HOLD_EVENTS = 40  # an alert may have to wait until a whole batch is in the graph
ALERT_SECONDS = 0.02  # how long an alert takes to reach the alert sink
_SCHEMAS = 500_000


class Pacer:
    """Events wait for others, until HOLD_SECONDS after the last batch. One that may raise an alert doesn't wait.

    Times are in seconds, on any one clock.
    """

    def __init__(self) -> None:
        self._schemas: set[int] = set()  # a hash of each dataset and schema that have been seen together
        self._held = 0
        self._due = self._awaited_at = -math.inf

    def add(self, events: Sequence[Extracted]) -> None:
        if len(self._schemas) > _SCHEMAS:
            self._schemas.clear()
        known = len(self._schemas)
        self._schemas.update(hash((name.id, schema.id)) for event in events for name, _, schema in event.observations)
        self._held += len(events)
        if self._held >= HOLD_EVENTS or len(self._schemas) > known or any(event.has_failure for event in events):
            self._due = -math.inf

    def alert_sent(self, now: float) -> None:
        """The alert sink will wait for the events that Kafka has when the alert reaches it."""
        self._awaited_at = now + ALERT_SECONDS
        self._due = min(self._due, self._awaited_at)

    def is_due(self, now: float) -> bool:
        return now >= self._due

    def batch_sent(self, now: float) -> None:
        self._held, self._due = 0, self._awaited_at if now < self._awaited_at else now + HOLD_SECONDS
