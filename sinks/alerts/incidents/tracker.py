"""Reviews the incidents that are due, and publishes their news on `wakeline.incidents`.

That topic is not rolled back by a restore, so it is where a new worker learns what the routes have heard.
"""

from __future__ import annotations

import logging
import threading
import time
from contextlib import suppress
from functools import partial

import msgspec
from msgspec.structs import replace

from wakeline.common import barrier, topics
from wakeline.common.admin import Admin, offsets_from, offsets_text
from wakeline.common.kafka import KafkaSettings
from wakeline.common.producer import ConfirmedProducer
from wakeline.common.reading import read_between
from wakeline.common.records import KafkaRecord
from wakeline.common.retry import pause, retry
from wakeline.queries.incidents import store
from wakeline.queries.store.bookkeeping import read_bookkeeping
from wakeline.queries.store.database import Database, Transaction, cypher
from wakeline.schemas.alerts import Alert
from wakeline.schemas.errors import UnreachableError
from wakeline.schemas.formats import FORMAT
from wakeline.schemas.incidents import Announced, Announcement
from wakeline.schemas.observations import requests_in
from wakeline.schemas.times import SECOND, now
from wakeline.sinks.alerts.build import encode_within
from wakeline.sinks.alerts.incidents import joining
from wakeline.sinks.alerts.incidents.announcing import review
from wakeline.sinks.alerts.settings import AlertSettings

log = logging.getLogger(__name__)

_AT_ONCE = 25
_BUSY_SECONDS, _IDLE_SECONDS = 0.5, 5
_HISTORY_PAUSE, _LONGEST_LOADING = 5 * SECOND, 600 * SECOND
_SET_PROGRESS = cypher("sinks/alerts/incidents/set_progress")
_STAGES = (barrier.NORMALISE, barrier.GRAPH, barrier.DRIFT, barrier.RECORD)


class IncidentTracker:
    """Its methods block on Neo4j and Kafka. It reads the changes topic only to hear of activity and of requests."""

    def __init__(
        self, kafka: KafkaSettings, database: Database, settings: AlertSettings, stop: threading.Event
    ) -> None:
        self._kafka, self._database, self._settings, self._stop = kafka, database, settings, stop
        self._admin, self._producer = Admin(kafka), ConfirmedProducer(kafka)
        self._ran_at = self._active_at = time.monotonic()

    def deliver(self, records: list[KafkaRecord]) -> None:
        """Raises Stopped."""
        self._active_at = time.monotonic()
        if any(request.incidents for request in requests_in(record.value for record in records)):
            retry(partial(self._run, at_once=True), what="reviewing incidents", stop=self._stop, longest_pause=2)

    def run_if_due(self) -> None:
        """While Neo4j or Kafka is away nothing happens."""
        quiet = self._ran_at - self._active_at
        if time.monotonic() - self._ran_at >= min(max(quiet / 10, _BUSY_SECONDS), _IDLE_SECONDS):
            try:
                self._run()
            except UnreachableError as error:
                log.debug("incidents are waiting: %s", error)
            self._ran_at = time.monotonic()

    def _run(self, at_once: bool = False) -> None:
        # A request takes in the incidents that are waiting for more alerts, or for history to load.
        until, work = now() + 3 * SECOND * at_once, cypher("sinks/alerts/incidents/work")
        due, migrated, has_news = self._database.read(lambda tx: tx.value(work, now=until))
        if migrated and not due:
            return None
        bookkeeping = read_bookkeeping(self._database)
        if bookkeeping.rebuilding or bookkeeping.migrating or bookkeeping.format < FORMAT:
            return None  # what is missing would look recovered
        if not migrated:
            self._migrate()
            return self._run(at_once)
        self._active_at = time.monotonic()
        is_loading = not at_once and self._is_loading(now() - bookkeeping.history_at, has_news)
        self._learn_announced()
        # The newest get a turn too, so that one team's burst holds up no other's incident.
        for incident in due if at_once else dict.fromkeys(due[-_AT_ONCE:] + due[:_AT_ONCE]):
            step = partial(review, incident=incident, settings=self._settings, now=now(), is_loading=is_loading)
            if found := self._database.write(step, timeout=300):
                log.info("incident %s is %s: %s", incident, found.incident.status, found.incident.title)
                self._producer.send(topics.INCIDENTS, self._encode(found), incident.encode())
            pause(self._stop, 0)
        self._producer.flush()
        return self._learn_announced()

    def _is_loading(self, since_history: int, has_news: bool) -> bool:
        if since_history > _LONGEST_LOADING:
            return False
        return since_history < _HISTORY_PAUSE or has_news or any(barrier.lag(self._admin, _STAGES).values())

    def _learn_announced(self) -> None:
        """Store what the topic says has been announced. So a crash after sending announces nothing twice."""
        reached = offsets_from(self._database.read(lambda tx: tx.value(cypher("sinks/alerts/incidents/offsets"))))
        ends = self._admin.ends([topics.INCIDENTS])
        if all(reached.get(partition, 0) == end for partition, end in ends.items()):
            return
        starts = self._admin.starts([topics.INCIDENTS])
        starts |= {p: at for p, at in reached.items() if p in starts and starts[p] <= at <= ends[p]}
        announced: dict[str, Announced] = {}
        for record in read_between(self._kafka, starts, ends, topics.INCIDENT_GROUP):
            with suppress(msgspec.DecodeError):  # each route makes a dead letter of it
                found = msgspec.json.decode(record.value, type=Announcement)
                announced[found.incident.id] = found.announced

        def note(tx: Transaction) -> None:
            store.lock(tx)
            store.set_announced(tx, announced)
            tx.value(_SET_PROGRESS, properties={"offsets": offsets_text(ends)})

        self._database.write(note)

    def _migrate(self) -> None:
        while self._database.write(joining.migrate, timeout=300):
            log.info("giving stored alerts their incidents")
            pause(self._stop, 0)
        self._database.write(lambda tx: tx.value(_SET_PROGRESS, properties={"migrated": True}))

    def _encode(self, found: Announcement) -> bytes:
        cause = msgspec.json.decode(encode_within(found.cause, self._kafka.max_message_bytes // 4), type=Alert)
        return msgspec.json.encode(replace(found, cause=cause))
