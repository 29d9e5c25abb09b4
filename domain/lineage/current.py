"""Decides which of a job's edges are current. The graph sink applies this to the present, and queries to any time."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Literal, NamedTuple

from wakeline.domain.producer_profiles import profile_named
from wakeline.schemas.definitions import DatasetLineage
from wakeline.schemas.facts import RunFacts, Text, time_of
from wakeline.schemas.ids import DEFINITION, column_id, make_id
from wakeline.schemas.limits import DATASET_PAIRS
from wakeline.schemas.node_state import OutputLineage, ResolvedSql, StoredRun
from wakeline.schemas.times import NEVER

MAX_SQL_RUNS = 50


def end_of(run: StoredRun) -> Text | None:
    """The final state of the run's last attempt, with the order key of the event that gave it, or None until then."""
    facts, end = run.facts, run.facts.end
    if end is None or _restarted_after(facts, time_of(end.at)):
        return run.closed
    if end.value != "COMPLETE":
        return end
    failed = facts.failed
    if (
        failed
        and profile_named(facts.source).completes_after_failing
        and not _restarted_after(facts, time_of(failed.at))
    ):
        return failed
    return Text(end.at, "SKIPPED") if facts.skipped else end


def _restarted_after(run: RunFacts, at: int) -> bool:
    """Whether a new attempt began after a time, as when Airflow clears a task and runs it again under its old id."""
    return run.started is not None and run.started.first <= at < run.started.last


def state_of(run: StoredRun) -> str:
    end = end_of(run)
    return end.value if end else "RUNNING" if run.facts.running else "UNKNOWN"


def succeeded_at(run: StoredRun) -> int | None:
    """When the run began to count as successful. A stream never ends, so it counts from its first event."""
    if run.facts.streaming and run.facts.span:
        return run.facts.span.first
    if (completed := run.facts.completed) and _restarted_after(run.facts, completed.first) and not run.facts.skipped:
        return completed.first  # whatever came of later attempts, the first one's output is there
    end = end_of(run)
    return time_of(end.at) if end and end.value == "COMPLETE" else None


def last_time(run: RunFacts) -> int:
    return run.span.last if run.span else 0


def is_drop(run: RunFacts, dataset: str) -> bool:
    lifecycle = run.outputs[dataset].lifecycle
    return lifecycle is not None and lifecycle.value == "DROP"


def has_too_many_pairs(run: RunFacts) -> bool:
    """Whether the run's events together exceed the limit on input-output pairs that each event is within."""
    return not run.explicit and len(run.inputs) * len(run.outputs) > DATASET_PAIRS


def overwrites(run: RunFacts, dataset: str) -> bool:
    """Whether the run replaced all of the dataset with data from elsewhere."""
    access = run.outputs[dataset]
    whole = access.recreated or (access.lifecycle is not None and access.lifecycle.value == "OVERWRITE")
    return whole and not access.partitions and dataset not in run.inputs


def output_lineages(run: RunFacts) -> Iterator[OutputLineage]:
    """What feeds each dataset that the run writes: all its inputs, but for those that are known to feed others."""
    inputs = () if has_too_many_pairs(run) else tuple(sorted(run.inputs))
    known = known_sources(run)
    rest = set(inputs).difference(*known.values()) if known else set()
    for target, access in run.outputs.items():
        if not is_drop(run, target):
            lineage = access.lineage
            paired = not run.explicit and not (lineage and (lineage.explicit or lineage.complete))
            sources = tuple(sorted({*known.get(target, ()), *rest})) if known else inputs
            yield OutputLineage(target, sources if paired else (), lineage.lineage if lineage else "")


def known_sources(run: RunFacts) -> dict[str, tuple[str, ...]]:
    """By output: what its statement read or, where a producer copies each table, the input that it is named for."""
    if not profile_named(run.source).copies_tables:
        return run.statement_sources
    by_table = defaultdict(list)
    for dataset, access in run.inputs.items():
        by_table[access.table].append(dataset)
    copied = {output: tuple(by_table[a.table]) for output, a in run.outputs.items() if a.table and a.table in by_table}
    return copied | run.statement_sources


Status = Literal["current", "scratch", "dropped", "overwritten"]


def status_of(run: RunFacts, dataset: str, drop: Text | None, overwritten: Text | None) -> Status:
    """What the dataset's latest drop and latest overwrite, as StoredDataset has them, leave of a run's write.

    `scratch` is a staging folder, or a table that was filled and dropped under one parent run. Lineage runs through it
    while it is read.
    An overwrite ends the lineage of a job that it has taken over from, but not of one that will append again.
    """
    if drop and last_time(run) <= drop.at:
        return "scratch" if run.parent and run.parent.value == drop.value else "dropped"
    if run.outputs[dataset].staging:
        return "scratch"
    taken_over = overwritten and overwritten.value != run.job and last_time(run) < overwritten.at
    if taken_over and (overwrites(run, dataset) or profile_named(run.source).job_per_query):
        return "overwritten"
    return "current"


