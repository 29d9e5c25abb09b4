"""Keeps, through a rebuild, what the input topics no longer hold.

The graph's states are copied to `Saved` nodes as it is emptied, so an interrupted rebuild loses nothing. Once the
topics have been read, whatever they didn't give is written back, under the present rules.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator
from functools import partial
from operator import attrgetter

from more_itertools import chunked
from msgspec.structs import replace

from wakeline.queries.store.database import Database, Transaction, cypher
from wakeline.queries.store.states import States
from wakeline.schemas import ids
from wakeline.schemas.facts import CommitFact, DatasetFacts, Facts, JobFacts, RunFacts, merge, merge_by_id
from wakeline.sinks.graph.retention.renaming import NewNames, Renamer
from wakeline.sinks.graph.tombstones import without_forgotten
from wakeline.sinks.graph.writer import GraphWriter

_KINDS = ids.DATASET, ids.JOB, ids.DERIVATION, ids.RUN, ids.DECLARATION, ids.COMMIT
_progress = attrgetter("span", "started", "end", "statements")  # what no naming rule changes
_PER_PAGE, _PER_RECORD = 1000, 50


def size(tx: Transaction) -> int:
    """How many nodes `write_back` would go through."""
    labels = (ids.SAVED, *map(ids.LABELS.__getitem__, _KINDS))
    return sum(tx.value(cypher("sinks/graph/count_nodes", label=label)) for label in labels)


def empty(writer: GraphWriter, save: bool) -> None:
    """Delete all that was made from events."""
    for kind, label in ids.LABELS.items():
        if kind != ids.ALERT:
            _delete_all(writer, label, save and kind in (*_KINDS, ids.DEFINITION))


def discard(writer: GraphWriter) -> None:
    _delete_all(writer, ids.SAVED, save=False)


def write_back(database: Database, writer: GraphWriter) -> Iterator[int]:
    """Yields the number of saved nodes that each transaction has dealt with."""
    names = NewNames(writer.rules)
    for page in _pages(database, ids.DATASET):
        database.read(partial(_learn, names=names, page=page))
    for kind in _KINDS:
        for page in _pages(database, kind):
            writer.write_all(database.read(partial(_missing_facts, names=names, page=page), timeout=3600))
            yield len(page)


def _delete_all(writer: GraphWriter, label: str, save: bool) -> None:
    while writer.write_directly(lambda s: s.tx.value(cypher("sinks/graph/delete_some", label=label), save=save)):
        pass


def _pages(database: Database, kind: str) -> Iterator[list[str]]:
    def after(tx: Transaction, last: str) -> list[str]:
        found = tx.value(cypher("sinks/graph/next_ids", label=ids.SAVED), after=last, limit=_PER_PAGE)
        return [node for node in found if node[0] == kind]

    page = [kind]
    while page := database.read(partial(after, last=page[-1])):
        yield page


def _learn(tx: Transaction, names: NewNames, page: list[str]) -> None:
    in_use = {dataset.facts.id for dataset in States(tx).datasets.all(page) if not dataset.unlisted}
    for dataset in States(tx, label=ids.SAVED).datasets.all(page):
        names.learn(dataset.facts, dataset.facts.id in in_use)


def _missing_facts(tx: Transaction, names: NewNames, page: list[str]) -> list[Facts]:
    reader = _SavedFacts(tx, names)
    reader.load(page)
    return list(map(reader.facts, chunked(page, _PER_RECORD)))


class _SavedFacts:
    """Serves one transaction."""

    def __init__(self, tx: Transaction, names: NewNames) -> None:
        self._saved, self._graph, self._names = States(tx, label=ids.SAVED), States(tx), names
        self._renamer = Renamer(names, self._saved.definitions.get)

    def load(self, nodes: Collection[str]) -> None:
        self._saved.runs.load(runs := _of_kind(nodes, ids.RUN, ids.DECLARATION))
        self._graph.runs.load(runs)

    def facts(self, nodes: Collection[str]) -> Facts:
        """A record of these nodes, with all that they refer to."""
        saved, renamer = self._saved, self._renamer
        renamer.met, renamer.definitions = set(nodes), {}
        runs: list[RunFacts] = []
        jobs: list[JobFacts] = []
        datasets: list[DatasetFacts] = []
        commits, done = list(self._commits(_of_kind(nodes, ids.COMMIT))), set[str]()
        while fresh := renamer.met - done:
            done |= fresh
            self.load(fresh)
            old_runs = (run.facts for run in saved.runs.all(_of_kind(fresh, ids.RUN, ids.DECLARATION)))
            runs += (renamer.run(run) for run in old_runs if self._has_expired(run))
            jobs += (renamer.job(job.facts) for job in saved.jobs.all(_of_kind(fresh, ids.JOB, ids.DERIVATION)))
            listed = (dataset for dataset in saved.datasets.all(_of_kind(fresh, ids.DATASET)) if not dataset.unlisted)
            datasets += (renamer.dataset(dataset.facts) for dataset in listed)
        excluded = [job.id for job in jobs if job.name and not self._names.job(job.namespace, job.name)]
        excluded += [dataset.id for dataset in datasets if self._names.by_id.get(dataset.id, True) is None]
        facts = Facts(
            merge_by_id(runs), merge_by_id(jobs), merge_by_id(datasets), (*renamer.definitions.values(),), (*commits,)
        )
        facts = without_forgotten(facts, Facts(), dict.fromkeys(excluded, 1), lambda _: False)
        return replace(facts, has_values=True)  # the rules of privacy may be new too

    def _has_expired(self, run: RunFacts) -> bool:
        """Whether the topics have lost any of its events."""
        again = self._graph.runs.get(run.id)
        return not again or _progress(merge(again.facts, run)) != _progress(again.facts)

    def _commits(self, nodes: Collection[str]) -> Iterator[CommitFact]:
        for stored in self._saved.commits.all(nodes):
            fact = self._renamer.commit(stored.facts)
            for listener in stored.listeners or (None,):
                yield CommitFact(replace(fact.commit, listener_run_id=listener), fact.schema, stored.read_at)


def _of_kind(nodes: Collection[str], *kinds: str) -> list[str]:
    return [node for node in nodes if node[0] in kinds]
