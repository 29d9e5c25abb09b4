"""Decides which incident a problem belongs to, whichever of a cause and its effects comes first."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

from wakeline.domain.incidents.problems import SHARED, SILENCE, UNWRITTEN, failure_key
from wakeline.domain.incidents.status import resolved_at
from wakeline.schemas.changes import SEVERITIES
from wakeline.schemas.incidents import IncidentProblem, IncidentState
from wakeline.schemas.times import DAY, HOUR, NEVER

OUT_OF_ORDER = HOUR // 4
"""How long before its cause an effect may be seen."""
QUICK_RETURN = 12 * HOUR
"""A problem that is back within this time is the same one."""
SPREADS_FOR = 8 * DAY
"""How long a schema change may take to pass downstream. Some jobs run weekly."""
_TYPE_ERROR = re.compile(r"type|cast|conver|operator does not exist|out of range|overflow", re.IGNORECASE)


def incident_of(problem: IncidentProblem, incidents: Sequence[IncidentState]) -> IncidentState | None:
    """The incident that has the problem already, or else its cause, or else an earlier case of it."""
    own = set(problem.own_keys)
    alike = [(i, known) for i in incidents for known in i.problems if not own.isdisjoint(known.own_keys)]
    for incident, known in alike:
        if known.first <= problem.first <= known.last:
            return incident
    repeated = next((i for i, known in alike if _is_repeat(known, problem)), None)
    causes = [
        (rank, -known.first, number)
        for number, incident in enumerate(incidents)
        for known in incident.problems
        if (rank := _explanation(incident, known, problem)) is not None
    ]
    # A job that is failing already may now have a second reason to, and a table that is late again may have its own.
    if causes and (
        repeated is None or problem.kind == "failure" or problem.cause_keys[min(causes)[0]].startswith(UNWRITTEN)
    ):
        return incidents[min(causes)[-1]]
    return repeated


def effects_of(problem: IncidentProblem, incidents: Sequence[IncidentState]) -> list[IncidentState]:
    """The incidents whose cause turns out to follow from the problem, or to repeat it."""
    alone, own = IncidentState("", [problem]), set(problem.own_keys)
    return [
        incident
        for incident in incidents
        if (not own.isdisjoint((cause := incident.problems[0]).own_keys) and _is_repeat(problem, cause))
        or _explanation(alone, problem, cause) is not None
    ]


def add(incident: IncidentState, problem: IncidentProblem, states: Mapping[str, str]) -> None:
    """Add a problem. `states` is what it leaves of each column that it changes. Adding it again changes nothing."""
    ended, own = resolved_at(incident), set(problem.own_keys)
    alike = [known for known in incident.problems if not own.isdisjoint(known.own_keys)]
    undone = {column for known in alike for column in _undo(known, problem, states)}
    same = next((known for known in alike if _is_same(known, problem)), None)
    if same:
        _repeat(same, problem)
    elif not (states and undone == states.keys()):
        _append(incident, problem)
    if ended is not None and ended < problem.first and resolved_at(incident) is None:
        incident.reopened_at = problem.first


def merge(incident: IncidentState, other: IncidentState) -> None:
    for problem in other.problems:
        add(incident, problem, {})
    incident.merged += [other.id, *other.merged]
    incident.migrated &= other.migrated


def keys_of(incident: IncidentState) -> tuple[list[str], list[str]]:
    """The keys by which an effect or a repeat finds the incident, and those by which its cause does."""
    known = {key for problem in incident.problems for key in (*problem.own_keys, *problem.explains)}
    return sorted(known), sorted({*incident.problems[0].own_keys, *incident.problems[0].cause_keys})


def active_until(incident: IncidentState) -> int:
    """After this time nothing can join it."""
    if any(problem.recovered_at is None for problem in incident.problems):
        return NEVER
    return max(
        max((problem.recovered_at or 0) + QUICK_RETURN, problem.last + SPREADS_FOR * (problem.kind == "schema_drift"))
        for problem in incident.problems
    )


def _is_repeat(known: IncidentProblem, problem: IncidentProblem) -> bool:
    ended = NEVER if known.recovered_at is None else known.recovered_at
    return known.first <= problem.first <= ended + QUICK_RETURN


def _explanation(incident: IncidentState, known: IncidentProblem, problem: IncidentProblem) -> int | None:
    """The place in `cause_keys` of the first key that `known` explains at the problem's time."""
    at, explains = problem.first, set(known.explains)
    rank, key = next(((n, key) for n, key in enumerate(problem.cause_keys) if key in explains), (None, ""))
    began = known.since if known.kind == "freshness" else known.first  # a table is late before its deadline
    if rank is None or (at < began - OUT_OF_ORDER and not _names_column(known, problem)):
        return None
    if key.startswith(SILENCE):
        return rank
    if key.startswith(SHARED):  # the first to recover shows that the cause is gone
        alike = [other for other in incident.problems if key in other.cause_keys]
        last = max(other.last for other in alike)
        ends = [other.recovered_at for other in alike if other.recovered_at and other.recovered_at > last]
        return rank if at <= min([last + DAY, *ends]) + OUT_OF_ORDER else None
    if known.kind != "schema_drift":
        # Each key is kept once, so it lasts for as long as any problem of this kind does.
        ends = [other.recovered_at or NEVER for other in incident.problems if other.kind == known.kind]
        is_checked_later = (known.kind, problem.kind) == ("volume", "quality")  # a check sees the latest load
        return rank if at <= max(ends) + (0 if is_checked_later else OUT_OF_ORDER) else None
    if key == failure_key(problem.job):
        # A job is expected to run on after a new type, so its error has to point there.
        if problem.job not in known.failing and not (
            _names_column(known, problem) or _TYPE_ERROR.search(problem.error)
        ):
            return None
        coped_at = (known.carrying | known.failing).get(problem.job)
        return rank if at <= (coped_at or NEVER) and (known.reverts or at <= (known.recovered_at or NEVER)) else None
    return rank if at <= known.last + (SPREADS_FOR if problem.kind == "schema_drift" else DAY + HOUR) else None


