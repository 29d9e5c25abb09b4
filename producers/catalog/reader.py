"""The base of every reader of a catalogue. It connects, explains the client's errors, and paces readings."""

from __future__ import annotations

import logging
import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, ClassVar

from wakeline.domain.sql import TableName
from wakeline.producers.catalog.address import DatabaseAddress
from wakeline.producers.catalog.query_log import QueryLog
from wakeline.producers.catalog.tables import CatalogTables
from wakeline.schemas.errors import UnreachableError, UsageError

log = logging.getLogger(__name__)


class CatalogReader(ABC):
    """One connection. Its methods block, and raise UnreachableError, after which it must be closed."""

    errors: ClassVar[tuple[type[Exception], ...]]  # those that the database's client raises
    options: ClassVar[tuple[str, ...] | None] = None  # those that a URL may have, or None if the client judges them
    _connection: Any

    def __init__(self, address: DatabaseAddress, is_wanted: Callable[[TableName], bool]) -> None:
        self._address, self._is_wanted = address, is_wanted
        self._read_again_at = 0.0
        self._reported: set[TableName] = set()
        if self.options is not None and (unknown := sorted(address.options.keys() - self.options)):
            raise UsageError(f"the URL of {address} has the option {unknown[0]}: use only {', '.join(self.options)}")
        with self._explained():
            self._connect()

    def has_changed(self) -> bool:
        """Whether the catalogue may have changed since this was last asked. It costs the database little."""
        if is_due := time.monotonic() >= self._read_again_at:
            self._read_again_at = math.inf
        return is_due

    @abstractmethod
    def read(self, known: CatalogTables) -> CatalogTables:
        """Every table and view. What can't be seen just now, for a lock or a revoked grant, stays as in `known`."""

    def query_log(self) -> QueryLog | None:
        """None if the database keeps none."""
        return None

    def close(self) -> None:
        self._connection.close()

    @abstractmethod
    def _connect(self) -> None: ...

    def _warn_once(self, table: TableName, problem: str) -> None:
        if table not in self._reported:
            self._reported.add(table)
            log.warning("%s %s", ".".join(table), problem)

    def _reason(self, error: Exception) -> str:
        return " ".join(str(error).split())

    @contextmanager
    def _explained(self) -> Iterator[None]:
        errors: tuple[type[Exception], ...] = (*self.errors, OSError)
        try:
            yield
        except errors as error:
            raise UnreachableError(f"{self._address} can't be read: {self._reason(error)}") from None
