"""Judges what a Delta commit wrote by its files' statistics: nulls, the scale of numbers, and repeated loads."""

from __future__ import annotations

import re
from statistics import median_low
from typing import Any, NamedTuple

from msgspec import Struct

from wakeline.domain.delta.operations import REWRITES, restored_version
from wakeline.domain.monitors.pace import keep
from wakeline.schemas.commits import MAGNITUDES_IN_TEN, Commit, FileStatistics

_LOADS, _FINGERPRINTS = 30, 100  # that are remembered
_LASTING = 4  # after so many, such loads are usual
_MOSTLY, _SELDOM = 50, 20  # percent
_FEW_ROWS = 5
_UNKNOWN = 2**62
_KEY = re.compile(r"(?:^|[_. ])(?i:id|key|sk|seq|no|number|offset|lsn)$|[a-z]I[dD]$")  # it may start anew anywhere
_NAMED = 5


class BadData(NamedTuple):
    rule: str
    summary: str  # a clause that has the commit as its subject
    columns: tuple[str, ...]
    details: dict[str, Any]


class ColumnHistory(Struct, array_like=True):
    old_nulls: int  # at most so many of the table's rows are null
    null_shares: list[int] = []  # in percent, for each of the last loads
    minimums: list[int | None] = []  # magnitudes
    maximums: list[int | None] = []
    least: int = _UNKNOWN  # of all its maximums so far
    moved: int = 0  # how many loads in a row had another scale


