"""Applies the mutes that are in force as a message is sent, since it may have waited long for its route."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import compress

from msgspec.structs import replace
from neo4j.exceptions import Neo4jError

from wakeline.domain.incidents.status import is_muted
from wakeline.domain.mutes import Mute
from wakeline.queries.incidents import store
from wakeline.queries.mutes import with_stored
from wakeline.queries.store.database import Database, Transaction
from wakeline.schemas.errors import UnreachableError
from wakeline.schemas.incidents import Message, News

_SECONDS = 2


def muted_now(database: Database, configured: Sequence[Mute], route: str, messages: Sequence[Message]) -> list[bool]:
    """Which of these are not to be sent. Where Neo4j can't say, none is."""

    def judge(tx: Transaction) -> list[bool]:
        mutes = with_stored(tx, configured)
        found = [bool(mutes) and _is_muted(tx, mutes, message) for message in messages]
        for message in compress(messages, found):
            if isinstance(message, News):
                _note_missed(tx, message.incident.id, route)
        return found

    try:
        return database.write(judge, _SECONDS)
    except (UnreachableError, Neo4jError):
        return [False] * len(messages)


def _is_muted(tx: Transaction, mutes: Sequence[Mute], message: Message) -> bool:
    """It goes by the incident, which has the aliases and the jobs that a message lacks."""
    if isinstance(message, News) and message.event in ("resolved", "merged"):
        return False  # an attempt that seemed to fail may have opened it for the route
    state = store.load(tx, message.incident.id if isinstance(message, News) else message.incident)
    problems = state.problems if state else []
    if not isinstance(message, News):
        problems = [p for p in problems if p.kind == message.kind and message.dataset in (p.dataset, *p.aliases)]
    problems = [problem for problem in problems if problem.recovered_at is None] or problems
    return bool(problems) and all(is_muted(problem, mutes) for problem in problems)


def _note_missed(tx: Transaction, incident: str, route: str) -> None:
    store.lock(tx)
    announced = store.announced(tx, incident)
    if told := announced.routes.get(route):
        routes = announced.routes | {route: replace(told, missed=True)}
        store.set_announced(tx, {incident: replace(announced, routes=routes)})
