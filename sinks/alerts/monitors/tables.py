"""One transaction's work for the failure, freshness and volume monitors."""

from __future__ import annotations

from collections.abc import Collection, Iterable

from wakeline.domain.monitors.settings import MonitorSettings
from wakeline.domain.monitors.table import MonitorFinding, expected_at
from wakeline.queries.incidents import store as incidents
from wakeline.queries.lineage.as_of import Period
from wakeline.queries.lineage.walk import Walker
from wakeline.queries.monitors import store
from wakeline.queries.monitors.backtest import MOST_UPDATES
from wakeline.queries.monitors.failures import final_failures
from wakeline.queries.monitors.findings import Found, last_written, next_deadline, take, tuning_of
from wakeline.queries.monitors.store import Monitor
from wakeline.queries.monitors.updates import WatchedTable, Written, recorded_updates, tables_of, updates_in
from wakeline.queries.names import names_of
from wakeline.queries.store.bookkeeping import read_bookkeeping
from wakeline.queries.store.database import Transaction, cypher
from wakeline.queries.store.states import States
from wakeline.schemas import ids
from wakeline.schemas.observations import PendingAlert
from wakeline.schemas.times import HOUR, NEVER
from wakeline.sinks.alerts.monitors import pending
from wakeline.sinks.graph.outbox import UPDATES_AT_ONCE

_DEADLINES_AT_ONCE, _PAST_UPDATES_AT_ONCE = 200, 50_000
_UPSTREAM_TABLES = 200


