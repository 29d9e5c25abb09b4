"""Runs the failure, freshness and volume monitors, and decides when the clock may be trusted."""

from __future__ import annotations

import time
from collections.abc import Callable
from functools import partial

import msgspec

from wakeline.domain.monitors.settings import MonitorSettings
from wakeline.queries.store.bookkeeping import read_bookkeeping
from wakeline.queries.store.database import Database, Transaction, cypher
from wakeline.schemas import ids
from wakeline.schemas.node_state import VersionedCodec
from wakeline.schemas.observations import PendingAlert
from wakeline.schemas.times import NEVER, SECOND, now
from wakeline.sinks.alerts.monitors.tables import TableMonitors

SETTLE_SECONDS = 30
"""How long spools get to drain after an outage, and how long history must pause before it counts as loaded."""
_STEP_SECONDS = 300
_UNSENT = VersionedCodec("the monitors' alerts", list[PendingAlert])

Step = Callable[[TableMonitors], bool]


class MonitorRunner:
    """Its methods block, and raise UnreachableError.

    `catch_up` waits for the graph to take all the events so far, and says whether it has.
    """

    def __init__(
        self,
        database: Database,
        settings: MonitorSettings,
        send: Callable[[list[PendingAlert]], None],
        catch_up: Callable[[], bool],
    ) -> None:
        self._database, self._settings = database, settings
        self._send, self._catch_up = send, catch_up
        self._settings_hash = ids.make_id(ids.DEFINITION, msgspec.json.encode(settings))
        self.interrupted()

    def interrupted(self) -> None:
        """Call this at a start, and after an outage. Events that were held up may yet come."""
        self._started_at, self._is_resumed = time.monotonic(), False

    def run(self, at_once: bool = False, more_may_come: bool = False, clock: Callable[[], int] = now) -> bool:
        """Gives whether there was news.

        With `at_once` nothing is left to settle. If more history may come, it is judged only as far as it goes.
        """
        if not self._is_resumed:
            self._step(lambda _: False, clock())
            self._is_resumed = True
        as_of = clock()
        has_outbox, has_deadlines, to_relearn = self._work(as_of)
        if has_outbox:
            self._take_outbox(as_of)
            _, has_deadlines, to_relearn = self._work(as_of)
        while to_relearn and (at_once or self._is_history_loaded()):
            if not self._step(partial(TableMonitors.relearn, monitor_id=to_relearn), as_of):
                break
            _, has_deadlines, to_relearn = self._work(as_of)
        if has_deadlines and (at_once or time.monotonic() - self._started_at > SETTLE_SECONDS) and self._catch_up():
            self._take_outbox(as_of)
            until = read_bookkeeping(self._database).ended_at if at_once else -NEVER
            is_loaded = (at_once and not more_may_come) or self._is_history_loaded()
            step = partial(TableMonitors.pass_deadlines, history_until=as_of if is_loaded else until)
            while self._step(step, as_of):
                pass
        return bool(has_outbox)

    def _is_history_loaded(self) -> bool:
        return now() - read_bookkeeping(self._database).history_at > SETTLE_SECONDS * SECOND

    def _take_outbox(self, as_of: int) -> None:
        """Work through the outbox as it is now. What comes meanwhile waits, so that deadlines get their turn."""
        until = self._database.read(lambda tx: tx.value("RETURN timestamp()"))
        while self._step(partial(TableMonitors.take_outbox, until=until), as_of):
            pass

    def _work(self, as_of: int) -> tuple[bool, bool, str | None]:
        return tuple(self._database.read(lambda tx: tx.value(cypher("sinks/alerts/monitors/work"), now=as_of)))

    def _step(self, step: Step, as_of: int) -> bool:
        """Alerts are stored with the states that they come from, and then sent, so that a crash loses none."""

        def work(tx: Transaction) -> tuple[bool, list[PendingAlert]]:
            own = tx.value(cypher("sinks/alerts/monitors/lock"))
            if (bookkeeping := read_bookkeeping(tx)).rebuilding or bookkeeping.migrating:
                return False, []
            if own["settings"] != self._settings_hash:
                tx.value(cypher("sinks/alerts/monitors/review_all"))
            monitors = TableMonitors(tx, self._settings, as_of)
            worked = step(monitors)
            alerts = [*(_UNSENT.decode(own["unsent"]) if own["unsent"] else ()), *monitors.alerts]
            properties = {"settings": self._settings_hash, "unsent": _UNSENT.encode(alerts) if alerts else None}
            tx.value(cypher("sinks/alerts/monitors/unlock"), properties=properties)
            return worked, alerts

        worked, alerts = self._database.write(work, _STEP_SECONDS)
        if alerts:
            self._send(sorted(alerts, key=lambda alert: alert.at))
            sent = cypher("sinks/alerts/monitors/mark_sent")
            self._database.write(lambda tx: tx.value(sent, alerts=_UNSENT.encode(alerts)))
        return worked
