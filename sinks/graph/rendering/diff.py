"""Turns changed states into mutations of the graph: each state is rendered before and after, and the two compared."""

from __future__ import annotations

from typing import Any

from wakeline.domain.drift.schema_timeline import created_schema_id, schemas_of
from wakeline.domain.lineage.tags import event_tags
from wakeline.schemas import ids
from wakeline.schemas.definitions import LINEAGE, SQL_USAGE, ColumnRef, DatasetLineage, Definition
from wakeline.schemas.node_state import DatasetUse, ResolvedSql, StoredDataset, StoredJob, StoredRun, pack
from wakeline.sinks.graph.changeset import ChangedStates, Changeset
from wakeline.sinks.graph.rendering import render
from wakeline.sinks.graph.rendering.exposures import exposure_nodes
from wakeline.sinks.graph.rendering.flows import FlowDiff
from wakeline.sinks.graph.rendering.mutations import Mutations, Properties

_REPORTED: Properties = {"_derived": None}
"""Marks a column that an event has named. It stays for good, unlike one that only resolved SQL names."""


def diff_graph(changeset: Changeset) -> Mutations:
    mutations = Mutations()
    changeset.definitions.load(_definitions_needed(changeset))
    _diff_nodes(mutations, changeset.definitions, changeset.jobs, changeset.datasets, changeset.commits)
    for definition in changeset.definitions.new.values():
        _add_named_columns(definition, mutations)
    for old_run, run in changeset.runs.changed():
        _diff_run(old_run, run, mutations)
    _diff_nodes(mutations, changeset.uses, changeset.past_lineages)
    _diff_job_edges(changeset, mutations)
    for old_job, job in changeset.jobs.changed():
        _diff_sql(changeset, old_job, job, mutations)
        if job.facts.exposures:
            mutations.exposures(job.facts.id, exposure_nodes(old_job), exposure_nodes(job))
    for old_dataset, dataset in changeset.datasets.changed():
        _diff_columns(changeset, old_dataset, dataset, mutations)
        mutations.edges(render.dataset_edges(old_dataset) if old_dataset else {}, render.dataset_edges(dataset))
        if dataset.facts.dbt:
            mutations.exposures(dataset.facts.id, exposure_nodes(old_dataset), exposure_nodes(dataset))
    for old_commit, commit in changeset.commits.changed():
        if old_commit is None:
            mutations.edges({}, {("COMMIT_OF", commit.facts.id, commit.facts.dataset, ""): {}})
    return mutations


def diff_states(changeset: Changeset) -> Mutations:
    """Write changed runs, jobs and their history, but no edges. It is for callers that see to the edges themselves."""
    mutations = Mutations()
    _diff_nodes(
        mutations, changeset.definitions, changeset.runs, changeset.jobs, changeset.uses, changeset.past_lineages
    )
    return mutations


def _definitions_needed(changeset: Changeset) -> set[str]:
    needed: set[str] = set()
    for old, new in changeset.datasets.changed():
        if _has_new_columns(old, new):
            needed.update(new.facts.trusted, new.facts.partial)
    return needed - {""}


def _diff_nodes(mutations: Mutations, *kinds: ChangedStates[Any]) -> None:
    for states in kinds:
        for node_id, new in states.new.items():
            old = states.old.get(node_id)
            mutations.node(node_id, render.node(old) if old else None, render.node(new), pack(new))


def _diff_run(old: StoredRun | None, new: StoredRun, mutations: Mutations) -> None:
    run = new.facts.id
    if old is None and run[0] == ids.RUN:
        mutations.new_run(run, render.run_node(new), pack(new), render.run_edges(new))
    else:
        mutations.node(run, render.run_node(old) if old else None, render.run_node(new), pack(new))
        mutations.edges(render.run_edges(old) if old else {}, render.run_edges(new))
    for dataset, access in (*new.facts.inputs.items(), *new.facts.outputs.items()):
        for column in access.checks:
            mutations.column(dataset, column, _REPORTED)


