"""Resolves the code of a run whose events lacked a table or a schema, with the help of the graph.

The graph sink stores the result for each job's latest runs. Questions about the past ask for it again.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple

from msgspec.structs import replace

from wakeline.domain.drift.schema_timeline import catalogue_schema, created_schema_id, observed_schema, schemas_in_run
from wakeline.domain.lineage.current import last_time, succeeded_at
from wakeline.domain.lineage.from_sql import BoundTable, SqlLineage, no_dataset, outline, sql_lineage, united
from wakeline.domain.names.datasets import is_path
from wakeline.domain.producer_profiles import profile_named
from wakeline.domain.sql import Code, dialect_of
from wakeline.domain.sql.names import spelt
from wakeline.queries.sql.run_code import scripts_of
from wakeline.queries.sql.table_search import FoundTables, TableSearch
from wakeline.queries.store.states import StateView
from wakeline.schemas import ids
from wakeline.schemas.alerts import Name
from wakeline.schemas.definitions import SqlDoubt
from wakeline.schemas.facts import DatasetFacts, RunFacts
from wakeline.schemas.node_state import StoredDataset, StoredRun
from wakeline.schemas.python_facet import Read


class RunSql(NamedTuple):
    lineage: SqlLineage
    looked_up: frozenset[str]  # the keys of the names that its events don't tie to a dataset
    unlisted: frozenset[Name]  # the tables that it shows to exist, and that no event lists
    parsed_whole: bool


class RunSqlResolver:
    """Serves one transaction. Its methods query Neo4j. `created` gives the schema that SQL has given a table."""

    def __init__(self, states: StateView, created: Callable[[StoredDataset], str] = created_schema_id) -> None:
        self._states, self._search, self._created = states, TableSearch(states), created

    def prepare(self, runs: Collection[RunFacts]) -> None:
        """Load in one go what `resolve` would load a run at a time."""
        states = self._states
        states.definitions.load(
            code for run in runs for code in ([run.sql.value] if run.sql else (*run.statements, *run.python))
        )
        datasets = states.datasets.all({dataset for run in runs for dataset in (*run.inputs, *run.outputs)})
        states.definitions.load(schema for dataset in datasets for schema in dataset.facts.trusted)

    def resolve(self, stored: StoredRun, also: Mapping[str, Collection[str]] = {}) -> RunSql | None:
        """None if the run has no code. `also` has, by dataset, columns that it is known to have had."""
        found = [self._script(stored, *script, also) for script in scripts_of(self._states, stored.facts)]
        if len(found) < 2:
            return found[0] if found else None
        return RunSql(
            united([each.lineage for each in found]),
            frozenset().union(*(each.looked_up for each in found)),
            frozenset().union(*(each.unlisted for each in found)),
            all(each.parsed_whole for each in found),
        )

    def _script(self, stored: StoredRun, code: Code, dialect: str, also: Mapping[str, Collection[str]]) -> RunSql:
        run, ran = stored.facts, succeeded_at(stored) is not None
        found, dialect = self._find_tables(run, code, dialect)
        seen = _columns_seen(code)

        def bound(dataset: str) -> BoundTable:
            return self.bound(run, dataset, also.get(dataset, ()), seen.get(dataset, ()))

        lineage = sql_lineage(code, dialect, found.datasets, bound, run.outputs if run.sql else (), ran)
        unlisted = found.unlisted if ran else frozenset()
        return RunSql(_with_doubts(lineage, found), found.looked_up, unlisted, not outline(code, dialect).problems)

    def _find_tables(self, run: RunFacts, code: Code, dialect: str) -> tuple[FoundTables, str]:
        """The dialect decides how names are spelt, and the datasets that they name can decide the dialect."""
        if not isinstance(code, str):
            return self._search.find(run, outline(code, "")), ""
        dialect = dialect_of(dialect, min(self._search.namespaces(run), default=""))
        first = self._search.find(run, outline(code, dialect))
        named = self._states.datasets.all(
            {d for fitting in first.datasets.values() for d in fitting} or first.mentioned
        )
        listed = [dataset.facts.namespace for dataset in named if not dataset.unlisted]
        if dialect or not (dialect := dialect_of("", min(listed, default=""))):
            return first, dialect
        second = self._search.find(run, outline(code, dialect))
        return second._replace(looked_up=first.looked_up | second.looked_up), dialect

    def bound(
        self, run: RunFacts, dataset_id: str, also: Collection[str] = (), seen: Collection[str] = ()
    ) -> BoundTable:
        """Prefer the run's own fresh schema, then the SQL that creates the table, then the schema of the run's time."""
        states, dataset = self._states, self._states.datasets[dataset_id]
        observed, listed = schemas_in_run(run, dataset_id)
        created = "" if dataset_id in run.outputs or run.job in dataset.created else self._created(dataset)
        if observed and not profile_named(run.source).stale_schemas:
            schema, certain = observed, True
        elif created:
            schema, certain = created, False
        else:
            schema, certain = observed_schema(dataset, last_time(run), states.schema)
            certain &= dataset_id not in run.outputs  # the run may just have changed it
        columns = states.schema(schema).columns if schema else ()
        if not columns and listed:
            # dbt lists only the documented columns, without types, unless it has a catalogue.
            columns = states.schema(listed).columns
            columns = columns if all(column.type for column in columns) else ()
        names = tuple(dict.fromkeys((*(column.name for column in columns), *seen, *also)))
        former = {c.name for schema in dataset.facts.trusted for c in states.schema(schema).columns}
        key = run.outputs[dataset_id].unique_key if dataset_id in run.outputs else ()
        known = frozenset({*former, *also})
        return BoundTable(
            dataset_id,
            dataset.facts.name,
            names if columns or seen else None,
            certain,
            known,
            key,
            self._required(dataset.facts),
        )

    def _required(self, dataset: DatasetFacts) -> frozenset[str] | None:
        if schema := catalogue_schema(dataset, self._states.schema):
            return frozenset(schema.required)
        return frozenset() if is_path(dataset.namespace) else None


def _columns_seen(code: Code) -> dict[str, list[str]]:
    """By dataset, the columns that a Python task found in it."""
    seen: dict[str, list[str]] = defaultdict(list)
    for step in () if isinstance(code, str) else code:
        if isinstance(step, Read):
            seen[ids.dataset_id(step.namespace, step.name)] += step.columns
    return seen


def _with_doubts(lineage: SqlLineage, found: FoundTables) -> SqlLineage:
    """The SQL may need any column of the datasets that one name fits, and of those in an unreadable statement."""
    doubts, problems = list(lineage.usage.doubts), set(lineage.usage.problems)
    for table, datasets in found.datasets.items():
        if len(datasets) > 1:
            reason = f"Its SQL names {spelt(table)}, which could be any of {len(datasets)} datasets."
            problems = problems - {no_dataset(table)} | {reason}
            doubts += (SqlDoubt(dataset, "", reason) for dataset in datasets)
        elif not found.searched and no_dataset(table) in problems:
            problems = problems - {no_dataset(table)} | {f"Its SQL names {spelt(table)}, which its events don't list."}
    doubts += (SqlDoubt(dataset, "", problem) for dataset, problem in sorted(found.mentioned.items()))
    return lineage._replace(usage=replace(lineage.usage, doubts=tuple(doubts), problems=tuple(sorted(problems))))
