"""Works out an incident's status, severity and title from its problems and from what people have decided."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from wakeline.domain.incidents.problems import SILENCE, systems_of
from wakeline.domain.mutes import Mute, muted_by
from wakeline.schemas.changes import SEVERITIES, Severity
from wakeline.schemas.decisions import CLOSING, Decision
from wakeline.schemas.incidents import Action, Incident, IncidentProblem, IncidentState, Status
from wakeline.schemas.times import DAY, to_datetime

_LAPSES_AFTER = {"info": 0, "warning": DAY, "breaking": 7 * DAY}


def can_recover(problem: IncidentProblem) -> bool:
    """Whether events can show that it is over. They can't for a schema change that makes no job fail."""
    if problem.kind == "schema_drift":
        return bool(problem.failing)
    return bool(problem.job or problem.monitor or problem.check)


def lapses(incident: IncidentState) -> Iterator[tuple[IncidentProblem, int]]:
    """The problems that can't be seen to recover, each with the time that it stops keeping the incident open."""
    cause = incident.problems[0]
    any_can_recover = any(can_recover(problem) for problem in incident.problems if not problem.muted)
    for problem in incident.problems:
        if can_recover(problem):
            continue
        # Where jobs fail, their recovery decides. A change that only passes downstream adds no time of its own.
        if problem.muted or (any_can_recover and problem.kind == "schema_drift"):
            yield problem, problem.last
        else:
            start = cause.last if problem.severity == cause.severity else problem.last
            yield problem, max(problem.last, start + _LAPSES_AFTER[problem.severity])


def settle(incident: IncidentState, decisions: Sequence[Decision], now: int) -> None:
    """End the problems that have lapsed, and those that a person has resolved and nobody has reopened."""
    reopened = max((decision.at for decision in decisions if decision.kind == "reopen"), default=0)
    undone = {decision.at for decision in decisions if decision.kind == "resolve" and decision.at < reopened}
    for problem in (problem for problem in incident.problems if problem.recovered_at in undone):
        problem.recovered_at = None
    ends = [(problem, at) for problem, at in lapses(incident) if at <= max(now, problem.last)]
    for decision in (d for d in decisions if d.kind in CLOSING and d.at not in undone):
        ends += [(problem, decision.at) for problem in incident.problems if decision.at >= problem.last]
    for problem, at in ends:
        problem.recovered_at = at if problem.recovered_at is None else min(at, problem.recovered_at)


def apply_mutes(incident: IncidentState, mutes: Sequence[Mute], now: int) -> None:
    """Mute and unmute what is still wrong, by the mutes that are now in force."""
    for problem in (p for p in incident.problems if p.recovered_at is None and can_recover(p)):
        was_muted, problem.muted = problem.muted, is_muted(problem, mutes)
        if was_muted and not problem.muted:
            problem.unmuted_at = now


def is_muted(problem: IncidentProblem, mutes: Sequence[Mute]) -> bool:
    muted = muted_by(mutes, [problem.dataset, *problem.aliases], problem.kind, problem.jobs)
    return all(map(muted, problem.columns or [None]))


def resolved_at(incident: IncidentState) -> int | None:
    cause, *others = incident.problems
    ends = [cause.recovered_at, *(other.recovered_at for other in others if other.recovered_at != other.last)]
    return None if None in ends else max(filter(None, ends), default=0)


def can_reopen(incident: Incident) -> bool:
    """Whether only a person's `resolve` has ended it."""
    return any(action.kind == "resolve" and action.at == incident.resolved_at for action in incident.actions)


def changed_at(incident: IncidentState, decisions: Iterable[Decision]) -> int:
    times = (at for problem in incident.problems for at in (problem.last, problem.recovered_at or 0))
    return max([*times, *(decision.at for decision in decisions)])


def severity_of(problems: Iterable[IncidentProblem]) -> Severity:
    return max((problem.severity for problem in problems), key=SEVERITIES.index)


def owners_of(problems: Iterable[IncidentProblem]) -> tuple[str, ...]:
    return tuple(sorted({owner for problem in problems for owner in problem.owners}))


def as_incident(state: IncidentState, decisions: Sequence[Decision], alerts: Sequence[str] = ()) -> Incident:
    heard = [problem for problem in state.problems if not problem.muted]
    ended = resolved_at(state)
    severity = severity_of(heard or state.problems)
    as_bad = ("", *SEVERITIES[SEVERITIES.index(severity) :])  # one that gets worse needs attention again
    is_acknowledged = any(d.kind == "ack" and d.at >= state.reopened_at and d.severity in as_bad for d in decisions)
    status: Status = "resolved" if ended is not None else "acknowledged" if is_acknowledged else "open"
    return Incident(
        state.id,
        status,
        severity,
        to_datetime(min(problem.first for problem in state.problems)),
        None if ended is None else to_datetime(ended),
        state.problems[0].alert,
        tuple(alerts),
        _title(state),
        owners_of(heard or state.problems),
        not heard,
        tuple(Action(d.kind, to_datetime(d.at), d.note, d.by) for d in decisions),
    )


def _title(state: IncidentState) -> str:
    cause = state.problems[0]
    if suspects := systems_of(cause):
        for problem in state.problems:
            suspects = suspects & systems_of(problem) or suspects
        return f"can't connect to {' or '.join(sorted(suspects))}"
    silence = next((key for key in cause.cause_keys if key.startswith(SILENCE)), None)
    stopped = {key for problem in state.problems for key in problem.cause_keys if key.startswith("stopped:")}
    separate = {problem.job for problem in state.problems if stopped.isdisjoint(problem.cause_keys)}
    if silence and (len(stopped) > 1 or (not stopped and len(separate) > 1)):
        return f"no run or commit has been reported since {silence.removeprefix(SILENCE)[:16].replace('T', ' ')} UTC"
    return cause.title
