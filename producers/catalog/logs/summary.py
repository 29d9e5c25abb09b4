"""Sums up all of a client's queries as a few statements for each table, which need exactly what the queries do.

So the graph's work depends on the tables that a client uses, and not on how many shapes of query it has. No text of
the log is passed on.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from wakeline.domain.sql import TableName
from wakeline.domain.sql.dialects import quoted, rules_of
from wakeline.domain.sql.results import SqlInsert
from wakeline.producers.catalog.logs.uses import TableUse
from wakeline.producers.catalog.tables import CatalogTable, CatalogTables

# Well within the resolver's limits on one script, and an event's on its datasets.
_MOST_CHARACTERS, _MOST_TABLES = 120_000, 2_000


class Part(NamedTuple):
    """With no SQL, it is not known what the client needs of the inputs."""

    sql: str
    inputs: tuple[TableName, ...]


def summary(uses: Iterable[TableUse], tables: CatalogTables, dialect: str) -> list[Part]:
    by_table: dict[TableName, list[TableUse]] = defaultdict(list)
    for use in uses:
        by_table[use.table].append(use)
    parts: list[Part] = []
    for name, its_uses in sorted(by_table.items()):
        if text := "".join(f"{line};\n" for line in _TableSql(name, tables.get(name), dialect).statements(its_uses)):
            if not parts or len(parts[-1].sql) + len(text) > _MOST_CHARACTERS or len(parts[-1].inputs) >= _MOST_TABLES:
                parts.append(Part("", ()))
            is_read = any(use.reads for use in its_uses)
            parts[-1] = Part(parts[-1].sql + text, parts[-1].inputs + (name,) * is_read)
    unknown = sorted(name for name, its_uses in by_table.items() if any(use.unknown for use in its_uses))
    return parts + [Part("", tuple(unknown[at : at + _MOST_TABLES])) for at in range(0, len(unknown), _MOST_TABLES)]


class _TableSql:
    def __init__(self, name: TableName, table: CatalogTable | None, dialect: str) -> None:
        self._dialect, self._columns = dialect, {column.name for column in table.columns} if table else set()
        self._table = quoted(name, dialect)

    def statements(self, uses: list[TableUse]) -> Iterator[str]:
        table = self._table
        if reading := [use for use in uses if use.reads]:
            star = ["*"] * any(use.star for use in reading)
            columns = self._names({column for use in reading for column in use.needs})
            yield f"SELECT {', '.join([*star, *columns]) or 0} FROM {table}"
        inserts = {insert for use in uses for insert in use.inserts}
        yield from sorted(set(map(self._insert, inserts)))
        if writing := [use for use in uses if use.writes]:
            inserted = {column for insert in inserts for column in insert.columns}
            if columns := self._names({column for use in writing if not use.reads for column in use.needs} - inserted):
                yield f"UPDATE {table} SET {', '.join(f'{column} = 0' for column in columns)}"
            elif not inserts:
                yield f"DELETE FROM {table}"
        if clashes := self._names({column for use in reading for column in use.clashes} - self._columns - {""}):
            others = ", ".join(f"0 AS {column}" for column in clashes)
            yield f"SELECT {', '.join(clashes)} FROM {table}, (SELECT {others}) AS joined"
        if self._columns and any("" in use.clashes for use in reading):
            yield f"SELECT 0 FROM (SELECT * FROM {table} UNION ALL SELECT {_zeros(len(self._columns))}) AS united"

    def _insert(self, insert: SqlInsert) -> str:
        if insert.by_position or not insert.columns:
            count = len(insert.columns) if rules_of(self._dialect).short_inserts else len(self._columns)
            text = f"INSERT INTO {self._table} VALUES ({_zeros(count or 1)})"
        else:
            columns = self._names(insert.columns)
            text = f"INSERT INTO {self._table} ({', '.join(columns)}) VALUES ({_zeros(len(columns))})"
        if insert.conflict_constraint:
            return f"{text} ON CONFLICT ON CONSTRAINT {quoted([insert.conflict_constraint], self._dialect)} DO NOTHING"
        key = ", ".join(self._names(insert.conflict_key))
        return f"{text} ON CONFLICT ({key}) DO NOTHING" if key else text

    def _names(self, columns: Iterable[str]) -> list[str]:
        return [quoted([c] if c in self._columns else c.split("."), self._dialect) for c in sorted(columns)]


def _zeros(count: int) -> str:
    return ", ".join("0" * count)
