"""Puts an alert in the incident of its cause, or opens one for it."""

from __future__ import annotations

from collections import defaultdict

from wakeline.domain.incidents import grouping
from wakeline.domain.incidents.problems import Context, problem_of, states_after
from wakeline.domain.incidents.status import settle
from wakeline.domain.recovery.faults import rule_of
from wakeline.queries.incidents import store
from wakeline.queries.incidents.refresh import refresh
from wakeline.queries.lineage.as_of import Period
from wakeline.queries.lineage.walk import Walker
from wakeline.queries.monitors.updates import dag_of, tables_of
from wakeline.queries.mutes import ancestors_of
from wakeline.queries.store.database import Transaction, cypher
from wakeline.queries.store.states import States, ancestors
from wakeline.schemas import ids
from wakeline.schemas.alerts import JOB_KINDS, Alert, id_of
from wakeline.schemas.incidents import IncidentProblem, IncidentState
from wakeline.schemas.times import SECOND, now

_DELAY = SECOND
"""An incident is announced this long after a change, so that the alerts of one moment make one message."""
_SOURCES = 200


def join(tx: Transaction, alert: Alert, since: int, columns: tuple[str, ...], migrated: bool = False) -> str:
    """Gives the incident's id. A new one takes the id that `alert` has. Doing this again changes nothing."""
    problem, clock = problem_of(alert, _context(States(tx), alert, since, columns)), now()
    store.lock(tx)
    related = _related(tx, problem)
    alone = IncidentState(alert.incident, [problem], migrated=migrated)
    decided = store.decisions_on(tx, [*related, alone])
    # An incident that has recovered is no longer a cause. One with an alert from about this time is taken to be open.
    for incident in related:
        if problem.first > max(known.last for known in incident.problems) + grouping.OUT_OF_ORDER:
            until = grouping.active_until(incident)
            refresh(tx, incident, decided[incident.id], clock)
            if grouping.active_until(incident) != until:  # or each later alert of a long history would refresh it again
                store.save(tx, incident, decided[incident.id], clock + _DELAY)
    if any(incident.problems[0].first > problem.first + grouping.OUT_OF_ORDER for incident in related):
        refresh(tx, alone, (), clock)
    cause = grouping.incident_of(problem, related) or store.load(tx, alone.id)
    effects = [incident for incident in grouping.effects_of(problem, related) if incident is not cause]
    # The id that people have heard is the one that stays.
    order = {incident.id: number for number, incident in enumerate(related)}
    kept, *others = sorted([*filter(None, [cause]), *effects], key=lambda i: order.get(i.id, -1)) or [alone]
    if kept is not alone:
        whole = cause or kept
        grouping.add(whole, problem, states_after(alert))
        for other in (incident for incident in (kept, *others) if incident is not whole):
            grouping.merge(whole, other)
        whole.id, whole.merged = kept.id, sorted({whole.id, *whole.merged} - {kept.id})
        whole.migrated &= migrated
        kept = whole
    decisions = decided[kept.id] if kept is alone else store.decisions_on(tx, [kept])[kept.id]
    settle(kept, decisions, clock)
    store.save(tx, kept, decisions, clock + _DELAY)
    return kept.id


def _related(tx: Transaction, problem: IncidentProblem) -> list[IncidentState]:
    """Those that have been announced come first, and then the oldest."""
    found = tx.value(
        cypher("queries/incidents/related"),
        earliest=max(problem.since, problem.first - grouping.SPREADS_FOR) - grouping.OUT_OF_ORDER,
        latest=problem.first + grouping.SPREADS_FOR,
        cause_keys=[*problem.own_keys, *problem.cause_keys],
        keys=[*problem.own_keys, *problem.explains],
    )
    return list(map(store.STATE.decode, found))


def _context(states: States, alert: Alert, since: int, columns: tuple[str, ...]) -> Context:
    dataset, seen_by = id_of(alert.dataset), alert.seen_by
    if not states.datasets.get(dataset):
        return Context(since, (dataset,), columns, dataset, jobs=(seen_by.job,) if seen_by.job else ())
    table = tables_of(states, [dataset])[dataset]
    aliases = tuple(name for name in states.all_names([dataset]) if name != alert.dataset)
    context = Context(since, table.names, columns, table.monitor, aliases=aliases)
    if alert.kind == "quality" and not rule_of(alert):
        return context._replace(sources=_sources(states, dataset, columns))
    if not (seen_by.job and (alert.kind in JOB_KINDS or rule_of(alert) == "repeated_load")):
        return context
    job = states.jobs.get(job_id := ids.job_id(seen_by.job.namespace, seen_by.job.name))
    context = context._replace(jobs=(seen_by.job, *ancestors_of(states, job_id)))
    runs = [ids.run_id(job.facts.id, seen_by.run_id or ""), *job.latest_runs] if job else []
    chain = [run.facts for run in next(filter(None, (ancestors(states.runs, run) for run in runs)), [])]
    if not chain:
        return context
    run, *above = chain
    return context._replace(
        dag=dag_of(states, run)[1],
        runs_above=tuple(parent.run_id for parent in above),
        mapped_under=above[0].id if above and run.mapped else "",
    )


def _sources(states: States, dataset: str, columns: tuple[str, ...]) -> tuple[str, ...]:
    """The columns, and those that feed them one to one. A column that is made of several could be spoiled by any."""
    walk = Walker(Period(states), downstream=False).columns([(dataset, column) for column in columns], limit=_SOURCES)
    feeding = defaultdict(set)
    for hop in walk.hops:
        if hop.far and hop.far[1]:
            feeding[hop.near, hop.alias].add(hop.far)
    found = [(dataset, column) for column in columns]
    for near in found:
        only = feeding[near, False] if len(feeding[near, False]) == 1 else set()
        found += sorted((feeding[near, True] | only) - set(found))
    return tuple(ids.column_id(table, column.lower()) for table, column in found)
