"""Brings one job's lineage up to date with its changed runs. It looks only at the datasets that those runs name."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator

from msgspec.structs import replace

from wakeline.domain.lineage.current import (
    RunRanking,
    Status,
    content_of,
    end_of,
    is_drop,
    last_time,
    output_lineages,
    overwrites,
    rank_runs,
    sibling_group,
    status_of,
    succeeded_at,
)
from wakeline.schemas.facts import RunFacts, Text
from wakeline.schemas.node_state import OutputLineage, StoredRun
from wakeline.sinks.graph.changeset import Changeset
from wakeline.sinks.graph.deriving.job_history import JobHistory

ChangedRuns = list[tuple[StoredRun | None, StoredRun]]


class JobUpdate:
    """`derive` calls the steps in the order in which they stand here, each for all jobs before the next."""

    def __init__(self, changeset: Changeset, job: str) -> None:
        self._changeset, self.job = changeset, job
        self._stored = changeset.jobs[job]
        self.history = JobHistory(changeset, job)
        self.changed: ChangedRuns = []
        self.outputs: set[str] = set()  # those whose lineage is being worked out
        self.candidates = set(self._stored.latest_runs)
        self._deciding = set(self._stored.latest_runs)
        self._ranked: RunRanking | None = None
        self._counted: dict[str, set[str]] = {}  # the inputs that each output had added to `feeds`

    def add(self, changed: ChangedRuns, again: Collection[str]) -> None:
        self.changed, history = changed, self.history
        inputs = {dataset for _, new in changed for dataset in new.facts.inputs}
        outputs = {dataset for _, new in changed for dataset in new.facts.outputs}
        old = self._changeset.jobs.old.get(self.job)
        history.load({*inputs, *outputs, *again})
        if old and (old.retired_at is None) != (self._stored.retired_at is None):
            self._include_all()
        self._include(outputs.union(dataset for dataset in again if history.uses[dataset].written))
        counts: dict[str, Counter[OutputLineage]] = defaultdict(Counter)
        for sign, runs in ((1, (new for _, new in changed)), (-1, (old for old, _ in changed if old))):
            for output in (output for run in runs for output in output_lineages(run.facts)):
                counts[output.target][output] += sign
        for dataset in inputs:
            if not history.uses[dataset].read:
                history.uses[dataset] = replace(history.uses[dataset], read=True)
        for dataset in outputs:
            history.uses[dataset] = replace(history.uses[dataset], written=True)
            history.count(dataset, {output: change for output, change in counts[dataset].items() if change})
        self.candidates.update(new.facts.id for _, new in changed)

    def has_retraction(self) -> bool:
        return any(old and old.facts.id in self._deciding and _is_retraction(old, new) for old, new in self.changed)

    def rank(self) -> set[str]:
        """Rank the candidates. Gives the parent runs under which stored runs that are not among them may now count."""
        runs = self._changeset.runs
        ranking = self._ranked = rank_runs(runs.all(self.candidates))
        before = runs.old.all(self._stored.latest_runs)
        if ranking.successful != any(succeeded_at(run) is not None for run in before) and before:
            self._include_all()  # unfinished runs have begun or ceased to count
            ranking = self._ranked = rank_runs(runs.all(self.candidates))
        if not (ranking.successful and self._changeset.jobs.old.get(self.job)):
            return set()
        leaders = [(ranking.latest[0], before)]
        for dataset in self.outputs & ranking.writers.keys():
            if earlier := runs.old.all(self.history.uses[dataset].deciding_runs):
                leaders.append((ranking.writers[dataset][0][0], [r for r in earlier if not is_drop(r.facts, dataset)]))
        parents = {
            run.parent.value
            for run, earlier in leaders
            if run.parent and not (earlier and sibling_group(earlier[0].facts) == run.parent.value)
        }
        # A run that stood for its siblings may no longer be like them.
        for old, new in self.changed:
            if (
                old
                and old.facts.parent
                and old.facts.id in self._deciding
                and content_of(old.facts) != content_of(new.facts)
            ):
                parents.add(old.facts.parent.value)
        return {parent for parent in parents if runs.old.get(parent)}

    def record_ends(self) -> Iterator[str]:
        """Note the job's drops and overwrites on its outputs. Yields those whose latest overwrite it has taken back."""
        ranking, uses, datasets = self._ranking(), self.history.uses, self._changeset.datasets
        for dataset in self.outputs:
            writers, drop, stored = ranking.writers.get(dataset, []), ranking.drops.get(dataset), datasets[dataset]
            was_pruned = not all(map(self._changeset.runs.get, uses[dataset].deciding_runs))
            known = stored.drops.get(self.job)
            if (drop or known) and not (was_pruned and known and (not drop or last_time(drop) < known.at)):
                own = {self.job: Text(last_time(drop), drop.parent.value if drop.parent else "")} if drop else {}
                stored = replace(stored, drops={by: at for by, at in stored.drops.items() if by != self.job} | own)
            replaced = ranking.successful and writers and overwrites(writers[0][0], dataset)
            at, latest = last_time(writers[0][0]) if replaced else None, stored.overwritten
            if at is not None and (latest is None or Text(at, self.job) > latest):
                stored = replace(stored, overwritten=Text(at, self.job))
            elif latest and latest.value == self.job and latest.at != at:
                yield dataset
            datasets[dataset] = stored
            deciding = (*(run.id for run, _ in writers), *([drop.id] if drop else []))
            uses[dataset] = replace(uses[dataset], deciding_runs=deciding, overwritten_at=at)

    def revisit(self, outputs: set[str]) -> None:
        """Another job has changed what ends the lineage of these outputs."""
        if outputs - self.outputs and not self._stored.awaits_migration:
            self.history.load(outputs)
            self._include(outputs)
            self._ranked = None

    def decide_reads(self) -> None:
        ranking, history, datasets = self._ranking(), self.history, self._changeset.datasets
        active = self._stored.retired_at is None
        feeds: Counter[str] = Counter()
        for dataset in self.outputs:
            live = [(run, o) for run, o in ranking.writers.get(dataset, ()) if self._status(run, dataset) == "current"]
            inputs = {source for run, _ in live for source in run.inputs}
            feeds.update(inputs - self._counted[dataset])
            feeds.subtract(self._counted[dataset] - inputs)
            self._counted[dataset] = inputs
        latest = ranking.latest_inputs(self._status)
        history.load([*feeds, *latest])
        turned = {}
        for dataset, use in history.uses.items():
            count = use.feeds + feeds[dataset]
            reading = active and (count > 0 or dataset in latest)
            if (count, reading) != (use.feeds, use.reading):
                history.uses[dataset] = replace(use, feeds=count, reading=reading)
                turned[dataset] = reading - use.reading
        for stored in datasets.all([dataset for dataset, change in turned.items() if change]):
            datasets[stored.facts.id] = replace(stored, readers=stored.readers + turned[stored.facts.id])

    def decide_writes(self) -> None:
        """The last step, which stores the job."""
        ranking, history, job = self._ranking(), self.history, self._changeset.jobs[self.job]
        times = [job.changed_at, job.facts.last_at, job.retired_at]
        for stored in self._changeset.datasets.all(self.outputs):
            dataset, writers = stored.facts.id, ranking.writers.get(stored.facts.id, ())
            counting = ("current", "scratch") if stored.readers else ("current",)
            current = {o for run, o in writers if job.retired_at is None and self._status(run, dataset) in counting}
            history.set_current(dataset, current)
            counted = self._counted[dataset]
            usual = counted == {source for output in current for source in output.sources}
            history.uses[dataset] = replace(history.uses[dataset], counted=None if usual else tuple(sorted(counted)))
            if (gone_at := stored.gone_at) is not None or stored.revived_by:
                revives = gone_at is not None and any(last_time(run) > gone_at for run, _ in writers)
                revived_by = set(stored.revived_by) - {self.job} | ({self.job} if revives else set())
                self._changeset.datasets[dataset] = replace(stored, revived_by=tuple(sorted(revived_by)))
            times += [stored.dropped_at, stored.overwritten.at if stored.overwritten and not current else None]
        job = replace(
            job,
            latest_runs=tuple(run.id for run in ranking.latest),
            sql_runs=tuple(run.id for run in ranking.sql_runs()),
            changed_at=max((at for at in times if at is not None), default=None),
        )
        history.store(job, {dataset for run in ranking.latest for dataset in (*run.inputs, *run.outputs)})

    def _include(self, outputs: set[str]) -> None:
        for dataset in outputs - self.outputs:
            use = self.history.uses[dataset]
            self._deciding.update(use.deciding_runs)
            self.candidates.update(use.deciding_runs)
            self._counted[dataset] = use.counted_inputs
        self.outputs |= outputs

    def _include_all(self) -> None:
        self.history.load(None)
        self._include({dataset for dataset, use in self.history.uses.items() if use.written})

    def _ranking(self) -> RunRanking:
        if self._ranked is None:
            self._ranked = rank_runs(self._changeset.runs.all(self.candidates))
        return self._ranked

    def _status(self, run: RunFacts, dataset: str) -> Status:
        stored = self._changeset.datasets[dataset]
        return status_of(run, dataset, stored.last_drop, stored.overwritten)


def _is_retraction(old: StoredRun, new: StoredRun) -> bool:
    """Whether the run may no longer outrank the runs that it did, as after a late FAIL."""
    if succeeded_at(new) is None and (succeeded_at(old) is not None or end_of(new)):
        return True
    before, after = old.facts, new.facts
    moved = before.parent and after.parent and before.parent.value != after.parent.value
    if moved or set(new.unwritten) - set(old.unwritten):
        return True
    return any(is_drop(before, dataset) != is_drop(after, dataset) for dataset in before.outputs)
