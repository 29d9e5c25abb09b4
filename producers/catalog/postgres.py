"""Reads PostgreSQL's own catalogue tables, which need no grant and, unlike the data, are not locked by an ALTER."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import psycopg

from wakeline.domain.sql import TableName, strip_literals
from wakeline.producers.catalog.logs.postgres import PostgresLog
from wakeline.producers.catalog.reader import CatalogReader
from wakeline.producers.catalog.tables import CatalogColumn, CatalogTable, CatalogTables
from wakeline.schemas.columns import Constraint
from wakeline.schemas.errors import UsageError

_CONNECTION = {"application_name": "wakeline", "connect_timeout": 10, "keepalives_idle": 30, "tcp_user_timeout": 60_000}
# These are set for each transaction, since a pooler may share the session. With no search path, views name schemas.
_SETTINGS = """
SELECT set_config('lock_timeout', '10ms', true), set_config('statement_timeout', '60s', true),
  set_config('search_path', '', true), set_config('jit', 'off', true),
  set_config('max_parallel_workers_per_gather', '0', true)"""
# A row's xmin is the transaction that last wrote it, so their sum changes with any row. Taking ages, against that of a
# fixed transaction, costs a third of what a cast through text does.
_WRITTEN = "coalesce(sum(age(xmin)), 0) - count(*) * age('3'::xid)"
_FIRST_USER_OID = 16384
_FINGERPRINT = f"""
SELECT (SELECT {_WRITTEN} FROM pg_attribute WHERE attnum > 0 AND attrelid >= {_FIRST_USER_OID})
    - (SELECT {_WRITTEN} FROM pg_attribute
       WHERE attnum > 0 AND attrelid = ANY(ARRAY(SELECT oid FROM pg_class WHERE relpersistence = 't'))),
  (SELECT {_WRITTEN} FROM pg_class WHERE relpersistence <> 't' AND oid >= {_FIRST_USER_OID}),
  (SELECT sum(xmin::text::bigint) FROM pg_namespace), (SELECT sum(xmin::text::bigint) FROM pg_rewrite),
  (SELECT {_WRITTEN} FROM pg_constraint WHERE oid >= {_FIRST_USER_OID} AND NOT pg_is_other_temp_schema(connamespace))"""
_TABLES = """
SELECT c.oid, n.nspname, c.relname, c.relkind IN ('v', 'm'), c.relispartition,
  concat(a.written, ' ', r.xmin, ' ', k.written)
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
LEFT JOIN (SELECT attrelid, sum(xmin::text::bigint) AS written FROM pg_attribute WHERE attnum > 0 GROUP BY 1) a
  ON a.attrelid = c.oid
LEFT JOIN (SELECT rel, sum(written::text::bigint) AS written
           FROM (SELECT conrelid, xmin FROM pg_constraint
                 UNION ALL SELECT indrelid, xmin FROM pg_index WHERE indisunique) AS rule (rel, written)
           GROUP BY 1) k ON k.rel = c.oid
LEFT JOIN pg_rewrite r ON r.ev_class = c.oid AND r.rulename = '_RETURN'
WHERE c.relkind IN ('r', 'p', 'f', 'v', 'm') AND n.nspname !~ '^pg_' AND n.nspname <> 'information_schema'"""
_COLUMNS = """
SELECT attrelid, attname, format_type(atttypid, atttypmod), attnum, attnotnull, atthasdef OR attidentity <> ''
FROM pg_attribute WHERE attrelid = ANY(%s::oid[]) AND attnum > 0 AND NOT attisdropped ORDER BY attrelid, attnum"""
# A key's included columns come after its own. One on an expression has a 0 among them, and so gets none.
_RULES = """
SELECT rel, kind, name, CASE WHEN 0 = ANY(numbers) THEN '{}' ELSE ARRAY(
  SELECT attname::text FROM pg_attribute WHERE attrelid = rel AND attnum = ANY(numbers) ORDER BY attnum) END
FROM (SELECT conrelid, CASE contype WHEN 'c' THEN 'check' ELSE 'foreign key' END, conname, conkey
      FROM pg_constraint WHERE contype IN ('c', 'f')
      UNION ALL SELECT indrelid, 'unique', relname, (indkey::int2[])[0:indnkeyatts - 1]
      FROM pg_index JOIN pg_class ON oid = indexrelid WHERE indisunique) AS rule (rel, kind, name, numbers)
