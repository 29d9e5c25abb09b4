"""What the queries return. As JSON, these are what the commands print."""

from __future__ import annotations

from datetime import datetime
from typing import Any

from msgspec import Struct

from wakeline.schemas.alerts import ColumnName, Name


class Table(Struct, frozen=True):
    rows: list[dict[str, Any]]
    truncated: bool


class Edge(Struct, frozen=True):
    """Data flows from `source` to `target`. An alias edge joins two names of one table; a job that only reads has no
    target, and one that only writes has no source.
    """

    source: Name | ColumnName | None
    target: Name | ColumnName | None
    job: Name | None
    current: bool
    alias: bool = False


class Lineage(Struct, frozen=True):
    """What a walk reached, without its start."""

    start: Name | ColumnName
    datasets: list[Name]
    jobs: list[Name]
    columns: list[ColumnName]
    truncated: bool
    edges: list[Edge]


class Run(Struct, frozen=True):
    job: Name
    run_id: str
    state: str
    started_at: datetime | None
    ended_at: datetime | None
    error: str | None
    log_url: str | None
