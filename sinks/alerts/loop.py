"""The alert sink's one loop, from a record of `wakeline.changes` to an alert and its incident. Start at `turn`."""

from __future__ import annotations

import logging
import threading
import time
from collections import deque
from concurrent.futures import Future, wait
from contextlib import suppress
from functools import partial

from neo4j.exceptions import Neo4jError

from wakeline.common import barrier
from wakeline.common.admin import Admin, Offsets
from wakeline.common.kafka import KafkaSettings
from wakeline.common.records import KafkaRecord
from wakeline.common.retry import pause
from wakeline.queries.store.database import Database
from wakeline.schemas.codec import MalformedRecordError
from wakeline.schemas.errors import UnreachableError
from wakeline.schemas.observations import MONITOR_REQUEST, PENDING_ALERT, MonitorRequest
from wakeline.sinks.alerts.background import Periodic, in_thread
from wakeline.sinks.alerts.backlog import Backlog, QueuedAlert, TableQueue
from wakeline.sinks.alerts.build import dataset_of
from wakeline.sinks.alerts.incidents.tracker import IncidentTracker
from wakeline.sinks.alerts.monitors.finding import Monitors
from wakeline.sinks.alerts.plans import PlanRenewer
from wakeline.sinks.alerts.publisher import AlertPublisher
from wakeline.sinks.alerts.settings import AlertSettings
from wakeline.sinks.consumer import dead_letter

log = logging.getLogger(__name__)

_READ_AHEAD_BYTES = 16 << 20
_Aliases = dict[str, list[str]]


