"""Removes jobs and datasets from the graph, in small transactions, beside a running sink."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from wakeline.queries.database import Transaction
from wakeline.queries.states import States
from wakeline.schemas import ids
from wakeline.schemas.stored import Shape, StoredJob, pack
from wakeline.schemas.times import now
from wakeline.sinks.graph.draft import Draft
from wakeline.sinks.graph.edits import Edits, statement
from wakeline.sinks.graph.forgotten import Scrubber, orphaned
from wakeline.sinks.graph.show import show
from wakeline.sinks.graph.writer import Bookkeeping, GraphWriter


class Doomed(NamedTuple):
    jobs: list[str]
    datasets: list[str]
    runs: int
    commits: int
    namespace: str | None


def doomed(tx: Transaction, node: str | None, namespace: str | None) -> Doomed:
    """A job with its descendants, a dataset, or with no node all that is in a namespace."""
    return Doomed(**tx.rows(statement("doomed"), id=node, namespace=namespace)[0], namespace=namespace)


def forget(writer: GraphWriter, what: Doomed) -> None:
    """Safe to repeat if it is interrupted: each job or dataset goes whole, or stays whole."""

    def bury(draft: Draft, books: Bookkeeping) -> None:
        # Later than its last event, whatever that producer's clock says.
        at = max([now(), *(job.facts.last_at or 0 for job in draft.old.all(what.jobs))])
        names = what.jobs + what.datasets if what.namespace is None else [f"namespace:{what.namespace}"]
        books["forgotten"] = json.dumps(json.loads(books.get("forgotten", "{}")) | dict.fromkeys(names, at))

    writer.transact(bury)
    for job in (*what.jobs, *map(ids.derivation_id, what.datasets)):
        while writer.bypass(partial(_shed_runs, job=job)):
            pass
        writer.bypass(partial(_remove_job, job=job))
    for dataset in what.datasets:
        writer.bypass(partial(_remove_dataset, dataset=dataset), timeout=3600)


def _shed_runs(states: States, job: str) -> bool:
    """Delete some of the runs that the job's lineage doesn't rest on."""
    runs = (
        states.tx.value(statement("runs_of"), job=job, without=list(states[job].kept), limit=2000)
        if states[job]
        else []
    )
    _delete(states, runs)
    return bool(runs)


def _remove_job(states: States, job: str) -> None:
    draft, edits = Draft(states), Edits()
    if (stored := draft[job]) is None:
        return
    draft.load(stored.writes)
    for dataset in map(draft.__getitem__, stored.writes):
        drops = {by: at for by, at in dataset.drops.items() if by != job}
        draft[dataset.facts.id] = replace(
            dataset, drops=drops, revived_by=tuple(by for by in dataset.revived_by if by != job)
        )
    draft[job] = StoredJob(stored.facts)  # its FEEDS edges go with its shapes
    show(draft, edits)
    edits.write(states.tx)
    _delete(states, [*states.tx.value(statement("runs_of"), job=job, without=[], limit=2**31 - 2), job])


def _remove_dataset(states: States, dataset: str) -> None:
    """The dataset's edges go with its node. Every state that names it must stop doing so."""
    tx, edits = states.tx, Edits()
    jobs, runs = tx.value(statement("users_of"), dataset=dataset) or ([], [])
    lineages = {shape.lineage for job in states.all(jobs) for shape, _ in job.shapes} - {""}
    scrubber = Scrubber({dataset}, states.all(lineages))
    replacements = {definition.id: definition for definition in scrubber.rewritten.values() if definition}
    states.load(replacements)
    for definition in replacements.values():
        if states[definition.id] is None:
            edits.node(definition.id, None, {"_state": pack(definition)})
    changed = [_scrubbed(job, scrubber) for job in states.all(jobs)]
    changed += [replace(run, facts=scrubber.run(run.facts)) for run in states.all(runs)]
    for state in changed:
        edits.node(state.facts.id, {}, {"_state": pack(state)})
    edits.write(tx)
    tx.value(statement("delete_dataset"), dataset=dataset, definitions=list(scrubber.rewritten))


def _scrubbed(job: StoredJob, scrubber: Scrubber) -> StoredJob:
    shapes: Counter[Shape] = Counter()
    for shape, count in job.shapes:
        shapes.update({kept: count} if (kept := scrubber.shape(shape)) else {})
    current = tuple(sorted({kept for shape in job.current if (kept := scrubber.shape(shape))}))
    reads, writes = scrubber.keys(job.reads), scrubber.keys(job.writes)
    return replace(job, shapes=tuple(sorted(shapes.items())), current=current, reads=reads, writes=writes)


def _delete(states: States, nodes: Sequence[str]) -> None:
    """Children that stay are left with no parent."""
    for label in {ids.LABELS[node[0]] for node in nodes}:
        children = states.tx.value(statement("delete_nodes", label=label), ids=nodes)
        edits = Edits()
        for child in States(states.tx).all(children):
            edits.node(child.facts.id, {}, {"_state": pack(replace(child, facts=orphaned(child.facts, set(nodes))))})
        edits.write(states.tx)
