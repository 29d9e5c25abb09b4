"""Turns what the SQL resolver finds into lineage between datasets, leaving out columns that are not real."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import asdict, replace

from wakeline.domain import sql
from wakeline.domain.lineage.table_names import is_system_table
from wakeline.domain.result_cache import remembered
from wakeline.domain.sql import Code, Outline, Resolution, TableName
from wakeline.domain.sql.names import spelt
from wakeline.schemas.definitions import (
    ColumnEdge,
    ColumnRef,
    DatasetLineage,
    NeedPlace,
    SqlDoubt,
    SqlUsage,
    StarCopy,
    TableInsert,
)
from wakeline.schemas.facts import merge
from wakeline.schemas.limits import NAME_BYTES


class BoundTable(NamedTuple):
    """The dataset that a table of the SQL stands for, and what is known of its columns."""

    dataset: str
    name: str
    columns: tuple[str, ...] | None = None
    certain: bool = False  # the columns were read from the table itself, so it had no others
    former: frozenset[str] = frozenset()  # other columns that it has had at some time
    unique_key: tuple[str, ...] = ()
    required: frozenset[str] | None = frozenset()  # the columns that an INSERT must fill, or None if that is not known


class SqlLineage(NamedTuple):
    usage: SqlUsage
    lineages: dict[str, DatasetLineage]  # of each dataset that the SQL writes
    created: dict[str, tuple[str, ...] | None]  # the columns of each dataset that it creates, if they are known
    is_final: bool  # the schemas of other events can add nothing to it


outline, resolve = remembered(sql.outline), remembered(sql.resolve)


def tables_of(found: Outline) -> list[TableName]:
    return sorted({*found.reads, *found.writes, *found.drops, *(name for pair in found.renames for name in pair)})


def sql_lineage(
    code: Code,
    dialect: str,
    fitting: Mapping[TableName, Sequence[str]],
    bound: Callable[[str], BoundTable],
    outputs: Collection[str] = (),
    ran: bool = False,
) -> SqlLineage:
    """Bind a script's tables to datasets, and resolve it. Every column edge and need of a run comes from here.

    `fitting` has the datasets that each table can be, and `bound` says what the caller knows of one. A bare query
    becomes its run's only output. `ran` says that it succeeded, which shows that the columns it names exist.
    """
    tables = {name: bound(datasets[0]) for name, datasets in fitting.items() if len(datasets) == 1}
    target = None
    if len(outputs) == 1 and outline(code, dialect).is_query:
        (output,) = outputs  # the query may already read it under some name
        target = next((name for name, table in tables.items() if table.dataset == output), (output,))
        tables[target] = bound(output)
    schemas = {name: table.columns for name, table in sorted(tables.items())}
    found = _Translator(resolve(code, dialect, schemas, target), tables, ran).translate()
    return found if isinstance(code, str) else found._replace(usage=replace(found.usage, python=True))


def united(found: Sequence[SqlLineage]) -> SqlLineage:
    """What several scripts of one job do together. The first says what columns the created tables have."""
    usage, lineages = found[0].usage, dict(found[0].lineages)
    for other in found[1:]:
        usage = SqlUsage(**merge(asdict(usage), asdict(other.usage)))
        for target, lineage in other.lineages.items():
            lineages[target] = DatasetLineage(**merge(asdict(lineages.get(target, lineage)), asdict(lineage)))
    return SqlLineage(usage, lineages, found[0].created, all(each.is_final for each in found))


class _Translator:
    def __init__(self, found: Resolution, tables: Mapping[TableName, BoundTable], ran: bool) -> None:
        self._found, self._tables, self._ran = found, tables, ran
        self._required: set[ColumnRef] = set()
        self._doubts = [
            SqlDoubt(tables[table].dataset if table else "", column, reason)
            for table, column, reason in found.doubts
            if not table or table in tables
        ]
        self._spellings = {
            name: {column.lower(): column for column in (*sorted(table.former), *(table.columns or ()))}
            | {column: column for column in table.columns or ()}
            for name, table in tables.items()
        }

    def translate(self) -> SqlLineage:
        found, tables = self._found, self._tables
        edges: dict[str, set[ColumnEdge]] = defaultdict(set)
        copies = {
            StarCopy(tables[source].dataset, "", tables[target].dataset, "")
            for source, target in found.star_tables
            if source in tables and target in tables
        }
        for source_table, source_column, target_table, target_column, direct, starred in found.edges:
            source, target = self._column(source_table, source_column), self._column(target_table, target_column)
            if source and target:
                edges[target.dataset].add(ColumnEdge(source.dataset, source.column, target.column, direct, False))
                implied = source.column == target.column and StarCopy(source.dataset, "", target.dataset, "") in copies
                if starred and direct and target_table not in found.created:
                    self._insert_if_there(source, tables[target_table], target.column)
                elif starred and direct and not implied:
                    copies.add(StarCopy(source.dataset, source.column, target.dataset, target.column))
        lineages, fed_by = {}, defaultdict(set)
        for source_table, target_table in found.table_edges:
            if target_table in tables and self._datasets([source_table]) != self._datasets([target_table]):
                fed_by[tables[target_table].dataset].add(source_table)
        for dataset in self._datasets(found.writes):
            sources = {edge.dataset for edge in edges[dataset]} | {c.dataset for c in copies if c.target == dataset}
            sources.update(self._datasets(fed_by[dataset]))
            lineages[dataset] = DatasetLineage(dataset, tuple(sorted(sources)), tuple(sorted(edges[dataset])))
        clashes = [*found.breaks_on_addition, *((table, "") for table in found.breaks_on_any_addition)]
        unbound = (name for name in {*found.reads, *found.writes} - tables.keys() if not is_system_table(name))
        places = ((self._column(*need), at) for need, at in found.places.items() if at)
        usage = SqlUsage(
            resolver=sql.VERSION,
            reads=self._datasets(found.reads),
            writes=self._datasets(found.writes),
            creates=self._datasets(found.created),
            needs=tuple(sorted(self._needs(lineages))),
            copies=tuple(sorted(copies)),
            clashes=tuple(sorted({ColumnRef(tables[t].dataset, column) for t, column in clashes if t in tables})),
            doubts=tuple(self._doubts),
            inserts=tuple(
                TableInsert(table.dataset, tuple(map(str.lower, i.columns)), i.conflict_key, i.conflict_constraint)
                for i in found.inserts
                if (table := tables.get(i.table))
            ),
            problems=tuple(sorted({*map(no_dataset, unbound), *(doubt.reason for doubt in found.doubts)})[:10]),
            containers=tuple(
                sorted(self._columns(found.containers) - self._columns(set(found.needs) - set(found.containers)))
            ),
            emptied=self._datasets(found.emptied),
            edited=self._datasets(found.edited),
            views=self._datasets(found.views),
            fixed_views=self._datasets(name for name, is_fixed in found.views.items() if is_fixed),
            places=tuple(sorted({NeedPlace(need.dataset, need.column, at) for need, at in places if need})),
        )
        created = {
            tables[name].dataset: columns and tuple(dict.fromkeys(self._spelling(name, column) for column in columns))
            for name, columns in found.created.items()
            if name in tables
        }
        # SQL that names a missing column is about to fail, and an alert has to know what it needed.
        return SqlLineage(usage, lineages, created, all(t.certain for t in tables.values()) and not found.missing)

    def _insert_if_there(self, source: ColumnRef, table: BoundTable, column: str) -> None:
        """Rows that are inserted by name can do without a column, unless their table requires it."""
        if table.required is None:
            reason = f"It inserts the column into {table.name}, which may require it."
            self._doubts.append(SqlDoubt(source.dataset, source.column, reason))
        elif column in table.required:
            self._required.add(source)

    def _needs(self, lineages: Mapping[str, DatasetLineage]) -> set[ColumnRef]:
        needs = self._columns(self._found.needs) | self._required
        for name, table in self._tables.items():
            if table.unique_key and table.dataset in lineages:
                # dbt writes an incremental model's column list afresh at each run, so it needs only its key.
                read = {ColumnRef(edge.dataset, edge.column) for edge in lineages[table.dataset].edges}
                needs = {need for need in needs if need.dataset != table.dataset or need in read}
                needs.update(filter(None, (self._column(name, key) for key in table.unique_key if key.isidentifier())))
        return needs

    def _columns(self, pairs: Iterable[tuple[TableName, str]]) -> set[ColumnRef]:
        return {column for pair in pairs if (column := self._column(*pair))}

    def _column(self, name: TableName, column: str) -> ColumnRef | None:
        """None unless the column is real. An empty name, for the whole table, always is."""
        if (table := self._tables.get(name)) is None or len(column.encode()) > NAME_BYTES:
            return None
        real = not column or column.lower() in self._spellings[name] or (self._ran and not table.certain)
        if not real and "." in column:  # a field of a column whose schema doesn't list its fields
            return self._column(name, column.rpartition(".")[0])
        return ColumnRef(table.dataset, self._spelling(name, column)) if real else None

    def _spelling(self, name: TableName, column: str) -> str:
        """The schema's spelling. Failing that, a table that is named in lower case has its columns in lower case."""
        known = self._spellings[name]
        fallback = column.lower() if column.isupper() and self._tables[name].name.islower() else column
        return known.get(column) or known.get(column.lower(), fallback)

    def _datasets(self, names: Iterable[TableName]) -> tuple[str, ...]:
        return tuple(sorted({self._tables[name].dataset for name in names if name in self._tables}))


def no_dataset(table: TableName) -> str:
    return f"No dataset is known as {spelt(table)}."


def sources_of(target: str, inputs: Iterable[str], found: SqlLineage) -> set[str] | None:
    """The inputs that feed one of a script's outputs, or None if the script is not understood well enough to tell."""
    usage = found.usage
    if target not in found.lineages:
        return None
    if usage.python:  # what it read and kept out of every output was only looked at
        understood, explained = all(doubt.dataset or doubt.column for doubt in usage.doubts), set(usage.reads)
    else:
        understood = not usage.problems
        explained = {source for lineage in found.lineages.values() for source in lineage.sources}
    return set(inputs) - explained | set(found.lineages[target].sources) if understood else None
