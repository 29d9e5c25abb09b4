"""Works out which tables and columns something has needed since a time, by the rules that impact uses."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from functools import lru_cache

from more_itertools import chunked
from msgspec.structs import replace

from wakeline.domain.impact.effects import JobUse, RunUse, outcome_for, overlaps, with_broken_views
from wakeline.domain.lineage.current import output_lineages, sql_key, with_resolved
from wakeline.domain.lineage.table_names import keys_of_dataset
from wakeline.queries.impact.job_use import JobUses
from wakeline.queries.lineage.as_of import Period
from wakeline.queries.lineage.walk import ColumnKey
from wakeline.queries.store.database import cypher
from wakeline.queries.store.states import States
from wakeline.schemas import ids
from wakeline.schemas.definitions import ColumnRef
from wakeline.schemas.facts import RunFacts

_JOBS_AT_ONCE, _RUNS_AT_ONCE = 200, 10_000
_NEEDED: ColumnKey = ("", "")


def needed(states: States, asked: Iterable[ColumnKey], since: int) -> set[ColumnKey]:
    """Those that something has needed or may have, itself or through stars and views. A table has an empty column."""
    search = _NeedSearch(states, since)
    seen, waiting_on = {*asked, _NEEDED}, defaultdict[ColumnKey, list[ColumnKey]](list)
    frontier = seen - {_NEEDED}
    while frontier:
        search.load({dataset for dataset, _ in frontier})
        for key in sorted(frontier):
            for further in search.goes_to(*key):
                waiting_on[further].append(key)
                if further == _NEEDED:
                    break
        frontier = waiting_on.keys() - seen
        seen |= frontier
    found, reached = set[ColumnKey](), [_NEEDED]
    while reached:
        found.update(new := set(waiting_on[reached.pop()]) - found)
        reached += new
    return found


class _NeedSearch:
    def __init__(self, states: States, since: int) -> None:
        self._states, self._since, self._period = states, since, Period(states)
        self._job_uses = JobUses(self._period)
        self._jobs: dict[str, JobUse] = {}
        self._users: dict[str, tuple[list[str], list[str], bool]] = {}
        self._needs: dict[str, dict[str, list[ColumnRef]]] = {}  # by run and dataset
        self._uses_of = lru_cache(maxsize=16)(self._narrowed_uses)

    def load(self, datasets: Collection[str]) -> None:
        states = self._states
        new = {name for names in states.alias_groups(datasets).values() for name in names}.difference(self._users)
        names = {d: list(map(ids.table_name_id, keys_of_dataset(states.datasets[d].facts.name))) for d in new}
        rows = states.tx.value(cypher("queries/all_users"), ids=list(new), names=names)
        self._users |= {dataset: (jobs, views, is_exposed) for dataset, jobs, views, is_exposed in rows}
        self._period.in_force([ids.derivation_id(view) for _, _, views, _ in rows for view in views])
        jobs = {job for _, its_jobs, _, _ in rows for job in its_jobs}.difference(self._jobs)
        for some in chunked(jobs, _JOBS_AT_ONCE):
            self._load_jobs(some)

    def goes_to(self, dataset: str, column: str) -> Iterator[ColumnKey]:
        """What would have to be needed for this to be, under any of the table's names."""
        names = self._states.alias_groups([dataset])[dataset]
        for name in names:
            _, views, is_exposed = self._users[name]
            if is_exposed:
                yield _NEEDED
            yield from ((view, "") for view in views if not column or self._is_in_view(name, column, view))
            for job in self._uses_of(name):
                if not column:
                    only_rewrites_it = job.outputs and set(job.outputs) <= set(names)
                    if not only_rewrites_it and outcome_for(job, name, "", "altered", None).effect:
                        yield _NEEDED
                    continue
                outcome = with_broken_views(job, name, outcome_for(job, name, "", "removed", [column]))
                if outcome.effect == "changes" and outcome.passed_on:
                    yield from ((copy.dataset, copy.column) for copy in outcome.passed_on)
                    yield from ((view, "") for view in outcome.broken_views)
                elif outcome.effect:
                    yield _NEEDED

    def _load_jobs(self, jobs: list[str]) -> None:
        states = self._states
        run_ids = states.tx.value(cypher("queries/runs_since"), jobs=jobs, since=self._since)
        distinct: dict[str, dict[object, RunFacts]] = defaultdict(dict)
        for some in chunked(run_ids, _RUNS_AT_ONCE):
            for stored in States(states.tx).runs.all(some):  # repeats aren't kept
                run = stored.facts
                content = sql_key([run]), run.usage_id, *output_lineages(run)
                distinct[run.job].setdefault(content, run)
        states.runs.load(run for job in states.jobs.all(jobs) for run in job.latest_runs)
        for job in states.jobs.all(jobs):
            runs = list(distinct[job.facts.id].values())
            if job.retired_at is None or job.retired_at >= self._since:
                # A chart, a stream or an application stands until something ends it.
                latest = (stored.facts for stored in states.runs.all(job.latest_runs))
                runs += [run for run in latest if run.streaming or not run.run_id]
            outputs = with_resolved((output for run in runs for output in output_lineages(run)), job.resolved)
            self._jobs[job.facts.id] = self._job_uses.of_runs(job, runs, outputs, {each.target for each in outputs}, {})

    def _narrowed_uses(self, dataset: str) -> list[JobUse]:
        """The dataset's users, with only their runs that touch it and their needs of it. Tests are no users."""
        found = []
        for job in map(self._jobs.__getitem__, self._users[dataset][0]):
            if not job.is_test and (runs := [self._narrowed(use, dataset) for use in job.runs if use.touches(dataset)]):
                found.append(job._replace(runs=runs))
        return found

    def _narrowed(self, use: RunUse, dataset: str) -> RunUse:
        if use.usage is None:
            return use
        if (needs := self._needs.get(use.run.id)) is None:
            needs = self._needs[use.run.id] = defaultdict(list)
            for need in use.usage.needs:
                needs[need.dataset].append(need)
        return use._replace(usage=replace(use.usage, needs=tuple(needs[dataset])))

    def _is_in_view(self, source: str, column: str, view: str) -> bool:
        edges = self._period.view_edges(source, view)
        return not edges or any(overlaps(edge.column, column) for edge in edges)
