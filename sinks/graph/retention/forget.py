"""Removes jobs and datasets from the graph, in small transactions, beside a running sink."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from wakeline.queries.store import decisions
from wakeline.queries.store.bookkeeping import Bookkeeping, read_bookkeeping
from wakeline.queries.store.database import Transaction, cypher
from wakeline.queries.store.states import Child, StateLookup, States, StateView
from wakeline.schemas import ids
from wakeline.schemas.decisions import Decision
from wakeline.schemas.node_state import DatasetUse, LineageCount, StoredJob, pack
from wakeline.schemas.times import now
from wakeline.sinks.graph.changeset import Changeset
from wakeline.sinks.graph.deriving.derive import derive
from wakeline.sinks.graph.deriving.job_history import JobHistory, deciding_runs
from wakeline.sinks.graph.linking.resolve import set_resolved
from wakeline.sinks.graph.rendering.diff import diff_graph, diff_states
from wakeline.sinks.graph.rendering.mutations import Mutations
from wakeline.sinks.graph.tombstones import Scrubber, orphaned, tombstone_of
from wakeline.sinks.graph.writer import GraphWriter

DATASETS_AT_ONCE = 100


class DeletionPlan(NamedTuple):
    jobs: list[str]
    datasets: list[str]
    runs: int
    commits: int
    namespace: str | None


def plan_deletion(tx: Transaction, node: str | None, namespace: str | None) -> DeletionPlan:
    """Find what goes with a job (its descendants too), a dataset or, given no node, a whole namespace."""
    return DeletionPlan(
        **tx.rows(cypher("sinks/graph/deletion_plan"), id=node, namespace=namespace)[0], namespace=namespace
    )


def as_decisions(tx: Transaction, what: DeletionPlan) -> list[Decision]:
    states = States(tx)
    jobs, datasets = states.jobs.all(what.jobs), states.datasets.all(what.datasets)
    # This must be later than its last event, even if the producer's clock is ahead.
    at = max([now(), *(job.facts.last_at or 0 for job in jobs)])
    if what.namespace is not None:
        return [Decision("forget", at, subject="namespace", namespace=what.namespace)]
    named = [("job", job.facts.namespace, job.facts.name) for job in jobs]
    named += [("dataset", dataset.facts.namespace, dataset.facts.name) for dataset in datasets]
    return [Decision("forget", at, subject=kind, namespace=namespace, name=name) for kind, namespace, name in named]


def forget(writer: GraphWriter, what: DeletionPlan, decided: Sequence[Decision]) -> None:
    """Blocks until done. It is safe to repeat if interrupted, since each job or dataset goes whole or stays whole."""
    writer.transact(partial(_add_tombstones, decided=decided))
    remove(writer, what.jobs, what.datasets)


def forget_again(writer: GraphWriter, decided: Sequence[Decision]) -> None:
    """Carry out those decisions that the graph has no tombstone for. What has been used since stays whole.

    Blocks until done. No facts may be written meanwhile: the tombstones come last, so that it can be resumed.
    """
    if decided:
        plans = writer.write_directly(partial(_left_to_do, decided=decided), timeout=3600)
        users = [job for what in plans for job in remove(writer, what.jobs, what.datasets)]
        # Until there is a tombstone, a job whose SQL names a removed table brings it back.
        writer.transact(partial(_add_tombstones, decided=decided), resolve=users)


def _left_to_do(states: States, decided: Sequence[Decision]) -> list[DeletionPlan]:
    tx, plans = states.tx, []
    forgotten = read_bookkeeping(tx).forgotten
    for decision in decided:
        if forgotten.get(node := tombstone_of(decision), 0) >= decision.at:
            continue
        if decision.subject == "namespace":
            what = plan_deletion(tx, None, decision.namespace)
        else:  # a job's descendants have decisions of their own
            what = DeletionPlan([node] * (node[0] == ids.JOB), [node] * (node[0] == ids.DATASET), 0, 0, None)
        jobs = [job.facts.id for job in states.jobs.all(what.jobs) if (job.facts.last_at or 0) <= decision.at]
        datasets = tx.value(cypher("sinks/graph/unused_since"), datasets=what.datasets, at=decision.at)
        plans.append(what._replace(jobs=jobs, datasets=datasets))
    return plans


def _add_tombstones(changeset: Changeset, bookkeeping: Bookkeeping, decided: Sequence[Decision]) -> None:
    decisions.store(changeset.tx, decided)
    for decision in decided:
        key = tombstone_of(decision)
        bookkeeping.forgotten[key] = max(decision.at, bookkeeping.forgotten.get(key, 0))


def remove(writer: GraphWriter, jobs: Sequence[str], datasets: Sequence[str]) -> list[str]:
    """Leaves no tombstone. Gives the jobs that used the datasets."""
    users = []
    views = writer.write_directly(lambda states: states.jobs.all(list(map(ids.derivation_id, datasets))))
    for job in (*jobs, *(view.facts.id for view in views)):
        while writer.write_directly(partial(_delete_old_runs, job=job)):
            pass
        writer.transact(partial(_clear_resolved, job=job))
        writer.write_directly(partial(_remove_job, job=job))
    for start in range(0, len(datasets), DATASETS_AT_ONCE):
        some = set(datasets[start : start + DATASETS_AT_ONCE])
        theirs = writer.write_directly(partial(_remove_datasets, datasets=some), timeout=3600)
        writer.transact(partial(_derive_again, jobs=theirs), timeout=3600, resolve=theirs)
        users += theirs
    return users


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


def _remove_datasets(states: States, datasets: set[str]) -> list[str]:
    """Their edges go with their nodes. Every state that refers to one is rewritten. Gives the jobs that used them."""
    tx = states.tx
    jobs, runs = tx.value(cypher("sinks/graph/users_of"), datasets=list(datasets))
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
        past = (
            states.tx.value(cypher("sinks/graph/past_lineages"), use=ids.use_id(job.facts.id, dataset))
            if use.has_past
            else []
        )
        counts += [*use.lineages, *(LineageCount(p.output, p.runs, False) for p in states.past_lineages.all(past))]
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
