"""Asks the graph which of an incident's problems are over, and since when."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from wakeline.domain.incidents.problems import STALE
from wakeline.domain.incidents.status import settle
from wakeline.domain.recovery.faults import BAD_VERSION_RULES, faults_of, rule_of
from wakeline.queries.incidents import store
from wakeline.queries.monitors import store as monitors
from wakeline.queries.monitors.updates import label_of, tables_of, with_series
from wakeline.queries.recovery.damage import Damage
from wakeline.queries.store.database import Transaction, cypher
from wakeline.queries.store.states import States, load_ancestors
from wakeline.schemas import ids
from wakeline.schemas.alerts import id_of
from wakeline.schemas.decisions import Decision
from wakeline.schemas.incidents import IncidentProblem, IncidentState
from wakeline.schemas.times import DAY, NEVER, to_micros


def refresh(tx: Transaction, incident: IncidentState, decisions: Sequence[Decision], now: int) -> None:
    """Bring the incident's problems up to date, in place."""
    unsettled = [problem for problem in incident.problems if problem.recovered_at is None]
    if bad_versions := [problem for problem in unsettled if problem.rule in BAD_VERSION_RULES]:
        _follow_damage(tx, incident, bad_versions)
        unsettled = [problem for problem in unsettled if problem.rule not in BAD_VERSION_RULES]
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
    return sorted({label_of(states, job.facts.id) for job in jobs})


def _follow_damage(tx: Transaction, incident: IncidentState, problems: Sequence[IncidentProblem]) -> None:
    """Bad versions are over together, once no table is spoiled."""
    alerts = [alert for alert in store.alerts_of(tx, incident) if rule_of(alert) in BAD_VERSION_RULES]
    states, stored_until = States(tx), max((to_micros(alert.at) for alert in alerts), default=0)
    unstored = (id_of(p.dataset) for p in problems if p.last > stored_until)
    if states.datasets.all(list(unstored)):  # storing the alert has the incident looked at again
        return
    damage = Damage(states, (fault for alert in alerts for fault in faults_of(alert)))
    mended_at, spoiled = damage.mended_at(), tables_of(damage.states, damage.unmended()).values()
    for problem in problems:
        problem.recovered_at = None if mended_at is None else max(mended_at, problem.last + 1)
        problem.spoiled = tuple(sorted({table.monitor for table in spoiled})) if problem is problems[0] else ()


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
    dataset = id_of(problem.dataset)
    states = States(tx)  # a dated table is not checked again, but the next day's is
    tables = with_series(states, tables_of(states, [dataset])[dataset]) if states.datasets.get(dataset) else []
    subjects = [[table, ids.column_id(table, column) if column else table] for table in tables]
    at: int | None = tx.value(cypher("queries/incidents/passes"), subjects=subjects, name=name, after=problem.last)
    return at
