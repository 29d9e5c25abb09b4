"""Mutes mark planned changes, which are sent to no route and pass `check`."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from datetime import datetime, timezone
from fnmatch import fnmatchcase
from typing import Any

from wakeline.domain.names.patterns import matches
from wakeline.domain.names.spellings import pattern_spelling
from wakeline.schemas.alerts import JOB_KINDS, KINDS, Name
from wakeline.schemas.config import Section


class Mute(Section, frozen=True):
    dataset: str = ""
    column: str = ""
    until: Any = None  # a date, which is included, or a date and time; UTC unless it says
    reason: str = ""
    kind: str = ""  # of alert; every kind unless set
    job: str = ""  # in place of `dataset`

    def __post_init__(self) -> None:
        if bool(self.dataset) == bool(self.job):
            raise ValueError("a mute needs either a dataset or a job")
        if self.job and self.column:
            raise ValueError("a job has no columns to mute")
        if self.kind and self.kind not in (kinds := JOB_KINDS if self.job else KINDS):
            whose = "a job's alerts" if self.job else "alerts"
            raise ValueError(f"the kinds of {whose} are {', '.join(kinds)}, and not {self.kind!r}")
        self.is_in_force()

    @property
    def end(self) -> datetime | None:
        if self.until is None:
            return None
        text = str(self.until).replace("Z", "+00:00")
        end = datetime.fromisoformat(text if len(text) > 10 else f"{text}T23:59:59.999999")
        return end if end.tzinfo else end.replace(tzinfo=timezone.utc)

    def is_in_force(self) -> bool:
        return (end := self.end) is None or datetime.now(timezone.utc) <= end

    def covers(self, names: Collection[Name], kind: str | None = None, jobs: Collection[Name] = ()) -> bool:
        """Whether it applies to some of a table's alerts of this kind, or of any. The arguments are `muted_by`'s."""
        if kind and self.kind not in ("", kind):
            return False
        if self.job:
            return kind in (None, *JOB_KINDS) and any(fits([self.job], job) for job in jobs)
        return any(fits([self.dataset], name) for name in names)


def fits(patterns: Sequence[str], dataset: Name) -> bool:
    """Whether a pattern matches the dataset. As on the command line, the end of a name is enough."""
    spelled = {*patterns, *(pattern_spelling(dataset.namespace, pattern) for pattern in patterns)}
    return matches([form for p in sorted(spelled) for form in (p, f"*[./]{p}")], dataset.namespace, dataset.name)


def muted_by(
    mutes: Sequence[Mute], names: Collection[Name], kind: str = "schema_drift", jobs: Collection[Name] = ()
) -> Callable[[str | None], bool]:
    """Make a test of whether a column of the table with these names is muted or, given None, the table itself.

    `kind` is the alert's, and `jobs` are the job that it was seen by and that job's ancestors.
    """
    columns = [m.column.lower() for m in mutes if m.is_in_force() and m.covers(names, kind, jobs)]

    def muted(column: str | None) -> bool:
        return any(not c or (column and (c == column.lower() or fnmatchcase(column.lower(), c))) for c in columns)

    return muted
