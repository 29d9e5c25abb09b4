"""Checks one rule against the latest version and, if it is violated, finds the commit that broke it."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import takewhile

from msgspec.structs import replace

from wakeline.common.logs import redact
from wakeline.integrity.findings import Finding, FirstBadCommit, Reference, ResponsibleRun
from wakeline.integrity.rules import Rule
from wakeline.integrity.search import CommitEffect, Versions, data_periods, first_bad
from wakeline.integrity.tables import KeyColumns, Snapshot, query
from wakeline.producers.delta.log import Log
from wakeline.producers.delta.reader import Reader
from wakeline.producers.delta.settings import DeltaSettings
from wakeline.producers.delta.storage import Folder
from wakeline.schemas.alerts import Name
from wakeline.schemas.errors import WakelineError
from wakeline.schemas.times import to_datetime
from wakeline.settings.integrity import IntegritySettings


class Checker:
    """Checks every rule on a table against the same version: the latest when it is first opened."""

    def __init__(self, settings: IntegritySettings, delta: DeltaSettings) -> None:
        self._settings, self._delta = settings, delta
        self._latest: dict[str, Snapshot] = {}
        self._histories: dict[str, dict[int, tuple[CommitEffect, FirstBadCommit]]] = {}
        self.errors: list[WakelineError] = []
        """The error behind each `not_checked` finding."""

    def check(self, rule: Rule) -> Finding | None:
        """Return a finding, or None if the rule holds. Blocks while it reads the table."""
        folders = [Folder.at(key.location, self._delta) for key in rule.keys]
        parent = Reference(Name(*folders[1].dataset), rule.keys[1].columns) if folders[1:] else None
        finding = Finding(rule.kind, "not_checked", Name(*folders[0].dataset), rule.keys[0].columns, parent)
        try:
            sources = [
                KeyColumns(snapshot, [snapshot.column(name) for name in key.columns])
                for snapshot, key in zip(map(self._open, folders), rule.keys, strict=True)
            ]
            finding = replace(finding, table_id=sources[0].snapshot.table_id, version=sources[0].snapshot.version)
            if rule.is_uniqueness and query(rule.repeated_hashes_sql(), sources, self._settings.memory_mb) == [(0,)]:
                return None
            count, wanted = self._count(rule, sources), self._settings.samples
            samples = query(rule.samples_sql(wanted), sources, self._settings.memory_mb) if count and wanted else []
        except WakelineError as error:
            self.errors.append(error)
            return replace(finding, reason=redact(str(error)))
        if not count:
            return None
        finding = replace(finding, status="violated", count=count, samples=tuple(samples))
        try:
            origin, reason = self._trace(rule, sources)
        except WakelineError as error:
            return replace(finding, reason=redact(str(error)))
        run = ResponsibleRun(origin.stamp) if origin.stamp and origin.exact else None
        return replace(finding, first_version=origin.version, origin=origin, run=run, reason=reason and redact(reason))

    def _count(self, rule: Rule, sources: Sequence[KeyColumns]) -> int:
        return int(query(rule.count_sql(), sources, self._settings.memory_mb)[0][0])

    def _open(self, folder: Folder) -> Snapshot:
        if str(folder) not in self._latest:
            self._latest[str(folder)] = Snapshot(folder)
        return self._latest[str(folder)]

    def _trace(self, rule: Rule, sources: Sequence[KeyColumns]) -> tuple[FirstBadCommit, str | None]:
        """Return the commit that began the violation and, if the violation may be older, why the search stopped."""
        snapshots = list(dict.fromkeys(source.snapshot for source in sources))
        histories = [self._history(snapshot) for snapshot in snapshots]
        cleaned = "the log of earlier versions was cleaned up"
        reason, scans = cleaned, 0

        def is_bad(versions: Versions) -> bool | None:
            nonlocal reason, scans
            if not_begun := [history for history, version in zip(histories, versions, strict=False) if version < 0]:
                return False if any(0 in history for history in not_begun) else None
            if (scans := scans + 1) > self._settings.max_scans:
                reason = "the search ended at integrity.max_scans"
                return None
            try:
                earlier = list(map(_as_of, sources, versions))
                known = [source for source in earlier if source]
                return known == earlier and self._count(rule, known) > 0
            except WakelineError as error:
                reason = str(error)
                return None

        steps = [[step for step, _ in history.values()] for history in histories]
        periods = data_periods(steps, same_table=len(snapshots) < len(sources))
        period, exact = first_bad(periods, is_bad)
        if exact and period.version > 0 and period.version - 1 not in histories[period.table]:
            exact, reason = False, cleaned
        return replace(histories[period.table][period.version][1], exact=exact), None if exact else reason

    def _history(self, snapshot: Snapshot) -> dict[int, tuple[CommitEffect, FirstBadCommit]]:
        if (name := str(snapshot.folder)) not in self._histories:
            history, state = {}, None
            reader = Reader(Log(snapshot.folder), report=lambda _: None)
            for commit in takewhile(lambda commit: commit.version <= snapshot.version, reader):
                adds, removes = (commit.data_changed and n > 0 for n in (commit.files_added, commit.files_removed))
                step = CommitEffect(commit.version, commit.committed_at, adds, removes, redefines=commit.state != state)
                at, state = to_datetime(commit.committed_at), commit.state
                dataset = Name(commit.namespace, commit.name)
                origin = FirstBadCommit(
                    dataset, commit.table_id, commit.version, at, commit.operation, commit.stamp, True
                )
                history[commit.version] = step, origin
            if snapshot.version not in history:
                raise WakelineError(f"the log of {name} has no commit for version {snapshot.version}")
            self._histories[name] = history
        return self._histories[name]


def _as_of(source: KeyColumns, version: int) -> KeyColumns | None:
    """Return the key's columns at an earlier version, or None if one of them didn't exist then."""
    if version == source.snapshot.version:
        return source
    snapshot = Snapshot(source.snapshot.folder, version)
    columns = [found for column in source.columns if (found := snapshot.same_column(column))]
    return KeyColumns(snapshot, columns) if len(columns) == len(source.columns) else None
