"""Learns how many rows a table's loads have, and says when one is far off. All times here are local.

A size is a thousand times the logarithm of the rows, so that errors are ratios and the state is small integers.
"""

from __future__ import annotations

from bisect import bisect_left
from math import exp, log, sqrt

from msgspec import Struct, field

from wakeline.domain.monitors.empty import EmptyLoads
from wakeline.domain.monitors.monthly import MonthlyLoads
from wakeline.domain.monitors.pace import WEEK, Pace, keep, quantile
from wakeline.domain.monitors.schedule import MINUTE
from wakeline.domain.monitors.settings import Tuning
from wakeline.schemas.times import DAY, HOUR

_LEAST_ERROR = 531  # 1.7 times
_LEAST_ERROR_IF_STEADY = 182  # 1.2 times
_STEADY = 30  # 3%
_NEARLY_EMPTY = 4605  # a hundredth
_FEW_ROWS = 10
_LASTING = 5  # this many odd loads in a row are the new level
_PROVEN = 6  # a way of guessing is trusted after this many tries
_SEASONS = 3
_SPACING = 25 * MINUTE  # of the loads that are remembered for the seasons
_MOST_LOADS = 1000


class Volume(Struct, array_like=True):
    pace: Pace = field(default_factory=Pace)
    empty: EmptyLoads = field(default_factory=EmptyLoads)
    recent: list[int] = []  # the sizes of the last good loads
    odd: list[int] = []  # and of the odd ones since then
    minutes: list[int] = []  # of earlier loads
    sizes: list[int] = []
    rises: list[int] = []  # how far each was above the level of its time
    offsets: list[list[int]] = field(default_factory=lambda: [[] for _ in range(_SEASONS)])  # from each season
    errors: list[list[int]] = field(default_factory=lambda: [[] for _ in range(3 + 3 * _SEASONS)])  # of each guess
    monthly: MonthlyLoads = field(default_factory=MonthlyLoads)

    def take(self, at: int, rows: int, tuning: Tuning, catches_up: bool = False) -> int | None:
        """Learns from a load. If it is a fault, returns the rows that were expected.

        A load that `catches_up` after a silence may have the rows of all that were missed.
        """
        if self.pace.is_rerun(at):
            # A rerun may find nothing new to load, unless every load is a full copy.
            full = not rows and len(self.recent) >= 3 and max(self.recent[-3:]) - min(self.recent[-3:]) < _STEADY
            return _rows(self.recent[-1]) if full and not self.empty.hours else None
        expected = None
        if not tuning.has_holiday(at, at):
            expected = self._take_rows(at, rows, tuning.tolerance) if rows else self._take_empty(at)
        if (
            expected
            and catches_up
            and expected < rows <= 2 * expected * (at - (self.pace.last or at)) / max(self.pace.usual, 1)
        ):
            expected = None
        self.pace.add(at)
        return expected

    def band(self, at: int, tolerance: float) -> tuple[int, int] | None:
        """The fewest and most rows that a load is expected to have. One outside them may still be excused."""
        if not self._has_learned(at):
            return None
        level = _median(self.recent)
        error, expected = min(self._proven(self._guesses(level, self._seasons(at, level))))
        limit = round(self._limit(error, tolerance))
        return _rows(expected - limit), _rows(expected + limit)

    def _take_empty(self, at: int) -> int | None:
        if self.empty.take(at, self.pace) or not self.recent:
            return None
        usual = [self.sizes[i] for i in self._earlier(at, DAY, 5)]
        expected = _rows(_median(usual or self.recent))
        by_chance = expected < _FEW_ROWS and (len(self.recent) < 3 or len(set(self.recent)) > 1)
        return None if by_chance else expected

    def _take_rows(self, at: int, rows: int, tolerance: float) -> int | None:
        size = round(1000 * log(rows))
        level = _median(self.recent) if self.recent else size
        seasons = self._seasons(at, level)
        guesses = self._guesses(level, seasons)
        expected = self._judge(at, size, guesses, tolerance)
        self.empty.streak = 0
        if expected is None or not self.odd:  # a fault counts once, so only frequent ones widen the limits
            for errors, guess in zip(self.errors, guesses, strict=True):
                if guess is not None:
                    keep(errors, abs(size - guess), 60)
        if expected is None:
            self.odd.clear()
            keep(self.recent, size, 7)
        else:
            self.odd.append(size)
        if len(self.odd) >= _LASTING:
            self.recent, self.odd, self.offsets = self.odd, [], [[] for _ in range(_SEASONS)]
        if not self.odd:
            for offsets, usual in zip(self.offsets, seasons, strict=True):
                if usual is not None:
                    keep(offsets, size - usual, 5)
        self._remember(at, size, level)
        return None if expected is None or self.monthly.take(at, size - expected) else _rows(expected)

    def _remember(self, at: int, size: int, level: int) -> None:
        """Odd loads too: a median passes over one, and learns from those that come back every week."""
        if not self.minutes or at - self.minutes[-1] * MINUTE >= _SPACING:
            self.minutes.append(at // MINUTE)
            self.sizes.append(size)
            self.rises.append(size - level)
            old = max(bisect_left(self.minutes, (at - 8 * WEEK - DAY) // MINUTE), len(self.minutes) - _MOST_LOADS)
            del self.minutes[:old], self.sizes[:old], self.rises[:old]

    def _seasons(self, at: int, level: int) -> list[int | None]:
        """The size at this time of day, that at this time of the week, and today's level with the week's usual rise."""
        days, weeks = self._earlier(at, DAY, 5), self._earlier(at, WEEK, 8)
        return [
            _median([self.sizes[i] for i in days]) if days else None,
            _median([self.sizes[i] for i in weeks[:4]]) if weeks else None,
            level + _median([self.rises[i] for i in weeks]) if weeks else None,
        ]

    def _guesses(self, level: int, seasons: list[int | None]) -> list[int | None]:
        """The recent loads, and each season both alone and moved by how far off it has lately been."""
        recent = self.recent
        guesses: list[int | None] = [recent[-1], _median(recent[-3:]), level] if recent else [None] * 3
        for usual, offsets in zip(seasons, self.offsets, strict=True):
            if usual is None or not offsets:
                guesses += usual, None, None
            else:
                guesses += usual, usual + offsets[-1] * 2 // 3, usual + _median(offsets)
        return guesses

    def _judge(self, at: int, size: int, guesses: list[int | None], tolerance: float) -> int | None:
        """The expected size, if this one is too far from it."""
        if not self._has_learned(at):
            nearly_empty = len(self.recent) >= 3 and size < min(self.recent) - _NEARLY_EMPTY
            return _median(self.recent) if nearly_empty else None
        tried = self._proven(guesses)
        error, expected = min(tried)
        limit = self._limit(error, tolerance)
        if abs(size - expected) <= limit:
            return None
        if abs(_rows(size) - _rows(expected)) <= 4 * sqrt(_rows(max(size, expected))):
            return None  # small counts vary this much by chance
        others = [guess for other, guess in tried if other <= 1.5 * error]
        if len(self.errors[-1]) < _PROVEN:  # the week's pattern gets the benefit of the doubt
            others += [guess for guess in guesses[-6:] if guess is not None]
        if self._is_frequent():  # the clocks may have changed
            near = (self._earlier(at + shift, WEEK, 4) for shift in (-HOUR, HOUR))
            others += [_median([self.sizes[i] for i in weeks]) for weeks in near if weeks]
        return None if any(abs(size - guess) <= 0.75 * limit for guess in others) else expected

    def _has_learned(self, at: int) -> bool:
        return self.pace.is_known(at) and len(self.errors[0]) >= _PROVEN

    def _is_frequent(self) -> bool:
        return self.pace.usual <= 2 * HOUR

    def _proven(self, guesses: list[int | None]) -> list[tuple[int, int]]:
        """The guesses that are trusted, each after its usual error."""
        return [
            (quantile(errors, 0.8), guess)
            for errors, guess in zip(self.errors, guesses, strict=True)
            if guess is not None and len(errors) >= _PROVEN
        ]

    def _limit(self, error: int, tolerance: float) -> float:
        """How far off a size may be. A frequent load has many more chances to be odd."""
        least = _LEAST_ERROR_IF_STEADY if error < _STEADY else _LEAST_ERROR
        return tolerance * max((2.5 if self._is_frequent() else 2) * error, least)

    def _earlier(self, at: int, cycle: int, count: int) -> list[int]:
        """The indexes of the loads at this point of the last few days or weeks, newest first."""
        minutes, now, step = self.minutes, at // MINUTE, cycle // MINUTE
        if not minutes:
            return []
        found, reach = [], min(max(self.pace.usual // 2, _SPACING), DAY // 2) // MINUTE
        for then in range(now - step, max(now - count * step, minutes[0] - reach) - 1, -step):
            i = bisect_left(minutes, then)
            if i and (i == len(minutes) or then - minutes[i - 1] < minutes[i] - then):
                i -= 1
            if abs(minutes[i] - then) <= reach:
                found.append(i)
        return found


def _median(values: list[int]) -> int:
    ordered, middle = sorted(values), len(values) // 2
    return (ordered[middle] + ordered[~middle]) // 2


def _rows(size: int) -> int:
    return round(exp(size / 1000))
