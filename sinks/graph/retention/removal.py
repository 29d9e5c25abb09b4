"""Removes jobs and datasets from the graph, in small transactions, beside a running sink."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial

from more_itertools import chunked
from msgspec.structs import replace

from wakeline.queries.store.bookkeeping import Bookkeeping
from wakeline.queries.store.database import Transaction, cypher
from wakeline.queries.store.states import States
from wakeline.schemas import ids
from wakeline.schemas.node_state import DatasetUse, LineageCount, OutputLineage, StoredJob, pack
from wakeline.schemas.times import NEVER
from wakeline.sinks.graph.changeset import Changeset
from wakeline.sinks.graph.deriving.derive import derive
from wakeline.sinks.graph.deriving.job_history import JobHistory, deciding_runs
from wakeline.sinks.graph.linking.resolve import jobs_naming, set_resolved
from wakeline.sinks.graph.rendering.diff import diff_graph, diff_states
from wakeline.sinks.graph.rendering.mutations import Mutations
from wakeline.sinks.graph.tombstones import Scrubber, orphaned
from wakeline.sinks.graph.writer import GraphWriter

DATASETS_AT_ONCE = 100


def remove(
    writer: GraphWriter,
    jobs: Sequence[str],
    datasets: Sequence[str],
    still_due: Callable[[Transaction, Sequence[str]], Sequence[str]] = lambda _, datasets: datasets,
    used_before: int = NEVER,
) -> list[str]:
    """Gives the jobs whose SQL it has resolved again.

    Under the lock, `still_due` says which of some datasets are to go. No run since `used_before` may name those.
    """

    def look(states: States) -> tuple[list[StoredJob], set[str]]:
        views = states.jobs.all(list(map(ids.derivation_id, still_due(states.tx, datasets))))
        return views, _bystanders(states, jobs, datasets)

    def remove_some(states: States, some: Sequence[str]) -> dict[str, set[str]]:
        return _remove_datasets(states, set(still_due(states.tx, some)), used_before)

    users, (views, bystanders) = list[str](), writer.write_directly(look)
    for job in (*jobs, *(view.facts.id for view in views)):
        while writer.write_directly(partial(_delete_old_runs, job=job)):
            pass
        writer.transact(partial(_clear_resolved, job=job))
        writer.write_directly(partial(_remove_job, job=job))
    for some in chunked(datasets, DATASETS_AT_ONCE):
        theirs = writer.write_directly(partial(remove_some, some=some), timeout=3600)
        writer.transact(partial(_derive_again, uses=theirs), timeout=3600, resolve=theirs)
        users += theirs
    if bystanders := bystanders.difference(jobs, users):
        writer.transact(lambda *_: None, timeout=3600, resolve=bystanders)
    return [*users, *bystanders]


def _bystanders(states: States, jobs: Sequence[str], datasets: Sequence[str]) -> set[str]:
    """The jobs in whose SQL a name may mean another table, once these jobs no longer use theirs and these are gone."""
    used = {dataset for job in states.jobs.all(jobs) for dataset in states.uses_of(job)}
    aliases = {name for names in states.alias_groups(datasets).values() for name in names}
    return jobs_naming(states, used).union(Changeset(states).find("sql_users", datasets=list(aliases)))


def _derive_again(changeset: Changeset, _bookkeeping: Bookkeeping, uses: Mapping[str, Collection[str]]) -> None:
    """A job no longer reads what it read only for an output that is gone."""
    changeset.jobs.new |= {job.facts.id: job for job in changeset.jobs.all(uses)}
    derive(changeset, again=uses)


def _clear_resolved(changeset: Changeset, _bookkeeping: Bookkeeping, job: str) -> None:
    """The tables and columns that only the job's SQL names go with it."""
    if stored := changeset.jobs.get(job):
        set_resolved(changeset, replace(stored, sql_runs=()), None, {})


def _delete_old_runs(states: States, job: str) -> bool:
    """Delete some of the runs that the job's lineage doesn't rest on. Gives whether there were any."""
    if (stored := states.jobs.get(job)) is None:
        return False
    runs = states.tx.value(
        cypher("sinks/graph/runs_of"), job=job, without=list(deciding_runs(states, stored)), limit=2000
    )
    _delete(states.tx, runs)
    return bool(runs)


def _remove_job(states: States, job: str) -> None:
    changeset = Changeset(states)
    if (stored := states.jobs.get(job)) is None:
        return
    set_resolved(changeset, stored, None, {})
    uses = states.uses_of(stored)
    for dataset in changeset.datasets.all(uses):
        changeset.datasets[dataset.facts.id] = replace(
            dataset,
            drops={by: at for by, at in dataset.drops.items() if by != job},
            revived_by=tuple(by for by in dataset.revived_by if by != job),
            overwritten=None if dataset.overwritten and dataset.overwritten.value == job else dataset.overwritten,
            readers=dataset.readers - uses[dataset.facts.id].reading,
        )
    diff_graph(changeset).write(states.tx)
    states.tx.value(cypher("sinks/graph/delete_job_history"), job=job)
    runs = states.tx.value(cypher("sinks/graph/runs_of"), job=job, without=[], limit=2**31 - 2)
    _delete(states.tx, runs)
    _delete(states.tx, [job])


