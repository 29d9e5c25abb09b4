"""Waits for the graph to take the events that came before an alert, which can overtake them."""

from __future__ import annotations

import threading
from contextlib import suppress
from functools import cache

from wakeline.common import barrier, topics
from wakeline.common.admin import Admin, Offsets
from wakeline.common.producer import ConfirmedProducer
from wakeline.queries.store.bookkeeping import read_bookkeeping
from wakeline.queries.store.database import Database
from wakeline.schemas.config import seconds_of
from wakeline.schemas.errors import UnreachableError
from wakeline.schemas.facts import Facts
from wakeline.schemas.facts_codec import FACTS
from wakeline.sinks.alerts.settings import AlertSettings
from wakeline.sinks.consumer import HURRY

_PATIENCE = 10  # times `graph_wait`, for a graph sink that is behind but making progress


class GraphWaiter:
    """Its methods block, and raise UnreachableError. Threads may share it."""

    def __init__(self, admin: Admin, database: Database, settings: AlertSettings) -> None:
        self._admin, self._database, self._seconds = admin, database, seconds_of(settings.graph_wait)
        self._producer, self._lock = ConfirmedProducer(admin.kafka, timeout=1), threading.Lock()

    def catch_up(self, ends: Offsets | None = None, stalled: float = 0) -> None:
        """`stalled` is how long the graph is already known to have made no progress."""
        stages, hurry_once = (barrier.NORMALISE, barrier.GRAPH), cache(self._hurry)
        stall_timeout = max(self._seconds - stalled, min(self._seconds, 2))
        barrier.drain(
            self._admin, stages, _PATIENCE * self._seconds, stall_timeout, ends, lambda stage, _: hurry_once(stage)
        )

    def is_caught_up(self) -> bool:
        """Catch up, and say whether that proves anything. A restored graph lacks facts that its sink has committed."""
        self.catch_up()
        committed = self._admin.committed(topics.GRAPH_GROUP, self._admin.ends([topics.FACTS]))
        written = read_bookkeeping(self._database).offsets
        return all(offset <= written.get(partition, 0) for partition, offset in committed.items())

    def _hurry(self, stage: barrier.Stage) -> None:
        """Have the graph sink write what it is gathering. Without this it only takes longer."""
        if stage == barrier.GRAPH:
            with self._lock, suppress(UnreachableError):
                self._producer.send(topics.FACTS, FACTS.encode(Facts()), HURRY)
                self._producer.flush()
