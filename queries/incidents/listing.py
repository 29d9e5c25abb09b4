"""Lists incidents, and applies what a person decides of one."""

from __future__ import annotations

from datetime import datetime
from typing import NamedTuple

from wakeline.domain.incidents.status import as_incident, can_reopen, settle
from wakeline.queries.incidents import store
from wakeline.queries.names import UnknownNameError, aliases_of, find
from wakeline.queries.store.database import Transaction, cypher
from wakeline.schemas.changes import SEVERITIES, Severity
from wakeline.schemas.decisions import Decision
from wakeline.schemas.errors import UsageError
from wakeline.schemas.incidents import Incident, IncidentState, Status
from wakeline.schemas.times import now, to_datetime, to_micros

_NOTE = 2_000


class IncidentFilters(NamedTuple):
    id: str | None = None
    status: Status | None = None
    dataset: str | None = None
    namespace: str | None = None
    severity: Severity = "info"
    owner: str | None = None
    since: datetime | None = None
    unresolved: bool = False

    def apply(self, tx: Transaction, limit: int | None = None) -> list[Incident]:
        """The latest incidents that fit, oldest first."""
        rows = tx.value(
            cypher("queries/incidents/list", which="{id: $p.id}" if self.id else ""),
            id=self.id,
            status=self.status,
            unresolved=self.unresolved,
            datasets=aliases_of(tx, find(tx, "Dataset", self.dataset, self.namespace)[0]) if self.dataset else None,
            severities=SEVERITIES[SEVERITIES.index(self.severity) :],
            owner=self.owner,
            since=self.since and to_datetime(to_micros(self.since)),
            limit=limit or 2**31 - 2,
        )
        found = [(store.STATE.decode(packed), alerts) for packed, alerts in reversed(rows)]
        decided = store.decisions_on(tx, [state for state, _ in found])
        return [as_incident(state, decided[state.id], alerts) for state, alerts in found]


def find_state(tx: Transaction, incident: str) -> IncidentState:
    """Raises UnknownNameError."""
    if state := store.load(tx, incident):
        return state
    raise UnknownNameError(f"there is no incident {incident!r}: `wakeline incidents` lists them")


def find_incident(tx: Transaction, incident: str) -> Incident:
    """Raises UnknownNameError."""
    state = find_state(tx, incident)
    listed = IncidentFilters(state.id).apply(tx)
    return listed[0] if listed else as_incident(state, store.decisions_on(tx, [state])[state.id])


def deciding(tx: Transaction, kind: str, incident: str, note: str, by: str) -> Decision:
    """Raises UsageError."""
    if len(note) > _NOTE:
        raise UsageError(f"a note may have {_NOTE:,} characters, and this one has {len(note):,}")
    state = find_state(tx, incident)
    decided = store.decisions_on(tx, [state])[state.id]
    if kind == "note" and not note.strip():
        raise UsageError("the note is empty")
    if kind == "reopen" and not can_reopen(as_incident(state, decided)):
        raise UsageError("only an incident that a person has resolved can be reopened")
    # A producer's clock may be ahead, or that of whoever decided last.
    at = max(now(), *(problem.last for problem in state.problems), *(decision.at + 1 for decision in decided))
    return Decision(kind, at, state.id, note, by, severity=as_incident(state, ()).severity)


def apply_decisions(tx: Transaction, incident: str) -> Incident:
    """Show the stored decisions in the incident's status at once. The alert sink then tells the routes."""
    store.lock(tx)
    state = find_state(tx, incident)
    decided = store.decisions_on(tx, [state])[state.id]
    settle(state, decided, now())
    store.save(tx, state, decided, review_at=0)
    return find_incident(tx, state.id)
