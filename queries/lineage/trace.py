"""Traces a table or a column upstream or downstream, and names what it reaches."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping

from wakeline.queries.lineage.as_of import Period
from wakeline.queries.lineage.possibly import possibly_linked
from wakeline.queries.lineage.walk import Hop, N, Walker
from wakeline.queries.names import UnknownNameError, find_column, names_of
from wakeline.queries.results import Edge, Lineage, Node
from wakeline.schemas.alerts import ColumnName, Name


def lineage(
    period: Period, dataset: str, table: Name, column: str | None, downstream: bool, depth: int | None, limit: int
) -> Lineage:
    tx, walker = period.states.tx, Walker(period, downstream)
    if column is None:
        tables = walker.tables([dataset], depth, limit)
        datasets, jobs = set(tables.depths) - {dataset}, {hop.job for hop in tables.hops if hop.job}
        names = names_of(tx, datasets | jobs) | {dataset: table}
        start, columns, possibly, truncated = Node.of(table), [], set[str](), tables.truncated
        edges = _edges(tables.hops, lambda node: Node.of(names[node]), names, downstream)
    else:
        key = dataset, _column_named(period, dataset, table, column)
        walk = walker.columns([key], depth, limit)
        datasets, jobs = {holder for holder, _ in walk.depths} - {dataset}, {hop.job for hop in walk.hops if hop.job}
        within = [reached for reached, steps in walk.depths.items() if depth is None or steps < depth]
        beyond = possibly_linked(period, within, downstream, depth and depth - 1, limit)
        possibly = beyond.depths.keys() - datasets - {dataset}
        names = names_of(tx, datasets | jobs | possibly) | {dataset: table}
        start, truncated = Node.of(table, key[1]), walk.truncated or beyond.truncated
        columns = [
            ColumnName(names[d].namespace, names[d].name, name) for d, name in walk.depths.keys() - {key} if name
        ]
        edges = _edges(walk.hops, lambda node: Node.of(names[node[0]], node[1]), names, downstream)
    datasets_named, jobs_named, unsure = (sorted(names[n] for n in nodes) for nodes in (datasets, jobs, possibly))
    return Lineage(start, datasets_named, jobs_named, sorted(columns), truncated, list(edges), unsure)


def _column_named(period: Period, dataset: str, table: Name, column: str) -> str:
    try:
        return find_column(period.states.tx, dataset, table, column)[0]
    except UnknownNameError:  # one that only past SQL gave the table is no longer in the graph
        if period.resolves and Walker(period, downstream=False).columns([(dataset, column)], depth=1).hops:
            return column
        raise


def _edges(
    hops: Iterable[Hop[N]], node_of: Callable[[N], Node], names: Mapping[str, Name], downstream: bool
) -> Iterator[Edge]:
    """Edges in the direction of the data. Two aliases are joined once, although the graph joins them both ways."""
    joined: set[tuple[N | None, N | None]] = set()
    for hop in dict.fromkeys(hops):
        if not (hop.alias and (hop.far, hop.near) in joined):
            here, there = node_of(hop.near), None if hop.far is None else node_of(hop.far)
            source, target = (here, there) if downstream else (there, here)
            yield Edge(source, target, names.get(hop.job), hop.current, hop.alias)
        if hop.alias:
            joined.add((hop.near, hop.far))
