"""What a query log must offer."""

from __future__ import annotations

from collections.abc import Collection
from typing import NamedTuple, Protocol

from wakeline.domain.sql import TableName

ShapeKey = tuple[str, str]
"""A client, such as `role mailer`, and the log's own id for all queries that differ only in their values."""


class UnreadableLogError(Exception):
    """The database answers, but won't show its log. The message says what to do."""


class Calls(NamedTuple):
    counts: dict[ShapeKey, int]
    are_totals: bool  # running totals, and not only the calls since the last reading
    gap: str = ""  # why some queries may be missing


class LoggedQuery(NamedTuple):
    """Schemas are given as the parts of a table's name that come before its own."""

    text: str
    path: tuple[TableName, ...] = ()  # the schemas that are searched for a table, in order
    elsewhere: frozenset[TableName] | None = frozenset()  # others that the session may have chosen; None for any
    is_cut: bool = False

    def may_choose(self, schema: TableName) -> bool:
        return self.elsewhere is None or schema in self.elsewhere


class QueryLog(Protocol):
    """Its methods block, and raise UnreachableError or UnreadableLogError."""

    def calls(self, after: int, until: int) -> Calls:
        """How often each shape has succeeded. The times are those of the last reading, or 0, and of this one."""

    def queries(self, shapes: Collection[ShapeKey]) -> dict[ShapeKey, LoggedQuery]:
        """A query of each of these shapes, which `calls` has just given."""
