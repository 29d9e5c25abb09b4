"""Turns runs and Delta commits into updates of tables. The live monitors and `backtest` both get theirs from here."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from msgspec.structs import replace

from wakeline.domain.drift.schema_timeline import log_read_until
from wakeline.domain.impact.text import job_label
from wakeline.domain.lineage.current import is_drop, succeeded_at
from wakeline.domain.monitors.housekeeping import HOUSEKEEPING, only_tidies
from wakeline.domain.monitors.table import Update
from wakeline.domain.names.dated import series_pattern
from wakeline.domain.producer_profiles import profile_named
from wakeline.queries.store.database import cypher
from wakeline.queries.store.states import States, ancestors, load_ancestors
from wakeline.schemas import ids
from wakeline.schemas.commits import Commit
from wakeline.schemas.definitions import SQL
from wakeline.schemas.facts import Access, RunFacts
from wakeline.schemas.node_state import StoredRun
from wakeline.schemas.times import HOUR, now


class WatchedTable(NamedTuple):
    """What one monitor watches: a table under all its names, or a dated series of files or tables."""

    monitor: str
    names: tuple[str, ...]


class Written(NamedTuple):
    """An update, and what made it. A commit has no job."""

    update: Update
    dataset: str
    source: str
    job: str = ""
    dag: str = ""
    run_id: str = ""
    version: int | None = None
    may_be_empty: bool = False  # it has no count, from a producer that sends none for no rows
    scripts: tuple[str, ...] = ()  # the ids of its run's SQL
    commit: Commit | None = None

    @property
    def is_update(self) -> bool:
        """Not so for a commit that changes no row, nor for a run that only tells who made a commit, and when."""
        return self.update.is_new_data or bool(self.commit and self.commit.data_changed)


def tables_of(states: States, datasets: Collection[str]) -> dict[str, WatchedTable]:
    """The table that each of these datasets is a name of. They must exist."""
    found = {}
    for dataset, names in states.alias_groups(datasets).items():
        first = states.dataset_name(names[0])
        found[dataset] = WatchedTable(ids.dataset_id(first.namespace, series_pattern(first.name)), names)
    return found


def updates_in(states: States, nodes: Collection[str]) -> dict[WatchedTable, list[Written]]:
    """The updates that these runs and commits made, by table and in order."""
    runs = states.runs.all([node for node in nodes if node[0] == ids.RUN])
    commits = states.commits.all([node for node in nodes if node[0] == ids.COMMIT])
    states.jobs.load(run.facts.job for run in runs)
    load_ancestors(states.runs, [run for run in runs if not run.facts.schedule])
    found = [written for run in runs for written in _of_run(states, run)]
    found += [_of_commit(stored.facts.dataset, stored.facts.commit) for stored in commits]
    known = {dataset.facts.id for dataset in states.datasets.all({written.dataset for written in found})}
    states.definitions.load({script for written in found for script in written.scripts})
    found = [written for written in found if written.dataset in known and not _is_housekeeping(states, written)]
    tables = tables_of(states, known)
    by_monitor: dict[str, WatchedTable] = {}
    by_table, clock = defaultdict(list), now()
    for written in sorted(found, key=lambda written: (written.update.at, written[1:6], written.version or 0)):
        table = by_monitor.setdefault(tables[written.dataset].monitor, tables[written.dataset])
        logged_until = max(log_read_until(states.datasets[name].facts) for name in tables[written.dataset].names)
        if written.job and logged_until >= 0:  # the log has every write up to then, and counts each
            update = replace(written.update, rows=None, is_new_data=written.update.at > logged_until)
            written = written._replace(update=update, may_be_empty=False)
        if written.update.at > clock + HOUR:  # from a wrong clock, it would hide all updates until then
            written = written._replace(update=replace(written.update, at=clock))
        by_table[table].append(written)
    return by_table


def recorded_updates(states: States, before: Mapping[WatchedTable, int], most: int) -> dict[str, list[Written]]:
    """By monitor: each table's last `most` updates before a time."""
    asked = [[with_series(states, table), at] for table, at in before.items()]
    nodes = states.tx.value(cypher("queries/monitors/past_updates"), tables=asked, most=most) if asked else []
    found = {table.monitor: updates for table, updates in updates_in(states, nodes).items()}
    return {t.monitor: [w for w in found.get(t.monitor, ()) if w.update.at < at] for t, at in before.items()}


