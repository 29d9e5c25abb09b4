"""Reads one database's catalogue, and publishes how it differs from the last reading."""

from __future__ import annotations

import hashlib
import logging
from collections.abc import Callable
from pathlib import Path

import msgspec

from wakeline.producers.catalog.address import DatabaseAddress
from wakeline.producers.catalog.events import PRODUCER, CatalogEvents
from wakeline.producers.catalog.mysql import MySqlReader
from wakeline.producers.catalog.postgres import PostgresReader
from wakeline.producers.catalog.settings import CatalogSettings
from wakeline.producers.catalog.snapshots import CatalogSnapshot, load_snapshot, save_snapshot
from wakeline.producers.catalog.tables import CatalogReader, CatalogTables
from wakeline.producers.publish import Publisher
from wakeline.schemas.events import watcher_event
from wakeline.schemas.limits import RejectedError
from wakeline.schemas.times import now

log = logging.getLogger(__name__)

_READERS: dict[str, Callable[[DatabaseAddress], CatalogReader]] = {"postgres": PostgresReader, "mysql": MySqlReader}


class CatalogScanner:
    """Its methods block. `namespace` is the one that jobs use for the database, if that is not its address."""

    def __init__(
        self, address: DatabaseAddress, namespace: str | None, settings: CatalogSettings, state_folder: Path
    ) -> None:
        self.address, self.namespace = address, namespace or address.namespace
        self._events = CatalogEvents(self.namespace, address.platform, settings)
        # Under a new name or new patterns, every table is published afresh.
        identity = msgspec.json.encode([self.namespace, address.database, settings.include, settings.exclude])
        self._file = state_folder / hashlib.sha256(identity).hexdigest()[:32]
        self._snapshot = load_snapshot(self._file)

    @property
    def tables(self) -> CatalogTables:
        """The watched tables, as last published."""
        return self._events.watched(self._snapshot.tables)

    def connect(self) -> CatalogReader:
        """Raises UnreachableError or UsageError."""
        return _READERS[self.address.platform](self.address)

    def read(self, reader: CatalogReader) -> CatalogSnapshot:
        """Raises UnreachableError if the database fails."""
        tables = reader.read(self._snapshot.tables)
        return CatalogSnapshot(max(now(), self._snapshot.read_at + 1), tables)

    def publish(self, snapshot: CatalogSnapshot, publisher: Publisher, unchanged_too: bool = False) -> None:
        """The snapshot is stored only once Kafka has the events. Raises UnreachableError if Kafka fails."""
        if unchanged_too or snapshot.tables != self._snapshot.tables:
            for event in self._events.between(self._snapshot, snapshot, unchanged_too):
                try:
                    publisher.add(msgspec.json.encode(event))
                except RejectedError as error:
                    log.error("%s is left out: %s", event["dataset"]["name"], error)
            publisher.flush()
            save_snapshot(self._file, snapshot)
        self._snapshot = snapshot

    def report_connection(self, publisher: Publisher, error: str) -> None:
        """Say that the database can't be read or, with no error, that it can again. Raises UnreachableError."""
        name = f"catalog watch {self.address.database}".strip()
        publisher.add(msgspec.json.encode(watcher_event(PRODUCER, now(), self.namespace, name, error)))
        publisher.flush()
