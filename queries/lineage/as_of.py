"""Decides which edges a question is about: today's, those of a past time, those since a time, or all."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import NamedTuple

from wakeline.domain.lineage.current import (
    RunRanking,
    Status,
    flows_of,
    last_time,
    output_lineages,
    rank_runs,
    sibling_group,
    sql_key,
    status_of,
    succeeded_at,
    with_resolved,
)
from wakeline.queries.lineage.past_sql import PastSql
from wakeline.queries.store.database import cypher
from wakeline.queries.store.states import States
from wakeline.schemas import ids
from wakeline.schemas.definitions import ColumnEdge
from wakeline.schemas.facts import RunFacts, Text
from wakeline.schemas.node_state import DatasetUse, OutputLineage, StoredJob
from wakeline.schemas.times import NEVER


class Flow(NamedTuple):
    """An edge and its job. The target is empty where the job only reads or only writes the source."""

    job: str
    source: str
    target: str


class JobLineage(NamedTuple):
    """A job's lineage in a period, and the runs that it comes from."""

    runs: list[RunFacts]
    outputs: set[OutputLineage]
    flows: set[tuple[str, str]]
    reads: set[str]
    writes: set[str]


class Period:
    """The edges in force just before a time and, with `onwards`, all that have been since.

    A job that has not changed since then is answered by its edges' `current`, and the rest from their runs.
    With `resolves`, SQL that has changed since is resolved again, which may take long.
    """

    def __init__(
        self,
        states: States,
        before: int = NEVER,
        onwards: bool = False,
        everything: bool = False,
        resolves: bool = False,
    ) -> None:
        self._past_sql = PastSql(states, before, self._sql_runs) if resolves and before != NEVER else None
        self.resolves = self._past_sql is not None
        self.states = states
        self.everything = everything
        self.is_now = before == NEVER and not everything
        self._before = before
        self._since = before if onwards else NEVER
        self._changed_at: dict[str, int] = {}
        self._steady: set[Flow] = set()
        self._rankings: dict[str, RunRanking] = {}
        self._candidates: dict[str, Collection[str]] = {}
        self._uses: dict[str, dict[str, DatasetUse]] = {}  # of the jobs that have not changed since
        self._in_force: dict[str, JobLineage] = {}

    def prepare(self, flows: Iterable[Flow], changed_at: Iterable[tuple[str, int]] = ()) -> None:
        """Load in one go what `has_flow` and `has_use` would load a job at a time.

        Call it after reading the edges, so that a job that runs meanwhile counts as changed.
        """
        if self._before == NEVER:
            return
        self._changed_at.update(changed_at)
        flows = [flow for flow in flows if flow.job not in self._in_force]
        self.states.jobs.load(flow.job for flow in flows if self.resolves or flow.job not in self._changed_at)
        flows = [flow for flow in flows if self._has_changed(flow.job)]
        self._steady.update(self._steady_among(flows))
        self.in_force({flow.job for flow in flows if flow not in self._steady})

    def has_flow(self, job: str, source: str, target: str, current: bool) -> bool:
        if not self._has_changed(job):
            return current or self.everything
        return (job, source, target) in self._steady or (source, target) in self._of(job).flows

    def has_use(self, job: str, dataset: str, current: bool, reading: bool) -> bool:
        if not self._has_changed(job):
            return current or self.everything
        return dataset in (self._of(job).reads if reading else self._of(job).writes)

    def in_force(self, jobs: Collection[str]) -> dict[str, JobLineage]:
        new = self.states.jobs.all([job for job in jobs if job not in self._in_force])
        self._rank([job.facts.id for job in new])
        self.states.datasets.load(dataset for job in new for dataset in self._rankings[job.facts.id].writers)
        found = {job.facts.id: self._lineage_of(job) for job in new}
        self.states.definitions.load(o.lineage for _, outputs, _ in found.values() for o in outputs if o.lineage)
        for job, (runs, outputs, reads) in found.items():
            flows = {flow[:2] for output in outputs for flow in flows_of(output, self.states.lineage(output.lineage))}
            self._in_force[job] = JobLineage(runs, outputs, flows, reads, {output.target for output in outputs})
        return {job: self._in_force[job] for job in jobs if job in self._in_force}

    def view_edges(self, source: str, view: str) -> list[ColumnEdge]:
        """The column lineage from one table into a view or a clone."""
        return [edge for _, edge in self.column_edges(ids.derivation_id(view)) if edge.dataset == source]

    def column_edges(self, job: str) -> list[tuple[str, ColumnEdge]]:
        """The job's column lineage, each edge with the dataset that it leads into."""
        outputs = (output for found in self.in_force([job]).values() for output in sorted(found.outputs))
        lineages = filter(None, (self.states.lineage(output.lineage) for output in outputs))
        return [(lineage.target, edge) for lineage in lineages for edge in lineage.edges]

    def _has_changed(self, job: str) -> bool:
        if self._before == NEVER:
            return False
        if self.resolves and (stored := self.states.jobs.get(job)) and stored.resolved and stored.resolved.uses_graph:
            return True  # the tables that it reads may have
        if job not in self._changed_at:
            self._changed_at[job] = _changed_at(self.states.jobs.get(job))
        return self._changed_at[job] >= self._before

    def _steady_among(self, flows: Collection[Flow]) -> list[Flow]:
        """Most jobs always make a table from the same inputs. Then any earlier success proves the edge, with no
        ranking.
        """
        flows = [flow for flow in flows if flow.job[0] == ids.JOB and flow.target[:1] == ids.DATASET]
        self.states.jobs.load(flow.job for flow in flows)
        self.states.datasets.load(flow.target for flow in flows)
        constant = [flow for flow in flows if self._is_constant(flow)]
        pairs = list({(flow.job, flow.target) for flow in constant})
        found = self.states.tx.value(cypher("queries/wrote_before"), pairs=pairs, before=self._before) if pairs else []
        proven = set(map(tuple, found))
        return [flow for flow in constant if (flow.job, flow.target) in proven]

    def _is_constant(self, flow: Flow) -> bool:
        job, target = self.states.jobs[flow.job], self.states.datasets[flow.target]
        use = job.uses.get(flow.target)
        taken_over = target.overwritten and target.overwritten.value != flow.job
        if use is None or use.has_past or job.retired_at is not None or target.dropped_at is not None or taken_over:
            return False
        return all(flow.source in count.output.sources for count in use.lineages)

    def _of(self, job: str) -> JobLineage:
        return self._in_force.get(job) or self.in_force([job])[job]

    def _rank(self, jobs: Collection[str]) -> None:
        new = [job for job in jobs if job not in self._rankings]
        changed = [job.facts.id for job in self.states.jobs.all(new) if _changed_at(job) >= self._before]
        past = self.states.candidate_runs(changed, self._before, self._since)
        for job in self.states.jobs.all([job for job in new if job not in past]):
            uses = self._uses[job.facts.id] = self.states.uses_of(job)
            past[job.facts.id] = [*job.latest_runs, *(run for use in uses.values() for run in use.deciding_runs)]
        self._candidates |= {job: set(past[job]) for job in new}
        self.states.runs.load(run for job in new for run in self._candidates[job])
        self._rankings |= {job: rank_runs(self.states.runs.all(self._candidates[job]), self._before) for job in new}

    def _sql_runs(self, job: str) -> list[RunFacts]:
        self._rank([job])
        return self._rankings[job].sql_runs()

    def _lineage_of(self, job: StoredJob) -> tuple[list[RunFacts], set[OutputLineage], set[str]]:
        """The job's runs that count in this period, the lineage of its outputs, and what it reads."""
        job_id, then = job.facts.id, self._rankings[job.facts.id]
        runs: dict[str, RunFacts] = {}
        outputs: set[OutputLineage] = set()
        reads: set[str] = set()
        if job.retired_at is None or job.retired_at >= self._before:
            if (reads := then.latest_inputs(self._status)) or not any(run.inputs for run in then.latest):
                runs = {run.id: run for run in then.latest}
            for dataset, writers in then.writers.items():
                for run, output in writers:
                    if self._counts(run, output, then):
                        runs[run.id] = run
                        outputs.add(output)
                        reads.update(run.inputs if self._status(run, dataset) == "current" else ())
            resolved = self._past_sql.resolved(job, outputs) if self._past_sql else job.resolved
            if resolved and resolved.uses_graph and resolved.key == sql_key(then.sql_runs()):
                outputs = with_resolved(outputs, resolved)
                reads.update(resolved.reads)
        for stored in self.states.runs.all(self._candidates[job_id]) if self._since != NEVER else ():
            if succeeded_at(stored) is not None and last_time(stored.facts) >= self._since:
                runs[stored.facts.id] = stored.facts
                outputs.update(o for o in output_lineages(stored.facts) if o.target not in stored.unwritten)
                reads.update(stored.facts.inputs)
        if self._since != NEVER and job.retired_at is None:
            outputs.update(with_resolved((output for use in job.uses.values() for output in use.current), job.resolved))
        return list(runs.values()), outputs, reads

    def _counts(self, run: RunFacts, output: OutputLineage, ranking: RunRanking) -> bool:
        """Who read a scratch table in the past is not known, so it counted until its writer ran again."""
        if run.job in self._uses:
            return output in self._uses[run.job][output.target].current
        status = self._status(run, output.target)
        return status == "current" or (status == "scratch" and sibling_group(run) == sibling_group(ranking.latest[0]))

    def _status(self, run: RunFacts, dataset: str) -> Status:
        stored = self.states.datasets[dataset]
        drop, overwritten = stored.last_drop, stored.overwritten
        if drop and drop.at >= self._before:
            self._rank(stored.drops)
            dropping = filter(None, (self._rankings[job].drops.get(dataset) for job in stored.drops))
            drops = [Text(last_time(by), by.parent.value if by.parent else "") for by in dropping]
            declared = stored.facts.dropped_at
            drop = max([*drops, Text(declared, "")] if declared and declared < self._before else drops, default=None)
        return status_of(run, dataset, drop, overwritten if overwritten and overwritten.at < self._before else None)


def _changed_at(job: StoredJob | None) -> int:
    return -NEVER if job is None or job.changed_at is None else job.changed_at
