"""Follows INSERT and COPY, and is where a query or a write of any kind starts."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from sqlglot import exp

from wakeline.domain.sql.expressions import condition
from wakeline.domain.sql.files import path_in
from wakeline.domain.sql.joins import add_from, add_joins
from wakeline.domain.sql.queries import outputs, query, with_ctes
from wakeline.domain.sql.relations import UNKNOWN, Relation, RelationColumn, ScriptTable, computed, side_by_side
from wakeline.domain.sql.results import SqlInsert
from wakeline.domain.sql.scope import Scope
from wakeline.domain.sql.targets import add_target, assign, set_column, store_rows
from wakeline.domain.sql.updates import delete, merge, update

_REPLACING = ("overwrite", "conflict", "alternative", "where")  # with one of these, an INSERT can be run twice


def rows_of(node: exp.Expr, outer: Scope) -> Relation:
    """Follows a query or a write, and gives the rows that it returns."""
    write = WRITES.get(type(node))
    if write is None:
        return query(node, outer)
    if (exported := _export(node, outer)) is not None:
        return exported
    scope = with_ctes(node, outer)
    tables = write(node, scope)
    for table in tables:
        table.emptied |= _empties(node)
        table.edited |= not isinstance(node, exp.Insert | exp.Copy) or any(map(node.args.get, _REPLACING))
        scope.findings.feed(table, "", frozenset(scope.filters))
    if not tables or not (returning := node.args.get("returning")):
        return Relation()
    scope.qualifiers += [((name,), tables[0].relation) for name in ("inserted", "deleted", "old", "new")]
    result = replace(outputs(returning.expressions, scope), filters=frozenset(scope.filters))
    tables[0].read = tables[0].read or node.parent is not None
    if returning.args.get("into"):
        scope.findings.doubts.add((None, "", "A statement sends its OUTPUT to a table, which is not followed."))
    return result


def _empties(node: exp.Expr) -> bool:
    if isinstance(node, exp.Delete):
        narrowed = any(map(node.args.get, ("using", "tables", "limit")))
        return not narrowed and node.args.get("where") in (None, exp.Where(this=exp.true()))
    return bool(node.args.get("overwrite")) and not (node.args.get("partition") or node.this.find(exp.Partition))


def _listed(node: exp.Expr | None, scope: Scope) -> list[str]:
    """The column list after a table's name. After an alias, sqlglot takes it for part of the alias."""
    if isinstance(node, exp.Table):
        return [scope.name(name) for name in node.args["alias"].columns] if node.alias else []
    return [scope.name(name) for name in node.expressions] if node else []


def _insert(node: exp.Expr, scope: Scope) -> list[ScriptTable]:
    given = node.expression or node.args.get("source")
    if isinstance(given, exp.Table):
        given = exp.select("*").from_(given.copy())
    rows = scope.query(given, scope) if given else Relation()
    table, names = add_target(node.this, scope), _listed(node.this, scope)
    partition = node.this.find(exp.Partition) or node.args.get("partition")
    fixed = []
    for item in partition.expressions if partition else ():
        set_column(table, [scope.name(item)], frozenset(), scope)
        if isinstance(item, exp.EQ):
            fixed.append(scope.name(item).lower())
        elif names and scope.name(item) not in names:
            names.append(scope.name(item))
    if node.args.get("by_name"):
        scope.filters |= rows.filters
        scope.findings.doubt_unknown(rows.tables, "Its columns are inserted by name")
        scope.findings.additions.update((source, "") for source in rows.tables if source is not table)
        for column in rows.columns:
            set_column(table, [column.name], column.sources, scope, passed_on=bool(column.starred))
        scope.findings.inserts.append((table, SqlInsert(table.name, tuple(c.name for c in rows.columns), False, False)))
    elif given:
        store_rows(table, names, rows, scope, fixed)
    condition([node.args.get("where")], scope)
    if given and (conflict := node.args.get("conflict")):
        keys = [key.this if isinstance(key, exp.Ordered) else key for key in conflict.args.get("conflict_keys") or ()]
        key = tuple(sorted(key.name.lower() for key in keys)) if all(isinstance(k, exp.Column) for k in keys) else ()
        _, insert = scope.findings.inserts.pop()
        upsert = insert._replace(conflict_key=key, conflict_constraint=conflict.text("constraint").lower())
        scope.findings.inserts.append((table, upsert))
        _upsert(conflict, given, table, names, rows, scope)
    return [table]


