"""Finds the views on a table, and says when the database would refuse a change because of them."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from typing import TypeVar

from msgspec.structs import replace

from wakeline.domain.impact.effects import overlaps
from wakeline.domain.sql import dialect_of
from wakeline.domain.sql.dialects import Dialect, rules_of
from wakeline.queries.lineage.as_of import Period
from wakeline.queries.lineage.walk import Walker
from wakeline.schemas import ids
from wakeline.schemas.alerts import Verdict
from wakeline.schemas.changes import Change

V = TypeVar("V", bound=Verdict)


def rules_for(period: Period, dataset: str) -> Dialect:
    return rules_of(dialect_of("", period.states.datasets[dataset].facts.namespace))


def is_view(period: Period, dataset: str) -> bool:
    kind = period.states.datasets[dataset].facts.kind
    return kind is not None and kind.value.upper() == "VIEW"


def views_on(period: Period, datasets: Collection[str]) -> set[str]:
    """The derivations that stand for the views on these datasets."""
    hops = Walker(period, downstream=True).table_hops(datasets)
    return {ids.derivation_id(hop.far) for hop in hops if hop.far and not (hop.job or hop.alias)}


def with_refusal(
    verdict: V, period: Period, dataset: str, changes: Collection[Change], gone: Collection[str] = ()
) -> V:
    """Make the verdict breaking if a view, other than those `gone` by then, locks a column of these changes."""
    if not (changes and rules_for(period, dataset).views_lock_columns):
        return verdict
    views = sorted({name for change in changes for name in _views_using(period, dataset, change.column, gone)})
    if not views:
        return verdict
    note = f"The database refuses this while a view uses it: {', '.join(views)}. {verdict.impact.note or ''}"
    return replace(verdict, severity="breaking", impact=replace(verdict.impact, note=note.strip()))


def _views_using(period: Period, dataset: str, column: str | None, gone: Collection[str]) -> Iterator[str]:
    states = period.states
    for hop in Walker(period, downstream=True).table_hops([dataset]):
        if not hop.far or hop.alias or hop.far in gone:
            continue
        job = hop.job or ids.derivation_id(hop.far)
        usages = states.usages_of(states.jobs[job])
        if is_view(period, hop.far) or any(hop.far in usage.views for usage in usages):
            edges = (edge for into, edge in period.column_edges(job) if into == hop.far)
            if column is None or any(edge.dataset == dataset and overlaps(edge.column, column) for edge in edges):
                yield states.datasets[hop.far].facts.name
