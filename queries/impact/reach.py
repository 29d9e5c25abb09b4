"""Works out what a change reaches: the jobs that fail, run on changed or go stale, and the columns and tables."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence

from msgspec import UNSET

from wakeline.domain.drift.schema_timeline import created_schema_id, schemas_of
from wakeline.domain.impact.effects import How, JobUse, Outcome, outcome_for, overlaps, with_broken_views, worst
from wakeline.domain.impact.writer_effects import outcome_for_writer
from wakeline.domain.lineage.table_names import keys_of_dataset
from wakeline.queries.impact.job_use import JobUses
from wakeline.queries.impact.views import is_view, rules_for, views_on
from wakeline.queries.lineage.as_of import Period
from wakeline.queries.lineage.walk import Walk, Walker
from wakeline.queries.names import names_of
from wakeline.queries.store.database import Transaction, cypher
from wakeline.schemas import ids
from wakeline.schemas.alerts import AffectedJob, ColumnName, Exposure, Impact, Name, Unseen, UnseenJob
from wakeline.schemas.changes import Change
from wakeline.schemas.events import CHART, CLIENT
from wakeline.schemas.facts import RunFacts
from wakeline.schemas.limits import WALK_NODES

Columns = dict[str, set[str]]
"""Column names by dataset."""
_Passed = tuple[str, str, str]
"""A job, and a dataset and column that it passes a change on to."""

MAX_UNSEEN = 100
_CUT = f"The search stopped at {WALK_NODES:,} tables or columns."


def impact_of(
    period: Period,
    dataset: str,
    how: How,
    columns: Collection[str] | None,
    changes: Sequence[Change] = (),
    *,
    observer: RunFacts | None = None,
    decided: Mapping[str, Outcome] = {},
) -> Impact:
    """The impact of a change to some columns or, with None, to the whole table. `observer` is the run that saw it.

    `decided` has, by job, the outcomes that the caller knows better. A job whose outcome has no effect is passed over.
    """
    return _ImpactSearch(period, dataset, how, changes, observer, decided).impact(columns)


def impact_of_delay(period: Period, datasets: Sequence[str], writer: str, outcome: Outcome) -> Impact:
    """The impact of some tables' not being updated: all downstream is stale. `outcome` is their writer's own."""
    return _ImpactSearch(period, datasets[0], "removed", (), None, {}).delay(datasets, writer, outcome)


def exposures_of(tx: Transaction, datasets: Collection[str], jobs: Collection[str] = ()) -> tuple[Exposure, ...]:
    found = tx.value(cypher("queries/exposures"), datasets=list(datasets), jobs=list(jobs)) if datasets or jobs else []
    return tuple(Exposure(name, kind, url, tuple(owners), tuple(charts)) for name, kind, url, owners, charts in found)


def unseen_jobs(tx: Transaction) -> Unseen:
    total, first = tx.value(cypher("queries/unseen_jobs"), limit=MAX_UNSEEN)
    return Unseen(total, tuple(UnseenJob(namespace, name, tuple(owners)) for namespace, name, owners in first))


class _ImpactSearch:
    def __init__(
        self,
        period: Period,
        dataset: str,
        how: How,
        changes: Sequence[Change],
        observer: RunFacts | None,
        decided: Mapping[str, Outcome],
    ) -> None:
        self._period, self._tx, self._dataset, self._how = period, period.states.tx, dataset, how
        self._changes, rules = changes, rules_for(period, dataset)
        # Where views lock their columns, they also follow a rename, and keep the names that they had.
        follow = rules.views_lock_columns and bool(changes) and all(change.to for change in changes)
        self._breaks_views = (how == "removed" and not follow) or (how == "added" and rules.view_stars == "exact")
        self._broken_views: set[str] = set()
        self._decided = dict.fromkeys(views_on(period, [dataset]) if follow else (), Outcome()) | dict(decided)
        unaffected = {job for job, outcome in self._decided.items() if not outcome.effect}
        self._down, self._up = Walker(period, True, unaffected), Walker(period, False, unaffected)
        self._job_uses, self._observer = JobUses(period, observer), observer
        self._own_names = set(period.states.alias_groups([dataset])[dataset])
        self._uses: dict[str, JobUse] = {}
        self._outcomes: dict[str, Outcome] = {}
        self._in_doubt: set[_Passed] = set()  # where the unknown jobs may pass the change on to
        self._opaque_views: set[str] = set()  # views of an affected table that have no column lineage

    def impact(self, columns: Collection[str] | None) -> Impact:
        # 1. Follow the columns along their lineage.
        whole = columns is None
        if columns is None:
            columns = [row["name"] for row in self._tx.rows(cypher("queries/columns"), datasets=list(self._own_names))]
        has_data = self._how in ("removed", "altered")  # otherwise no column loses or changes its values
        walk = self._down.columns([(self._dataset, column) for column in columns if has_data])
        reached = {hop.far for hop in walk.hops if hop.far and hop.far[1] and not hop.alias}
        # 2. Decide what happens to each job that uses a table where the change shows.
        changed: Columns = {name: set(columns) for name in self._own_names}
        if whole:
            self._judge_users(changed, whole=True)
        elif self._how == "constrained":
            self._judge_writers()
        else:
            for holder, column in reached if self._how == "altered" else ():
                changed.setdefault(holder, set()).add(column)
            changed = self._spread(changed)
            if self._how == "removed":
                self._spread_past_unknown_jobs(changed)
        self._judge_readers_of_broken_views()
        if has_data:
            reached |= {(holder, column) for holder in changed.keys() - self._own_names for column in changed[holder]}
        reached -= {(self._dataset, column) for column in columns}
        # 3. What lies beyond a failed job is stale, and what lies beyond an unknown one is in doubt.
        views = {hop.far for hop in self._down.table_hops(self._own_names) if whole and hop.far and not hop.job}
        stale = self._down.tables(self._outputs_of("fails") | views | self._broken_views)
        doubtful = self._down.tables(self._outputs_of("unknown") | self._opaque_views)
        touched = self._down.tables(self._outputs_of("changes") if whole else ())
        datasets = {holder for holder, _ in reached} | (stale.depths.keys() | touched.depths.keys()) - self._own_names
        possibly = doubtful.depths.keys() - datasets - self._own_names
        names = names_of(self._tx, datasets | possibly | self._own_names | self._opaque_views)
        for hop in self._down.table_hops(self._opaque_views):
            self._note(hop.job, Outcome("unknown", f"it reads {names[hop.near].name}, a view with no column lineage"))
        self._note_stale(stale, names)
        exposed = set(stale.depths) | (datasets | self._own_names if has_data else set())
        complete = not any(found.truncated for found in (walk, stale, doubtful, touched))
        return Impact(
            complete=complete,
            columns=tuple(sorted(ColumnName(names[d].namespace, names[d].name, column) for d, column in reached)),
            datasets=tuple(sorted(names[found] for found in datasets)),
            possibly=tuple(sorted(names[found] for found in possibly)),
            jobs=tuple(self._jobs()),
            exposures=exposures_of(self._tx, exposed, self._outcomes),
            note=UNSET if complete else _CUT,
            unseen=unseen_jobs(self._tx),
        )

    def delay(self, datasets: Collection[str], writer: str, outcome: Outcome) -> Impact:
        stale = self._down.tables(datasets)
        names = names_of(self._tx, stale.depths)
        self._uses = self._job_uses.of({hop.job for hop in stale.hops if hop.job and hop.far is None}, {})
        self._note_stale(stale, names)
        self._outcomes.pop(writer, None)
        self._note(writer, outcome)
        return Impact(
            complete=not stale.truncated,
            datasets=tuple(sorted(names[found] for found in names.keys() - self._own_names)),
            jobs=tuple(self._jobs()),
            exposures=exposures_of(self._tx, stale.depths, self._outcomes),
            note=_CUT if stale.truncated else UNSET,
            unseen=unseen_jobs(self._tx),
        )

    def _note_stale(self, stale: Walk[str], names: Mapping[str, Name]) -> None:
        for hop in stale.hops:
            self._note(hop.job, Outcome("stale", f"it reads {names[hop.near].name}, which will not be updated"))

    def _spread(self, start: Columns) -> Columns:
        """Follow the change through `*` and views. A failed job passes nothing on, so a late failure restarts it."""
        while True:
            changed: Columns = defaultdict(set)
            frontier = start
            self._outcomes = {job: self._outcomes[job] for job in self._failing()}
            passers: set[str] = set()
            while frontier := {d: new for d, c in self._with_aliases(frontier).items() if (new := c - changed[d])}:
                for dataset, columns in frontier.items():
                    changed[dataset] |= columns
                passed = self._judge_users(frontier, whole=False)
                frontier, failing = defaultdict(set), self._failing()
                for job, dataset, column in passed:
                    if job not in failing:
                        passers.add(job)
                        frontier[dataset].add(column)
            if passers.isdisjoint(self._failing()):
                return {dataset: columns for dataset, columns in changed.items() if columns}

    def _spread_past_unknown_jobs(self, changed: Columns) -> None:
        """A job that would fail if an unknown one passed the change on is unknown too."""
        reached: Columns = defaultdict(set, {dataset: set(columns) for dataset, columns in changed.items()})
        while self._in_doubt and len(reached) <= WALK_NODES:
            frontier: Columns = defaultdict(set)
            passed, self._in_doubt, failing = self._in_doubt, set(), self._failing()
            self._period.states.datasets.load(dataset for _, dataset, _ in passed)
            for job, dataset, column in passed:
                if job not in failing and self._may_have(dataset, column):
                    frontier[dataset].add(column)
            frontier = {d: new for d, columns in self._with_aliases(frontier).items() if (new := columns - reached[d])}
            for dataset, columns in frontier.items():
                reached[dataset] |= columns
            further = self._judge_users(frontier, whole=False, supposed=True) if frontier else []
            self._in_doubt.update(further)

    def _judge_writers(self) -> None:
        writers = [hop for hop in self._up.table_hops(self._own_names) if hop.job]
        self._uses |= self._job_uses.of({hop.job for hop in writers}, {})
        for hop in (hop for hop in writers if hop.job in self._uses):
            name = self._period.states.datasets[hop.near].facts.name
            outcome = outcome_for_writer(self._uses[hop.job], hop.near, name, self._changes)
            self._note(hop.job, self._decided.get(hop.job, outcome))

    def _judge_readers_of_broken_views(self) -> None:
        """A view on a broken view is broken too."""
        done: set[str] = set()
        while views := self._broken_views - done:
            done |= views
            hops, names = self._down.table_hops(views), names_of(self._tx, views)
            self._uses = self._job_uses.of({hop.job for hop in hops if hop.job}.difference(self._uses), {}) | self._uses
            for hop in hops:
                if hop.job in self._uses:
                    outcome = Outcome("fails", f"it reads {names[hop.near].name}, a view that stops working")
                    self._note(hop.job, with_broken_views(self._uses[hop.job], hop.near, outcome))
                elif hop.far and (hop.alias or is_view(self._period, hop.far)):
                    self._broken_views.add(hop.far)

    def _may_have(self, dataset: str, column: str) -> bool:
        states = self._period.states
        schema = created_schema_id(stored := states.datasets[dataset]) or schemas_of(stored.facts)[0]
        return not schema or any(overlaps(known.name, column) for known in states.schema(schema).columns)

    def _judge_users(self, changed: Columns, whole: bool, supposed: bool = False) -> list[_Passed]:
        """Judge the readers and writers of these datasets, and give where they pass the change on to.

        A `supposed` change is one that the datasets may or may not have.
        """
        datasets = self._period.states.datasets
        datasets.load(changed)
        users: dict[str, set[str]] = defaultdict(set)
        passed = []
        # Bad data does nothing to the jobs that only write it.
        for walker in (self._down,) if whole and self._how == "altered" else (self._down, self._up):
            for hop in walker.table_hops(changed):
                if hop.job:
                    users[hop.job].add(hop.near)
                elif hop.far and not hop.alias and walker is self._down:
                    passed += self._through_view(hop.near, hop.far, None if whole else changed[hop.near], supposed)
        by_name: dict[str, set[str]] = defaultdict(set)
        for dataset in changed:
            for key in keys_of_dataset(datasets[dataset].facts.name):
                by_name[ids.table_name_id(key)].add(dataset)
        in_doubt = self._tx.value(cypher("queries/jobs_naming"), names=list(by_name))
        had = {} if whole or self._how == "added" else changed
        self._uses |= self._job_uses.of({*users, *(job for _, job in in_doubt)}, had)
        for name, job in in_doubt:
            users[job] |= {
                d for d in by_name[name] if job in self._uses and any(r.touches(d) for r in self._uses[job].runs)
            }
        if whole and self._observer:  # the run that dropped the table, or found the bad data
            users.pop(self._observer.job, None)
        for job in users.keys() & self._uses.keys():
            for dataset in sorted(users[job], key=lambda used: (used in self._uses[job].outputs, used)):
                columns = None if whole else changed[dataset]
                outcome = outcome_for(self._uses[job], dataset, datasets[dataset].facts.name, self._how, columns)
                outcome = self._decided.get(job, outcome)
                if outcome.effect == "unknown":
                    self._in_doubt.update((job, output, c) for output in self._uses[job].outputs for c in columns or ())
                if not supposed:
                    self._note(
                        job, with_broken_views(self._uses[job], dataset, outcome) if self._breaks_views else outcome
                    )
                elif outcome.effect in ("fails", "unknown") and dataset not in self._uses[job].outputs:
                    self._note(job, Outcome("unknown", f"{outcome.reason}; the change may be passed on to that table"))
                passed += [(job, column.dataset, column.column) for column in outcome.passed_on]
        return passed

    def _through_view(self, source: str, view: str, columns: Collection[str] | None, supposed: bool) -> list[_Passed]:
        """A view or a clone has no job to fail, so its readers meet the change."""
        if self._how == "added":
            return []
        edges = self._period.view_edges(source, view)
        used = [edge.target for edge in edges if any(overlaps(edge.column, column) for column in columns or ())]
        if (used or columns is None) and self._breaks_views and not supposed and is_view(self._period, view):
            self._broken_views.add(view)
        elif columns is not None and (not edges or "" in used):
            self._opaque_views.add(view)
        return [("", view, column) for column in used if column]

    def _with_aliases(self, changed: Mapping[str, set[str]]) -> Columns:
        """A table has the change under each of its names."""
        found, frontier = dict(changed), set(changed)
        while frontier:
            hops, frontier = self._down.table_hops(frontier), set()
            for hop in hops:
                if hop.alias and hop.far and not found[hop.near] <= found.get(hop.far, set()):
                    found[hop.far] = found.get(hop.far, set()) | found[hop.near]
                    frontier.add(hop.far)
        return found

    def _note(self, job: str, outcome: Outcome) -> None:
        self._broken_views |= outcome.broken_views
        if job and outcome.effect:
            self._outcomes[job] = worst([self._outcomes.get(job, Outcome()), outcome])

    def _failing(self) -> set[str]:
        return {job for job, outcome in self._outcomes.items() if outcome.effect == "fails"}

    def _outputs_of(self, effect: str) -> set[str]:
        uses = (self._uses[job] for job, outcome in self._outcomes.items() if outcome.effect == effect)
        return {dataset for use in uses if not use.is_test for dataset in use.outputs}

    def _jobs(self) -> Iterable[AffectedJob]:
        rows = self._tx.value(cypher("queries/affected_jobs"), jobs=list(self._outcomes)) if self._outcomes else []
        for job, namespace, name, owners, url, kind, description in rows:
            effect, reason = self._outcomes[job].effect, self._outcomes[job].reason
            is_test = kind == "TEST" or (job in self._uses and self._uses[job].is_test)
            if not (is_test and effect == "stale"):
                reader = kind.lower() if kind in (CLIENT, CHART) else ""
                activity = description if kind == CLIENT else ""
                yield AffectedJob(namespace, name, tuple(owners), url, effect, reason, is_test, "", reader, activity)
