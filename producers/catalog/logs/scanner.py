"""Reads one query log, and publishes how its clients differ from the last reading."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from xxhash import xxh3_128_hexdigest

from wakeline.producers.catalog.logs.events import LogEvents
from wakeline.producers.catalog.logs.state import FORMAT, LogState, Published
from wakeline.producers.catalog.logs.summary import summary
from wakeline.producers.catalog.logs.uses import QueryResolver, fingerprint
from wakeline.producers.catalog.query_log import QueryLog, ShapeKey, UnreadableLogError
from wakeline.producers.catalog.tables import CatalogTables
from wakeline.producers.publish import Publisher, publish_each
from wakeline.producers.state_files import StateFile
from wakeline.schemas.errors import UnreachableError
from wakeline.schemas.events import Json
from wakeline.schemas.times import HOUR, SECOND

log = logging.getLogger(__name__)

KnownStatements = Callable[[str], Iterable[str]]
"""The statements of the jobs that use a namespace and report for themselves. Raises UnreachableError."""

_KNOWN_FOR = 300 * SECOND


class LogScanner:
    """Its methods block."""

    def __init__(self, events: LogEvents, quiet_after: int, file: Path, known_statements: KnownStatements) -> None:
        self._events, self._quiet_after, self._known_statements = events, quiet_after, known_statements
        self._file = StateFile(file, LogState, FORMAT, "a client that has gone quiet since will stay in the graph")
        self.state = self._file.load()
        self._resolver = QueryResolver({}, events.dialect)
        self._known: set[str] = set()
        self._known_at = 0

    def scan(
        self, source: QueryLog, tables: CatalogTables, publisher: Publisher, at: int, unchanged_too: bool = False
    ) -> None:
        """`at` is the present time. The state is stored only once Kafka has the events.

        Raises UnreachableError, after which the next scan starts from the stored state.
        """
        at = max(at, self.state.read_at + 2)
        try:
            events, is_changed = self._read(source, tables, at, unchanged_too)
            if events:
                publish_each(publisher, events)
            if events or is_changed:
                self._file.save(self.state)
        except UnreachableError:
            self.state = self._file.load()
            raise

    def _read(self, source: QueryLog, tables: CatalogTables, at: int, unchanged_too: bool) -> tuple[list[Json], bool]:
        state, count = self.state, len(self.state.shapes)
        try:
            calls = source.calls(state.read_at, at)
        except UnreadableLogError as error:  # its clients stay, since nothing shows that they have stopped
            return list(self._status(at, 0, str(error), unchanged_too)), False
        if tables is not self._resolver.tables:
            self._resolver = QueryResolver(tables, self._events.dialect)
        risen = state.take(calls, at)
        has_news = self._resolve(source, risen) | state.forget_quiet(at - self._quiet_after)
        events = list(self._status(at, state.began_at, calls.gap, unchanged_too))
        if has_news or events:  # the status is repeated hourly, and brings the counts up to date
            events += self._clients(at, refresh=bool(events), unchanged_too=unchanged_too)
        return events, bool(risen) or len(state.shapes) != count or not calls.are_totals

    def _status(self, at: int, began_at: int, problem: str, unchanged_too: bool) -> Iterator[Json]:
        state = self.state
        if unchanged_too or problem != state.problem or (began_at and at >= state.reported_at + HOUR):
            if problem and problem != state.problem:
                log.warning("%s: %s", self._events.log_name, problem)
            state.problem, state.reported_at = problem, at
            yield self._events.of_log(at, began_at, problem)

    def _resolve(self, source: QueryLog, risen: list[ShapeKey]) -> bool:
        """Parse the shapes that have just come to count, and say whether anything is now used differently."""
        resolver, shapes, new, is_changed = self._resolver, self.state.shapes, [], False
        for key in risen:
            if (uses := shapes[key].uses) is None or any(name in resolver.named for name in uses.lacking):
                new.append(key)
            elif (present := tuple(map(resolver.after_renames, uses.tables))) != uses.tables:
                shapes[key].uses, is_changed = uses._replace(tables=present), True
        queries = source.queries(new) if new else {}
        resolved = {query: resolver.resolve(query) for query in {queries[key] for key in new if key in queries}}
        for key in queries.keys() & new:
            shapes[key].uses = resolved[queries[key]]
        return is_changed or any(uses.tables for uses in resolved.values())

    def _clients(self, at: int, refresh: bool, unchanged_too: bool) -> Iterator[Json]:
        published, events = self.state.published, self._events
        clients = self.state.by_client(self._known_fingerprints(at, refresh) if any(self.state.counted()) else ())
        for client in published.keys() - clients.keys():
            yield from events.ending(client, published.pop(client), at - 1)
            yield events.retirement(client, at)
        for client, shapes in clients.items():
            uses = (use for shape in shapes if shape.uses for use in shape.uses.tables)
            parts = summary(uses, self._resolver.tables, events.dialect)
            content, was = xxh3_128_hexdigest(repr(parts).encode()), published.get(client)
            if was and was.content == content:
                if not (unchanged_too or (refresh and any(shape.seen_at > was.at for shape in shapes))):
                    continue
                published[client] = Published(content, len(parts), was.since, at)
            else:
                yield from events.ending(client, was, at - 1) if was else ()
                published[client] = Published(content, len(parts), at, at)
            yield from events.of_client(client, published[client], parts, shapes)

    def _known_fingerprints(self, at: int, refresh: bool) -> set[str]:
        if refresh or at >= self._known_at + _KNOWN_FOR:
            try:
                self._known, self._known_at = set(map(fingerprint, self._known_statements(self._events.namespace))), at
            except UnreachableError as error:
                log.warning("The queries of known jobs may be counted twice until the graph answers: %s", error)
        return self._known