def _diff_job_edges(changeset: Changeset, mutations: Mutations) -> None:
    flows = FlowDiff(changeset, mutations)
    moved: dict[str, set[str]] = {job: set() for job in changeset.jobs.new}
    for stored in changeset.uses.new.values():
        moved.setdefault(stored.job, set()).add(stored.dataset)
    for past in changeset.past_lineages.new.values():
        moved.setdefault(past.job, set()).add(past.output.target)
    for job, datasets in moved.items():
        old, new = changeset.jobs.old.get(job), changeset.jobs[job]
        own = old.uses if old else {}
        datasets.update(d for d in own.keys() | new.uses.keys() if _edges_of(own.get(d)) != _edges_of(new.uses.get(d)))
        if not old or (old.resolved, old.retired_at) != (new.resolved, new.retired_at):
            for resolved in filter(None, (old.resolved if old else None, new.resolved)):
                datasets.update(resolved.reads, resolved.writes, (output.target for output in resolved.outputs))
        unused = dict.fromkeys(datasets, DatasetUse())
        before = unused | (changeset.old.uses_of(old, datasets) if old else {})
        after = unused | changeset.uses_of(new, datasets)
        mutations.edges(render.job_edges(old, before), render.job_edges(new, after))
        for dataset in datasets:
            flows.add(dataset, (old, before[dataset]), (new, after[dataset]))
    flows.finish()


def _edges_of(use: DatasetUse | None) -> object:
    """All of a use that shows in edges. A repeated run changes none of it."""
    return use and (use.read, use.reading, use.written, [(count.output, count.current) for count in use.lineages])


def _diff_sql(changeset: Changeset, old: StoredJob | None, new: StoredJob, mutations: Mutations) -> None:
    """NEEDS edges, the names that were searched for, and the columns that only resolved SQL knows of."""
    before, after = old.resolved if old else None, new.resolved
    if before == after and (old is None or (old.retired_at is None) == (new.retired_at is None)):
        return

    def needs(resolved: ResolvedSql | None) -> set[ColumnRef]:
        usages = changeset.definitions.all(resolved.usages if resolved else ())
        return {need for usage in usages for need in usage.open(SQL_USAGE).needs}

    mutations.edges(render.need_edges(old, needs(before)) if old else {}, render.need_edges(new, needs(after)))
    if (before.looked_up if before else ()) != (looked_up := after.looked_up if after else ()):
        mutations.table_names(new.facts.id, looked_up)
    if after and after.uses_graph:
        for need in needs(after):
            mutations.column(need.dataset, need.column, {})
        for lineage in filter(None, (changeset.lineage(output.lineage) for output in after.outputs)):
            _add_columns(lineage, mutations, {})


def _diff_columns(changeset: Changeset, old: StoredDataset | None, new: StoredDataset, mutations: Mutations) -> None:
    if _has_new_columns(old, new):
        before, after = render.columns(old, changeset.schema) if old else {}, render.columns(new, changeset.schema)
        for name, properties in after.items():
            if properties != before.get(name):
                mutations.column(new.facts.id, name, {"_created": None} | properties)
        for name in before.keys() - after.keys():  # only the SQL that created the table had named it
            mutations.column(
                new.facts.id, name, {"_created": None, "position": None, "tags": None, "description": None}
            )
            mutations.delete_if_unused(ids.column_id(new.facts.id, name))


def _has_new_columns(old: StoredDataset | None, new: StoredDataset) -> bool:
    """Whether the dataset's Column nodes may have to change."""
    if old is None:
        return True
    if created_schema_id(old) != created_schema_id(new) or old.facts.dbt != new.facts.dbt:
        return True
    before, after = old.facts, new.facts
    if len(after.trusted) + len(after.partial) < 2 and not (after.column_tags or after.tables):
        return before.trusted.keys() != after.trusted.keys() or before.partial.keys() != after.partial.keys()
    return (schemas_of(before), event_tags(before)) != (schemas_of(after), event_tags(after))


def _add_named_columns(definition: Definition, mutations: Mutations) -> None:
    """Lineage may name columns that no schema has."""
    if definition.kind == LINEAGE.name:
        _add_columns(definition.open(LINEAGE), mutations, _REPORTED)


def _add_columns(lineage: DatasetLineage, mutations: Mutations, properties: Properties) -> None:
    for edge in lineage.edges:
        mutations.column(edge.dataset, edge.column, properties)
        mutations.column(lineage.target, edge.target, properties)
