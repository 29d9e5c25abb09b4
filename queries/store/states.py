"""Loads the stored states of nodes by their ids."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, MutableMapping
from typing import Any, Generic, TypeVar

from cachetools import LRUCache

from wakeline.domain.lineage.current import is_drop, succeeded_at
from wakeline.queries.store.database import Transaction, cypher
from wakeline.schemas import ids
from wakeline.schemas.alerts import Name
from wakeline.schemas.definitions import LINEAGE, SCHEMA, SQL_USAGE, DatasetLineage, Definition, Schema, SqlUsage
from wakeline.schemas.node_state import (
    DatasetUse,
    S,
    StateDecoder,
    StoredCommit,
    StoredDataset,
    StoredJob,
    StoredLineage,
    StoredRun,
    StoredUse,
)
from wakeline.schemas.times import NEVER

Child = TypeVar("Child", StoredRun, StoredJob)

StateCache = MutableMapping[str, bytes]
"""Packed states by node id, kept from one transaction to the next."""

_RUNS, _JOBS, _DATASETS = StateDecoder(StoredRun), StateDecoder(StoredJob), StateDecoder(StoredDataset)
_COMMITS, _DEFINITIONS = StateDecoder(StoredCommit), StateDecoder(Definition)
_USES, _PAST_LINEAGES = StateDecoder(StoredUse), StateDecoder(StoredLineage)
_ENTRY_BYTES = 300
STORED_KINDS = {
    ids.RUN: "runs",
    ids.DECLARATION: "runs",
    ids.JOB: "jobs",
    ids.DERIVATION: "jobs",
    ids.DATASET: "datasets",
    ids.COMMIT: "commits",
    ids.DEFINITION: "definitions",
    ids.USE: "uses",
    ids.PAST_LINEAGE: "past_lineages",
}


def state_cache(max_bytes: int) -> StateCache:
    return LRUCache(max_bytes, getsizeof=lambda state: min(len(state) + _ENTRY_BYTES, max_bytes))


class StateLookup(ABC, Generic[S]):
    """The states of one kind of node. Any method may query Neo4j."""

    @abstractmethod
    def get(self, node_id: str) -> S | None:
        """None for a node that doesn't exist."""

    @abstractmethod
    def load(self, node_ids: Iterable[str]) -> None:
        """Fetch these together, where `get` would fetch them one at a time."""

    def __getitem__(self, node_id: str) -> S:
        if (state := self.get(node_id)) is None:
            raise KeyError(node_id)
        return state

    def all(self, node_ids: Collection[str]) -> list[S]:
        """The states of those that exist."""
        if len(node_ids) > 1:
            self.load(node_ids)
        return [state for node_id in node_ids if (state := self.get(node_id))]


class StoredStates(StateLookup[S]):
    """The states as the graph holds them. Each is fetched at most once."""

    def __init__(self, tx: Transaction, decoder: StateDecoder[S], cache: StateCache, label: str) -> None:
        self._tx, self._decode, self._cache, self._label = tx, decoder.decode, cache, label
        self._loaded: dict[str, S | None] = {}

    def get(self, node_id: str) -> S | None:
        if node_id not in self._loaded:
            self.load([node_id])
        return self._loaded[node_id]

    def __setitem__(self, node_id: str, state: S) -> None:
        """Have this transaction find a state that the graph may not hold. Nothing is written."""
        self._loaded[node_id] = state

    def load(self, node_ids: Iterable[str]) -> None:
        missing: dict[str, list[str]] = {}
        for node_id in node_ids:
            if node_id not in self._loaded:
                packed = self._cache.get(node_id)
                self._loaded[node_id] = self._decode(packed) if packed else None
                if packed is None:
                    missing.setdefault(self._label or ids.LABELS[node_id[0]], []).append(node_id)
        for label, wanted in missing.items():
            for node_id, packed in self._tx.value(cypher("queries/states", label=label), ids=wanted):
                self._cache[node_id] = packed
                self._loaded[node_id] = self._decode(packed)


