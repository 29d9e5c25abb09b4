"""Removes jobs and datasets from the graph, in small transactions, beside a running sink."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial

from msgspec.structs import replace

from wakeline.queries.store.bookkeeping import Bookkeeping
from wakeline.queries.store.database import Transaction, cypher
from wakeline.queries.store.states import Child, StateLookup, States, StateView
from wakeline.schemas import ids
from wakeline.schemas.node_state import DatasetUse, LineageCount, StoredJob, pack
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

    def remove_some(states: States, some: Sequence[str]) -> list[str]:
        return _remove_datasets(states, set(still_due(states.tx, some)), used_before)

    users, (views, bystanders) = [], writer.write_directly(look)
    for job in (*jobs, *(view.facts.id for view in views)):
        while writer.write_directly(partial(_delete_old_runs, job=job)):
            pass
        writer.transact(partial(_clear_resolved, job=job))
        writer.write_directly(partial(_remove_job, job=job))
    for start in range(0, len(datasets), DATASETS_AT_ONCE):
        some = datasets[start : start + DATASETS_AT_ONCE]
        theirs = writer.write_directly(partial(remove_some, some=some), timeout=3600)
        writer.transact(partial(_derive_again, jobs=theirs), timeout=3600, resolve=theirs)
        users += theirs
    if bystanders := bystanders.difference(jobs, users):
        writer.transact(lambda *_: None, timeout=3600, resolve=bystanders)
    return [*users, *bystanders]


def _bystanders(states: States, jobs: Sequence[str], datasets: Sequence[str]) -> set[str]:
    """The jobs in whose SQL a name may mean another table, once these jobs no longer use theirs and these are gone."""
    used = {dataset for job in states.jobs.all(jobs) for dataset in states.uses_of(job)}
    aliases = {name for names in states.alias_groups(datasets).values() for name in names}
    return jobs_naming(states, used).union(Changeset(states).find("sql_users", datasets=list(aliases)))


def _derive_again(changeset: Changeset, _bookkeeping: Bookkeeping, jobs: Sequence[str]) -> None:
    """A job no longer reads what it read only for an output that is gone."""
    changeset.jobs.new |= {job.facts.id: job for job in changeset.jobs.all(jobs)}
    derive(changeset, afresh=set(jobs))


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
    _delete(states.tx, runs, lambda fresh: fresh.runs)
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
    _delete(states.tx, runs, lambda fresh: fresh.runs)
    _delete(states.tx, [job], lambda fresh: fresh.jobs)


def _remove_datasets(states: States, datasets: set[str], used_before: int) -> list[str]:
    """Their edges go with their nodes. Every state that refers to one is rewritten. Gives the jobs that used them."""
    tx = states.tx
    jobs, runs = tx.value(cypher("sinks/graph/users_of"), datasets=list(datasets), before=used_before)
    cleared = Changeset(states)
    for job in states.jobs.all(jobs):
        set_resolved(cleared, job, None, {})
    for renamed in cleared.datasets.all(tx.value(cypher("sinks/graph/renamed_into"), datasets=list(datasets))):
        cleared.datasets[renamed.facts.id] = replace(renamed, facts=replace(renamed.facts, renamed_to=None))
    diff_graph(cleared).write(tx)
    rewritten = Changeset(cleared)
    scrubbed_runs = states.runs.all(runs)
    lineages = {
        access.lineage.lineage for run in scrubbed_runs for access in run.facts.outputs.values() if access.lineage
    }
    lineages.update(c.output.lineage for job in states.jobs.all(jobs) for c in _all_lineages(states, job))
    scrubber = Scrubber(datasets, states.definitions.all(lineages - {""}))
    for definition in filter(None, scrubber.rewritten.values()):
        rewritten.define(definition)
    for run in scrubbed_runs:
        rewritten.runs[run.facts.id] = replace(run, facts=scrubber.run(run.facts))
    for job in jobs:
        _scrub_history(rewritten, job, datasets, scrubber)
    diff_states(rewritten).write(tx)
    uses = [ids.use_id(job, dataset) for job in jobs for dataset in datasets if states.jobs[job].has_past]
    tx.value(cypher("sinks/graph/delete_nodes", label=ids.LABELS[ids.USE]), ids=uses)
    tx.value(cypher("sinks/graph/delete_datasets"), datasets=list(datasets), definitions=list(scrubber.rewritten))
    return list(jobs)


def _all_lineages(states: StateView, job: StoredJob) -> list[LineageCount]:
    counts = []
    for dataset, use in states.uses_of(job).items():
        past = states.past_lineages_of(job.facts.id, dataset) if use.has_past else []
        counts += [*use.lineages, *(LineageCount(p.output, p.runs, False) for p in past)]
    return counts


def _scrub_history(changeset: Changeset, job: str, datasets: set[str], scrubber: Scrubber) -> None:
    stored, history = changeset.jobs[job], JobHistory(changeset, job)
    counts = _all_lineages(changeset, stored)
    history.load(None)
    current = defaultdict(list)
    for gone in [use for dataset, use in history.uses.items() if dataset in datasets]:
        for source in gone.counted_inputs & history.uses.keys():
            history.uses[source] = replace(history.uses[source], feeds=history.uses[source].feeds - 1)
    for count in counts:
        if (scrubbed := scrubber.output(count.output)) != count.output:
            history.count(
                count.output.target, {count.output: -count.runs} | ({scrubbed: count.runs} if scrubbed else {})
            )
        if scrubbed and count.current:
            current[scrubbed.target].append(scrubbed)
    for target, use in history.uses.items():
        history.uses[target] = replace(use, counted=use.counted and tuple(d for d in use.counted if d not in datasets))
        history.set_current(target, current[target])
    history.uses |= dict.fromkeys(datasets, DatasetUse())
    history.store(stored, stored.uses)


def _delete(tx: Transaction, nodes: Sequence[str], kind: Callable[[States], StateLookup[Child]]) -> None:
    """Delete runs or jobs. Children that stay are left with no parent."""
    for label in {ids.LABELS[node[0]] for node in nodes}:
        children = tx.value(cypher("sinks/graph/delete_nodes", label=label), ids=nodes)
        mutations = Mutations()
        for child in kind(States(tx)).all(children):
            mutations.node(child.facts.id, {}, {}, pack(replace(child, facts=orphaned(child.facts, set(nodes)))))
        mutations.write(tx)
