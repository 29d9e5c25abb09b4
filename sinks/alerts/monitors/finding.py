"""Runs all the monitors, and sends what they find to `wakeline.changes`."""

from __future__ import annotations

import threading
import time
from collections.abc import Sequence
from functools import partial

from wakeline.common import topics
from wakeline.common.admin import Admin
from wakeline.common.airflow_api import AirflowSettings
from wakeline.common.kafka import KafkaSettings
from wakeline.common.producer import ConfirmedProducer
from wakeline.domain.monitors.settings import MonitorSettings
from wakeline.queries.store.database import Database
from wakeline.schemas.errors import UnreachableError
from wakeline.schemas.observations import PENDING_ALERT, MonitorRequest, PendingAlert
from wakeline.sinks.alerts.catching_up import is_caught_up
from wakeline.sinks.alerts.monitors.paused import with_pauses
from wakeline.sinks.alerts.monitors.runner import MonitorRunner
from wakeline.sinks.alerts.monitors.searches import GraphSearches
from wakeline.sinks.alerts.settings import AlertSettings

_FROZEN_SECONDS = 60


class Monitors:
    """Its methods block on Neo4j and Kafka, and raise UnreachableError."""

    def __init__(
        self,
        kafka: KafkaSettings,
        database: Database,
        settings: AlertSettings,
        monitoring: MonitorSettings,
        airflow: AirflowSettings,
    ) -> None:
        self._producer, self._airflow = ConfirmedProducer(kafka), airflow
        catch_up = partial(is_caught_up, Admin(kafka), database, settings)
        self._searches = GraphSearches(database, self._send, settings, catch_up)
        self._runner = MonitorRunner(database, monitoring, self._send, catch_up)
        self._ran_at = time.monotonic()

    def run(self) -> bool:
        """Gives whether the graph had anything new."""
        if time.monotonic() - self._ran_at > _FROZEN_SECONDS:  # the process was frozen, or has just taken over
            self._runner.interrupted()
        try:
            has_outbox = self._runner.run()
        except UnreachableError:
            self._runner.interrupted()
            raise
        try:
            return self._searches.run() or has_outbox
        finally:
            self._ran_at = time.monotonic()

    def run_to_the_end(self, request: MonitorRequest, stop: threading.Event) -> None:
        """Judge now what would otherwise wait for more events to come. Raises Stopped."""
        self._runner.run(at_once=True, more_may_come=request.more_may_come)
        self._searches.run_to_the_end(stop)
        self._ran_at = time.monotonic()

    def _send(self, alerts: Sequence[PendingAlert]) -> None:
        for pending in with_pauses(self._airflow, alerts):
            self._producer.send(topics.CHANGES, PENDING_ALERT.encode(pending))
        self._producer.flush()
