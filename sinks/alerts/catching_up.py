"""Waits for the graph to take the events that came before an alert, which can overtake them."""

from __future__ import annotations

from wakeline.common import barrier, topics
from wakeline.common.admin import Admin, Offsets
from wakeline.queries.store.bookkeeping import read_bookkeeping
from wakeline.queries.store.database import Database
from wakeline.schemas.config import seconds_of
from wakeline.sinks.alerts.settings import AlertSettings

_PATIENCE = 10  # times `graph_wait`, for a graph sink that is behind but making progress


def catch_up(admin: Admin, settings: AlertSettings, ends: Offsets | None = None, stalled: float = 0) -> None:
    """`stalled` is how long the graph is already known to have made no progress. Raises UnreachableError."""
    seconds = seconds_of(settings.graph_wait)
    stall_timeout = max(seconds - stalled, min(seconds, 2))
    barrier.drain(admin, (barrier.NORMALISE, barrier.GRAPH), _PATIENCE * seconds, stall_timeout, ends)


def is_caught_up(admin: Admin, database: Database, settings: AlertSettings) -> bool:
    """Catch up, and say whether that proves anything. A restored graph lacks facts that its sink has committed."""
    catch_up(admin, settings)
    committed = admin.committed(topics.GRAPH_GROUP, admin.ends([topics.FACTS]))
    written = read_bookkeeping(database).offsets
    return all(offset <= written.get(partition, 0) for partition, offset in committed.items())
