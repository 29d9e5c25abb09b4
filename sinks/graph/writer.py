"""Writes facts into the graph: one batch, one transaction, one writer at a time."""

from __future__ import annotations

import itertools
import json
import logging
import secrets
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

from msgspec.structs import replace
from neo4j import WRITE_ACCESS

from wakeline.common.admin import Offsets, offsets_from, offsets_text
from wakeline.common.errors import UnreachableError
from wakeline.queries.database import Database, Transaction, check_format, cypher
from wakeline.queries.states import StateCache, States
from wakeline.schemas.definitions import Definition
from wakeline.schemas.facts import Facts, merge
from wakeline.schemas.limits import DATASET_PAIRS
from wakeline.schemas.stored import FORMAT, StoredDataset, StoredJob, StoredRun
from wakeline.sinks.graph import commits
from wakeline.sinks.graph.aliases import Aliases
from wakeline.sinks.graph.draft import Draft
from wakeline.sinks.graph.edits import Edits, statement
from wakeline.sinks.graph.forgotten import without_forgotten
from wakeline.sinks.graph.settings import GraphSettings
from wakeline.sinks.graph.settle import settle
from wakeline.sinks.graph.show import show

log = logging.getLogger(__name__)

T = TypeVar("T")
Bookkeeping = dict[str, Any]
Origin = tuple[str, int, int]

_NEW_BYTES = 300 << 10
_CACHE_BYTES, _KNOWN_DEFINITIONS = 96 << 20, 200_000


def create_constraints(database: Database) -> None:
    """A user without the right to create them can work once someone else has."""
    wanted = statement("constraints").partition("\n")[2].partition("\n")[2].split(";")
    existing = {row["name"] for row in database.read(lambda tx: tx.rows("SHOW INDEXES YIELD name"))}
    if missing := [line for line in wanted if line.split()[2] not in existing]:
        database.write(lambda tx: [tx.value(line) for line in missing])
        with database.session(WRITE_ACCESS) as session:
            session.run("CALL db.awaitIndexes(3600)").consume()


