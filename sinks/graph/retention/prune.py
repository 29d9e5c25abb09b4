"""Deletes old history, in small transactions, and keeps what lineage and schema history rest on."""

from __future__ import annotations

import logging
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

from more_itertools import chunked
from msgspec.structs import replace

from wakeline.domain.drift.schema_history import compact
from wakeline.domain.lineage.current import output_lineages
from wakeline.domain.plurals import plural
from wakeline.queries.history import commits_of, observations_of
from wakeline.queries.incidents.store import lock
from wakeline.queries.names import names_of
from wakeline.queries.store.bookkeeping import read_bookkeeping
from wakeline.queries.store.database import Database, Transaction, cypher
from wakeline.queries.store.states import States
from wakeline.schemas import ids
from wakeline.schemas.alerts import Name
from wakeline.schemas.config import seconds_of
from wakeline.schemas.errors import UnreachableError, WakelineError
from wakeline.schemas.times import DAY, SECOND, now
from wakeline.sinks.graph.changeset import Changeset
from wakeline.sinks.graph.deriving.job_history import deciding_runs, past_lineage_id
from wakeline.sinks.graph.rendering.diff import diff_states
from wakeline.sinks.graph.retention import definitions, removal
from wakeline.sinks.graph.retention.short_lived import short_lived
from wakeline.sinks.graph.settings import GraphSettings
from wakeline.sinks.graph.upgrade import migration
from wakeline.sinks.graph.writer import GraphWriter
from wakeline.stream_app.settings import Rules

log = logging.getLogger(__name__)

MOST_AT_ONCE = 500_000
_PER_TRANSACTION, _DATASETS_AT_ONCE = 1000, 200
_FIRST_AFTER, _EVERY = 600, 86_400
_FOUND_AGAIN_FOR = 8 * DAY  # the search for torn writes looks back a week, and reports what has no stored alert


ForgetDrift = Callable[[Iterable[Name]], None]


class PrunePlan(NamedTuple):
    before: int
    runs: list[str]  # children before their parents
    commits: list[str]
    datasets: list[str]
    incidents: list[str]
    more: bool  # there were too many old runs to consider at once, or deleting the datasets will free others

    @property
    def size(self) -> int:
        return len(self.runs) + len(self.commits) + len(self.datasets) + len(self.incidents)

    def __str__(self) -> str:
        counts = {"run": self.runs, "commit": self.commits, "dataset": self.datasets, "incident": self.incidents}
        return ", ".join(plural(len(nodes), noun) for noun, nodes in counts.items())


def plan(database: Database, before: int) -> PrunePlan:
    """Raises UnreachableError, also while the graph is not whole."""
    if (bookkeeping := read_bookkeeping(database)).rebuilding or migration.is_needed(bookkeeping):
        raise UnreachableError("the graph is being rebuilt or upgraded: prune it afterwards")
    rows = database.read(partial(_spare_runs, before=before), timeout=3600)
    datasets = {dataset for row in rows.spare for dataset in row["datasets"]}
    datasets.update(database.read(lambda tx: tx.value(cypher("sinks/graph/with_old_commits"), before=before), 3600))
    schema_runs, commits = set[str](), list[str]()
    for some in chunked(sorted(datasets), _DATASETS_AT_ONCE):
        their_runs, their_commits = database.read(partial(_history_needs, datasets=some, before=before), timeout=3600)
        schema_runs |= their_runs
        commits += their_commits
    spent = database.read(partial(short_lived, among=None, before=before), timeout=3600)
    resolved_by = min(before, now() - _FOUND_AGAIN_FOR)
    incidents = database.read(lambda tx: tx.value(cypher("sinks/graph/old_incidents"), before=resolved_by), 3600)
    return PrunePlan(
        before,
        _deletable(rows.spare, schema_runs, set(commits)),
        commits,
        spent,
        incidents,
        rows.more or bool(spent),
    )


def carry_out(database: Database, writer: GraphWriter, what: PrunePlan, forget_drift: ForgetDrift) -> Iterator[int]:
    """Delete what the plan lists, and then the unused definitions. Yields how much of the plan each step has done."""
    yield from _in_parts(writer, what.commits, _delete_commits)
    yield from _in_parts(writer, what.runs, _delete_runs)
    while writer.write_directly(lambda states: states.tx.value(cypher("sinks/graph/delete_unused_lineages"))):
        pass
    yield from _in_parts(writer, what.incidents, _delete_incidents)
    still_due = partial(short_lived, before=what.before, going=set(what.datasets))
    for some in chunked(what.datasets, removal.DATASETS_AT_ONCE):
        names = database.read(partial(names_of, node_ids=some))
        removal.remove(writer, (), some, still_due, what.before)
        forget_drift([names[gone] for gone in names.keys() - database.read(partial(names_of, node_ids=some)).keys()])
        yield len(some)
    if not read_bookkeeping(database).rebuilding:
        newly_unused, unused = definitions.find_unused(database)
        sum(_in_parts(writer, unused, definitions.delete_marked))
        sum(_in_parts(writer, newly_unused, definitions.mark))


