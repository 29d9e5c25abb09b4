"""Keeps forgotten jobs and datasets out of the graph, until an event dated after the `forget` names them."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping
from typing import TypeVar

from msgspec.structs import replace

from wakeline.domain.lineage.current import known_sources, last_time
from wakeline.schemas import ids
from wakeline.schemas.decisions import Decision
from wakeline.schemas.definitions import LINEAGE, DatasetLineage, Definition
from wakeline.schemas.facts import Access, DatasetFacts, Facts, JobFacts, RunFacts
from wakeline.schemas.node_state import OutputLineage

R = TypeVar("R", JobFacts, RunFacts)

Tombstones = Mapping[str, int]
"""When each thing was forgotten. The key is a job's or dataset's id, or `namespace:` and a namespace."""


def tombstone_of(decision: Decision) -> str:
    """The key of a `forget` decision's tombstone."""
    if decision.subject == "namespace":
        return f"namespace:{decision.namespace}"
    make_id = ids.job_id if decision.subject == "job" else ids.dataset_id
    return decision.node or make_id(decision.namespace, decision.name)


def forgetting(tombstone: str, at: int) -> Decision:
    """The decision that a tombstone stands for. It has no job's or dataset's name to give."""
    if tombstone.startswith("namespace:"):
        return Decision("forget", at, subject="namespace", namespace=tombstone.removeprefix("namespace:"))
    return Decision("forget", at, subject="job" if tombstone[0] == ids.JOB else "dataset", node=tombstone)


class Scrubber:
    """Removes references to some datasets from other records."""

    def __init__(self, datasets: Collection[str], definitions: Iterable[Definition]) -> None:
        self._gone = datasets
        self.rewritten: dict[str, Definition | None] = {}
        for definition in definitions:
            if definition.kind == LINEAGE.name:
                old = definition.open(LINEAGE)
                sources = self._kept(old.sources)
                if old.target in datasets:
                    self.rewritten[definition.id] = None
                elif sources != old.sources:
                    edges = tuple(edge for edge in old.edges if edge.dataset not in datasets)
                    self.rewritten[definition.id] = Definition.of(LINEAGE, DatasetLineage(old.target, sources, edges))

    def run(self, run: RunFacts) -> RunFacts:
        outputs = {name: self._access(access) for name, access in run.outputs.items() if name not in self._gone}
        # An output that is gone keeps its sources, or they would be taken to feed all the others.
        known = {
            output: self._kept(sources)
            for output, sources in known_sources(run).items()
            if output in self._gone or output in run.statement_sources
        }
        inputs = {name: access for name, access in run.inputs.items() if name not in self._gone}
        return replace(run, inputs=inputs, outputs=outputs, statement_sources=known)

    def dataset(self, dataset: DatasetFacts) -> DatasetFacts:
        renamed = dataset.renamed_to
        return replace(dataset, renamed_to=None) if renamed and renamed.value in self._gone else dataset

    def output(self, output: OutputLineage) -> OutputLineage | None:
        if output.target in self._gone:
            return None
        return OutputLineage(output.target, self._kept(output.sources), self._lineage(output.lineage))

    def _kept(self, datasets: Iterable[str]) -> tuple[str, ...]:
        return tuple(dataset for dataset in datasets if dataset not in self._gone)

    def _access(self, access: Access) -> Access:
        reference = access.lineage
        return (
            replace(access, lineage=replace(reference, lineage=self._lineage(reference.lineage)))
            if reference
            else access
        )

    def _lineage(self, lineage: str) -> str:
        return rewritten.id if (rewritten := self.rewritten.get(lineage)) else lineage


def without_forgotten(facts: Facts, whole: Facts, tombstones: Tombstones, exists: Callable[[str], object]) -> Facts:
    """Remove what is forgotten from `facts`. They may be part of `whole`, whose runs and commits can revive things."""

    def forgotten(records: Iterable[JobFacts | DatasetFacts]) -> dict[str, int]:
        dated = ((r.id, max(tombstones.get(r.id, 0), tombstones.get(f"namespace:{r.namespace}", 0))) for r in records)
        return {record: at for record, at in dated if at and not exists(record)}

    gone = forgotten((*facts.jobs, *facts.datasets))
    if not gone:
        return facts
    active = [(fact.dataset, fact.commit.committed_at) for fact in whole.commits]
    parents = {job.id: job.parent.value for job in whole.jobs if job.parent}
    for run in whole.runs:
        active += [(name, last_time(run)) for name in (run.job, parents.get(run.job, ""), *run.inputs, *run.outputs)]
    for name, at in active:
        if at > gone.get(name, at):
            del gone[name]
    gone |= {ids.derivation_id(name): at for name, at in gone.items() if name[0] == ids.DATASET}

    scrubber = Scrubber(gone, facts.definitions)
    gone_runs = {run.id for run in facts.runs if run.job in gone}
    definitions = (scrubber.rewritten.get(definition.id, definition) for definition in facts.definitions)
    return replace(
        facts,
        runs=tuple(orphaned(scrubber.run(run), gone_runs) for run in facts.runs if run.job not in gone),
        jobs=tuple(orphaned(job, gone) for job in facts.jobs if job.id not in gone),
        datasets=tuple(scrubber.dataset(dataset) for dataset in facts.datasets if dataset.id not in gone),
        definitions=tuple(definition for definition in definitions if definition),
        commits=tuple(fact for fact in facts.commits if fact.dataset not in gone),
    )


def orphaned(record: R, gone: Collection[str]) -> R:
    """The record without its parent, if that is gone."""
    return replace(record, parent=None) if record.parent and record.parent.value in gone else record
