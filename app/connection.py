"""Opens an installation's graph."""

from __future__ import annotations

from wakeline.installation import Installation
from wakeline.queries.database import Database
from wakeline.queries.graph import Graph


def open_graph(installation: Installation) -> Graph:
    return Graph(Database(installation.neo4j), installation.settings.alerts.mutes)
