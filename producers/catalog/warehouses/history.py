"""Makes a query log of a warehouse's history, which lists queries by their time and keeps no totals."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Iterable
from contextlib import AbstractContextManager

from xxhash import xxh3_64_hexdigest

from wakeline.domain.sql import strip_literals
from wakeline.producers.catalog.query_log import Calls, LoggedQuery, ShapeKey
from wakeline.schemas.times import DAY, HOUR

Executions = Callable[[int, int], Iterable[tuple[str, LoggedQuery, int]]]
"""The queries from one time until just before another, each with its client and how often it ran."""

_SLICE, _FURTHEST = 6 * HOUR, 7 * DAY


class HistoryLog:
    """A QueryLog. `delay` is how long a query may take to show in the history."""

    def __init__(
        self, executions: Executions, dialect: str, delay: int, explained: Callable[[], AbstractContextManager[None]]
    ) -> None:
        self._executions, self._dialect, self._delay, self._explained = executions, dialect, delay, explained
        self._queries: dict[ShapeKey, LoggedQuery] = {}

    def calls(self, after: int, until: int) -> Calls:
        """The first reading looks back for a day."""
        first, last = max(after or until - DAY, until - _FURTHEST) - self._delay, until - self._delay
        counts: Counter[ShapeKey] = Counter()
        with self._explained():
            for start in range(first, last, _SLICE):
                for client, query, count in self._executions(start, min(start + _SLICE, last)):
                    text = strip_literals(query.text, self._dialect)
                    key = client, xxh3_64_hexdigest(repr((text, query.path)).encode())
                    self._queries[key] = query._replace(text=text)
                    counts[key] += count
        was_away = after and after < until - _FURTHEST
        return Calls(
            counts, False, "it went unread for over a week, and only that week was made up" if was_away else ""
        )

    def queries(self, shapes: Collection[ShapeKey]) -> dict[ShapeKey, LoggedQuery]:
        return {key: self._queries[key] for key in shapes}
