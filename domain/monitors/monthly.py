"""Learns the loads that are far off the usual size at one point of every month. All times here are local."""

from __future__ import annotations

from calendar import monthrange
from datetime import date

from msgspec import Struct

from wakeline.schemas.times import DAY, to_datetime

_MEMORY_DAYS = 100
_ALIKE = 531  # 1.7 times


class MonthlyLoads(Struct, array_like=True):
    odd: list[tuple[int, int]] = []  # each day that had such a load, and how far off its first one was

    def take(self, at: int, error: int) -> bool:
        """Records an odd load, and says whether two of the last three months had its like."""
        today = at // DAY
        self.odd = [(day, size) for day, size in self.odd if day > today - _MEMORY_DAYS]
        alike = [_places(day) for day, size in self.odd if day < today - 20 and abs(size - error) < _ALIKE]
        if not self.odd or self.odd[-1][0] < today:
            self.odd.append((today, error))
        return any(sum(place in places for places in alike) >= 2 for place in _places(today))


def _places(day: int) -> set[tuple[str, int]]:
    """Which day of its month it is, and which working day, counted from either end."""
    when = to_datetime(day * DAY).date()
    days = [date(when.year, when.month, n + 1) for n in range(monthrange(when.year, when.month)[1])]
    kinds = {"day": days, "working day": [other for other in days if other.weekday() < 5]}
    return {
        (kind, among.index(when) - back) for kind, among in kinds.items() if when in among for back in (0, len(among))
    }
