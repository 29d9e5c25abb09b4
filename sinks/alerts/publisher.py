"""Publishes each pending alert within a bounded time: with its impact if the graph answers, and otherwise without.

Whatever the graph then lacks is completed once it answers again, and so is what a restored graph has lost.
"""

from __future__ import annotations

import logging
import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress

from more_itertools import chunked
from neo4j.exceptions import Neo4jError

from wakeline.common import metrics, topics
from wakeline.common.admin import Admin, Offsets, offsets_from, offsets_text
from wakeline.common.decisions import DecisionReader
from wakeline.common.kafka import KafkaSettings
from wakeline.common.producer import ConfirmedProducer
from wakeline.common.reading import read_between
from wakeline.queries.mutes import mutes_among
from wakeline.queries.store.bookkeeping import read_bookkeeping
from wakeline.queries.store.database import Database, TransactionTimeoutError, TransactionTooLargeError, cypher
from wakeline.schemas.alerts import Alert
from wakeline.schemas.codec import MalformedRecordError
from wakeline.schemas.config import seconds_of
from wakeline.schemas.errors import UnreachableError
from wakeline.schemas.incidents import Told
from wakeline.schemas.observations import MONITOR_REQUEST, PENDING_ALERT, PendingAlert
from wakeline.schemas.times import now
from wakeline.sinks.alerts import build
from wakeline.sinks.alerts.backdate import backdate
from wakeline.sinks.alerts.build import BuiltAlert
from wakeline.sinks.alerts.catching_up import catch_up, is_caught_up
from wakeline.sinks.alerts.completion import INCOMPLETE, SentAlerts, send_alert
from wakeline.sinks.alerts.delivery.routing import takes, teams_of
from wakeline.sinks.alerts.settings import AlertSettings

log = logging.getLogger(__name__)

_COMPLETING_SECONDS, _COMPLETED_AT_ONCE = 300, 500


