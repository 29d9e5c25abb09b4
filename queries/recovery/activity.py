"""Reads the runs and commits that have touched some tables since a time, and all that is downstream of those runs."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from functools import cache
from typing import Any

from wakeline.domain.delta.operations import REWRITES, is_overwrite, restored_time, restored_version
from wakeline.domain.drift.schema_timeline import log_read_until
from wakeline.domain.lineage.current import last_time, state_of, succeeded_at
from wakeline.domain.recovery.spread import Attempt, Mode, Write
from wakeline.queries.impact.views import is_view
from wakeline.queries.lineage.as_of import Period
from wakeline.queries.lineage.walk import Walker
from wakeline.queries.recovery.modes import mode_of_run, modes_of_commits
from wakeline.queries.store.database import cypher
from wakeline.queries.store.states import States, ancestors, load_ancestors
from wakeline.schemas import ids
from wakeline.schemas.commits import Commit
from wakeline.schemas.facts import RunFacts, time_of
from wakeline.schemas.node_state import StoredRun
from wakeline.schemas.times import DAY, NEVER

MOST_RUNS = 20_000


class Activity:
    """A table goes by the first of its names' ids. A job that reports no output has its own id for one."""

    def __init__(self, states: States, since: int, datasets: Collection[str]) -> None:
        self.states, self._since, self._period = states, since, Period(states)
        self.writes: dict[str, list[Write]] = {}
        self.is_cut = False
        self._runs: dict[str, StoredRun] = {}
        self._sources: dict[str, set[str]] = defaultdict(set)  # by view, the tables whose rows it shows
        self._commits: dict[str, list[tuple[Commit, str | None]]] = {}
        self._writers: dict[str, list[str]] = {}
        self.attempts = cache(self._attempts)
        self._readers, followed, tables = set[str](), set[str](), self.tables_of(datasets)
        while tables and not self.is_cut:
            followed |= tables
            readers = self._load(self._value("readers", datasets=self.read_as(tables)))
            self._readers.update(run.facts.id for run in readers)
            tables = self.tables_of({d for run in readers for d in self._outputs(run.facts)}) - followed
        while followed:  # repeating a run writes its other tables too
            writers = self._load_writers(followed)
            followed = self.tables_of({d for run in writers for d in self._outputs(run.facts)}).difference(
                self._commits
            )
        for table in self._commits:
            self.writes[table] = sorted([*self._of_commits(table), *self._of_runs(table)], key=lambda write: write.at)
        for run in (self._runs[run] for run in sorted(self._readers)):
            self._add_unlisted_output(run)

    def tables_of(self, datasets: Collection[str]) -> set[str]:
        known = [dataset.facts.id for dataset in self.states.datasets.all(datasets)]
        return {names[0] for names in self.states.alias_groups(known).values()}

    def names(self, table: str) -> tuple[str, ...]:
        return self.states.alias_groups([table])[table] if table[0] == ids.DATASET else ()

    def is_delta(self, table: str) -> bool:
        return any(self.states.datasets[name].facts.tables for name in self.names(table))

    def read_as(self, tables: Iterable[str]) -> list[str]:
        """The tables' names, and those of the views on them."""
        found, walker = {name: {table} for table in tables for name in self.names(table)}, Walker(self._period, True)
        nearest = list(found)
        while nearest:
            hops = [hop for hop in walker.table_hops(nearest) if hop.far and not hop.alias]
            self.states.datasets.load(hop.far or "" for hop in hops)
            nearest = []
            for hop in (hop for hop in hops if self._is_view(hop.far or "", hop.job)):
                for name in self.names(hop.far or ""):
                    nearest += [] if found[hop.near] <= found.setdefault(name, set()) else [name]
                    found[name] |= found[hop.near]
                    self._sources[name] |= found[hop.near]
        return list(found)

    def tables_read(self, datasets: Collection[str]) -> set[str]:
        return self.tables_of(datasets).union(*(self._sources.get(dataset, ()) for dataset in datasets))

    def readers_of(self, table: str, first: Write, until: Write) -> set[Attempt]:
        """The runs that may have read a Delta table from one commit on, and before another."""
        found, versions = set(), range(first.version or 0, until.version or 0)
        for stored in (self._runs[reader] for reader in self._readers):
            for run, succeeded in self.attempts(stored.facts.id):
                ended = succeeded or (NEVER if state_of(stored) == "RUNNING" else last_time(stored.facts))
                if table in run.reads and run is not first.run:
                    version = run.reads[table]
                    if version in versions or (version is None and run.started < until.at and ended >= first.at):
                        found.add(run)
        return found

    def mode_of(self, table: str, job: str, run: RunFacts | None = None) -> Mode:
        """How a job writes a table, going by the run's events and its code, or else by the table's last commit."""
        names, stored = self.names(table), self.states.jobs[job]
        runs = [run] if run else [latest.facts for latest in self.states.runs.all(stored.latest_runs)]
        accesses = [each.outputs[name] for each in runs for name in names if name in each.outputs]
        mode = mode_of_run(accesses, self.states.usages_of(stored), names)
        last = last_write(self.states, table, NEVER) if mode == "unknown" and self.is_delta(table) else None
        return next(modes_of_commits([last[1]])) if last and last[1] and last[1].operation not in REWRITES else mode

    def _is_view(self, dataset: str, job: str) -> bool:
        usages = self.states.usages_of(self.states.jobs.get(job or ids.derivation_id(dataset)))
        return is_view(self._period, dataset) or any(dataset in usage.views for usage in usages)

    def _value(self, name: str, **more: object) -> Any:
        return self.states.tx.value(cypher(f"queries/recovery/{name}"), since=self._since, limit=MOST_RUNS, **more)

    def _load(self, run_ids: Collection[str]) -> list[StoredRun]:
        runs = self.states.runs.all(run_ids)
        load_ancestors(self.states.runs, runs)
        self.states.jobs.load(run.facts.job for run in runs)
        self._runs |= {run.facts.id: run for run in runs}
        self.is_cut |= len(self._runs) >= MOST_RUNS
        return runs

    def _load_writers(self, tables: Collection[str]) -> list[StoredRun]:
        for table, commits, writers in self._value("activity", tables=[self.names(table) for table in tables]):
            self.states.commits.load(commit for commit, _ in commits)
            self._commits[table] = [(self.states.commits[commit].facts.commit, run) for commit, run in commits]
            self._writers[table] = list({*writers, *filter(None, (run for _, run in commits))})
            self.is_cut |= len(commits) >= MOST_RUNS
        return self._load({run for table in tables for run in self._writers[table]})

    def _from_sql(self, run: RunFacts, side: str) -> tuple[str, ...]:
        resolved = self.states.jobs[run.job].resolved
        return getattr(resolved, side) if resolved and resolved.uses_graph and run.has_code else ()

    def _outputs(self, run: RunFacts) -> set[str]:
        """A commit may be linked to a run that doesn't list its table."""
        job = self.states.jobs[run.job]
        by_statements = (stored.facts.id for stored in self.states.datasets.all(run.statement_sources))
        written = {*run.outputs, *by_statements, *self._from_sql(run, "writes")}
        return written | {dataset for dataset, use in job.uses.items() if use.current}

    def _attempts(self, run_id: str) -> list[tuple[Attempt, int | None]]:
        """A run's first and, if it was cleared under the same id, last try. Each has the time that it succeeded."""
        stored = self.states.runs[run_id]
        run = stored.facts
        if self.states.jobs[run.job].facts.is_statement and run.parent and self.states.runs.get(run.parent.value):
            task = self.attempts(run.parent.value)[-1][0]
            return [(task, succeeded_at(stored))]
        reads: dict[str, int | None] = dict.fromkeys(self.tables_read([*run.inputs, *self._from_sql(run, "reads")]))
        reported = {d: a.version.value for d, a in run.inputs.items() if a.version and a.version.value.isdecimal()}
        versions = {self.names(dataset)[0]: int(version) for dataset, version in reported.items()}
        chain = [above.facts for above in ancestors(self.states.runs, run_id)]
        instance = next((above.task_instance.values for above in chain if above.task_instance), ("", "", "", ""))
        purpose = next((above.nominal.value for above in chain if above.nominal), instance[1]) + instance[3]
        first = Attempt(run_id, run.job, run.span.first if run.span else 0, reads | versions, purpose)
        ends = [end for end in (run.completed and run.completed.first, run.failed and time_of(run.failed.at)) if end]
        if not (run.started and ends and run.started.first <= min(ends) < run.started.last):
            return [(first, succeeded_at(stored))]
        done, last = run.completed, replace(first, started=run.started.last, reads=reads)
        return [
            (first, done.first if done and done.first < last.started else None),
            (last, done.last if done and done.last > last.started else None),
        ]

    def _of_commits(self, table: str) -> Iterator[Write]:
        rows = self._commits[table]
        is_rewritten = {run for commit, run in rows if run and commit.operation == "DELETE"}
        at, versions = -NEVER, [(commit.committed_at, commit.version) for commit, _ in rows]
        for (commit, run_id), mode in zip(rows, modes_of_commits([commit for commit, _ in rows]), strict=True):
            at, tries = max(at, commit.committed_at), self.attempts(run_id) if run_id else []
            run = next((one for one, _ in reversed(tries) if one.started <= at + 1000), tries[0][0] if tries else None)
            if mode == "restore":
                yield Write(table, at, mode, None, commit.version, _restored(commit, versions))
            elif not (commit.data_changed or is_overwrite(commit)):
                yield Write(table, at, "unchanged", None, commit.version)
            else:
                if run and (table in run.reads or commit.operation in ("MERGE", "UPDATE")):
                    mode = "append"  # it builds on the rows that it wrote before, so a rerun wouldn't undo them
                elif mode == "append" and run_id in is_rewritten:
                    mode = "update"
                elif mode == "overwrite" and not run and commit is rows[-1][0] and self._is_being_written(table, at):
                    mode = "append"
                yield Write(table, at, mode, run, commit.version)

    def last_active_runs(self, jobs: Iterable[str]) -> dict[str, StoredRun]:
        found = self.states.tx.value(cypher("queries/recovery/last_active_runs"), jobs=list(jobs))
        return {run.facts.job: run for run in self.states.runs.all(found)}

    def _is_being_written(self, table: str, at: int) -> bool:
        """Whether a commit that no run has yet may turn out to be a spoiled run's, which says so only as it ends."""
        jobs = {self._runs[run].facts.job for run in self._writers[table]}
        running = (run.facts.span for run in self.last_active_runs(jobs).values() if state_of(run) == "RUNNING")
        return any(span and at - DAY < span.first <= at for span in running)

    def _of_runs(self, table: str) -> Iterator[Write]:
        """The writes that no Delta log shows. A task's is left to the inner job that made it, as dbt's or Spark's."""
        names, runs = self.names(table), [self._runs[run] for run in sorted(self._writers[table])]
        if table in self._sources:
            return
        logged_until = max(log_read_until(self.states.datasets[name].facts) for name in names)
        committed = {run for _, run in self._commits[table]}
        above = {one.facts.id for run in runs for one in ancestors(self.states.runs, run.facts.id)[1:]}
        found = {}
        for stored in runs:
            run = stored.facts
            if run.id not in above and run.id not in committed and set(names).isdisjoint(stored.unwritten):
                for attempt, at in self.attempts(run.id):
                    if at is not None and (run.streaming or at >= self._since) and at > logged_until:
                        found[attempt] = max(at, last_time(run), self._since) if run.streaming else at, run
        for attempt, (at, run) in found.items():
            mode = self.mode_of(table, attempt.job, run)
            yield Write(table, at, "append" if table in attempt.reads and mode != "update" else mode, attempt)

    def _add_unlisted_output(self, stored: StoredRun) -> None:
        """What it does with the rows can't be seen, unless it only tests them."""
        run, job = stored.facts, self.states.jobs[stored.facts.job].facts
        if not (self._outputs(run) or job.is_statement or any(access.checks for access in run.inputs.values())):
            tries = self.attempts(run.id)
            self.writes.setdefault(job.id, []).extend(Write(job.id, at, "overwrite", one) for one, at in tries if at)


def last_write(states: States, dataset: str, at: int, version: int | None = None) -> tuple[int, Commit | None] | None:
    """The time and commit of the table's last write by a time, or of the given version."""
    names = list(states.alias_groups([dataset])[dataset])
    if found := states.tx.value(cypher("queries/recovery/last_commit"), names=names, at=at, version=version):
        commit = states.commits[found].facts.commit
        return commit.committed_at, commit
    written = states.tx.value(cypher("queries/recovery/last_success"), names=names, at=at) if version is None else None
    return (written, None) if written else None


def _restored(commit: Commit, versions: list[tuple[int, int]]) -> int:
    """-1 stands for a version before all that were read."""
    if (version := restored_version(commit)) is not None:
        return version
    time = restored_time(commit) or 0
    return max((version for at, version in versions if at <= time and version < commit.version), default=-1)
