"""Reads a FROM clause: its tables, subqueries and functions, and the joins and pivots between them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from sqlglot import exp

from wakeline.domain.sql.expressions import condition, value
from wakeline.domain.sql.files import paths_read, renames_columns
from wakeline.domain.sql.relations import (
    UNKNOWN,
    Relation,
    RelationColumn,
    Unlisted,
    Unreadable,
    computed,
    side_by_side,
)
from wakeline.domain.sql.scope import Scope
from wakeline.domain.sql.structs import fields_of


def add_from(node: exp.Expr, scope: Scope) -> None:
    """Brings an item of FROM into scope, with whatever is joined to it."""
    node = node.this if isinstance(node, exp.Final) else node
    alias = node.args.get("alias")
    qualifier: tuple[str, ...] = ()
    if isinstance(node, exp.Subquery) and _is_join(node.this):
        start = len(scope.relations)
        add_from(node.this, scope)
        relation = side_by_side(scope.relations[start:])
        del scope.relations[start:]
    elif paths := paths_read(node):
        relation = scope.catalog.read_files(paths)
        if renames_columns(node):
            scope.findings.use_all(relation)
            relation = Relation(unlisted=(Unlisted(sources=computed(relation.sources)),), filters=relation.filters)
    elif isinstance(node, exp.Table) and not _is_function(node):
        relation, qualifier = _table(node, scope)
    elif isinstance(node, exp.Values):
        relation = scope.query(node, scope)
    elif isinstance(node, exp.Subquery | exp.Lateral) and isinstance(node.this, exp.Query | exp.Values):
        lateral = isinstance(node, exp.Lateral) or scope.findings.rules.name == "duckdb"
        relation = scope.query(
            node.this, scope if lateral else replace(scope, relations=[], qualifiers=[], elements={})
        )
    elif isinstance(node, exp.Unnest) and scope.findings.rules.name == "bigquery":
        relation, alias = _elements(node, scope), None
    else:
        relation = _function(node, scope)
    scope.filters |= relation.filters
    relation = rename_columns(relation, alias.columns if alias else [], scope)
    for pivot in node.args.get("pivots") or ():
        inner = scope.inner()
        inner.add(relation, alias, qualifier)
        relation, alias = _pivot(pivot, relation, inner), pivot.args.get("alias") or alias
        relation = rename_columns(relation, pivot.args["alias"].columns if pivot.alias else [], scope)
        scope.filters |= inner.filters
    scope.add(relation, alias, qualifier)
    add_joins(node, scope)


def add_joins(node: exp.Expr, scope: Scope) -> None:
    """Brings the node's lateral views and joins into scope."""
    for lateral in node.args.get("laterals") or ():
        add_from(lateral, scope)
    for join in node.args.get("joins") or ():
        start = len(scope.relations)
        add_from(join.this, scope)
        condition([join.args.get("on"), join.args.get("match_condition")], scope)
        if start and any(setting for key, setting in join.args.items() if key != "this"):  # not a comma
            first = 0 if scope.findings.rules.name == "bigquery" else start - 1  # elsewhere a comma binds last
            left, right = side_by_side(scope.relations[first:start]), side_by_side(scope.relations[start:])
            scope.relations[first:] = [_join(join, left, right, scope)]


def rename_columns(relation: Relation, names: Sequence[exp.Expr], scope: Scope) -> Relation:
    """Applies a list of column names, as in `t(p, q)`. The renamed columns are needed, since they go by position."""
    if not names:
        return relation
    old = list(relation.columns)
    if len(names) > len(relation.placed):
        scope.findings.doubt_unknown(relation.tables, "Its columns are renamed by position")
        beyond = RelationColumn("", computed(relation.unplaced.sources))
        old = [*relation.placed, *[beyond] * (len(names) - len(relation.placed))]
        relation = replace(relation, unlisted=())
    columns = [
        RelationColumn(scope.name(name), scope.findings.use(column)) for name, column in zip(names, old, strict=False)
    ]
    return replace(relation, columns=(*columns, *old[len(names) :]))


