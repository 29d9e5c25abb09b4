"""Builds an alert from a pending one: leaves out what has been reported under any alias, and adds the impact."""

from __future__ import annotations

import json
from collections.abc import Collection, Mapping, Sequence
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import msgspec
from msgspec import UNSET
from msgspec.structs import replace

from wakeline.domain.dbt.notes import owners_of
from wakeline.domain.drift.change_dedup import ChangeDeduplicator, as_reported
from wakeline.domain.impact.effects import Outcome
from wakeline.domain.impact.severity import ImpactOf, judge, weigh, worst_first
from wakeline.domain.mutes import Mute, muted_by
from wakeline.domain.recovery.faults import BAD_VERSION_RULES, Fault
from wakeline.queries.impact.reach import impact_of, impact_of_delay
from wakeline.queries.incidents.joining import join
from wakeline.queries.incidents.store import announced, lock, set_announced
from wakeline.queries.lineage.as_of import Period
from wakeline.queries.monitors.failures import tables_left_stale
from wakeline.queries.monitors.updates import label_of, task_above
from wakeline.queries.mutes import ancestors_of, with_stored
from wakeline.queries.recovery.damage import Damage
from wakeline.queries.store.database import Transaction, cypher
from wakeline.queries.store.states import States, load_ancestors
from wakeline.schemas import ids
from wakeline.schemas.alerts import JOB_KINDS, AffectedJob, Alert, Impact, Name, SeenBy, Verdict
from wakeline.schemas.incidents import Announced, Told
from wakeline.schemas.observations import PendingAlert, ReportedChange
from wakeline.schemas.times import to_datetime

_UNKNOWN = Impact(complete=False, note="The graph could not be asked.")
_LISTS = ("columns", "datasets", "possibly", "jobs", "exposures")
_OTHER_DATASETS = 500


class BuiltAlert(NamedTuple):
    pending: PendingAlert
    alert: Alert


def dataset_of(pending: PendingAlert) -> str:
    return ids.dataset_id(pending.namespace, pending.name)


def unreported(tx: Transaction, pending_alerts: Sequence[PendingAlert]) -> list[PendingAlert]:
    """The pending alerts, without the changes that a stored alert or an earlier one of these reports."""
    aliases = States(tx).alias_groups(set(map(dataset_of, pending_alerts)))
    datasets = list({name for names in aliases.values() for name in names})
    stored, reported = tx.value(cypher("sinks/alerts/reported"), ids=[p.id for p in pending_alerts], datasets=datasets)
    waiting = {p.id: p for p in pending_alerts if p.id not in stored and not _is_of_another_table(tx, p)}
    for names in {frozenset(names) for names in aliases.values()}:
        earlier = (msgspec.json.decode(text, type=list[ReportedChange]) for name, text in reported if name in names)
        own = [pending for pending in waiting.values() if pending.changes and dataset_of(pending) in names]
        new = ChangeDeduplicator(chain.from_iterable(earlier)).take_unreported(
            [(p.changes, p.since, p.at) for p in own]
        )
        for pending, changes in zip(own, new, strict=True):
            if changes:
                waiting[pending.id] = replace(pending, changes=changes)
            else:
                del waiting[pending.id]
    return list(waiting.values())


def _is_of_another_table(tx: Transaction, pending: PendingAlert) -> bool:
    """Whether the old schema's table had been renamed, as when each night's table is built under a passing name."""
    if not pending.changes or pending.changes[0].kind == "dropped":
        return False
    statement = cypher("sinks/alerts/renamed_between")
    return bool(tx.value(statement, dataset=dataset_of(pending), since=pending.since, at=pending.at))


