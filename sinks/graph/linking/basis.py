"""Hashes what resolving a job's SQL takes from its runs. A later run with the same hash would give the same result.

Changes to other nodes are not its concern: `resolve.jobs_resting_on` finds the jobs that those bear on.
"""

from __future__ import annotations

from collections.abc import Sequence

from wakeline.domain import sql
from wakeline.domain.drift.schema_timeline import observed_schema
from wakeline.domain.lineage.current import last_time, output_lineages, schemas_of, succeeded_at
from wakeline.schemas import ids
from wakeline.schemas.facts import Access
from wakeline.schemas.node_state import ResolvedSql, StoredJob, StoredRun
from wakeline.sinks.graph.changeset import Changeset


def basis_of(changeset: Changeset, job: StoredJob, resolved: ResolvedSql, forgotten_at: int) -> str:
    """`resolved` says which tables the SQL names. `forgotten_at` is the time of the last `forget`."""
    runs = changeset.runs.all(job.sql_runs)
    parts: list[object] = [sql.VERSION, [(r.facts.usage and r.facts.usage.value, _code(r)) for r in runs]]
    if resolved.uses_graph:
        root, branches = job.facts.root, sorted(job.facts.branches.values())
        parts += [root and root.values, [branch.value for branch in branches]]
        # Only a lone run's time can be moved on, since it is not stored which of several made what.
        parts += [last_time(r.facts) for r in runs if len(runs) > 1 or last_time(r.facts) <= forgotten_at]
        parts += [_circumstances(changeset, job, run, (*resolved.reads, *resolved.writes)) for run in runs]
    return ids.make_id(ids.DEFINITION, parts)


def _code(run: StoredRun) -> object:
    facts = run.facts
    statements = sorted(facts.statements.items())
    return facts.sql and facts.sql.value, statements, facts.python, sorted(facts.inputs), sorted(facts.outputs)


def _circumstances(changeset: Changeset, job: StoredJob, run: StoredRun, named: Sequence[str]) -> object:
    facts = run.facts
    uses = changeset.uses_of(job, facts.outputs)
    datasets = changeset.datasets.all(sorted({*facts.inputs, *facts.outputs, *named}))
    return (
        (facts.source, facts.explicit, succeeded_at(run) is not None, sorted(facts.statement_sources.items())),
        [_access(access) for side in (facts.inputs, facts.outputs) for _, access in sorted(side.items())],
        [(output, output in uses[output.target].current) for output in sorted(output_lineages(facts))],
        [(observed_schema(d.facts, last_time(facts)), schemas_of(d.facts)[1]) for d in datasets],
    )


def _access(access: Access) -> object:
    observed, lineage = max(access.observations(), default=None), access.lineage
    return (
        observed and observed[1],
        access.schema and access.schema.value,
        access.unique_key,
        lineage and (lineage.explicit, lineage.from_sql),
    )
