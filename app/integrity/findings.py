"""The records that describe what an integrity check found."""

from __future__ import annotations

from datetime import datetime
from typing import Literal

import msgspec

from wakeline.domain.plurals import plural
from wakeline.integrity.rules import Kind
from wakeline.schemas.alerts import Impact, Name


class Reference(msgspec.Struct, frozen=True):
    dataset: Name
    columns: tuple[str, ...]


class FirstBadCommit(msgspec.Struct, frozen=True):
    """The commit with which a violation began. For a foreign key it may be the parent's."""

    dataset: Name
    table_id: str
    version: int
    committed_at: datetime
    operation: str | None
    stamp: str | None
    exact: bool
    """False if earlier versions could not be checked, so that the violation may be older."""


class ResponsibleRun(msgspec.Struct, frozen=True):
    """The run that made that commit. `job` is None if the run is known only from the commit's stamp."""

    run_id: str
    job: Name | None = None
    method: str = "stamp"


class Finding(msgspec.Struct, frozen=True):
    """A rule that is violated, or that could not be checked. One that holds has no finding."""

    rule: Kind
    status: Literal["violated", "not_checked"]
    dataset: Name
    columns: tuple[str, ...]
    references: Reference | None = None
    table_id: str | None = None
    version: int | None = None  # the one checked
    count: int | None = None
    first_version: int | None = None
    origin: FirstBadCommit | None = None
    run: ResponsibleRun | None = None
    impact: Impact | None = None  # None if the graph was not asked, or doesn't know the table
    samples: tuple[tuple[str | None, ...], ...] = ()
    reason: str | None = None  # why it was not checked, or why its origin is not exact

    @property
    def summary(self) -> str:
        rule = f"{self.rule.replace('_', ' ')} ({', '.join(self.columns)})"
        if self.references:
            rule += f" to {self.references.dataset.name} ({', '.join(self.references.columns)})"
        if self.count is None:
            return f"{rule}: not checked"
        kind = {"not_null": "null", "foreign_key": "orphan"}.get(self.rule, "duplicate")
        summary = f"{rule}: {plural(self.count, f'{kind} row')}"
        if origin := self.origin:
            summary += f" since version {origin.version}"
            summary += "" if origin.dataset == self.dataset else f" of {origin.dataset.name}"
            summary += "" if origin.exact else " or before"
        return summary
