"""Walks lineage level by level with a visited set, so that diamonds and cycles cost nothing extra."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from wakeline.domain.impact.effects import overlaps
from wakeline.queries.lineage.as_of import Flow, Period
from wakeline.queries.store.database import cypher
from wakeline.schemas import ids
from wakeline.schemas.limits import WALK_NODES

_FEW = 50  # for a frontier this small, several levels are fetched at once
AHEAD = 4
ARROWS = {True: {"left": "-", "right": "->"}, False: {"left": "<-", "right": "-"}}

ColumnKey = tuple[str, str]
"""A dataset's id and a column's name; the name is empty where the whole dataset is meant."""


N = TypeVar("N", str, ColumnKey)

_EdgeRow = tuple[str, bool, str, bool]  # the far dataset, whether it is an alias, the job, whether it is current
_UseRow = tuple[str, bool, int | None]  # the job, whether it is current, when the job last changed
_ColumnEdgeRow = tuple[str, str, str, str, bool]  # the far node, its dataset, its name, the job, whether it is current


@dataclass(frozen=True, slots=True)
class Hop(Generic[N]):
    """One edge, in the direction of the walk. `far` is None for a job with nothing on its other side."""

    near: N
    far: N | None
    job: str
    current: bool
    alias: bool = False


@dataclass
class Walk(Generic[N]):
    depths: dict[N, int] = field(default_factory=dict)
    hops: list[Hop[N]] = field(default_factory=list)
    truncated: bool = False


class Walker:
    """The edges of `without_jobs` are passed over. A view's job is its derivation."""

    def __init__(self, period: Period, downstream: bool, without_jobs: Collection[str] = ()) -> None:
        self._without_jobs = without_jobs
        self._period = period
        self._downstream = downstream
        self._tables: dict[str, tuple[list[_EdgeRow], list[_UseRow]]] = {}

    def tables(self, starts: Iterable[str], depth: int | None = None, limit: int = WALK_NODES) -> Walk[str]:
        return self._walk(starts, self.table_hops, depth, limit)

    def columns(
        self, starts: Iterable[ColumnKey], depth: int | None = None, limit: int = WALK_NODES
    ) -> Walk[ColumnKey]:
        return self._walk(starts, self._column_hops, depth, limit)

    def _walk(
        self, starts: Iterable[N], hops_of: Callable[[list[N], int], list[Hop[N]]], depth: int | None, limit: int
    ) -> Walk[N]:
        walk = Walk(dict.fromkeys(starts, 0))
        frontier, level, waiting = list(walk.depths), 0, list[Hop[N]]()
        while frontier:
            left = AHEAD if depth is None else min(AHEAD, depth - level)
            hops = hops_of(frontier, left)
            waiting += [hop for hop in hops if not hop.alias]
            # An alias is at the same depth as its table, so all aliases are followed before any other edge.
            frontier = self._take(walk, [hop for hop in hops if hop.alias], level, limit)
            if not frontier:
                if level == depth:
                    walk.truncated |= any(hop.far is not None and hop.far not in walk.depths for hop in waiting)
                    break
                level += 1
                frontier, waiting = self._take(walk, waiting, level, limit), []
        return walk

    @staticmethod
    def _take(walk: Walk[N], hops: list[Hop[N]], level: int, limit: int) -> list[N]:
        fresh = []
        for hop in hops:
            if hop.far is not None and hop.far not in walk.depths:
                if len(walk.depths) > limit:
                    walk.truncated = True
                    continue
                walk.depths[hop.far] = level
                fresh.append(hop.far)
            walk.hops.append(hop)
        return fresh

    def table_hops(self, datasets: Collection[str], ahead: int = 0) -> list[Hop[str]]:
        """The edges in force from these datasets, in a fixed order."""
        period = self._period
        if missing := [dataset for dataset in datasets if dataset not in self._tables]:
            statement = table_statement(self._downstream, period.is_now, ahead if len(missing) <= _FEW else 0)
            rows = period.states.tx.value(statement, ids=missing)
            self._tables |= {dataset: (sorted(edges), sorted(uses)) for dataset, edges, uses in rows}
            changed_at = ((job, at) for _, _, uses in rows for job, _, at in uses if at is not None)
            period.prepare((flow for row in rows for flow in self._flows(*row)), changed_at)
        hops = []
        for near in datasets:
            edges, uses = self._tables.get(near, ((), ()))
            busy = set()
            for far, alias, job, current in edges:
                if (current or period.everything) if alias else period.has_flow(*self._flow(job, near, far), current):
                    hops.append(Hop(near, far, job, current, alias))
                    busy.add(job)
            for job, current, _ in uses:
                if job not in busy and period.has_use(job, near, current, self._downstream):
                    hops.append(Hop(near, None, job, current))
        return [hop for hop in hops if self._is_followed(hop, hop.near, hop.far or "")]

    def _column_hops(self, columns: Collection[ColumnKey], _ahead: int) -> list[Hop[ColumnKey]]:
        wanted: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
        for dataset, name in columns:
            if name:
                wanted[dataset][_top(name)].append(name)
        rows = [{"dataset": dataset, "tops": list(tops)} for dataset, tops in wanted.items()]
        period = self._period
        found = period.states.tx.value(column_statement(self._downstream, period.everything), rows=rows) if rows else []
        period.prepare(
            self._column_flow(holder, column, edge) for _, holder, _, column, edges in found for edge in edges
        )
        hops = []
        for dataset, holder, name, column, edges in sorted(found):
            for asked in wanted[dataset].get(_top(name), ()):
                if holder != dataset and name.lower() == asked.lower():
                    hops.append(Hop((dataset, asked), (holder, name), "", True, alias=True))
                elif overlaps(name, asked):
                    for edge in sorted(edges):
                        _, far_dataset, far_name, job, current = edge
                        if period.has_flow(*self._column_flow(holder, column, edge), current):
                            hops.append(Hop((dataset, asked), (far_dataset, far_name), job, current))
        if period.resolves:
            stored = {(hop.near, hop.far, hop.job) for hop in hops}
            hops += (hop for hop in self._hops_in_force(wanted) if (hop.near, hop.far, hop.job) not in stored)
        return [hop for hop in hops if self._is_followed(hop, hop.near[0], hop.far[0] if hop.far else "")]

    def _hops_in_force(self, wanted: Mapping[str, Mapping[str, list[str]]]) -> Iterator[Hop[ColumnKey]]:
        """The column edges of these datasets' jobs, by their runs. Some of the past are no edges of the graph."""
        for job in self._period.in_force(sorted({hop.job for hop in self.table_hops(wanted) if hop.job})):
            for into, edge in self._period.column_edges(job):
                ends = (edge.dataset, edge.column), (into, edge.target)
                (dataset, name), far = ends if self._downstream else ends[::-1]
                asked = wanted.get(dataset, {}).get(_top(name), ()) if far != (dataset, name) else ()
                yield from (Hop((dataset, column), far, job, False) for column in asked if overlaps(name, column))

    def _is_followed(self, hop: Hop[N], near: str, far: str) -> bool:
        return not self._without_jobs or hop.alias or self._flow(hop.job, near, far).job not in self._without_jobs

    def _column_flow(self, dataset: str, column: str, edge: _ColumnEdgeRow) -> Flow:
        far, far_dataset, _, job, _ = edge
        return self._flow(job, column, far, far_dataset if self._downstream else dataset)

    def _flows(self, near: str, edges: list[_EdgeRow], uses: list[_UseRow]) -> list[Flow]:
        flows = [self._flow(job, near, far) for far, alias, job, _ in edges if not alias]
        busy = {flow.job for flow in flows}
        return flows + [Flow(job, near, "") for job, *_ in uses if job not in busy]

    def _flow(self, job: str, near: str, far: str, dataset: str = "") -> Flow:
        source, target = (near, far) if self._downstream else (far, near)
        return Flow(job or ids.derivation_id(dataset or target), source, target)


def table_statement(downstream: bool, is_now: bool, ahead: int) -> str:
    only, use = "{current: true}" if is_now else "", "READS" if downstream else "WRITES"
    return cypher("queries/table_hops", ahead=ahead, only=only, use=use, **ARROWS[downstream])


def column_statement(downstream: bool, everything: bool) -> str:
    return cypher("queries/column_hops", only="" if everything else "{current: true}", **ARROWS[downstream])


def _top(column: str) -> str:
    return column.lower().partition(".")[0]
