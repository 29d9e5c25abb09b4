"""Lists the lineage edges that came and went between two times."""

from __future__ import annotations

from collections.abc import Iterator

from wakeline.queries.lineage.as_of import Period
from wakeline.queries.names import names_of
from wakeline.queries.results import Edge, LineageChanges, Node
from wakeline.queries.store.database import cypher
from wakeline.queries.store.states import States
from wakeline.schemas import ids

_End = tuple[str, str]


def lineage_changes(states: States, since: int, until: int, columns: bool) -> LineageChanges:
    jobs = states.tx.value(cypher("queries/changed_jobs"), since=since, columns=columns)
    before, after = (set(_edges(Period(states, at, resolves=True), jobs, columns)) for at in (since, until))
    differing = before ^ after
    named = {part for job, source, target in differing for part in (job, source[0], target[0])}
    names = names_of(states.tx, (node for node in named if node[0] != ids.DERIVATION))

    def name(end: _End) -> Node:
        return Node.of(names[end[0]], end[1])

    def listed(edges: set[tuple[str, _End, _End]], current: bool) -> list[Edge]:
        in_order = sorted(
            edges, key=lambda edge: (names[edge[2][0]], edge[2][1], names[edge[1][0]], edge[1][1], edge[0])
        )
        return [Edge(name(source), name(target), names.get(job), current) for job, source, target in in_order]

    return LineageChanges(listed(after - before, True), listed(before - after, False))


def _edges(period: Period, jobs: list[str], columns: bool) -> Iterator[tuple[str, _End, _End]]:
    for job, found in period.in_force(jobs).items():
        ends = [((source, ""), (target, "")) for source, target in found.flows if source[0] == ids.DATASET]
        if columns:
            ends += [((edge.dataset, edge.column), (into, edge.target)) for into, edge in period.column_edges(job)]
        yield from ((job, source, target) for source, target in ends if source != target)
