"""Reads pg_stat_statements, which counts each role's calls of each shape of query."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection
from contextlib import AbstractContextManager
from typing import Any

import psycopg

from wakeline.producers.catalog.query_log import Calls, LoggedQuery, ShapeKey, UnreadableLogError

_INSTALLED = """
SELECT extnamespace::regnamespace::text, EXISTS (
  SELECT FROM pg_proc WHERE pronamespace = extnamespace AND proname = 'pg_stat_statements_info')
FROM pg_extension WHERE extname = 'pg_stat_statements'"""
_HERE = "dbid = (SELECT oid FROM pg_database WHERE datname = current_database())"
_CALLS = f"""
SELECT 'role ' || rolname, queryid::text, sum(calls)::bigint
FROM {{}}.pg_stat_statements(false) JOIN pg_roles ON oid = userid WHERE {_HERE} AND calls > 0
GROUP BY rolname, queryid"""
_TEXTS = f"""
SELECT rolname, queryid::text, query FROM {{}}.pg_stat_statements(true) JOIN pg_roles ON oid = userid
WHERE {_HERE} AND queryid = ANY(%s::bigint[]) AND query IS NOT NULL"""
# Each role's most particular setting of search_path, whether that is its own, and the schemas that it may use.
_PATHS = """
SELECT rolname, coalesce(path, (SELECT reset_val FROM pg_settings WHERE name = 'search_path' AND source <> 'user'), ''),
  coalesce(setrole <> 0, false),
  ARRAY(SELECT nspname::text FROM pg_namespace n WHERE has_schema_privilege(r.oid, n.oid, 'USAGE'))
FROM pg_roles r LEFT JOIN LATERAL (
  SELECT substr(setting, length('search_path=') + 1) AS path, setrole
  FROM pg_db_role_setting, unnest(setconfig) AS setting
  WHERE setrole IN (0, r.oid) AND setting ^@ 'search_path='
    AND setdatabase IN (0, (SELECT oid FROM pg_database WHERE datname = current_database()))
  ORDER BY setrole = 0, setdatabase = 0 LIMIT 1) AS own ON true
WHERE rolname = ANY(%s)"""
_SCHEMA = re.compile(r'"((?:[^"]|"")*)"|([^\s,]+)')
_HOW_TO_INSTALL = "add it to shared_preload_libraries, and run CREATE EXTENSION pg_stat_statements in this database"

Transaction = Callable[[], AbstractContextManager[psycopg.Connection[Any]]]


class PostgresLog:
    """A QueryLog."""

    def __init__(self, database: str, transaction: Transaction) -> None:
        self._database, self._transaction = database, transaction
        self._schema = ""

    def calls(self, after: int, until: int) -> Calls:
        with self._transaction() as connection:
            if not (installed := connection.execute(_INSTALLED).fetchone()):
                raise UnreadableLogError(f"pg_stat_statements is not installed: {_HOW_TO_INSTALL}")
            self._schema, has_info = installed
            info = f"SELECT dealloc FROM {self._schema}.pg_stat_statements_info()" if has_info else "SELECT 0"
            try:
                rows = connection.execute(_CALLS.format(self._schema)).fetchall()
                [(evictions,)] = connection.execute(info)
            except psycopg.errors.ObjectNotInPrerequisiteState:
                raise UnreadableLogError(f"pg_stat_statements is not loaded: {_HOW_TO_INSTALL}") from None
            except psycopg.errors.InsufficientPrivilege as error:
                raise UnreadableLogError(f"pg_stat_statements can't be read: {error}") from None
        if any(shape is None for _, shape, _ in rows):
            raise UnreadableLogError("other roles' queries are hidden: grant pg_read_all_stats to the watcher's role")
        gap = "pg_stat_statements has overflowed, and dropped its rarest queries: raise pg_stat_statements.max"
        return Calls({(client, shape): calls for client, shape, calls in rows}, True, gap if evictions else "")

    def queries(self, shapes: Collection[ShapeKey]) -> dict[ShapeKey, LoggedQuery]:
        with self._transaction() as connection:
            statement = _TEXTS.format(self._schema.replace("%", "%%"))
            rows = connection.execute(statement, [[int(shape) for _, shape in shapes]]).fetchall()
            roles = connection.execute(_PATHS, [list({role for role, _, _ in rows})]).fetchall()
        sessions = {role: self._session(role, *settings) for role, *settings in roles}
        return {
            (f"role {role}", shape): sessions[role]._replace(text=text)
            for role, shape, text in rows
            if role in sessions
        }

    def _session(self, role: str, setting: str, is_own: bool, usable: list[str]) -> LoggedQuery:
        """The log has no search path. A role that has none of its own may set any when it connects."""
        named = [quoted.replace('""', '"') or bare for quoted, bare in _SCHEMA.findall(setting or '"$user", public')]
        path = [role if schema == "$user" else schema for schema in named]
        others = frozenset((self._database, schema) for schema in usable if not is_own)
        return LoggedQuery("", tuple((self._database, schema) for schema in path if schema in usable), others)
