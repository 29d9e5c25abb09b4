"""Reads the information schema of MySQL or MariaDB, which shows only the tables that the user has some grant on."""

from __future__ import annotations

import os
import re
import time
from collections import defaultdict
from typing import Any

import pymysql
from pymysql.constants import ER

from wakeline.domain.sql import TableName, strip_literals
from wakeline.domain.sql.dialects import quoted
from wakeline.producers.catalog.logs.mysql import MySqlLog
from wakeline.producers.catalog.reader import CatalogReader
from wakeline.producers.catalog.tables import CatalogColumn, CatalogTable, CatalogTables
from wakeline.schemas.columns import Constraint

_COUNTERS = """
SHOW GLOBAL STATUS WHERE Variable_name IN ('Com_alter_table', 'Com_create_table', 'Com_drop_table', 'Com_rename_table',
  'Com_create_view', 'Com_drop_view', 'Com_drop_db', 'Com_grant', 'Com_create_index', 'Com_drop_index')"""
_OF_USERS = "table_schema NOT IN ('information_schema', 'mysql', 'performance_schema', 'sys')"
_HAS_DEFAULT = "coalesce(column_default, 'NULL') <> 'NULL' OR extra REGEXP 'auto_increment|generated'"
_PARTITION, _ESCAPE = re.compile(r"(?i)#p#.*"), re.compile(r"@([0-9a-f]{4})")
_HIDDEN = "is not watched: a grant on it is missing, or it is a broken view"
_GONE = (ER.NO_SUCH_TABLE, ER.BAD_DB_ERROR)
_CLIENT_ERRORS = range(2000, 3000)
_REST_FACTOR = 100  # so that reading with no sign of a change takes 1% of the time


class MySqlReader(CatalogReader):
    errors = (pymysql.MySQLError,)
    options = ("ssl_ca", "ssl_cert", "ssl_key", "ssl_verify_cert", "ssl_verify_identity", "unix_socket")
    _counters: object = None

    def _connect(self) -> None:
        address = self._address
        options: dict[str, Any] = {**address.options}
        self._connection = pymysql.connect(
            host=address.host,
            port=address.port,
            user=address.user or None,
            password=(address.password or os.environ.get("MYSQL_PWD", "")).encode(),
            autocommit=True,
            read_timeout=300,
            **options,
        )
        self._is_mariadb = "mariadb" in self._query("SELECT version()")[0][0].lower()
        self._query(f"SET SESSION lock_wait_timeout = {0 if self._is_mariadb else 1}")  # the least that each allows

    def has_changed(self) -> bool:
        """A counter moves when a statement starts, so the end of a long ALTER is found only by reading again."""
        with self._explained():
            before, self._counters = self._counters, self._query(_COUNTERS)
        return super().has_changed() or self._counters != before

    def read(self, known: CatalogTables) -> CatalogTables:
        started = time.monotonic()
        with self._explained():
            tables = self._visible_tables(known)
            # With grants on some columns only, the others would seem to have been removed.
            in_doubt = set(self._select("COLUMN_PRIVILEGES"))
            in_doubt |= {name for name in known.keys() & tables.keys() if known[name].columns != tables[name].columns}
            for name in in_doubt & tables.keys():
                if tables[name].definition is None and self._error_of(name):
                    self._warn_once(name, _HIDDEN)
                    del tables[name]
            for name in known.keys() - tables.keys():
                if (error := self._error_of(name)) not in _GONE:
                    tables[name] = known[name]
                    if error and error != ER.LOCK_WAIT_TIMEOUT:
                        self._warn_once(name, _HIDDEN)
        self._read_again_at = started + _REST_FACTOR * (time.monotonic() - started)
        return tables

    def query_log(self) -> MySqlLog:
        return MySqlLog(self._query, self._explained)

    def _visible_tables(self, known: CatalogTables) -> CatalogTables:
        columns = defaultdict(list)
        fields = "ordinal_position", "column_name", "column_type", "is_nullable = 'NO'", _HAS_DEFAULT
        for *name, position, column, kind, not_null, has_default in self._select("COLUMNS", *fields):
            columns[tuple(name)].append((position, CatalogColumn(column, kind, 0, bool(not_null), bool(has_default))))
        views = {(schema, name): text for schema, name, text in self._select("VIEWS", "view_definition")}
        ids, rules, tables = self._table_ids(), self._rules(), {}
        for table, found in columns.items():
            definition = None
            if table in views:  # its text is hidden without the grant SHOW VIEW
                earlier = known[table].definition if table in known else ""
                definition = strip_literals(views[table] or "", "mysql") or earlier or ""
            in_order = tuple(column for _, column in sorted(found, key=lambda pair: pair[0]))
            tables[table] = CatalogTable(
                ids.get("/".join(table), 0), in_order, definition, rules=tuple(sorted(rules[table]))
            )
        return tables

    def _rules(self) -> dict[TableName, list[Constraint]]:
        """Unique keys with their columns, and the other constraints by name."""
        keys: dict[tuple[str, str, str], list[str]] = defaultdict(list)
        found: dict[TableName, list[Constraint]] = defaultdict(list)
        for schema, table, key, column, repeats in self._select(
            "STATISTICS", "index_name", "column_name", "non_unique"
        ):
            keys[schema, table, key] += [column] if column and not int(repeats) else []
        for (schema, table, key), columns in keys.items():
            found[schema, table] += [Constraint("unique", key, tuple(sorted(columns)))] if columns else []
        for schema, table, name, kind in self._select("TABLE_CONSTRAINTS", "constraint_name", "constraint_type"):
            found[schema, table] += [Constraint(kind.lower(), name)] if kind in ("CHECK", "FOREIGN KEY") else []
        return found

    def _table_ids(self) -> dict[str, int]:
        """InnoDB's ids by `database/table`, or none without the grant PROCESS."""
        source = "INNODB_SYS_TABLES" if self._is_mariadb else "INNODB_TABLES"
        try:
            rows = self._query(f"SELECT name, table_id FROM information_schema.{source} ORDER BY table_id DESC")
        except pymysql.MySQLError as error:
            _code_of(error)
            return {}
        # A partitioned table has the id of its oldest partition. Names are spelt as their files are.
        return {_ESCAPE.sub(lambda c: chr(int(c[1], 16)), _PARTITION.sub("", name)): number for name, number in rows}

    def _select(self, source: str, *fields: str) -> tuple[Any, ...]:
        database = self._address.database
        listed = ", ".join(("table_schema", "table_name", *fields))
        condition = "table_schema = %s" if database else _OF_USERS
        statement = f"SELECT {listed} FROM information_schema.{source} WHERE {condition}"
        return self._query(statement, (database,) if database else None)

    def _error_of(self, table: TableName) -> int:
        """The server's error code when asked for a table's definition, or 0. It tells missing from forbidden."""
        try:
            self._query(f"SHOW CREATE TABLE {quoted(table, 'mysql')}")
        except pymysql.MySQLError as error:
            return _code_of(error)
        return 0

    def _query(self, statement: str, arguments: tuple[object] | None = None) -> tuple[Any, ...]:
        with self._connection.cursor() as cursor:
            cursor.execute(statement, arguments)
            return tuple(cursor.fetchall())

    def _reason(self, error: Exception) -> str:
        return str(error.args[-1])  # without its code


def _code_of(error: pymysql.MySQLError) -> int:
    """The code of an error that the server sent. Any other, such as a lost connection, is raised again."""
    if isinstance(code := error.args[0], int) and code and code not in _CLIENT_ERRORS:
        return code
    raise error
