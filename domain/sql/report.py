"""Turns the findings about a script into results that speak only of real tables."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from wakeline.domain.sql.catalog import Catalog
from wakeline.domain.sql.relations import NOWHERE, Findings, ScriptTable, Unreadable
from wakeline.domain.sql.results import Doubt, Outline, Resolution, SqlEdge, TableName
from wakeline.domain.sql.script import Script


def outline(script: Script) -> Outline:
    catalog = script.catalog
    reads, writes = _reads(catalog), _writes(catalog)
    existing = [table for table in catalog.tables if not table.created and not table.local]
    gone = {table.first_name for table in existing if table.dropped} - catalog.given
    rebuilt = {name for name, table in catalog.current.items() if table.created}
    moved = [table for table in existing if not table.dropped and table.name != table.first_name]
    renames = sorted({(table.first_name, table.name) for table in moved if table.first_name not in rebuilt})
    real = {*reads, *writes, *gone, *(table.name for table in moved), *(old for old, _ in renames)}
    passing = (catalog.given - catalog.current.keys()) | {table.name for table in catalog.tables if table.local}
    local = catalog.findings.local_names | {name[-1].lower() for name in passing}
    return Outline(
        reads=reads,
        writes=writes,
        local_names=tuple(sorted(local - {name[-1].lower() for name in real})),
        drops=tuple(sorted(gone)),
        renames=tuple(renames),
        is_query=script.is_query,
        problems=tuple(sorted(catalog.findings.problems)),
        unread_words=tuple(sorted(catalog.findings.unread_words.items())),
    )


def resolution(script: Script) -> Resolution:
    catalog, findings = script.catalog, script.catalog.findings
    created = {table: _column_names(table, catalog) for table in catalog.tables if table.created and not table.local}
    all_needs = _through_created_tables(findings, findings.needs, only_starred=True)
    needs, whole = _real(all_needs), _through_created_tables(findings, findings.whole, only_starred=False)
    edges: set[SqlEdge] = set()
    findings.steps = 0  # what was followed before a limit was met still deserves its edges
    try:
        edges.update(_edges(findings, created, set(needs)))
    except Unreadable as error:
        edges.clear()
        findings.doubts.add((None, "", str(error)))
    table_edges = {(edge.source_table, edge.target_table) for edge in edges}
    edges = {edge for edge in edges if edge.source_column}
    additions = _real(findings.additions)
    fragile = {table for table, column in additions if not column}
    stars = {
        (source.first_name, table.name) for table in created for source in table.relation.tables if not source.local
    }
    return Resolution(
        reads=_reads(catalog),
        writes=_writes(catalog),
        created={
            table.name: None
            if table.relation.unknown
            else tuple(n for n, c in zip(names, table.relation.columns, strict=True) if c.name not in table.repeats)
            for table, names in sorted(created.items(), key=lambda item: item[0].name)
        },
        views={table.name: table.is_fixed_view for table in created if table.is_view},
        emptied=tuple(table.name for table in catalog.tables if table.emptied),
        edited=tuple(table.name for table in catalog.tables if table.edited),
        edges=tuple(sorted(edge for edge in edges if not (edge.starred and edge._replace(starred=False) in edges))),
        table_edges=tuple(sorted(table_edges)),
        star_tables=tuple(sorted((source, target) for source, target in stars if source != target)),
        needs=needs,
        containers=_real((table, column) for table, column in all_needs - whole if column in table.fields),
        places={(table.first_name, column): at for (table, column), at in reversed(findings.places.items())},
        errors=tuple(sorted(findings.errors)),
        missing=_real(findings.missing & findings.needs),
        breaks_on_any_addition=tuple(sorted(fragile)),
        breaks_on_addition=tuple(pair for pair in additions if pair[0] not in fragile),
        doubts=tuple(
            sorted({Doubt(_source_name(t) if t and not t.local else (), *rest) for t, *rest in findings.doubts})
        ),
        inserts=tuple(sorted({insert for table, insert in findings.inserts if not (table.created or table.local)})),
    )


def _source_name(table: ScriptTable) -> TableName:
    """A table that was there before the script is read under the name that it had then."""
    return table.name if table.created else table.first_name


def _reads(catalog: Catalog) -> tuple[TableName, ...]:
    # The target of an UPDATE or MERGE counts as read when one of its values is copied, and not for its keys alone.
    feeds = catalog.findings.feeds.items()
    copied = {source.table for (_, column), sources in feeds if column for source, _ in sources}
    return tuple(sorted({_source_name(t) for t in catalog.tables if (t.read or t in copied) and not t.local}))


def _writes(catalog: Catalog) -> tuple[TableName, ...]:
    return tuple(sorted({table.name for table in catalog.tables if table.written and not table.local}))


def _real(pairs: Iterable[tuple[ScriptTable, str]]) -> tuple[tuple[TableName, str], ...]:
    return tuple(sorted({(table.first_name, column) for table, column in pairs if not (table.created or table.local)}))


def _through_created_tables(
    findings: Findings, columns: set[tuple[ScriptTable, str]], only_starred: bool
) -> set[tuple[ScriptTable, str]]:
    """The columns and, for those of tables that the script creates, the ones that they copy."""
    found, waiting = set(columns), list(columns)
    while waiting:
        column = waiting.pop()
        for source, starred in findings.feeds.get(column, ()) if column[0].created else ():
            if (starred or not only_starred) and (pair := (source.table, source.column)) not in found:
                found.add(pair)
                waiting.append(pair)
    return found


def _column_names(table: ScriptTable, catalog: Catalog) -> list[str]:
    """The columns of a created table, as its given schema spells them."""
    given = ScriptTable(table.name, catalog.schemas.get(table.name)).relation
    columns = table.relation.columns
    by_position = len(given.columns) == len(columns) and not table.relation.unknown
    names = []
    for at, column in enumerate(columns):
        alike = [each.name for each in given.by_name.get(column.name.lower(), ())]
        if by_position and not column.named:
            names.append(given.columns[at].name)
        else:
            names.append(alike[0] if alike and column.name not in alike else column.name)
    return names


def _edges(
    findings: Findings, created: dict[ScriptTable, list[str]], needs: set[tuple[TableName, str]]
) -> Iterator[SqlEdge]:
    spelling = {
        (table, column.name): name
        for table, names in created.items()
        for column, name in zip(table.relation.columns, names, strict=True)
    }
    for (target, column), feeds in findings.feeds.items():
        if target.local:
            continue
        written = spelling.get((target, column), column)
        # Where the SQL builds a struct, each source feeds its own field and not the whole.
        own = (feed for feed in feeds if not (feed[0].path and column in target.fields and target.created))
        waiting = [(source.table, source.column, starred) for source, starred in own if source.table is not NOWHERE]
        seen = set(waiting)
        while waiting:
            table, name, starred = waiting.pop()
            if table.local:
                earlier = findings.feeds.get((table, name), ())
                findings.spend(len(earlier))
                more = {(source.table, source.column, starred and also) for source, also in earlier} - seen
                seen |= more
                waiting += more
            else:
                pair = (_source_name(table), spelling.get((table, name), name))
                yield SqlEdge(*pair, target.name, written, bool(column), starred and pair not in needs)
