"""Matches the tables of a dbt manifest with datasets, although a CI target gives them other schemas or databases."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

from wakeline.domain.lineage.table_names import parts_of
from wakeline.domain.sql import TableName
from wakeline.queries.checks.known_tables import KnownTables
from wakeline.queries.store.database import cypher
from wakeline.queries.store.states import States
from wakeline.schemas.dbt_manifest import DbtNode
from wakeline.schemas.errors import UsageError


class DbtTables:
    """Serves one transaction. `builders` and `testers` have the ids of the project's jobs, by dataset."""

    def __init__(self, states: States, nodes: Iterable[DbtNode], namespace: str | None) -> None:
        self._states, self.known, nodes = states, KnownTables(states, namespace), list(nodes)
        self.known.load(node.table for node in nodes)
        self.builders: dict[str, set[str]] = defaultdict(set)
        self.testers: dict[str, set[str]] = defaultdict(set)
        packages = list({node.package_name for node in nodes})
        rows = states.tx.value(cypher("queries/dbt_jobs"), packages=packages, namespace=self.known.namespace)
        self._job_names: dict[str, str] = {}
        for job, is_test, dataset, name in rows:
            (self.testers if is_test else self.builders)[dataset].add(job)
            self._job_names[job] = f".{name}."
        # A target's database stands for another only where a model's own job has built its table in that one.
        self._databases: dict[str, set[str]] = defaultdict(set)
        for node in (node for node in nodes if node.resource_type != "source" and not self.known.ids_of(node.table)):
            own = (dataset for dataset in self.known.ids_of(node.table[-1:]) if self._is_built_by(node, dataset))
            self._databases[(node.database or "").lower()].update(map(self._database_of, own))

    def dataset_of(self, node: DbtNode) -> str | None:
        """None for a table that the graph doesn't know. Raises UsageError if several datasets fit."""
        found = self.known.ids_of(node.table)
        if not found and node.resource_type == "source":
            found = self._in_its_database(node, node.table[-2:])
        elif not found:
            named = self._in_its_database(node, node.table[-1:])
            built = [dataset for dataset in named if dataset in self.builders]
            found = [dataset for dataset in built or named if self._schema_fits(node, dataset)] or built
        if len(found) > 1:
            facts = [dataset.facts for dataset in self._states.datasets.all(found)]
            advice = "--namespace" if len({each.namespace for each in facts}) > 1 else "a manifest from production"
            listed = "".join(f"\n  {each.name}  ({each.namespace})" for each in facts[:12])
            raise UsageError(f"the {node.resource_type} {node.name} fits {len(found)} tables; give {advice}:{listed}")
        return found[0] if found else None

    def _in_its_database(self, node: DbtNode, name: TableName) -> list[str]:
        database = (node.database or "").lower()
        fitting = {"", database, *self._databases[database]}
        return [found for found in self.known.ids_of(name) if not database or self._database_of(found) in fitting]

    def _database_of(self, dataset: str) -> str:
        return "".join(parts_of(self._states.datasets[dataset].facts.name)[-3:-2]).lower()

    def _is_built_by(self, node: DbtNode, dataset: str) -> bool:
        own = f".{node.package_name}.{node.name}."
        return any(own in self._job_names[job] for job in self.builders.get(dataset, ()))

    def _schema_fits(self, node: DbtNode, dataset: str) -> bool:
        """dbt names a schema after the model's own `schema` setting, with the target's schema before it or without."""
        schema = "".join(parts_of(self._states.datasets[dataset].facts.name)[-2:-1]).lower()
        return f"_{schema}".endswith(f"_{node.config.schema or node.schema}".lower())
