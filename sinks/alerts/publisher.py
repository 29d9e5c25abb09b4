"""Publishes each pending alert within a bounded time: with its impact if the graph answers, and otherwise without."""

from __future__ import annotations

import logging
import threading
from collections.abc import Sequence

from neo4j.exceptions import Neo4jError

from wakeline.common import metrics
from wakeline.common.kafka import KafkaSettings
from wakeline.common.producer import ConfirmedProducer
from wakeline.queries.store.database import TransactionTimeoutError, TransactionTooLargeError
from wakeline.schemas.alerts import Alert
from wakeline.schemas.errors import UnreachableError
from wakeline.schemas.observations import PendingAlert
from wakeline.sinks.alerts.build import BuiltAlert
from wakeline.sinks.alerts.builder import AlertBuilder
from wakeline.sinks.alerts.completion import INCOMPLETE, send_alert

log = logging.getLogger(__name__)


class AlertPublisher:
    """Threads may share it."""

    def __init__(self, kafka: KafkaSettings, builder: AlertBuilder) -> None:
        self._kafka, self._builder = kafka, builder
        self._producer, self._producing = ConfirmedProducer(kafka), threading.Lock()

    def publish(self, pending_alerts: Sequence[PendingAlert], ask_graph: bool) -> bool:
        """Publish one table's alerts, and then store them, because a stored alert counts as reported.

        Gives False if it found Neo4j away. Blocks on Kafka and Neo4j, and raises UnreachableError if Kafka fails.
        """
        built: list[BuiltAlert] = []
        answered = True
        try:
            if ask_graph:
                pending_alerts = self._builder.unreported(pending_alerts)
                for pending in pending_alerts:
                    built.append(self._builder.with_incident(self._builder.with_impact(pending)))
        except (UnreachableError, Neo4jError) as error:
            log.warning("raising alerts without their impact: %s", error)
            answered = isinstance(error, TransactionTimeoutError | TransactionTooLargeError | Neo4jError)
        with self._producing:
            for _, alert in built:
                self._send(alert, {})
            for _, alert in self._builder.without_impact(pending_alerts[len(built) :]):
                self._send(alert, INCOMPLETE)
            self._producer.flush()
        try:
            self._builder.store(built)
        except (UnreachableError, Neo4jError) as error:
            log.warning("alerts will be stored later: %s", error)
        return answered

    def _send(self, alert: Alert, headers: dict[str, bytes]) -> None:
        send_alert(self._producer, self._kafka, alert, headers)
        jobs = ", ".join(job.name for job in alert.impact.jobs[:5]) or "no known job"
        log.info("%s %s: %s: %s; affects %s", alert.severity, alert.id, alert.dataset.name, alert.summary, jobs)
        metrics.ALERTS.labels(alert.kind, alert.severity).inc()
