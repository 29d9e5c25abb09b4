"""Puts values into the columns of the table that a statement writes, by name or by position."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from sqlglot import exp

from wakeline.domain.plurals import plural
from wakeline.domain.sql.expressions import value
from wakeline.domain.sql.relations import UNKNOWN, Relation, ScriptTable, Sources
from wakeline.domain.sql.results import SqlInsert
from wakeline.domain.sql.scope import Scope


def add_target(node: exp.Expr, scope: Scope) -> ScriptTable:
    """Brings the written table into scope, which alone doesn't count as reading it."""
    table = scope.catalog.written(node)
    named = node if isinstance(node, exp.Table) else node.this
    scope.add(table.relation, named.args.get("alias"), [part.name for part in named.parts])
    return table


def set_column(
    table: ScriptTable, names: Sequence[str], sources: Sources, scope: Scope, passed_on: bool = False
) -> None:
    """Writes to a column, or to a nested field of it. One that is `passed_on` is left out if its source goes."""
    column = scope.column_of([table.relation], names[0])
    targets = scope.findings.use(column)
    for name in names[1:]:
        targets = scope.findings.nested_field(targets, name)
    own = [target.column for target in targets if target.table is table]
    scope.findings.feed(table, own[0] if own else column.name, sources, passed_on)


def store_rows(
    table: ScriptTable, names: Sequence[str], rows: Relation, scope: Scope, partition: Sequence[str] = ()
) -> None:
    """Writes rows by position to the named columns, or to all but the partition's if none is named."""
    findings = scope.findings
    scope.filters |= rows.filters
    target = table.relation
    if names:
        target = Relation(tuple(scope.column_of([target], name) for name in names))
        for column in target.columns:
            findings.use(column)
    elif partition:
        target = replace(target, columns=tuple(c for c in target.columns if c.name.lower() not in partition))
    short = findings.rules.short_inserts and not names and rows is not UNKNOWN
    if short and len(rows.columns) < len(target.columns) and not rows.unknown:
        rows = replace(rows, unlisted=())  # there is room for another column
    findings.match_widths(target, rows, one_may_grow=short)
    pairs, extra = list(zip(target.columns, rows.columns, strict=False)), len(rows.columns) - len(target.columns)
    if (rows.unknown or target.unknown) and rows.unlisted != target.unlisted:
        pairs = list(zip(target.placed, rows.placed, strict=False))
        # The others reach the table, but there is no telling which column.
        scope.filters |= Relation(rows.columns[len(pairs) :], rows.unlisted).sources
    elif rows.sources and (extra > 0 or (extra < 0 and not short)):
        reason = f"A statement writes {plural(len(rows.columns), 'value')} to {plural(len(target.columns), 'column')}."
        findings.doubts.add((table, "", reason))
    filled = target.columns if names or rows.unknown else target.columns[: len(rows.columns)]
    exact = not (extra or rows.unknown or target.unknown)
    findings.inserts.append((table, SqlInsert(table.name, (*(c.name for c in filled), *partition), not names, exact)))
    for column, given in pairs:
        findings.feed(table, column.name, given.sources, table.created and bool(column.starred & given.starred))


def assign(node: exp.Expr, tables: Sequence[ScriptTable], scope: Scope) -> list[ScriptTable]:
    """Follows one assignment of SET, and gives the tables that it changes."""
    left, right = node.this, node.expression
    if not isinstance(left, exp.Tuple):
        pairs = [(left, value(right, scope))]
    elif isinstance(right, exp.Query):
        rows = scope.query(right, scope)
        scope.findings.use_all(rows)
        scope.filters |= rows.filters
        pairs = [(name, column.sources) for name, column in zip(left.expressions, rows.columns, strict=False)]
    else:
        pairs = [(name, value(each, scope)) for name, each in zip(left.expressions, right.expressions, strict=True)]
    changed = []
    for name, sources in pairs:
        table, path = _owner([scope.name(part) for part in name.find(exp.Column).parts], tables, scope)
        set_column(table, path, sources, scope)
        changed.append(table)
    return changed


def _owner(parts: Sequence[str], tables: Sequence[ScriptTable], scope: Scope) -> tuple[ScriptTable, Sequence[str]]:
    """The table that the left side of an assignment is in, and the name without its qualifier."""
    for length in range(len(parts) - 1, 0, -1):
        relation = scope.qualified(parts[:length])
        for table in tables:
            if relation and (relation.columns, relation.unlisted) == (table.relation.columns, table.relation.unlisted):
                return table, parts[length:]
    return next((table for table in tables if parts[0].lower() in table.relation.by_name), tables[0]), parts
