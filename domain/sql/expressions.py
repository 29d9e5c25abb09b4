"""Finds the columns that an expression is computed from, and those that only choose or order its rows."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from sqlglot import exp

from wakeline.domain.sql.relations import (
    Relation,
    RelationColumn,
    Source,
    Sources,
    Unreadable,
    computed,
    side_by_side,
)
from wakeline.domain.sql.scope import Scope
from wakeline.domain.sql.structs import as_struct, fields_of

# The parts of a node that choose or order rows, and are no part of its value.
_INDIRECT: dict[type[exp.Expr], tuple[str, ...]] = {
    exp.Window: ("partition_by", "order", "spec"),
    exp.Filter: ("expression",),
    exp.Order: ("expressions",),
    exp.In: ("query",),
    exp.Any: ("this",),
    exp.All: ("this",),
    exp.Grouping: ("expressions",),
}
# The parts of a node that become its value, or its elements, as they are. So their nested fields can be followed.
_HANDS_ON: dict[type[exp.Expr], tuple[str, ...]] = {
    **dict.fromkeys((exp.Paren, exp.Alias, exp.Window, exp.Filter, exp.Order, exp.Ordered, exp.Limit), ("this",)),
    **dict.fromkeys((exp.IgnoreNulls, exp.RespectNulls, exp.HavingMax, exp.ArrayAgg, exp.ArrayConcatAgg), ("this",)),
    **dict.fromkeys((exp.AnyValue, exp.ArgMax, exp.ArgMin, exp.First, exp.Last, exp.Lag, exp.Lead), ("this",)),
    **dict.fromkeys((exp.FirstValue, exp.LastValue, exp.NthValue, exp.ArrayReverse), ("this",)),
    **dict.fromkeys((exp.Coalesce, exp.ArrayConcat, exp.Array, exp.Distinct), ("this", "expressions")),
    exp.If: ("true", "false"),
    exp.Case: ("ifs", "default"),
}
_TAKES_ANY_ROW = re.compile(r"(?i)json|hash|md5|hstore|fingerprint|format|concat|^row$|agg$|num_n|pg_")
_DATE_PARTS = frozenset({"year", "quarter", "month", "week", "day", "hour", "minute", "second", "millisecond"})


def value(node: exp.Expr, scope: Scope) -> Sources:
    """The sources of an expression. Every column that it names is recorded as needed."""
    found: set[Source] = set()
    waiting = [(node, found, True)]  # a loop, since a long chain of operators is a deep tree
    while waiting:
        node, into, as_it_is = waiting.pop()
        scope.findings.spend(1)
        if (sources := _reference(node, scope)) is not None:
            into |= sources if as_it_is else _as_argument(node, sources, scope)
            continue
        indirect = _INDIRECT.get(type(node), ())
        if isinstance(node, exp.Any | exp.All) and not isinstance(node.this, exp.Query):
            indirect = ()
        elif isinstance(node, exp.Order) and isinstance(node.parent, exp.WithinGroup):
            # A percentile is computed from its sort key.
            indirect = indirect if isinstance(node.parent.this, exp.GroupConcat | exp.ArrayAgg) else ()
        handed_on = _HANDS_ON.get(type(node), ()) if as_it_is else ()
        waiting += [
            (child, scope.filters if child.arg_key in indirect else into, child.arg_key in handed_on)
            for child in node.iter_expressions()
        ]
    return frozenset(found)


def _as_argument(node: exp.Expr, sources: Sources, scope: Scope) -> Sources:
    """Records that an operator or a function gets a whole value, and may look at any of its fields."""
    findings, parent = scope.findings, node.parent
    if not isinstance(parent, exp.Is | exp.ArraySize | exp.Count):
        findings.whole.update((source.table, source.column) for source in sources)
        findings.packed.update((source.table, source.column) for source in sources if source.starred)
    if isinstance(parent, exp.Anonymous) and not _TAKES_ANY_ROW.search(parent.name):
        reason = f"Whole rows go to the function {parent.name}."
        findings.doubts.update((source.table, source.column, reason) for source in sources if source.starred)
    return computed(sources)


def condition(nodes: Iterable[exp.Expr | None], scope: Scope) -> None:
    """Records the columns of expressions that choose, group or order rows."""
    for node in nodes:
        if node:
            scope.filters |= value(node, scope)


def is_star(node: exp.Expr) -> bool:
    return isinstance(node, exp.Star) or (isinstance(node, exp.Column) and isinstance(node.this, exp.Star))


def expand_star(node: exp.Expr, scope: Scope) -> Relation:
    """The columns of `*`, `t.*` or `(value).*`, after its EXCEPT, REPLACE and RENAME."""
    star = node.expression if isinstance(node, exp.Dot) else node.this if isinstance(node, exp.Column) else node
    relation = _under_star(node, scope)
    scope.findings.spend(len(relation.columns) + len(relation.unlisted))
    if star.args.get("ilike"):
        raise Unreadable("A statement chooses columns by a pattern.")
    changes: dict[str, RelationColumn | None] = {}
    for key in ("except_", "replace", "rename"):
        for item in star.args.get(key) or ():
            new = scope.name(item.args["alias"]) if item.alias else ""
            old = new if key == "replace" else scope.name(item)
            named = relation.by_name.get(old.lower()) or [scope.column_of([relation], old)]  # a join may have several
            sources = frozenset().union(*map(scope.findings.use, named))
            changes[old.lower()] = (
                RelationColumn(new, value(item, scope) if key == "replace" else sources) if new else None
            )
    if not changes:
        return replace(relation, filters=frozenset())
    columns = [changes.get(column.name.lower(), column) for column in relation.columns]
    columns += [column for name, column in changes.items() if name not in relation.by_name]
    unlisted = (each._replace(excluded=each.excluded.union(changes)) for each in relation.unlisted)
    return Relation(tuple(filter(None, columns)), tuple(unlisted))


def _under_star(node: exp.Expr, scope: Scope) -> Relation:
    if isinstance(node, exp.Star):
        return side_by_side(scope.relations)
    inner = node.this.unnest() if isinstance(node, exp.Dot) else node
    if not isinstance(inner, exp.Column):
        return fields_of(value(inner, scope), scope.findings)
    parts = [scope.name(part) for part in inner.parts if not isinstance(part, exp.Star)]
    is_column = isinstance(node, exp.Dot) and scope.has(inner.name)  # `(t).*` is `t.*` only if no column is called so
    return (None if is_column else scope.qualified(parts)) or fields_of(scope.resolve(parts), scope.findings)


def _reference(node: exp.Expr, scope: Scope) -> Sources | None:
    """The sources of a node that names something, or None for an operator or a function of its children."""
    if is_star(node):
        counted = isinstance(node.parent, exp.Count) or not scope.relations
        return frozenset() if counted else scope.whole_row(expand_star(node, scope))
    if isinstance(node, exp.Column):
        if _is_date_part(node, scope):
            return frozenset()
        if _means_an_alias(node, scope):
            return scope.aliases[node.name.lower()].sources
        return scope.resolve([scope.name(part) for part in node.parts])
    if isinstance(node, exp.Struct):
        return as_struct(_struct_fields(node, scope), scope.findings)
    if isinstance(node, exp.Dot):
        return _dot(node, scope)
    if isinstance(node, exp.Bracket):  # an element has the nested fields that the schema lists under its array
        return value(node.this, scope).union(*(computed(value(index, scope)) for index in node.expressions))
    if type(node) in (exp.Explode, exp.ExplodeOuter) and not node.expressions:
        return value(node.this, scope)
    if isinstance(node, exp.Exists) and isinstance(node.this, exp.Query):
        scope.filters |= scope.query(node.this, scope).filters
        return frozenset()
    if isinstance(node, exp.Query):
        relation = scope.query(node, scope)
        scope.filters |= relation.filters
        if any(select.args.get("kind") == "STRUCT" for select in [node.find(exp.Select)] if select):
            return scope.whole_row(relation)
        scope.findings.use_all(relation)
        return relation.sources if len(relation.columns) == 1 else computed(relation.sources)
    if isinstance(node, exp.Columns | exp.PositionalColumn) or (
        isinstance(node, exp.Parameter) and node.name.isdigit()
    ):
        scope.findings.doubts.update(
            (table, "", "Its columns are chosen by a pattern or by position.")
            for table in side_by_side(scope.relations).tables
        )
        return frozenset()
    if isinstance(node, exp.Comprehension):
        inner = scope.inner()
        inner.relations = [
            Relation((RelationColumn(scope.name(node.expression), value(node.args["iterator"], scope)),))
        ]
        return computed(source for part in node.iter_expressions() for source in value(part, inner))
    if isinstance(node, exp.Anonymous) and len(node.expressions) == 1:
        return _call(node.name, node.expressions[0], scope)
    return None


def _struct_fields(node: exp.Struct, scope: Scope) -> Iterator[RelationColumn]:
    for position, item in enumerate(node.expressions, 1):
        if is_star(item):
            yield from (row := expand_star(item, scope)).columns
            scope.findings.doubt_unknown(row.tables, "Its whole row is used as a value")
        elif isinstance(item, exp.PropertyEQ):
            yield RelationColumn(item.this.name, value(item.expression, scope))
        else:
            yield RelationColumn(item.output_name or f"_field_{position}", value(item, scope))


def _means_an_alias(node: exp.Column, scope: Scope) -> bool:
    """Whether an output's alias outranks a column of its name here."""
    if node.table or node.name.lower() not in scope.aliases:
        return False
    where, having = scope.findings.rules.aliases_first, node.find_ancestor(exp.Having, exp.AggFunc, exp.Select)
    return where == "everywhere" or (where == "having" and isinstance(having, exp.Having))


