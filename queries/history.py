"""A table's schema changes and Delta versions. They are derived from its runs and commits, not from its alerts."""

from __future__ import annotations

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from operator import itemgetter
from typing import Any

from msgspec.structs import replace

from wakeline.domain.delta.timeline import CUT_OFF, shows_no_commit
from wakeline.domain.drift.change_dedup import ChangeDeduplicator
from wakeline.domain.drift.schema_history import DELTA, SchemaTransition, compact, in_log_order, transitions
from wakeline.domain.drift.schema_timeline import created_schema_id, schemas_of
from wakeline.domain.impact.text import versions_text
from wakeline.domain.lineage.current import state_of
from wakeline.domain.names.datasets import platform_of
from wakeline.domain.producer_profiles import profile_named
from wakeline.queries.names import aliases_of, names_of
from wakeline.queries.results import Field, History, Run, SchemaStep, TableVersion
from wakeline.queries.store.database import cypher
from wakeline.queries.store.states import States
from wakeline.schemas import ids
from wakeline.schemas.alerts import Name, SchemaChange, SeenBy
from wakeline.schemas.definitions import Schema
from wakeline.schemas.node_state import StoredRun
from wakeline.schemas.observations import SchemaObservation
from wakeline.schemas.times import to_datetime

Row = dict[str, Any]


def history(states: States, dataset: str, table: Name, readers: bool, limit: int) -> History:
    names = aliases_of(states.tx, dataset)
    commits = commits_of(states, names)
    taken = schema_steps(states, names, commits)
    by_commit = {(step.seen.table_id, step.seen.version): step for step in taken}
    runs = {(commit["table_id"], commit["version"]): commit["run"] for commit in commits}
    read = _readers(states, names, commits) if readers else None
    notes = _notes(commits)
    listed = []
    for commit in commits[-limit:]:
        key = commit["table_id"], commit["version"]
        listed.append(
            TableVersion(
                commit["version"],
                commit["table_id"],
                to_datetime(commit["_at"]),
                commit.get("operation"),
                commit["data_changed"],
                commit.get("rows_inserted"),
                commit.get("rows_updated"),
                commit.get("rows_deleted"),
                changes=[SchemaChange.of(change) for change in by_commit[key].changes] if key in by_commit else [],
                run=commit["run"] and Run.of(commit["run"]),
                method=commit["method"],
                notes=notes[key],
                readers=None if read is None else read[key],
            )
        )
    return History(
        table,
        [Field(column.name, column.type) for column in current_schema(states, names).columns],
        [_described(step, runs.get((step.seen.table_id, step.seen.version))) for step in taken],
        listed,
        uncommitted(states, names, commits),
        truncated=len(commits) > limit,
    )


def current_schema(states: States, names: Sequence[str]) -> Schema:
    """The table's schema: by the SQL that creates it, else under any of its names, else the last partial one."""
    known = [schemas_of(states.datasets[name].facts) for name in names]
    found = [in_force for in_force, _, _ in known if in_force] + [partial[-1] for _, _, partial in known if partial]
    reported = states.schema(found[0]) if found else Schema(())
    if created := created_schema_id(states.datasets[names[0]]):
        types = {column.name: column for column in reported.columns}
        return Schema(tuple(types.get(column.name, column) for column in states.schema(created).columns))
    return reported


def commits_of(states: States, names: Collection[str]) -> list[Row]:
    """Every commit with its run, a table's versions together and in order."""
    commits: list[Row] = states.tx.value(cypher("queries/commits"), datasets=list(names))
    return in_log_order(commits, itemgetter("table_id", "version", "_at"))


def schema_steps(states: States, names: Sequence[str], commits: Sequence[Row]) -> list[SchemaTransition]:
    if len({schema for dataset in states.datasets.all(names) for schema in dataset.facts.trusted}) < 2:
        return []
    observations = compact(list(observations_of(states, names, commits)))
    states.definitions.load(seen.schema for seen in observations)
    found = transitions(observations, states.schema, platform_of(states.datasets[names[0]].facts.namespace))
    return ChangeDeduplicator().unreported_transitions(found)


