"""One installation: its home folder, its settings, and where its servers are."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path

from wakeline.common.kafka import KafkaSettings
from wakeline.queries.settings import Neo4jSettings
from wakeline.settings import Settings, load_settings


@dataclass(frozen=True)
class Installation:
    home: Path
    settings: Settings

    @classmethod
    def open(cls, home: str | os.PathLike[str] | None = None) -> Installation:
        folder = Path(home or os.environ.get("WAKELINE_HOME") or "~/.wakeline").expanduser().absolute()
        return cls(folder, load_settings(folder / "wakeline.toml", os.environ))

    @property
    def kafka(self) -> KafkaSettings:
        return self.settings.kafka

    @property
    def neo4j(self) -> Neo4jSettings:
        return self.settings.neo4j
