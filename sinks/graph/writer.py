"""Writes facts into the graph, one transaction at a time and one writer at a time."""

from __future__ import annotations

import logging
import secrets
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import count
from typing import TypeVar

from wakeline.common.admin import Offsets
from wakeline.queries.store.bookkeeping import Bookkeeping, read_bookkeeping
from wakeline.queries.store.database import Database, Transaction, cypher
from wakeline.queries.store.states import States, state_cache
from wakeline.schemas import ids
from wakeline.schemas.errors import UnreachableError
from wakeline.schemas.facts import Facts, merge_facts
from wakeline.schemas.formats import FORMAT, require_known
from wakeline.schemas.limits import DATASET_PAIRS, RUN_EDGES
from wakeline.sinks.graph import outbox
from wakeline.sinks.graph.changeset import Changeset
from wakeline.sinks.graph.deriving.derive import derive
from wakeline.sinks.graph.indexes import create_indexes
from wakeline.sinks.graph.linking.aliases import Aliases
from wakeline.sinks.graph.linking.commits import link_commits
from wakeline.sinks.graph.linking.resolve import (
    jobs_with_new_names,
    jobs_with_new_schemas,
    jobs_with_new_sql,
    resolve_sql,
)
from wakeline.sinks.graph.linking.unlisted import UnlistedTables, delete_unnamed
from wakeline.sinks.graph.merge import merge_batch
from wakeline.sinks.graph.rendering.diff import diff_graph
from wakeline.sinks.graph.settings import GraphSettings
from wakeline.sinks.graph.tombstones import without_forgotten
from wakeline.sinks.graph.upgrade import migration
from wakeline.sinks.graph.upgrade.scrub import scrub
from wakeline.stream_app.extract.naming import Namer
from wakeline.stream_app.settings import Rules

log = logging.getLogger(__name__)

T = TypeVar("T")
Position = tuple[str, int, int]
"""A record's topic, partition and offset."""

_NEW_BYTES = 300 << 10
_CACHE_BYTES, _KNOWN_DEFINITIONS = 64 << 20, 200_000


