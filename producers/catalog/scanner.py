"""Reads one database's catalogue, and publishes how it differs from the last reading."""

from __future__ import annotations

import importlib
from pathlib import Path

from wakeline.producers.catalog.address import WAREHOUSES, DatabaseAddress
from wakeline.producers.catalog.events import PRODUCER, CatalogEvents
from wakeline.producers.catalog.logs.events import LogEvents
from wakeline.producers.catalog.logs.scanner import KnownStatements, LogScanner
from wakeline.producers.catalog.mysql import MySqlReader
from wakeline.producers.catalog.postgres import PostgresReader
from wakeline.producers.catalog.reader import CatalogReader
from wakeline.producers.catalog.settings import CatalogSettings
from wakeline.producers.catalog.tables import CatalogSnapshot
from wakeline.producers.publish import Publisher, publish_each
from wakeline.producers.state_files import StateFile, file_name
from wakeline.schemas.config import seconds_of
from wakeline.schemas.errors import UsageError
from wakeline.schemas.events import watcher_event
from wakeline.schemas.times import SECOND, now

FORMAT = 2  # of a stored snapshot; format 1 lacks the fields that tables and columns have at their ends
_READERS: dict[str, type[CatalogReader]] = {"postgres": PostgresReader, "mysql": MySqlReader}


class CatalogScanner:
    """Its methods block. `namespace` is the one that jobs use for the database, if that is not its address."""

    def __init__(
        self,
        address: DatabaseAddress,
        namespace: str | None,
        settings: CatalogSettings,
        state_folder: Path,
        known_statements: KnownStatements = lambda _: (),
    ) -> None:
        if address.schema:
            raise UsageError(f"the URL of {address} names a schema too: choose schemas with catalog.include")
        is_warehouse = address.platform in WAREHOUSES
        self.address, self.namespace = address, namespace or address.namespace
        self._events = CatalogEvents(self.namespace, address.platform, settings)
        # Under a new name or new patterns, every table is published afresh.
        path = state_folder / file_name(self.namespace, address.database, settings.include, settings.exclude)
        loss = "a table that was dropped since it was written will be missed"
        self._file = StateFile(path, CatalogSnapshot, FORMAT, loss)
        self._snapshot = self._file.load()
        self.tables = self._events.watched(self._snapshot.tables)  # as last published
        self.log: LogScanner | None = None
        self.poll_seconds = settings.warehouse_seconds if is_warehouse else settings.poll_seconds
        self.log_seconds = settings.query_history_seconds if is_warehouse else settings.query_log_seconds
        if settings.query_history if is_warehouse else settings.query_log:
            events = LogEvents(self.namespace, address.database, address.platform)
            quiet_after = int(seconds_of(settings.quiet_after) * SECOND)
            log_path = state_folder / f"{file_name(self.namespace, address.database)}.queries"
            self.log = LogScanner(events, quiet_after, log_path, known_statements)

    def connect(self) -> CatalogReader:
        """Raises UnreachableError or UsageError."""
        if (platform := self.address.platform) in _READERS:
            return _READERS[platform](self.address, self._events.is_wanted)
        try:
            module = importlib.import_module(f"{__package__}.warehouses.{platform}")
        except ImportError as error:
            raise UsageError(f"{self.address} needs the extra wakeline[{platform}]: {error}") from None
        reader: CatalogReader = module.Reader(self.address, self._events.is_wanted)
        return reader

    def read(self, reader: CatalogReader) -> CatalogSnapshot:
        """Raises UnreachableError if the database fails."""
        tables = reader.read(self._snapshot.tables)
        return CatalogSnapshot(max(now(), self._snapshot.read_at + 1), tables)

    def publish(self, snapshot: CatalogSnapshot, publisher: Publisher, unchanged_too: bool = False) -> None:
        """The snapshot is stored only once Kafka has the events. Raises UnreachableError if Kafka fails."""
        if unchanged_too or snapshot.tables != self._snapshot.tables:
            publish_each(publisher, self._events.between(self._snapshot, snapshot, unchanged_too))
            self._file.save(snapshot)
            self.tables = self._events.watched(snapshot.tables)
        self._snapshot = snapshot

    def scan_log(self, reader: CatalogReader, publisher: Publisher, unchanged_too: bool = False) -> None:
        """Read the query log, if there is one and it is wanted. Raises UnreachableError."""
        if self.log and (source := reader.query_log()):
            self.log.scan(source, self.tables, publisher, now(), unchanged_too)

    def report_connection(self, publisher: Publisher, error: str) -> None:
        """Say that the database can't be read or, with no error, that it can again. Raises UnreachableError."""
        name = f"catalog watch {self.address.database}".strip()
        publish_each(publisher, [watcher_event(PRODUCER, now(), self.namespace, name, error)])
