"""Decides what a change to one dataset does to one job that reads or writes it."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

from wakeline.domain.producer_profiles import profile_named
from wakeline.schemas.alerts import EFFECTS, Effect
from wakeline.schemas.definitions import ColumnRef, DatasetLineage, SqlText, SqlUsage
from wakeline.schemas.facts import RunFacts

How = Literal["removed", "altered", "added", "constrained"]
"""What happens to columns. `altered` is a new type or bad data: the column is there, and its users get other values.

`constrained` is a new demand on the table's writers, which `writer_effects` judges.
"""


class Outcome(NamedTuple):
    effect: Effect | None = None
    reason: str = ""
    passed_on: frozenset[ColumnRef] = frozenset()  # the columns of its outputs to which the same happens
    broken_views: frozenset[str] = frozenset()  # its own, which no reader can use until it makes them again


class RunUse(NamedTuple):
    """A run, and what is known of its SQL."""

    run: RunFacts
    usage: SqlUsage | None = None
    words: SqlText | None = None  # of a run that the first release stored

    def sql_covers(self, dataset: str) -> bool:
        return self.usage is not None and dataset in (*self.usage.reads, *self.usage.writes)

    def touches(self, dataset: str) -> bool:
        in_doubt = self.usage is not None and any(doubt.dataset == dataset for doubt in self.usage.doubts)
        return dataset in self.run.inputs or dataset in self.run.outputs or self.sql_covers(dataset) or in_doubt


class JobUse(NamedTuple):
    runs: Sequence[RunUse]
    lineages: Sequence[DatasetLineage]
    outputs: Collection[str]
    is_test: bool


def outcome_for(job: JobUse, dataset: str, name: str, how: How, columns: Collection[str] | None) -> Outcome:
    """The worst that the change does to any of the job's runs. With no `columns` it is to the whole table."""
    runs = [use for use in job.runs if use.touches(dataset)] or job.runs
    if columns is None:
        return worst(_of_whole_table(job, use, dataset, name, how) for use in runs)
    decide = {"removed": _of_removal, "altered": _of_alteration, "added": _of_addition}[how]
    return worst(decide(job, use, ColumnRef(dataset, c), f"{name}.{c}") for use in runs for c in sorted(columns))


def with_broken_views(job: JobUse, dataset: str, outcome: Outcome) -> Outcome:
    """A view that can't do without what has changed stops working whole, also for readers of its other columns."""
    usages = [use.usage for use in job.runs if use.usage]
    reading = {lineage.target for lineage in job.lineages if dataset in lineage.sources}
    broken = {view for usage in usages for view in usage.views if view in reading and outcome.effect == "fails"}
    broken |= {view for usage in usages for view in usage.fixed_views} & {copy.dataset for copy in outcome.passed_on}
    return outcome._replace(broken_views=frozenset(broken))


def worst(outcomes: Iterable[Outcome]) -> Outcome:
    found = list(outcomes)
    first = min((o for o in found if o.effect), key=lambda o: EFFECTS.index(o.effect or "changes"), default=Outcome())
    passed_on, views = (column for o in found for column in o.passed_on), (v for o in found for v in o.broken_views)
    return first._replace(passed_on=frozenset(passed_on), broken_views=frozenset(views))


def overlaps(a: str, b: str) -> bool:
    """The same column in any case, or one nested in the other: producers often stop at the top level."""
    return _is_within(a, b) or _is_within(b, a)


def _is_within(inner: str, outer: str) -> bool:
    return (inner.lower() + ".").startswith(outer.lower() + ".")


def _of_whole_table(job: JobUse, use: RunUse, dataset: str, name: str, how: How) -> Outcome:
    usage = use.usage
    reads = dataset in use.run.inputs or any(dataset in lineage.sources for lineage in job.lineages)
    if usage and use.sql_covers(dataset):
        reads = dataset in usage.reads
        if how == "removed" and not reads and dataset not in usage.creates:
            return Outcome("fails", f"it writes to {name}" if usage.python else f"its SQL writes to {name}")
    elif usage and not reads and (doubt := next((d for d in usage.doubts if d.dataset == dataset), None)):
        return Outcome("unknown", _clause(doubt.reason))
    return Outcome("fails" if how == "removed" else "changes", f"it reads {name}") if reads else Outcome()