class GraphWriter:
    """Every method blocks on Neo4j, and raises UnreachableError. A write first migrates a graph of an older format."""

    def __init__(self, database: Database, settings: GraphSettings, rules: Rules, rebuilds: bool = False) -> None:
        self.rules, self._namer = rules, Namer(rules)
        self._rebuilds = rebuilds
        self._database = database
        self._aliases = Aliases(settings)
        self._cache = state_cache(_CACHE_BYTES)
        self._defined: set[tuple[str, str]] = set()  # keys of `Facts.definition_costs` that the graph already has
        self._token = ""
        self._reached: Offsets = {}

    def prepare(self) -> None:
        """Create the indexes, migrate the graph if it is older, and apply the aliases as they are now set."""
        create_indexes(self._database)

        def apply_aliases(changeset: Changeset, _bookkeeping: Bookkeeping) -> None:
            if realiased := self._aliases.join_all(changeset):
                link_commits(changeset, realiased)

        # A rebuild applies them itself, and a role must be able to start meanwhile.
        if not read_bookkeeping(self._database).rebuilding:
            self.transact(apply_aliases)

    def offsets(self, topic_id: str, ends: Callable[[], Offsets]) -> Offsets:
        """How far the graph has come on this facts topic. A restored or emptied graph is filled again from there."""
        stored = read_bookkeeping(self._database)
        # A rebuild ends by storing new offsets, and a role must be able to start meanwhile.
        if not stored.rebuilding and (stored.facts_topic != topic_id or stored.is_of_another_topic(topic_id, ends())):
            self.transact(lambda _, bookkeeping: bookkeeping.follow(topic_id, ends()))
        stored.follow(topic_id, ends())
        self._reached = stored.offsets
        return dict(self._reached)

    def portions(self, batch: Sequence[Facts]) -> Iterator[slice]:
        """Divide a batch into transactions. New edges and columns cost Neo4j much memory; repeated runs make none."""
        start, new, pairs, edges = 0, 0, 0, 0
        for number, facts in enumerate(batch if len(batch) > 1 else ()):
            own = sum(size for key, size in facts.definition_costs().items() if key not in self._defined)
            if number > start and (new + own > _NEW_BYTES or pairs + facts.pairs > DATASET_PAIRS or edges > RUN_EDGES):
                yield slice(start, number)
                start, new, pairs, edges = number, 0, 0, 0
            new, pairs, edges = new + own, pairs + facts.pairs, edges + facts.run_edges
        yield slice(start, len(batch))

    def write_all(self, batch: Sequence[Facts]) -> None:
        """Write facts that have no place in Kafka, in as many transactions as they need."""
        for portion in self.portions(batch):
            self.write(batch[portion], timeout=3600)

    def write(
        self,
        batch: Sequence[Facts],
        positions: Sequence[Position] = (),
        whole: Facts | None = None,
        timeout: float = 60,
    ) -> None:
        """Write a batch in one transaction, together with its `positions` in Kafka if it came from there.

        `whole` is the record that the batch was taken from, if it is only a part.
        """
        written = Facts()

        def change(changeset: Changeset, bookkeeping: Bookkeeping) -> None:
            nonlocal written
            if any(bookkeeping.offsets.get(partition, 0) < offset for partition, offset in self._reached.items()):
                raise UnreachableError("the graph has gone back in time, as after a restore: starting again from there")
            written = _unwritten(changeset, bookkeeping, batch, positions, whole)
            merge_batch(changeset, written, [d for d in written.definitions if (d.id, "") not in self._defined])
            derive(changeset)
            if any(facts.has_values for facts in batch):
                scrub(changeset, self.rules.privacy)
            outbox.add(changeset, bookkeeping)
            for facts, (topic, partition, offset) in zip(batch, positions, strict=False):
                if offset >= bookkeeping.offsets.get((topic, partition), 0):  # not a repeat
                    bookkeeping.duplicates += facts.duplicates
                bookkeeping.offsets[topic, partition] = offset + 1
            bookkeeping.has_commits |= any(facts.commits for facts in batch)

        self.transact(change, timeout)
        if len(self._defined) > _KNOWN_DEFINITIONS:
            self._defined.clear()
        self._defined.update(written.definition_costs())
        self._reached |= {(topic, partition): offset + 1 for topic, partition, offset in positions}

    def transact(
        self, change: Callable[[Changeset, Bookkeeping], None], timeout: float = 60, resolve: Collection[str] = ()
    ) -> None:
        """Under the lock, let `change` alter states and the bookkeeping, and write what follows from that.

        The SQL of the jobs in `resolve` is resolved again, even if nothing of theirs changes.
        """

        def work(states: States, bookkeeping: Bookkeeping) -> tuple[dict[str, bytes], list[str]]:
            changeset = Changeset(states)
            change(changeset, bookkeeping)
            return self._write_changes(changeset, bookkeeping, resolve)

        written, deleted = self._when_writable(work, timeout)
        self._cache.update(written)
        for node in deleted:
            self._cache.pop(node, None)

    def write_directly(self, work: Callable[[States], T], timeout: float = 60) -> T:
        """Under the lock, let `work` run its own statements. The caches are dropped afterwards."""
        result = self._when_writable(lambda states, _: work(states), timeout)
        self._token = ""
        return result

    def _write_changes(
        self, changeset: Changeset, bookkeeping: Bookkeeping, resolve: Collection[str]
    ) -> tuple[dict[str, bytes], list[str]]:
        """Gives the packed state of each node that was written, and the nodes that were deleted."""
        # 1. Write the difference that the changed states make to the graph.
        mutations = diff_graph(changeset)
        mutations.write(changeset.tx)
        written = mutations.states
        # 2. Write the edges that depend on the graph as it now is.
        realiased = self._aliases.join_changed(changeset)
        if bookkeeping.has_commits:
            link_commits(changeset, realiased)
        # 3. Resolve SQL. The columns that one job's SQL gives a table can change what the next job's SQL means.
        jobs, affected = jobs_with_new_sql(changeset), set(resolve)
        unlisted, reshaped = UnlistedTables(self._namer, bookkeeping.forgotten), set(changeset.datasets.new)
        while True:
            if bookkeeping.has_open_sql:
                jobs, affected = jobs | jobs_with_new_schemas(changeset), affected | jobs_with_new_names(changeset)
            if not (jobs or affected):
                return written, delete_unnamed(changeset, reshaped)
            changeset = Changeset(changeset)
            resolve_sql(changeset, jobs, affected, unlisted)
            mutations = diff_graph(changeset)
            mutations.write(changeset.tx)
            written |= mutations.states
            reshaped.update(changeset.datasets.new)
            self._aliases.join_changed(changeset)
            bookkeeping.has_open_sql |= any(j.resolved and j.resolved.uses_graph for j in changeset.jobs.new.values())
            jobs, affected = set(), set()

    def _when_writable(self, work: Callable[[States, Bookkeeping], T], timeout: float) -> T:
        """Run `work` under the lock, after any migration and once any rebuild by another process has ended."""

        def guarded(states: States, bookkeeping: Bookkeeping) -> tuple[T] | None:
            if migration.is_needed(bookkeeping):
                if jobs := migration.migrate_batch(States(states.tx), bookkeeping, self.rules.privacy):
                    self._write_changes(Changeset(States(states.tx)), bookkeeping, jobs)
                return None
            if bookkeeping.rebuilding and not self._rebuilds:
                raise _RebuildingError
            return (work(states, bookkeeping),)

        waits = count()
        while True:
            try:
                if done := self._locked(guarded, timeout):
                    return done[0]
            except _RebuildingError:
                if next(waits) % 60 == 0:
                    log.warning("waiting for a rebuild to end; if it was interrupted, run `wakeline rebuild` again")
                time.sleep(1)

    def _locked(self, work: Callable[[States, Bookkeeping], T], timeout: float) -> T:
        token = secrets.token_hex(8)

        def attempt(tx: Transaction) -> T:
            bookkeeping = Bookkeeping.of(tx.value(cypher("sinks/graph/lock"), format=FORMAT))
            require_known(bookkeeping.format, "the graph")
            if bookkeeping.token != self._token or not self._token:  # another process has written
                self._cache, self._defined, self._token = state_cache(_CACHE_BYTES), set(), ""
            result = work(States(tx, self._cache), bookkeeping)
            bookkeeping.token = token
            tx.value(cypher("sinks/graph/unlock"), bookkeeping=bookkeeping.properties())
            return result

        result = self._database.write(attempt, timeout)
        self._token = token
        return result


class _RebuildingError(Exception):
    pass


def _unwritten(
    changeset: Changeset,
    bookkeeping: Bookkeeping,
    batch: Sequence[Facts],
    positions: Sequence[Position],
    whole: Facts | None,
) -> Facts:
    """The batch without the facts whose events a rebuild has read, and without what has been forgotten."""
    covered = {n for n, (topic, part, at) in enumerate(positions) if at < bookkeeping.covered.get((topic, part), 0)}
    fresh = [facts for n, facts in enumerate(batch) if n not in covered]
    merged, forgotten = merge_facts(fresh), bookkeeping.forgotten

    def exists(node: str) -> bool:
        return (changeset.datasets if node[0] == ids.DATASET else changeset.jobs).get(node) is not None

    if not forgotten or without_forgotten(merged, Facts(), forgotten, exists) is merged:
        return merged
    # One record at a time, or a later event would bring back what only an earlier one names.
    return merge_facts([without_forgotten(one, whole or one, forgotten, exists) for one in fresh])
