"""Writes facts into the graph: one batch, one transaction, one writer at a time."""

from __future__ import annotations

import json
import secrets
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from msgspec.structs import replace
from neo4j import WRITE_ACCESS

from wakeline.common.errors import UnreachableError
from wakeline.queries.database import Database, Transaction, check_format, cypher
from wakeline.queries.states import StateCache, States
from wakeline.schemas.facts import Facts, merge
from wakeline.schemas.stored import FORMAT, StoredDataset, StoredJob, StoredRun
from wakeline.sinks.graph import commits
from wakeline.sinks.graph.aliases import Aliases
from wakeline.sinks.graph.draft import Draft
from wakeline.sinks.graph.edits import Edits, statement
from wakeline.sinks.graph.settings import GraphSettings
from wakeline.sinks.graph.settle import settle
from wakeline.sinks.graph.show import show

Bookkeeping = dict[str, Any]
Origin = tuple[str, int, int]


def create_constraints(database: Database) -> None:
    """A user without the right to create them can work once someone else has."""
    wanted = statement("constraints").partition("\n")[2].partition("\n")[2].split(";")
    existing = {row["name"] for row in database.read(lambda tx: tx.rows("SHOW INDEXES YIELD name"))}
    if missing := [line for line in wanted if line.split()[2] not in existing]:
        database.write(lambda tx: [tx.value(line) for line in missing])
        with database.session(WRITE_ACCESS) as session:
            session.run("CALL db.awaitIndexes(3600)").consume()


class GraphWriter:
    def __init__(self, database: Database, settings: GraphSettings) -> None:
        self._database = database
        self._aliases = Aliases(settings)
        self._cache = StateCache()
        self._token = ""
        self._reached: dict[tuple[str, int], int] = {}

    def prepare(self) -> None:
        """Create the constraints, and apply the aliases as they are now set."""
        create_constraints(self._database)

        def apply_aliases(draft: Draft, _books: Bookkeeping) -> None:
            if realiased := self._aliases.join_all(draft):
                commits.tie(draft, realiased)

        self.transact(apply_aliases)

    def offsets(self) -> dict[tuple[str, int], int]:
        """How far the graph has come in each partition. A restored or emptied graph is filled again from there."""
        books = self._database.read(lambda tx: tx.value(cypher("bookkeeping"))) or {}
        self._reached = _offsets(books)
        return dict(self._reached)

    def write(self, batch: Sequence[Facts], origins: Sequence[Origin] = ()) -> None:
        """`origins` are the topic, partition and offset of each record, where they came from Kafka."""

        def merge_batch(draft: Draft, books: Bookkeeping) -> None:
            offsets = _offsets(books)
            if any(offsets.get(partition, 0) < offset for partition, offset in self._reached.items()):
                raise UnreachableError("the graph has gone back in time, as after a restore: starting again from there")
            _merge(draft, batch)
            settle(draft)
            for facts, (topic, partition, offset) in zip(batch, origins, strict=False):
                if offset >= offsets.get((topic, partition), 0):  # not a repeat
                    books["duplicates"] = books.get("duplicates", 0) + facts.duplicates
                offsets[topic, partition] = offset + 1
            books["offsets"] = json.dumps([[*partition, offset] for partition, offset in offsets.items()])
            books["has_commits"] = books.get("has_commits") or any(facts.commits for facts in batch)

        self.transact(merge_batch)
        self._reached |= {(topic, partition): offset + 1 for topic, partition, offset in origins}

    def transact(self, change: Callable[[Draft, Bookkeeping], None]) -> None:
        """Under the writer's lock, let `change` alter a draft and the bookkeeping, and write what follows from it."""
        token = secrets.token_hex(8)

        def work(tx: Transaction) -> dict[str, bytes]:
            # 1. Lock. If anyone else has written since, what is cached may be out of date.
            books = tx.value(statement("lock"), format=FORMAT)
            check_format(books["format"])
            if books.get("token") != self._token:
                self._cache, self._token = StateCache(), ""
            # 2. Merge, and work out what follows.
            draft, edits = Draft(States(tx, self._cache)), Edits()
            change(draft, books)
            packed = show(draft, edits)
            # 3. Write the difference, then what rests on the graph as written.
            edits.write(tx)
            realiased = self._aliases.join_changed(draft)
            if books.get("has_commits"):
                commits.tie(draft, realiased)
            tx.value(statement("unlock"), bookkeeping=books | {"token": token})
            return packed

        for node_id, state in self._database.write(work).items():
            self._cache.put(node_id, state)
        self._token = token


def _offsets(books: Mapping[str, Any]) -> dict[tuple[str, int], int]:
    return {(topic, partition): offset for topic, partition, offset in json.loads(books.get("offsets", "[]"))}


def _merge(draft: Draft, batch: Sequence[Facts]) -> None:
    commit_facts = [(commits.id_of(fact), fact) for facts in batch for fact in facts.commits]
    records = [
        r for facts in batch for part in (facts.runs, facts.jobs, facts.datasets, facts.definitions) for r in part
    ]
    draft.load([*(record.id for record in records), *(commit for commit, _ in commit_facts)])
    for facts in batch:
        for definition in facts.definitions:
            if draft[definition.id] is None:
                draft[definition.id] = definition
        parts: Any = (StoredRun, facts.runs), (StoredJob, facts.jobs), (StoredDataset, facts.datasets)
        for stored_type, part in parts:
            for record in part:
                stored = draft[record.id]
                draft[record.id] = replace(stored, facts=merge(stored.facts, record)) if stored else stored_type(record)
    for commit, fact in commit_facts:
        draft[commit] = commits.merge_commit(draft[commit], fact)
