"""An alert, in the shape of its JSON. Other programs read these records, so add fields and change none."""

from __future__ import annotations

from datetime import datetime
from typing import Any, Literal

from msgspec import UNSET, Struct, UnsetType

from wakeline.schemas.changes import Change, Severity
from wakeline.schemas.ids import dataset_id

JOB_KINDS = ("failure", "freshness", "volume")
"""The kinds of alert that are about a job's work, so that muting the job mutes them."""
KINDS = ("schema_drift", "quality", "integrity", *JOB_KINDS)


class Name(Struct, frozen=True, order=True):
    """A dataset or a job."""

    namespace: str
    name: str


def id_of(dataset: Name) -> str:
    return dataset_id(dataset.namespace, dataset.name)


class ColumnName(Struct, frozen=True, order=True):
    namespace: str
    name: str
    column: str


Effect = Literal["fails", "unknown", "stale", "changes"]
EFFECTS: tuple[Effect, ...] = ("fails", "unknown", "stale", "changes")
"""The worst first."""


class AffectedJob(Struct, frozen=True, omit_defaults=True):
    namespace: str
    name: str
    owners: tuple[str, ...]
    source_url: str | None = None
    effect: Effect | None = None  # None only in an alert that the first release stored
    reason: str = ""
    test: bool = False  # it only tests tables, so it never makes a change breaking
    task: str = ""  # the Airflow task that starts it, for an inner job such as Spark's
    type: str = ""  # `client` or `chart`, for a reader that no scheduler runs
    activity: str = ""  # how often and how lately a query log has seen it


class Exposure(Struct, frozen=True, omit_defaults=True):
    """A dashboard or other declared user of a table."""

    name: str
    type: str
    url: str | None
    owners: tuple[str, ...]
    charts: tuple[str, ...] = ()  # those of its charts that are affected, by the names of their jobs


class UnseenJob(Struct, frozen=True):
    namespace: str
    name: str
    owners: tuple[str, ...]


class Unseen(Struct, frozen=True):
    """The current jobs that run code and report no dataset, so that nothing can tie them to a change."""

    total: int = 0
    jobs: tuple[UnseenJob, ...] = ()  # the first, by name


class Impact(Struct, frozen=True):
    """What a change reaches. `possibly` is downstream of jobs whose use of the columns isn't known."""

    complete: bool = True
    columns: tuple[ColumnName, ...] = ()
    datasets: tuple[Name, ...] = ()
    possibly: tuple[Name, ...] = ()
    jobs: tuple[AffectedJob, ...] = ()
    exposures: tuple[Exposure, ...] = ()
    note: str | UnsetType = UNSET  # why it is not complete, or what else to know of it
    totals: dict[str, int] | UnsetType = UNSET  # each list's true length, if the lists were cut
    unseen: Unseen = Unseen()


class SchemaChange(Struct, frozen=True, omit_defaults=True, kw_only=True):
    kind: str
    column: str | None = None
    before: str | None
    after: str | None
    to: str | None = None
    muted: bool = False

    @classmethod
    def of(cls, change: Change, muted: bool = False) -> SchemaChange:
        return cls(
            kind=change.kind, column=change.column, before=change.before, after=change.after, to=change.to, muted=muted
        )

    def __str__(self) -> str:
        before, after = self.before or "none", self.after or "none"
        return {
            "added": f"{self.column} added" + (f" ({after})" if self.after else ""),
            "removed": f"{self.column} removed",
            "renamed": f"{self.column} renamed to {self.to}",
            "retyped": f"{self.column} changed from {before} to {after}",
            "nullability": f"{self.column} is now {after}",
            "default": f"{self.column} no longer has a default",
            "dropped": f"table renamed to {self.to}" if self.to else "table dropped",
            "replaced": "table replaced",
            "partitioning": f"partitioning changed from {before} to {after}",
            "constraint": f"constraint added ({after})" if self.after else f"constraint removed ({before})",
        }.get(self.kind, self.kind)


class SeenBy(Struct, frozen=True):
    source: str
    job: Name | None
    run_id: str | None
    version: int | None
    task: str | UnsetType = UNSET  # the Airflow task that started the job


class Verdict(Struct, frozen=True):
    """What a set of changes would do. `muted` means that every one of them is muted."""

    dataset: Name
    severity: Severity
    changes: tuple[SchemaChange, ...]
    impact: Impact
    muted: bool = False


class Alert(Struct, frozen=True):
    id: str
    kind: str
    severity: Severity
    at: datetime
    dataset: Name
    changes: tuple[SchemaChange, ...]
    seen_by: SeenBy
    impact: Impact
    summary: str = ""
    owners: tuple[str, ...] = ()  # of the dataset, and of the jobs that are affected
    muted: bool = False
    rule: str | UnsetType = UNSET
    details: dict[str, Any] | UnsetType = UNSET
    incident: str = ""  # empty only where the first release wrote it
    # The table's other names and, for a failure, those of the other tables that the job writes.
    other_datasets: tuple[Name, ...] | UnsetType = UNSET

    @property
    def learned(self) -> bool:
        """Whether it is a judgement by a table's past, and not a fact."""
        return bool(self.details and self.details.get("learned"))
