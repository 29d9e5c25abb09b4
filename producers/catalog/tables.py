"""The records that a catalogue is read into."""

from __future__ import annotations

from collections.abc import Iterator

from msgspec import Struct

from wakeline.domain.sql import TableName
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


class CatalogSnapshot(Struct, frozen=True):
    read_at: int = 0
    tables: CatalogTables = {}


def column_names(table: CatalogTable) -> list[str]:
    """In order, with nested fields as `a.b`."""

    def within(columns: tuple[CatalogColumn, ...], prefix: str) -> Iterator[str]:
        for column in columns:
            yield prefix + column.name
            yield from within(column.fields, f"{prefix}{column.name}.")

    return list(within(table.columns, ""))
