"""Decides which alerts a route takes, and what it has yet to hear of an incident."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

from msgspec.structs import replace

from wakeline.domain.incidents.problems import systems_of
from wakeline.domain.incidents.status import owners_of, severity_of
from wakeline.domain.mutes import fits
from wakeline.schemas.alerts import Alert
from wakeline.schemas.changes import SEVERITIES
from wakeline.schemas.incidents import Event, IncidentProblem, Status, Told
from wakeline.sinks.alerts.settings import Route


def takes(route: Route, routes: Sequence[Route], subject: Alert | IncidentProblem) -> bool:
    least = route.severity or ("info" if route.kind == "webhook" else "warning")
    wants_learned = route.kind == "webhook" if route.learned is None else route.learned
    if subject.muted or SEVERITIES.index(subject.severity) < SEVERITIES.index(least):
        return False
    if subject.learned and not wants_learned:
        return False
    if route.fallback and any((r.owners or r.datasets) and not r.fallback and _concerns(r, subject) for r in routes):
        return False
    return _concerns(route, subject)


def news_for(
    route: Route, routes: Sequence[Route], status: Status, problems: Iterable[IncidentProblem], told: Told | None
) -> tuple[Event, Told] | None:
    """What to tell the route of an incident with these problems, and what it will then have heard."""
    if status == "resolved":
        return ("resolved", replace(told, status=status)) if told and told.status != status else None
    taken = [problem for problem in problems if takes(route, routes, problem)]
    if told is None or told.status == "resolved" or told.missed:
        event: Event = "reopened" if told and told.status == "resolved" else "opened"
        return (event, Told("open", severity_of(taken), _teams(route, taken), len(taken))) if taken else None
    severity = max([told.severity, *(problem.severity for problem in taken)], key=SEVERITIES.index)
    heard = Told("open", severity, tuple(sorted({*told.owners, *_teams(route, taken)})), len(taken))
    if severity != told.severity:
        return "worsened", heard
    if heard.owners != told.owners and not any(map(systems_of, taken)):  # in an outage, a new team is no news
        return "widened", heard
    if status == "acknowledged" != told.status and (route.token or not route.is_for_people):
        return "acknowledged", replace(heard, status=status)
    if route.token and heard.problems > told.problems:
        return "updated", replace(heard, status=told.status)
    return None


def teams_of(route: Route, owners: Iterable[str]) -> tuple[str, ...]:
    """Those of the owners that the route is for. A route that names none is for all."""
    return tuple(owner for owner in owners if any(fnmatchcase(owner, pattern) for pattern in route.owners or "*"))


def _teams(route: Route, problems: Iterable[IncidentProblem]) -> tuple[str, ...]:
    return teams_of(route, owners_of(problems))


def _concerns(route: Route, subject: Alert | IncidentProblem) -> bool:
    is_owned = not route.owners or bool(teams_of(route, subject.owners))
    names = (subject.dataset, *(subject.other_datasets or ()))
    return is_owned and (not route.datasets or any(fits(route.datasets, name) for name in names))