def _of_removal(job: JobUse, use: RunUse, column: ColumnRef, name: str) -> Outcome:
    usage, run = use.usage, use.run
    needs = usage.needs if usage else ()
    needed = [need for need in needs if need.dataset == column.dataset and overlaps(need.column, column.column)]
    if usage and any(_is_within(need.column, column.column) for need in needed):
        return Outcome("fails", _why_needed(usage, column, name))
    if job.is_test:
        checks = run.inputs[column.dataset].all_checks() if column.dataset in run.inputs else ()
        test = next((check.name for check in checks if check.column and overlaps(check.column, column.column)), "")
        return Outcome("fails", f"its test {test} names {name}") if test else Outcome()
    if usage and use.sql_covers(column.dataset):
        copied = frozenset(_copies(usage, column))
        if whole := next((need.column for need in needed if need not in usage.containers), ""):
            return Outcome("unknown", f"its SQL names {whole}, which holds the field", copied)
        if reason := _doubt(usage, column):
            return Outcome("unknown", reason, copied)
        if model := _incremental_model(run, copied, ("ignore", "fail")):
            return Outcome("fails", f"it copies {name} through *, and {model}")
        copied = frozenset(copy for copy in copied if not _incremental_model(run, [copy], ("append_new_columns",)))
        if copied:
            return Outcome("changes", f"it passes {name} on" if usage.python else f"it copies {name} through *", copied)
        if not _lineage_uses(job, column) or (needed and profile_named(run.source).column_lineage != "planned"):
            return Outcome()
        if profile_named(run.source).column_lineage != "planned":
            return Outcome("changes", f"it uses {name} if it is there")
    elif usage and not _doubt(usage, column) and _renames_tables(run):
        return Outcome()  # a rename or a swap carries whatever columns there are
    if _lineage_uses(job, column):
        return Outcome("fails", f"its column lineage uses {name}")
    access = run.outputs.get(column.dataset)
    replaces_table = access and access.lifecycle and access.lifecycle.value in ("CREATE", "OVERWRITE")
    written = (edge.target for lineage in job.lineages if lineage.target == column.dataset for edge in lineage.edges)
    if access and not replaces_table and any(_is_within(target, column.column) for target in written):
        return Outcome("fails", f"its column lineage writes {name}")
    return _without_evidence(job, use, column)


def _why_needed(usage: SqlUsage, column: ColumnRef, name: str) -> str:
    places = (p.at for p in usage.places if p.dataset == column.dataset and _is_within(p.column, column.column))
    where = f" at {at}" if (at := next(places, "")) else ""
    if column.dataset not in usage.reads:
        return f"it writes {name}{where}"
    return f"it uses {name}{where}" if usage.python else f"its SQL names {name}"


def _of_alteration(job: JobUse, use: RunUse, column: ColumnRef, name: str) -> Outcome:
    removal = _of_removal(job, use, column, name)
    if removal.effect in ("fails", "changes") and not job.is_test:
        return removal._replace(effect="changes", reason=f"it uses {name}")
    return Outcome("changes", removal.reason) if removal.effect == "fails" else removal


def _of_addition(_job: JobUse, use: RunUse, column: ColumnRef, name: str) -> Outcome:
    if not use.usage or "." in column.column:
        return Outcome()
    for clash in use.usage.clashes:
        if clash.dataset == column.dataset and clash.column.lower() in ("", column.column.lower()):
            why = "would make a name in its SQL ambiguous" if clash.column else "breaks SQL that goes by position"
            return Outcome("fails", f"the new column {name} {why}")
    copied = list(_copies(use.usage, column))
    if model := _incremental_model(use.run, copied, ("fail",)):
        return Outcome("fails", f"it copies the new column {name} through *, and {model}")
    return Outcome(passed_on=frozenset(copy for copy in copied if not _incremental_model(use.run, [copy], ("ignore",))))


def _incremental_model(run: RunFacts, columns: Iterable[ColumnRef], settings: Collection[str]) -> str:
    """Says so if one of the columns is in an incremental dbt model with one of these values of `on_schema_change`."""
    found = (run.outputs[column.dataset].on_schema_change for column in columns if column.dataset in run.outputs)
    return next((f"is incremental with on_schema_change set to {how}" for how in found if how in settings), "")


def _without_evidence(job: JobUse, use: RunUse, column: ColumnRef) -> Outcome:
    """Nothing says that the run uses the column. A reader is safe only if something shows that it doesn't."""
    if use.usage and (reason := _doubt(use.usage, column)):
        return Outcome("unknown", reason)
    if column.dataset in use.run.outputs and column.dataset not in use.run.inputs:
        return Outcome()
    # Lineage that has joins and filters too is taken to be all that an output uses.
    thorough = {lineage.target for lineage in job.lineages if any(not edge.direct for edge in lineage.edges)}
    if job.outputs and thorough.issuperset(job.outputs):
        return Outcome()
    words = {column.column.lower(), *column.column.lower().split(".")}
    if use.words and not use.words.star and words.isdisjoint(use.words.identifiers):
        return Outcome()
    if use.words:
        return Outcome("unknown", "its SQL may use the column, and will be parsed when the job next runs")
    return Outcome("unknown", "it reads the table, and neither SQL nor column lineage says which columns it needs")


def _renames_tables(run: RunFacts) -> bool:
    return any(access.lifecycle and access.lifecycle.value == "RENAME" for access in run.outputs.values())


def _lineage_uses(job: JobUse, column: ColumnRef) -> bool:
    edges = (edge for lineage in job.lineages for edge in lineage.edges)
    return any(edge.dataset == column.dataset and overlaps(edge.column, column.column) for edge in edges)


def _copies(usage: SqlUsage, column: ColumnRef) -> Iterator[ColumnRef]:
    for copy in usage.copies:
        if copy.dataset == column.dataset and (not copy.column or _is_within(column.column, copy.column)):
            yield ColumnRef(copy.target, copy.target_column + column.column[len(copy.column) :])


def _doubt(usage: SqlUsage, column: ColumnRef) -> str:
    for doubt in usage.doubts:
        if doubt.dataset in ("", column.dataset) and (not doubt.column or overlaps(doubt.column, column.column)):
            return _clause(doubt.reason)
    return ""


def _clause(sentence: str) -> str:
    return sentence[:1].lower() + sentence[1:].removesuffix(".")
