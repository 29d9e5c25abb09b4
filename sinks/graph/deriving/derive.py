"""Works out what follows from newly merged facts: run states, owners, retirement, drops and current lineage."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Mapping

from msgspec.structs import replace

from wakeline.domain.lineage.current import end_of
from wakeline.domain.names.datasets import is_staging_folder
from wakeline.queries.store.database import cypher
from wakeline.schemas import ids
from wakeline.schemas.facts import Text, time_of
from wakeline.schemas.node_state import StoredDataset, StoredRun
from wakeline.sinks.graph.changeset import Changeset
from wakeline.sinks.graph.deriving.hierarchy import inherit
from wakeline.sinks.graph.deriving.job_update import ChangedRuns, JobUpdate
from wakeline.sinks.graph.deriving.unwritten import mark_unwritten


def derive(changeset: Changeset, again: Mapping[str, Collection[str]] = {}) -> None:
    """`again` has, by job, more datasets whose lineage is to be worked out than those that the changed runs name."""
    # 1. End the task runs whose DAG run has reported their state, and check claimed writes against Delta logs.
    _close_tasks(changeset)
    mark_unwritten(changeset)
    # 2. Pass owners and retirement down from parent jobs.
    inherit(changeset)
    # 3. Count the lineage of each changed run, and rank it against its job's deciding runs.
    changed: dict[str, ChangedRuns] = defaultdict(list)
    for old, new in changeset.runs.changed():
        changed[new.facts.job].append((old, new))
    jobs = _Updates(changeset)
    for job in {*changed, *changeset.jobs.new}:
        jobs[job].add(changed[job], again.get(job, ()))
    _rank(changeset, list(jobs.values()))
    # 4. Record drops and overwrites. They end other jobs' lineage too.
    changeset.datasets.load(dataset for update in jobs.values() for dataset in update.outputs)
    for dataset in {dataset for update in jobs.values() for dataset in update.record_ends()}:
        _find_latest_overwrite(changeset, jobs, dataset)
    datasets = [(old, new) for old, new in changeset.datasets.changed() if old]
    jobs.revisit_writers(
        {new.facts.id: _ends_moved_back(old, new) for old, new in datasets if _ends(old) != _ends(new)}
    )
    # 5. Decide which edges are current. Lineage into a scratch table depends on who reads it, so that comes second.
    for update in jobs.migrated():
        update.decide_reads()
    scratch = (new for old, new in changeset.datasets.changed() if old and bool(old.readers) != bool(new.readers))
    jobs.revisit_writers({dataset.facts.id: True for dataset in scratch if dataset.drops or _is_staging(dataset)})
    for update in jobs.migrated():
        update.decide_writes()


class _Updates(dict[str, JobUpdate]):
    def __init__(self, changeset: Changeset) -> None:
        self._changeset = changeset

    def __missing__(self, job: str) -> JobUpdate:
        return self.setdefault(job, JobUpdate(self._changeset, job))

    def migrated(self) -> list[JobUpdate]:
        """Leaves out the jobs that a migration has yet to reach."""
        return [update for job, update in self.items() if not self._changeset.jobs[job].awaits_migration]

    def writers(self, datasets: dict[str, bool]) -> list[tuple[str, str]]:
        """Each dataset with each job that writes it or, if its value is true, has ever written it."""
        asked = [list(item) for item in datasets.items()]
        found = self._changeset.tx.value(cypher("queries/writers"), datasets=asked) if asked else []
        views = self._changeset.jobs.all(list(map(ids.derivation_id, datasets)))
        self._changeset.jobs.load(job for _, job in found)
        return [*map(tuple, found), *((ids.DATASET + view.facts.id[1:], view.facts.id) for view in views)]

    def revisit_writers(self, datasets: dict[str, bool]) -> None:
        by_job = defaultdict(set)
        for dataset, job in self.writers(datasets):
            by_job[job].add(dataset)
        for job, outputs in by_job.items():
            self[job].revisit(outputs)


def _close_tasks(changeset: Changeset) -> None:
    changed = changeset.runs.changed(ids.RUN)
    ended = [new.facts.id for old, new in changed if old and new.facts.tasks != old.facts.tasks]
    for run in changeset.runs.all(
        {*changeset.find("open_tasks", parents=ended), *(new.facts.id for _, new in changed)}
    ):
        _close(changeset, run)


def _close(changeset: Changeset, run: StoredRun) -> None:
    facts, closed = run.facts, None
    parent = changeset.runs.get(facts.parent.value) if facts.parent and not end_of(StoredRun(facts)) else None
    tasks = parent.facts.tasks if parent else None
    # A task that was cleared starts again after its DAG run has ended.
    began = facts.started.last if facts.started else facts.span.first if facts.span else None
    if tasks and facts.job in tasks.jobs and began is not None and began <= time_of(tasks.at):
        closed = Text(tasks.at, tasks.states[tasks.jobs.index(facts.job)])
    if closed != run.closed:
        changeset.runs[facts.id] = replace(run, closed=closed)


def _rank(changeset: Changeset, updates: list[JobUpdate]) -> None:
    """Most stored runs are never read. Those that a ranking may bring back are fetched here, for all jobs at once."""
    changeset.runs.load(run for update in updates for run in update.candidates)
    retracted = {update.job: update for update in updates if update.has_retraction()}
    without = [new.facts.id for update in retracted.values() for _, new in update.changed]
    for job, runs in changeset.candidate_runs(retracted, without=without).items():
        retracted[job].candidates.update(runs)
    by_job = {update.job: update for update in updates}
    groups = [[parent, update.job] for update in updates for parent in update.rank()]
    siblings = changeset.tx.value(cypher("sinks/graph/sibling_runs"), groups=groups) if groups else []
    unseen = [(job, run) for job, run in siblings if run not in by_job[job].candidates]
    changeset.runs.load(run for _, run in unseen)
    for job, run in unseen:
        by_job[job].candidates.add(run)
    for job in {job for job, _ in unseen}:
        by_job[job].rank()


def _find_latest_overwrite(changeset: Changeset, jobs: _Updates, dataset: str) -> None:
    writers = {job for _, job in jobs.writers({dataset: True})} | {job for job in jobs if dataset in jobs[job].outputs}
    for job in writers:
        jobs[job].revisit({dataset})
    times = ((jobs[job].history.uses[dataset].overwritten_at, job) for job in writers)
    latest = max((Text(at, job) for at, job in times if at is not None), default=None)
    changeset.datasets[dataset] = replace(changeset.datasets[dataset], overwritten=latest)


def _is_staging(dataset: StoredDataset) -> bool:
    return is_staging_folder(dataset.facts.namespace, dataset.facts.name)


def _ends(dataset: StoredDataset) -> object:
    return dataset.last_drop, dataset.gone_at, dataset.overwritten


def _ends_moved_back(old: StoredDataset, new: StoredDataset) -> bool:
    """Whether lineage that had ended may be current again. An overwrite that only moves on revives none."""
    same_drop = (old.last_drop, old.gone_at) == (new.last_drop, new.gone_at)
    return not same_drop or old.gone_at is not None