def _names_column(change: IncidentProblem, failure: IncidentProblem) -> bool:
    """A change may be seen long after a job has failed on it. Then only the error ties the two together."""
    words = set(re.findall(r"\w+", failure.error.lower()))
    return failure.first >= max(change.since, change.first - SPREADS_FOR) and not words.isdisjoint(change.reverts)


def _undo(known: IncidentProblem, problem: IncidentProblem, states: Mapping[str, str]) -> set[str]:
    """Take note of the columns that are as they were before `known`, and give those."""
    at = problem.first
    if (known.severity, problem.severity) == ("info", "breaking") or at <= known.last:
        return set()
    if not known.reverts and known.recovered_at == at:  # this very alert undid it
        return set(states)
    undone = {column for column, state in states.items() if known.reverts.get(column) == state}
    known.reverts = {column: state for column, state in known.reverts.items() if column not in undone}
    if undone and not known.reverts:
        known.recovered_at = at
    return undone


def _is_same(known: IncidentProblem, problem: IncidentProblem) -> bool:
    """Schema changes are the same if they do the same to the same columns, in whichever run."""
    if known.kind == "schema_drift":
        return {k for k in known.cause_keys if ":run:" not in k} == {k for k in problem.cause_keys if ":run:" not in k}
    return known.kind == problem.kind


def _repeat(known: IncidentProblem, problem: IncidentProblem) -> None:
    if problem.first < known.first:
        known.alert, known.first, known.since, known.error = problem.alert, problem.first, problem.since, problem.error
    if problem.last > known.last:
        known.other_datasets = problem.other_datasets
        known.last, known.recovered_at, known.parent_run = problem.last, problem.recovered_at, problem.parent_run
        known.reverts, known.failing, known.carrying = problem.reverts, problem.failing, problem.carrying
        known.explains = tuple(dict.fromkeys((*known.explains, *(k for k in problem.explains if "run:" not in k))))
    known.severity = max(known.severity, problem.severity, key=SEVERITIES.index)
    known.owners = tuple(sorted({*known.owners, *problem.owners}))
    known.learned, known.muted = known.learned and problem.learned, known.muted and problem.muted


def _append(incident: IncidentState, problem: IncidentProblem) -> None:
    cause, explains = incident.problems[0], set(problem.explains)
    outranks = cause.severity == "info" != problem.severity
    is_above = not explains.isdisjoint(set(cause.cause_keys).difference(cause.explains))
    is_outranked = problem.severity == "info" != cause.severity
    is_earlier = problem.kind == cause.kind and problem.first < cause.first and not is_outranked
    is_below = not set(cause.explains).isdisjoint(set(problem.cause_keys) - explains)
    if cause.kind != problem.kind or not any(key.startswith(SILENCE) for key in cause.explains):
        problem.explains = tuple(key for key in problem.explains if not key.startswith(SILENCE))  # it has a reason
    # Along a chain of tables each alert predicts nearly all that the others do. Kept whole, that would be quadratic.
    unsettled = [known for known in incident.problems if known.kind == problem.kind and known.recovered_at is None]
    failing = {job for known in unsettled for job, mended in known.failing.items() if mended is None}
    carrying = {job for known in unsettled for job in known.carrying}
    predicted = {key for known in unsettled for key in known.explains if not key.startswith("failure:")}
    predicted |= {failure_key(job) for job in failing | carrying if job not in problem.failing.keys() - failing}
    problem.failing = {job: at for job, at in problem.failing.items() if job not in failing}
    problem.carrying = {job: at for job, at in problem.carrying.items() if job not in carrying}
    if not (leads := outranks or (not is_below and (is_above or is_earlier))):
        problem.explains = tuple(key for key in problem.explains if key not in predicted)
    incident.problems.insert(0 if leads else len(incident.problems), problem)