def _upsert(
    node: exp.Expr, given: exp.Expr, table: ScriptTable, names: list[str], rows: Relation, scope: Scope
) -> None:
    offered = dict(zip(names or [column.name for column in table.relation.columns], rows.columns, strict=False))
    columns = [RelationColumn(name, column.sources) for name, column in offered.items()]
    columns += [
        column._replace(sources=frozenset())
        for column in table.relation.columns
        if column.name.lower() not in map(str.lower, offered)
    ]
    for name in filter(None, ("excluded", given.alias.lower())):
        scope.qualifiers.append(((name,), Relation(tuple(columns), table.relation.unlisted)))
    if node.args.get("duplicate") and isinstance(given, exp.Select) and given.args.get("from_"):
        source = with_ctes(given, scope)  # MySQL lets the update name the tables of the SELECT
        add_from(given.args["from_"].this, source)
        add_joins(given, source)
        scope.qualifiers += source.qualifiers
    condition(
        [*(node.args.get("conflict_keys") or ()), node.args.get("index_predicate"), node.args.get("where")], scope
    )
    for assignment in node.expressions:
        assign(assignment, [table], scope)


def _export(node: exp.Expr, scope: Scope) -> Relation | None:
    """Follows a statement that sends rows out of the database, and gives them unless they go to a known file."""
    if isinstance(node, exp.Insert) and isinstance(node.this, exp.Directory):
        rows, path = scope.query(node.expression, with_ctes(node, scope)), path_in(node.this.this)
    elif not isinstance(node, exp.Copy):
        return None
    elif isinstance(node.this, exp.Query):
        rows, path = scope.query(node.this, scope), path_in(_file_of(node))
    elif (name := scope.catalog.name_of(node.this)) is None:  # Snowflake unloads with COPY INTO a stage
        add_from(_file_of(node), inner := scope.inner())
        rows, path = replace(side_by_side(inner.relations), filters=frozenset(inner.filters)), ""
    elif node.args.get("kind"):
        return None
    else:
        path = path_in(_file_of(node))
        rows = scope.catalog.connection.frames.get(name[-1].lower()) or scope.catalog.read(name)
        if listed := [scope.column_of([rows], column) for column in _listed(node.this, scope)]:
            columns = (RelationColumn(column.name, scope.findings.use(column)) for column in listed)
            rows = Relation(tuple(columns), filters=rows.filters)
    if "/" not in path or scope.catalog.connection.observed:
        return rows
    scope.catalog.create((path,), rows)
    return Relation()


def _file_of(node: exp.Copy) -> exp.Expr:
    file: exp.Expr = (node.args.get("files") or [exp.Null()])[0]
    return file


def _copy(node: exp.Expr, scope: Scope) -> list[ScriptTable]:
    assert isinstance(node, exp.Copy)
    source, catalog = _file_of(node), scope.catalog
    rows = catalog.connection.sent_rows or UNKNOWN
    if isinstance(source, exp.Query):
        rows = scope.query(source, scope)
    elif (path := path_in(source)) and (catalog.connection.observed or "/" in path):
        rows = catalog.read_files([path])
    table = add_target(node.this, scope)
    options = {option.name.lower() for option in node.args.get("params") or ()}
    if "match_by_column_name" not in options and scope.findings.rules.name != "databricks":
        store_rows(table, _listed(node.this, scope), rows, scope)
    scope.filters |= rows.filters
    return [table]


def _insert_many(node: exp.Expr, scope: Scope) -> list[ScriptTable]:
    """Follows INSERT ALL and INSERT FIRST."""
    rows = scope.query(node.args["source"].unnest(), scope)
    for branch in node.expressions:
        inner, insert = scope.inner(), branch.this
        inner.relations, inner.filters = [rows], set(rows.filters)
        condition([branch.expression], inner)
        table = scope.catalog.written(insert.this)
        store_rows(
            table, _listed(insert.this, scope), query(insert.expression, inner) if insert.expression else rows, inner
        )
        scope.findings.feed(table, "", computed(inner.filters))
    return []


WRITES: dict[type[exp.Expr], Callable[[exp.Expr, Scope], list[ScriptTable]]] = {
    exp.Insert: _insert,
    exp.Update: update,
    exp.Delete: delete,
    exp.Merge: merge,
    exp.Copy: _copy,
    exp.MultitableInserts: _insert_many,
}