class RunRanking(NamedTuple):
    """The runs of one job that decide its lineage. Of siblings with the same content, only the latest is listed."""

    writers: dict[str, list[tuple[RunFacts, OutputLineage]]]  # by dataset: its latest writer, then that run's siblings
    drops: dict[str, RunFacts]
    latest: list[RunFacts]  # the latest run, then its siblings
    successful: bool

    def sql_runs(self) -> list[RunFacts]:
        return [run for run in self.latest if run.has_code][:MAX_SQL_RUNS]

    def latest_inputs(self, status: Callable[[RunFacts, str], Status]) -> set[str]:
        """What the latest runs read, unless other jobs have taken over all that the latest one wrote."""
        outputs = self.latest[0].outputs if self.latest else {}
        if outputs and all(status(self.latest[0], dataset) == "overwritten" for dataset in outputs):
            return set()
        return {dataset for run in self.latest for dataset in run.inputs}


def rank_runs(runs: Iterable[StoredRun], before: int = NEVER) -> RunRanking:
    """Rank a job's runs as they were just before a time. Unfinished runs count only until one has succeeded."""
    successful, unfinished, unwritten = [], [], set[tuple[str, str]]()
    for stored in runs:
        unwritten.update((stored.facts.id, dataset) for dataset in stored.unwritten)
        span, since, end = stored.facts.span, succeeded_at(stored), end_of(stored)
        if since is not None and since < before:
            successful.append(stored.facts)
        elif (span.first < before if span else bool(stored.facts.inputs)) and (not end or time_of(end.at) >= before):
            unfinished.append(stored.facts)
    ranked = sorted(successful or unfinished, key=lambda run: (last_time(run), run.run_id, run.id), reverse=True)
    groups = [sibling_group(run) if successful else run.id for run in ranked]
    latest: dict[object, RunFacts] = {}
    winners: dict[str, str] = {}
    writers: dict[str, dict[object, tuple[RunFacts, OutputLineage]]] = defaultdict(dict)
    drops: dict[str, RunFacts] = {}
    for run, group in zip(ranked, groups, strict=True):
        inputs = frozenset(run.inputs)
        if group == groups[0]:
            latest.setdefault(_sql_content(run) if run.has_code else inputs, run)
        for output in output_lineages(run):
            if (run.id, output.target) not in unwritten and winners.setdefault(output.target, group) == group:
                content = inputs, output.lineage, output.sources, overwrites(run, output.target), run.source
                writers[output.target].setdefault(content, (run, output))
        for dataset in run.outputs if successful else ():
            if is_drop(run, dataset):
                drops.setdefault(dataset, run)
    distinct = {dataset: list(found.values()) for dataset, found in writers.items()}
    return RunRanking(distinct, drops, list(latest.values()), bool(successful))


def sibling_group(run: RunFacts) -> str:
    """Successful runs under one parent run, such as mapped tasks, count together."""
    return run.parent.value if run.parent else run.id


def content_of(run: RunFacts) -> object:
    """All that `rank_runs` tells siblings apart by."""
    written = [(output, overwrites(run, output.target)) for output in sorted(output_lineages(run))]
    return _sql_content(run), written, run.source


def _sql_content(run: RunFacts) -> object:
    parts = (tuple(sorted(part)) for part in (run.statements, run.inputs, run.outputs))
    return run.sql and run.sql.value, *parts, *run.python


def sql_key(runs: Iterable[RunFacts]) -> str:
    """A hash that is equal for runs of the same SQL on the same datasets."""
    return make_id(DEFINITION, *map(_sql_content, runs))


def with_resolved(outputs: Iterable[OutputLineage], resolved: ResolvedSql | None) -> set[OutputLineage]:
    """The lineage that a job's events give, with what its SQL says better in its place."""
    return set(outputs) - set(resolved.replaced) | set(resolved.outputs) if resolved else set(outputs)


def flows_of(output: OutputLineage, lineage: DatasetLineage | None) -> Iterator[tuple[str, str, bool, bool]]:
    """An output's edges, each as (source id, target id, direct, masking). Nothing feeds itself."""
    for source in {*output.sources, *(lineage.sources if lineage else ())} - {output.target}:
        yield source, output.target, True, False
    for edge in lineage.edges if lineage else ():
        if edge.dataset != output.target or edge.target not in ("", edge.column):
            target = column_id(output.target, edge.target) if edge.target else output.target
            yield column_id(edge.dataset, edge.column), target, edge.direct, edge.masking
