"""Works out what the code of some runs of one job means: its lineage, its needs and the tables that it creates."""

from __future__ import annotations

from collections.abc import Container, Iterable, Sequence

from wakeline.domain.drift.schema_timeline import MAX_DEPTH, created_schema, last_read
from wakeline.domain.lineage.current import last_time, output_lineages, sql_key, succeeded_at
from wakeline.domain.lineage.from_sql import sources_of
from wakeline.domain.producer_profiles import profile_named
from wakeline.queries.sql.run_sql import RunSql, RunSqlResolver
from wakeline.queries.store.states import StateView
from wakeline.schemas.codec import Codec
from wakeline.schemas.columns import Column
from wakeline.schemas.definitions import LINEAGE, SCHEMA, SQL_USAGE, Definition, Schema, SqlUsage, T
from wakeline.schemas.facts import RunFacts
from wakeline.schemas.node_state import CreatedSchema, OutputLineage, ResolvedSql, StoredRun


class JobSql:
    """`current` has those of the runs' own lineages that still count. `definitions` has all that the result names."""

    def __init__(
        self, states: StateView, resolver: RunSqlResolver, runs: Sequence[StoredRun], current: Container[OutputLineage]
    ) -> None:
        self._states, self._runs, self._current = states, runs, current
        self._usages: dict[str, SqlUsage] = {}
        self._outputs: set[OutputLineage] = set()
        self._replaced: set[OutputLineage] = set()
        self.found: list[tuple[RunFacts, RunSql]] = []  # the runs that needed the graph
        self.definitions: list[Definition] = []
        self.created: dict[str, CreatedSchema] = {}
        for run in runs:
            if (usage := self._stored_usage(run.facts)) is not None:
                self._usages[run.facts.usage_id] = usage
            elif found := resolver.resolve(run):
                self._usages[self._define(SQL_USAGE, found.lineage.usage)] = found.lineage.usage
                self.found.append((run.facts, found))
                if profile_named(run.facts.source).column_lineage != "planned":
                    self._add_outputs(run.facts, found)
                    self._add_created(run, found)

    def summary(self) -> ResolvedSql | None:
        if not self._usages:
            return None
        found = [sql.lineage.usage for _, sql in self.found]
        return ResolvedSql(
            key=sql_key(run.facts for run in self._runs),
            usages=tuple(self._usages),
            problems=_sorted(usage.problems for usage in self._usages.values()),
            uses_graph=bool(found),
            outputs=tuple(sorted(self._outputs)),
            replaced=tuple(sorted(self._replaced)),
            reads=_sorted(usage.reads for usage in found),
            writes=_sorted(usage.writes for usage in found),
            looked_up=_sorted(sql.looked_up for _, sql in self.found),
        )

    def _stored_usage(self, run: RunFacts) -> SqlUsage | None:
        """What the stream app resolved, unless a dataset of it has since been forgotten."""
        if not run.usage_id:
            return None
        usage = self._states.definitions[run.usage_id].open(SQL_USAGE)
        return usage if {*usage.reads, *usage.writes} <= {*run.inputs, *run.outputs} else None

    def _add_outputs(self, run: RunFacts, found: RunSql) -> None:
        usage, lineages = found.lineage.usage, found.lineage.lineages
        unexplained = {*run.inputs, *usage.reads}.difference(*run.statement_sources.values())
        reported = {output.target: output for output in output_lineages(run)}
        for target in reported.keys() | lineages.keys() - run.outputs.keys():
            theirs, access = reported.get(target), run.outputs.get(target)
            if run.explicit or (theirs and theirs not in self._current):
                continue
            if access and access.lineage and access.lineage.explicit:
                continue
            own = (*run.statement_sources.get(target, ()), *(lineages[target].sources if target in lineages else ()))
            inputs = {*unexplained, *own}
            if (sources := sources_of(target, inputs, found.lineage)) is None:
                sources = inputs
            if target in lineages and (usage.python or not self._keeps_own_lineage(run, theirs)):
                lineage = self._define(LINEAGE, lineages[target])
            else:
                lineage = theirs.lineage if theirs else ""
            self._outputs.add(OutputLineage(target, tuple(sorted(sources)), lineage))
            self._replaced.update([theirs] if theirs and found.parsed_whole else [])

    @staticmethod
    def _keeps_own_lineage(run: RunFacts, output: OutputLineage | None) -> bool:
        """Only a producer that guesses its column lineage is overruled."""
        reference = run.outputs[output.target].lineage if output else None
        return bool(reference and not reference.from_sql) and profile_named(run.source).column_lineage != "guessed"

    def _add_created(self, run: StoredRun, found: RunSql) -> None:
        if succeeded_at(run) is None:
            return
        for dataset, columns in found.lineage.created.items():
            copied = {copy.dataset for copy in found.lineage.usage.copies if copy.target == dataset} - {dataset}
            depths = [schema.depth + 1 for d in self._states.datasets.all(copied) if (schema := created_schema(d))]
            # A table that is rebuilt as it was keeps its schema, so that its readers need not be resolved again.
            # That is not so for `*`, or a cycle of them would never settle.
            read = "" if found.lineage.usage.copies else last_read(self._states.datasets[dataset].facts)[1]
            if read and columns == tuple(column.name for column in self._states.schema(read).columns):
                schema_id = read
            else:
                schema_id = self._define(SCHEMA, Schema(tuple(Column((name,)) for name in columns))) if columns else ""
            created = CreatedSchema(last_time(run.facts), schema_id, min(max(depths, default=0), MAX_DEPTH))
            self.created[dataset] = max(created, self.created.get(dataset, created))

    def _define(self, codec: Codec[T], value: T) -> str:
        definition = Definition.of(codec, value).as_derived()
        self.definitions.append(definition)
        return definition.id


def _sorted(groups: Iterable[Iterable[str]]) -> tuple[str, ...]:
    return tuple(sorted({item for group in groups for item in group}))
