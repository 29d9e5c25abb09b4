"""Opens an installation's graph."""

from __future__ import annotations

from wakeline.installation import Installation
from wakeline.queries.database import Database
from wakeline.queries.graph import Graph


def open_graph(installation: Installation) -> Graph:
    advice = "" if installation.settings.neo4j.uri else "is wakeline running? `wakeline up` starts it"
    return Graph(Database(installation.neo4j, advice=advice), installation.settings.alerts.mutes)
