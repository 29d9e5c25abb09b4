"""Reviews the incidents that are due, and publishes their news on `wakeline.incidents`.

That topic is not rolled back by a restore, so it is where a new worker learns what the routes have heard.
"""

from __future__ import annotations

import logging
import threading
from contextlib import suppress
from functools import partial

import msgspec
from msgspec.structs import replace

from wakeline.common import barrier, topics
from wakeline.common.admin import Admin, offsets_from, offsets_text
from wakeline.common.kafka import KafkaSettings
from wakeline.common.producer import ConfirmedProducer
from wakeline.common.reading import read_between
from wakeline.common.retry import pause
from wakeline.queries.incidents import store
from wakeline.queries.store.bookkeeping import read_bookkeeping
from wakeline.queries.store.database import Database, Transaction, cypher
from wakeline.schemas.alerts import Alert
from wakeline.schemas.formats import FORMAT
from wakeline.schemas.incidents import Announced, Announcement
from wakeline.schemas.times import SECOND, now
from wakeline.sinks.alerts.build import encode_within
from wakeline.sinks.alerts.incidents.announcing import review
from wakeline.sinks.alerts.settings import AlertSettings

log = logging.getLogger(__name__)

_AT_ONCE = 25
_HISTORY_PAUSE, _LONGEST_LOADING = 5 * SECOND, 600 * SECOND


class IncidentTracker:
    """Its methods block on Neo4j and Kafka, and raise UnreachableError or Stopped."""

    def __init__(
        self, kafka: KafkaSettings, database: Database, settings: AlertSettings, stop: threading.Event
    ) -> None:
        self._kafka, self._database, self._settings, self._stop = kafka, database, settings, stop
        self._admin, self._producer = Admin(kafka), ConfirmedProducer(kafka)

    def run(self, at_once: bool = False) -> bool:
        """Gives whether any incident was due. `at_once` takes in those that wait for more alerts, or for history."""
        until, work = now() + 3 * SECOND * at_once, cypher("sinks/alerts/incidents/work")
        due, has_outbox = self._database.read(lambda tx: tx.value(work, now=until))
        if not due:
            return False
        bookkeeping = read_bookkeeping(self._database)
        if bookkeeping.rebuilding or bookkeeping.migrating or bookkeeping.format < FORMAT:
            return False  # what is missing would look recovered
        is_loading = not at_once and self._is_loading(now() - bookkeeping.history_at, has_outbox)
        self._learn_announced()
        # The newest get a turn too, so that one team's burst holds up no other's incident.
        for incident in due if at_once else dict.fromkeys(due[-_AT_ONCE:] + due[:_AT_ONCE]):
            step = partial(review, incident=incident, settings=self._settings, now=now(), is_loading=is_loading)
            if found := self._database.write(step, timeout=300):
                log.info("incident %s is %s: %s", incident, found.incident.status, found.incident.title)
                self._producer.send(topics.INCIDENTS, self._encode(found), incident.encode())
            pause(self._stop, 0)
        self._producer.flush()
        self._learn_announced()
        return True

    def _is_loading(self, since_history: int, has_outbox: bool) -> bool:
        if since_history > _LONGEST_LOADING:
            return False
        return since_history < _HISTORY_PAUSE or has_outbox or any(barrier.lag(self._admin, barrier.PIPELINE).values())

    def _learn_announced(self) -> None:
        """Store what the topic says has been announced. So a crash after sending announces nothing twice."""
        reached = offsets_from(self._database.read(lambda tx: tx.value(cypher("sinks/alerts/incidents/offsets"))))
        starts, ends = self._admin.unread(topics.INCIDENTS, reached)
        if all(reached.get(partition, 0) == end for partition, end in ends.items()):
            return
        announced: dict[str, Announced] = {}
        for record in read_between(self._kafka, starts, ends, topics.ALERT_GROUP):
            with suppress(msgspec.DecodeError):  # each route makes a dead letter of it
                found = msgspec.json.decode(record.value, type=Announcement)
                announced[found.incident.id] = found.announced

        def note(tx: Transaction) -> None:
            store.lock(tx)
            store.set_announced(tx, announced)
            tx.value(cypher("sinks/alerts/incidents/set_offsets"), offsets=offsets_text(ends))

        self._database.write(note)

    def _encode(self, found: Announcement) -> bytes:
        cause = msgspec.json.decode(encode_within(found.cause, self._kafka.max_message_bytes // 4), type=Alert)
        return msgspec.json.encode(replace(found, cause=cause))
