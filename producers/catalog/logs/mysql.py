"""Reads the statement digests of MySQL or MariaDB. They name no user, so a client is a default schema."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection
from contextlib import AbstractContextManager
from typing import Any

import pymysql
from pymysql.constants import ER

from wakeline.producers.catalog.query_log import Calls, LoggedQuery, ShapeKey, UnreadableLogError

_DIGESTS = "performance_schema.events_statements_summary_by_digest"
_SETTINGS = "SELECT @@performance_schema, least(@@max_digest_length, @@performance_schema_max_digest_length)"
_LONGEST_NAME = 70
_NAME = re.compile(r"(`[^`]*`)")
# A digest shortens lists of values, and spells each keyword in one way, also where it is a column's name.
_AS_SQL = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"/\* , \.\.\. \*/|\(_charset\)|\bSQL_TSI_", ""),
        (r"\.\.\.", "?"),
        (r"\bDISTINCTROW\b", "DISTINCT"),
        (r"\b(NOW|CURDATE|CURTIME)\b(?! \()", r"\1 ( )"),
        (r"\bSYSTEM_USER\b(?! \()", "`user`"),
    )
]


class MySqlLog:
    """A QueryLog."""

    def __init__(
        self, query: Callable[..., tuple[Any, ...]], explained: Callable[[], AbstractContextManager[None]]
    ) -> None:
        self._query, self._explained = query, explained
        self._longest = 0

    def calls(self, after: int, until: int) -> Calls:
        with self._explained():
            [(is_on, self._longest)] = self._query(_SETTINGS)
            if not is_on:
                raise UnreadableLogError("the performance schema is off: start the server with performance_schema=ON")
            try:
                rows = self._query(f"SELECT schema_name, digest, count_star - sum_errors FROM {_DIGESTS}")
            except pymysql.MySQLError as error:
                if error.args[0] not in (ER.TABLEACCESS_DENIED_ERROR, ER.COLUMNACCESS_DENIED_ERROR):
                    raise
                raise UnreadableLogError(f"the digests are hidden: grant SELECT on {_DIGESTS}") from None
        if not rows:  # this reader's own statements would be there
            raise UnreadableLogError("no digests are kept: enable the consumer statements_digest")
        counts = {(_client(schema), digest): int(calls) for schema, digest, calls in rows if digest and calls}
        gap = "the table of digests is full, so new queries are missed: raise performance_schema_digests_size"
        return Calls(counts, True, "" if all(digest for _, digest, _ in rows) else gap)

    def queries(self, shapes: Collection[ShapeKey]) -> dict[ShapeKey, LoggedQuery]:
        with self._explained():
            statement = f"SELECT schema_name, digest, digest_text FROM {_DIGESTS} WHERE digest IN %s"
            rows = self._query(statement, ([digest for _, digest in shapes],))
        return {(_client(schema), digest): self._logged(schema, text or "") for schema, digest, text in rows}

    def _logged(self, schema: str | None, text: str) -> LoggedQuery:
        parts = _NAME.split(text)
        # The cut is not always marked. The server keeps two bytes for a word or sign, and four more than a name has.
        size = sum(2 * len(part.split()) for part in parts[::2]) + sum(2 + len(name.encode()) for name in parts[1::2])
        is_cut = size > self._longest - _LONGEST_NAME or re.search(r"(?<!,) \.\.\.\s*$", text) is not None
        for pattern, replacement in _AS_SQL:
            parts[::2] = [pattern.sub(replacement, part) for part in parts[::2]]
        return LoggedQuery("".join(parts), ((schema,),) if schema else (), is_cut=is_cut)


def _client(schema: str | None) -> str:
    return f"schema {schema}" if schema else "no schema"