def _is_join(node: exp.Expr) -> bool:
    """Tells joins in brackets from a query in brackets."""
    while isinstance(node, exp.Subquery) and not node.alias and not node.args.get("joins"):
        node = node.this
    return isinstance(node, exp.Table | exp.Subquery | exp.Unnest | exp.Lateral)


def _is_function(node: exp.Table) -> bool:
    return bool(node.args.get("rows_from")) or (
        isinstance(node.this, exp.Func) and not isinstance(node.this, exp.DynamicIdentifier)
    )


def _table(node: exp.Table, scope: Scope) -> tuple[Relation, tuple[str, ...]]:
    rules = scope.findings.rules
    qualifier = tuple(part.name for part in node.parts)
    if len(qualifier) == 1 and not node.this.args.get("temporary"):
        if cte := scope.ctes.get(rules.cte(node.name, bool(node.this.args.get("quoted")))):
            return cte, qualifier
        if frame := scope.catalog.connection.frames.get(node.name.lower()):
            return frame, qualifier
        if node.name.lower() == "dual":
            return Relation(), qualifier
    if (name := scope.catalog.name_of(node)) is None:
        return UNKNOWN, qualifier
    if "/" in name[-1]:
        return scope.catalog.read_files(name[-1:]), name[-1:]
    return scope.catalog.read(name), qualifier if all(qualifier) else name


def _elements(node: exp.Unnest, scope: Scope) -> Relation:
    """The rows of BigQuery's UNNEST. Its alias names each element, whose fields are in scope too."""
    sources, alias = value(node.expressions[0], scope), node.args.get("alias")
    scope.filters |= sources
    rows = fields_of(sources, scope.findings)
    if alias and alias.columns:
        element = RelationColumn(scope.name(alias.columns[0]), sources)
        scope.elements[element.name.lower()] = element
        if rows.unlisted:
            # A column whose schema lists no fields has none, and one that is computed may have any.
            scope.unlisted_elements += [] if sources and all(s.copied and s.table.known for s in sources) else [sources]
            rows = Relation(rows.columns or (element,))
    if offset := node.args.get("offset"):
        return side_by_side([rows, Relation((RelationColumn(scope.name(offset) if offset is not True else "offset"),))])
    return rows


def _function(node: exp.Expr, scope: Scope) -> Relation:
    """The rows of UNNEST, or of any other function. Its outputs are taken to come from all of its arguments."""
    call = node if isinstance(node, exp.Unnest) else node.this or exp.Tuple()
    alias = node.args.get("alias") or call.args.get("alias")
    unnest = isinstance(call, exp.Unnest)
    arguments = call.expressions if unnest else node.args.get("rows_from") or [call]
    for table in call.find_all(exp.Table):  # as in ML.PREDICT(MODEL m, TABLE t)
        if table.arg_key != "this" and table.parent_select is node.parent_select and not _is_function(table):
            rows = _table(table, scope)[0]
            scope.findings.doubt_stars(rows, "Its rows go to a table function.")
            scope.filters |= rows.filters | rows.sources
    inputs = [value(argument.this if isinstance(argument, exp.Table) else argument, scope) for argument in arguments]
    sources = frozenset().union(*inputs)
    scope.filters |= sources
    names = [scope.name(name) for name in alias.columns] if alias else []
    names = names or [scope.name(column) for column in call.find_all(exp.ColumnDef, exp.JSONColumnDef)]
    single = unnest or isinstance(call, exp.GenerateSeries)
    if not names and single and alias and len(inputs) == 1:
        names = [scope.name(alias)]
    if len(names) == len(inputs):
        columns = [RelationColumn(name, each) for name, each in zip(names, inputs, strict=True)]
    else:
        columns = [RelationColumn(name, computed(sources)) for name in names]
    if node.args.get("ordinality") and len(names) > 1:
        columns[-1] = RelationColumn(names[-1])
    if offset := call.args.get("offset") if unnest else None:
        columns.append(RelationColumn(scope.name(offset) if isinstance(offset, exp.Expr) else "ordinality"))
    if not names:
        fields = fields_of(sources, scope.findings) if unnest else Relation(unlisted=(Unlisted(sources=sources),))
        if alias and alias.name and not unnest:  # a function with one output gives it the alias as its name
            scope.aliases[alias.name.lower()] = RelationColumn(scope.name(alias), sources)
        return side_by_side([fields, Relation(tuple(columns))])
    if alias and alias.name and not node.alias:
        scope.qualifiers.append(((alias.name.lower(),), Relation(tuple(columns))))
    return Relation(tuple(columns))


