"""The base of the warehouse readers. It paces readings, and confirms each table or column that a listing lacks."""

from __future__ import annotations

import logging
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import ClassVar

from msgspec.structs import replace

from wakeline.domain.sql import TableName
from wakeline.producers.catalog.address import DatabaseAddress
from wakeline.producers.catalog.query_log import QueryLog
from wakeline.producers.catalog.tables import CatalogTable, CatalogTables, column_names
from wakeline.schemas.errors import UnreachableError, UsageError

log = logging.getLogger(__name__)

_REST_FACTOR = 4  # so that a large catalogue is being read for a fifth of the time at most


class HiddenError(Exception):
    """A table may be there, and can't be seen."""


class WarehouseReader(ABC):
    """A CatalogReader for a catalogue that has no marker of change."""

    errors: ClassVar[tuple[type[Exception], ...]]  # those that the vendor's client raises
    options: ClassVar[tuple[str, ...] | None]  # those that a URL may have, or None if the client judges them

    def __init__(self, address: DatabaseAddress, is_wanted: Callable[[TableName], bool]) -> None:
        self._address, self._is_wanted = address, is_wanted
        self._read_again_at = 0.0
        self._reported: set[TableName] = set()
        if self.options is not None and (unknown := sorted(address.options.keys() - self.options)):
            raise UsageError(f"the URL of {address} has the option {unknown[0]}: use only {', '.join(self.options)}")
        with self._explained():
            self._connect()

    def has_changed(self) -> bool:
        if is_due := time.monotonic() >= self._read_again_at:
            self._read_again_at = float("inf")
        return is_due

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

    def query_log(self) -> QueryLog | None:
        return None

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def _connect(self) -> None: ...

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
            if name not in self._reported:
                self._reported.add(name)
                log.warning("%s stays as it was last read: %s", ".".join(name), error)
            return was

    @contextmanager
    def _explained(self) -> Iterator[None]:
        errors: tuple[type[Exception], ...] = (*self.errors, OSError)
        try:
            yield
        except errors as error:
            raise UnreachableError(f"{self._address} can't be read: {' '.join(str(error).split())}") from None
