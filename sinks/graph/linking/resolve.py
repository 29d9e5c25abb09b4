"""Resolves each job's latest SQL against the graph, and again whenever a table or schema that it rests on changes.

The result depends only on the stored states and never on an earlier result, so the order of events doesn't matter.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping

from msgspec.structs import replace

from wakeline.domain.drift.schema_timeline import timeline_outline
from wakeline.domain.lineage.current import last_time
from wakeline.domain.lineage.table_names import keys_of_dataset
from wakeline.queries.sql.job_sql import JobSql
from wakeline.queries.sql.run_sql import RunSqlResolver
from wakeline.queries.store.database import cypher
from wakeline.queries.store.states import StateView
from wakeline.schemas import ids
from wakeline.schemas.facts import DatasetFacts
from wakeline.schemas.node_state import CreatedSchema, ResolvedSql, StoredDataset, StoredJob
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
    resolver.prepare([run.facts for run in runs if run.facts.job not in kept and not run.facts.usage_id])
    results = [(job, *_resolve(changeset, resolver, job, unlisted)) for job in states if job.facts.id not in kept]
    # Only now are states changed, so that no job's result depends on the jobs that came before it in this round.
    changeset.definitions.load(definition.id for _, sql, *_ in results for definition in sql.definitions)
    for job, sql, resolved, named in results:
        for definition in sql.definitions:
            changeset.define(definition)
        set_resolved(changeset, job, resolved, sql.created, named)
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


def _resolve(
    changeset: Changeset, resolver: RunSqlResolver, job: StoredJob, unlisted: UnlistedTables
) -> tuple[JobSql, ResolvedSql | None, dict[str, DatasetFacts]]:
    """Also gives the datasets for the tables that only its SQL names."""
    current = {output for use in job.uses.values() for output in use.current}
    sql, named = JobSql(changeset, resolver, changeset.runs.all(job.sql_runs), current), dict[str, DatasetFacts]()
    for run, found in sql.found:
        named |= unlisted.facts(found.unlisted, last_time(run))
    if resolved := sql.summary():
        resolved = replace(resolved, unlisted=tuple(sorted(named)), basis=basis_of(changeset, job, resolved, unlisted))
    return sql, resolved, named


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


def _outline(dataset: StoredDataset) -> object:
    return timeline_outline(dataset), dataset.facts.linked


def _presence(dataset: StoredDataset) -> tuple[bool, bool]:
    return dataset.unlisted, dataset.is_named


def _root_of(job: StoredJob) -> tuple[str, ...]:
    return job.facts.root.values if job.facts.root else ()