WHERE rel = ANY(%s::oid[]) ORDER BY rel, kind, name"""


class PostgresReader(CatalogReader):
    """After the first time, it reads only the tables whose catalogue rows were written."""

    errors = (psycopg.Error,)
    _connection: psycopg.Connection[Any]

    def _connect(self) -> None:
        address = self._address
        self._transactions = ""
        self._fingerprint: object = None
        self._rows: dict[TableName, tuple[Any, ...]] = {}
        self._locked_views: set[TableName] = set()
        self._try_again = False
        given = {"host": address.host, "port": address.port, "dbname": address.database}
        given |= {"user": address.user or None, "password": address.password or None}
        options: dict[str, Any] = _CONNECTION | given | address.options | {"client_encoding": "utf8"}
        self._connection = psycopg.connect(autocommit=True, prepare_threshold=None, **options)
        if self._connection.info.server_version < 110000:  # Redshift says that it is 8
            self._connection.close()
            raise UsageError(f"{address} can't be watched: that needs PostgreSQL 11 or later, and Redshift won't do")
        self._connection.read_only = True
        self._connection.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ

    def has_changed(self) -> bool:
        before = self._fingerprint
        with self._explained():
            [(transactions,)] = self._connection.execute("SELECT txid_current_snapshot()::text")
            if transactions != self._transactions:  # otherwise nothing at all has been written
                with self._transaction():
                    [self._fingerprint] = self._connection.execute(_FINGERPRINT)
                self._transactions = transactions
        try_again, self._try_again = self._try_again, False
        return try_again or self._fingerprint != before

    def read(self, known: CatalogTables) -> CatalogTables:
        columns, rules = defaultdict(list), defaultdict(list)
        rows: dict[TableName, tuple[Any, ...]]
        with self._session():
            rows = {(self._address.database, row[1], row[2]): row for row in self._connection.execute(_TABLES)}
            changed = {name for name, row in rows.items() if row != self._rows.get(name) or name not in known}
            wanted = [rows[name][0] for name in changed if not rows[name][4]]
            for oid, *column in self._connection.execute(_COLUMNS, [wanted]).fetchall():
                columns[oid].append(CatalogColumn(*column))
            for oid, kind, rule, its_columns in self._connection.execute(_RULES, [wanted]).fetchall():
                rules[oid].append(Constraint(kind, rule, tuple(its_columns)))
        # A view's text changes when a table or column in it is renamed.
        altered = [name[-1] for name, row in self._rows.items() if row != rows.get(name)]
        self._rows, was_locked, self._locked_views = rows, self._locked_views, set()
        tables = {}
        for name, (oid, _, _, is_view, is_partition, _) in rows.items():
            definition = (known[name].definition or "" if name in known else "") if is_view else None
            if is_view and (name in changed or name in was_locked or any(t in (definition or "") for t in altered)):
                definition = self._definition(name, oid) or definition
            its_columns = tuple(columns[oid]) if name in changed else known[name].columns
            its_rules = tuple(rules[oid]) if name in changed else known[name].rules
            tables[name] = CatalogTable(oid, its_columns, definition, is_partition, its_rules)
        self._try_again = bool(self._locked_views)
        return tables

    def query_log(self) -> PostgresLog:
        return PostgresLog(self._address.database, self._session)

    def _definition(self, name: TableName, oid: int) -> str:
        """A view's query, or nothing while one of its tables is locked."""
        with self._explained():
            try:
                with self._transaction():
                    [(text,)] = self._connection.execute("SELECT pg_get_viewdef(%s::oid)", [oid])
            except (psycopg.errors.LockNotAvailable, psycopg.errors.UndefinedTable, psycopg.errors.InternalError_):
                self._locked_views.add(name)  # or it was dropped a moment ago
                return ""
        return strip_literals(text or "", "postgres")

    @contextmanager
    def _session(self) -> Iterator[psycopg.Connection[Any]]:
        with self._explained(), self._transaction():
            yield self._connection

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        with self._connection.transaction():
            self._connection.execute(_SETTINGS)
            yield
