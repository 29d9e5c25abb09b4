"""One installation: its home folder, its settings, and where its servers are."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from wakeline import disk
from wakeline.common.kafka import KafkaSettings
from wakeline.local_state import LOOPBACK, address, edit_state, read_state
from wakeline.queries.store.settings import Neo4jSettings
from wakeline.schemas.errors import UnreachableError, UsageError
from wakeline.settings.loader import Settings, load_settings

if TYPE_CHECKING:
    from wakeline.queries.graph import Graph
    from wakeline.queries.store.database import Database
    from wakeline.schemas.decisions import Decision

ROLES = ("stream", "graph-sink", "alert-sink", "api", "delta-watch", "forward", "catalog-watch")
"""The long-running processes of an installation. Their metrics ports are numbered in this order."""

# An isolated installation keeps these, since they only say where this machine gets Java and the servers.
_MACHINE_VARIABLES = {"WAKELINE_LOCAL__CACHE", "WAKELINE_LOCAL__JAVA", "WAKELINE_LOCAL__MAVEN_MIRROR"}


def find_home(home: str | os.PathLike[str] | None, environ: Mapping[str, str] = os.environ) -> Path:
    return Path(home or environ.get("WAKELINE_HOME") or "~/.wakeline").expanduser().absolute()


@dataclass(frozen=True)
class Installation:
    home: Path
    settings: Settings
    environ: Mapping[str, str] = field(default_factory=lambda: dict(os.environ), repr=False, compare=False)
    """The variables that the settings were read from, and that this installation's processes get."""

    @classmethod
    def open(cls, home: str | os.PathLike[str] | None = None, *, isolated: bool = False) -> Installation:
        """Read a home's settings.

        With `isolated`, the caller's WAKELINE_* variables are ignored, here and in the processes that it starts. Raises
        UsageError for a wrong setting.
        """
        environ = {
            name: value
            for name, value in os.environ.items()
            if not (isolated and name.startswith("WAKELINE_")) or name in _MACHINE_VARIABLES
        }
        folder = find_home(home, environ)
        return cls(folder, load_settings(folder / "wakeline.toml", environ), environ)

    @property
    def kafka(self) -> KafkaSettings:
        """The outside cluster if one is set, else this home's local broker."""
        kafka = self.settings.kafka
        if kafka.bootstrap_servers:
            return kafka
        local = self._local_address("kafka", "kafka.bootstrap_servers")
        return replace(kafka, bootstrap_servers=local, security_protocol="PLAINTEXT")

    @property
    def neo4j(self) -> Neo4jSettings:
        """The outside server if one is set, else this home's local one."""
        neo4j = self.settings.neo4j
        if neo4j.uri:
            return neo4j
        uri = "bolt://" + self._local_address("neo4j", "neo4j.uri")
        return replace(neo4j, uri=uri, user="neo4j", password=read_state(self.home).neo4j_password, database="neo4j")

    @property
    def roles(self) -> list[str]:
        """The roles that `up` starts."""
        idle = {"delta-watch": not self.settings.delta.watch, "forward": not self.settings.forward.targets}
        idle["catalog-watch"] = not (self.settings.catalog.urls or self.settings.superset.url)
        return [role for role in ROLES if not idle.get(role)]

    @property
    def http_port(self) -> int:
        """`http.port`, else a free one that this home then keeps."""
        if port := self.settings.http.port or read_state(self.home).ports.get("http"):
            return port
        try:
            with edit_state(self.home) as state:
                return state.port("http")
        except OSError as error:
            raise UsageError(f"{self.home} can't keep a port ({error.strerror}): set http.port") from None

    @property
    def http_url(self) -> str:
        host = self.settings.http.host
        return "http://" + address(LOOPBACK if host in ("0.0.0.0", "::") else host, self.http_port)

    def require_room(self) -> None:
        """Raises UnreachableError if events are kept on the home's disk, and that is full."""
        if not self.settings.kafka.bootstrap_servers:
            disk.require_room(self.home)

    def publish(self, events: Sequence[dict[str, Any]], wait_seconds: float | None) -> None:
        """Block until Kafka has the events and, given `wait_seconds`, until the graph has. Raises WakelineError."""
        from wakeline.producers.publish import publish_all

        publish_all(self.kafka, events, wait_seconds)

    def send_decisions(self, decisions: Sequence[Decision]) -> None:
        """Block until Kafka has them. Raises WakelineError."""
        from wakeline.common.decisions import send_decisions

        send_decisions(self.kafka, decisions)

    def _local_address(self, server: str, setting: str) -> str:
        if port := read_state(self.home).ports.get(server):
            return address(LOOPBACK, port)
        raise UnreachableError(f"{self.home} has never been started: run `wakeline up`, or set {setting}")


def open_graph(installation: Installation, database: Database | None = None) -> Graph:
    """Open the installation's graph. The imports are here because they need the `server` extra."""
    from wakeline.queries.graph import Graph
    from wakeline.queries.store.database import Database

    settings = installation.settings
    advice = "" if settings.neo4j.uri else "is wakeline running? `wakeline up` starts it"
    database = database or Database(installation.neo4j, advice=advice)
    return Graph(database, settings.alerts.mutes, installation.publish, installation.send_decisions, settings.monitors)
