"""Keeps each incident's state on an `Incident` node, beside the properties that people can query."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

import msgspec

from wakeline.domain.incidents import grouping
from wakeline.domain.incidents.status import as_incident, lapses, resolved_at
from wakeline.domain.mutes import Mute
from wakeline.queries.monitors import store as monitors
from wakeline.queries.store import decisions
from wakeline.queries.store.database import Transaction, cypher
from wakeline.schemas.alerts import Alert
from wakeline.schemas.decisions import Decision
from wakeline.schemas.incidents import Announced, IncidentProblem, IncidentState
from wakeline.schemas.node_state import VersionedCodec
from wakeline.schemas.times import HOUR, NEVER, to_micros

STATE = VersionedCodec("an incident", IncidentState)


def lock(tx: Transaction) -> None:
    """Become the one writer of alerts and incidents until the transaction ends."""
    tx.value(cypher("queries/incidents/lock"))


def load(tx: Transaction, incident: str) -> IncidentState | None:
    """The incident with this id, or the one that it was merged into."""
    packed = tx.value(cypher("queries/incidents/state"), id=incident)
    return STATE.decode(packed) if packed else None


def unresolved(tx: Transaction) -> list[IncidentState]:
    states = map(STATE.decode, tx.value(cypher("queries/incidents/unresolved"), never=NEVER))
    return [state for state in states if resolved_at(state) is None]


def alerts_of(tx: Transaction, state: IncidentState) -> list[Alert]:
    """The incident's stored alerts, oldest first."""
    texts = tx.value(cypher("queries/incidents/alerts_of"), incidents=[state.id, *state.merged])
    return [msgspec.json.decode(text, type=Alert) for text in texts]


def decisions_on(tx: Transaction, states: Collection[IncidentState]) -> dict[str, list[Decision]]:
    """What people have decided, oldest first, by the id of each incident."""
    present = {former: state.id for state in states for former in (state.id, *state.merged)}
    found = defaultdict(list)
    for decision in decisions.read(tx, incidents=present) if present else ():
        found[present[decision.incident]].append(decision)
    return found


def save(tx: Transaction, state: IncidentState, decided: Sequence[Decision], review_at: int) -> None:
    """Store an incident, to be looked at again at `review_at` or when its next problem lapses. Needs the lock."""
    incident, (keys, cause_keys) = as_incident(state, decided), grouping.keys_of(state)
    unsettled = [problem for problem in state.problems if problem.recovered_at is None]
    lapsing = [at for problem, at in lapses(state) if problem.recovered_at is None]
    awaited = {node for p in unsettled for node in _awaited(p) if node}
    shown = ("id", "status", "severity", "opened_at", "resolved_at", "cause", "title", "muted")
    row = {name: getattr(incident, name) for name in shown} | {
        "owners": list(incident.owners),
        "_state": STATE.encode(state),
        "_keys": keys,
        "_cause_keys": cause_keys,
        "_first": min(problem.first for problem in state.problems),
        "_until": grouping.active_until(state),
        "_awaited": sorted(awaited),
        "_review_at": due if (due := min([review_at, *lapsing])) < NEVER else None,
    }
    tx.value(cypher("queries/incidents/save"), row=row, merged=state.merged)
    for decision in (decision for decision in decided if decision.kind == "expected"):
        monitors.mark_expected(
            tx, {p.monitor for p in state.problems if p.monitor and p.first <= decision.at}, decision.at
        )


def _awaited(problem: IncidentProblem) -> tuple[str, ...]:
    return problem.job, problem.parent_run, problem.monitor, *problem.failing, *problem.carrying, *problem.spoiled


def next_review(state: IncidentState, mutes: Sequence[Mute], now: int) -> int:
    """An open incident is looked at when a mute ends, and every hour, since a job can vanish without an event."""
    is_muted = any(problem.muted for problem in state.problems)
    ends = (to_micros(mute.end) + 1 for mute in mutes if is_muted and mute.end and mute.is_in_force())
    return min([now + HOUR, *ends]) if resolved_at(state) is None else NEVER


def announced(tx: Transaction, incident: str) -> Announced:
    text = tx.value(cypher("queries/incidents/announced"), id=incident)
    return msgspec.json.decode(text, type=Announced) if text else Announced()


def set_announced(tx: Transaction, announced: Mapping[str, Announced]) -> None:
    rows = [[incident, msgspec.json.encode(told).decode()] for incident, told in announced.items()]
    tx.value(cypher("queries/incidents/set_announced"), rows=rows)
