"""Finds where the present stretch of bad versions began, reading few of them. No I/O.

A plain bisection would be wrong: a key can break, be repaired and break again. But most commits can't repair one. An
append removes no duplicate, and a delete in a parent gives no orphan a home. Between two commits that might, once bad
is bad for good, so there bisection is sound.
"""

from __future__ import annotations

import heapq
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

Versions = tuple[int, ...]
"""One for each of the rule's tables; -1 before a table's log begins."""


class Step(NamedTuple):
    """What the search needs of a commit."""

    version: int
    at: int
    adds: bool
    removes: bool
    redefines: bool


class Era(NamedTuple):
    """A time in which the tables' rows stay the same."""

    table: int
    version: int
    """With `table`, the commit that began it."""
    may_repair: bool
    versions: Versions
    """Its last ones, since after OPTIMIZE and VACUUM only they can still be read."""


def eras_of(histories: Sequence[Sequence[Step]], same_table: bool = False) -> list[Era]:
    """Interleave a table's commits with its parent's, by time. With `same_table`, the one history is both."""

    def timed(table: int) -> Iterator[tuple[int, int, Step]]:
        # Merging keeps each table's own order, whatever its writers' clocks said. In a tie the parent goes first.
        return ((step.at, -table, step) for step in histories[table])

    eras: list[Era] = []
    versions = [-1] * len(histories)
    for _, negated, step in heapq.merge(*map(timed, range(len(histories)))):
        table = -negated
        unknown = step.redefines or step.version != versions[table] + 1
        versions[table] = step.version
        now = tuple(versions * 2 if same_table else versions)
        if eras and not (step.adds or step.removes or unknown):
            eras[-1] = eras[-1]._replace(versions=now)
        else:
            repairs = (step.removes and table == 0) or (step.adds and (table == 1 or same_table))
            eras.append(Era(table, step.version, repairs or unknown, now))
    return eras


def first_bad(eras: Sequence[Era], is_bad: Callable[[Versions], bool | None]) -> tuple[Era, bool]:
    """The era in which the violation of the last one began, and whether that is certain.

    `is_bad` answers None for versions that it can't or won't read.
    """
    verdict = cache(lambda index: is_bad(eras[index].versions))
    first = len(eras) - 1
    while first > 0:
        start = next((index for index in range(first - 1, 0, -1) if eras[index].may_repair), 0)
        if not verdict(start):
            # The commonest case, that it has only just broken, needs no bisection.
            if verdict(first - 1):
                first = bisect_left(range(first), True, start + 1, first - 1, key=lambda index: bool(verdict(index)))
            return eras[first], verdict(first - 1) is not None
        first = start
    return eras[0], True