class TableMonitors:
    """Each step adds to `alerts`, and says whether it found anything to do. The caller holds the monitors' lock."""

    def __init__(self, tx: Transaction, settings: MonitorSettings, now: int) -> None:
        self._tx, self._states, self._settings, self._now = tx, States(tx), settings, now
        self.alerts: list[PendingAlert] = []

    def take_outbox(self, until: int) -> bool:
        """Look at some of the runs and commits that the graph sink had written by a time on Neo4j's clock."""
        nodes, size, statement = set[str](), 0, cypher("sinks/alerts/monitors/take_outbox")
        while size < UPDATES_AT_ONCE and (listed := self._tx.value(statement, until=until)):
            nodes.update(listed[0].split())
            size += listed[1]
        states = self._states
        runs = states.runs.all([node for node in nodes if node[0] == ids.RUN])
        failures = [pending.of_failure(states, run, tables) for run, tables in final_failures(states, runs)]
        self.alerts += {failure.id: failure for failure in reversed(failures)}.values()
        news = updates_in(states, nodes)
        monitors = store.load(self._tx, [table.monitor for table in news])
        monitors |= self._start({table: updates[0] for table, updates in news.items() if table.monitor not in monitors})
        for table, updates in news.items():
            monitor, first = monitors[table.monitor], updates[0].update.at
            if first < (monitor.learned.last_update or 0) - HOUR:
                monitor.relearn_from = min(first, monitor.relearn_from or NEVER)
            self._report(take(states, monitor, updates, self._settings))
        self._store(monitors, nodes.union(run.facts.job for run in runs))
        return bool(nodes)

    def relearn(self, monitor_id: str) -> bool:
        """Go through a table's recorded history again, since some of it came after newer updates."""
        for old in store.load(self._tx, [monitor_id]).values():
            new = Monitor(old.dataset, accepted_at=old.accepted_at)
            if self._states.datasets.get(old.dataset):
                table = tables_of(self._states, [old.dataset])[old.dataset]
                updates = recorded_updates(self._states, {table: NEVER}, MOST_UPDATES)[table.monitor]
                found = take(self._states, new, updates, self._settings)
                self._report(one for one in found if one.finding.at >= (old.relearn_from or NEVER))
            for kind, times in old.recoveries.items():
                new.recoveries[kind] = sorted({*times, *new.recoveries.get(kind, ())})
            self._store({monitor_id: new})
        return True

    def pass_deadlines(self, history_until: int) -> bool:
        """Report some of the tables that are late. The graph must have all the events up to `now`.

        A deadline that had passed before it was set counts only up to `history_until`.
        """
        states, statement = self._states, cypher("sinks/alerts/monitors/due")
        due = self._tx.value(statement, now=self._now, history_until=history_until, limit=_DEADLINES_AT_ONCE)
        monitors = store.load(self._tx, due)
        gone = store.out_of_use(states, monitors)
        kept = {monitor_id: monitor for monitor_id, monitor in monitors.items() if monitor_id not in gone}
        ended_at = read_bookkeeping(self._tx).ended_at
        for monitor in kept.values():
            monitor.due = self._judge_silence(monitor, ended_at, history_until)
        store.save(self._tx, kept)
        if gone:
            self._tx.value(cypher("sinks/alerts/monitors/delete"), ids=list(gone))
        return bool(due)

    def _judge_silence(self, monitor: Monitor, ended_at: int, history_until: int) -> int | None:
        """Gives the time at which to look again."""
        late = self._deadline(monitor, self._now)
        if late is None or late.at > self._now or history_until < late.at <= monitor.received_at:
            return late.at if late else None
        is_silent = ended_at < late.details["expected_at"]
        more = {"silent_since": ended_at} if is_silent else {"waiting_for": self._awaited(monitor, late)}
        monitor.faults["freshness"] = late.at
        self.alerts.append(pending.of_finding(self._states, Found(late, last_written(monitor, late)), more))
        return None

    def _awaited(self, monitor: Monitor, late: MonitorFinding) -> list[dict[str, str]]:
        """The jobs upstream that owe an update too. Their own deadlines may be still to come."""
        states = self._states
        upstream = Walker(Period(states), downstream=False).tables([monitor.dataset], limit=_UPSTREAM_TABLES).depths
        watched = store.load(self._tx, {table.monitor for table in tables_of(states, upstream).values()})
        jobs = {
            other.job
            for other in watched.values()
            if other.job not in ("", monitor.job)
            and other.is_in_use(states)
            and (expected_at(other.learned, tuning_of(states, other, self._settings)) or NEVER) < late.at
        }
        return [{"namespace": job.namespace, "name": job.name} for job in sorted(names_of(self._tx, jobs).values())]

    def _start(self, firsts: dict[WatchedTable, Written]) -> dict[str, Monitor]:
        """New monitors learn from what the graph already has, as after an upgrade, and say nothing of it."""
        most = max(20, _PAST_UPDATES_AT_ONCE // max(len(firsts), 10))
        past = recorded_updates(self._states, {table: written.update.at for table, written in firsts.items()}, most)
        monitors = {table.monitor: Monitor(written.dataset) for table, written in firsts.items()}
        for monitor_id, monitor in monitors.items():
            for _ in take(self._states, monitor, past[monitor_id], self._settings):
                pass
            monitor.faults = {"freshness": 0} if past[monitor_id] else {}
        return monitors

    def _report(self, found: Iterable[Found]) -> None:
        self.alerts += (pending.of_finding(self._states, one) for one in found)

    def _store(self, monitors: dict[str, Monitor], ended: Collection[str] = ()) -> None:
        for monitor in monitors.values():
            late = self._deadline(monitor, 0)
            monitor.due, monitor.received_at = late.at if late else None, self._now
        if changed := [*monitors, *ended]:
            incidents.lock(self._tx)  # or a review that is under way would miss this, and then put off the next
            store.save(self._tx, monitors)
            self._tx.value(cypher("sinks/alerts/monitors/wake_incidents"), ids=changed, never=NEVER)

    def _deadline(self, monitor: Monitor, now: int) -> MonitorFinding | None:
        if "freshness" in monitor.faults or not self._states.datasets.get(monitor.dataset):
            return None
        return next_deadline(self._states, monitor, tuning_of(self._states, monitor, self._settings), now)
