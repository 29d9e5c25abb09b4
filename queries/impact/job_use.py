"""Gathers what is known of how a job uses its datasets in a period: its runs, their SQL and their lineage."""

from __future__ import annotations

from collections.abc import Collection, Mapping

from wakeline.domain import sql
from wakeline.domain.impact.effects import JobUse, RunUse
from wakeline.domain.lineage.current import output_lineages, sql_key
from wakeline.domain.producer_profiles import profile_named
from wakeline.queries.lineage.as_of import Period
from wakeline.queries.sql.run_code import sql_of
from wakeline.queries.sql.run_sql import RunSqlResolver
from wakeline.schemas.definitions import SQL_USAGE
from wakeline.schemas.facts import RunFacts
from wakeline.schemas.node_state import OutputLineage, StoredJob


class JobUses:
    """`observer` is the run that first saw a change. It shows what its job had become, as when code and schema change
    in one deployment.
    """

    def __init__(self, period: Period, observer: RunFacts | None = None) -> None:
        self._period, self._states = period, period.states
        self._resolver = RunSqlResolver(period.states)
        telling = observer and (observer.has_code or any(a.lineage for a in observer.outputs.values()))
        self._observer = observer if telling else None

    def of(self, jobs: Collection[str], changed: Mapping[str, Collection[str]]) -> dict[str, JobUse]:
        """`changed` has, by dataset, the columns in question. The graph's schemas may no longer have them."""
        states, in_force = self._states, self._period.in_force(jobs)
        runs = [run for lineage in in_force.values() for run in lineage.runs]
        states.definitions.load(run.usage_id for run in runs if run.usage_id)
        states.definitions.load(u for job in states.jobs.all(jobs) if job.resolved for u in job.resolved.usages)
        uses = {}
        for job_id, lineage in in_force.items():
            job, its_runs, outputs = states.jobs[job_id], lineage.runs, lineage.outputs
            if job.facts.is_statement:
                continue
            if self._observer and self._observer.job == job_id:
                its_runs, outputs = [self._observer], set(output_lineages(self._observer))
            distinct = {(sql_key([run]), *run.inputs, *run.outputs): run for run in its_runs}
            uses[job_id] = self.of_runs(job, distinct.values(), outputs, lineage.writes, changed)
        return uses

    def of_runs(
        self,
        job: StoredJob,
        runs: Collection[RunFacts],
        outputs: Collection[OutputLineage],
        writes: Collection[str],
        changed: Mapping[str, Collection[str]],
    ) -> JobUse:
        only_checks = all(not run.outputs and any(a.checks for a in run.inputs.values()) for run in runs)
        return JobUse(
            [self._run_use(job, run, changed) for run in runs],
            [found for output in sorted(outputs) if (found := self._states.lineage(output.lineage))],
            writes,
            is_test=only_checks or bool(job.facts.kind and job.facts.kind.values[1] == "TEST"),
        )

    def _run_use(self, job: StoredJob, run: RunFacts, changed: Mapping[str, Collection[str]]) -> RunUse:
        definitions = self._states.definitions
        if run.usage_id:
            usage = definitions[run.usage_id].open(SQL_USAGE)
            if usage.resolver == sql.VERSION:
                return RunUse(run, usage)
        if (stored := job.resolved) and not stored.problems and stored.key == sql_key([run]):
            usage = definitions[stored.usages[0]].open(SQL_USAGE)
            is_needed = any(need.column in changed.get(need.dataset, ()) for need in usage.needs)
            is_needed |= profile_named(run.source).sums_up_queries  # it names no column that its table never had
            if is_needed and usage.resolver == sql.VERSION:
                return RunUse(run, usage)  # which saves parsing its SQL
        if found := self._resolver.resolve(self._states.runs[run.id], changed):
            return RunUse(run, found.lineage.usage)
        return RunUse(run, words=sql_of(self._states, run))