def observations_of(states: States, names: Sequence[str], commits: Sequence[Row]) -> Iterator[SchemaObservation]:
    for commit in commits:
        if schema := commit.get("schema"):
            seen = SchemaObservation(DELTA, commit["_at"], schema, received_at=commit["_read_at"])
            yield replace(
                seen, table_id=commit["table_id"], version=commit["version"], exact_types="_exact_types" in commit
            )
    run_ids = states.tx.value(
        cypher("queries/observing_runs"), datasets=list(names), derivations=list(map(ids.derivation_id, names))
    )
    runs = [run.facts for run in states.runs.all(run_ids) if not _only_claims_success(run)]
    jobs = names_of(states.tx, (run.job for run in runs if run.job[0] == ids.JOB))
    for run in runs:
        job = jobs.get(run.job, Name("", ""))
        for access in (side[name] for side in (run.inputs, run.outputs) for name in names if name in side):
            for at, schema, staleness in access.observations():
                yield SchemaObservation(run.source, at, schema, staleness, job.namespace, job.name, run.run_id)


def _only_claims_success(run: StoredRun) -> bool:
    return profile_named(run.facts.source).completes_after_failing and state_of(run) == "FAIL"


def uncommitted(states: States, names: Collection[str], commits: Sequence[Row]) -> list[Run]:
    """Finished runs that listed the table as an output, while its log shows no commit by anyone in their time."""
    if not commits:
        return []
    in_time = sorted(commits, key=lambda commit: (commit["_at"], commit["version"]))
    times = [commit["_at"] for commit in in_time]
    found = []
    for run in states.tx.value(cypher("queries/runs_without_commits"), datasets=list(names)):
        place = bisect_left(times, run["_first"] - CUT_OFF)
        before, after = in_time[place - 1] if place else None, in_time[place] if place < len(times) else None
        if shows_no_commit(before, after, run["_last"]):
            found.append(Run.of(run))
    return found


def _described(step: SchemaTransition, run: Row | None) -> SchemaStep:
    seen = step.seen
    job = (
        Name(run["namespace"], run["name"])
        if run
        else Name(seen.job_namespace, seen.job_name)
        if seen.job_name
        else None
    )
    seen_by = SeenBy(
        seen.source, job, run["run_id"] if run else seen.run_id or None, seen.version if seen.version >= 0 else None
    )
    return SchemaStep(to_datetime(seen.at), [SchemaChange.of(change) for change in step.changes], seen_by)


def _notes(commits: Sequence[Row]) -> dict[tuple[str, int], list[str]]:
    notes: dict[tuple[str, int], list[str]] = defaultdict(list)
    for previous, commit in zip([None, *commits], commits, strict=False):
        table, version = commit["table_id"], commit["version"]
        if previous and previous["table_id"] != table:
            notes[table, version].append("a new table in the same place")
        elif previous and previous["version"] != version - 1:
            notes[table, version].append(f"{versions_text(previous['version'] + 1, version - 1)} not known")
        if 0 <= (read := commit.get("read_version", -1)) < version - 1:
            level = f" ({commit['isolation_level']})" if commit.get("isolation_level") else ""
            notes[table, version].append(
                f"read version {read}; {versions_text(read + 1, version - 1)} landed under it{level}"
            )
        if (restored := commit.get("restored_version")) is not None:
            notes[table, version].append(f"restored version {restored}")
            for undone in (c for c in commits if c["table_id"] == table and restored < c["version"] < version):
                notes[table, undone["version"]].append(f"taken back by version {version}")
    return notes


def _readers(states: States, names: Collection[str], commits: Sequence[Row]) -> dict[tuple[str, int], list[Run]]:
    by_version: dict[int, list[Row]] = defaultdict(list)
    for commit in commits:
        by_version[commit["version"]].append(commit)
    readers: dict[tuple[str, int], list[Run]] = defaultdict(list)
    for run in states.tx.value(cypher("queries/version_readers"), datasets=list(names)):
        if candidates := by_version.get(run["version"]):  # a re-created table has each number again
            commit = next((c for c in reversed(candidates) if c["_at"] <= run.get("_last", 0)), candidates[0])
            readers[commit["table_id"], commit["version"]].append(Run.of(run))
    return readers
