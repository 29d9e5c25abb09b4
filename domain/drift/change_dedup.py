"""Makes sure that each column's change is reported once, whichever source or alias sees it and in whatever order."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from wakeline.domain.drift.column_types import normal_type, relate
from wakeline.domain.drift.schema_history import SchemaTransition
from wakeline.schemas.changes import Change
from wakeline.schemas.observations import ReportedChange


def as_reported(change: Change, since: int, at: int) -> Iterator[ReportedChange]:
    """The records that stand for a change. A rename is the removal and addition that a source without ids sees."""
    column = (change.column or "").lower()
    if change.kind == "renamed":
        yield ReportedChange(at, since, f"has {column}", "removed")
        yield ReportedChange(at, since, f"has {(change.to or '').lower()}", "added")
    elif change.kind in ("added", "removed"):
        yield ReportedChange(at, since, f"has {column}", change.kind)
    elif change.kind == "retyped":
        yield ReportedChange(at, since, f"type {column}", normal_type(change.after or ""))
    elif change.kind == "constraint":
        yield ReportedChange(
            at, since, f"constraint {change.before or change.after}", "added" if change.after else "removed"
        )
    elif change.kind == "dropped":  # a table's return is not recorded, so each drop counts as a different change
        yield ReportedChange(at, since, "dropped", str(at))
    elif change.kind == "default":  # nor is a default's
        yield ReportedChange(at, since, f"default {column}", str(at))
    else:
        yield ReportedChange(at, since, f"{change.kind} {column}", change.after or "")


class ChangeDeduplicator:
    """Remembers the changes to one table that have been reported."""

    def __init__(self, reported: Iterable[ReportedChange] = ()) -> None:
        self._by_subject: dict[str, set[ReportedChange]] = defaultdict(set)
        self._remember(reported)

    @property
    def reported(self) -> list[ReportedChange]:
        return sorted(report for same_subject in self._by_subject.values() for report in same_subject)

    def take_unreported(self, steps: Sequence[tuple[Sequence[Change], int, int]]) -> list[tuple[Change, ...]]:
        """For each step of (changes, since, at), the changes that are new. From now on they count as reported."""
        taken: list[set[Change]] = [set() for _ in steps]
        # A change that looks like a repeat turns out to be new once its reversal is known, hence the second pass.
        for _ in range(2):
            for new, (changes, since, at) in zip(taken, steps, strict=True):
                new.update([c for c in changes if not self._was_reported(next(as_reported(c, since, at)))])
                self._remember(report for change in new for report in as_reported(change, since, at))
        return [tuple(change for change in step[0] if change in new) for new, step in zip(taken, steps, strict=True)]

    def unreported_transitions(self, transitions: Sequence[SchemaTransition]) -> list[SchemaTransition]:
        """The transitions that have new changes, each with only those."""
        new = self.take_unreported([(step.changes, step.since, step.seen.at) for step in transitions])
        return [step._replace(changes=list(changes)) for step, changes in zip(transitions, new, strict=True) if changes]

    def _remember(self, reported: Iterable[ReportedChange]) -> None:
        for report in reported:
            self._by_subject[report.subject].add(report)

    def _was_reported(self, report: ReportedChange) -> bool:
        kind, _, column = report.subject.partition(" ")
        same = [other for other in self._by_subject[report.subject] if _is_same(other, report)]
        if any(other.at == report.at or report.since < other.at < report.at for other in same):
            return True
        # A column can't be removed twice with no addition between, so an equal neighbour in time is the same change.
        # A column that was removed and added again has no earlier changes.
        known = self._by_subject[report.subject] | self._by_subject[f"has {column}"]
        in_order = sorted(known, key=lambda other: (other.at, other.what != "removed", other.subject, other.what))
        place = sum(other.at <= report.at for other in in_order)
        if any(other in same for other in in_order[max(0, place - 1) : place + 1]):
            return True
        # Another dialect's name for the new type will do, if both saw it change in the same period.
        return kind == "type" and any(
            other not in same
            and other.since < report.at
            and report.since < other.at
            and relate(other.what, report.what, "", same_dialect=False) == "same"
            for other in self._by_subject[report.subject]
        )


def _is_same(a: ReportedChange, b: ReportedChange) -> bool:
    return (
        relate(a.what, b.what, "", same_dialect=True) == "same" if a.subject.startswith("type ") else a.what == b.what
    )
