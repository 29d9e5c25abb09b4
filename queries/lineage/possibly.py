"""Finds the tables that some columns' data may reach, or come from, through jobs whose column lineage has gaps."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable

from wakeline.domain.impact.effects import overlaps
from wakeline.queries.lineage.as_of import JobLineage, Period
from wakeline.queries.lineage.walk import ColumnKey, Walk, Walker
from wakeline.queries.store.states import States
from wakeline.schemas import ids
from wakeline.schemas.limits import WALK_NODES


def possibly_linked(
    period: Period,
    columns: Iterable[ColumnKey],
    downstream: bool,
    depth: int | None = None,
    limit: int = WALK_NODES,
    also: Collection[str] = (),
) -> Walk[str]:
    """The tables beyond such a job, with all that lies beyond those, and beyond the tables in `also`."""
    walker, states = Walker(period, downstream), period.states
    named = [(dataset, column) for dataset, column in columns if column]
    aliases = states.alias_groups({dataset for dataset, _ in named})
    by_dataset = defaultdict(set)
    for dataset, column in named:
        for alias in aliases[dataset]:
            by_dataset[alias].add(column)
    steps = [
        (hop.job or ids.derivation_id(hop.far if downstream else hop.near), hop.near, hop.far)
        for hop in walker.table_hops(list(by_dataset))
        if hop.far and not hop.alias
    ]
    in_force, starts = period.in_force({job for job, _, _ in steps}), set(also)
    for job, near, far in steps:
        source, target = (near, far) if downstream else (far, near)
        if job in in_force and _has_gap(states, job, in_force[job], source, target, by_dataset[near], downstream):
            starts.add(far)
    return walker.tables(starts, depth, limit)


def _has_gap(
    states: States, job: str, lineage: JobLineage, source: str, target: str, columns: Collection[str], downstream: bool
) -> bool:
    facts = states.jobs[job].facts
    parent = states.jobs.get(facts.parent.value) if facts.is_statement and facts.parent else None
    if any(target in usage.writes for usage in states.usages_of(parent)):
        return False  # its parent has the SQL, and answers for it
    usages = [usage for usage in states.usages_of(states.jobs[job]) if source in usage.reads]
    doubted = [doubt.column for usage in usages for doubt in usage.doubts if doubt.dataset in ("", source)]
    if any(not downstream or not name or overlaps(name, column) for name in doubted for column in columns):
        return True
    if any(target in usage.writes for usage in usages):
        return False
    if usages and downstream:  # other code takes what the SQL selects
        needed = (need.column for usage in usages for need in usage.needs if need.dataset == source)
        return any(overlaps(name, column) for name in needed for column in columns)
    found = (states.lineage(output.lineage) for output in lineage.outputs if output.target == target)
    return not any(edge.dataset == source for each in found if each for edge in each.edges)
