"""Which edges a question is about: today's, those of a past time, those since a time, or all."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import NamedTuple

from wakeline.queries.database import cypher
from wakeline.queries.states import States
from wakeline.schemas.current import Standing, flows_of, last_time, shapes_of, standing, succeeded_at
from wakeline.schemas.facts import Run
from wakeline.schemas.stored import Shape, StoredJob
from wakeline.schemas.times import NEVER


class InForce(NamedTuple):
    """A job's lineage in a period."""

    runs: list[Run]
    shapes: set[Shape]
    flows: set[tuple[str, str]]
    reads: set[str]
    writes: set[str]


class Period:
    """The edges in force just before a time and, with `onwards`, all that have been since.

    A job that has not changed since then is answered by its edges' `current`, and the rest from their runs.
    """

    def __init__(self, states: States, before: int = NEVER, onwards: bool = False, everything: bool = False) -> None:
        self.states = states
        self.everything = everything
        self.is_now = before == NEVER and not everything
        self._before = before
        self._since = before if onwards else NEVER
        self.unsettled = set(states.tx.value(cypher("unsettled"), since=before) if before != NEVER else ())
        self._standings: dict[str, Standing] = {}
        self._contenders: dict[str, Collection[str]] = {}
        self._in_force: dict[str, InForce] = {}

    def prepare(self, jobs: Iterable[str]) -> None:
        """Load together what `has_flow` and `has_use` would load a job at a time."""
        self.in_force(self.unsettled.intersection(jobs))

    def has_flow(self, job: str, source: str, target: str, current: bool) -> bool:
        if job not in self.unsettled:
            return current or self.everything
        return (source, target) in self._of(job).flows

    def has_use(self, job: str, dataset: str, current: bool, reading: bool) -> bool:
        if job not in self.unsettled:
            return current or self.everything
        return dataset in (self._of(job).reads if reading else self._of(job).writes)

    def in_force(self, jobs: Collection[str]) -> dict[str, InForce]:
        new = self.states.all([job for job in jobs if job not in self._in_force])
        self._rank([job.facts.id for job in new])
        self.states.load(dataset for job in new for dataset in job.writes)
        found = {job.facts.id: self._runs_and_shapes(job) for job in new}
        self.states.load(shape.lineage for _, shapes in found.values() for shape in shapes if shape.lineage)
        for job, (runs, shapes) in found.items():
            flows = {flow[:2] for shape in shapes for flow in flows_of(shape, self.states.definition(shape.lineage))}
            reads = {dataset for run in runs for dataset in run.inputs}
            self._in_force[job] = InForce(runs, shapes, flows, reads, {shape.target for shape in shapes})
        return {job: self._in_force[job] for job in jobs if job in self._in_force}

    def _of(self, job: str) -> InForce:
        return self._in_force.get(job) or self.in_force([job])[job]

    def _rank(self, jobs: Collection[str]) -> None:
        new = [job for job in jobs if job not in self._standings]
        past = self.states.contenders(self.unsettled.intersection(new), self._before, self._since)
        self._contenders |= {job: past[job] if job in past else self.states[job].kept for job in new}
        self.states.load(run for job in new for run in self._contenders[job])
        self._standings |= {job: standing(self.states.all(self._contenders[job]), self._before) for job in new}

    def _runs_and_shapes(self, job: StoredJob) -> tuple[list[Run], set[Shape]]:
        then = self._standings[job.facts.id]
        retired = job.retired_at is not None and job.retired_at < self._before
        runs, shapes = ([], set()) if retired else (list(then.current), then.shapes(self._dropped_at))
        for run in self.states.all(self._contenders[job.facts.id]):
            if succeeded_at(run) is not None and last_time(run.facts) >= self._since:
                runs.append(run.facts)
                shapes.update(shapes_of(run.facts))
        if self._since != NEVER:
            shapes.update(job.current)
        return runs, shapes

    def _dropped_at(self, dataset: str) -> int | None:
        stored = self.states[dataset]
        self._rank(stored.drops)
        drops = [last_time(run) for job in stored.drops if (run := self._standings[job].drops.get(dataset))]
        declared = stored.facts.dropped_at
        return max([*drops, declared] if declared is not None and declared < self._before else drops, default=None)
