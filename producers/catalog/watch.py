"""The watcher: polls each database's catalogue in a thread of its own, so that one that hangs holds up no other."""

from __future__ import annotations

import logging
import queue
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress

from wakeline.common import gauges
from wakeline.common.admin import Admin
from wakeline.common.kafka import KafkaSettings
from wakeline.common.ready import announce_ready
from wakeline.producers.catalog.reader import CatalogReader
from wakeline.producers.catalog.scanner import CatalogScanner
from wakeline.producers.catalog.tables import CatalogSnapshot
from wakeline.producers.publish import Publisher
from wakeline.schemas.errors import UnreachableError, UsageError

log = logging.getLogger(__name__)

_QUIET_SECONDS, _QUIET_TRIES = 0.4, 4
_SLOW_POLL_SECONDS = 0.02
_RETRY_SECONDS = 5

Follow = Callable[[Publisher], None]
"""Keeps publishing what changes in one source."""


class _WatchedDatabase:
    def __init__(self, scanner: CatalogScanner) -> None:
        self._scanner, self._poll_seconds = scanner, scanner.poll_seconds
        self.polled_at = time.monotonic()
        self._is_read = threading.Event()

    @property
    def staleness(self) -> float:
        return max(0, time.monotonic() - self.polled_at - self._poll_seconds)

    def follow(self, publisher: Publisher) -> None:
        is_lost = False
        for found in self._snapshots():
            error = found if isinstance(found, str) else ""
            if is_lost != bool(error):
                self._is_read.clear()
                self._scanner.report_connection(publisher, error)
                is_lost = not is_lost
            if isinstance(found, CatalogSnapshot):
                self._scanner.publish(found, publisher)
                self._is_read.set()

    def follow_log(self, publisher: Publisher) -> None:
        """It has a connection of its own, so that a long log delays no alert."""
        while self._scanner.log and self._is_read.wait():
            try:
                with closing(self._scanner.connect()) as reader:
                    self._scanner.scan_log(reader, publisher)
            except UnreachableError as error:
                log.error("The query log will be read later: %s", error)
            time.sleep(self._scanner.log_seconds)

    def _snapshots(self) -> Iterator[CatalogSnapshot | str]:
        """Never ends. A database that fails is tried again, and its error is given from the second time on."""
        problem = None
        while True:
            try:
                with closing(self._scanner.connect()) as reader:
                    reader.has_changed()
                    yield self._scanner.read(reader)
                    log.info("Watching %d tables and views of %s", len(self._scanner.tables), self._scanner.address)
                    problem = None
                    while True:
                        self._wait_for_change(reader)
                        yield self._scanner.read(reader)
            except UnreachableError as error:
                if str(error) != problem:
                    log.error("%s", error)
                if problem is not None:
                    yield str(error)
                time.sleep(self._poll_seconds if problem is None else max(self._poll_seconds, _RETRY_SECONDS))
                problem = str(error)

    def _wait_for_change(self, reader: CatalogReader) -> None:
        changed, slow = False, False
        while not changed:
            self.polled_at = time.monotonic()
            time.sleep(self._poll_seconds * (2 if slow else 1))  # a large and busy database is asked half as often
            started = time.monotonic()
            changed = reader.has_changed()
            slow = time.monotonic() - started > _SLOW_POLL_SECONDS
        # Let a script of several statements finish, so that its net change is read.
        for _ in range(_QUIET_TRIES):
            time.sleep(_QUIET_SECONDS)
            if not reader.has_changed():
                return


def run(kafka: KafkaSettings, scanners: Sequence[CatalogScanner], others: Sequence[Follow] = ()) -> None:
    """Watch until SIGTERM or Ctrl-C. Stopping at any point is safe: at worst a change is published twice.

    Raises UnreachableError if Kafka fails, and UsageError.
    """
    if not (scanners or others):
        raise UsageError("there is nothing to watch: give a database's URL, or set catalog.urls or superset.url")
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with suppress(KeyboardInterrupt):
        Admin(kafka).ensure_topics()
        databases = [_WatchedDatabase(scanner) for scanner in scanners]
        if databases:
            gauges.READINGS["catalog_staleness_seconds"] = lambda: max(d.staleness for d in databases)
        failures: queue.SimpleQueue[Exception] = queue.SimpleQueue()

        def keep_up(follow: Follow) -> None:
            try:
                follow(Publisher(kafka))
            except Exception as error:
                failures.put(error)

        for follow in (*(each for d in databases for each in (d.follow, d.follow_log)), *others):
            threading.Thread(target=keep_up, args=(follow,), daemon=True).start()
        announce_ready()
        raise failures.get()