def _dot(node: exp.Dot, scope: Scope) -> Sources:
    if isinstance(node.expression, exp.Star):
        return scope.whole_row(expand_star(node, scope))
    if isinstance(node.expression, exp.Func):  # a function in a schema, or one that is called as a method
        named = isinstance(node.this, exp.Column) and scope.has(node.this.parts[-1].name)
        inputs = [node.expression, node.this] if named or node.this.find(exp.Func) else [node.expression]
        return computed(source for each in inputs for source in value(each, scope))
    inner = node.this.unnest() if isinstance(node.this, exp.Paren) else node.this
    if not isinstance(node.expression, exp.Identifier):
        return computed(value(inner, scope))
    if isinstance(inner, exp.Column) and (is_star(inner) or not scope.has(inner.name)):
        parts = [scope.name(part) for part in inner.parts if not isinstance(part, exp.Star)]
        if scope.qualified(parts):  # `(t).a` is `t.a`
            return scope.resolve([*parts, scope.name(node.expression)])
    return scope.findings.nested_field(value(inner, scope), scope.name(node.expression))


def _call(name: str, argument: exp.Expr, scope: Scope) -> Sources | None:
    """Reads the two calls that are really columns: MySQL's `VALUES(a)`, and PostgreSQL's `a(t)` for `t.a`."""
    if name.lower() == "values":
        return scope.resolve(["excluded", scope.name(argument)])
    if isinstance(argument, exp.Column) and not argument.table and not scope.has(argument.name):
        relation = scope.qualified([argument.name])
        if relation and name.lower() in relation.by_name:
            return scope.resolve([argument.name, name])
    return None


def _is_date_part(node: exp.Column, scope: Scope) -> bool:
    """Tells the unit in a call such as `dateadd(day, 1, x)`, where sqlglot doesn't know the function."""
    if node.table or node.name.lower() not in _DATE_PARTS or not isinstance(node.parent, exp.Func):
        return False
    function = node.parent.name.lower() if isinstance(node.parent, exp.Anonymous) else ""
    return function.startswith(("date", "time")) and len(node.parent.expressions) > 1 and not scope.has(node.name)
