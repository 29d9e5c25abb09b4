"""Carries out `forget`: removes what a person has named, and leaves a tombstone that keeps it out."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from wakeline.queries.store import decisions
from wakeline.queries.store.bookkeeping import Bookkeeping, read_bookkeeping
from wakeline.queries.store.database import Transaction, cypher
from wakeline.queries.store.states import States
from wakeline.schemas import ids
from wakeline.schemas.decisions import Decision
from wakeline.schemas.times import now
from wakeline.sinks.graph.changeset import Changeset
from wakeline.sinks.graph.retention.removal import remove
from wakeline.sinks.graph.tombstones import tombstone_of
from wakeline.sinks.graph.writer import GraphWriter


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
