"""Turns runs and Delta commits into updates of tables. The live monitors and `backtest` both get theirs from here."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from wakeline.domain.current_lineage import is_drop, succeeded_at
from wakeline.domain.file_series import series_pattern
from wakeline.domain.monitors.table import Update
from wakeline.queries.store.database import cypher
from wakeline.queries.store.states import States, ancestors
from wakeline.schemas import ids
from wakeline.schemas.alerts import Name
from wakeline.schemas.commits import Commit
from wakeline.schemas.facts import RunFacts
from wakeline.schemas.node_state import StoredRun
from wakeline.schemas.times import HOUR, now

_NO_LOADS = frozenset({"CREATE TABLE", "OPTIMIZE", "REORG", "RESTORE", "DELETE", "UPDATE", "TRUNCATE", "FSCK"})


class WatchedTable(NamedTuple):
    """What one monitor watches: a table under all its names, or a dated series of files."""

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


def tables_of(states: States, datasets: Collection[str]) -> dict[str, WatchedTable]:
    """The table that each of these datasets is a name of. They must exist."""
    aliases = dict(states.tx.value(cypher("queries/alias_groups"), ids=list(datasets))) if datasets else {}
    states.datasets.load({*datasets, *(name for names in aliases.values() for name in names)})
    found = {}
    for dataset in datasets:
        names = tuple(sorted({dataset, *aliases.get(dataset, ())}))
        first = name_of(states, names[0])
        found[dataset] = WatchedTable(
            ids.dataset_id(first.namespace, series_pattern(first.namespace, first.name)), names
        )
    return found


def updates_in(states: States, nodes: Collection[str]) -> dict[WatchedTable, list[Written]]:
    """The updates that these runs and commits made, by table and in order."""
    runs = states.runs.all([node for node in nodes if node[0] == ids.RUN])
    commits = states.commits.all([node for node in nodes if node[0] == ids.COMMIT])
    states.jobs.load(run.facts.job for run in runs)
    load_ancestors(states, [run for run in runs if not run.facts.schedule])
    found = [written for run in runs for written in _of_run(states, run)]
    found += [written for stored in commits for written in _of_commit(stored.facts.dataset, stored.facts.commit)]
    known = {dataset.facts.id for dataset in states.datasets.all({written.dataset for written in found})}
    found, tables = [written for written in found if written.dataset in known], tables_of(states, known)
    by_monitor: dict[str, WatchedTable] = {}
    by_table, clock = defaultdict(list), now()
    for written in sorted(found, key=lambda written: (written.update.at, written[1:-1])):
        table = by_monitor.setdefault(tables[written.dataset].monitor, tables[written.dataset])
        # A Delta log counts every load, so a run's own count would be a second one.
        if written.job and any(states.datasets[name].facts.tables for name in tables[written.dataset].names):
            written = written._replace(update=replace(written.update, rows=None))
        if written.update.at > clock + HOUR:  # from a wrong clock, it would hide all updates until then
            written = written._replace(update=replace(written.update, at=clock))
        by_table[table].append(written)
    return by_table


def recorded_updates(states: States, before: Mapping[WatchedTable, int], most: int) -> dict[str, list[Written]]:
    """By monitor: each table's last `most` updates before a time."""
    asked = [[_with_series(states, table), at] for table, at in before.items()]
    nodes = states.tx.value(cypher("queries/monitors/past_updates"), tables=asked, most=most) if asked else []
    found = {table.monitor: updates for table, updates in updates_in(states, nodes).items()}
    return {t.monitor: [w for w in found.get(t.monitor, ()) if w.update.at < at] for t, at in before.items()}


def load_ancestors(states: States, runs: Sequence[StoredRun]) -> None:
    """Fetch them a level at a time, where `ancestors` would fetch them one by one."""
    seen: set[str] = set()
    while parents := {run.facts.parent.value for run in runs if run.facts.parent} - seen:
        seen |= parents
        runs = states.runs.all(parents)


def dag_of(states: States, run: RunFacts) -> tuple[RunFacts, str]:
    """The nearest run that Airflow reported, from this one upwards, and its DAG's id. Else the topmost run and job."""
    chain = [run] if run.schedule else [above.facts for above in ancestors(states.runs, run.id)]
    nearest = next((above for above in chain if above.schedule), chain[-1])
    job = states.jobs[nearest.job].facts
    is_task = nearest.schedule and job.parent and not (job.kind and job.kind.values[1] == "DAG")
    return nearest, job.parent.value if is_task and job.parent else job.id


def name_of(states: States, dataset: str) -> Name:
    facts = states.datasets[dataset].facts
    return Name(facts.namespace, facts.name)


def _of_run(states: States, stored: StoredRun) -> Iterator[Written]:
    run, at = stored.facts, succeeded_at(stored)
    if at is None or run.streaming:
        return
    job = states.jobs[run.job]
    outputs = {d: access.statistics for d, access in run.outputs.items() if not (access.staging or is_drop(run, d))}
    if job.resolved and job.resolved.uses_graph and run.has_code:
        outputs |= {dataset: None for dataset in job.resolved.writes if dataset not in run.outputs}
    if not outputs:
        return
    scheduled, dag = dag_of(states, run)
    schedule, zone = scheduled.schedule.values if scheduled.schedule else ("", "")
    writer = job.facts.parent.value if job.facts.is_statement and job.facts.parent else run.job
    for dataset, amounts in outputs.items():
        update = Update(at, amounts.rows if amounts and amounts.rows >= 0 else None, schedule, zone, scheduled.backfill)
        yield Written(update, dataset, run.source, writer, dag, run.run_id)


def _of_commit(dataset: str, commit: Commit) -> Iterator[Written]:
    is_load = commit.rows_inserted is not None and commit.operation not in _NO_LOADS
    rows = (commit.rows_inserted or 0) + (commit.rows_updated or 0) if is_load else None
    if is_load or commit.data_changed:
        yield Written(Update(commit.committed_at, rows), dataset, "delta", version=commit.version)


def _with_series(states: States, table: WatchedTable) -> list[str]:
    if table.monitor in table.names:
        return list(table.names)
    name = name_of(states, table.names[0])
    pattern = series_pattern(name.namespace, name.name)
    start = pattern.partition("*")[0]
    files = states.tx.value(cypher("queries/monitors/files"), namespace=name.namespace, start=start)
    return [file for file, path in files if series_pattern(name.namespace, path) == pattern]