class StateView:
    """The states of every kind of node, as one transaction sees them."""

    tx: Transaction
    runs: StateLookup[StoredRun]  # and declarations
    jobs: StateLookup[StoredJob]  # and derivations
    datasets: StateLookup[StoredDataset]
    commits: StateLookup[StoredCommit]
    definitions: StateLookup[Definition]
    uses: StateLookup[StoredUse]
    past_lineages: StateLookup[StoredLineage]

    def of_kind(self, kind: str) -> Any:
        """The one of those that has the nodes whose ids start with `kind`."""
        return getattr(self, STORED_KINDS[kind])

    def dataset_name(self, dataset: str) -> Name:
        facts = self.datasets[dataset].facts
        return Name(facts.namespace, facts.name)

    def schema(self, schema_id: str) -> Schema:
        return self.definitions[schema_id].open(SCHEMA)

    def lineage(self, lineage_id: str) -> DatasetLineage | None:
        """None for an empty id."""
        return self.definitions[lineage_id].open(LINEAGE) if lineage_id else None

    def usages_of(self, job: StoredJob | None) -> list[SqlUsage]:
        """What the job's latest code needs."""
        usages = job.resolved.usages if job and job.resolved else ()
        return [usage.open(SQL_USAGE) for usage in self.definitions.all(usages)]

    def uses_of(self, job: StoredJob, datasets: Collection[str] | None = None) -> dict[str, DatasetUse]:
        """The job's uses of some datasets, or else of all that it has ever named."""
        job_id, own = job.facts.id, job.uses
        if datasets is None:
            past = self.tx.value(cypher("queries/past_uses"), job=job_id) if job.has_past else []
        else:
            past = [ids.use_id(job_id, dataset) for dataset in datasets if dataset not in own] if job.has_past else []
            own = {dataset: own[dataset] for dataset in datasets if dataset in own}
        return {stored.dataset: stored.use for stored in self.uses.all(past)} | own

    def past_lineages_of(self, job: str, dataset: str) -> list[StoredLineage]:
        return self.past_lineages.all(self.tx.value(cypher("queries/past_lineages"), use=ids.use_id(job, dataset)))

    def candidate_runs(
        self, jobs: Collection[str], before: int = NEVER, since: int = NEVER, without: Collection[str] = ()
    ) -> dict[str, list[str]]:
        """For each job, the stored runs that could decide its lineage `before` a time, or succeeded `since` one."""
        if not jobs:
            return {}
        uses = {job.facts.id: self.uses_of(job) for job in self.jobs.all(jobs)}
        self.runs.load(run for own in uses.values() for use in own.values() for run in use.deciding_runs)
        found, asked, left_out = {job: set[str]() for job in jobs}, [], set(without)
        for job, own in uses.items():
            outputs = []
            # The runs that decide an output today did so then too, unless one of them has come since.
            for dataset, use in own.items():
                runs = self.runs.all(use.deciding_runs)
                later = [r for r in runs if r.facts.id in left_out or (succeeded_at(r) or NEVER) >= before]
                found[job].update(run.facts.id for run in runs if not later)
                outputs += [[dataset, False]] if later else []
                outputs += [[dataset, True]] if later and any(is_drop(run.facts, dataset) for run in runs) else []
            asked.append([job, outputs])
        limits = {"before": before, "since": since, "without": list(without)}
        for job, runs in self.tx.value(cypher("queries/candidate_runs"), jobs=asked, **limits):
            found[job].update(runs)
        return {job: list(runs) for job, runs in found.items()}


class States(StateView):
    """What the graph holds or, given a `label`, what the nodes with that label do."""

    definitions: StoredStates[Definition]

    def __init__(self, tx: Transaction, cache: StateCache | None = None, label: str = "") -> None:
        cache = {} if cache is None else cache
        self.tx = tx
        self._names: dict[str, tuple[str, ...]] = {}
        self.runs = StoredStates(tx, _RUNS, cache, label)
        self.jobs = StoredStates(tx, _JOBS, cache, label)
        self.datasets = StoredStates(tx, _DATASETS, cache, label)
        self.commits = StoredStates(tx, _COMMITS, cache, label)
        self.definitions = StoredStates(tx, _DEFINITIONS, cache, label)
        self.uses = StoredStates(tx, _USES, cache, label)
        self.past_lineages = StoredStates(tx, _PAST_LINEAGES, cache, label)

    def alias_groups(self, datasets: Collection[str]) -> dict[str, tuple[str, ...]]:
        """The ids of all the names of each table, in order. Their states are loaded too."""
        if missing := [dataset for dataset in datasets if dataset not in self._names]:
            aliases = dict(self.tx.value(cypher("queries/alias_groups"), ids=missing))
            self._names |= {dataset: tuple(sorted({dataset, *aliases.get(dataset, ())})) for dataset in missing}
            self.datasets.load({name for dataset in missing for name in self._names[dataset]})
        return {dataset: self._names[dataset] for dataset in datasets}

    def all_names(self, datasets: Collection[str]) -> list[Name]:
        """Every name of these tables."""
        found = dict.fromkeys(name for names in self.alias_groups(datasets).values() for name in names)
        return [self.dataset_name(name) for name in found if self.datasets.get(name)]


def ancestors(states: StateLookup[Child], node_id: str) -> list[Child]:
    """A run or job, then its parent, and so on. Parents may form a cycle."""
    chain: dict[str, Child] = {}
    while node_id and node_id not in chain and (state := states.get(node_id)):
        chain[node_id] = state
        node_id = state.facts.parent.value if state.facts.parent else ""
    return list(chain.values())


def load_ancestors(states: StateLookup[Child], children: Collection[Child]) -> None:
    """Fetch them a level at a time, where `ancestors` would fetch them one by one."""
    seen: set[str] = set()
    while parents := {child.facts.parent.value for child in children if child.facts.parent} - seen:
        seen |= parents
        children = states.all(parents)
