"""What is remembered of a query log between readings, and the rules by which a shape of query comes to count."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator

from msgspec import Struct

from wakeline.producers.catalog.logs.uses import QueryUses
from wakeline.producers.catalog.query_log import Calls, ShapeKey

FORMAT = 1
_MOST_WAITING = 50_000  # shapes that have been seen once and have left the log


class Shape(Struct, array_like=True, gc=False):
    total: int  # as the log last had it
    seen_at: int  # the reading that first found it, or last found that its calls had risen
    calls: int = 0  # those since `since`; it counts once there are any
    since: int = 0
    uses: QueryUses | None = None


class Published(Struct, frozen=True):
    """What the graph has been told of a client."""

    content: str  # a hash
    parts: int
    since: int
    at: int


class LogState(Struct):
    began_at: int = 0
    read_at: int = 0
    shapes: dict[ShapeKey, Shape] = {}
    published: dict[str, Published] = {}
    problem: str | None = None
    reported_at: int = 0

    def take(self, calls: Calls, at: int) -> list[ShapeKey]:
        """Record a reading. Returns the shapes that have been called again since the last one."""
        risen = []
        for key, count in calls.counts.items():
            if (shape := self.shapes.get(key)) is None:
                is_repeated = self.read_at and count > 1
                shape = self.shapes[key] = Shape(0 if is_repeated else count, at)
                if not is_repeated:
                    continue
            if count != shape.total or not calls.are_totals:
                # A total that has fallen was reset, and has been called since.
                more = count - shape.total if calls.are_totals and count > shape.total else count
                shape.since = shape.since if shape.calls else self.read_at
                shape.total, shape.seen_at, shape.calls = count, at, shape.calls + more
                risen.append(key)
        absent = self.shapes.keys() - calls.counts.keys()
        for key in absent:
            self.shapes[key].total = 0
        waiting = [key for key in absent if not self.shapes[key].calls]
        if len(waiting) > _MOST_WAITING:
            for key in sorted(waiting, key=lambda key: self.shapes[key].seen_at)[:-_MOST_WAITING]:
                del self.shapes[key]
        self.began_at, self.read_at = self.began_at or at, at
        return risen

    def forget_quiet(self, before: int) -> bool:
        """End the shapes that were last seen before a time, and say whether any of them counted."""
        quiet = [(key, s) for key, s in self.shapes.items() if s.seen_at < before and (s.calls or not s.total)]
        for key, shape in quiet:
            if shape.total:
                self.shapes[key] = Shape(shape.total, shape.seen_at)
            else:
                del self.shapes[key]
        return any(shape.calls for _, shape in quiet)

    def counted(self) -> Iterator[tuple[str, Shape, QueryUses]]:
        return ((client, s, s.uses) for (client, _), s in self.shapes.items() if s.uses and s.uses.tables)

    def by_client(self, known: Collection[str]) -> dict[str, list[Shape]]:
        """The shapes that count, less those whose fingerprints are `known` to be some job's.

        Where several clients run a job's statement, it is the job's in the one that runs the least else.
        """
        found: dict[str, list[tuple[Shape, str]]] = defaultdict(list)
        callers: dict[str, set[str]] = defaultdict(set)
        for client, shape, uses in self.counted():
            found[client].append((shape, uses.fingerprint))
            callers[uses.fingerprint].add(client)
        share = {client: sum(mark in known for _, mark in its) / len(its) for client, its in found.items()}

        def is_a_jobs(client: str, mark: str) -> bool:
            return mark in known and all(share[client] > share[other] for other in callers[mark] - {client})

        own = {client: [s for s, mark in its if not is_a_jobs(client, mark)] for client, its in found.items()}
        return {client: shapes for client, shapes in own.items() if shapes}
