"""Finds the datasets that the tables of a run's script can be: among the run's own, or else by name in the graph."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import chain
from typing import NamedTuple

from wakeline.domain.lineage.from_sql import tables_of
from wakeline.domain.lineage.table_names import bind, file_of, full_name, keys_to_search, matching
from wakeline.domain.names.datasets import is_path
from wakeline.domain.producer_profiles import profile_named
from wakeline.domain.sql import Outline, TableName
from wakeline.domain.sql.names import name_in, namespace_of
from wakeline.queries.names import NamedTable, tables_named
from wakeline.queries.store.states import StateView
from wakeline.schemas import ids
from wakeline.schemas.alerts import Name
from wakeline.schemas.facts import RunFacts


class FoundTables(NamedTuple):
    datasets: dict[TableName, list[str]]  # those that each table can be
    mentioned: dict[str, str] = {}  # the other datasets that statements which can't be read may name, and the problem
    looked_up: frozenset[str] = frozenset()  # the keys of the names that had to be searched for
    unlisted: frozenset[Name] = frozenset()  # the tables that no event lists, where their full names can be told
    searched: bool = True  # False if only the run's own datasets were tried


class TableSearch:
    """Serves one transaction. Its methods query Neo4j."""

    def __init__(self, states: StateView) -> None:
        self._states = states
        self._named: dict[str, list[NamedTable]] = {}

    def namespaces(self, run: RunFacts) -> set[str]:
        """Those of the run's datasets that are not files."""
        datasets = self._states.datasets.all([*run.inputs, *run.outputs])
        return {dataset.facts.namespace for dataset in datasets if not is_path(dataset.facts.namespace)}

    def find(self, run: RunFacts, script: Outline) -> FoundTables:
        datasets = self._states.datasets
        own = {
            dataset.facts.id: [
                self._states.dataset_name(each)
                for each in (dataset.facts.id, *dataset.facts.linked)
                if datasets.get(each)
            ]
            for dataset in datasets.all([*run.inputs, *run.outputs])
        }
        found = bind(tables_of(script), own)
        # An engine lists every real table, except that Spark lists none for Delta's UPDATE and DELETE.
        if profile_named(run.source).column_lineage == "planned" and (own or not script.writes):
            return FoundTables(found, searched=False)
        unknown = [table for table, fitting in found.items() if not fitting]
        looked_up = frozenset({*chain(*map(keys_to_search, unknown)), *(word for word, _ in script.unread_words)})
        self._look_up(looked_up)
        found |= {table: self._choose(run, table, unlisted=False) for table in unknown}
        # Only what events list can place a table, or two jobs would keep each other's tables in the graph.
        beside = [self._states.dataset_name(fitting[0]) for fitting in found.values() if len(fitting) == 1]
        unlisted = set()
        for table in (table for table in unknown if not found[table]):
            name = full_name(table, beside or [names[0] for names in own.values()])
            found[table] = self._choose(run, table, unlisted=True, preferred=name)
            unlisted.update([name] if name and table not in script.drops else [])
        bound = {*own, *(dataset for fitting in found.values() for dataset in fitting)}
        mentioned = {
            candidate.id: problem
            for word, problem in script.unread_words
            for candidate in self._within_reach(run, self._named[word])
            if candidate.id not in bound
        }
        return FoundTables(found, mentioned, looked_up, frozenset(unlisted))

    def _choose(self, run: RunFacts, table: TableName, unlisted: bool, preferred: Name | None = None) -> list[str]:
        if file := file_of(table):
            dataset = self._states.datasets.get(ids.dataset_id(file.namespace, file.name))
            return [dataset.facts.id] if dataset and dataset.unlisted == unlisted and dataset.is_named else []
        found = {each.id: each for key in keys_to_search(table) for each in self._named[key]}
        named = [each for each in found.values() if each.unlisted == unlisted]
        if preferred:
            table = name_in(preferred.namespace, preferred.name)
        fitting = matching(table, ((candidate.id, candidate.name) for candidate in named))
        named = [candidate for candidate in named if candidate.id in fitting]
        named = named if namespace_of(table) else self._within_reach(run, named)
        root = self._states.jobs[run.job].facts.root
        under_root = [candidate for candidate in named if root and list(root.values) in candidate.roots]
        return sorted(candidate.id for candidate in under_root or named)

    def _within_reach(self, run: RunFacts, named: list[NamedTable]) -> list[NamedTable]:
        """A run's own SQL goes to the database of its other tables. A hook may go to any."""
        namespaces = self.namespaces(run) if run.sql and named else set()
        if not namespaces and profile_named(run.source).sums_up_queries:  # a client that only writes
            namespaces = {self._states.jobs[run.job].facts.namespace} & {each.name.namespace for each in named}
        return [candidate for candidate in named if not namespaces or candidate.name.namespace in namespaces]

    def _look_up(self, names: Iterable[str]) -> None:
        if missing := list(set(names).difference(self._named)):
            self._named |= tables_named(self._states.tx, missing)
