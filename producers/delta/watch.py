"""The watcher: polls every table under some folders, and publishes what is new."""

from __future__ import annotations

import logging
import signal
import sys
import time
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import closing, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from wakeline.common import gauges, topics
from wakeline.common.admin import Admin
from wakeline.common.kafka import KafkaSettings
from wakeline.common.producer import ConfirmedProducer
from wakeline.common.ready import announce_ready
from wakeline.producers.delta.cursors import Cursors
from wakeline.producers.delta.discovery import find_tables
from wakeline.producers.delta.log import Log
from wakeline.producers.delta.reader import Cursor, Reader
from wakeline.producers.delta.record import commit_record
from wakeline.producers.delta.settings import DeltaSettings
from wakeline.producers.delta.storage import Folder
from wakeline.schemas.commits import Commit
from wakeline.schemas.errors import UsageError, WakelineError

log = logging.getLogger(__name__)
_THREADS_PER_ROOT = 8


@dataclass
class _WatchedTable:
    reader: Reader
    pool: ThreadPoolExecutor
    saved: Cursor | None
    poll_at: float = 0
    list_at: float = 0
    reading: Future[list[Commit]] | None = None
    problem: str = ""
    read_at: float = field(default_factory=time.monotonic)


@dataclass
class _WatchedFolder:
    folder: Folder
    pool: ThreadPoolExecutor  # its own, so that a store that hangs holds up no other
    search_at: float = 0
    searching: Future[tuple[list[Log], set[str]]] | None = None
    problems: frozenset[str] = frozenset()


class Watcher:
    """Threads read the logs. `step`, called from one thread, publishes their commits and then saves the cursors."""

    def __init__(self, kafka: KafkaSettings, settings: DeltaSettings, cursors: Cursors) -> None:
        self._kafka, self._settings, self._cursors = kafka, settings, cursors
        self._producer = ConfirmedProducer(kafka)
        self._roots = [
            _WatchedFolder(Folder.at(at, settings), ThreadPoolExecutor(_THREADS_PER_ROOT)) for at in settings.watch
        ]
        self._tables: dict[str, _WatchedTable] = {}

    def step(self) -> None:
        """Start the reads that are due, block until one ends or another is due, and publish the results.

        Raises UnreachableError if Kafka fails.
        """
        now = time.monotonic()
        for root in self._roots:
            if not root.searching and now >= root.search_at:
                root.searching = root.pool.submit(_search, root.folder, set(self._tables))
        for table in self._tables.values():
            if not table.reading and now >= table.poll_at:
                if relist := now >= table.list_at:
                    table.list_at = now + self._settings.list_seconds
                table.reading = table.pool.submit(table.reader.read, relist)
        work: list[tuple[Future[Any] | None, float]] = [(root.searching, root.search_at) for root in self._roots]
        work += [(table.reading, table.poll_at) for table in self._tables.values()]
        busy = [future for future, _ in work if future]
        pause = min((at - now for future, at in work if not future), default=self._settings.poll_seconds)
        if busy:
            wait(busy, pause, FIRST_COMPLETED)
        # Each step looks at every table, so let a few results gather.
        time.sleep(0.02 if busy else max(0.02, pause))
        self._publish([table for table in self._tables.values() if table.reading and table.reading.done()])
        for root in self._roots:
            if root.searching and root.searching.done():
                self._add_tables(root, *root.searching.result())

    def close(self) -> None:
        for root in self._roots:
            root.pool.shutdown(wait=False, cancel_futures=True)

    def _publish(self, tables: list[_WatchedTable]) -> None:
        for table in tables:
            self._send(table)
        self._producer.flush()
        for table in tables:
            reader = table.reader
            if reader.cursor != table.saved:
                self._cursors.save(reader.log.table, reader.cursor)
                table.saved = reader.cursor
            if reader.is_gone:
                log.info("%s is gone", reader.log.table)
                del self._tables[str(reader.log.table)]

    def staleness(self) -> float:
        """Seconds since the table that has waited longest was last read."""
        return max((time.monotonic() - table.read_at for table in list(self._tables.values())), default=0)

    def _send(self, table: _WatchedTable) -> None:
        assert table.reading
        reading, table.reading = table.reading, None
        table.poll_at = time.monotonic() + self._settings.poll_seconds
        try:
            commits = reading.result()
            records = [commit_record(commit, self._kafka.max_message_bytes) for commit in commits]
        except WakelineError as error:
            if str(error) != table.problem:
                log.error("%s", error)
            table.problem = str(error)
            table.reader.rewind(table.saved)
            return
        table.read_at = time.monotonic()
        if table.problem:
            log.info("%s can be read again", table.reader.log.table)
            table.problem = ""
        for key, value in records:
            self._producer.send(topics.COMMITS, value, key)
        if commits:
            log.debug("%s: versions %d to %d", table.reader.log.table, commits[0].version, commits[-1].version)
            table.poll_at = 0

    def _add_tables(self, root: _WatchedFolder, found: list[Log], problems: set[str]) -> None:
        for problem in sorted(problems - root.problems):
            log.error("%s", problem)
        if not (found or problems or root.search_at):
            log.warning("%s has no Delta table yet", root.folder)
        root.searching, root.problems = None, frozenset(problems)
        root.search_at = time.monotonic() + self._settings.list_seconds
        for table in found:
            if str(table.table) not in self._tables:
                log.info("Watching %s", table.table)
                cursor = self._cursors.load(table.table)
                self._tables[str(table.table)] = _WatchedTable(Reader(table, cursor), root.pool, cursor)


def _search(folder: Folder, known: set[str]) -> tuple[list[Log], set[str]]:
    problems: set[str] = set()
    return list(find_tables(folder, lambda error: problems.add(str(error)), known)), problems


def run(kafka: KafkaSettings, settings: DeltaSettings, state_folder: Path) -> None:
    """Watch until SIGTERM or Ctrl-C. Stopping at any point is safe: at worst a commit is published twice."""
    if not settings.watch:
        raise UsageError("there is nothing to watch: give a location, or set delta.watch")
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    try:
        with suppress(KeyboardInterrupt), closing(Watcher(kafka, settings, Cursors(state_folder))) as watcher:
            Admin(kafka).ensure_topics()
            gauges.READINGS["delta_staleness_seconds"] = watcher.staleness
            announce_ready()
            while True:
                watcher.step()
    except OSError as error:
        raise UsageError(f"the cursors in {state_folder} can't be kept: {error}") from None
