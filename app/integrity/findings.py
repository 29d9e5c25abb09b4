"""What a check found."""

from __future__ import annotations

from datetime import datetime
from typing import Literal

import msgspec

from wakeline.integrity.rules import Kind


class Dataset(msgspec.Struct, frozen=True):
    namespace: str
    name: str


class Reference(msgspec.Struct, frozen=True):
    dataset: Dataset
    columns: tuple[str, ...]


class Origin(msgspec.Struct, frozen=True):
    """The commit with which a violation began. For a foreign key it may be the parent's."""

    dataset: Dataset
    table_id: str
    version: int
    committed_at: datetime
    operation: str | None
    stamp: str | None
    exact: bool
    """False if earlier versions could not be checked, so that the violation may be older."""


class Finding(msgspec.Struct, frozen=True):
    """A rule that is violated, or that could not be checked. One that holds has no finding."""

    rule: Kind
    status: Literal["violated", "not_checked"]
    dataset: Dataset
    columns: tuple[str, ...]
    references: Reference | None = None
    table_id: str | None = None
    version: int | None = None  # the one checked
    count: int | None = None
    first_version: int | None = None
    origin: Origin | None = None
    samples: tuple[tuple[str | None, ...], ...] = ()
    reason: str | None = None  # why it was not checked, or why its origin is not exact

    @property
    def title(self) -> str:
        title = f"{self.rule.replace('_', ' ')} ({', '.join(self.columns)})"
        if self.references:
            title += f" to {self.references.dataset.name} ({', '.join(self.references.columns)})"
        return title
