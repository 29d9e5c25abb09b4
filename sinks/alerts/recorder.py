"""Follows the publisher, and stores with its full impact any alert that the publisher could not.

One that went out incomplete is published again. It waits for the graph for as long as that takes.
"""

from __future__ import annotations

import logging
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TypeVar

from wakeline.common import barrier, topics
from wakeline.common.admin import Admin, Offsets, offsets_from, offsets_text
from wakeline.common.kafka import KafkaSettings
from wakeline.common.records import KafkaRecord
from wakeline.common.retry import pause, retry
from wakeline.queries.store.bookkeeping import read_bookkeeping
from wakeline.queries.store.database import Database, TransactionTimeoutError, TransactionTooLargeError, cypher
from wakeline.schemas.codec import MalformedRecordError
from wakeline.schemas.config import seconds_of
from wakeline.schemas.incidents import Told
from wakeline.schemas.observations import PENDING_ALERT, PendingAlert, is_monitor_request
from wakeline.schemas.times import now
from wakeline.sinks.alerts.build import BuiltAlert
from wakeline.sinks.alerts.builder import AlertBuilder
from wakeline.sinks.alerts.completion import AlertCompleter
from wakeline.sinks.alerts.delivery.routing import takes, teams_of
from wakeline.sinks.alerts.settings import AlertSettings

log = logging.getLogger(__name__)

T = TypeVar("T")
_IMPACT_SECONDS = 300


class AlertRecorder:
    """Its methods block until they succeed, and raise Stopped if the process is stopping."""

    def __init__(
        self, kafka: KafkaSettings, database: Database, settings: AlertSettings, stop: threading.Event
    ) -> None:
        self._admin, self._database, self._stop = Admin(kafka), database, stop
        self._graph_wait = seconds_of(settings.graph_wait)
        self._builder = AlertBuilder(self._admin, database, settings, _IMPACT_SECONDS)
        self._completer, self._settings = AlertCompleter(self._admin), settings
        self._reached: Offsets = {}

    def deliver(self, records: list[KafkaRecord]) -> None:
        ends = {(record.topic, record.partition): record.offset + 1 for record in records}
        since = time.monotonic()
        while self._admin.behind(topics.ALERT_GROUP, ends):
            pause(self._stop, 0.1 + barrier.pause_after(time.monotonic() - since))
        self._reached |= ends
        pending_alerts = []
        for record in records:
            with suppress(MalformedRecordError):  # the publisher has made a dead letter of it
                pending_alerts += [] if is_monitor_request(record.value) else [PENDING_ALERT.decode(record.value)]
        self._retry(lambda: self._complete(pending_alerts))

    def positions(self) -> Offsets:
        """Where to start reading. The graph keeps the offsets, so that a restored one gets the alerts it lacks."""
        stored = self._retry(lambda: self._database.read(lambda tx: tx.value(cypher("sinks/alerts/recorded"))))
        self._reached = offsets_from(stored)
        deadline = time.monotonic() + self._graph_wait
        while self._retry(self._builder.graph_was_restored) and time.monotonic() < deadline:
            pause(self._stop, 0.25)  # until the graph sink has gone back too
        return self._reached

    def _complete(self, pending_alerts: Sequence[PendingAlert]) -> None:
        builder = self._builder
        if builder.unreported(pending_alerts):
            builder.catch_up()
            self._completer.read_topic()
            built = [self._with_incident(self._build(pending)) for pending in builder.unreported(pending_alerts)]
            self._completer.publish([alert for _, alert in built])  # first, since a stored alert is not built again
            builder.store(built)
        self._database.write(lambda tx: tx.value(cypher("sinks/alerts/record"), offsets=offsets_text(self._reached)))

    def _build(self, pending: PendingAlert) -> BuiltAlert:
        """An impact that is too much for a working Neo4j is left out, or no later alert would ever be stored."""
        try:
            return self._builder.with_impact(pending)
        except (TransactionTimeoutError, TransactionTooLargeError) as error:
            self._database.read(read_bookkeeping, timeout=2)  # raises if Neo4j is slow for everyone
            log.error("storing the alert %s without its impact: %s", pending.id, error)
            return self._builder.without_impact([pending])[0]

    def _with_incident(self, built: BuiltAlert) -> BuiltAlert:
        alert, routes = self._completer.as_published(built.alert), self._settings.all_routes
        first = None if self._settings.is_history(built.pending.at, now()) else self._completer.first_sent(alert)
        chats = (route for route in routes if first and route.is_for_people and takes(route, routes, first))
        told = {route.name: Told("open", alert.severity, teams_of(route, alert.owners)) for route in chats}
        return self._builder.with_incident(BuiltAlert(built.pending, alert), told)

    def _retry(self, attempt: Callable[[], T]) -> T:
        return retry(attempt, what="waiting to store alerts", stop=self._stop, longest_pause=2)
