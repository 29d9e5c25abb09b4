"""Merges a batch of facts into the stored states."""

from __future__ import annotations

from collections.abc import Collection
from typing import TypeVar

from msgspec import msgpack
from msgspec.structs import replace

from wakeline.domain.lineage.compaction import (
    MAX_BRANCHES,
    MAX_SCHEMAS,
    MAX_SPANS,
    latest_branches,
    latest_spans,
    without_covered,
)
from wakeline.schemas.definitions import Definition
from wakeline.schemas.facts import CommitFact, Facts, merge
from wakeline.schemas.node_state import StoredCommit, StoredDataset, StoredJob, StoredRun
from wakeline.sinks.graph.changeset import ChangedStates, Changeset

Stored = TypeVar("Stored", StoredRun, StoredJob, StoredDataset)


def merge_batch(changeset: Changeset, facts: Facts, definitions: Collection[Definition]) -> None:
    changeset.definitions.load(definition.id for definition in definitions)
    for definition in definitions:
        changeset.define(definition)
    _merge_states(changeset.runs, list(map(StoredRun, facts.runs)))
    _merge_states(changeset.jobs, list(map(StoredJob, facts.jobs)))
    _merge_states(changeset.datasets, list(map(StoredDataset, facts.datasets)))
    for dataset in changeset.datasets.all([listed.id for listed in facts.datasets]):
        if dataset.unlisted:
            changeset.datasets[dataset.facts.id] = replace(dataset, unlisted=False)
    _compact(changeset)
    commits = [(fact.id, fact) for fact in facts.commits]
    changeset.commits.load(commit for commit, _ in commits)
    for commit, fact in commits:
        changeset.commits[commit] = _merge_commit(changeset.commits.get(commit), fact)


def _merge_states(states: ChangedStates[Stored], arrivals: list[Stored]) -> None:
    states.load(new.facts.id for new in arrivals)
    for new in arrivals:
        stored = states.get(new.facts.id)
        states[new.facts.id] = replace(stored, facts=merge(stored.facts, new.facts)) if stored else new


def _compact(changeset: Changeset) -> None:
    for dataset in list(changeset.datasets.new.values()):
        facts = dataset.facts
        if len(facts.trusted) + len(facts.partial) > MAX_SCHEMAS or len(facts.fresh) > MAX_SPANS:
            changeset.definitions.load([*facts.trusted, *facts.partial])
            trusted, partial = (without_covered(seen, changeset.schema) for seen in (facts.trusted, facts.partial))
            facts = replace(facts, trusted=trusted, partial=partial, fresh=latest_spans(facts.fresh))
            changeset.datasets[facts.id] = replace(dataset, facts=facts)
    for job in list(changeset.jobs.new.values()):
        if len(job.facts.task_lists) > MAX_SPANS or len(job.facts.branches) > MAX_BRANCHES:
            task_lists, branches = latest_spans(job.facts.task_lists), latest_branches(job.facts.branches)
            kept = replace(job.facts, task_lists=task_lists, branches=branches)
            changeset.jobs[job.facts.id] = replace(job, facts=kept)


def _merge_commit(stored: StoredCommit | None, fact: CommitFact) -> StoredCommit:
    """The watcher and listeners may each report a commit. Keep the fuller report, and the run of every listener."""
    listener = (fact.commit.listener_run_id,) if fact.commit.listener_run_id else ()
    reported = CommitFact(replace(fact.commit, listener_run_id=None), fact.schema)
    if stored is None:
        return StoredCommit(reported, listener, fact.read_at)
    fuller = max(
        stored.facts,
        reported,
        key=lambda report: (report.commit.exact_types, len(packed := msgpack.encode(report)), packed),
    )
    return StoredCommit(fuller, merge(stored.listeners, listener), max(stored.read_at, fact.read_at))
