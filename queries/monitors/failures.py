"""Decides which failed runs are worth an alert, and which tables a failed run leaves stale."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from itertools import takewhile

from wakeline.domain.lineage.current import end_of, is_drop, last_time, state_of
from wakeline.queries.store.database import cypher
from wakeline.queries.store.states import States, ancestors, load_ancestors
from wakeline.schemas.events import WATCHER
from wakeline.schemas.facts import RunFacts
from wakeline.schemas.node_state import StoredRun


def final_failures(states: States, ended: Collection[StoredRun]) -> Iterator[tuple[StoredRun, list[str]]]:
    """The failures among these runs and under them, each with its tables.

    Of a statement, a model, a task and a DAG that fail together, the lowest that writes a table stands for all.
    """
    found = {run.facts.id for run in ended if state_of(run) == "FAIL"}
    if not found:
        return
    runs = states.runs.all({*found, *states.tx.value(cypher("queries/monitors/failed_below"), runs=list(found))})
    states.jobs.load(run.facts.job for run in runs)
    runs = sorted(
        (r for r in runs if not states.jobs[r.facts.job].facts.is_statement), key=lambda r: last_time(r.facts)
    )
    load_ancestors(states.runs, runs)
    states.datasets.load(dataset for run in runs for dataset in run.facts.outputs)
    chains = {run.facts.id: ancestors(states.runs, run.facts.id) for run in runs}
    above_failure = {above.facts.id for chain in chains.values() for above in chain[1:]}
    tables = {r.facts.id: tables_left_stale(states, r.facts, r.facts.id not in above_failure) for r in runs}
    above_writer = {above.facts.id for run, chain in chains.items() if tables[run] for above in chain[1:]}
    last_tries = {attempts_key(run.facts): run for run in runs}
    for run in runs:
        chain = chains[run.facts.id]
        pairs = zip(chain, [*chain[1:], None], strict=True)
        repeats = (_will_repeat(states, own, above, last_tries.get(attempts_key(own.facts))) for own, above in pairs)
        kind = states.jobs[run.facts.job].facts.kind
        matters = tables[run.facts.id] or (kind and kind.values[1] == WATCHER)
        if matters and run.facts.id not in above_writer and not any(repeats):
            yield run, tables[run.facts.id]


def attempts_key(run: RunFacts) -> tuple[str, str]:
    """It is the same for a task's tries, and for a mapped task's instances."""
    return run.job, run.parent.value if run.parent else run.id


def tables_left_stale(states: States, run: RunFacts, with_children: bool = True) -> list[str]:
    """What the run or its job writes, the most read first. A job that only starts others has their tables."""
    job = states.jobs[run.job]
    found = {dataset for dataset, access in run.outputs.items() if not (access.staging or is_drop(run, dataset))}
    found |= {dataset for dataset, use in job.uses.items() if use.current}
    found |= set(job.resolved.writes if job.resolved else ())
    if not found and with_children:
        tasks = run.tasks and [j for j, state in zip(run.tasks.jobs, run.tasks.states, strict=True) if state == "FAIL"]
        found = set(states.tx.value(cypher("queries/monitors/written_below"), jobs=tasks or [run.job]))
    kept = [dataset for dataset in states.datasets.all(found) if not dataset.dropped]
    return [dataset.facts.id for dataset in sorted(kept, key=lambda d: (-d.readers, d.facts.name, d.facts.id))]


def _will_repeat(states: States, run: StoredRun, parent: StoredRun | None, last_try: StoredRun | None) -> bool:
    """A task can give up with retries left. Then its DAG run says that it failed."""
    if not run.facts.has_retries_left or _has_used_fresh_retries(states, run.facts):
        return False
    tasks = parent.facts.tasks if parent and end_of(parent) else None
    gave_up = tasks and dict(zip(tasks.jobs, tasks.states, strict=True)).get(run.facts.job) == "FAIL"
    return not (gave_up and last_try is run)


def _has_used_fresh_retries(states: States, run: RunFacts) -> bool:
    """Count a cleared task's failures in a row. The instances of a mapped task can't be told apart."""
    if not run.fresh_retries or run.mapped or not run.parent:
        return False
    earlier = states.tx.value(cypher("queries/monitors/tries"), parent=run.parent.value, job=run.job, at=last_time(run))
    failures = len(list(takewhile(lambda state: state == "FAIL", earlier)))
    return failures > 0 and failures % (run.fresh_retries + 1) == 0
