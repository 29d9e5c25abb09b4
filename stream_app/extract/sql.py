"""Corrects an event's datasets and column lineage by its SQL, as far as the event's own schemas allow.

What needs schemas from other events is left to the graph sink, since it must not depend on the order of arrival.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

from wakeline.domain.lineage.from_sql import BoundTable, SqlLineage, outline, sources_of, sql_lineage, tables_of
from wakeline.domain.lineage.table_names import bind, full_name, last_part, parts_of
from wakeline.domain.names.datasets import is_path
from wakeline.domain.sql import Outline, TableName, dialect_of
from wakeline.schemas.alerts import Name
from wakeline.schemas.definitions import LINEAGE, SCHEMA, SQL, SQL_USAGE, ColumnEdge, DatasetLineage, Definition
from wakeline.stream_app.extract.access import EventContext
from wakeline.stream_app.extract.column_lineage import ParsedLineage, united
from wakeline.stream_app.extract.dataset import EventDatasets, ParsedDataset
from wakeline.stream_app.extract.naming import CanonicalName, Namer


def corrected_by_sql(sql: Definition, listed: EventDatasets, context: EventContext, namer: Namer) -> EventDatasets:
    return _EventSql(sql, listed.inputs, listed.outputs, context, namer).corrections()


class _EventSql:
    """One event's SQL, with its tables matched to datasets."""

    def __init__(
        self,
        sql: Definition,
        inputs: Sequence[ParsedDataset],
        outputs: Sequence[ParsedDataset],
        context: EventContext,
        namer: Namer,
    ) -> None:
        self._inputs, self._outputs, self._context, self._namer = inputs, outputs, context, namer
        self._trust = context.source.column_lineage
        self._ran = (context.phase == "COMPLETE" or context.streaming) and not context.source.sums_up_queries
        self._in_database = [parsed.name for parsed in (*inputs, *outputs) if not is_path(parsed.name.namespace)]
        self._text = sql.open(SQL).text
        self._dialect = dialect_of(
            sql.open(SQL).dialect, min((name.namespace for name in self._in_database), default="")
        )
        self._outline: Outline = outline(self._text, self._dialect)
        self._names = {parsed.name.id: parsed.name for parsed in (*inputs, *outputs)}
        self._fresh = {
            p.name.id for side in (False, True) for p in (inputs, outputs)[side] if context.is_fresh(p, side)
        }
        self._described = {p.name.id: p for p in (*inputs, *outputs) if p.typed or context.is_fresh(p, p in outputs)}
        self._fitting = self._find_tables()

    def corrections(self) -> EventDatasets:
        inputs = [parsed for parsed in self._inputs if not self._is_local(parsed)]
        # A dbt model often has a CTE of its own name.
        outputs = [parsed for parsed in self._outputs if self._outline.is_query or not self._is_local(parsed)]
        written = {parsed.name.id for parsed in outputs}
        found = sql_lineage(self._text, self._dialect, self._fitting, self._bound, written, self._ran)
        if self._trust != "planned":
            read = {parsed.name.id for parsed in inputs}
            if self._trust == "guessed" and found.usage.writes and not self._outline.problems:
                only_read = set(found.usage.reads) - {
                    *found.usage.writes,
                    *self._datasets(self._outline.drops),
                    *self._renames(),
                }
                inputs += [replace(p, lineage=None) for p in outputs if p.name.id in only_read - read]
                outputs, read = (
                    [parsed for parsed in outputs if parsed.name.id not in only_read],
                    read | (only_read & written),
                )
            inputs += [ParsedDataset(self._names[dataset]) for dataset in found.usage.reads if dataset not in read]
            if self._ran:
                changed = {*found.usage.writes, *self._datasets(self._outline.drops), *self._renames()}
                outputs += [ParsedDataset(self._names[dataset]) for dataset in sorted(changed - written)]
            sources = [parsed.name.id for parsed in inputs]
            outputs = [self._with_lifecycle(self._with_lineage(parsed, found, sources)) for parsed in outputs]
        elif not found.usage.problems:
            outputs = [self._with_gaps_filled(parsed, found) for parsed in outputs]
        if self._ran and not self._outline.is_query:
            outputs = [replace(p, recreated=True) if p.name.id in found.usage.creates else p for p in outputs]
        is_bound = all(len(datasets) == 1 for datasets in self._fitting.values()) and not self._outline.unread_words
        usage = Definition.of(SQL_USAGE, found.usage) if is_bound and found.is_final else None
        return EventDatasets(inputs, outputs, usage)

    def _find_tables(self) -> dict[TableName, list[str]]:
        names: dict[str, list[Name]] = {}
        for parsed in (*self._inputs, *self._outputs):
            all_names = (parsed.name, *(parsed.symlinks or ()))
            names.setdefault(parsed.name.id, []).extend(Name(name.namespace, name.name) for name in all_names)
        fitting = bind(tables_of(self._outline), names)
        for table, datasets in fitting.items():
            if not datasets and (name := self._qualify(table)):
                datasets.append(self._names.setdefault(name.id, name).id)
        return fitting

    def _qualify(self, table: TableName) -> CanonicalName | None:
        """Name a table that the producer left out. One with no schema is left to the graph sink, to look it up."""
        beside = [Name(name.namespace, name.name) for name in self._in_database]
        name = full_name(table, beside) if self._ran and self._trust == "guessed" and len(table) > 1 else None
        return self._namer.dataset(name.namespace, name.name) if name else None

    def _bound(self, dataset: str) -> BoundTable:
        parsed = self._described.get(dataset)
        columns = tuple(c.name for c in parsed.schema.open(SCHEMA).columns) if parsed and parsed.schema else None
        key = next((output.unique_key for output in self._outputs if output.name.id == dataset), ())
        return BoundTable(dataset, self._names[dataset].name, columns, dataset in self._fresh, unique_key=key)

    def _is_local(self, parsed: ParsedDataset) -> bool:
        """Whether it is really a CTE, an alias, a temporary table or an ephemeral dbt model."""
        name = last_part(parts_of(parsed.name.name))
        local = {name, f"__dbt__cte__{name}"} & set(self._outline.local_names)
        return bool(local) and not parsed.typed and not is_path(parsed.name.namespace)

    def _with_lineage(self, output: ParsedDataset, found: SqlLineage, inputs: Sequence[str]) -> ParsedDataset:
        theirs, ours = output.lineage, found.lineages.get(output.name.id)
        if theirs and theirs.explicit:
            return output
        names = self._names | {name.id: name for name in (theirs.sources if theirs else ())}
        from_sql = self._trust == "guessed" or not theirs
        edges = set(ours.edges if ours and from_sql else ())
        if theirs and (self._trust != "guessed" or self._outline.problems):
            reported = theirs.definition.open(LINEAGE).edges
            edges.update(edge for edge in reported if self._is_real(edge, names[edge.dataset], output.name.id))
        elif not (theirs or ours):
            return output
        sources = {edge.dataset for edge in edges} | set(ours.sources if ours else ())
        own = sources_of(output.name.id, inputs, found) if len(found.lineages) > 1 else None
        sources, complete = sources.union(own or ()), own is not None
        lineage = DatasetLineage(output.name.id, tuple(sorted(sources)), tuple(sorted(edges)))
        named = tuple(names[source] for source in lineage.sources)
        return replace(output, lineage=ParsedLineage(Definition.of(LINEAGE, lineage), named, False, from_sql, complete))

    def _with_gaps_filled(self, output: ParsedDataset, found: SqlLineage) -> ParsedDataset:
        """An engine's own lineage is kept, but it may give no source for a column, as Trino does after UNNEST."""
        theirs, ours = output.lineage, found.lineages.get(output.name.id)
        if not (theirs and ours) or theirs.explicit:
            return output
        reported = theirs.definition.open(LINEAGE).edges
        fed = {edge.target.lower().partition(".")[0] for edge in reported}
        if not (
            more := [edge for edge in ours.edges if edge.direct and edge.target.lower().partition(".")[0] not in fed]
        ):
            return output
        sources = tuple(sorted({edge.dataset for edge in more}))
        lineage = Definition.of(LINEAGE, DatasetLineage(output.name.id, sources, tuple(more)))
        return replace(
            output, lineage=united(theirs, ParsedLineage(lineage, tuple(map(self._names.__getitem__, sources)), False))
        )

    def _is_real(self, edge: ColumnEdge, source: CanonicalName, target: str) -> bool:
        """Whether both ends of an edge that the producer reported can exist."""
        if source.id not in self._described and self._is_local(ParsedDataset(source)):
            return False
        ends = (self._bound(d).columns if d in self._fresh else None for d in (source.id, target))
        return all(
            not column or columns is None or column.lower().partition(".")[0] in map(str.lower, columns)
            for column, columns in zip((edge.column, edge.target), ends, strict=True)
        )

    def _with_lifecycle(self, output: ParsedDataset) -> ParsedDataset:
        """Airflow and dbt don't say that their SQL drops or renames a table."""
        if output.lifecycle or not self._ran:
            return output
        if old := self._renames().get(output.name.id):
            columns = self._bound(output.name.id).columns or ()
            edges = tuple(sorted(ColumnEdge(old, column, column, True, False) for column in columns))
            lineage = Definition.of(LINEAGE, DatasetLineage(output.name.id, (old,), edges))
            source = self._names[old]
            return replace(
                output, lifecycle="RENAME", renamed_from=source, lineage=ParsedLineage(lineage, (source,), True)
            )
        return replace(output, lifecycle="DROP") if output.name.id in self._datasets(self._outline.drops) else output

    def _renames(self) -> dict[str, str]:
        """Each renamed dataset's old id, by its new one."""
        pairs = (self._datasets(pair) for pair in self._outline.renames)
        return {pair[1]: pair[0] for pair in pairs if len(pair) == 2}

    def _datasets(self, tables: Iterable[TableName]) -> list[str]:
        return [self._fitting[table][0] for table in tables if len(self._fitting[table]) == 1]
