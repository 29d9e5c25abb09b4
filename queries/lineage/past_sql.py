"""Resolves a job's SQL as it was at a past time, with the columns that other jobs' SQL had then given its tables.

The graph stores such lineage only for each job's latest runs. Otherwise one late event would change every run since.
"""

from __future__ import annotations

from collections.abc import Callable, Container, Sequence
from functools import cache

from msgspec.structs import replace

from wakeline.domain.drift.schema_timeline import MAX_DEPTH, created_schema_id
from wakeline.domain.lineage.current import last_time, sql_key
from wakeline.queries.sql.job_sql import JobSql
from wakeline.queries.sql.run_sql import RunSqlResolver
from wakeline.queries.store.database import cypher
from wakeline.queries.store.states import States
from wakeline.schemas.facts import RunFacts, Span
from wakeline.schemas.node_state import CreatedSchema, OutputLineage, ResolvedSql, StoredDataset, StoredJob


class PastSql:
    """Serves one transaction. `runs_of` gives the runs of a job whose SQL counted just `before` the time."""

    def __init__(self, states: States, before: int, runs_of: Callable[[str], list[RunFacts]]) -> None:
        self._states, self._before, self._runs_of = states, before, runs_of
        self._now, self._then = RunSqlResolver(states), RunSqlResolver(states, self._created_schema)
        self._created_by, self._writers = cache(self._find_created), cache(self._find_writers)
        self._depth = 0  # how many tables upstream the resolver now is

    def resolved(self, job: StoredJob, current: Container[OutputLineage]) -> ResolvedSql | None:
        """`current` has the lineage that the job's events gave it then."""
        runs = self._runs_of(job.facts.id)
        return job.resolved if self._is_as_now(job, runs) else self._resolve(runs, current).summary()

    def _is_as_now(self, job: StoredJob, runs: Sequence[RunFacts]) -> bool:
        """Whether it ran today's SQL on tables with today's columns, so that nothing need be parsed."""
        if not (job.resolved and job.resolved.uses_graph and job.resolved.key == sql_key(runs)):
            return False
        return all(
            self._then.bound(run, dataset).columns == self._now.bound(latest.facts, dataset).columns
            for run, latest in zip(runs, self._states.runs.all(job.sql_runs), strict=True)
            for dataset in (*job.resolved.reads, *job.resolved.writes)
        )

    def _resolve(self, runs: Sequence[RunFacts], current: Container[OutputLineage]) -> JobSql:
        sql = JobSql(self._states, self._then, self._states.runs.all([run.id for run in runs]), current)
        for definition in sql.definitions:
            self._states.definitions[definition.id] = definition
        return sql

    def _created_schema(self, dataset: StoredDataset) -> str:
        facts = dataset.facts
        if self._depth >= MAX_DEPTH:
            return ""
        self._depth += 1
        found = {
            job: self._created_by(job, facts.id, self._depth) for job in dataset.created or self._writers(facts.id)
        }
        self._depth -= 1
        created = {job: schema for job, schema in found.items() if schema and schema.at < self._before}
        spans = {schema: span for schema, span in facts.fresh.items() if span.first < self._before}
        fresh = {schema: Span(span.first, min(span.last, self._before)) for schema, span in spans.items()}
        return created_schema_id(replace(dataset, created=created, facts=replace(facts, fresh=fresh)))

    def _find_writers(self, dataset: str) -> list[str]:
        return [job for _, job in self._states.tx.value(cypher("queries/writers"), datasets=[[dataset, False]])]

    def _find_created(self, job_id: str, dataset: str, _depth: int) -> CreatedSchema | None:
        """The result is cached by depth too, since that limits how far `*` is followed."""
        job, runs = self._states.jobs[job_id], self._runs_of(job_id)
        has_star = any(usage.copies for usage in self._states.usages_of(job))
        if job.resolved and job.resolved.key == sql_key(runs) and (not has_star or self._is_as_now(job, runs)):
            created = self._states.datasets[dataset].created.get(job_id)
        else:
            created = self._resolve(runs, ()).created.get(dataset)
        return created and CreatedSchema(last_time(runs[0]), created.schema, 0)
