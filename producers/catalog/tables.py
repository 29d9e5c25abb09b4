"""The records that a catalogue is read into, and what a reader of one must offer."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Protocol

from msgspec import Struct

from wakeline.domain.sql import TableName
from wakeline.producers.catalog.query_log import QueryLog
from wakeline.schemas.columns import Constraint


class CatalogColumn(Struct, frozen=True, array_like=True, gc=False):
    name: str
    type: str
    number: int = 0  # within one table it survives a rename; 0 where the database has no such number
    not_null: bool = False
    has_default: bool = False  # or is generated
    fields: tuple[CatalogColumn, ...] = ()


class CatalogTable(Struct, frozen=True, array_like=True, gc=False):
    id: int  # it survives a rename; 0 where the database doesn't tell
    columns: tuple[CatalogColumn, ...]
    definition: str | None = None  # a view's query without its literals, or empty if that can't be read
    is_partition: bool = False
    rules: tuple[Constraint, ...] = ()
    has_rules: bool = True  # the catalogue says what the table requires of its rows
    location: str = ""  # of its files


CatalogTables = dict[TableName, CatalogTable]


def column_names(table: CatalogTable) -> list[str]:
    """In order, with nested fields as `a.b`."""

    def within(columns: tuple[CatalogColumn, ...], prefix: str) -> Iterator[str]:
        for column in columns:
            yield prefix + column.name
            yield from within(column.fields, f"{prefix}{column.name}.")

    return list(within(table.columns, ""))


class CatalogReader(Protocol):
    """One connection. Its methods block, and raise UnreachableError, after which it must be closed."""

    def has_changed(self) -> bool:
        """Whether the catalogue may have changed since this was last asked. It costs the database little."""

    def read(self, known: CatalogTables) -> CatalogTables:
        """Every table and view. What can't be seen just now, for a lock or a revoked grant, stays as in `known`."""

    def query_log(self) -> QueryLog | None:
        """None if the database keeps none."""

    def close(self) -> None: ...
