"""What `check` says of a pull request, in the shape of its JSON. Other programs read it, so change no field."""

from __future__ import annotations

from msgspec import Struct

from wakeline.schemas.alerts import Verdict
from wakeline.schemas.changes import Severity


class FileVerdict(Verdict, frozen=True):
    """A table's verdict, and where its worst change is made."""

    file: str = ""
    line: int = 1


class Unchecked(Struct, frozen=True, order=True):
    """Something that could not be judged. If it names tables that something uses, the review is breaking."""

    file: str
    line: int
    reason: str
    tables: tuple[str, ...] = ()  # those tables

    def __str__(self) -> str:
        risk = f" It names {', '.join(self.tables)}, which is in use, so the check fails." if self.tables else ""
        return self.reason + risk


class TagFlow(Struct, frozen=True, order=True):
    """A column of a dbt model that a change takes tagged data to."""

    file: str
    model: str
    column: str
    tag: str
    source: str  # the model and column that it comes from

    def __str__(self) -> str:
        return f"{self.model}.{self.column} would hold {self.tag} data, from {self.source}"


class Review(Struct, frozen=True):
    """`severity` is the worst of the verdicts that are not muted, and at least `warning` with other findings."""

    severity: Severity
    verdicts: tuple[FileVerdict, ...]
    unchecked: tuple[Unchecked, ...]
    tags: tuple[TagFlow, ...] = ()


class DbtImport(Struct, frozen=True):
    """How many tables an import described, and how many exposures depend on them."""

    project: str
    tables: int
    exposures: int