class AlertLoop:
    """The consumer's thread calls every method, and owns all the queues. Other threads only give results."""

    def __init__(
        self,
        kafka: KafkaSettings,
        database: Database,
        settings: AlertSettings,
        monitors: Monitors,
        stop: threading.Event,
    ) -> None:
        self._kafka, self._stop, self._admin, self._monitors = kafka, stop, Admin(kafka), monitors
        self._publisher = AlertPublisher(kafka, database, settings)
        self._tracker = IncidentTracker(kafka, database, settings, stop)
        self._monitoring = Periodic("monitoring", monitors.run, 1, 5)
        self._completing = Periodic("completing alerts", self._publisher.complete, 1, 5)
        self._announcing = Periodic("announcing incidents", self._tracker.run, 0.5, 5)
        self._planning = Periodic("planning queries", PlanRenewer(database).run, 15, 15)

        self._uncommitted: deque[tuple[KafkaRecord, Future[None]]] = deque()
        self._arrivals: list[QueuedAlert] = []
        self._event_ends: Offsets | None = None
        self._catching_up: tuple[list[QueuedAlert], Future[_Aliases | None]] | None = None
        self._graph_failed = False
        self._backlog = Backlog()
        self._publishing: dict[Future[bool], tuple[TableQueue, list[QueuedAlert]]] = {}
        self._moved_at = time.monotonic()

    def turn(self) -> None:
        """Move each stage on as far as it can go without waiting."""
        # 1. Find failures, late tables and bad data. They join the stream app's schema changes on `wakeline.changes`.
        self._monitoring.start_if_due()
        # 2. Hold the pending alerts from that topic until the graph has the events before them.
        self._await_graph()
        # 3. Give each its impact and its incident, publish it for the routes, and store it.
        self._publish()
        # 4. Do that again for any that went out while the graph didn't answer.
        self._completing.start_if_due()
        # 5. Publish what the routes have yet to hear of each incident.
        self._announcing.start_if_due()
        # 6. Keep the queries of all this planned.
        self._planning.start_if_due()

    @property
    def poll_seconds(self) -> float:
        """How long the next turn can wait."""
        if self._uncommitted:
            return barrier.pause_after(time.monotonic() - self._moved_at)
        stages = self._monitoring, self._completing, self._announcing
        return max(0, min(1, *(stage.seconds_left() for stage in stages)))

    def deliver(self, records: list[KafkaRecord]) -> None:
        """Queue a batch. While too much is waiting it takes turns itself, and raises Stopped."""
        while sum(len(record.value) for record, outcome in self._uncommitted if not outcome.done()) > _READ_AHEAD_BYTES:
            self.turn()
            pause(self._stop, self.poll_seconds)
        self._uncommitted += [(record, self._take(record)) for record in records]
        self._moved_at, self._event_ends = time.monotonic(), None
        with suppress(UnreachableError):  # the sooner these are taken, the less there is to wait for
            self._event_ends = self._admin.ends(barrier.NORMALISE.topics)
        self._completing.expect_work()
        self._announcing.expect_work()

    def finished(self) -> list[KafkaRecord]:
        """The leading records that have been dealt with, which are safe to commit. Each is given once."""
        records = []
        while self._uncommitted and self._uncommitted[0][1].done():
            record, outcome = self._uncommitted.popleft()
            outcome.result()
            records.append(record)
        return records

    def release(self) -> None:
        """Give up the partition: drop what is waiting, and end the work in hand, or the next owner would repeat it."""
        self._uncommitted.clear()
        self._arrivals, self._catching_up = [], None
        self._backlog.clear()
        wait(self._publishing)
        wait(filter(None, [self._announcing.running]))

    def _take(self, record: KafkaRecord) -> Future[None]:
        if not record.value:  # the first release's `wait` left these, and they hold nothing
            return in_thread(lambda: None)
        try:
            if MONITOR_REQUEST.wrote(record.value):
                return in_thread(partial(self._answer, MONITOR_REQUEST.decode(record.value)))
            self._arrivals.append(queued := QueuedAlert(PENDING_ALERT.decode(record.value), time.monotonic()))
        except MalformedRecordError as error:
            return in_thread(partial(dead_letter, self._kafka, record, str(error)))
        return queued.published

    def _await_graph(self) -> None:
        if self._catching_up and self._catching_up[1].done():
            arrivals, aliases = self._catching_up[0], self._catching_up[1].result()
            self._catching_up, self._graph_failed, self._moved_at = None, aliases is None, time.monotonic()
            for queued in arrivals:
                queued.ask_graph = aliases is not None
                self._backlog.add(queued, (aliases or {}).get(dataset_of(queued.pending), ()))
        if self._arrivals and not self._catching_up:
            arrivals, self._arrivals = self._arrivals, []
            stalled = time.monotonic() - arrivals[0].arrived if self._graph_failed else 0
            self._catching_up = arrivals, in_thread(partial(self._catch_up, arrivals, self._event_ends, stalled))

    def _catch_up(self, arrivals: list[QueuedAlert], ends: Offsets | None, stalled: float) -> _Aliases | None:
        try:
            return self._publisher.prepare([queued.pending for queued in arrivals], ends, stalled)
        except (UnreachableError, Neo4jError) as error:
            log.warning("raising alerts without their impact: %s", error)
            return None

    def _publish(self) -> None:
        for work in [work for work in self._publishing if work.done()]:
            table, taken = self._publishing.pop(work)
            if not work.result():
                self._backlog.give_up_on_graph()
            self._backlog.finish(table)
            self._moved_at = time.monotonic()
            for queued in taken:
                queued.published.set_result(None)
        while turn := self._backlog.take(time.monotonic()):
            pending, ask_graph = [queued.pending for queued in turn[1]], all(queued.ask_graph for queued in turn[1])
            self._publishing[in_thread(partial(self._publisher.publish, pending, ask_graph))] = turn

    def _answer(self, request: MonitorRequest) -> None:
        """`wakeline wait` asks for the stages that would otherwise run only in their own time."""
        if request.incidents:
            self._completing.run_instead(self._publisher.complete, self._stop)
            self._announcing.run_instead(partial(self._tracker.run, at_once=True), self._stop)
        else:
            self._monitoring.run_instead(partial(self._monitors.run_to_the_end, request, self._stop), self._stop)
