"""Searches the graph for dropped tables, torn writes and restores, and sends what it goes on finding."""

from __future__ import annotations

import math
import threading
import time
from collections import deque
from collections.abc import Callable

from wakeline.common.retry import pause
from wakeline.queries.store.bookkeeping import read_bookkeeping
from wakeline.queries.store.database import Database, Transaction, cypher
from wakeline.schemas.observations import PendingAlert
from wakeline.sinks.alerts.monitors.candidate import QUIET_SECONDS, CandidateAlert
from wakeline.sinks.alerts.monitors.dropped import dropped_tables
from wakeline.sinks.alerts.monitors.restores import restores
from wakeline.sinks.alerts.monitors.torn_writes import torn_writes
from wakeline.sinks.alerts.settings import AlertSettings

MONITORS = (dropped_tables, torn_writes, restores)
_SHARE_OF_TIME = 0.05


def find_candidates(tx: Transaction, settings: AlertSettings) -> list[CandidateAlert]:
    """What the monitors find now, apart from the alerts that are already stored."""
    if read_bookkeeping(tx).rebuilding:  # a half-built graph would give false alarms
        return []
    found = [candidate for monitor in MONITORS for candidate in monitor(tx, settings)]
    stored = (
        tx.value(cypher("sinks/alerts/reported"), ids=[c.pending.id for c in found], datasets=[])[0] if found else ()
    )
    return [candidate for candidate in found if candidate.pending.id not in stored]


class GraphSearches:
    """Its methods block on Neo4j and Kafka, and raise UnreachableError. `catch_up` is as for MonitorRunner."""

    def __init__(
        self,
        database: Database,
        send: Callable[[list[PendingAlert]], None],
        settings: AlertSettings,
        catch_up: Callable[[], bool],
    ) -> None:
        self._database, self._send, self._settings, self._catch_up = database, send, settings, catch_up
        self._graph_token, self._rest_until, self._took = "", 0.0, deque([0.0], maxlen=2)
        self._candidates: dict[str, tuple[CandidateAlert, float]] = {}  # with when each was first found

    def run(self) -> bool:
        """Gives whether the graph has changed."""
        now, token = time.monotonic(), read_bookkeeping(self._database).token
        if (has_changed := token != self._graph_token) and now >= self._rest_until:
            self._search(now)
            self._graph_token = token
            # A search steps over every dropped table, so where those are many it is made less often. One that was slow
            # may only have been planned, so it takes two.
            self._took.append(time.monotonic() - now)
            self._rest_until = now + min(self._took) / _SHARE_OF_TIME
        if self._due(now) and self._catch_up():
            self._search(now)
            self._send(due := self._due(now))
            for pending in due:
                self._candidates[pending.id] = self._candidates[pending.id][0], math.inf  # never due again
        return has_changed

    def run_to_the_end(self, stop: threading.Event) -> None:
        """Search, and wait out the grace of what is certain. Raises Stopped."""
        self._rest_until = 0
        self.run()
        deadline = time.monotonic() + 5 * QUIET_SECONDS
        while time.monotonic() < deadline and any(
            candidate.grace <= QUIET_SECONDS and since < math.inf for candidate, since in self._candidates.values()
        ):
            pause(stop, 0.25)
            self.run()

    def _search(self, now: float) -> None:
        known = self._candidates
        self._candidates = {
            new.pending.id: old if (old := known.get(new.pending.id)) and old[0] == new else (new, now)
            for new in self._database.read(lambda tx: find_candidates(tx, self._settings))
        }

    def _due(self, now: float) -> list[PendingAlert]:
        return [candidate.pending for candidate, since in self._candidates.values() if now - since >= candidate.grace]
