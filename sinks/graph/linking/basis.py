"""Hashes all that resolving a job's SQL takes from its runs and its tables. The same hash would give the same result.

It leaves out which table each name means, since finding that takes a search: see `resolve.jobs_with_new_names`.
"""

from __future__ import annotations

from wakeline.domain import sql
from wakeline.domain.drift.schema_timeline import created_schema, last_read, observed_schema, schemas_in_run, schemas_of
from wakeline.domain.lineage.current import last_time, output_lineages, sql_key, succeeded_at
from wakeline.schemas import ids
from wakeline.schemas.facts import RunFacts
from wakeline.schemas.node_state import ResolvedSql, StoredDataset, StoredJob, StoredRun
from wakeline.sinks.graph.changeset import Changeset
from wakeline.sinks.graph.linking.unlisted import UnlistedTables


def basis_of(changeset: Changeset, job: StoredJob, resolved: ResolvedSql, unlisted: UnlistedTables) -> str:
    """`resolved` says which tables the SQL names."""
    runs = changeset.runs.all(job.sql_runs)
    parts: list[object] = [sql.VERSION, sql_key(r.facts for r in runs)]
    parts += [(r.facts.usage_id, sorted(r.facts.statements.items())) for r in runs]
    if resolved.uses_graph:
        root, branches = job.facts.root, sorted(job.facts.branches.values())
        parts += [unlisted.namer.rules_hash, root and root.values, [branch.value for branch in branches]]
        # A run's time counts if a `forget` may bar its tables, or if there are several runs: with one alone,
        # `resolve._date_created_tables` knows whose time the created tables take.
        parts += [last_time(r.facts) for r in runs if len(runs) > 1 or last_time(r.facts) <= unlisted.forgotten_at]
        parts += [_circumstances(changeset, job, run, resolved) for run in runs]
    return ids.make_id(ids.DEFINITION, parts)


def _circumstances(changeset: Changeset, job: StoredJob, run: StoredRun, resolved: ResolvedSql) -> object:
    facts = run.facts
    uses = changeset.uses_of(job, facts.outputs)
    datasets = changeset.datasets.all(sorted({*facts.inputs, *facts.outputs, *resolved.reads, *resolved.writes}))
    return (
        (facts.source, facts.explicit, succeeded_at(run) is not None, sorted(facts.statement_sources.items())),
        [_accesses(facts, dataset) for dataset in sorted({*facts.inputs, *facts.outputs})],
        [(output, output in uses[output.target].current) for output in sorted(output_lineages(facts))],
        [_table(changeset, dataset, facts, resolved) for dataset in datasets],
    )


def _table(changeset: Changeset, dataset: StoredDataset, run: RunFacts, resolved: ResolvedSql) -> object:
    facts, created = dataset.facts, created_schema(dataset)
    is_only_output = facts.id in run.outputs and facts.id not in resolved.reads
    return (
        observed_schema(dataset, last_time(run), changeset.schema),
        sorted(facts.trusted) if facts.tables else schemas_of(facts)[1],  # the order tells a catalogue's latest
        is_only_output or (created and (created.schema, created.depth), run.job in dataset.created),
        facts.id in resolved.writes and last_read(facts)[1],
        facts.linked,
    )


def _accesses(run: RunFacts, dataset: str) -> object:
    written = run.outputs.get(dataset)
    lineage = written and written.lineage and (written.lineage.explicit, written.lineage.from_sql)
    return schemas_in_run(run, dataset), written and written.unique_key, lineage
