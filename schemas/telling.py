"""Tell each column's change once, whichever source or alias sees it, in whatever order."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator

import msgspec

from wakeline.schemas.diff import Change
from wakeline.schemas.types import family_of


class Told(msgspec.Struct, frozen=True, order=True):
    """Something that happened to a column after `since` and by `at`, and that has been told."""

    at: int
    since: int
    subject: str
    what: str


def marks(change: Change, since: int, at: int) -> Iterator[Told]:
    """A rename is marked as the removal and addition that a source without column ids sees."""
    column = (change.column or "").lower()
    if change.kind == "renamed":
        yield Told(at, since, f"has {column}", "removed")
        yield Told(at, since, f"has {(change.to or '').lower()}", "added")
    elif change.kind in ("added", "removed"):
        yield Told(at, since, f"has {column}", change.kind)
    elif change.kind == "retyped":
        yield Told(at, since, f"type {column}", family_of(change.after or ""))
    elif change.kind == "constraint":
        yield Told(at, since, f"constraint {change.before or change.after}", "added" if change.after else "removed")
    else:
        yield Told(at, since, f"{change.kind} {column}", change.after or "")


class Teller:
    def __init__(self, told: Iterable[Told] = ()) -> None:
        self._by_subject: dict[str, set[Told]] = defaultdict(set)
        self._remember(told)

    @property
    def told(self) -> list[Told]:
        return sorted(mark for same_subject in self._by_subject.values() for mark in same_subject)

    def untold(self, changes: Iterable[Change], since: int, at: int) -> list[Change]:
        """Those of one step's changes that are news. From now on they count as told."""
        news = [change for change in changes if not self._was_told(next(marks(change, since, at)))]
        self._remember(mark for change in news for mark in marks(change, since, at))
        return news

    def _remember(self, told: Iterable[Told]) -> None:
        for mark in told:
            self._by_subject[mark.subject].add(mark)

    def _was_told(self, mark: Told) -> bool:
        known = sorted(self._by_subject[mark.subject])
        # A column can't be removed twice with no addition between, so an equal neighbour in time is the same change.
        before = [other for other in known if other.at <= mark.at]
        neighbours = before[-1:] + known[len(before) :][:1]
        overlapping = [other for other in known if other.at == mark.at or mark.since < other.at < mark.at]
        return any(other.what == mark.what for other in neighbours + overlapping)
