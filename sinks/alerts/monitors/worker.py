"""Runs all the monitors: in their own time, and at once for a request on the changes topic."""

from __future__ import annotations

import logging
import threading
import time
from collections.abc import Sequence
from functools import partial

from wakeline.common import topics
from wakeline.common.admin import Admin
from wakeline.common.airflow_api import AirflowSettings
from wakeline.common.kafka import KafkaSettings
from wakeline.common.producer import ConfirmedProducer
from wakeline.common.records import KafkaRecord
from wakeline.common.retry import retry
from wakeline.domain.monitors.settings import MonitorSettings
from wakeline.queries.store.database import Database
from wakeline.schemas.errors import UnreachableError
from wakeline.schemas.observations import PENDING_ALERT, PendingAlert, requests_in
from wakeline.sinks.alerts.builder import AlertBuilder
from wakeline.sinks.alerts.monitors.paused import with_pauses
from wakeline.sinks.alerts.monitors.runner import MonitorRunner
from wakeline.sinks.alerts.monitors.searches import GraphSearches
from wakeline.sinks.alerts.settings import AlertSettings

log = logging.getLogger(__name__)

_BUSY_SECONDS, _IDLE_SECONDS = 1, 5
_FROZEN_SECONDS = 60


class MonitorWorker:
    """Its methods block on Neo4j and Kafka."""

    def __init__(
        self,
        kafka: KafkaSettings,
        database: Database,
        settings: AlertSettings,
        monitors: MonitorSettings,
        airflow: AirflowSettings,
        stop: threading.Event,
    ) -> None:
        self._stop, self._producer, self._airflow = stop, ConfirmedProducer(kafka), airflow
        self._builder = AlertBuilder(Admin(kafka), database, settings)
        self._searches = GraphSearches(database, self._send, settings, self._builder.catch_up)
        self._runner = MonitorRunner(database, monitors, self._send, self._catch_up)
        self._ran_at = self._news_at = time.monotonic()

    def deliver(self, records: list[KafkaRecord]) -> None:
        """Raises Stopped."""
        if requests := [one for one in requests_in(record.value for record in records) if not one.incidents]:
            run = partial(self._runner.run, at_once=True, more_may_come=all(one.more_may_come for one in requests))
            retry(run, what="running monitors", stop=self._stop, longest_pause=2)
            self._searches.run_now(self._stop)

    def run_if_due(self) -> None:
        """The longer there has been no news, the less often the graph is asked. While it is away nothing happens."""
        waited, quiet = time.monotonic() - self._ran_at, self._ran_at - self._news_at
        if waited >= min(max(quiet / 10, _BUSY_SECONDS), _IDLE_SECONDS):
            try:
                if waited > _FROZEN_SECONDS:  # or it has only now taken over from another worker
                    self._runner.interrupted()
                if self._runner.run():
                    self._news_at = time.monotonic()
            except UnreachableError as error:
                log.warning("the monitors are waiting: %s", error)
                self._runner.interrupted()
            self._ran_at = time.monotonic()
        self._searches.run_if_due()

    def _catch_up(self) -> bool:
        self._builder.catch_up()
        return not self._builder.graph_was_restored()

    def _send(self, alerts: Sequence[PendingAlert]) -> None:
        for pending in with_pauses(self._airflow, alerts):
            self._producer.send(topics.CHANGES, PENDING_ALERT.encode(pending))
        self._producer.flush()
