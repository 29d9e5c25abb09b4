"""Tracks the usual gap between a table's updates, and so tells a rerun from a new update."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeVar

from msgspec import Struct

from wakeline.schemas.times import DAY, SECOND

T = TypeVar("T")

WEEK = 7 * DAY


class Pace(Struct, array_like=True):
    first: int = 0
    last: int | None = None
    gaps: list[int] = []  # in seconds
    usual: int = 0

    def is_rerun(self, at: int) -> bool:
        return self.last is not None and len(self.gaps) >= 3 and at - self.last < self.usual // 5

    def is_known(self, at: int) -> bool:
        """Learning takes a week and seven updates."""
        return len(self.gaps) >= 6 and at - self.first >= WEEK

    def add(self, at: int) -> None:
        if self.last is None:
            self.first = at
        else:
            keep(self.gaps, max(at - self.last, 0) // SECOND, 60)
            self.usual = quantile(self.gaps, 0.5) * SECOND
        self.last = at


def keep(values: list[T], value: T, most: int) -> None:
    """Appends a value, and forgets the oldest."""
    values.append(value)
    del values[:-most]


def quantile(values: Sequence[int], share: float) -> int:
    return sorted(values)[int(share * len(values))]
