"""Works out the columns of a query's result, and where each comes from."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from sqlglot import exp

from wakeline.domain.plurals import plural
from wakeline.domain.sql.expressions import condition, expand_star, is_star, value
from wakeline.domain.sql.joins import add_from, add_joins, rename_columns
from wakeline.domain.sql.relations import (
    UNKNOWN,
    Relation,
    RelationColumn,
    Unlisted,
    Unreadable,
    merged,
    side_by_side,
    union_by_name,
)
from wakeline.domain.sql.scope import Scope
from wakeline.domain.sql.structs import fields_of

_SORTS = ("order", "sort", "cluster", "distribute")
# Wrappers that leave an output with the name of what is inside them.
_KEEP_NAME = (exp.Paren, exp.Cast, exp.Collate, exp.Bracket, exp.Window, exp.Filter, exp.WithinGroup, exp.IgnoreNulls)


def query(node: exp.Expr, outer: Scope) -> Relation:
    """The result of a SELECT, a set operation or VALUES."""
    scope = with_ctes(node, outer)
    if isinstance(node, exp.Select):
        result = _select(node, scope)
    elif isinstance(node, exp.SetOperation):
        result = _set_operation(node, scope)
    elif isinstance(node, exp.Subquery):
        result = scope.query(node.this, scope)
    elif isinstance(node, exp.Values):
        result = _values(node, scope)
    else:
        raise Unreadable("A statement has a form of query that is not understood.")
    if not isinstance(node, exp.Select):
        scope.relations = [result]
    for key in _SORTS:
        for item in node.args[key].expressions if node.args.get(key) else ():
            _key(item.this if isinstance(item, exp.Ordered) else item, result, scope, outputs_first=True)
    condition([node.args.get("limit"), node.args.get("offset")], scope)
    scope.findings.spend(len(result.filters) + len(scope.filters))
    return replace(result, filters=result.filters | scope.filters)


def with_ctes(node: exp.Expr, outer: Scope) -> Scope:
    """A scope for the statement, in which its CTEs can be read."""
    scope, rules = outer.inner(), outer.findings.rules
    if not (clause := node.args.get("with_")):
        return scope
    names = [rules.cte(cte.alias, bool(cte.args["alias"].this.args.get("quoted"))) for cte in clause.expressions]
    scope.findings.spend(len(outer.ctes))
    scope.ctes = ctes = {**outer.ctes, **dict.fromkeys(names if clause.recursive else (), UNKNOWN)}
    for name, cte in zip(names, clause.expressions, strict=True):
        scope.findings.local_names.add(name.lower())
        body, columns = cte.this.unnest(), cte.args["alias"].columns
        recursive = (clause.recursive or rules.implicit_recursion) and isinstance(body, exp.SetOperation)
        if not recursive or not any(t.name.lower() == name.lower() and not t.db for t in body.find_all(exp.Table)):
            ctes[name] = rename_columns(scope.query(cte.this, scope), columns, scope)
            continue
        first = body
        while isinstance(first, exp.SetOperation):
            first = first.this
        # Each round may carry a source one column further, so go on until nothing changes.
        result = rename_columns(scope.query(first, with_ctes(body, scope)), columns, scope)
        ctes[name] = UNKNOWN
        while ctes[name] != result:
            ctes[name] = result
            result = rename_columns(scope.query(body, scope), columns, scope)
    return scope


def outputs(nodes: list[exp.Expr], scope: Scope) -> Relation:
    """The columns of a select list."""
    parts: list[Relation] = []
    scope.selecting = True
    for node in nodes:
        if is_star(node) or (isinstance(node, exp.Dot) and isinstance(node.expression, exp.Star)):
            parts.append(expand_star(node, scope))
        elif isinstance(node, exp.Aliases):
            sources = value(node.this, scope)
            parts.append(Relation(tuple(RelationColumn(scope.name(name), sources) for name in node.expressions)))
        else:
            name, named = _output_name(node, scope, len(parts))
            column = RelationColumn(name, value(node, scope), named=named)
            parts.append(UNKNOWN if isinstance(node, exp.Columns) else Relation((column,)))
            if node.alias and scope.findings.rules.early_aliases:
                scope.aliases[name.lower()] = column
            elif node.alias and scope.findings.rules.name == "bigquery":  # where that is switched on
                scope.earlier_outputs[name.lower()] = column
    scope.selecting = False
    return side_by_side(parts)


def _select(node: exp.Select, scope: Scope) -> Relation:
    if node.args.get("match"):
        raise Unreadable("A statement uses MATCH_RECOGNIZE, which is not understood.")
    if source := node.args.get("from_"):
        add_from(source.this, scope)
    add_joins(node, scope)
    if node.args.get("connect"):
        scope.aliases["level"] = RelationColumn("level")
    result = outputs(node.expressions, scope)
    condition([node.args.get(key) for key in ("where", "prewhere", "connect")], scope)
    scope.aliases.update((column.name.lower(), column) for column in result.columns if not column.starred)
    condition([node.args.get("having"), node.args.get("qualify"), *(node.args.get("windows") or ())], scope)
    if group := node.args.get("group"):
        for item in _group_keys(group):
            _key(item, result, scope, outputs_first=False)
        for item in node.expressions if group.args.get("all") else ():
            condition([] if item.find(exp.AggFunc) else [item], scope)
    if (distinct := node.args.get("distinct")) and (keys := distinct.args.get("on")):
        for item in keys.expressions or [keys]:
            _key(item, result, scope, outputs_first=True)
    if node.args.get("kind") == "VALUE" and len(result.columns) == 1 and _gives_a_table(node):
        fields = fields_of(result.columns[0].sources, scope.findings)
        result = fields if fields.columns else result
    return replace(result, filters=frozenset())


def _gives_a_table(node: exp.Select) -> bool:
    """Whether its rows are read or written as a table's, and are not a value in an expression."""
    holder = node.find_ancestor(exp.From, exp.Join, exp.CTE, exp.Select, exp.Condition)
    return not isinstance(holder, exp.Select | exp.Condition)


