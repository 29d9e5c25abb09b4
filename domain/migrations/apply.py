"""Applies a migration's steps in order to the known tables, and gives the net change to each."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence

from msgspec.structs import replace

from wakeline.domain import sql
from wakeline.domain.lineage.table_names import file_of, parts_of
from wakeline.domain.migrations.tables import (
    KnownTable,
    MigratedColumn,
    MigratedTable,
    NetChange,
    Place,
    changes_to,
    unchanged,
)
from wakeline.domain.sql import TableName
from wakeline.domain.sql.ddl import ColumnDefinition, DdlStep
from wakeline.schemas.changes import Change
from wakeline.schemas.columns import Column, Constraint
from wakeline.schemas.errors import UsageError
from wakeline.schemas.reviews import Unchecked

_NO_KEY = re.compile(r"(?i)(?:^|_)(?:fk|fkey|ck|chk|check|df|not_null|idx|ix|like)\d*(?:_|$)")  # as tools name them
_DEFAULT_SCHEMAS = ("public", "dbo")


class _NotApplicableError(Exception):
    """A step can't be applied. The message says why."""


class Migration:
    """`find` gives the tables that a name can mean, and `tables_in` those of a schema."""

    def __init__(
        self,
        dialect: str,
        find: Callable[[TableName], Sequence[KnownTable]],
        tables_in: Callable[[TableName], Sequence[TableName]],
    ) -> None:
        self._dialect, self._find, self._tables_in = dialect, find, tables_in
        self._known: dict[TableName, KnownTable] = {}
        self._tables: dict[TableName, MigratedTable | None] = {}  # None once a name is vacated
        self._vacated_at: dict[TableName, Place] = {}
        self._cascading: set[TableName] = set()
        self._database: TableName = ()
        self._schema: TableName = ()
        self._search_path: tuple[str, ...] = ()  # if it has several schemas
        self._place: Place = ("", 1)
        self.unchecked: dict[Unchecked, Sequence[TableName]] = {}  # each with what may be its tables

    def apply(self, file: str, line: int, step: DdlStep) -> None:
        """Raises UsageError if a table's name is ambiguous."""
        if file != self._place[0]:
            self._database = self._schema = self._search_path = ()
        self._place = file, line
        try:
            self._apply(step)
        except _NotApplicableError as error:
            self.unchecked[Unchecked(file, line, str(error))] = step.mentions or [self._qualified(step.table)]

    def net_changes(self) -> Iterator[NetChange]:
        moved = {table.origin: name for name, table in self._tables.items() if table}
        for name, known in self._known.items():
            if (table := self._tables[name]) is None:
                to = ".".join(moved[name]) if name in moved else None
                yield NetChange(
                    known, {Change("dropped", "breaking", to=to): self._vacated_at[name]}, name in self._cascading
                )
            elif table.origin != name and not (table.complete and known.columns):
                which = "old" if table.complete else "new"
                reason = f"{known.name} is replaced, and its {which} columns are not known."
                self.unchecked[Unchecked(*table.place, reason)] = [name]
            elif changes := changes_to(known, table):
                yield NetChange(known, changes, name in self._cascading)

    def replaced(self) -> set[str]:
        """The ids of the datasets that are dropped or made anew, so that a view's old definition no longer counts."""
        return {k.id for name, k in self._known.items() if not (t := self._tables[name]) or t.origin != name}

    def columns_after(self, name: TableName) -> list[str] | None:
        """None if the table is not known in full, or the name is ambiguous."""
        try:
            table = self._tables.get(self._key(name))
        except UsageError:
            return None
        return [column.name for column in table.columns.values()] if table and table.complete else None

    def _apply(self, step: DdlStep) -> None:
        if step.kind == "unread":
            raise _NotApplicableError(step.text)
        if step.kind == "use":
            is_database, self._search_path = step.table[-1:] == ("",), step.other
            self._database, self._schema = (step.table[:-1], ()) if is_database else (self._database, step.table)
        elif step.kind == "drop_schema":
            made = [name for name in self._tables if name[-1 - len(step.table) : -1] == step.table]
            for name in (*self._tables_in((*self._database, *step.table)), *made):
                self._vacate(self._key(name))
                self._cascading.add(self._key(name))
        elif step.kind == "create":
            self._create(step)
        elif step.kind == "drop_rule" and not step.table:
            for name in self._tables_of_index(step.rule.name if step.rule else ""):
                self._apply(step._replace(table=name))
        elif (table := self._tables.get(key := self._key(step.table))) is None:
            if not step.rule and (key not in self._tables or not step.optional):
                gone = "has been dropped or renamed by then" if key in self._tables else "is not a known table"
                raise _NotApplicableError(f"{'.'.join(step.table)} {gone}.")
        elif step.rule:
            self._change_rule(table, step.rule, step.kind == "add_rule")
        elif step.kind == "drop":
            self._vacate(key)
            self._cascading.update([key] if step.cascades else [])
        elif step.kind in ("rename", "swap"):
            other = self._key((*key[: -len(step.other)], *step.other), in_schema=False)
            displaced = self._tables.get(other) if step.kind == "swap" else None
            self._vacate(key)
            self._tables[key], self._tables[other] = displaced, replace(table, place=self._place)
        else:
            self._alter(key, table, step)
            self._cascading.update([key] if step.cascades and step.kind == "remove" else [])

    def _tables_of_index(self, index: str) -> list[TableName]:
        """DROP INDEX needs no table, so the known ones whose names are within the index's name are taken."""
        words = index.split("_")[:12]
        names = {"_".join(words[start:end]) for start in range(len(words)) for end in range(start + 1, len(words) + 1)}
        found = [table for name in sorted(filter(None, names)) for table in self._find((name,))]
        return [table.key for table in found if len({each.namespace for each in found}) == 1]

    def _change_rule(self, table: MigratedTable, rule: Constraint, is_added: bool) -> None:
        if is_added:
            table.rules[rule] = self._place
        elif dropped := next((each for each in table.rules if each.name.lower() == rule.name.lower()), None):
            table.lost_rules |= {} if table.rules.pop(dropped) else {dropped: self._place}
        elif table.origin and not self._known[table.origin].catalogued and not _NO_KEY.search(rule.name):
            table.lost_rules[Constraint("unique", rule.name)] = self._place  # it may be one, for all that is known

    def _key(self, name: TableName, in_schema: bool = True) -> TableName:
        """The full name of the table that a name means. A known table is taken in as it is first named."""
        path = (*self._search_path, *_DEFAULT_SCHEMAS)
        for first in ("pg_temp", *(() if self._schema else path)) if len(name) == 1 else ():
            if self._tables.get((first, *name)):
                return (first, *name)
        name = self._qualified(name) if in_schema else name
        if name in self._tables:
            return name
        found = self._find((*self._database, *name) if len(name) == 2 else name)
        found = [t for t in found if file_of(name) or self._database in ((), parts_of(t.name)[:1])]
        if len(name) == 1:
            in_each = ([t for t in found if _schema_of(t) == each.lower()] for each in path)
            found = next(filter(None, in_each), found)
        if len(found) > 1:
            file, line = self._place
            advice = (
                "give --namespace" if len({t.namespace for t in found}) > 1 else "qualify it, or set the search path"
            )
            listed = "".join(f"\n  {table.name}  ({table.namespace})" for table in found[:12])
            raise UsageError(f"{file}:{line}: {'.'.join(name)} fits {len(found)} tables; {advice}:{listed}")
        if not found:
            fits = (key for key in self._tables if key[-len(name) :] == name[-len(key) :] and key not in self._known)
            return next(fits, name)
        if (key := found[0].key) not in self._known:
            self._known[key], self._tables[key] = found[0], unchanged(found[0])
        return key

    def _qualified(self, name: TableName) -> TableName:
        return (*self._schema, *name) if len(name) == 1 and not file_of(name) else name

    def _vacate(self, key: TableName) -> None:
        self._tables[key], self._vacated_at[key] = None, self._place

    def _create(self, step: DdlStep) -> None:
        name, replaces = step.table, bool(step.other or step.optional)
        if len(name) == 1 and not self._schema and not replaces and self._dialect in ("postgres", "tsql"):
            # It goes to the default schema, unless it takes the place of a table that was just dropped.
            vacated = (key for key in self._vacated_at if key[-1:] == name)
            name = next(vacated, (_DEFAULT_SCHEMAS[self._dialect == "tsql"], *name))
        key = name if name[0] == "pg_temp" else self._key(name)
        if step.optional and self._tables.get(key):
            return
        table = self._from_query(step.text) if step.text else MigratedTable({}, True, place=self._place)
        for item in step.definitions:
            if isinstance(item, ColumnDefinition):
                table.columns[item.name.lower()] = MigratedColumn(*item)
            else:
                model = self._tables.get(self._key(item)) or MigratedTable({}, False)
                table.columns |= {name: replace(c, origin=None) for name, c in model.columns.items()}
                table.complete &= model.complete
        self._tables[key] = table

    def _from_query(self, statement: str) -> MigratedTable:
        reads = sql.outline(statement, self._dialect).reads
        found = sql.resolve(statement, self._dialect, {name: self.columns_after(name) for name in reads})
        for name, column in found.missing:
            self.unchecked[Unchecked(*self._place, f"{'.'.join(name)} has no column {column} by then.")] = [name]
        names = next(iter(found.created.values()), None)
        columns = {name.lower(): MigratedColumn(name) for name in names or ()}
        return MigratedTable(columns, names is not None, place=self._place)

    def _alter(self, key: TableName, table: MigratedTable, step: DdlStep) -> None:
        name = step.column.lower()
        old = table.columns.get(name)
        if old is None and step.kind != "add" and not table.complete and name not in table.removals:
            old = table.columns[name] = MigratedColumn(step.column, origin=step.column if table.origin else None)
            if table.origin:  # the statement shows that the column was there
                known = self._known[table.origin]
                self._known[table.origin] = known._replace(columns=(*known.columns, Column((step.column,))))
        if (old is None) != (step.kind == "add"):
            if step.optional:
                return
            problem = "already has the column" if old else "has no column"
            raise _NotApplicableError(f"{'.'.join(key)} {problem} {step.column}. Has this been applied already?")
        table.removals[name] = self._place
        if step.kind == "remove":
            del table.columns[name]
            return
        [given] = step.definitions
        assert isinstance(given, ColumnDefinition)
        old = old or MigratedColumn(given.name)
        new = MigratedColumn(
            old.name if given.name.lower() == name else given.name,
            given.type or old.type,
            old.not_null if given.not_null is None else given.not_null,
            old.has_default if given.has_default is None else given.has_default,
            old.origin,
            old.retyped or (bool(given.type) and step.kind == "alter"),
            self._place,
        )
        if given.not_null is not None and not given.type:
            self._assume_nullable(table, old, given.not_null)
        columns = [new if key == name else column for key, column in (table.columns | {name: old}).items()]
        table.columns = {column.name.lower(): column for column in columns}

    def _assume_nullable(self, table: MigratedTable, column: MigratedColumn, nullable: bool) -> None:
        """Events seldom say whether a column is NOT NULL, so take it that the statement changes that."""
        if table.origin and column.origin and column.not_null is None:
            known = self._known[table.origin]
            columns = tuple(replace(c, nullable=nullable) if c.name == column.origin else c for c in known.columns)
            self._known[table.origin] = known._replace(columns=columns)


def _schema_of(table: KnownTable) -> str:
    return "".join(parts_of(table.name)[-2:-1]).lower()
