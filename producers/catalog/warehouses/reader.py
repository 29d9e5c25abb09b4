"""The base of the warehouse readers. It paces readings, and confirms each table or column that a listing lacks."""

from __future__ import annotations

import time
from abc import abstractmethod

from msgspec.structs import replace

from wakeline.domain.sql import TableName
from wakeline.producers.catalog.reader import CatalogReader
from wakeline.producers.catalog.tables import CatalogTable, CatalogTables, column_names

_REST_FACTOR = 4  # so that a large catalogue is being read for a fifth of the time at most


class HiddenError(Exception):
    """A table may be there, and can't be seen."""


class WarehouseReader(CatalogReader):
    """For a catalogue that has no marker of change."""

    def read(self, known: CatalogTables) -> CatalogTables:
        """List the tables. A listing may be incomplete, so ask again for each that is missing or lacks a column."""
        started = time.monotonic()
        with self._explained():
            tables = {name: table for name, table in self._list().items() if table.columns and self._is_wanted(name)}
            for name, was in known.items():
                listed = tables.pop(name, None)
                is_whole = listed and (listed == was or set(column_names(was)) <= set(column_names(listed)))
                if table := listed if is_whole else self._confirmed(name, was, listed):
                    has_lost_text = was.definition and table.definition == ""
                    tables[name] = replace(table, definition=was.definition) if has_lost_text else table
        self._read_again_at = time.monotonic() + _REST_FACTOR * (time.monotonic() - started)
        return tables

    @abstractmethod
    def _list(self) -> CatalogTables:
        """The tables and views that can be seen."""

    @abstractmethod
    def _describe(self, name: TableName, like: CatalogTable) -> CatalogTable | None:
        """One table, or None if it doesn't exist. What the answer lacks is taken from `like`. Raises HiddenError."""

    def _confirmed(self, name: TableName, was: CatalogTable, listed: CatalogTable | None) -> CatalogTable | None:
        try:
            if (table := self._describe(name, listed or was)) is None or table.columns:
                return table
            raise HiddenError("it shows no columns")
        except HiddenError as error:
            self._warn_once(name, f"stays as it was last read: {error}")
            return was
