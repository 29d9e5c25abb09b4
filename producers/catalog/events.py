"""Turns the differences between two readings of a catalogue into OpenLineage dataset events."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from msgspec import to_builtins

from wakeline.domain import sql
from wakeline.domain.names.datasets import dataset_of_location
from wakeline.domain.names.patterns import matches
from wakeline.domain.names.spellings import UPPER_CASE_PLATFORMS, without_day
from wakeline.domain.sql import TableName
from wakeline.domain.sql.dialects import quoted
from wakeline.producers.catalog.settings import CatalogSettings
from wakeline.producers.catalog.tables import CatalogColumn, CatalogSnapshot, CatalogTable, CatalogTables, column_names
from wakeline.schemas.events import COLUMN_ID, CONSTRAINTS_FACET, Json, dataset_event

PRODUCER = "urn:wakeline-catalog"
_CAPITALS = re.compile(r"[A-Z_][A-Z0-9_$]*")

# The tables that dbt, gh-ost and pt-online-schema-change make while they replace one, and PostgreSQL's own.
_NEVER_WATCHED = (
    "*__dbt_tmp*",
    "*__dbt_backup",
    "*__DBT_TMP*",
    "*__DBT_BACKUP",
    "*._*_gh[oc]",
    "*._*_del",
    "*._*_new",
    "*._*_old",
    "*.pg_catalog.*",
    "*.pg_stat_statements",
    "*.pg_stat_statements_info",
    "*.information_schema.*",
    "*.INFORMATION_SCHEMA.*",
)


class CatalogEvents(NamedTuple):
    namespace: str
    dialect: str
    settings: CatalogSettings

    def watched(self, tables: CatalogTables) -> CatalogTables:
        return {name: table for name, table in tables.items() if not table.is_partition and self.is_wanted(name)}

    def between(self, before: CatalogSnapshot, after: CatalogSnapshot, unchanged_too: bool) -> Iterator[Json]:
        """The name is a table's identity, so a table that is swapped for its like has not changed."""
        old, new = self.watched(before.tables), self.watched(after.tables)
        gone = old.keys() - after.tables.keys()
        gone_by_id = {old[name].id: name for name in gone if old[name].id}
        for name, table in new.items():
            was = old.get(name)
            if was is None and (earlier_name := gone_by_id.get(table.id)):
                gone.discard(earlier_name)
                renamed = {"lifecycleStateChange": "RENAME", "previousIdentifier": self._reference(earlier_name)}
                yield self._event(name, after, renamed, has_lineage=True)
            elif was is None:
                yield self._event(name, after, {"lifecycleStateChange": "CREATE"})
            elif was != table and _content(was) != _content(table):
                if _has_renamed_column(was, table):
                    # The proof needs the ids that the columns last had, and a swap changes those with no event.
                    yield self._event(name, before, None)
                yield self._event(name, after, {"lifecycleStateChange": "ALTER"}, was.definition is not None)
            elif unchanged_too:
                yield self._event(name, after, None)
        for name in sorted(gone):
            facets = {"lifecycleStateChange": {"lifecycleStateChange": "DROP"}}
            yield dataset_event(PRODUCER, after.read_at, facets=facets, **self._reference(name))

    def is_wanted(self, table: TableName) -> bool:
        """A pattern may leave out the database, and the schema too."""
        include, exclude = self.settings.include, self.settings.exclude
        if matches(_NEVER_WATCHED, "", ".".join(table)):
            return False
        names = [".".join(table[start:]) for start in range(len(table))] if include or exclude else []
        excluded = any(matches(exclude, self.namespace, name) for name in names)
        return not excluded and (not include or any(matches(include, self.namespace, name) for name in names))

    def _event(
        self, name: TableName, snapshot: CatalogSnapshot, change: Json | None, has_lineage: bool = False
    ) -> Json:
        """With `has_lineage`, a table says that nothing feeds it, which ends the lineage of a view that it replaces."""
        table = snapshot.tables[name]
        facets: dict[str, Json] = {"schema": {"fields": [_field(column, table.id) for column in table.columns]}}
        facets["datasetType"] = {"datasetType": "TABLE" if table.definition is None else "VIEW"}
        if table.location:
            namespace, path = dataset_of_location(table.location)
            facets["symlinks"] = {"identifiers": [{"namespace": namespace, "name": path, "type": "LOCATION"}]}
        if table.definition is None and table.has_rules:
            facets[CONSTRAINTS_FACET] = {
                "version": 1,
                "notNull": [column.name for column in table.columns if column.not_null],
                "defaults": [column.name for column in table.columns if column.has_default],
                "rules": to_builtins(table.rules),
            }
        if change:
            facets["lifecycleStateChange"] = change
        if table.definition:
            facets |= self._view_lineage(name, table.definition, snapshot.tables)
        elif has_lineage:
            facets["lineage"] = {"inputs": []}
        return dataset_event(PRODUCER, snapshot.read_at, facets=facets, **self._reference(name))

    def _view_lineage(self, view: TableName, query: str, tables: CatalogTables) -> dict[str, Json]:
        reads = (*sql.outline(query, self.dialect).reads, view)
        names = {read: (*view[: -len(read)], *read[:-1], self._stored(read[-1])) for read in reads}
        schemas = {read: column_names(tables[name]) for read, name in names.items() if name in tables}
        found = sql.resolve(query, self.dialect, schemas, view)
        # PostgreSQL names the schema of every table but its own.
        named = (read for read in found.reads if len(read) > 1 or names[read] in tables)
        sources = {read: names[read] for read in named if self.is_wanted(names[read])}
        facets: dict[str, Json] = {"lineage": {"inputs": [self._reference(name) for name in sources.values()]}}
        if not found.doubts:  # with no column lineage, impact says that it doesn't know
            by_column = defaultdict(list)
            for edge in found.edges:
                if source := sources.get(edge.source_table):
                    by_column[edge.target_column].append(self._reference(source) | {"field": edge.source_column})
            # A view also needs the columns that it names and doesn't pass on.
            idle = set(found.needs) - {(edge.source_table, edge.source_column) for edge in found.edges}
            indirect = by_column.pop("", [])
            indirect += [self._reference(sources[t]) | {"field": column} for t, column in sorted(idle) if t in sources]
            fields = {column: {"inputFields": inputs} for column, inputs in by_column.items()}
            facets["columnLineage"] = {"fields": fields, "dataset": indirect}
        return facets

    def _stored(self, table: str) -> str:
        return without_day(table) if self.dialect == "bigquery" else table

    def _reference(self, name: TableName) -> Json:
        return dataset_reference(self.namespace, self.dialect, name)


def dataset_reference(namespace: str, dialect: str, table: TableName) -> Json:
    """Where names fold to capitals, one that is not in capitals is known by its quotes."""
    folds = dialect in UPPER_CASE_PLATFORMS
    parts = (quoted([part], dialect) if folds and not _CAPITALS.fullmatch(part) else part for part in table)
    return {"namespace": namespace, "name": ".".join(parts)}


def _content(table: CatalogTable) -> object:
    columns = [(c.name, c.type, c.not_null, c.has_default, c.fields) for c in table.columns]
    return columns, table.definition, table.rules, table.location


def _field(column: CatalogColumn, table_id: int) -> Json:
    field: Json = {"name": column.name, "type": column.type}
    field |= {COLUMN_ID: table_id << 16 | column.number} if column.number else {}
    return field | ({"fields": [_field(nested, table_id) for nested in column.fields]} if column.fields else {})


def _has_renamed_column(before: CatalogTable, after: CatalogTable) -> bool:
    names = {column.number: column.name for column in before.columns if column.number}
    return before.id == after.id and any(names.get(c.number, c.name) != c.name for c in after.columns)
