"""Applies the mutes that are in force as a message is sent, since it may have waited long for its route."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from msgspec.structs import replace
from neo4j.exceptions import Neo4jError

from wakeline.domain.incidents.status import is_muted
from wakeline.domain.mutes import Mute
from wakeline.queries.incidents import store
from wakeline.queries.mutes import with_stored
from wakeline.queries.store.database import Database, Transaction
from wakeline.schemas.alerts import Alert
from wakeline.schemas.errors import UnreachableError
from wakeline.schemas.incidents import Message

_SECONDS = 2


class RouteMutes:
    def __init__(self, database: Database, configured: Sequence[Mute], route: str) -> None:
        self._database, self._configured, self._route = database, configured, route
        self._unheard: set[str] = set()  # the incidents whose opening was muted

    def muted(self, messages: Sequence[Message]) -> list[bool]:
        """Which of these are not to be sent. Where Neo4j can't say, none is."""
        try:
            found, self._unheard = self._database.write(partial(self._judge, messages=messages), _SECONDS)
        except (UnreachableError, Neo4jError):
            return [False] * len(messages)
        return found

    def _judge(self, tx: Transaction, messages: Sequence[Message]) -> tuple[list[bool], set[str]]:
        found, unheard, mutes = [], set(self._unheard), with_stored(tx, self._configured)
        for message in messages:
            if isinstance(message, Alert):
                found.append(_is_muted(tx, mutes, message.incident, message))
                continue
            incident = message.incident.id
            # A route that has heard of an incident hears the rest too, or it could never close it.
            if message.event in ("opened", "reopened"):
                unheard.discard(incident)
                if _is_muted(tx, mutes, incident):
                    unheard.add(incident)
                    self._take_back(tx, incident)
            found.append(incident in unheard)
        return found, unheard

    def _take_back(self, tx: Transaction, incident: str) -> None:
        """Have the incident announced to this route again, if it is still open when the mute ends."""
        store.lock(tx)
        announced = store.announced(tx, incident)
        others = {route: told for route, told in announced.routes.items() if route != self._route}
        store.set_announced(tx, {incident: replace(announced, routes=others)})


def _is_muted(tx: Transaction, mutes: Sequence[Mute], incident: str, alert: Alert | None = None) -> bool:
    """Whether all of an incident is muted, or all of it that is like one alert. Only it has the aliases and jobs."""
    state = store.load(tx, incident) if mutes else None
    problems = state.problems if state else ()
    own = [p for p in problems if alert is None or (p.kind == alert.kind and alert.dataset in (p.dataset, *p.aliases))]
    return bool(own) and all(is_muted(problem, mutes) for problem in own)
