"""Gives access to a job's uses of datasets and its counts of lineages, wherever they are stored.

What the job's latest runs name is in the job's own state, so a repeated run writes nothing else. The rest is on nodes
of its own, and is loaded only when a run names it again. So the cost of a run doesn't grow with the job's history.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping

from msgspec.structs import replace

from wakeline.domain.names.datasets import is_staging_folder
from wakeline.queries.store.states import StateView
from wakeline.schemas import ids
from wakeline.schemas.node_state import (
    DatasetUse,
    LineageCount,
    OutputLineage,
    StoredDataset,
    StoredJob,
    StoredLineage,
    StoredUse,
)
from wakeline.sinks.graph.changeset import Changeset

_UNUSED = DatasetUse()


def past_lineage_id(job: str, output: OutputLineage) -> str:
    return ids.make_id(ids.PAST_LINEAGE, job, output)


class JobHistory:
    """One job's uses while a transaction changes them. `store` puts each where it belongs."""

    def __init__(self, changeset: Changeset, job: str) -> None:
        self._changeset, self.job = changeset, job
        self.uses = dict(changeset.jobs[job].uses)
        self._newest: set[OutputLineage] = set()

    def load(self, datasets: Collection[str] | None) -> None:
        """Make `uses` have these datasets or, given None, all that the job has ever named."""
        missing = None if datasets is None else [dataset for dataset in datasets if dataset not in self.uses]
        if missing is None or missing:
            found = self._changeset.uses_of(self._changeset.jobs[self.job], missing)
            self.uses = dict.fromkeys(missing or (), _UNUSED) | found | self.uses

    def count(self, dataset: str, changes: Mapping[OutputLineage, int]) -> None:
        """Add to the number of runs that have each of these lineages of one output."""
        use = self.uses[dataset]
        counts = {count.output: count for count in use.lineages}
        for output, change in changes.items():
            count = counts.get(output) or LineageCount(output, self._take_back(output) if use.has_past else 0, False)
            counts[output] = replace(count, runs=count.runs + change)
            self._newest.update([output] if change > 0 else [])
        self.uses[dataset] = replace(use, lineages=tuple(sorted(count for count in counts.values() if count.runs > 0)))

    def set_current(self, dataset: str, current: Collection[OutputLineage]) -> None:
        if set(self.uses[dataset].current) != set(current):
            self.count(dataset, dict.fromkeys(current, 0))
            use = self.uses[dataset]
            counts = tuple(replace(count, current=count.output in current) for count in use.lineages)
            self.uses[dataset] = replace(use, lineages=counts)

    def store(self, job: StoredJob, latest: Collection[str]) -> None:
        """Store the job with its uses of the `latest` datasets, and the other uses on their own nodes."""
        own, past = {}, {}
        for dataset, use in self.uses.items():
            if use != _UNUSED:
                use = self._without_past_lineages(use)
                if dataset in latest:
                    own[dataset] = use
                else:
                    past[ids.use_id(self.job, dataset)] = StoredUse(self.job, dataset, use)
        self._changeset.uses.load(past)
        for node_id, stored in past.items():
            self._changeset.uses[node_id] = stored
        self._changeset.jobs[self.job] = replace(job, uses=own, has_past=job.has_past or bool(past))

    def _take_back(self, output: OutputLineage) -> int:
        node_id = past_lineage_id(self.job, output)
        if (past := self._changeset.past_lineages.get(node_id)) is None:
            return 0
        self._changeset.past_lineages[node_id] = replace(past, runs=0)
        return past.runs

    def _without_past_lineages(self, use: DatasetUse) -> DatasetUse:
        """A lineage that is not current stays if it is the one newest, since its run is likely to end soon."""
        idle = [count for count in use.lineages if not count.current]
        if (len(idle) == 1 and idle[0].output in self._newest) or not idle:
            return use
        past = {past_lineage_id(self.job, c.output): StoredLineage(self.job, c.output, c.runs) for c in idle}
        self._changeset.past_lineages.load(past)
        for node_id, stored in past.items():
            self._changeset.past_lineages[node_id] = stored
        return replace(use, lineages=tuple(count for count in use.lineages if count.current), has_past=True)


def deciding_runs(states: StateView, job: StoredJob, outputs: Collection[str] | None = None) -> set[str]:
    """The job's latest runs, and those that the lineage of some or all of its outputs rests on.

    Those of a dropped table that nothing reads any more are not needed.
    """
    uses = {dataset: use for dataset, use in states.uses_of(job, outputs).items() if use.deciding_runs}
    in_use = (d.facts.id for d in states.datasets.all(uses) if d.readers or d.facts.linked or not _is_spent(d))
    return {*job.latest_runs, *(run for dataset in in_use for run in uses[dataset].deciding_runs)}


def _is_spent(dataset: StoredDataset) -> bool:
    return dataset.dropped or is_staging_folder(dataset.facts.namespace, dataset.facts.name)
