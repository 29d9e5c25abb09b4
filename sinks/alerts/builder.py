"""The steps that the publisher and the recorder share, each with its transaction and its time limit."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from wakeline.common import barrier, topics
from wakeline.common.admin import Admin, Offsets
from wakeline.common.decisions import DecisionReader
from wakeline.queries.mutes import mutes_among
from wakeline.queries.store.bookkeeping import read_bookkeeping
from wakeline.queries.store.database import Database, cypher
from wakeline.schemas.config import seconds_of
from wakeline.schemas.incidents import Told
from wakeline.schemas.observations import PendingAlert
from wakeline.sinks.alerts import build
from wakeline.sinks.alerts.backdate import backdate
from wakeline.sinks.alerts.incidents import joining
from wakeline.sinks.alerts.settings import AlertSettings

_INTO_GRAPH = (barrier.NORMALISE, barrier.GRAPH)
_CATCHING_UP = 10  # times `graph_wait`, for a graph sink that is behind but making progress


class AlertBuilder:
    """Every method blocks, and raises UnreachableError. A read may take `graph_wait`, or `timeout` if longer."""

    def __init__(self, admin: Admin, database: Database, settings: AlertSettings, timeout: float = 0) -> None:
        self._admin, self._database, self._mutes = admin, database, settings.mutes
        self._decisions = DecisionReader(admin, ("mute", "unmute"), topics.RECORD_GROUP)
        self._graph_wait = seconds_of(settings.graph_wait)
        self._timeout = max(timeout, self._graph_wait or 1)

    def unreported(self, pending: Sequence[PendingAlert]) -> list[PendingAlert]:
        return self._database.read(lambda tx: build.unreported(tx, pending), self._timeout) if pending else []

    def all_stored(self, pending: Sequence[PendingAlert]) -> bool:
        wanted = {one.id for one in pending}
        statement = cypher("sinks/alerts/reported")
        stored, _ = self._database.read(lambda tx: tx.value(statement, ids=[*wanted], datasets=[]), self._timeout)
        return wanted <= set(stored)

    def aliases(self, pending: Sequence[PendingAlert]) -> dict[str, list[str]]:
        """The ids of each dataset's other names, where it has any."""
        datasets, statement = list(set(map(build.dataset_of, pending))), cypher("queries/alias_groups")
        return dict(self._database.read(lambda tx: tx.value(statement, ids=datasets), self._timeout))

    def catch_up(self, ends: Offsets | None = None, waited: float = 0) -> None:
        """Wait for the graph to take the events that came before an alert, which can overtake them.

        `waited` is how long the graph is already known to have made no progress.
        """
        stall_timeout = max(self._graph_wait - waited, min(self._graph_wait, 2))
        barrier.drain(self._admin, _INTO_GRAPH, _CATCHING_UP * self._graph_wait, stall_timeout, ends)

    def graph_was_restored(self) -> bool:
        """Whether the graph lacks facts that the graph sink has committed, so that `catch_up` would prove nothing."""
        committed = self._admin.committed(topics.GRAPH_GROUP, self._admin.ends([topics.FACTS]))
        written = read_bookkeeping(self._database).offsets
        return any(offset > written.get(partition, 0) for partition, offset in committed.items())

    def with_impact(self, pending: PendingAlert) -> build.BuiltAlert:
        return self._database.read(lambda tx: build.build_alert(tx, backdate(tx, pending), self._mutes), self._timeout)

    def without_impact(self, pending: Sequence[PendingAlert]) -> list[build.BuiltAlert]:
        """This asks only Kafka, and only one thread may call it at a time."""
        mutes = [*self._mutes, *mutes_among(self._decisions.latest())] if pending else []
        return [build.without_graph(one, mutes) for one in pending]

    def with_incident(self, built: build.BuiltAlert, told: Mapping[str, Told] = {}) -> build.BuiltAlert:
        """`told` has the routes that have had the alert already, without the graph."""
        return self._database.write(lambda tx: joining.with_incident(tx, built, told), self._timeout)

    def store(self, built: Sequence[build.BuiltAlert]) -> None:
        if built:
            self._database.write(lambda tx: build.store(tx, built))