def prune_daily(database: Database, settings: GraphSettings, rules: Rules, forget_drift: ForgetDrift) -> None:
    """Prune once a day in a background thread, if `graph.retention` is set."""

    def loop() -> None:
        time.sleep(_FIRST_AFTER)
        while True:
            try:
                what = plan(database, now() - int(seconds_of(settings.retention) * SECOND))
                sum(carry_out(database, GraphWriter(database, settings, rules), what, forget_drift))
                log.info("pruned %s", what)
                time.sleep(0 if what.more and what.size else _EVERY)
            except Exception as error:  # nothing else would start this thread again
                log.error(
                    "pruning failed, and will be tried again: %r", error, exc_info=not isinstance(error, WakelineError)
                )
                time.sleep(_FIRST_AFTER)

    if seconds_of(settings.retention):
        threading.Thread(target=loop, name="prune", daemon=True).start()


class _OldRuns(NamedTuple):
    spare: list[dict[str, Any]]  # those that no lineage rests on
    more: bool


def _spare_runs(tx: Transaction, before: int) -> _OldRuns:
    states = States(tx)
    rows = tx.rows(cypher("sinks/graph/old_runs"), before=before, limit=MOST_AT_ONCE)
    kept = {run for job in states.jobs.all({row["job"] for row in rows}) for run in deciding_runs(states, job)}
    return _OldRuns([row for row in rows if row["id"] not in kept], len(rows) == MOST_AT_ONCE)


def _history_needs(tx: Transaction, datasets: list[str], before: int) -> tuple[set[str], list[str]]:
    """The runs that first and last saw each of the datasets' schemas, and their old commits that did neither."""
    known, runs, deletable = States(tx), set[str](), list[str]()
    for dataset, names in known.alias_groups([stored.facts.id for stored in known.datasets.all(datasets)]).items():
        states, stored = States(tx), known.datasets[dataset]  # one table's runs at a time fit in memory
        commits = commits_of(states, names) if any(known.datasets[n].facts.alive_at for n in names) else []
        if stored.dropped and len(names) == 1 and len(stored.facts.trusted) < 2 and not commits:
            continue  # a spent scratch table has no schema history to keep
        needed = compact(list(observations_of(states, names, commits)))
        versions = {(seen.table_id, seen.version) for seen in needed}
        old = (c for c in commits[:-1] if c["_at"] < before and (c["table_id"], c["version"]) not in versions)
        runs.update(seen.run_id for seen in needed)
        deletable += [commit["id"] for commit in old if commit["_dataset"] == dataset]
    return runs, deletable


def _deletable(rows: list[dict[str, Any]], schema_runs: set[str], commits: set[str]) -> list[str]:
    deletable = {r["id"]: r for r in rows if r["run_id"] not in schema_runs and commits.issuperset(r["commits"])}
    children = Counter({run: row["children"] for run, row in deletable.items()})
    in_order = [run for run in deletable if not children[run]]
    for run in in_order:  # the list grows: a parent can go once all its children can
        if (parent := deletable[run]["parent"]) in deletable:
            children[parent] -= 1
            in_order += [] if children[parent] else [parent]
    return in_order


def _in_parts(writer: GraphWriter, nodes: list[str], work: Callable[..., None]) -> Iterator[int]:
    for some in chunked(nodes, _PER_TRANSACTION):
        writer.write_directly(partial(work, nodes=some))
        yield len(some)


def _delete_incidents(states: States, nodes: list[str]) -> None:
    lock(states.tx)
    states.tx.value(cypher("sinks/graph/delete_incidents"), ids=nodes)


def _delete_commits(states: States, nodes: list[str]) -> None:
    states.tx.value(cypher("sinks/graph/delete_nodes", label=ids.LABELS[ids.COMMIT]), ids=nodes)


def _delete_runs(states: States, nodes: list[str]) -> None:
    """Events have gone on arriving since the plan was made, so under the lock each run is looked at again."""
    runs, written = states.runs.all(nodes), defaultdict[str, set[str]](set)
    for run in runs:
        written[run.facts.job].update(run.facts.outputs)
    kept = {run for job in states.jobs.all(written) for run in deciding_runs(states, job, written[job.facts.id])}
    spare = [run.facts.id for run in runs if run.facts.id not in kept]
    deleted = states.runs.all(states.tx.value(cypher("sinks/graph/delete_spare_runs"), ids=spare))
    # The edges stay, but the count of a lineage goes with its last run.
    changeset = Changeset(states)
    outputs = Counter(past_lineage_id(run.facts.job, o) for run in deleted for o in output_lineages(run.facts))
    changeset.past_lineages.load(outputs)
    for node_id in outputs:
        if past := changeset.past_lineages.get(node_id):
            changeset.past_lineages[node_id] = replace(past, runs=max(0, past.runs - outputs[node_id]))
    diff_states(changeset).write(states.tx)