class Contents(Struct, array_like=True):
    """All that has been learned of a table's rows. Its size is bounded."""

    table_id: str
    first_version: int
    version: int
    rows: list[int] = []  # of the last loads
    columns: dict[str, ColumnHistory] = {}
    appends: dict[str, int] = {}  # the version of each that the table still holds, by its fingerprint
    ranges: list[str] = []  # of the last appends

    def take(self, commit: Commit, tolerance: float) -> list[BadData]:
        """Learn from the table's next commit. One that comes late is only judged."""
        measured, is_next = commit.statistics, commit.version > self.version
        if is_next:
            self._forget_removed(commit)
            self.version = commit.version
            if measured and not commit.files_removed and (repeat := self._repeat(commit.version, measured)):
                return [repeat]
        if measured is None:
            return []
        copied = _copied_rows(commit, measured)
        for name in (*measured.nulls, *measured.minimums, *measured.maximums):
            if name not in self.columns:
                self.columns[name] = ColumnHistory(_UNKNOWN if self.rows or self.first_version else 0)
        nulls = {name: seen for name in measured.nulls if (seen := self._nulls(name, measured, copied, tolerance))}
        moves = {name: steps for name in self.columns if (steps := self._move(name, commit, measured, tolerance))}
        if is_next:
            self._learn(measured, moves)
        return [*([_mostly_null(nulls, measured.rows - copied)] if nulls else []), *([_moved(moves)] if moves else [])]

    def _forget_removed(self, commit: Commit) -> None:
        """A load may come again once its rows are gone. A version that wasn't seen may have removed any."""
        is_after_gap = commit.version != self.version + 1
        if is_after_gap or (commit.data_changed and commit.files_removed):
            last = None if is_after_gap else restored_version(commit)
            self.appends = {load: at for load, at in self.appends.items() if last is not None and at <= last}

    def _repeat(self, version: int, measured: FileStatistics) -> BadData | None:
        earlier, appends, distinct = self.appends.get(measured.fingerprint), len(self.ranges), len(set(self.ranges))
        keep(self.ranges, measured.ranges, _LOADS)
        self.appends.setdefault(measured.fingerprint, version)
        if len(self.appends) > _FINGERPRINTS:
            del self.appends[next(iter(self.appends))]
        # A few rows are easily alike by chance, so they need more proof that this table's never are.
        if earlier is None or distinct < (2 if measured.rows >= _FEW_ROWS else _LOADS // 2) or distinct < 0.8 * appends:
            return None
        rows = "the rows" if measured.sampled else f"the {measured.rows:,} rows"
        summary = f"appended {rows} of version {earlier} again, though its appends usually differ"
        return BadData("repeated_load", summary, (), {"learned": False, "repeats_version": earlier})

    def _nulls(self, name: str, measured: FileStatistics, copied: int, tolerance: float) -> tuple[int, int] | None:
        """The nulls in the new rows and their usual share, if they are too many."""
        column = self.columns[name]
        nulls = min(measured.nulls[name] - min(copied, column.old_nulls), measured.rows - copied)
        if nulls < 3 or 100 * nulls <= _MOSTLY * (measured.rows - copied):
            return None
        loads = zip(column.null_shares[::-1], self.rows[::-1], strict=False)
        usual = [(share, rows) for share, rows in loads if share <= _MOSTLY]
        odd = len(column.null_shares) - len(usual)
        if not usual or odd >= _LASTING or odd > len(usual):
            return None
        rows = sum(rows for _, rows in usual)
        share = sum(share * rows for share, rows in usual) / rows
        by_chance = (share / 100 + 1 / rows) ** min(nulls, 20)
        is_seldom = share <= _SELDOM / 2 / tolerance and 100 * nulls >= 2 * max(usual)[0] * (measured.rows - copied)
        return (nulls, round(share)) if is_seldom and by_chance < 1e-3 else None

    def _move(self, name: str, commit: Commit, measured: FileStatistics, tolerance: float) -> int:
        """By how many magnitudes both ends of the column's range have moved, or 0."""
        column, now = self.columns[name], (measured.minimums.get(name), measured.maximums.get(name))
        loads = len(column.maximums)
        if now == (None, None) or loads < (1 if commit.operation == "UPDATE" else 3) or _KEY.search(name):
            return 0
        ends = []
        for value, past in zip(now, (column.minimums, column.maximums), strict=True):
            known = [each for each in past if each is not None]
            if value is not None and 2 * len(known) > loads:
                ends.append(_End(value - median_low(known), value - max(known), min(known) - value))
            elif len(known) == (loads if value is None else 0):
                return 0  # zero doesn't scale
        if not ends or not (steps := min((end.shift for end in ends), key=abs)):
            return 0
        lows = [low for low in column.minimums[-3:] if low is not None]
        if steps > 0 and len(lows) == 3 and lows[0] < lows[1] < lows[2]:  # it is growing fast
            return 0
        # A rewrite may be of the oldest rows, in which a growing number is small.
        if steps < 0 and commit.operation in REWRITES and (self.first_version or (now[1] or 0) > column.least - 2):
            return 0
        is_weak = (len(ends) == 1) + (measured.rows < _FEW_ROWS)  # then one odd value would look the same
        if is_weak and loads < 7 and commit.operation != "UPDATE":
            return 0
        margins = [end.above if steps > 0 else end.below for end in ends]
        is_far = abs(steps) >= (MAGNITUDES_IN_TEN + 2 * bool(is_weak)) * tolerance and max(margins) >= 2 + is_weak
        is_steady = any(abs(end.shift) > end.spread for end in ends)
        return steps if is_far and is_steady and min(margins) > 0 else 0

    def _learn(self, measured: FileStatistics, moves: dict[str, int]) -> None:
        keep(self.rows, measured.rows, _LOADS)
        for name, column in list(self.columns.items()):
            low, high = measured.minimums.get(name), measured.maximums.get(name)
            if (nulls := measured.nulls.get(name)) is not None:
                column.old_nulls = min(column.old_nulls + nulls, _UNKNOWN)
                keep(column.null_shares, -(-100 * nulls // measured.rows), _LOADS)
            elif low is None and high is None:  # it is gone, or no longer measured
                del self.columns[name]
            column.moved = column.moved + 1 if name in moves else 0
            if column.moved >= _LASTING:
                column.minimums, column.maximums, column.moved = [], [], 0
            if not column.moved and (low is not None or high is not None):
                keep(column.minimums, low, _LOADS)
                keep(column.maximums, high, _LOADS)
                column.least = min(column.least, _UNKNOWN if high is None else high)


class _End(NamedTuple):
    """Where one end of a range lies, in magnitudes, against the same end in earlier loads."""

    shift: int  # from their median
    above: int  # their greatest
    below: int  # their least

    @property
    def spread(self) -> int:
        return -self.above - self.below


def _copied_rows(commit: Commit, measured: FileStatistics) -> int:
    """At most so many of the measured rows were in the table already."""
    if not (commit.operation in REWRITES and commit.files_removed):
        return 0
    changed = 0 if measured.sampled else (commit.rows_inserted or 0) + (commit.rows_updated or 0)
    return max(measured.rows - changed, 0)


def _mostly_null(found: dict[str, tuple[int, int]], rows: int) -> BadData:
    (nulls, share), names = min(found.values()), tuple(found)
    seen = f"all {rows:,}" if nulls == rows else f"{nulls:,} of {rows:,}"
    usual = f"about {share}% are" if share else "almost none is"
    details = {name: {"nulls": count, "rows": rows, "expected_percent": each} for name, (count, each) in found.items()}
    summary = f"left {_listed(names)} null in {seen} new rows, where usually {usual}"
    return BadData("nulls", summary, names, {"learned": True, "columns": details})


def _moved(moves: dict[str, int]) -> BadData:
    def factor(steps: int) -> int:
        return (1, 2, 5)[abs(steps) % MAGNITUDES_IN_TEN] * int(10 ** min(abs(steps) // MAGNITUDES_IN_TEN, 18))

    clauses = [f"{'multiplied' if n > 0 else 'divided'} {name} by about {factor(n):,}" for name, n in moves.items()]
    details = {name: {"factor": factor(n) if n > 0 else 1 / factor(n)} for name, n in moves.items()}
    summary = f"{_listed(tuple(clauses))}, going by its range in earlier loads"
    return BadData("scale", summary, tuple(moves), {"learned": True, "columns": details})


def _listed(names: tuple[str, ...]) -> str:
    return ", ".join(names[:_NAMED]) + (f" and {len(names) - _NAMED:,} more" if len(names) > _NAMED else "")
