"""Finds the datasets that the names in a migration or a dbt manifest mean, with their columns."""

from __future__ import annotations

from collections.abc import Iterable

from wakeline.domain.drift.schema_timeline import catalogue_schema, created_schema_id, schemas_of
from wakeline.domain.lineage.table_names import file_of, last_part, matching, parts_of
from wakeline.domain.migrations.tables import KnownTable
from wakeline.domain.names.spellings import namespace_spellings
from wakeline.domain.sql import TableName
from wakeline.queries.history import current_schema
from wakeline.queries.names import aliases_of, tables_named
from wakeline.queries.store.database import cypher
from wakeline.queries.store.states import States
from wakeline.schemas.alerts import Name, id_of


class KnownTables:
    """Serves one transaction. Its methods query Neo4j. Dropped tables are left out.

    So are other namespaces' tables, except where a path says its own.
    """

    def __init__(self, states: States, namespace: str | None) -> None:
        self._states = states
        self.namespace = namespace_spellings(namespace)[-1] if namespace else None
        self._named: dict[str, list[tuple[str, Name]]] = {}

    def load(self, names: Iterable[TableName]) -> None:
        """Look up in one go what `ids_of` would look up a name at a time."""
        if missing := list(set(map(last_part, names)).difference(self._named)):
            found, datasets = tables_named(self._states.tx, missing), self._states.datasets
            datasets.load(table.id for tables in found.values() for table in tables)
            for part, tables in found.items():
                here = [table for table in tables if self.namespace in (None, table.name.namespace)]
                self._named[part] = [(table.id, table.name) for table in here if not datasets[table.id].dropped]

    def ids_of(self, name: TableName) -> list[str]:
        """The datasets that a name can mean. Several names of one table count once."""
        if file := file_of(name):
            stored = self._states.datasets.get(id_of(file))
            return [stored.facts.id] if stored and not stored.dropped else []
        self.load([name])
        found = matching(name, self._named[last_part(name)])
        if len(found) > 1:
            return sorted({next(a for a in aliases_of(self._states.tx, d) if a in found) for d in found})
        return found

    def find(self, name: TableName) -> list[KnownTable]:
        return [self.table(dataset) for dataset in self.ids_of(name)]

    def table(self, dataset: str) -> KnownTable:
        names = [dataset, *(name for name in aliases_of(self._states.tx, dataset) if name != dataset)]
        stored = self._states.datasets.all(names)
        columns = tuple(column for column in current_schema(self._states, names).columns if len(column.path) == 1)
        if catalogued := catalogue_schema(self._states.datasets[dataset].facts, self._states.schema):
            exact = {column.name: column for column in catalogued.columns}  # a task's may be newer, and says less
            columns = tuple(exact.get(column.name, column) for column in columns)
        complete = bool(columns) and any(schemas_of(each.facts)[0] or created_schema_id(each) for each in stored)
        facts = self._states.datasets[dataset].facts
        return KnownTable(dataset, facts.namespace, facts.name, columns, complete, catalogued)

    def in_schema(self, schema: TableName) -> list[TableName]:
        prefix = ".".join(schema).lower() + "."
        names = self._states.tx.value(cypher("queries/tables_in"), prefix=prefix, namespace=self.namespace)
        return [parts_of(name) for name in names]