def _group_keys(node: exp.Expr) -> Iterator[exp.Expr]:
    for child in node.iter_expressions():
        if isinstance(child, exp.Rollup | exp.Cube | exp.GroupingSets | exp.Tuple | exp.Paren):
            yield from _group_keys(child)
        else:
            yield child


def _key(node: exp.Expr, result: Relation, scope: Scope, outputs_first: bool) -> None:
    """Records a key of GROUP BY or ORDER BY, which may be an output's position or name."""
    columns: list[RelationColumn] = []
    if isinstance(node, exp.Literal) and node.is_int:
        position = int(node.name)
        columns = list(result.placed[position - 1 : position])
        scope.findings.doubt_unknown([] if columns else result.tables, "One of its columns is chosen by position")
        for column in result.columns if position == len(result.columns) else ():
            scope.findings.use(column)  # with any column fewer, there would be no such position
    elif outputs_first and isinstance(node, exp.Column) and not node.table:
        columns = result.by_name.get(node.name.lower(), [])
    for column in columns:
        scope.filters |= scope.findings.use(column)
    condition([] if columns else [node], scope)


def _output_name(node: exp.Expr, scope: Scope, position: int) -> tuple[str, bool]:
    """An output's name, and whether the SQL gives it."""
    if isinstance(node, exp.Alias | exp.Subquery) and node.alias:
        alias = node.args["alias"]
        return scope.name(alias), True
    inner = node
    while isinstance(inner, _KEEP_NAME):
        inner = inner.this
    if isinstance(inner, exp.Dot):
        inner = inner.expression
    if isinstance(inner, exp.Column | exp.Identifier):
        return scope.name(inner), isinstance(node.unnest(), exp.Column | exp.Dot)
    unnamed = scope.findings.rules.unnamed
    if unnamed == "?column?":  # PostgreSQL names an output after its function
        if isinstance(inner, exp.Subquery) and inner.selects:
            return _output_name(inner.selects[0], scope, position)[0], False
        if isinstance(inner, exp.GroupConcat):
            return "string_agg", False
        if isinstance(inner, exp.Func) and not isinstance(inner, exp.Binary):
            return (
                inner.meta_get("spelling") or (inner.name if isinstance(inner, exp.Anonymous) else inner.key)
            ).lower(), False
    return unnamed.format(position, position + 1), False


def _values(node: exp.Values, scope: Scope) -> Relation:
    rows = [row.expressions if isinstance(row, exp.Tuple) else [row] for row in node.expressions]
    return Relation(
        tuple(
            RelationColumn(f"column{at}", frozenset().union(*(value(cell, scope) for cell in cells)), named=False)
            for at, cells in enumerate(zip(*rows, strict=False), 1)
        )
    )


def _set_operation(node: exp.SetOperation, scope: Scope) -> Relation:
    chain = [node]  # a loop, since a long chain of unions is a deep tree
    while isinstance(chain[-1].this, exp.SetOperation) and not chain[-1].this.args.get("with_"):
        chain.append(chain[-1].this)
    left = scope.query(chain[-1].this, scope)
    for operation in reversed(chain):
        right = scope.query(operation.expression, scope)
        scope.findings.spend(len(left.sources) + len(left.filters) + len(left.unlisted))
        filters = left.filters | right.filters
        if operation.args.get("by_name"):
            if scope.findings.rules.name == "bigquery" and not (operation.side or operation.kind):
                scope.findings.match_widths(left, right)  # only there must both sides have the same names
            left = union_by_name([left, right])
        else:
            scope.findings.match_widths(left, right)
            aligned = len(left.columns) == len(right.columns) and left.unknown == right.unknown
            if not (aligned or left.unknown or right.unknown):
                scope.findings.errors.add(
                    f"its SQL unites {plural(len(left.columns), 'column')} with {len(right.columns)}"
                )
            if isinstance(operation, exp.Except) or (not aligned and (left.unknown or right.unknown)):
                filters |= right.sources
            else:
                columns = [merged(one, other) for one, other in zip(left.columns, right.columns, strict=False)]
                left = Relation(
                    (*columns, *left.columns[len(columns) :]), _merge_unlisted(left, right), leading=left.leading
                )
        left = replace(left, filters=filters)
    return left


def _merge_unlisted(left: Relation, right: Relation) -> tuple[Unlisted, ...]:
    if len(left.unlisted) != 1 or len(right.unlisted) != 1:
        return left.unlisted
    [one], [other] = left.unlisted, right.unlisted
    return (one._replace(tables=tuple(dict.fromkeys(one.tables + other.tables)), sources=one.sources | other.sources),)
