"""Resolves each job's latest SQL against the graph, and again whenever a table or schema that it rests on changes.

The result depends only on the stored states and never on an earlier result, so the order of events doesn't matter.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping

from msgspec.structs import replace

from wakeline.domain.drift.schema_timeline import MAX_DEPTH, created_schema, last_read, timeline_outline
from wakeline.domain.lineage.current import last_time, output_lineages, sql_key, succeeded_at
from wakeline.domain.lineage.from_sql import sources_of
from wakeline.domain.lineage.table_names import keys_of_dataset
from wakeline.domain.producer_profiles import profile_named
from wakeline.queries.sql.run_sql import RunSql, RunSqlResolver
from wakeline.queries.store.database import cypher
from wakeline.queries.store.states import StateView
from wakeline.schemas import ids
from wakeline.schemas.codec import Codec
from wakeline.schemas.columns import Column
from wakeline.schemas.definitions import LINEAGE, SCHEMA, SQL_USAGE, Definition, Schema, SqlUsage, T
from wakeline.schemas.facts import DatasetFacts, RunFacts
from wakeline.schemas.node_state import CreatedSchema, OutputLineage, ResolvedSql, StoredDataset, StoredJob, StoredRun
from wakeline.sinks.graph.changeset import Changeset
from wakeline.sinks.graph.linking.basis import basis_of
from wakeline.sinks.graph.linking.unlisted import UnlistedTables, set_named


def jobs_with_new_sql(changeset: Changeset) -> set[str]:
    """The changed jobs that have SQL to resolve, or had some."""
    jobs = changeset.jobs.all({*changeset.jobs.new, *(run.facts.job for run in changeset.runs.new.values())})
    return {job.facts.id for job in jobs if job.sql_runs or job.resolved}


def jobs_with_new_schemas(changeset: Changeset) -> set[str]:
    """The jobs whose SQL was resolved with a table that may now have other columns or other names."""
    changed = [(old, new) for old, new in changeset.datasets.changed() if old]
    reshaped = [new.facts.id for old, new in changed if _outline(old) != _outline(new)]
    return set(changeset.find("sql_users", datasets=reshaped))


def jobs_with_new_names(changeset: Changeset) -> set[str]:
    """The jobs in whose SQL a name may mean another table, now that the changeset has been written."""
    datasets = changeset.datasets.changed()
    # A name may fit a new dataset, or one that is newly used under the same root job.
    named = {new.facts.id for old, new in datasets if not old or _presence(old) != _presence(new)}
    named.update(stored.dataset for old_use, stored in changeset.uses.changed() if not old_use)
    for old_job, job in changeset.jobs.changed(ids.JOB):
        if old_job and _root_of(old_job) != _root_of(job):
            named.update(changeset.uses_of(job))
        named.update(job.uses.keys() - (old_job.uses if old_job else {}).keys())
    return jobs_naming(changeset, named)


def jobs_naming(states: StateView, datasets: Collection[str]) -> set[str]:
    """The jobs whose SQL has a name that was searched for, and that one of these datasets may fit."""
    names = {ids.table_name_id(key) for d in states.datasets.all(datasets) for key in keys_of_dataset(d.facts.name)}
    return {job for _, job in (states.tx.value(cypher("queries/jobs_naming"), names=list(names)) if names else ())}


def resolve_sql(
    changeset: Changeset, jobs: Collection[str], affected: Collection[str], unlisted: UnlistedTables
) -> None:
    """Resolve the SQL of the `affected` jobs, and of those other `jobs` for which the result may have changed."""
    states = changeset.jobs.all({*jobs, *affected})
    runs = changeset.runs.all([run for job in states for run in job.sql_runs])
    changeset.datasets.load(dataset for run in runs for dataset in (*run.facts.inputs, *run.facts.outputs))
    kept = {j.facts.id for j in states if j.facts.id not in affected and _is_up_to_date(changeset, j, unlisted)}
    resolver = RunSqlResolver(changeset)
    resolver.prepare([run.facts for run in runs if run.facts.job not in kept and not _usage_id(run.facts)])
    results = [(j, _JobResolution(changeset, resolver, j, unlisted)) for j in states if j.facts.id not in kept]
    # Only now are states changed, so that no job's result depends on the jobs that came before it in this round.
    changeset.definitions.load(definition.id for _, result in results for definition in result.definitions)
    for job, result in results:
        for definition in result.definitions:
            changeset.define(definition)
        set_resolved(changeset, job, result.resolved, result.created, result.unlisted)
    for job in changeset.jobs.all(kept):
        _date_created_tables(changeset, job)


def set_resolved(
    changeset: Changeset,
    job: StoredJob,
    resolved: ResolvedSql | None,
    created: Mapping[str, CreatedSchema],
    unlisted: Mapping[str, DatasetFacts] = {},
) -> None:
    job_id = job.facts.id
    set_named(changeset, job_id, job.resolved.unlisted if job.resolved else (), unlisted)
    for dataset in changeset.datasets.all({*(job.resolved.writes if job.resolved else ()), *created}):
        others = {by: schema for by, schema in dataset.created.items() if by != job_id}
        own = {job_id: created[dataset.facts.id]} if dataset.facts.id in created else {}
        changeset.datasets[dataset.facts.id] = replace(dataset, created=others | own)
    changeset.jobs[job_id] = replace(job, resolved=resolved)


def _is_up_to_date(changeset: Changeset, job: StoredJob, unlisted: UnlistedTables) -> bool:
    resolved = job.resolved
    return resolved is not None and resolved.basis == basis_of(changeset, job, resolved, unlisted)


def _date_created_tables(changeset: Changeset, job: StoredJob) -> None:
    """A run that repeats the last has created the same tables anew."""
    job_id, writes = job.facts.id, job.resolved.writes if job.resolved and len(job.sql_runs) == 1 else ()
    for dataset in changeset.datasets.all(writes):
        if created := dataset.created.get(job_id):
            created = replace(created, at=last_time(changeset.runs[job.sql_runs[0]].facts))
            changeset.datasets[dataset.facts.id] = replace(dataset, created=dataset.created | {job_id: created})


class _JobResolution:
    def __init__(
        self, changeset: Changeset, resolver: RunSqlResolver, job: StoredJob, unlisted: UnlistedTables
    ) -> None:
        self._changeset, self._job = changeset, job
        self._runs = changeset.runs.all(job.sql_runs)
        self._usages: dict[str, SqlUsage] = {}
        self._open: list[RunSql] = []
        self._outputs: set[OutputLineage] = set()
        self._replaced: set[OutputLineage] = set()
        self.definitions: list[Definition] = []
        self.created: dict[str, CreatedSchema] = {}
        self.unlisted: dict[str, DatasetFacts] = {}
        for run in self._runs:
            if (usage := self._stored_usage(run.facts)) is not None:
                self._usages[_usage_id(run.facts)] = usage
            elif found := resolver.resolve(run):
                self._usages[self._define(SQL_USAGE, found.lineage.usage)] = found.lineage.usage
                self._open.append(found)
                self.unlisted |= unlisted.facts(found.unlisted, last_time(run.facts))
                if profile_named(run.facts.source).column_lineage != "planned":
                    self._add_outputs(run.facts, found)
                    self._add_created(run, found)
        resolved = self._summary()
        self.resolved = resolved and replace(resolved, basis=basis_of(changeset, job, resolved, unlisted))

    def _summary(self) -> ResolvedSql | None:
        if not self._usages:
            return None
        found = [run.lineage.usage for run in self._open]
        return ResolvedSql(
            key=sql_key(run.facts for run in self._runs),
            usages=tuple(self._usages),
            problems=_sorted(usage.problems for usage in self._usages.values()),
            uses_graph=bool(self._open),
            outputs=tuple(sorted(self._outputs)),
            replaced=tuple(sorted(self._replaced)),
            reads=_sorted(usage.reads for usage in found),
            writes=_sorted(usage.writes for usage in found),
            looked_up=_sorted(run.looked_up for run in self._open),
            unlisted=tuple(sorted(self.unlisted)),
        )

    def _stored_usage(self, run: RunFacts) -> SqlUsage | None:
        """What the stream app resolved, unless a dataset of it has since been forgotten."""
        if not _usage_id(run):
            return None
        usage = self._changeset.definitions[_usage_id(run)].open(SQL_USAGE)
        return usage if {*usage.reads, *usage.writes} <= {*run.inputs, *run.outputs} else None

    def _add_outputs(self, run: RunFacts, found: RunSql) -> None:
        usage, lineages = found.lineage.usage, found.lineage.lineages
        unexplained = {*run.inputs, *usage.reads}.difference(*run.statement_sources.values())
        reported = {output.target: output for output in output_lineages(run)}
        uses = self._changeset.uses_of(self._job, reported)
        for target in reported.keys() | lineages.keys() - run.outputs.keys():
            theirs, access = reported.get(target), run.outputs.get(target)
            if run.explicit or (theirs and theirs not in uses[target].current):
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
            depths = [schema.depth + 1 for d in self._changeset.datasets.all(copied) if (schema := created_schema(d))]
            # A table that is rebuilt as it was keeps its schema, so that its readers need not be resolved again.
            # That is not so for `*`, or a cycle of them would never settle.
            read = "" if found.lineage.usage.copies else last_read(self._changeset.datasets[dataset].facts)[1]
            if read and columns == tuple(column.name for column in self._changeset.schema(read).columns):
                schema_id = read
            else:
                schema_id = self._define(SCHEMA, Schema(tuple(Column((name,)) for name in columns))) if columns else ""
            created = CreatedSchema(last_time(run.facts), schema_id, min(max(depths, default=0), MAX_DEPTH))
            self.created[dataset] = max(created, self.created.get(dataset, created))

    def _define(self, codec: Codec[T], value: T) -> str:
        definition = Definition.of(codec, value).as_derived()
        self.definitions.append(definition)
        return definition.id


def _usage_id(run: RunFacts) -> str:
    return run.usage.value if run.usage else ""


def _outline(dataset: StoredDataset) -> object:
    return timeline_outline(dataset), dataset.facts.linked


def _presence(dataset: StoredDataset) -> tuple[bool, bool]:
    return dataset.unlisted, dataset.is_named


def _root_of(job: StoredJob) -> tuple[str, ...]:
    return job.facts.root.values if job.facts.root else ()


def _sorted(groups: Iterable[Iterable[str]]) -> tuple[str, ...]:
    return tuple(sorted({item for group in groups for item in group}))