def _remove_datasets(states: States, datasets: set[str], used_before: int) -> dict[str, set[str]]:
    """Their edges go with their nodes. Every state that refers to one is rewritten.

    Gives the jobs that used them, each with its other datasets that this bears on. Only those are read.
    """
    tx, affected = states.tx, defaultdict[str, set[str]](set)
    uses, run_ids = tx.value(cypher("sinks/graph/users_of"), datasets=list(datasets), before=used_before)
    for job, dataset in uses:
        affected[job].add(dataset)
    runs = [run for run in states.runs.all(run_ids) if run.facts.job in affected]
    for run in runs:
        affected[run.facts.job].update(run.facts.inputs, run.facts.outputs)

    cleared = Changeset(states)
    for job in states.jobs.all(affected):
        set_resolved(cleared, job, None, {})
    for renamed in cleared.datasets.all(tx.value(cypher("sinks/graph/renamed_into"), datasets=list(datasets))):
        cleared.datasets[renamed.facts.id] = replace(renamed, facts=replace(renamed.facts, renamed_to=None))
    diff_graph(cleared).write(tx)

    rewritten = Changeset(cleared)
    counts = {job.facts.id: _lineages(states, job, affected[job.facts.id]) for job in states.jobs.all(affected)}
    lineages = {access.lineage.lineage for run in runs for access in run.facts.outputs.values() if access.lineage}
    lineages.update(count.output.lineage for own in counts.values() for count in own)
    scrubber = Scrubber(datasets, states.definitions.all(lineages - {""}))
    for definition in filter(None, scrubber.rewritten.values()):
        rewritten.define(definition)
    for run in runs:
        rewritten.runs[run.facts.id] = replace(run, facts=scrubber.run(run.facts))
    for job, own in counts.items():
        history = JobHistory(rewritten, job)
        history.load(affected[job])
        _scrub_history(history, own, datasets, scrubber)
        history.store(rewritten.jobs[job], rewritten.jobs[job].uses)
        affected[job] = history.uses.keys() - datasets
    diff_states(rewritten).write(tx)

    past = [ids.use_id(job, dataset) for job in counts for dataset in datasets if states.jobs[job].has_past]
    tx.value(cypher("sinks/graph/delete_nodes", label=ids.LABELS[ids.USE]), ids=past)
    tx.value(cypher("sinks/graph/delete_datasets"), datasets=list(datasets), definitions=list(scrubber.rewritten))
    return affected


def _lineages(states: States, job: StoredJob, datasets: Collection[str]) -> list[LineageCount]:
    """All that the job has had of these datasets."""
    counts = []
    for dataset, use in states.uses_of(job, datasets).items():
        past = states.past_lineages_of(job.facts.id, dataset) if use.has_past else []
        counts += [*use.lineages, *(LineageCount(p.output, p.runs, False) for p in past)]
    return counts


def _scrub_history(history: JobHistory, counts: list[LineageCount], datasets: set[str], scrubber: Scrubber) -> None:
    removed = {dataset: history.uses[dataset] for dataset in datasets & history.uses.keys()}
    counted = Counter(source for use in history.uses.values() for source in use.counted_inputs)
    if any(use.feeds > counted[dataset] for dataset, use in removed.items()):
        history.load(None)  # neither an edge nor a run leads to some output that it was read for
    sources = [source for use in removed.values() for source in use.counted_inputs]
    history.load(sources)
    for source in sources:
        history.uses[source] = replace(history.uses[source], feeds=history.uses[source].feeds - 1)
    current: dict[str, list[OutputLineage]] = {count.output.target: [] for count in counts}
    for count in counts:
        output, scrubbed = count.output, scrubber.output(count.output)
        if scrubbed != output:
            history.count(output.target, {output: -count.runs} | ({scrubbed: count.runs} if scrubbed else {}))
        if scrubbed and count.current:
            current[output.target].append(scrubbed)
    for target, outputs in current.items():
        history.set_current(target, outputs)
    for target, use in history.uses.items():
        history.uses[target] = replace(use, counted=use.counted and tuple(d for d in use.counted if d not in datasets))
    history.uses |= dict.fromkeys(datasets, DatasetUse())


def _delete(tx: Transaction, nodes: Sequence[str]) -> None:
    """Delete runs or jobs. Children that stay are left with no parent."""
    for kind in {node[0] for node in nodes}:
        children = tx.value(cypher("sinks/graph/delete_nodes", label=ids.LABELS[kind]), ids=nodes)
        mutations = Mutations()
        for child in States(tx).of_kind(kind).all(children):
            mutations.node(child.facts.id, {}, {}, pack(replace(child, facts=orphaned(child.facts, set(nodes)))))
        mutations.write(tx)