class GraphWriter:
    def __init__(self, database: Database, settings: GraphSettings, rebuilds: bool = False) -> None:
        self._rebuilds = rebuilds
        self._database = database
        self._aliases = Aliases(settings)
        self._cache = StateCache(_CACHE_BYTES)
        self._defined: set[str] = set()  # keys of `Facts.unfolded` that the graph has: every batch repeats them
        self._token = ""
        self._reached: Offsets = {}

    def prepare(self) -> None:
        """Create the constraints, and apply the aliases as they are now set."""
        create_constraints(self._database)

        def apply_aliases(draft: Draft, _books: Bookkeeping) -> None:
            if realiased := self._aliases.join_all(draft):
                commits.tie(draft, realiased)

        books = self._database.read(lambda tx: tx.value(cypher("bookkeeping"))) or {}
        if not books.get("rebuilding"):  # a rebuild applies them itself, and a role must be able to start meanwhile
            self.transact(apply_aliases)

    def offsets(self) -> Offsets:
        """How far the graph has come in each partition. A restored or emptied graph is filled again from there."""
        books = self._database.read(lambda tx: tx.value(cypher("bookkeeping"))) or {}
        self._reached = offsets_from(books.get("offsets"))
        return dict(self._reached)

    def portions(self, batch: Sequence[Facts]) -> Iterator[slice]:
        """What to write in each transaction. New edges and columns cost Neo4j much memory; repeated runs make none."""
        start, new, pairs = 0, 0, 0
        for number, facts in enumerate(batch):
            own = sum(size for key, size in facts.unfolded.items() if key not in self._defined)
            if number > start and (new + own > _NEW_BYTES or pairs + facts.pairs > DATASET_PAIRS):
                yield slice(start, number)
                start, new, pairs = number, 0, 0
            new, pairs = new + own, pairs + facts.pairs
        yield slice(start, len(batch))

    def write(self, batch: Sequence[Facts], origins: Sequence[Origin] = (), whole: Facts | None = None) -> None:
        """One transaction. `origins` are the topic, partition and offset of each record, where they came from Kafka.
        `whole` is the record that the batch was taken from, if it is only a part.
        """
        definitions: dict[str, Definition] = {}

        def merge_batch(draft: Draft, books: Bookkeeping) -> None:
            offsets = offsets_from(books.get("offsets"))
            if any(offsets.get(partition, 0) < offset for partition, offset in self._reached.items()):
                raise UnreachableError("the graph has gone back in time, as after a restore: starting again from there")
            covered, tombstones = offsets_from(books.get("covered")), json.loads(books.get("forgotten", "{}"))
            stale = {n for n, (topic, partition, at) in enumerate(origins) if at < covered.get((topic, partition), 0)}
            fresh = [facts for n, facts in enumerate(batch) if n not in stale]  # a rebuild has read their events
            if tombstones:
                fresh = [without_forgotten(f, whole or f, tombstones, draft.__getitem__) for f in fresh]
            definitions.clear()
            definitions.update((d.id, d) for facts in fresh for d in facts.definitions if d.id not in self._defined)
            _merge(draft, fresh, definitions)
            settle(draft)
            for facts, (topic, partition, offset) in zip(batch, origins, strict=False):
                if offset >= offsets.get((topic, partition), 0):  # not a repeat
                    books["duplicates"] = books.get("duplicates", 0) + facts.duplicates
                offsets[topic, partition] = offset + 1
            books["offsets"] = offsets_text(offsets)
            books["has_commits"] = books.get("has_commits") or any(facts.commits for facts in batch)

        self.transact(merge_batch)
        if len(self._defined) > _KNOWN_DEFINITIONS:
            self._defined.clear()
        uses = (d.id + schema for facts in batch for d in facts.datasets for schema in (*d.trusted, *d.partial))
        self._defined.update(definitions, uses)
        self._reached |= {(topic, partition): offset + 1 for topic, partition, offset in origins}

    def transact(self, change: Callable[[Draft, Bookkeeping], None]) -> None:
        """Under the writer's lock, let `change` alter a draft and the bookkeeping, and write what follows from it."""

        def work(states: States, books: Bookkeeping) -> dict[str, bytes]:
            # 1. Merge, and work out what follows.
            draft, edits = Draft(states), Edits()
            change(draft, books)
            packed = show(draft, edits)
            # 2. Write the difference.
            edits.write(states.tx)
            # 3. Write what rests on the graph as it now is.
            realiased = self._aliases.join_changed(draft)
            if books.get("has_commits"):
                commits.tie(draft, realiased)
            return packed

        for node_id, state in self._locked(work, timeout=60).items():
            self._cache.put(node_id, state)

    def bypass(self, work: Callable[[States], T], timeout: float = 60) -> T:
        """Under the lock, let `work` write the graph directly."""
        result = self._locked(lambda states, _: work(states), timeout)
        self._token = ""
        return result

    def _locked(self, work: Callable[[States, Bookkeeping], T], timeout: float) -> T:
        token = secrets.token_hex(8)

        def attempt(tx: Transaction) -> T:
            books = tx.value(statement("lock"), format=FORMAT)
            check_format(books["format"])
            if books.get("rebuilding") and not self._rebuilds:
                raise _RebuildingError
            if books.get("token") != self._token:  # someone else has written, so what is cached may be out of date
                self._cache, self._defined, self._token = StateCache(_CACHE_BYTES), set(), ""
            result = work(States(tx, self._cache), books)
            tx.value(statement("unlock"), bookkeeping=books | {"token": token})
            return result

        for waited in itertools.count():
            try:
                result = self._database.write(attempt, timeout)
            except _RebuildingError:
                if waited % 60 == 0:
                    log.warning("waiting for a rebuild to end; if it was interrupted, run `wakeline rebuild` again")
                time.sleep(1)
            else:
                break
        self._token = token
        return result


class _RebuildingError(Exception):
    pass


def _merge(draft: Draft, batch: Sequence[Facts], definitions: Mapping[str, Definition]) -> None:
    commit_facts = [(commits.id_of(fact), fact) for facts in batch for fact in facts.commits]
    records = [record.id for facts in batch for part in (facts.runs, facts.jobs, facts.datasets) for record in part]
    draft.load([*records, *definitions, *(commit for commit, _ in commit_facts)])
    for definition in definitions.values():
        if draft[definition.id] is None:
            draft[definition.id] = definition
    for facts in batch:
        parts: Any = (StoredRun, facts.runs), (StoredJob, facts.jobs), (StoredDataset, facts.datasets)
        for stored_type, part in parts:
            for record in part:
                stored = draft[record.id]
                draft[record.id] = replace(stored, facts=merge(stored.facts, record)) if stored else stored_type(record)
    for commit, fact in commit_facts:
        draft[commit] = commits.merge_commit(draft[commit], fact)
