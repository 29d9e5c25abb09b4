"""Looks at one incident, and words what the routes have yet to hear of it."""

from __future__ import annotations

from collections.abc import Sequence

import msgspec
from msgspec.structs import replace

from wakeline.domain.impact.severity import united
from wakeline.domain.impact.text import first_lines
from wakeline.domain.incidents.status import apply_mutes, as_incident, changed_at, resolved_at
from wakeline.queries.incidents import store
from wakeline.queries.incidents.refresh import refresh, still_stale
from wakeline.queries.mutes import with_stored
from wakeline.queries.store.database import Transaction, cypher
from wakeline.schemas.alerts import Alert, Impact, SeenBy
from wakeline.schemas.decisions import CLOSING, Decision
from wakeline.schemas.incidents import Announced, Announcement, Event, IncidentProblem, IncidentState, Told
from wakeline.schemas.times import HOUR, SECOND, to_datetime
from wakeline.sinks.alerts.delivery.routing import news_for, takes
from wakeline.sinks.alerts.settings import AlertSettings, Route

FLAPPING = HOUR
"""An incident that has reopened must stay resolved for this long before anyone is told."""
_RETRY = 2 * SECOND
_LISTED_ALERTS, _LISTED_PROBLEMS = 1_000, 8


def review(tx: Transaction, incident: str, settings: AlertSettings, now: int, is_loading: bool) -> Announcement | None:
    """Bring the incident up to date. With an announcement it stays due, until the caller has sent that.

    While history `is_loading`, an old incident may yet turn out to be over, so it is not announced.
    """
    store.lock(tx)
    packed, merged_into = tx.value(cypher("sinks/alerts/incidents/review"), id=incident) or (None, None)
    announced = store.announced(tx, incident)
    if not packed:
        found = _merged(tx, incident, merged_into, announced) if merged_into else None
        tx.value(cypher("sinks/alerts/incidents/set_review"), id=incident, at=now + _RETRY if found else None)
        return found
    state = store.STATE.decode(packed)
    decided = store.decisions_on(tx, [state])[state.id]
    refresh(tx, state, decided, now)
    apply_mutes(state, mutes := with_stored(tx, settings.mutes), now)
    found = _announcement(tx, state, decided, announced, settings, now)
    held_until = _held_until(state, decided, now, is_loading) if found else None
    store.save(tx, state, decided, held_until or (now + _RETRY if found else store.next_review(state, mutes, now)))
    return None if held_until else found


def _held_until(state: IncidentState, decided: Sequence[Decision], now: int, is_loading: bool) -> int | None:
    if is_loading and changed_at(state, decided) < now - HOUR:
        return now + _RETRY
    ended = resolved_at(state)
    by_person = any(decision.kind in CLOSING and decision.at >= state.reopened_at for decision in decided)
    return ended + FLAPPING if ended and state.reopened_at and not by_person and now < ended + FLAPPING else None


def _announcement(
    tx: Transaction,
    state: IncidentState,
    decided: Sequence[Decision],
    announced: Announced,
    settings: AlertSettings,
    now: int,
) -> Announcement | None:
    changed, incident = changed_at(state, decided), as_incident(state, decided)
    if state.migrated or changed < announced.changed_at:
        return None  # a restored graph has yet to catch up with what was announced
    if {problem.muted for problem in state.problems if problem.recovered_at is None} == {True}:
        return None
    recent = [p for p in state.problems if not settings.is_history(max(p.last, p.unmuted_at), now)]
    routes, events, told = settings.all_routes, dict[str, Event](), dict(announced.routes)
    cause = state.problems[0]
    for route in routes:
        if route.sends == "incidents":
            if news := news_for(route, routes, incident.status, recent, told.get(route.name)):
                events[route.name], told[route.name] = news
        elif cause.unmuted_at and not (cause.recovered_at or route.name in told) and takes(route, routes, cause):
            events[route.name], told[route.name] = "unmuted", Told("resolved", cause.severity, ())
    return _worded(tx, state, decided, events, Announced(changed, told), routes) if events else None


def _merged(tx: Transaction, former: str, incident: str, announced: Announced) -> Announcement | None:
    """The routes that have heard of an incident that is now part of another may have to close it."""
    routes = [route for route, told in announced.routes.items() if told.status != "resolved"]
    state = store.load(tx, incident) if routes else None
    found = state and _worded(tx, state, (), dict.fromkeys(routes, "merged"), Announced(announced.changed_at))
    if not found:
        return None
    title = f"part of the incident {incident}: {found.incident.title}"
    return replace(found, incident=replace(found.incident, id=former, status="resolved", alerts=(), title=title))


def _worded(
    tx: Transaction,
    state: IncidentState,
    decided: Sequence[Decision],
    events: dict[str, Event],
    announced: Announced,
    routes: Sequence[Route] = (),
) -> Announcement | None:
    ids, texts = tx.value(cypher("sinks/alerts/incidents/alerts"), id=state.id, cause=state.problems[0].alert)
    if (ended := resolved_at(state)) is None and not texts:  # storing an alert has it looked at again
        return None
    alerts = [msgspec.json.decode(text, type=Alert) for text in texts] or [_forgotten(state.problems[0])]
    unmuted = {problem.alert for problem in state.problems if not problem.muted}
    cause, *others = [_unmuted(alert) if alert.muted and alert.id in unmuted else alert for alert in alerts]
    impact = united([alert.impact for alert in (*others, cause) if not alert.muted])
    effects = sorted((problem for problem in state.problems[1:] if not problem.muted), key=lambda p: p.first)
    return Announcement(
        events,
        announced,
        as_incident(state, decided, ids[:_LISTED_ALERTS]),
        replace(cause, impact=impact),
        _listed([problem.title for problem in effects]),
        followed_by_route={
            route.name: _listed([p.title for p in sorted(effects, key=lambda p: not takes(route, routes, p))])
            for route in routes
            if route.name in events and (route.owners or route.datasets)
        },
        still_stale=() if ended is None else _listed(still_stale(tx, state, ended)),
    )


def _listed(lines: list[str]) -> tuple[str, ...]:
    return tuple(first_lines(lines, _LISTED_PROBLEMS))


def _unmuted(alert: Alert) -> Alert:
    return replace(alert, muted=False, changes=tuple(replace(change, muted=False) for change in alert.changes))


def _forgotten(cause: IncidentProblem) -> Alert:
    """Stands in for alerts that have been deleted, so that the routes can still close their incident."""
    seen_by = SeenBy("wakeline", None, None, None)
    return Alert(
        cause.alert, cause.kind, cause.severity, to_datetime(cause.first), cause.dataset, (), seen_by, Impact()
    )
