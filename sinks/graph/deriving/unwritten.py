"""Finds the writes that Spark reports as successful, and for which the Delta log has no commit."""

from __future__ import annotations

from bisect import bisect_left
from collections import defaultdict
from typing import Any

from msgspec.structs import replace

from wakeline.domain.delta.timeline import CUT_OFF, CommitRow, shows_no_commit
from wakeline.domain.lineage.current import is_drop, last_time, state_of
from wakeline.domain.producer_profiles import profile_named
from wakeline.queries.store.database import cypher
from wakeline.schemas import ids
from wakeline.schemas.node_state import StoredRun
from wakeline.schemas.times import NEVER
from wakeline.sinks.graph.changeset import Changeset
from wakeline.sinks.graph.rendering.render import commit_node


def mark_unwritten(changeset: Changeset) -> None:
    """Judge the changed runs, and the stored runs around each changed commit."""
    new_commits: dict[str, list[CommitRow]] = defaultdict(list)
    for _, stored in changeset.commits.changed():
        new_commits[stored.facts.dataset].append(commit_node(stored))
    for rows in new_commits.values():
        rows.sort(key=_order)
    spans = [[dataset, rows[0]["_at"], rows[-1]["_at"]] for dataset, rows in new_commits.items()]
    around = changeset.tx.value(cypher("sinks/graph/runs_around"), spans=spans, never=NEVER) if spans else []
    runs = [*changeset.runs.all(around), *(new for _, new in changeset.runs.changed(ids.RUN))]
    claims = {run.facts.id: claimed for run in runs if (claimed := _claims(changeset, run)) or run.unwritten}
    asked = [[run, dataset, start] for run, claimed in claims.items() for dataset, start in claimed]
    unwritten = defaultdict(list)
    stored_around = changeset.tx.value(cypher("queries/commits_around"), asked=asked) if asked else []
    for (run, dataset, start), before, after in stored_around:
        rows = new_commits.get(dataset, [])
        place = bisect_left(rows, start, key=lambda row: row["_at"])
        # A commit that has changed comes first, so that it outranks what is stored of it.
        before = max(filter(None, [*rows[max(place - 1, 0) : place], before]), key=_order, default=None)
        after = min(filter(None, [*rows[place : place + 1], after]), key=_order, default=None)
        facts = changeset.runs[run].facts
        version = facts.outputs[dataset].version
        is_its_own = after and version and version.value == str(after["version"])  # by another clock
        if shows_no_commit(before, after, last_time(facts)) and not is_its_own:
            unwritten[run].append(dataset)
    for run in claims:
        changeset.runs[run] = replace(changeset.runs[run], unwritten=tuple(sorted(unwritten[run])))


def _claims(changeset: Changeset, run: StoredRun) -> list[tuple[str, int]]:
    """The outputs that may have a log, each with the earliest time that the run could have committed."""
    facts = run.facts
    if not profile_named(facts.source).completes_after_failing or facts.streaming or state_of(run) != "COMPLETE":
        return []
    outputs = changeset.datasets.all([dataset for dataset in facts.outputs if not is_drop(facts, dataset)])
    logged = [output.facts.id for output in outputs if output.facts.alive_at is not None]
    return [(dataset, facts.started.first - CUT_OFF) for dataset in logged] if facts.started else []


def _order(commit: CommitRow) -> tuple[Any, ...]:
    return commit["_at"], commit["version"], commit["table_id"] or ""
