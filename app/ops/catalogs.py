"""Makes the scanners of an installation's catalogues, and runs its watcher."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import closing

from wakeline.installation import Installation
from wakeline.producers.catalog import watch
from wakeline.producers.catalog.address import DatabaseAddress, parse_address
from wakeline.producers.catalog.scanner import CatalogScanner
from wakeline.producers.superset.scanner import SupersetScanner
from wakeline.queries.sql.known_statements import known_statements
from wakeline.queries.store.database import Database
from wakeline.queries.store.states import States
from wakeline.stream_app.extract.naming import Namer


def catalog_scanners(
    installation: Installation, addresses: Iterable[DatabaseAddress], namespace: str | None = None
) -> list[CatalogScanner]:
    settings, folder = installation.settings, installation.home / "catalog"

    def statements(given: str) -> set[str]:
        with closing(Database(installation.neo4j)) as database:
            return database.read(lambda tx: known_statements(States(tx), Namer(settings.rules).namespace(given)))

    return [CatalogScanner(address, namespace, settings.catalog, folder, statements) for address in addresses]


def watch_all(installation: Installation) -> None:
    """Watch the databases and the Superset that the settings name, until SIGTERM or Ctrl-C."""
    settings = installation.settings
    scanners = catalog_scanners(installation, map(parse_address, settings.catalog.urls))
    superset = (
        [SupersetScanner(settings.superset, installation.home / "catalog").follow] if settings.superset.url else []
    )
    watch.run(installation.kafka, scanners, superset)
