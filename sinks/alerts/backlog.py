"""Decides which table's pending alerts are worked on next, so that a burst or a slow impact holds up no other."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection
from concurrent.futures import Future
from dataclasses import dataclass, field

from wakeline.schemas.observations import PendingAlert
from wakeline.sinks.alerts.build import dataset_of

QUICK_AT_ONCE, AT_ONCE_IN_A_FOLDER, AT_ONCE = 2, 6, 16
SLOW_SECONDS = 0.5
"""Work that has run this long no longer counts towards QUICK_AT_ONCE."""


@dataclass(eq=False)
class QueuedAlert:
    """A record of the changes topic. Its offset may be committed once it is `published`."""

    pending: PendingAlert
    arrived: float
    ask_graph: bool = True
    published: Future[None] = field(default_factory=Future)


@dataclass(eq=False)
class TableQueue:
    """The alerts that wait for one table, under any of its names, in order."""

    folder: tuple[str, str]  # its namespace, and its database schema or directory
    names: set[str] = field(default_factory=set)
    waiting: list[QueuedAlert] = field(default_factory=list)
    started: float | None = None


class Backlog:
    """Gives out a table's alerts to one worker at a time. It does no I/O, and is not thread-safe.

    Owners are known only with the impact, so fairness goes by folder: the one that has had the fewest turns is next,
    and within it the newest table. Every other turn goes to the oldest table, so that the committed offset moves.
    """

    def __init__(self) -> None:
        self._tables: list[TableQueue] = []
        self._by_name: dict[str, TableQueue] = {}
        self._turns: Counter[tuple[str, str]] = Counter()
        self._oldest_next = False

    def add(self, queued: QueuedAlert, aliases: Collection[str] = ()) -> None:
        pending = queued.pending
        names = [dataset_of(pending), *aliases]
        table = next((self._by_name[name] for name in names if name in self._by_name), None)
        if table is None:
            table = TableQueue((pending.namespace, re.sub(r"[^./]*$", "", pending.name)))
            self._tables.append(table)
        table.names.update(name for name in names if self._by_name.setdefault(name, table) is table)
        table.waiting.append(queued)

    def take(self, now: float) -> tuple[TableQueue, list[QueuedAlert]] | None:
        """The next table and its alerts, if there is room for more work. Call `finish` when they are dealt with."""
        running = [(table.folder, table.started) for table in self._tables if table.started is not None]
        if len(running) >= AT_ONCE or sum(now - started < SLOW_SECONDS for _, started in running) >= QUICK_AT_ONCE:
            return None
        busy = Counter(folder for folder, _ in running)
        ready = [t for t in self._tables if t.started is None and busy[t.folder] < AT_ONCE_IN_A_FOLDER]
        if not ready:
            return None
        self._oldest_next = not self._oldest_next
        table = ready[0] if self._oldest_next else min(reversed(ready), key=lambda t: self._turns[t.folder])
        self._turns[table.folder] += 1
        taken, table.waiting, table.started = table.waiting, [], now
        return table, taken

    def finish(self, table: TableQueue) -> None:
        table.started = None
        if not table.waiting:
            self._tables.remove(table)
            for name in table.names:
                del self._by_name[name]
            if all(other.folder != table.folder for other in self._tables):
                del self._turns[table.folder]

    def give_up_on_graph(self) -> None:
        """Have all that now waits go out without its impact, rather than each find out that Neo4j is away."""
        for table in self._tables:
            for queued in table.waiting:
                queued.ask_graph = False

    def clear(self) -> None:
        """Drop all that waits. Work under way still has to be finished."""
        for table in list(self._tables):
            table.waiting = []
            if table.started is None:
                self.finish(table)