def dag_of(states: States, run: RunFacts) -> tuple[RunFacts, str]:
    """The nearest run that Airflow reported, from this one upwards, and its DAG's id. Else the topmost run and job."""
    chain = [run] if run.schedule else [above.facts for above in ancestors(states.runs, run.id)]
    nearest = next((above for above in chain if above.schedule), chain[-1])
    job = states.jobs[nearest.job].facts
    is_task = nearest.schedule and job.parent and not (job.kind and job.kind.values[1] == "DAG")
    return nearest, job.parent.value if is_task and job.parent else job.id


def task_above(states: States, job: str) -> str:
    """The name of the Airflow task that started this job, which is what a person would clear. It may have none."""
    above = (parent.facts for parent in ancestors(states.jobs, job)[1:])
    return next((task.name for task in above if task.kind and task.kind.values[:2] == ("AIRFLOW", "TASK")), "")


def label_of(states: States, job: str) -> str:
    """What people call the job."""
    facts = states.jobs[job].facts
    return job_label(facts.name, task_above(states, job), facts.kind.values[0].lower() if facts.kind else "")


def _of_run(states: States, stored: StoredRun) -> Iterator[Written]:
    run, at = stored.facts, succeeded_at(stored)
    if at is None or run.streaming:
        return
    job = states.jobs[run.job]
    outputs = {d: access for d, access in run.outputs.items() if not (access.staging or is_drop(run, d))}
    if job.resolved and job.resolved.uses_graph and run.has_code:
        outputs |= {dataset: Access() for dataset in job.resolved.writes if dataset not in run.outputs}
    if not outputs:
        return
    scheduled, dag = dag_of(states, run)
    schedule, zone = scheduled.schedule.values if scheduled.schedule else ("", "")
    writer = job.facts.parent.value if job.facts.is_statement and job.facts.parent else run.job
    for dataset, access in outputs.items():
        if not (access.lifecycle and access.lifecycle.value in HOUSEKEEPING):
            rows = access.statistics.rows if access.statistics and access.statistics.rows >= 0 else None
            may_be_empty = profile_named(run.source).omits_zero_rows and not access.statistics
            update = Update(at, rows, schedule, zone, scheduled.backfill)
            yield Written(update, dataset, run.source, writer, dag, run.run_id, None, may_be_empty, _scripts_of(run))


def _scripts_of(run: RunFacts) -> tuple[str, ...]:
    return () if run.python else (*run.statements, *([run.sql.value] if run.sql else ()))


def _is_housekeeping(states: States, written: Written) -> bool:
    scripts = [definition.open(SQL).text for definition in states.definitions.all(written.scripts)]
    return only_tidies(scripts, states.dataset_name(written.dataset).name)


def _of_commit(dataset: str, commit: Commit) -> Written:
    is_new_data = commit.operation not in HOUSEKEEPING
    is_load = commit.rows_inserted is not None and is_new_data and commit.operation not in ("CREATE TABLE", "UPDATE")
    rows = (commit.rows_inserted or 0) + (commit.rows_updated or 0) if is_load else None
    update = Update(commit.committed_at, rows, is_new_data=is_new_data and (is_load or commit.data_changed))
    return Written(update, dataset, "delta", version=commit.version, commit=commit)


def with_series(states: States, table: WatchedTable) -> list[str]:
    """The ids of the table's names or, if it is one of a dated series, those of the whole series."""
    if table.monitor in table.names:
        return list(table.names)
    name = states.dataset_name(table.names[0])
    pattern = series_pattern(name.name)
    start = pattern.partition("*")[0]
    files = states.tx.value(cypher("queries/monitors/files"), namespace=name.namespace, start=start)
    return [file for file, path in files if series_pattern(path) == pattern]
