"""Compares two schemas, and says how severe each difference can be."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from msgspec.structs import replace

from wakeline.domain.drift.column_types import relate
from wakeline.schemas.changes import Change
from wakeline.schemas.columns import Column, Constraint
from wakeline.schemas.definitions import Schema

_CASE_SENSITIVE = frozenset({"kafka", "pubsub", "mongodb", "clickhouse"})
_Children = dict[tuple[str, ...], list[Column]]


def diff(
    before: Sequence[Column],
    after: Sequence[Column],
    platform: str = "",
    same_dialect: bool = True,
    exact: bool = False,
) -> list[Change]:
    """The changes to columns. An added or removed struct is one change, and a new order is no change.

    With `exact`, a type with no size is known to have none.
    """
    old_children, new_children = _by_parent(before), _by_parent(after)

    def compare(olds: list[Column], news: list[Column]) -> Iterator[Change]:
        successors = _successors(olds, news, platform)
        for old in olds:
            new = successors.get(old)
            if new is None:
                yield Change("removed", "breaking", old.name, before=old.type or None)
                continue
            if old.mapping_id is not None and old.mapping_id == new.mapping_id and old.path[-1] != new.path[-1]:
                yield Change("renamed", "breaking", old.name, old.type, new.type, to=new.name)
            relation = relate(old.type, new.type, platform, same_dialect, exact)
            if relation != "same":
                yield Change(
                    "retyped", "warning" if relation == "widened" else "breaking", old.name, old.type, new.type
                )
            elif old_children[old.path] and new_children[new.path]:
                yield from compare(old_children[old.path], new_children[new.path])
            if None not in (old.nullable, new.nullable) and old.nullable != new.nullable:
                words = ("not null", "nullable") if new.nullable else ("nullable", "not null")
                yield Change("nullability", "warning" if new.nullable else "info", old.name, *words)
        continued = set(successors.values())
        yield from (Change("added", "info", new.name, after=new.type or None) for new in news if new not in continued)

    return list(compare(old_children[()], new_children[()]))


def diff_schemas(before: Schema, after: Schema, platform: str = "", same_dialect: bool = True) -> list[Change]:
    """Column changes and, between two Delta definitions, those to the table itself."""
    if not (before.table_id and after.table_id):
        changes = diff(before.columns, after.columns, platform, same_dialect, exact=same_dialect)
        # A write to one partition has that partition's columns in its path, and not in its schema.
        in_paths = {*before.partition_columns, *after.partition_columns}
        changes = [
            change for change in changes if change.kind not in ("added", "removed") or change.column not in in_paths
        ]
        return changes if None in (before.defaults, after.defaults) else _with_demands(changes, before, after)
    columns = before.columns
    if before.table_id != after.table_id or is_renumbered(columns, after.columns):
        columns = tuple(replace(column, mapping_id=None) for column in columns)
    changes = diff(columns, after.columns)
    renamed = {change.column: change.to for change in changes if change.to}
    if tuple(renamed.get(name, name) for name in before.partition_columns) != after.partition_columns:
        old, new = (", ".join(schema.partition_columns) or None for schema in (before, after))
        changes.append(Change("partitioning", "warning", None, old, new))
    changes += [Change("constraint", "info", before=c) for c in before.constraints if c not in after.constraints]
    changes += [Change("constraint", "info", after=c) for c in after.constraints if c not in before.constraints]
    if changes and before.table_id != after.table_id:  # an identical rebuild gets a new id too, and is no news
        changes.insert(0, Change("replaced", "warning", None, before.table_id, after.table_id))
    return changes


def diff_rules(before: Sequence[Constraint], after: Sequence[Constraint], others: Sequence[Change]) -> list[Change]:
    """The constraints that come and go. Those that go with a column, or are renamed with one, are no news."""
    renamed = {change.column: change.to for change in others if change.kind == "renamed" and change.to}
    gone = {change.column for change in others if change.kind == "removed"}

    def identity(rule: Constraint, names: Mapping[str | None, str]) -> object:
        columns = frozenset(names.get(column, column).lower() for column in rule.columns)
        return rule.kind, columns, "" if rule.kind != "check" and columns else rule.name.lower()

    old, new = {identity(rule, renamed): rule for rule in before}, {identity(rule, {}): rule for rule in after}
    lost = (rule for key, rule in old.items() if key not in new and gone.isdisjoint(rule.columns))
    gained = (rule for key, rule in new.items() if key not in old)
    return [
        *(Change("constraint", "info", before=str(rule), rule=rule) for rule in lost),
        *(Change("constraint", "info", after=str(rule), rule=rule) for rule in gained),
    ]


def _with_demands(changes: list[Change], before: Schema, after: Schema) -> list[Change]:
    """Add what the table newly asks of its writers."""
    required = after.required - before.required - {change.to or "" for change in changes}
    telling = {change.column or "": change for change in changes if change.kind in ("added", "nullability")}
    marked = [replace(c, optional=False) if c.column in required and c is telling.get(c.column) else c for c in changes]
    lost = (Change("default", "info", name, "default", optional=False) for name in sorted(required - telling.keys()))
    return [*marked, *lost, *diff_rules(before.rules, after.rules, changes)]


def is_renumbered(before: Sequence[Column], after: Sequence[Column]) -> bool:
    """Whether a column has kept its name and not its id, as after an overwrite or a clone. Then ids prove nothing."""
    numbers = {column.path: column.mapping_id for column in before}
    return any(numbers.get(column.path, column.mapping_id) != column.mapping_id for column in after)


def _by_parent(columns: Sequence[Column]) -> _Children:
    children: _Children = defaultdict(list)
    for column in columns:
        children[column.path[:-1]].append(column)
    return children


def _successors(olds: list[Column], news: list[Column], platform: str) -> dict[Column, Column]:
    """What each old column has become. Readers go by the name, so an id counts only where the name is gone."""
    numbered = all(column.mapping_id is not None for column in olds + news)
    distinct = all(len({column.path[-1].lower() for column in side}) == len(side) for side in (olds, news))
    spelling = str.lower if distinct and not numbered and platform not in _CASE_SENSITIVE else str
    by_name = {spelling(new.path[-1]): new for new in news}
    found = {old: new for old in olds if (new := by_name.pop(spelling(old.path[-1]), None))}
    by_id = {new.mapping_id: new for new in by_name.values()} if numbered else {}
    return {old: by_id[old.mapping_id] for old in olds if old.mapping_id in by_id} | found
