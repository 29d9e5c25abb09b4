"""What the queries return. As JSON, these are what the commands print."""

from __future__ import annotations

from collections.abc import Mapping
from datetime import datetime
from typing import Any

from msgspec import Struct

from wakeline.schemas.alerts import ColumnName, Exposure, Name, SchemaChange, SeenBy
from wakeline.schemas.incidents import Incident


class Table(Struct, frozen=True):
    rows: list[dict[str, Any]]
    truncated: bool


class Node(Struct, frozen=True, omit_defaults=True):
    """A dataset or one of its columns."""

    namespace: str
    name: str
    column: str | None = None

    @classmethod
    def of(cls, dataset: Name, column: str = "") -> Node:
        return cls(dataset.namespace, dataset.name, column or None)

    def __str__(self) -> str:
        return f"{self.name}.{self.column}" if self.column else self.name


class Edge(Struct, frozen=True):
    """Data flows from `source` to `target`. An alias edge joins two names of one table; a job that only reads has no
    target, and one that only writes has no source.
    """

    source: Node | None
    target: Node | None
    job: Name | None
    current: bool
    alias: bool = False


class Lineage(Struct, frozen=True):
    """What a walk reached, without its start. A column's data may also be in the tables of `possibly`."""

    start: Node
    datasets: list[Name]
    jobs: list[Name]
    columns: list[ColumnName]
    truncated: bool
    edges: list[Edge]
    possibly: list[Name] = []


class Run(Struct, frozen=True):
    job: Name
    run_id: str
    state: str
    started_at: datetime | None
    ended_at: datetime | None
    error: str | None
    log_url: str | None

    @classmethod
    def of(cls, row: Mapping[str, Any]) -> Run:
        """From a Run node's properties, with its job's `namespace` and `name`."""
        started_at, ended_at = (
            time.to_native() if (time := row.get(key)) else None for key in ("started_at", "ended_at")
        )
        job = Name(row["namespace"], row["name"])
        return cls(job, row["run_id"], row["state"], started_at, ended_at, row.get("error"), row.get("log_url"))


class Job(Struct, frozen=True):
    namespace: str
    name: str
    owners: list[str]
    retired: bool
    last_run: Run | None


class Match(Struct, frozen=True):
    kind: str  # dataset, job or column
    namespace: str
    name: str
    column: str | None
    gone: bool = False  # it has been dropped, or retired


class Field(Struct, frozen=True):
    name: str
    type: str


class SchemaStep(Struct, frozen=True):
    at: datetime
    changes: list[SchemaChange]
    seen_by: SeenBy


class TableVersion(Struct, frozen=True):
    version: int
    table_id: str
    committed_at: datetime
    operation: str | None
    data_changed: bool
    rows_inserted: int | None
    rows_updated: int | None
    rows_deleted: int | None
    changes: list[SchemaChange]
    run: Run | None
    method: str | None
    notes: list[str]
    readers: list[Run] | None  # None unless asked for


class History(Struct, frozen=True):
    """Oldest first. `uncommitted` holds the runs that claimed a write for which the Delta log has no commit."""

    dataset: Name
    columns: list[Field]
    steps: list[SchemaStep]
    commits: list[TableVersion]
    uncommitted: list[Run]
    truncated: bool


class Cause(Struct, frozen=True):
    """Something that could explain a bad or late table, `distance` steps upstream of it."""

    kind: str  # schema_change, finding, failure, stalled, quality, commit or uncommitted
    dataset: Name
    distance: int
    at: datetime
    summary: str
    evidence: str
    run: Run | None = None


class LineageChanges(Struct, frozen=True):
    added: list[Edge]
    removed: list[Edge]


class BacktestFinding(Struct, frozen=True):
    monitor: str  # freshness, volume or quality
    at: datetime  # when it would have spoken
    update_at: datetime  # the update that it judged, or the last one before the silence
    summary: str
    learned: bool  # False for a fact: a missed declared schedule, an empty load or a repeated one


class Backtest(Struct, frozen=True):
    """With no `counted` updates, the table's volume is not measured."""

    findings: tuple[BacktestFinding, ...]
    updates: int
    counted: int
    complete: bool  # False if only the latest updates were read
    with_statistics: int = 0  # how many are Delta commits that have them. With none, its quality is not measured.


class ColumnTag(Struct, frozen=True):
    tag: str
    sources: tuple[str, ...]  # who gave it: producers, `dbt import` or `tags add`
    inherited_from: ColumnName | None  # the nearest column upstream that was given it, unless this one was


class TaggedColumn(Struct, frozen=True):
    namespace: str
    name: str
    column: str
    sources: tuple[str, ...]
    path: tuple[ColumnName, ...]  # from the column that was tagged to this one; of a long one, the first and last
    steps: int


class TagTrace(Struct, frozen=True):
    """Where a tag's data goes. `possibly` has the tables that it may reach where no column lineage says."""

    tag: str
    columns: tuple[TaggedColumn, ...]
    possibly: tuple[Name, ...]
    truncated: bool


class ColumnSummary(Struct, frozen=True):
    name: str
    type: str | None
    description: str | None
    tags: tuple[ColumnTag, ...]


class JobOwners(Struct, frozen=True):
    namespace: str
    name: str
    owners: tuple[str, ...]


class FailingCheck(Struct, frozen=True):
    name: str
    column: str | None
    run: Run


class TableSummary(Struct, frozen=True, tag_field="kind", tag="dataset"):
    namespace: str
    name: str
    aliases: tuple[Name, ...]
    dropped: bool
    owners: tuple[str, ...]  # its own, or else its writers'
    description: str | None
    tags: tuple[str, ...]
    columns: tuple[ColumnSummary, ...]
    writers: tuple[JobOwners, ...]
    readers: tuple[JobOwners, ...]
    exposures: tuple[Exposure, ...]
    last_update: datetime | None
    rows: int | None  # that the last update wrote, if they were counted
    failing_checks: tuple[FailingCheck, ...]
    incidents: tuple[Incident, ...]  # those that are not resolved


class JobSummary(Struct, frozen=True, tag_field="kind", tag="job"):
    namespace: str
    name: str
    retired: bool
    owners: tuple[str, ...]
    description: str | None
    tags: tuple[str, ...]
    source_url: str | None
    parent: Name | None
    reads: tuple[Name, ...]  # with those of the jobs under it
    writes: tuple[Name, ...]
    sql_problems: tuple[str, ...]
    latest_runs: tuple[Run, ...]
    incidents: tuple[Incident, ...]  # those that wait for it to succeed
