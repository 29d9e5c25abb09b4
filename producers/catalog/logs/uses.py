"""Works out what one logged query does with the tables of a catalogue."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace
from xxhash import xxh3_64_hexdigest

from wakeline.domain import sql
from wakeline.domain.lineage.table_names import is_system_table, last_part, matching
from wakeline.domain.sql import Resolution, TableName
from wakeline.domain.sql.dialects import rules_of
from wakeline.domain.sql.results import SqlInsert
from wakeline.domain.sql.script import UNSEEN_READER
from wakeline.domain.sql.statements import split
from wakeline.producers.catalog.query_log import LoggedQuery
from wakeline.producers.catalog.tables import CatalogTables, column_names
from wakeline.schemas.alerts import Name

OF_DBT = "dbt"
"""The fingerprint of the statements that dbt wraps around its models and tests."""

_WRAPPER = re.compile(
    r"(?is)\A\s*(?:declare\s.{0,200}?\bcursor\b.{0,40}?\bfor|(?:prepare|create(?:\s+\w+){0,4}?\s+table)\s.{0,500}?\bas)\b"
)
_USES_ROWS = re.compile(r"(?i)[\s(]*(?:select|with|table|insert|replace|update|delete|merge|copy|load)\b")
# As pg_dump and mysqldump read a table. They list its columns afresh each time.
_LIKE_A_BACKUP = re.compile(r"COPY \S.* \(.*\) TO stdout;?|SELECT SQL_NO_CACHE (?:\*|`[^`]*`| , )+ FROM `[^`]*`")
_WORD = re.compile(r"[^\W\d][\w$]*")
# Logs replace these, or spell them in their own way.
_UNSTABLE_WORDS = frozenset({"true", "false", "null", "as", "now", "curdate", "current_date", "current_timestamp"})


class TableUse(Struct, frozen=True, omit_defaults=True, gc=False):
    table: TableName
    id: int = 0
    reads: bool = False
    writes: bool = False
    needs: dict[str, int] = {}  # each column's number
    star: bool = False
    unknown: bool = False  # it may need any column
    clashes: tuple[str, ...] = ()  # it fails if such a column is added; an empty name stands for any
    inserts: tuple[SqlInsert, ...] = ()


class QueryUses(NamedTuple):
    tables: tuple[TableUse, ...] = ()
    fingerprint: str = ""
    lacking: tuple[str, ...] = ()  # the tables that it names and the catalogue doesn't have


def fingerprint(statement: str) -> str:
    """Equal for a job's statement, with its literals stripped, and the same statement as a log has it."""
    if "__dbt_" in (statement := statement.lower()) or "dbt_internal_" in statement:
        return OF_DBT
    words = _WORD.findall(_WRAPPER.sub("", statement))
    return xxh3_64_hexdigest(" ".join(word for word in words if word not in _UNSTABLE_WORDS).encode())


