"""Reads one table's commits in order, and handles log clean-ups, missing versions and re-created tables."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import chain

import msgspec

from wakeline.producers.delta.definition import TableDefinition
from wakeline.producers.delta.describe import describe
from wakeline.producers.delta.log import CommitFile, Listing, Log
from wakeline.producers.delta.settings import DeltaSettings
from wakeline.producers.delta.statistics import StatisticsReader
from wakeline.producers.delta.storage import Folder
from wakeline.schemas.commits import Commit
from wakeline.schemas.errors import UnreachableError, WakelineError

_logger = logging.getLogger(__name__)
BATCH = 256
_ATTEMPTS = 5
_CLOCK_SKEW_US = 300_000_000
_CATALOG_FEATURES = frozenset({"catalogManaged", "catalogOwned-preview"})
_downloads = ThreadPoolExecutor(16, "delta-download")


class Cursor(msgspec.Struct, frozen=True):
    """The last commit read."""

    version: int
    fingerprint: str
    etag: str | None
    definition: TableDefinition


class _ChangedError(Exception):
    """The log is no longer the one that was being read."""


class Reader:
    """Call `read` for the commits after `cursor`, publish them, and only then store the new `cursor`.

    `report` gets warnings, as of gaps. Without a cursor, reading starts at the oldest commit from `first` on.
    """

    def __init__(
        self,
        log: Log,
        cursor: Cursor | None = None,
        report: Callable[[str], None] = _logger.warning,
        *,
        first: int = 0,
    ) -> None:
        self.log = log
        self.cursor = cursor
        self._first = first
        self._dataset = log.table.dataset
        self._report = report
        self._listing: Listing | None = None
        self._lost: Cursor | None = None

    def __iter__(self) -> Iterator[Commit]:
        while commits := self.read():
            yield from commits

    @property
    def is_gone(self) -> bool:
        """Whether the last listing found no table."""
        return self._listing is not None and not (self.cursor or self._listing.versions or self._listing.checkpoints)

    def read(self, relist: bool = False) -> list[Commit]:
        """Return the next BATCH commits at most, or none once caught up. Blocks, and raises WakelineError.

        When nothing is new, this costs one request: for the next version, or with `relist` for a listing. Only a
        listing detects a gap, or a re-created table with fewer versions than the cursor, so ask for one now and then.
        """
        changes = 0
        while changes < _ATTEMPTS:
            try:
                if relist or not (self._listing and self.cursor and self.cursor.definition.is_complete):
                    self._listing = self._list()
                    if self._listing.at_or_after(self.cursor.version + 1 if self.cursor else 0) is None:
                        return []
                before = self.cursor
                if not (commits := self._read(self._listing)):
                    return []
                if commits := self._without_leftovers(commits):
                    self._report_gaps(before, commits)
                    return commits
            except _ChangedError:
                self._listing, changes = None, changes + 1
        raise UnreachableError(f"{self.log.table} keeps changing while it is read: try again")

    def rewind(self, cursor: Cursor | None) -> None:
        """Go back to a stored cursor, because what was read since could not be published."""
        self.cursor, self._listing = cursor, None

    def _list(self) -> Listing:
        if cursor := self.cursor:
            listing = self.log.listing(cursor.version)
            if cursor.etag and cursor.etag == listing.first_etag:
                return listing
            if self.log.fingerprint(cursor.version) == cursor.fingerprint:  # a copy of the same file
                self.cursor = msgspec.structs.replace(cursor, etag=listing.first_etag)
                return listing
            self._lose_cursor()
        return self.log.listing(self._first)

    def _read(self, listing: Listing) -> list[Commit]:
        cursor = self.cursor
        # Ask for the next version even if it isn't listed: a listing can miss a file that is written meanwhile.
        entries = self._entries(cursor.version + 1 if cursor else max(self._first, listing.versions[0] - 1), listing)
        if not entries:
            if (start := listing.at_or_after(cursor.version + 1 if cursor else 0)) is None:
                return []
            if not (entries := self._entries(start, listing)):
                raise _ChangedError
        elif not cursor and self._first < entries[0].version < listing.versions[0]:
            raise _ChangedError

        adjoins = cursor is not None and entries[0].version == cursor.version + 1
        definition = cursor.definition if cursor and adjoins else TableDefinition()
        commits, statistics = [], StatisticsReader(definition)
        for entry in entries:
            definition = self._completed(definition, entry.version - 1, listing).after(entry.actions)
            definition = self._completed(definition, entry.version, listing)
            statistics = statistics if statistics.definition is definition else StatisticsReader(definition)
            commits.append(describe(self._dataset, entry, statistics, self.log.table.settings.omit_personal_data))

        # Checked last: if the file that the batch builds on is still there, all of it came from that same table.
        anchor = cursor or entries[0]
        if self.log.fingerprint(anchor.version) != anchor.fingerprint:
            self._lose_cursor()
            raise _ChangedError
        self.cursor = Cursor(entries[-1].version, entries[-1].fingerprint, entries[-1].etag, definition)
        return commits

    def _lose_cursor(self) -> None:
        self._lost, self.cursor = self.cursor or self._lost, None

    def _entries(self, start: int, listing: Listing) -> list[CommitFile]:
        """Read consecutive commits from `start`. If a later one fails, return those before it: the next call raises."""
        if not (first := self.log.entry(start)):  # alone, since it may be the one that the rest are checked against
            return []
        entries, rest = [first], range(start + 1, start + BATCH)
        # In an object store the time goes into waiting, so the files known to be there are fetched together.
        ahead = 0 if self.log.table.is_local or not listing.versions else max(0, listing.versions[-1] - start)
        with suppress(WakelineError):
            for entry in chain(_downloads.map(self.log.entry, rest[:ahead]), map(self.log.entry, rest[ahead:])):
                if entry is None:
                    break
                entries.append(entry)
        return entries

    def _completed(self, definition: TableDefinition, version: int, listing: Listing) -> TableDefinition:
        if definition.is_complete or version not in listing.checkpoints:
            return definition
        if (found := self.log.definition(listing.checkpoints[version])) is None:
            raise _ChangedError
        return found if found.state else definition

    def _without_leftovers(self, commits: list[Commit]) -> list[Commit]:
        """While a table is being deleted, what is left of its log looks like commits of some unknown table."""
        return [commit for commit in commits if commit.state or not self._lost or commit.version > self._lost.version]

    def _report_gaps(self, before: Cursor | None, commits: list[Commit]) -> None:
        first, last, table = commits[0], before or self._lost, self.log.table
        state = last.definition.state if last else None
        if not before and state and first.state and state.table_id != first.table_id:
            self._report(f"{table} was re-created, and is read again from version {first.version}")
            self._lost = None
        elif last and first.version > last.version + 1:
            self._report(f"{table}: the log skips from version {last.version} to {first.version}")
        elif not last and first.version > self._first:
            self._report(f"{table}: the log begins at version {first.version}")
        if not before and _CATALOG_FEATURES.intersection(commits[-1].features):
            self._report(f"{table}: a catalog manages this table, so its newest commits may not be in the log yet")


def commits_between(location: str, start_us: int, end_us: int, settings: DeltaSettings) -> list[Commit]:
    """The commits of a span of time, ends included, read from the nearest checkpoint before them.

    A missing table has none. Blocks, and raises UnreachableError or UsageError.
    """
    log = Log(Folder.at(location, settings))
    for hint in dict.fromkeys([log.checkpoint_hint(), 0]):
        listing = log.listing(hint, since=start_us - _CLOCK_SKEW_US)  # a file is written after the time in it
        if hint in listing.checkpoints and hint in listing.versions and listing.first_recent != hint:
            break
    if listing.first_recent is None:
        return []
    first = max((version for version in listing.checkpoints if version <= listing.first_recent), default=0)
    commits = []
    for commit in Reader(log, report=lambda _: None, first=first):
        if commit.committed_at > end_us + _CLOCK_SKEW_US:
            break
        if start_us <= commit.committed_at <= end_us:
            commits.append(commit)
    return commits