def _join(join: exp.Join, left: Relation, right: Relation, scope: Scope) -> Relation:
    scope.findings.spend(len(left.columns) + len(right.columns) + len(left.unlisted))
    natural = join.method == "NATURAL"
    names = [scope.name(name) for name in join.args.get("using") or ()]
    if natural:
        names = [column.name for column in left.columns if column.name.lower() in right.by_name]
        scope.findings.doubt_unknown([*left.tables, *right.tables], "It is in a NATURAL join")
    shared = []
    for name in names:
        one, other = scope.column_of([left], name), scope.column_of([right], name)
        scope.filters |= one.sources | other.sources
        if not natural:  # a NATURAL join runs on without the column, and joins on the rest
            scope.findings.use(one)
            scope.findings.use(other)
        sources = {"RIGHT": other.sources, "FULL": one.sources | other.sources}.get(join.side, one.sources)
        shared.append(RelationColumn(one.name, sources))
    if join.kind in ("SEMI", "ANTI"):
        return left
    merged = {name.lower() for name in names}
    rest = [column for column in (*left.columns, *right.columns) if column.name.lower() not in merged]
    return Relation((*shared, *rest), left.unlisted + right.unlisted)


def _pivot(pivot: exp.Expr, relation: Relation, scope: Scope) -> Relation:
    """Replaces the columns that a PIVOT or UNPIVOT names with those that it makes."""
    fields = pivot.args.get("fields") or []
    if not fields or not all(isinstance(field, exp.In) for field in fields):
        raise Unreadable("A statement has a form of PIVOT that is not understood.")
    unlisted: tuple[Unlisted, ...] = ()
    if pivot.args.get("unpivot"):
        inputs = [item.this if isinstance(item, exp.PivotAlias) else item for f in fields for item in f.expressions]
        columns = [RelationColumn(scope.name(field.this)) for field in fields]
        outputs = [name for each in pivot.expressions for name in each.expressions or [each]]
        for at, name in enumerate(outputs):
            items = [item.expressions[at] if isinstance(item, exp.Tuple) else item for item in inputs]
            columns.append(RelationColumn(scope.name(name), frozenset().union(*(value(item, scope) for item in items))))
    else:
        inputs = [*pivot.expressions, *(field.this for field in fields)]
        condition([field.this for field in fields], scope)
        values = [computed(value(aggregate, scope)) for aggregate in pivot.expressions]
        names = [name.name for name in pivot.args.get("columns") or ()]
        columns = [RelationColumn(name, values[at % len(values)]) for at, name in enumerate(names)]
        if not names or any(field.args.get("query") or field.find(exp.PivotAny, exp.Query) for field in fields):
            condition([query for field in fields if (query := field.find(exp.Query))], scope)
            columns, unlisted = [], (Unlisted(sources=frozenset().union(*values)),)
    used = {column.name.lower() for node in inputs for column in node.find_all(exp.Column)}
    kept = [column for column in relation.columns if column.name.lower() not in used]
    unlisted += tuple(each._replace(excluded=each.excluded | used) for each in relation.unlisted)
    return Relation((*kept, *columns), unlisted)
