"""Takes pending alerts through the publisher side by side, and tells the consumer how far it may commit.

The consumer's thread calls `deliver`. `admit` waits for the graph to catch up with what has arrived, and `dispatch`
starts a thread for each table in its turn.
"""

from __future__ import annotations

import logging
import threading
import time
from collections import deque
from contextlib import suppress

from neo4j.exceptions import Neo4jError

from wakeline.common import barrier
from wakeline.common.admin import Admin, Offsets
from wakeline.common.kafka import KafkaSettings
from wakeline.common.records import KafkaRecord
from wakeline.common.retry import pause
from wakeline.queries.store.database import Database
from wakeline.schemas.codec import MalformedRecordError
from wakeline.schemas.errors import UnreachableError
from wakeline.schemas.observations import PENDING_ALERT, is_monitor_request
from wakeline.sinks.alerts.backlog import SLOW_SECONDS, Backlog, QueuedAlert, TableQueue
from wakeline.sinks.alerts.build import dataset_of
from wakeline.sinks.alerts.builder import AlertBuilder
from wakeline.sinks.alerts.publisher import AlertPublisher
from wakeline.sinks.alerts.settings import AlertSettings
from wakeline.sinks.consumer import dead_letter

log = logging.getLogger(__name__)

_READ_AHEAD_BYTES = 16 << 20


class AlertDispatcher:
    def __init__(
        self, kafka: KafkaSettings, database: Database, settings: AlertSettings, stop: threading.Event
    ) -> None:
        self._kafka, self._stop, self._admin = kafka, stop, Admin(kafka)
        self._builder = AlertBuilder(Admin(kafka), database, settings)
        self._publisher = AlertPublisher(kafka, self._builder)
        self._uncommitted: deque[tuple[KafkaRecord, QueuedAlert | None]] = deque()  # the consumer's thread's own
        self._changed = threading.Condition()  # guards all that follows
        self._arrivals: list[QueuedAlert] = []
        self._event_ends: Offsets | None = None
        self._backlog = Backlog()
        self._failure: BaseException | None = None

    def deliver(self, records: list[KafkaRecord]) -> None:
        """Queue a batch. Blocks while too much is waiting, and raises Stopped."""
        while sum(len(r.value) for r, queued in self._uncommitted if queued and not queued.done) > _READ_AHEAD_BYTES:
            pause(self._stop, 0.25)
        read = [(record, self._decode(record)) for record in records]
        self._uncommitted += read
        if arrivals := [queued for _, queued in read if queued]:
            ends = None
            with suppress(UnreachableError):  # the sooner these are taken, the less there is to wait for
                ends = self._admin.ends(barrier.NORMALISE.topics)
            with self._changed:
                self._arrivals += arrivals
                self._event_ends = ends
                self._changed.notify_all()

    @property
    def busy(self) -> bool:
        return bool(self._uncommitted)

    def finished(self) -> list[KafkaRecord]:
        """The leading records whose alerts are published, which are safe to commit. Each is given once."""
        records = []
        while self._uncommitted and ((queued := self._uncommitted[0][1]) is None or queued.done):
            records.append(self._uncommitted.popleft()[0])
        return records

    def forget(self) -> None:
        """Drop what is waiting. After a rebalance, whoever has the partition reads it again."""
        for _, queued in self._uncommitted:
            if queued:
                queued.done = True
        self._uncommitted.clear()

    def admit(self) -> None:
        """Move arrivals to the backlog once the graph has the events before them. Blocks until `stop` is set."""
        graph_failed = False
        while not self._stop.is_set():
            with self._changed:
                if not self._changed.wait_for(lambda: self._arrivals, 1):
                    continue
                arrivals, self._arrivals, ends = self._arrivals, [], self._event_ends
            aliases: dict[str, list[str]] = {}
            pending_alerts = [queued.pending for queued in arrivals]
            try:
                # A replay is stored already, and a Neo4j that is away raises here, so neither waits for the graph.
                if not self._builder.all_stored(pending_alerts):
                    self._builder.catch_up(ends, time.monotonic() - arrivals[0].arrived if graph_failed else 0)
                    aliases = self._builder.aliases(pending_alerts)
                graph_failed = False
            except (UnreachableError, Neo4jError) as error:
                log.warning("raising alerts without their impact: %s", error)
                graph_failed = True
            with self._changed:
                for queued in arrivals:
                    queued.ask_graph = not graph_failed
                    self._backlog.add(queued, aliases.get(dataset_of(queued.pending), ()))
                self._changed.notify_all()

    def dispatch(self) -> None:
        """Start work as there is room for it. Blocks until `stop` is set, and raises what any of the work raised."""
        workers: list[threading.Thread] = []
        with self._changed:
            while not self._stop.is_set():
                if self._failure:
                    raise self._failure
                if turn := self._backlog.take(time.monotonic()):
                    workers = [*filter(threading.Thread.is_alive, workers)]
                    workers.append(threading.Thread(target=self._work, args=turn, daemon=True))
                    workers[-1].start()
                else:
                    self._changed.wait(SLOW_SECONDS / 4 if self._backlog else 1)
        for worker in workers:  # one that is published but not stored would be sent again
            worker.join()

    def _work(self, table: TableQueue, taken: list[QueuedAlert]) -> None:
        taken = [queued for queued in taken if not queued.done]
        try:
            answered = self._publisher.publish([q.pending for q in taken], all(q.ask_graph for q in taken))
        except BaseException as error:  # confluent-kafka's KafkaError is no Exception
            with self._changed:
                self._failure = error
                self._changed.notify_all()
            return
        with self._changed:
            for queued in taken:
                queued.done = True
            if not answered:
                self._backlog.give_up_on_graph()
            self._backlog.finish(table)
            self._changed.notify_all()

    def _decode(self, record: KafkaRecord) -> QueuedAlert | None:
        try:
            if not is_monitor_request(record.value):
                return QueuedAlert(PENDING_ALERT.decode(record.value), time.monotonic())
        except MalformedRecordError as error:
            dead_letter(self._kafka, record, str(error))
        return None