def build_alert(tx: Transaction, pending: PendingAlert, mutes: Sequence[Mute]) -> BuiltAlert:
    states, dataset, mutes = States(tx), dataset_of(pending), with_stored(tx, mutes)
    if states.datasets.get(dataset) is None:  # no event has named it, so nothing is known to use it
        return _build(pending, lambda *_: Impact(), mutes)
    if pending.version is not None and not pending.job_name:
        made_by = tx.value(cypher("sinks/alerts/committer"), dataset=dataset, at=pending.at, version=pending.version)
        if made_by:
            pending = replace(pending, job_namespace=made_by[0], job_name=made_by[1], run_id=made_by[2])
    is_bad_version = pending.source == "delta" and pending.rule in BAD_VERSION_RULES
    pending = _with_its_story(states, pending) if is_bad_version else pending
    # An alert is about the jobs as they were at its time. Bad data, found later, also reaches those that ran since.
    is_delay = pending.kind in ("failure", "freshness")
    is_lasting = not pending.changes and pending.kind not in JOB_KINDS
    period = Period(states, pending.at, onwards=True) if is_lasting else Period(states, pending.at + 1)
    job_id = ids.job_id(pending.job_namespace, pending.job_name)
    run = states.runs.get(ids.run_id(job_id, pending.run_id))
    observer = run.facts if run and pending.kind != "integrity" and not is_bad_version else None
    writer = states.jobs.get(job_id) if pending.kind in JOB_KINDS or is_bad_version else None
    tables = [dataset, *(tables_left_stale(states, run.facts) if run and is_delay else ())]
    names = [name for names in states.alias_groups(tables).values() for name in names]
    owners = [owner for named in states.datasets.all(names) for owner in owners_of(named.facts)]
    impact: ImpactOf = partial(impact_of, period, dataset, observer=observer)
    if is_delay:
        own = Outcome("fails", "its run failed") if pending.kind == "failure" else Outcome()
        impact = lambda *_: impact_of_delay(period, tables, job_id, own)  # noqa: E731
    above = ancestors_of(states, job_id) if mutes else ()
    owners += writer.owners if writer else ()
    pending, alert = _build(pending, impact, mutes, states.all_names([dataset]), owners, above)
    others = tuple(name for name in states.all_names(tables) if name != alert.dataset)[:_OTHER_DATASETS]
    seen_by = replace(alert.seen_by, task=task_above(states, job_id) or UNSET) if pending.job_name else alert.seen_by
    with_tasks = replace(alert.impact, jobs=_with_tasks(states, alert.impact.jobs))
    return BuiltAlert(pending, replace(alert, other_datasets=others or UNSET, seen_by=seen_by, impact=with_tasks))


def _with_its_story(states: States, pending: PendingAlert) -> PendingAlert:
    """Say who made a bad version, and how many runs have used it so far."""
    details, job = json.loads(pending.details), ids.job_id(pending.job_namespace, pending.job_name)
    kind: Any = "restored" if pending.rule == "restored" else "written"
    runs = len(Damage(states, [Fault(kind, dataset_of(pending), pending.at, pending.version)]).spread.spoiled_runs())
    operation = details["operation"] or "commit"
    by = f"{'an' if operation[0] in 'AEIOU' else 'a'} {operation} by "
    by += label_of(states, job) if pending.job_name else "no known job"
    summary = f"Version {pending.version}, {by}, {pending.summary}."
    summary += f" {runs:,} run{' is' if runs == 1 else 's are'} spoiled so far." if runs else ""
    return replace(pending, summary=summary, details=json.dumps(details | {"spoiled_runs": runs}))


def _with_tasks(states: States, jobs: Sequence[AffectedJob]) -> tuple[AffectedJob, ...]:
    by_id = {ids.job_id(job.namespace, job.name): job for job in jobs}
    inner = [
        job
        for job in states.jobs.all(by_id)
        if job.facts.parent and not (job.facts.kind and job.facts.kind.values[0] in ("AIRFLOW", "DBT"))
    ]
    load_ancestors(states.jobs, inner)
    by_id |= {job.facts.id: replace(by_id[job.facts.id], task=task_above(states, job.facts.id)) for job in inner}
    return tuple(by_id.values())


def without_graph(pending: PendingAlert, mutes: Sequence[Mute]) -> BuiltAlert:
    """Build an alert whose impact is unknown, for when Neo4j can't be asked."""
    raised = _build(pending, lambda *_: _UNKNOWN, mutes)
    return BuiltAlert(pending, replace(raised.alert, impact=_UNKNOWN))


