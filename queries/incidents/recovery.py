"""Asks the graph which of an incident's problems are over, and since when."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from wakeline.domain.impact_text import job_label
from wakeline.domain.incidents.problems import STALE
from wakeline.domain.incidents.status import settle
from wakeline.queries.monitors import store as monitors
from wakeline.queries.monitors.updates import tables_of, task_above, with_series
from wakeline.queries.store.database import Transaction, cypher
from wakeline.queries.store.states import States, load_ancestors
from wakeline.schemas import ids
from wakeline.schemas.decisions import Decision
from wakeline.schemas.incidents import IncidentProblem, IncidentState
from wakeline.schemas.times import DAY, NEVER


def refresh(tx: Transaction, incident: IncidentState, decisions: Sequence[Decision], now: int) -> None:
    """Bring the incident's problems up to date, in place."""
    unsettled = [problem for problem in incident.problems if problem.recovered_at is None]
    watched = monitors.load(tx, {problem.monitor for problem in unsettled if problem.monitor})
    in_use = watched.keys() - monitors.out_of_use(States(tx), watched)
    for problem in unsettled:
        if problem.monitor:
            monitor = watched.get(problem.monitor)
            problem.recovered_at = monitor.recovery(problem.kind, problem.last) if monitor else None
            if problem.recovered_at is None and problem.monitor not in in_use:
                problem.recovered_at = max(now, problem.last)
        elif problem.check:
            problem.recovered_at = _passed_at(tx, problem, *problem.check)
        elif problem.job and problem.kind != "schema_drift":
            problem.recovered_at = _successes(tx, [problem.job], problem.last, problem.parent_run).get(problem.job)
    failures = {problem.job: problem for problem in incident.problems if problem.kind == "failure"}
    for problem in incident.problems:  # one that is over may still be taken for the cause of a later failure
        if problem.failing or problem.carrying:
            _follow_change(tx, problem, failures, now)
    settle(incident, decisions, now)


def still_stale(tx: Transaction, incident: IncidentState, since: int) -> list[str]:
    """The jobs that the incident held up, and that have not succeeded since a time."""
    held_up = {key.removeprefix(STALE) for p in incident.problems for key in p.explains if key.startswith(STALE)}
    held_up -= {problem.job for problem in incident.problems if problem.kind in ("failure", "freshness")}
    states = States(tx)
    jobs = states.jobs.all(held_up - _successes(tx, held_up, since).keys())
    load_ancestors(states.jobs, jobs)
    sources = ((job.facts, job.facts.kind.values[0].lower() if job.facts.kind else "") for job in jobs)
    return sorted({job_label(job.name, task_above(states, job.id), source) for job, source in sources})


def _follow_change(tx: Transaction, change: IncidentProblem, failures: dict[str, IncidentProblem], now: int) -> None:
    """A job's success shows that it is mended only once the change has reached it, through the jobs that carry it."""
    change.carrying |= _successes(tx, [job for job, at in change.carrying.items() if at is None], change.last)
    limit = change.last + DAY  # some of those may seldom run
    arrived = min(limit, max((at or limit for at in change.carrying.values()), default=change.last))
    failed = {job: failures[job] for job in change.failing.keys() & failures.keys()}
    change.failing |= {job: failure.recovered_at for job, failure in failed.items()}
    if arrived <= max(now, change.last):
        change.failing |= _successes(tx, [j for j, at in change.failing.items() if not at and j not in failed], arrived)
    if change.failing and None not in change.failing.values():
        mended_at = max(change.last, *filter(None, change.failing.values()))
        change.recovered_at = min(mended_at, change.recovered_at or NEVER)


def _successes(tx: Transaction, jobs: Iterable[str], after: int, parent_run: str = "") -> dict[str, int]:
    asked = [[job, after, parent_run] for job in jobs]
    return dict(tx.value(cypher("queries/incidents/successes"), jobs=asked)) if asked else {}


def _passed_at(tx: Transaction, problem: IncidentProblem, name: str, column: str) -> int | None:
    dataset = ids.dataset_id(problem.dataset.namespace, problem.dataset.name)
    states = States(tx)  # a dated table is not checked again, but the next day's is
    tables = with_series(states, tables_of(states, [dataset])[dataset]) if states.datasets.get(dataset) else []
    subjects = [[table, ids.column_id(table, column) if column else table] for table in tables]
    at: int | None = tx.value(cypher("queries/incidents/passes"), subjects=subjects, name=name, after=problem.last)
    return at
