"""Says where tagged data goes, and which tags a table's columns have, of their own or from upstream."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Mapping

from wakeline.domain.lineage.tags import is_tag, path_to, spread
from wakeline.queries.lineage.as_of import Period
from wakeline.queries.lineage.possibly import possibly_linked
from wakeline.queries.lineage.walk import ColumnKey
from wakeline.queries.names import names_of
from wakeline.queries.results import ColumnTag, TaggedColumn, TagTrace
from wakeline.queries.store.database import cypher
from wakeline.queries.store.states import States
from wakeline.queries.tags.columns import TagGraph
from wakeline.schemas.alerts import ColumnName
from wakeline.schemas.limits import WALK_NODES
from wakeline.schemas.times import NEVER

_PATH = 50


def trace(states: States, tag: str) -> TagTrace:
    tx, graph = states.tx, TagGraph(states, downstream=True)
    holders = {*tx.value(cypher("queries/tags/tagged"), start=tag.lower()), *graph.decided}
    graph.load(holders)
    given: dict[str, dict[ColumnKey, set[str]]] = defaultdict(dict)
    for dataset in states.datasets.all(sorted(holders)):
        for (column, own), sources in graph.own_tags(dataset.facts.id).items():
            if is_tag(tag, own) and not dataset.dropped:
                given[own][column] = sources
    # Each value of the tag has stops of its own.
    walks = {
        own: spread([column for column in origins if column[1]], graph.edges_from, graph.stops(own), WALK_NODES)
        for own, origins in sorted(given.items())
    }
    by_column = {column: own for own, before in walks.items() for column in before}
    reached = {dataset for dataset, _ in by_column}
    # A table that is tagged as a whole may have the data in any column.
    vague = {dataset for origins in given.values() for dataset, column in origins if not column} - reached
    possibly = possibly_linked(Period(states), by_column, downstream=True, also=vague)
    names = names_of(tx, {*reached, *possibly.depths})

    def named(column: ColumnKey) -> ColumnName:
        return ColumnName(names[column[0]].namespace, names[column[0]].name, column[1])

    def described(column: ColumnKey) -> TaggedColumn:
        path = path_to(column, walks[by_column[column]])
        sources = tuple(sorted(given[by_column[column]][path[0]]))
        shown = tuple(map(named, path if len(path) <= _PATH else [path[0], *path[1 - _PATH :]]))
        last = shown[-1]
        return TaggedColumn(last.namespace, last.name, last.column, sources, shown, len(path) - 1)

    columns = sorted(map(described, by_column), key=lambda column: (column.namespace, column.name, column.column))
    unsure = tuple(sorted(names[dataset] for dataset in possibly.depths.keys() - reached))
    return TagTrace(tag, tuple(columns), unsure, len(by_column) > WALK_NODES or possibly.truncated)


def column_tags(
    states: States, datasets: Collection[str], also: Mapping[str, Collection[tuple[str, str]]] = {}
) -> dict[ColumnKey, list[ColumnTag]]:
    """The tags of these tables' columns, by table and column. `also` has, by table, more pairs of column and tag."""
    graph = TagGraph(states, downstream=False)
    graph.load(datasets)
    wanted = [column for dataset in datasets for column in graph.columns_of(dataset)]
    upstream = spread(wanted, graph.edges_from, (), len(wanted) + WALK_NODES)
    feeds = defaultdict(list)
    for column, source in graph.edges_from(list(upstream)):
        feeds[source].append(column)
    given: dict[str, dict[ColumnKey, set[str]]] = defaultdict(dict)
    for dataset in sorted({dataset for dataset, _ in upstream}):
        for (column, tag), sources in graph.own_tags(dataset).items():
            given[tag][column] = sources
        for name, tag in also.get(dataset, ()):
            given[tag] |= {c: {"dbt"} for c in graph.columns_of(dataset) if c[1].lower() == name.lower()}
    found: dict[ColumnKey, list[ColumnTag]] = {column: [] for column in wanted}
    for tag, origins in sorted(given.items()):
        before = spread(origins, lambda near: ((c, far) for c in near for far in feeds[c]), graph.stops(tag), NEVER)
        for column in before.keys() & found.keys():
            origin = path_to(column, before)[0]
            table = states.datasets[origin[0]].facts
            inherited = None if origin == column else ColumnName(table.namespace, table.name, origin[1])
            found[column].append(ColumnTag(tag, tuple(sorted(origins[origin])), inherited))
    return found
