"""Feeds updates to a table's monitor, and checks what it finds against the runs of the table's writer."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from wakeline.domain.lineage.current import succeeded_at
from wakeline.domain.monitors.schedule import schedule_of
from wakeline.domain.monitors.settings import MonitorSettings, Tuning
from wakeline.domain.monitors.table import MonitorFinding, Update, inspect, observe, overdue
from wakeline.queries.monitors.store import Monitor
from wakeline.queries.monitors.updates import Written, dag_of
from wakeline.queries.store.database import cypher
from wakeline.queries.store.states import States
from wakeline.schemas.node_state import StoredRun
from wakeline.schemas.times import DAY


class Found(NamedTuple):
    """A finding, with the update that it is about: the load that was judged, or the last before the silence."""

    finding: MonitorFinding
    written: Written


def tuning_of(states: States, monitor: Monitor, settings: MonitorSettings) -> Tuning:
    return settings.tuning_for(*states.all_names([monitor.dataset] if settings.tables else ()), dag_zone=monitor.zone)


def take(states: States, monitor: Monitor, updates: Iterable[Written], settings: MonitorSettings) -> Iterator[Found]:
    """Changes `monitor` as it goes. A silence that has been reported is not found again."""
    for written in updates:
        update, learned, last = written.update, monitor.learned, monitor.learned.last_update
        if not states.datasets.get(monitor.dataset):  # that name, or that file of a series, has been forgotten
            monitor.dataset = written.dataset
        if written.may_be_empty and written.job == monitor.job and learned.last_count == last:
            update = replace(update, rows=0)  # this job's last load had a count
        # Another zone would shift all that has been learned, so it is taken only at first.
        is_new = len(learned.rhythm.pace.gaps) < 3
        if is_new and update.timezone not in ("", "UTC") and schedule_of(update.schedule, update.timezone):
            monitor.zone = update.timezone
        tuning = tuning_of(states, monitor, settings)
        if "freshness" not in monitor.faults:
            next_deadline(states, monitor, tuning, update.at)
        findings = {finding.monitor: finding for finding in observe(learned, update, tuning)}
        if (late := findings.get("freshness")) and "freshness" not in monitor.faults:
            monitor.faults["freshness"] = late.at
            yield Found(late, last_written(monitor, late))
        if learned.last_update != last:
            monitor.recover("freshness", update.at)
            monitor.dataset, monitor.source = written.dataset, written.source
        if written.job and update.at > monitor.written_at:
            monitor.job, monitor.dag, monitor.written_at = written.job, written.dag, update.at
        elif update.at > monitor.written_at + DAY and update.is_new_data:  # commits go on without that job
            monitor.job = monitor.dag = ""
        if wrong := findings.get("volume"):
            monitor.faults["volume"] = wrong.at
            yield Found(wrong, written)
        elif update.rows and not update.backfill and update.at > monitor.faults.get("volume", 0):
            monitor.recover("volume", update.at)
        if written.commit:
            yield from (Found(bad, written) for bad in inspect(learned, written.commit, tuning))


def next_deadline(states: States, monitor: Monitor, tuning: Tuning, now: int) -> MonitorFinding | None:
    """The finding that is true if no update comes by its time.

    A DAG that has run well and left the table alone, as on another branch, owes it an update only from its next run.
    """
    while (late := overdue(monitor.learned, tuning)) and late.at <= now and not (late.learned or tuning.schedule):
        skips = _runs(states, last_written(monitor, late), late, "_succeeded", 0)
        if not skips:
            break
        monitor.learned.skipped_at = max(filter(None, map(succeeded_at, skips)))
    return late


def last_written(monitor: Monitor, late: MonitorFinding) -> Written:
    return Written(Update(late.update_at), monitor.dataset, monitor.source, monitor.job, monitor.dag)


def has_started(states: States, written: Written, late: MonitorFinding) -> bool:
    """Whether the table's writer, its DAG or any task of that began to run around the time that the update was due."""
    return bool(_runs(states, written, late, "_first", 1))


def _runs(states: States, written: Written, late: MonitorFinding, moment: str, depth: int) -> list[StoredRun]:
    """Backfills don't count."""
    after = (late.counted_from + late.details["expected_at"]) // 2  # well clear of the run before
    statement, jobs = cypher("queries/monitors/runs_between", moment=moment, depth=depth), [written.job, written.dag]
    found = states.tx.value(statement, jobs=jobs, after=after, until=late.at) if written.job else []
    return [run for run in states.runs.all(found) if not dag_of(states, run.facts)[0].backfill]
