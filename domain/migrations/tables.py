"""A table before and after a migration, and the changes between the two."""

from __future__ import annotations

from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from wakeline.domain.drift.column_types import lacks_size
from wakeline.domain.drift.schema_diff import diff, diff_rules
from wakeline.domain.lineage.table_names import parts_of
from wakeline.domain.names.datasets import is_file, platform_of
from wakeline.domain.sql import TableName
from wakeline.schemas.changes import Change
from wakeline.schemas.columns import Column, Constraint
from wakeline.schemas.definitions import Schema

Place = tuple[str, int]
"""A file and a line."""


class KnownTable(NamedTuple):
    """A dataset of the graph, with its top-level columns."""

    id: str
    namespace: str
    name: str
    columns: tuple[Column, ...]
    complete: bool  # it has no other columns
    catalogued: Schema | None = None  # with exact types and its rules, if its database's catalogue has been read

    @property
    def key(self) -> TableName:
        """Its name within a migration. Two buckets may have the same path, so a path keeps its bucket."""
        is_in_bucket = "://" in self.namespace and is_file(self.namespace, self.name)
        return parts_of(f"{self.namespace}/{self.name}" if is_in_bucket else self.name)

    def has_default(self, column: str) -> bool | None:
        return column in (self.catalogued.defaults or ()) if self.catalogued else None


class NetChange(NamedTuple):
    table: KnownTable
    changes: dict[Change, Place]
    cascades: bool = False  # what depends on it is dropped too


class MigratedColumn(Struct, frozen=True):
    name: str
    type: str = ""
    not_null: bool | None = None
    has_default: bool | None = None
    origin: str | None = None  # its name before the migration, if it was in the same table
    retyped: bool = False
    place: Place | None = None

    @property
    def optional(self) -> bool | None:
        """Whether an INSERT may leave it out."""
        if self.has_default or self.not_null is False:
            return True
        return False if self.not_null and self.has_default is False else None


class MigratedTable(Struct):
    columns: dict[str, MigratedColumn]  # by name in lower case
    complete: bool
    origin: TableName | None = None  # its name before the migration
    place: Place = ("", 1)
    removals: dict[str, Place] = {}
    rules: dict[Constraint, Place | None] = {}  # each with where it was added
    lost_rules: dict[Constraint, Place] = {}


def unchanged(known: KnownTable) -> MigratedTable:
    columns = (
        MigratedColumn(c.name, c.type, _negated(c.nullable), known.has_default(c.name), c.name) for c in known.columns
    )
    rules = known.catalogued.rules if known.catalogued else ()
    return MigratedTable({c.name.lower(): c for c in columns}, known.complete, known.key, rules=dict.fromkeys(rules))


def changes_to(known: KnownTable, table: MigratedTable) -> dict[Change, Place]:
    """`table` is the one that has the known table's name in the end, which may be another."""
    same_table = table.origin == known.key
    changes: dict[Change, Place] = {}
    unmatched = dict(table.columns)
    old_names = {column.name.lower() for column in known.columns}
    renamed = {c.origin: key for key, c in table.columns.items() if same_table and key not in old_names}
    for old in known.columns:
        new = unmatched.pop(old.name.lower(), None) or unmatched.pop(renamed.get(old.name, ""), None)
        if new is None:
            removal = Change("removed", "breaking", old.name, before=old.type or None)
            changes[removal] = table.removals.get(old.name.lower(), table.place)
            continue
        own = _column_changes(known, old, new if same_table else replace(new, has_default=new.has_default or None))
        changes.update(dict.fromkeys(own, new.place or table.place))
    for new in unmatched.values() if same_table or known.complete else ():
        added = Change("added", "info", new.name, after=new.type or None, optional=new.optional is not False)
        changes[added] = new.place or table.place
    places = {rule: place for rule, place in (table.rules | table.lost_rules).items() if place}
    before = [*table.lost_rules, *(rule for rule, place in table.rules.items() if not place)]
    for change in diff_rules(before, list(table.rules), list(changes)) if same_table else ():
        changes[change] = places.get(change.rule or Constraint(""), table.place)
    return changes


def _column_changes(table: KnownTable, old: Column, new: MigratedColumn) -> list[Change]:
    platform, exact = platform_of(table.namespace), table.catalogued is not None
    drops_size = lacks_size(new.type, old.type, platform)  # a statement that gives no size means the engine's default
    changes = diff([old], [Column(old.path, new.type)], platform, exact=exact or drops_size)
    if new.retyped and not exact and (not old.type or lacks_size(old.type, new.type, platform)):  # unknown is not safe
        changes.append(Change("retyped", "breaking", old.name, old.type or None, new.type))
    nullability = diff([Column(old.path, nullable=old.nullable)], [Column(old.path, nullable=_negated(new.not_null))])
    changes += [replace(change, optional=new.optional) for change in nullability]
    if not nullability and new.has_default is False and table.has_default(old.name) is not False and not new.optional:
        kind, before, after = (
            ("nullability", "nullable", "not null") if new.retyped and not exact else ("default", "default", None)
        )
        changes.append(Change(kind, "info", old.name, before, after, optional=new.optional))
    if new.name.lower() != old.name.lower():
        changes.append(Change("renamed", "breaking", old.name, old.type or None, new.type or None, new.name))
    return changes


def _negated(value: bool | None) -> bool | None:
    return None if value is None else not value
