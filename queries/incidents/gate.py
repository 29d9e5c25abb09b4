"""Answers `gate`: whether a job should wait because of an incident that is not over."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from wakeline.domain.recovery.faults import HOLDING_RULES, faults_of, rule_of
from wakeline.queries.incidents import store
from wakeline.queries.lineage.as_of import Period
from wakeline.queries.lineage.walk import Walker
from wakeline.queries.recovery.damage import Damage
from wakeline.queries.store.database import cypher
from wakeline.queries.store.states import States
from wakeline.schemas import ids
from wakeline.schemas.alerts import Alert, Name, id_of
from wakeline.schemas.incidents import IncidentProblem, IncidentState
from wakeline.schemas.plans import GateAnswer, GateReason, Hold


def gate(states: States, job: str, name: Name, hold: Collection[Hold]) -> GateAnswer:
    """A task counts with the jobs that it starts. What any of them writes never holds it."""
    jobs, reads, writes = states.tx.value(cypher("queries/incidents/job_uses"), job=job)
    own = {alias for names in states.alias_groups(writes).values() for alias in names}
    inputs = sorted(set(reads) - own)
    upstream = Walker(Period(states), downstream=False).tables(inputs).depths.keys() - own
    reasons: list[GateReason] = []
    for state in store.unresolved(states.tx) if inputs else ():
        problems = [p for p in state.problems if p.recovered_at is None and not p.muted]
        changes = [
            p for p in problems if id_of(p.dataset) not in own and any(p.failing.get(j, 0) is None for j in jobs)
        ]
        holds = any(_holds(p.kind, p.rule, p.learned, hold) for p in problems)
        is_near = any(id_of(table) in upstream for p in state.problems for table in (p.dataset, *p.other_datasets))
        if changes or (holds and is_near):
            alerts = store.alerts_of(states.tx, state)
            reasons += _broken_by(state, changes, alerts, jobs)
            reasons += _bad_inputs(states, state, alerts, inputs, hold) if holds else ()
    return GateAnswer(name, bool(reasons), tuple(reasons))


def _holds(kind: str, rule: str, is_learned: bool, hold: Collection[Hold]) -> bool:
    if kind in ("failure", "freshness"):
        return "stale" in hold
    return rule in HOLDING_RULES or (is_learned and "learned" in hold)


def _broken_by(
    state: IncidentState, changes: Collection[IncidentProblem], alerts: Collection[Alert], jobs: Collection[str]
) -> Iterator[GateReason]:
    tables = {change.dataset: change for change in changes}
    for alert in (alert for alert in alerts if alert.changes):
        for job in alert.impact.jobs:
            if job.effect == "fails" and ids.job_id(job.namespace, job.name) in jobs and alert.dataset in tables:
                yield GateReason(state.id, alert.dataset, f"{tables.pop(alert.dataset).title}: {job.reason}")


def _bad_inputs(
    states: States, state: IncidentState, alerts: Collection[Alert], inputs: Collection[str], hold: Collection[Hold]
) -> Iterator[GateReason]:
    holding = (alert for alert in alerts if _holds(alert.kind, rule_of(alert), alert.learned, hold))
    damage = Damage(states, (fault for alert in holding for fault in faults_of(alert)))
    for dataset in inputs:
        found = [damage.spread.now(t) for t in damage.activity.tables_read([dataset]) if t in damage.spread.tables]
        is_spoiled = any(map(damage.spread.is_unmended, found))
        if is_spoiled or ("stale" in hold and any(contents.wrong or contents.lacking for contents in found)):
            name = states.dataset_name(dataset)
            reason = f"{name.name} is {'spoiled' if is_spoiled else 'stale'}: {state.problems[0].title}"
            yield GateReason(state.id, name, reason)
