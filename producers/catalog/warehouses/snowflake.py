"""Reads one database of Snowflake with SHOW, which needs no running warehouse."""

from __future__ import annotations

import json
import os
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import snowflake.connector
from msgspec.structs import replace
from snowflake.connector import DictCursor, errors

from wakeline.common.logs import keep_secret
from wakeline.domain.sql import TableName, strip_literals
from wakeline.domain.sql.dialects import quoted
from wakeline.producers.catalog.query_log import LoggedQuery, UnreadableLogError
from wakeline.producers.catalog.tables import CatalogColumn, CatalogTable, CatalogTables
from wakeline.producers.catalog.warehouses.history import HistoryLog
from wakeline.producers.catalog.warehouses.reader import HiddenError, WarehouseReader
from wakeline.schemas.events import Json
from wakeline.schemas.times import SECOND, to_datetime

MOST_ROWS = 10_000  # SHOW stops there without a word, or else fails
_NOT_FOUND, _TOO_MANY_ROWS = 2003, 90153
_LONGEST_TEXT, _DELAY = 100_000, 45 * 60 * SECOND
_HISTORY = """
SELECT role_name, database_name, schema_name, any_value(query_text) AS text, count(*) AS calls
FROM snowflake.account_usage.query_history
WHERE end_time >= %s::timestamp_tz AND end_time < %s::timestamp_tz AND upper(execution_status) = 'SUCCESS'
GROUP BY role_name, database_name, schema_name, coalesce(query_parameterized_hash, query_text)"""


class Reader(WarehouseReader):
    errors = (errors.Error,)
    _connection: snowflake.connector.SnowflakeConnection

    def query_log(self) -> HistoryLog:
        return HistoryLog(self._executions, "snowflake", _DELAY, self._explained)

    def _connect(self) -> None:
        address = self._address
        keep_secret([password := address.password or os.environ.get("SNOWFLAKE_PASSWORD", "")])
        given: dict[str, Any] = {"account": address.host, "user": address.user, "password": password}
        # Otherwise it probes every cloud's metadata address, only to tell Snowflake where it runs.
        given |= {"platform_detection_timeout_seconds": 0.0, "login_timeout": 30, "network_timeout": 300}
        self._connection = snowflake.connector.connect(**given | address.options)
        self._too_large: set[tuple[str, TableName]] = set()

    def _list(self) -> CatalogTables:
        database, columns = (self._address.database,), defaultdict(list)
        for row in self._columns(database):
            columns[(*database, row["schema_name"], row["table_name"])].append(_column(row))
        views = {(*database, row["schema_name"], row["name"]): row["text"] for row in self._views(database)}
        return {
            name: CatalogTable(0, tuple(its), strip_literals(views[name] or "", "snowflake") if name in views else None)
            for name, its in columns.items()
        }

    def _describe(self, name: TableName, like: CatalogTable) -> CatalogTable | None:
        try:
            columns = tuple(map(_column, self._show("COLUMNS", name)))
        except errors.ProgrammingError as error:
            if error.errno == _NOT_FOUND and "expansion of view" not in str(error):
                return None
            raise HiddenError(error.raw_msg) from None
        return replace(like, columns=columns) if columns else None

    def _columns(self, scope: TableName) -> Iterator[Json]:
        if (rows := self._whole("COLUMNS", scope)) is not None:
            yield from rows
        elif len(scope) == 1:
            yield from (row for schema in self._schemas(scope) for row in self._columns(schema))
        else:
            for table in filter(self._is_wanted, ((*scope, row["name"]) for row in self._pages("OBJECTS", scope))):
                try:
                    yield from self._show("COLUMNS", table)
                except errors.ProgrammingError:  # it has just been dropped, or is a broken view
                    continue

    def _views(self, database: TableName) -> list[Json]:
        if (rows := self._whole("VIEWS", database)) is not None:
            return rows
        return [row for schema in self._schemas(database) for row in self._pages("VIEWS", schema)]

    def _schemas(self, database: TableName) -> list[TableName]:
        names = (row["name"] for row in self._pages("SCHEMAS", database))
        return [(*database, name) for name in names if name != "INFORMATION_SCHEMA"]

    def _whole(self, what: str, scope: TableName) -> list[Json] | None:
        """All the rows of a SHOW, or None if they are too many for one answer."""
        if (what, scope) not in self._too_large:
            try:
                if len(rows := self._show(what, scope)) < MOST_ROWS:
                    return rows
            except errors.ProgrammingError as error:
                if error.errno != _TOO_MANY_ROWS:
                    raise
            self._too_large.add((what, scope))
        return None

    def _pages(self, what: str, scope: TableName) -> Iterator[Json]:
        yield from (rows := self._show(what, scope, f" LIMIT {MOST_ROWS}"))
        while len(rows) >= MOST_ROWS:
            last = rows[-1]["name"].replace("\\", "\\\\").replace("'", "''")
            yield from (rows := self._show(what, scope, f" LIMIT {MOST_ROWS} FROM '{last}'"))

    def _show(self, what: str, scope: TableName, rest: str = "") -> list[Json]:
        kind = ("DATABASE", "SCHEMA", "TABLE")[len(scope) - 1]
        return self._rows(f"SHOW {what} IN {kind} {quoted(scope, 'snowflake')}{rest}")

    def _rows(self, statement: str, *arguments: str) -> list[Json]:
        with self._connection.cursor(DictCursor) as cursor:
            cursor.execute(statement, arguments or None)
            return cursor.fetchall()

    def _executions(self, first: int, last: int) -> Iterator[tuple[str, LoggedQuery, int]]:
        try:
            rows = self._rows(_HISTORY, to_datetime(first).isoformat(), to_datetime(last).isoformat())
        except errors.ProgrammingError as error:
            advice = "it needs a warehouse, and the database role SNOWFLAKE.GOVERNANCE_VIEWER"
            raise UnreadableLogError(f"{advice}: {' '.join(str(error.raw_msg).split())}") from None
        for role, database, schema, text, calls in (row.values() for row in rows):
            path = ((database, schema or "PUBLIC"), (database, "PUBLIC")) if database else ()
            yield f"role {role}", LoggedQuery(text or "", path, is_cut=len(text or "") >= _LONGEST_TEXT), calls


def _column(row: Json) -> CatalogColumn:
    """The type is spelt as DESCRIBE has it."""
    kind = json.loads(row["data_type"])
    name = {"FIXED": "NUMBER", "TEXT": "VARCHAR", "REAL": "FLOAT"}.get(kind["type"], kind["type"])
    sizes = {"NUMBER": ("precision", "scale"), "VARCHAR": ("length",), "BINARY": ("length",)}
    size = ",".join(str(kind[key]) for key in sizes.get(name, ("scale",) * name.startswith("TIME")) if key in kind)
    not_null = str(row["null?"]).lower() != "true"
    has_default = any(row.get(key) for key in ("default", "autoincrement", "expression"))
    return CatalogColumn(row["column_name"], f"{name}({size})" if size else name, 0, not_null, has_default)