class AlertPublisher:
    """Its methods block on Kafka and Neo4j. Any thread may publish, and one at a time may complete."""

    def __init__(self, kafka: KafkaSettings, database: Database, settings: AlertSettings) -> None:
        self._kafka, self._admin, self._database, self._settings = kafka, Admin(kafka), database, settings
        self._timeout = seconds_of(settings.graph_wait) or 1
        self._producer, self._sent = ConfirmedProducer(kafka), SentAlerts(self._admin)
        self._decisions = DecisionReader(self._admin, ("mute", "unmute"), topics.ALERT_GROUP)
        self._lock = threading.Lock()  # for the producer and the decisions
        self._completed_to: Offsets = {}

    def prepare(
        self, pending_alerts: Sequence[PendingAlert], ends: Offsets | None, stalled: float
    ) -> dict[str, list[str]]:
        """Wait for the graph to catch up, and give the ids of each dataset's other names. Raises UnreachableError."""
        wanted, reported = {pending.id for pending in pending_alerts}, cypher("sinks/alerts/reported")
        stored, _ = self._database.read(lambda tx: tx.value(reported, ids=[*wanted], datasets=[]), self._timeout)
        if wanted <= set(stored):  # a replay need not wait
            return {}
        catch_up(self._admin, self._settings, ends, stalled)
        datasets, statement = list(set(map(build.dataset_of, pending_alerts))), cypher("queries/alias_groups")
        return dict(self._database.read(lambda tx: tx.value(statement, ids=datasets), self._timeout))

    def publish(self, pending_alerts: Sequence[PendingAlert], ask_graph: bool) -> bool:
        """Publish one table's alerts, and then store them, because a stored alert counts as reported.

        Gives False if it found Neo4j away. Raises UnreachableError if Kafka fails.
        """
        if not self._completed_to:  # until then the graph may lack alerts that have gone out, as after a restore
            self._sent.read_topic()
            pending_alerts = [pending for pending in pending_alerts if pending.id not in self._sent]
        built: list[BuiltAlert] = []
        answered = True
        try:
            if ask_graph:
                pending_alerts = self._unreported(pending_alerts, self._timeout)
                for pending in pending_alerts:
                    built.append(self._with_incident(self._with_impact(pending, self._timeout), {}, self._timeout))
        except (UnreachableError, Neo4jError) as error:
            log.warning("raising alerts without their impact: %s", error)
            answered = isinstance(error, TransactionTimeoutError | TransactionTooLargeError | Neo4jError)
        bare = self._without_impact(pending_alerts[len(built) :])
        with self._lock:
            for _, alert in built:
                self._send(alert, {})
            for _, alert in bare:
                self._send(alert, INCOMPLETE)
            self._producer.flush()
        try:
            self._store(built)
        except (UnreachableError, Neo4jError) as error:
            log.warning("alerts will be stored later: %s", error)
        return answered

    def complete(self) -> bool:
        """Go over what has been published since the offset that the graph keeps. Raises UnreachableError."""
        published = self._admin.committed(topics.ALERT_GROUP, [(self._kafka.named(topics.CHANGES), 0)])
        if published == self._completed_to:
            return False
        stored = offsets_from(self._database.read(lambda tx: tx.value(cypher("sinks/alerts/recorded"))))
        # An offset past what is published means that the topic was deleted and created again.
        starts, _ = self._admin.unread(topics.CHANGES, {p: at for p, at in stored.items() if at <= published.get(p, 0)})
        for some in chunked(self._pending_between(starts, published), _COMPLETED_AT_ONCE):
            if self._unreported(some, _COMPLETING_SECONDS):
                self._complete(some)
        self._database.write(lambda tx: tx.value(cypher("sinks/alerts/record"), offsets=offsets_text(published)))
        self._completed_to = published
        return True

    def _pending_between(self, starts: Offsets, ends: Offsets) -> Iterator[PendingAlert]:
        for record in read_between(self._kafka, starts, ends, topics.ALERT_GROUP):
            with suppress(MalformedRecordError):  # it has had its dead letter
                if not MONITOR_REQUEST.wrote(record.value):
                    yield PENDING_ALERT.decode(record.value)

    def _complete(self, pending_alerts: Sequence[PendingAlert]) -> None:
        if not is_caught_up(self._admin, self._database, self._settings):
            raise UnreachableError("the graph has gone back in time, and the graph sink has yet to start again")
        self._sent.read_topic()
        built, routes = [], self._settings.all_routes
        for pending in self._unreported(pending_alerts, _COMPLETING_SECONDS):
            dated, alert = self._with_any_impact(pending)
            alert = self._sent.as_published(alert)
            # A chat that has had the bare alert counts as having heard of its incident.
            first = None if self._settings.is_history(dated.at, now()) else self._sent.first_sent(alert)
            chats = (route for route in routes if first and route.is_for_people and takes(route, routes, first))
            told = {route.name: Told("open", alert.severity, teams_of(route, alert.owners)) for route in chats}
            built.append(self._with_incident(BuiltAlert(dated, alert), told, _COMPLETING_SECONDS))
        self._sent.publish([alert for _, alert in built])  # first, since a stored alert is not built again
        self._store(built)

    def _unreported(self, pending_alerts: Sequence[PendingAlert], timeout: float) -> list[PendingAlert]:
        return self._database.read(lambda tx: build.unreported(tx, pending_alerts), timeout)

    def _with_impact(self, pending: PendingAlert, timeout: float) -> BuiltAlert:
        mutes = self._settings.mutes
        return self._database.read(lambda tx: build.build_alert(tx, backdate(tx, pending), mutes), timeout)

    def _with_any_impact(self, pending: PendingAlert) -> BuiltAlert:
        """An impact that is too much for a working Neo4j is left out, or no later alert would ever be stored."""
        try:
            return self._with_impact(pending, _COMPLETING_SECONDS)
        except (TransactionTimeoutError, TransactionTooLargeError) as error:
            self._database.read(read_bookkeeping, timeout=2)  # raises if Neo4j is slow for everyone
            log.error("storing the alert %s without its impact: %s", pending.id, error)
            return self._without_impact([pending])[0]

    def _without_impact(self, pending_alerts: Sequence[PendingAlert]) -> list[BuiltAlert]:
        if not pending_alerts:
            return []
        with self._lock:
            mutes = [*self._settings.mutes, *mutes_among(self._decisions.latest())]
        return [build.without_graph(pending, mutes) for pending in pending_alerts]

    def _with_incident(self, built: BuiltAlert, told: dict[str, Told], timeout: float) -> BuiltAlert:
        return self._database.write(lambda tx: build.with_incident(tx, built, told), timeout)

    def _store(self, built: Sequence[BuiltAlert]) -> None:
        if built:
            self._database.write(lambda tx: build.store(tx, built))

    def _send(self, alert: Alert, headers: dict[str, bytes]) -> None:
        send_alert(self._producer, self._kafka, alert, headers)
        jobs = ", ".join(job.name for job in alert.impact.jobs[:5]) or "no known job"
        log.info("%s %s: %s: %s; affects %s", alert.severity, alert.id, alert.dataset.name, alert.summary, jobs)
        metrics.ALERTS.labels(alert.kind, alert.severity).inc()