class QueryResolver:
    """Serves one reading of a catalogue."""

    def __init__(self, tables: CatalogTables, dialect: str) -> None:
        self.tables, self._dialect = tables, dialect
        self._by_id = {table.id: name for name, table in tables.items() if table.id}
        self.named: dict[str, list[tuple[TableName, Name]]] = defaultdict(list)
        for name in (name for name in tables if not is_system_table(name)):
            self.named[last_part(name)].append((name, Name("", ".".join(name))))

    def resolve(self, query: LoggedQuery) -> QueryUses:
        whole = sql.strip_literals(query.text, self._dialect)
        statements = [_WRAPPER.sub("", each) for each in split(whole, rules_of(self._dialect)) if each]
        if not any(map(_USES_ROWS.match, statements)):
            return QueryUses()
        text = statements[0] if len(statements) == 1 else whole
        script = sql.outline(text, self._dialect)
        if query.is_cut or script.problems:
            words = set(_WORD.findall(text.lower())).union(word for word, _ in script.unread_words)
            named = {name for word in words for name, _ in self.named.get(word, ())}
            named = {n for n in named if n[:-1] in query.path or query.may_choose(n[:-1]) or n[-2].lower() in words}
            return QueryUses(tuple(TableUse(name, unknown=True) for name in sorted(named)), fingerprint(whole))
        fitting = {name: self._tables_for(name, query) for name in (*script.reads, *script.writes)}
        bound = {name: meant for name, (meant, _) in fitting.items() if meant}
        found = sql.resolve(text, self._dialect, {name: column_names(self.tables[bound[name]]) for name in bound})
        uses = [self._use(name, table, found) for name, table in bound.items()]
        if _LIKE_A_BACKUP.fullmatch(text) and all(map(self._takes_all, uses)):
            return QueryUses()
        uses += [TableUse(table, unknown=True) for _, possible in fitting.values() for table in possible]
        lacking = {last_part(name) for name in fitting if not is_system_table(name)}.difference(self.named)
        return QueryUses(tuple(uses), fingerprint(whole), tuple(sorted(lacking)))

    def after_renames(self, use: TableUse) -> TableUse:
        """PostgreSQL counts a query under the first text that it saw, so its names may no longer be the real ones."""
        name = use.table if use.table in self.tables else self._by_id.get(use.id)
        if name is None or not use.id or (table := self.tables[name]).id != use.id:
            return use
        present = {column.number: column.name for column in table.columns if column.number}
        new = {
            old: present[number]
            for old, number in use.needs.items()
            if old not in present.values() and number in present
        }
        if name == use.table and not new:
            return use

        def renamed(columns: tuple[str, ...]) -> tuple[str, ...]:
            return tuple(new.get(column, column) for column in columns)

        inserts = (i._replace(columns=renamed(i.columns), conflict_key=renamed(i.conflict_key)) for i in use.inserts)
        needs = {new.get(column, column): number for column, number in use.needs.items()}
        return replace(use, table=name, needs=needs, inserts=tuple(inserts))

    def _tables_for(self, name: TableName, query: LoggedQuery) -> tuple[TableName | None, list[TableName]]:
        """The table that a name means, and the others that it may mean."""
        named = self.named.get(last_part(name), [])
        fitting = [named[int(at)][0] for at in matching(name, ((str(at), each[1]) for at, each in enumerate(named)))]
        if not fitting or len(name) >= len(fitting[0]):
            return (fitting[0], []) if len(fitting) == 1 else (None, fitting)
        left_out = len(fitting[0]) - len(name)
        first = next(
            (table for schema in query.path for table in fitting if table[:left_out] == schema[:left_out]), None
        )
        others = [table for table in fitting if table != first and query.may_choose(table[:-1])]
        if first is None and not others:  # it ran, so its session may have left the path for another schema here
            return None, [table for table in fitting if any(table[0] == schema[0] for schema in query.path)]
        return (others[0], []) if first is None and len(others) == 1 else (first, others)

    def _takes_all(self, use: TableUse) -> bool:
        """Whether a query reads every column. It may skip those with defaults, as a backup skips generated ones."""
        return use.star or all(c.name in use.needs or c.has_default for c in self.tables[use.table].columns)

    def _use(self, name: TableName, table: TableName, found: Resolution) -> TableUse:
        numbers = {column.name: column.number for column in self.tables[table].columns}
        missing = set(_of(name, found.missing))
        reasons = {doubt.reason for doubt in found.doubts if doubt.table in ((), name)}
        return TableUse(
            table,
            self.tables[table].id,
            reads=name in found.reads,
            writes=name in found.writes,
            needs={c: numbers.get(c, 0) for c in _of(name, found.needs) if c and (name, c) not in found.containers},
            star=UNSEEN_READER in reasons,
            unknown=bool(missing or reasons - {UNSEEN_READER}),  # a missing column has since been renamed
            clashes=("",) if name in found.breaks_on_any_addition else tuple(_of(name, found.breaks_on_addition)),
            inserts=tuple(insert._replace(table=()) for insert in found.inserts if insert.table == name),
        )


def _of(table: TableName, columns: tuple[tuple[TableName, str], ...]) -> Iterator[str]:
    return (column for holder, column in columns if holder == table)
