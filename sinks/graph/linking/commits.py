"""Links Delta commits to the runs that made them, and reads to the versions that they saw."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Mapping

from wakeline.domain.delta.attribution import CandidateRun, attribute_all, period_of
from wakeline.domain.lineage.current import is_drop, state_of
from wakeline.queries.store.database import cypher
from wakeline.queries.store.states import ancestors
from wakeline.schemas import ids
from wakeline.schemas.node_state import StoredCommit, StoredRun
from wakeline.schemas.times import NEVER
from wakeline.sinks.graph.changeset import Changeset


def link_commits(changeset: Changeset, realiased: Collection[str]) -> None:
    """Update the links that the changeset or new aliases bear on. Call it after the changeset has been written."""
    by_dataset = defaultdict(list)
    for stored in changeset.commits.all({*changeset.commits.new, *_commits_to_relink(changeset, realiased)}):
        by_dataset[stored.facts.dataset].append(stored)
    rows, candidates = [], _candidates(changeset, by_dataset)
    for dataset, commits in by_dataset.items():
        for stored, found in attribute_all(commits, candidates.get(dataset, [])):
            run, method = found or (None, None)
            rows.append({"commit": stored.facts.id, "run": run, "method": method})
    if rows:
        changeset.tx.value(cypher("sinks/graph/link_commits"), rows=rows)
    _imply_versions(changeset)


def _commits_to_relink(changeset: Changeset, realiased: Collection[str]) -> list[str]:
    spans: dict[str, set[tuple[int, int]]] = defaultdict(set, {dataset: {(-NEVER, NEVER)} for dataset in realiased})
    run_ids: set[str] = set()
    query_ids: set[str] = set()
    for old, new in changeset.runs.changed(ids.RUN):
        if old and _evidence(old) == _evidence(new):
            continue
        for run, states in ((old, changeset.runs.old), (new, changeset.runs)):
            if run:
                period = period_of(run)
                for dataset in run.facts.outputs:
                    spans[dataset].add(period)
                run_ids.update(above.facts.run_id for above in ancestors(states, run.facts.id))
                query_ids.update([run.facts.query_id.value] if run.facts.query_id else [])
    periods = [[dataset, list(own)] for dataset, own in spans.items()]
    return changeset.find("commits_to_relink", periods=periods, run_ids=list(run_ids), query_ids=list(query_ids))


def _evidence(run: StoredRun) -> object:
    """All that a run contributes to the attribution of commits."""
    facts = run.facts
    outputs = {name: (a.version and a.version.value, is_drop(facts, name)) for name, a in facts.outputs.items()}
    return period_of(run), state_of(run), outputs, *(text and text.value for text in (facts.parent, facts.query_id))


def _candidates(changeset: Changeset, by_dataset: Mapping[str, list[StoredCommit]]) -> dict[str, list[CandidateRun]]:
    tables = [_search_for(dataset, commits) for dataset, commits in by_dataset.items()]
    found = changeset.tx.value(cypher("sinks/graph/commit_candidates"), tables=tables) if tables else []
    runs = changeset.runs.all({run for _, _, runs in found for run in runs})
    changeset.runs.load(run.facts.parent.value for run in runs if run.facts.parent)
    above = {run.facts.id: [one.facts for one in ancestors(changeset.runs, run.facts.id)[1:]] for run in runs}
    return {
        dataset: [CandidateRun.of(changeset.runs[run], above[run], names) for run in runs]
        for dataset, names, runs in found
    }


def _search_for(dataset: str, commits: Collection[StoredCommit]) -> dict[str, object]:
    facts = [stored.facts.commit for stored in commits]
    return {
        "dataset": dataset,
        "first": min(commit.committed_at for commit in facts),
        "last": max(commit.committed_at for commit in facts) + 1000,
        "run_ids": list({c.stamp for c in facts if c.stamp} | {run for stored in commits for run in stored.listeners}),
        "query_ids": list({commit.query_id for commit in facts if commit.query_id}),
    }


def _imply_versions(changeset: Changeset) -> None:
    """Give each read that names no version the one that was newest when its run began."""
    earliest: dict[str, int] = {}
    for stored in (state for pair in changeset.commits.changed() for state in pair if state):
        dataset = stored.facts.dataset
        earliest[dataset] = min(stored.facts.commit.committed_at, earliest.get(dataset, NEVER))
    runs = [new.facts for _, new in changeset.runs.changed(ids.RUN)]
    changeset.datasets.load(dataset for run in runs for dataset in run.inputs)
    reads = [
        [run.id, dataset]
        for run in runs
        for dataset in run.inputs
        if changeset.datasets[dataset].facts.alive_at is not None
    ]
    if reads or earliest:
        changeset.tx.value(
            cypher("sinks/graph/imply_versions"), reads=reads, tables=[list(item) for item in earliest.items()]
        )