def with_incident(tx: Transaction, built: BuiltAlert, told: Mapping[str, Told] = {}) -> BuiltAlert:
    """The routes in `told` count as having heard of the incident."""
    pending, alert = built
    incident = join(tx, alert, pending.since, pending.columns)
    if told:
        known = announced(tx, incident)
        set_announced(tx, {incident: Announced(known.changed_at, {**told, **known.routes})})
    return BuiltAlert(pending, replace(alert, incident=incident))


def store(tx: Transaction, raised: Sequence[BuiltAlert]) -> None:
    rows = []
    for pending, alert in raised:
        reported = [mark for change in pending.changes for mark in as_reported(change, pending.since, pending.at)]
        row = {name: getattr(alert, name) for name in ("id", "kind", "severity", "at", "summary", "muted", "incident")}
        row |= {"namespace": pending.namespace, "name": pending.name, "owners": list(alert.owners)}
        row |= {"json": msgspec.json.encode(alert).decode(), "_dataset": dataset_of(pending)}
        rows.append(row | {"_told": msgspec.json.encode(reported).decode() if reported else None})
    lock(tx)
    tx.value(cypher("sinks/alerts/store"), rows=rows)


def encode_within(alert: Alert, max_bytes: int) -> bytes:
    """Encode an alert. If Kafka would refuse it, cut its impact's lists, but keep their totals and all its owners."""
    lists = {name: getattr(alert.impact, name) for name in _LISTS} | {"jobs": tuple(worst_first(alert.impact.jobs))}
    totals = {name: len(items) for name, items in lists.items()}
    keep = max(totals.values())
    while len(encoded := msgspec.json.encode(alert)) > max_bytes:
        if not keep:
            bare = replace(alert, changes=alert.changes[:10], details={}, other_datasets=UNSET)
            too_many_owners = len(encoded := msgspec.json.encode(bare)) > max_bytes
            return msgspec.json.encode(replace(bare, owners=alert.owners[:10])) if too_many_owners else encoded
        keep //= 2
        cut: dict[str, Any] = {name: items[:keep] for name, items in lists.items()}
        cut["unseen"] = replace(alert.impact.unseen, jobs=alert.impact.unseen.jobs[:keep])
        note = "The lists were cut to fit a Kafka record. `wakeline alerts` has them whole."
        alert = replace(alert, impact=replace(alert.impact, complete=False, **cut, note=note, totals=totals))
    return encoded


def _build(
    pending: PendingAlert,
    impact: ImpactOf,
    mutes: Sequence[Mute],
    aliases: Collection[Name] = (),
    owners: Collection[str] = (),
    parents: Collection[Name] = (),
) -> BuiltAlert:
    dataset = Name(pending.namespace, pending.name)
    job = Name(pending.job_namespace, pending.job_name) if pending.job_name else None
    muted = muted_by(mutes, [dataset, *aliases], pending.kind, [job, *parents] if job else ())
    if pending.changes:
        verdict = judge(dataset, pending.changes, impact, muted)
        listed = [str(change) for change in verdict.changes]
        summary = ", ".join(listed[:5]) + (f", and {len(listed) - 5} more" if len(listed) > 5 else "")
    else:
        reached, summary = impact("altered", pending.columns or None, ()), pending.summary
        if pending.kind == "quality":  # the job that ran the check reads the table, but is not affected
            reached = replace(reached, jobs=tuple(j for j in reached.jobs if Name(j.namespace, j.name) != job))
        severity = pending.worst if pending.kind == "failure" else weigh("altered", pending.worst, reached)
        verdict = Verdict(dataset, severity, (), reached, all(map(muted, pending.columns or [None])))
    users = [job.owners for job in verdict.impact.jobs] + [exposure.owners for exposure in verdict.impact.exposures]
    alert = Alert(
        pending.id,
        pending.kind,
        verdict.severity,
        to_datetime(pending.at),
        dataset,
        verdict.changes,
        SeenBy(pending.source, job, pending.run_id or None, pending.version),
        verdict.impact,
        summary,
        tuple(sorted({*owners, *(owner for user in users for owner in user)})),
        verdict.muted,
        incident=ids.incident_id(pending.id),  # unless it turns out to belong to another
    )
    return BuiltAlert(
        pending, replace(alert, rule=pending.rule, details=json.loads(pending.details)) if pending.rule else alert
    )
