"""Keeps the latest decision of each key in the graph, as a `Decision` node."""

from __future__ import annotations

from collections.abc import Collection, Iterable

import msgspec

from wakeline.queries.store.database import Transaction, cypher
from wakeline.schemas.decisions import Decision
from wakeline.schemas.times import NEVER


def store(tx: Transaction, decisions: Iterable[Decision]) -> None:
    """The latest of a key wins, in whatever order they come. Storing one again changes nothing."""
    latest = {decision.key: decision for decision in sorted(decisions, key=lambda d: (d.at, d.kind))}
    rows = [msgspec.structs.asdict(decision) | {"id": key} for key, decision in sorted(latest.items())]
    tx.value(cypher("queries/store_decisions"), rows=rows)
    if any(decision.kind in ("mute", "unmute") for decision in latest.values()):
        tx.value(cypher("queries/incidents/review_open"), never=NEVER)


def read(tx: Transaction, *, kinds: Collection[str] = (), incidents: Collection[str] = ()) -> list[Decision]:
    """The decisions of these kinds and about these incidents, oldest first. Giving none means any."""
    test = "d.incident IN $p.incidents" if incidents else "d.kind IN $p.kinds" if kinds else "true"
    rows = tx.value(cypher("queries/decisions", test=test), kinds=list(kinds), incidents=list(incidents))
    return [decision for decision in msgspec.convert(rows, list[Decision]) if not kinds or decision.kind in kinds]
