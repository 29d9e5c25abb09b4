"""Follows a script statement by statement, through the tables that it creates, alters, renames and drops."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from sqlglot import exp

from wakeline.domain.sql.catalog import Catalog
from wakeline.domain.sql.dialects import rules_of
from wakeline.domain.sql.joins import rename_columns
from wakeline.domain.sql.relations import (
    UNKNOWN,
    Findings,
    Relation,
    RelationColumn,
    ScriptTable,
    Unreadable,
    side_by_side,
)
from wakeline.domain.sql.results import Schemas, TableName
from wakeline.domain.sql.scope import Scope
from wakeline.domain.sql.statements import Statement, declared, first_word, parse, used
from wakeline.domain.sql.unread import doubt_statement
from wakeline.domain.sql.writes import WRITES, rows_of

UNSEEN_READER = "Its SQL passes rows through * to code that can't be seen."


class Script(NamedTuple):
    catalog: Catalog
    is_query: bool


def follow(text: str, dialect: str, schemas: Schemas, target: TableName | None) -> Script:
    """Follows every statement that can be followed, and records doubts for the others. It never raises."""
    catalog = Catalog(Findings(rules_of(dialect)), schemas)
    statements = parse(text, catalog.findings.rules)
    results = follow_statements(statements, catalog)
    try:
        if target and statements and _is_query(statements[-1]):
            catalog.create(target, results.pop())
        for rows in results:
            catalog.findings.doubt_stars(rows, UNSEEN_READER)
    except Unreadable as error:
        doubt_statement(statements[-1]._replace(opaque=True), str(error), catalog)
        if target:
            catalog.create(target, UNKNOWN)
    lasting = any(table.written and not table.local and table.name != target for table in catalog.tables)
    return Script(catalog, bool(statements) and _is_query(statements[-1]) and not lasting)


def follow_statements(statements: Sequence[Statement], catalog: Catalog) -> list[Relation]:
    """Gives the rows that each statement returns."""
    results = []
    for statement in statements:
        problem, rows = statement.problem, UNKNOWN
        try:
            rows = _run(statement, Scope(catalog, rows_of))
        except Unreadable as error:
            problem = problem or str(error)
        except Exception:  # sqlglot's trees have more shapes than can be foreseen, and may be too deep to walk
            problem = problem or f"A statement that starts with {first_word(statement.text)} is not understood."
        if problem:
            doubt_statement(statement, problem, catalog)
        results.append(rows)
    return results


def _is_query(statement: Statement) -> bool:
    if statement.tree is None:
        text = statement.text
        return first_word(text) in ("SELECT", "WITH") and not re.search(r"(?i)\b(?:into|update|delete)\b", text)
    return isinstance(statement.tree, exp.Query | exp.Values) and not _into(statement.tree)


def _into(node: exp.Expr) -> exp.Expr | None:
    while isinstance(node, exp.SetOperation | exp.Subquery):
        node = node.this
    into: exp.Expr | None = node.args.get("into")
    return into


def _run(statement: Statement, scope: Scope) -> Relation:
    node, catalog = statement.tree, scope.catalog
    if node is None:
        scope.findings.variables.update(declared(statement.text))
        if place := used(statement.text):
            catalog.use(*place)
        return UNKNOWN
    if statement.problem and isinstance(node, exp.Create):
        _create(node, scope, UNKNOWN)
    elif isinstance(node, (exp.Query, exp.Values, *WRITES)):
        rows = rows_of(node, scope)
        if (into := _into(node)) and (name := catalog.name_of(into.this)):
            catalog.create(name, rows, bool(into.args.get("temporary")))
            return UNKNOWN
        return rows
    elif isinstance(node, exp.Create) and node.kind in ("TABLE", "VIEW"):
        try:
            _create(node, scope, rows_of(node.expression, scope) if node.expression else None)
        except Exception:
            _create(node, scope, UNKNOWN)  # so that a temporary table isn't taken for a real one later
            raise
    elif isinstance(node, exp.Cache):
        if node.expression:
            catalog.create(_name(node.this, catalog), rows_of(node.expression, scope), temporary=True)
    elif isinstance(node, exp.Drop) and node.kind in ("TABLE", "VIEW"):
        for dropped in node.args["tables"]:
            catalog.drop(_name(dropped, catalog))
    elif isinstance(node, exp.TruncateTable):
        for table in map(catalog.written, node.expressions):
            table.edited = True
            table.emptied |= not (node.args.get("partition") or node.find(exp.Partition))
            if table.created:  # what it held before goes no further
                emptied = tuple(column._replace(sources=frozenset()) for column in table.relation.columns)
                catalog.create(table.name, Relation(emptied, table.relation.unlisted), table.temporary)
    elif isinstance(node, exp.Alter) and node.kind == "TABLE":
        for action in node.actions:
            _alter(_name(node.this, catalog), action, scope)
    else:
        raise Unreadable(f"A statement that starts with {first_word(statement.text)} is not understood.")
    return UNKNOWN


def _name(node: exp.Expr, catalog: Catalog) -> TableName:
    if (name := catalog.name_of(node)) is None:
        raise Unreadable("A table's name is filled in when the job runs.")
    return name


def _create(node: exp.Create, scope: Scope, rows: Relation | None) -> None:
    catalog, name = scope.catalog, _name(node.this, scope.catalog)
    properties = node.args["properties"].expressions if node.args.get("properties") else []
    temporary = any(isinstance(each, exp.TemporaryProperty | exp.VolatileProperty) for each in properties)
    items = [
        item for item in node.this.expressions if isinstance(item, exp.ColumnDef | exp.Identifier | exp.LikeProperty)
    ]
    if rows is not None and items and scope.findings.rules.name == "mysql" and isinstance(items[0], exp.ColumnDef):
        defined = [RelationColumn(scope.name(item)) for item in items if item.name.lower() not in rows.by_name]
        rows = replace(rows, columns=(*defined, *rows.columns))  # MySQL matches definitions to outputs by name
    elif rows is not None:
        if items and not scope.findings.rules.short_inserts:
            scope.findings.use_all(rows)
        rows = rename_columns(rows, items, scope)
    elif clone := node.args.get("clone"):
        rows = catalog.read(_name(clone.this, catalog))
    else:
        for each in properties:
            if isinstance(each, exp.PartitionedByProperty):
                items += each.find_all(exp.ColumnDef)
            elif isinstance(each, exp.LikeProperty):
                items.append(each)
        rows = side_by_side([_defined(item, scope) for item in items]) if items else UNKNOWN
        if any(isinstance(each, exp.InheritsProperty) for each in properties):
            rows = side_by_side([UNKNOWN, rows])
        if node.args.get("exists") and not temporary and name not in catalog.vacated:
            table = catalog.table(name)  # it is there already in every run but the first
            table.declared = table.written = True
            if not table.known and not table.created and not rows.unknown:
                table.know([column.name for column in rows.columns])
            return
    table = catalog.create(name, rows, temporary)
    table.is_view = node.kind == "VIEW" and not any(isinstance(p, exp.MaterializedProperty) for p in properties)
    evolves = any(
        each.text("this").upper() == "EVOLUTION"
        for each in properties
        if isinstance(each, exp.WithSchemaBindingProperty)
    )
    table.is_fixed_view = scope.findings.rules.view_stars != "follow" and not evolves


def _defined(item: exp.Expr, scope: Scope) -> Relation:
    """The columns, with no data, that a definition or a LIKE clause gives."""
    if not isinstance(item, exp.LikeProperty):
        return Relation((RelationColumn(scope.name(item)),))
    model = scope.catalog.read(_name(item.this, scope.catalog))
    return Relation(tuple(column._replace(sources=frozenset()) for column in model.columns), model.unlisted)


def _alter(name: TableName, action: exp.Expr, scope: Scope) -> None:
    catalog = scope.catalog
    if isinstance(action, exp.AlterRename):
        new = _name(action.this, catalog)[-len(action.this.parts) :]
        catalog.rename(name, (*name[: -len(new)], *new))
    elif isinstance(action, exp.SwapTable):
        catalog.swap(name, _name(action.this, catalog))
    elif isinstance(action, exp.Query):  # ALTER VIEW ... AS
        catalog.create(name, rows_of(action, scope))
    elif isinstance(action, exp.Schema):
        for column in action.expressions:
            _alter(name, column, scope)
    elif isinstance(action, exp.ColumnDef | exp.RenameColumn | exp.AlterColumn) or action.args.get("kind") == "COLUMN":
        _alter_column(catalog.table(name), action, scope)


def _alter_column(table: ScriptTable, action: exp.Expr, scope: Scope) -> None:
    columns = list(table.relation.columns)
    scope.findings.spend(len(columns))
    name = scope.name(action.args["tables"][0] if isinstance(action, exp.Drop) else action)
    if isinstance(action, exp.ColumnDef):
        if name.lower() not in table.relation.by_name:
            columns.append(RelationColumn(name) if table.created else RelationColumn(name, table.column(name).sources))
    else:
        old = RelationColumn(name) if action.args.get("exists") else scope.column_of([table.relation], name)
        sources = scope.findings.use(old)
        if isinstance(action, exp.RenameColumn):
            new = RelationColumn(scope.name(action.args["to"]), sources)
            columns = [new if column is old else column for column in columns] if old in columns else [*columns, new]
        elif isinstance(action, exp.Drop):
            columns = [column for column in columns if column.name.lower() != name.lower()]
    if table.created:
        rows = replace(scope.catalog.read(table.name), columns=tuple(columns))
        scope.catalog.create(table.name, rows, table.temporary)
    else:
        table.relation, table.written = replace(table.relation, columns=tuple(columns)), True
