"""The typed Python API over the graph."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import datetime
from functools import partial
from types import TracebackType
from typing import Any

from msgspec.structs import replace

from wakeline.domain.monitors.settings import MonitorSettings
from wakeline.domain.mutes import Mute
from wakeline.queries import listings, raw
from wakeline.queries.checks.dbt import check_dbt
from wakeline.queries.checks.table import Proposal, check
from wakeline.queries.dbt_import import event_of, importing
from wakeline.queries.history import history
from wakeline.queries.impact.reach import impact_of
from wakeline.queries.impact.unused import unused
from wakeline.queries.incidents.gate import gate
from wakeline.queries.incidents.listing import IncidentFilters, apply_decisions, deciding, find_incident
from wakeline.queries.incidents.plans import recover
from wakeline.queries.lineage.as_of import Period
from wakeline.queries.lineage.changes import lineage_changes
from wakeline.queries.lineage.trace import lineage
from wakeline.queries.monitors.backtest import backtest
from wakeline.queries.mutes import in_force, muting, unmuting, with_stored
from wakeline.queries.names import find
from wakeline.queries.results import (
    Backtest,
    Cause,
    History,
    Job,
    JobSummary,
    Lineage,
    LineageChanges,
    Match,
    Run,
    Table,
    TableSummary,
    TagTrace,
)
from wakeline.queries.root_cause import why
from wakeline.queries.store import decisions
from wakeline.queries.store.database import Database, Transaction
from wakeline.queries.store.states import States
from wakeline.queries.summaries import summary_of
from wakeline.queries.tags.deciding import tagging
from wakeline.queries.tags.trace import trace
from wakeline.schemas.alerts import Alert, ColumnName, Impact, Verdict
from wakeline.schemas.changes import Severity
from wakeline.schemas.columns import Column
from wakeline.schemas.dbt_manifest import parse_manifest
from wakeline.schemas.decisions import Decision, MuteInForce
from wakeline.schemas.errors import UsageError
from wakeline.schemas.events import Json
from wakeline.schemas.incidents import Incident, Status
from wakeline.schemas.limits import WALK_NODES
from wakeline.schemas.plans import GateAnswer, Hold, Plan
from wakeline.schemas.reviews import DbtImport, Review
from wakeline.schemas.times import DAY, NEVER, now, to_micros
from wakeline.schemas.unused import Unused

_REVIEW_SECONDS = 600  # a large project takes minutes to parse

Publish = Callable[[Sequence[Json], float | None], None]
"""Sends events to Kafka and, given a number of seconds, waits at most that long for them to reach the graph."""
SendDecisions = Callable[[Sequence[Decision]], None]
"""Blocks until Kafka has them."""


class Graph:
    """Get one from `wakeline.connect()`. Safe to share between threads.

    A `name` is a dataset's or job's name or any unambiguous ending of it; `namespace` narrows the search. Every
    method blocks, and may raise UsageError or UnreachableError.
    """

    def __init__(
        self,
        database: Database,
        mutes: Sequence[Mute] = (),
        publish: Publish | None = None,
        send_decisions: SendDecisions | None = None,
        monitors: MonitorSettings = MonitorSettings(),  # noqa: B008
    ) -> None:
        self._monitors = monitors
        self._publish = publish
        self._send_decisions = send_decisions
        self._database = database
        self._mutes = mutes

    def __enter__(self) -> Graph:
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        self.close()

    def close(self) -> None:
        self._database.close()

    def query(
        self, cypher: str, parameters: Mapping[str, Any] | None = None, *, limit: int = 100_000, timeout: float = 60
    ) -> Table:
        """Run read-only Cypher."""
        return raw.query(self._database, cypher, parameters or {}, limit, timeout)

    def export(self) -> Iterator[str]:
        """The graph as sorted lines of JSON. Equal graphs give equal lines."""
        return raw.export(self._database)

    def upstream(
        self,
        name: str,
        *,
        namespace: str | None = None,
        column: str | None = None,
        depth: int | None = None,
        at: datetime | None = None,
        since: datetime | None = None,
        all: bool = False,
        limit: int = WALK_NODES,
    ) -> Lineage:
        """Where a table or column comes from: today, `at` a time, at any time `since` one, or in `all` of history."""
        return self._database.read(
            lambda tx: lineage(
                _period(tx, at, since, all), *find(tx, "Dataset", name, namespace), column, False, depth, limit
            )
        )

    def downstream(
        self,
        name: str,
        *,
        namespace: str | None = None,
        column: str | None = None,
        depth: int | None = None,
        at: datetime | None = None,
        since: datetime | None = None,
        all: bool = False,
        limit: int = WALK_NODES,
    ) -> Lineage:
        """Where a table or column goes. The arguments are those of `upstream`."""
        return self._database.read(
            lambda tx: lineage(
                _period(tx, at, since, all), *find(tx, "Dataset", name, namespace), column, True, depth, limit
            )
        )

    def changes(self, since: datetime, until: datetime | None = None, *, columns: bool = False) -> LineageChanges:
        """The edges that came and went between two times."""
        first, last = to_micros(since) + 1, to_micros(until) + 1 if until else NEVER
        if first > last:
            raise UsageError("since is later than until")
        return self._database.read(lambda tx: lineage_changes(States(tx), first, last, columns))

    def history(self, name: str, *, namespace: str | None = None, readers: bool = False, limit: int = 1000) -> History:
        """A table's schema changes and its last `limit` Delta versions, with who read each if `readers`."""
        return self._database.read(
            lambda tx: history(States(tx), *find(tx, "Dataset", name, namespace), readers, limit)
        )

    def why(
        self, name: str, *, namespace: str | None = None, at: datetime | None = None, since: datetime | None = None
    ) -> list[Cause]:
        """What could explain a table's being bad or late `at` a time. It looks back to `since`, or for 30 days."""
        until = to_micros(at) if at else now()
        first = to_micros(since) if since else until - 30 * DAY
        return self._database.read(
            lambda tx: why(_period(tx, at), find(tx, "Dataset", name, namespace)[0], first, until)
        )

    def impact(
        self,
        name: str,
        *,
        namespace: str | None = None,
        columns: Sequence[str] | None = None,
        at: datetime | None = None,
    ) -> Impact:
        """What the loss of some columns, or else of the whole table, would reach."""
        return self._database.read(
            lambda tx: impact_of(_period(tx, at), find(tx, "Dataset", name, namespace)[0], "removed", columns)
        )

    def check(
        self,
        name: str,
        *,
        namespace: str | None = None,
        drop: Sequence[str] = (),
        rename: Mapping[str, str] | None = None,
        retype: Mapping[str, str] | None = None,
        drop_table: bool = False,
        schema: Sequence[Column] | None = None,
    ) -> Verdict:
        """What a change would break. It should be refused if its severity is `breaking` and it is not `muted`.

        `drop` lists columns, `rename` maps old names to new, and `retype` maps columns to their new types.
        """
        proposal = Proposal(tuple(drop), dict(rename or {}), dict(retype or {}), drop_table, schema)
        return self._database.read(
            lambda tx: check(States(tx), *find(tx, "Dataset", name, namespace), proposal, with_stored(tx, self._mutes))
        )

    def check_sql(self, files: Mapping[str, str], *, namespace: str | None = None) -> Review:
        """What some migrations would break. `files` has each one's SQL by its name, in the order that they run."""
        from wakeline.queries.checks.migrations import check_sql  # its patterns take a while to compile

        return self._database.read(
            lambda tx: check_sql(States(tx), files, namespace, with_stored(tx, self._mutes)), _REVIEW_SECONDS
        )

    def check_dbt(self, manifest: object, *, base: object = None, namespace: str | None = None) -> Review:
        """What a compiled dbt project would break, compared with `base` or else with what last ran.

        A manifest is the text of manifest.json, or that parsed as JSON.
        """
        new, old = parse_manifest(manifest), None if base is None else parse_manifest(base, "the base")
        return self._database.read(
            lambda tx: check_dbt(States(tx), new, old, namespace, with_stored(tx, self._mutes)), _REVIEW_SECONDS
        )

    def import_dbt(
        self, manifest: object, *, namespace: str | None = None, wait: bool = False, timeout: float = 600
    ) -> DbtImport:
        """Take a manifest's owners, groups, tags, descriptions and exposures, in place of the earlier import's.

        It returns once Kafka has them or, with `wait`, once the graph has.
        """
        if self._publish is None or self._send_decisions is None:
            raise UsageError("this graph has no Kafka to import through: open it with wakeline.connect()")
        parsed = parse_manifest(manifest)
        done, decided = self._database.read(lambda tx: importing(States(tx), parsed, namespace))
        self._send_decisions(decided)
        self._publish(list(map(event_of, decided)), timeout if wait else None)
        return done

    def show(self, name: str, *, namespace: str | None = None) -> TableSummary | JobSummary:
        """A table or a job at a glance."""
        return self._database.read(lambda tx: summary_of(States(tx), name, namespace))

    def unused(self, name: str | None = None, *, namespace: str | None = None, since: datetime | None = None) -> Unused:
        """The tables and columns that nothing has needed: `since` a time, or else in the last 90 days."""
        first = to_micros(since) if since else None
        return self._database.read(lambda tx: unused(States(tx), name, namespace, first, now()), _REVIEW_SECONDS)

    def trace_tag(self, tag: str) -> TagTrace:
        """The columns that a tag's data reaches, and the tables that it may reach."""
        return self._database.read(lambda tx: trace(States(tx), tag))

    def add_tag(self, name: str, column: str, tag: str, *, namespace: str | None = None) -> ColumnName:
        """Tag a column, and so all that it feeds."""
        return self._decide_tag("tag", name, namespace, column, tag)

    def stop_tag(self, name: str, column: str, tag: str, *, namespace: str | None = None) -> ColumnName:
        """Say that a tag goes no further than this column's inputs."""
        return self._decide_tag("stop", name, namespace, column, tag)

    def remove_tag(self, name: str, column: str, tag: str, *, namespace: str | None = None) -> ColumnName:
        """Undo `add_tag` or `stop_tag`."""
        return self._decide_tag("untag", name, namespace, column, tag)

    def search(self, text: str, *, limit: int = 50) -> list[Match]:
        """Datasets, jobs and columns whose names hold every word of `text`; the closest first."""
        return self._database.read(lambda tx: listings.search(tx, text, limit))

    def jobs(self, *, namespace: str | None = None, owner: str | None = None, limit: int = 1000) -> list[Job]:
        return self._database.read(lambda tx: listings.jobs(tx, namespace=namespace, owner=owner, limit=limit))

    def runs(
        self,
        job: str | None = None,
        *,
        namespace: str | None = None,
        state: str | None = None,
        since: datetime | None = None,
        limit: int = 100,
    ) -> list[Run]:
        """The runs of one job, or of all; the latest first."""
        filters = {"state": state and state.upper(), "since": to_micros(since) if since else -NEVER, "limit": limit}
        return self._database.read(
            lambda tx: listings.runs(
                tx, job and find(tx, "Job", job, namespace)[0], namespace=None if job else namespace, **filters
            )
        )

    def alerts(
        self,
        dataset: str | None = None,
        *,
        namespace: str | None = None,
        id: str | None = None,
        kind: str | None = None,
        severity: Severity = "info",
        owner: str | None = None,
        since: datetime | None = None,
        limit: int | None = None,
        incident: str | None = None,
    ) -> list[Alert]:
        """The latest alerts of at least this severity, oldest first."""
        filters = listings.AlertFilters(dataset, namespace, id, kind, severity, owner, since, incident)
        return [alert for _, alert in self._database.read(lambda tx: filters.apply(tx, 0, limit))]

    def follow_alerts(
        self,
        dataset: str | None = None,
        *,
        namespace: str | None = None,
        kind: str | None = None,
        severity: Severity = "info",
        owner: str | None = None,
        since: datetime | None = None,
    ) -> Iterator[Alert]:
        """The same alerts as `alerts`, and then each new one as it is raised. Never ends."""
        filters, cursor = listings.AlertFilters(dataset, namespace, None, kind, severity, owner, since), 0
        while True:
            for stored, alert in self._database.read(partial(filters.apply, stored_after=cursor, limit=None)):
                cursor = max(cursor, stored)
                yield alert
            time.sleep(0.5)

    def incidents(
        self,
        status: Status | None = None,
        *,
        dataset: str | None = None,
        namespace: str | None = None,
        severity: Severity = "info",
        owner: str | None = None,
        since: datetime | None = None,
        limit: int | None = None,
    ) -> list[Incident]:
        """The latest incidents of at least this severity, oldest first."""
        filters = IncidentFilters(None, status, dataset, namespace, severity, owner, since)
        return self._database.read(lambda tx: filters.apply(tx, limit))

    def incident(self, id: str) -> Incident:
        """One incident, or the one that it was merged into."""
        return self._database.read(lambda tx: find_incident(tx, id))

    def acknowledge(self, id: str, *, note: str = "", by: str = "") -> Incident:
        """Say that someone is working on an incident."""
        return self._decide_incident("ack", id, note, by)

    def resolve(self, id: str, *, note: str = "", by: str = "") -> Incident:
        """Close an incident that has not resolved itself."""
        return self._decide_incident("resolve", id, note, by)

    def reopen(self, id: str, *, note: str = "", by: str = "") -> Incident:
        """Undo `resolve`."""
        return self._decide_incident("reopen", id, note, by)

    def add_note(self, id: str, *, note: str, by: str = "") -> Incident:
        """Add a note to an incident, and leave its status as it is."""
        return self._decide_incident("note", id, note, by)

    def mark_expected(self, id: str, *, note: str = "", by: str = "") -> Incident:
        """Resolve an incident, and have its monitors learn the new normal."""
        return self._decide_incident("expected", id, note, by)

    def recover(
        self,
        name: str,
        *,
        namespace: str | None = None,
        version: int | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
    ) -> Plan:
        """What to restore and run again: for an incident's id, a table's bad `version`, or a table bad `since` a time.

        `until` is when that table itself was mended, if no restore or rerun shows it.
        """
        times = to_micros(since) if since else None, to_micros(until) if until else NEVER
        return self._database.read(lambda tx: recover(States(tx), name, namespace, version, *times))

    def gate(self, job: str, *, namespace: str | None = None, hold: Sequence[Hold] = ()) -> GateAnswer:
        """Whether a job should wait. `hold` adds `learned` findings and `stale` inputs to the facts that hold it."""
        return self._database.read(lambda tx: gate(States(tx), *find(tx, "Job", job, namespace), hold))

    def backtest(self, name: str, *, namespace: str | None = None) -> Backtest:
        """What the freshness and volume monitors would have said over a table's recorded history."""
        return self._database.read(
            lambda tx: backtest(States(tx), find(tx, "Dataset", name, namespace)[0], self._monitors)
        )

    def mute(
        self,
        name: str,
        *,
        namespace: str | None = None,
        column: str | None = None,
        kind: str | None = None,
        until: datetime | None = None,
        reason: str = "",
        by: str = "",
    ) -> MuteInForce:
        """Mute a dataset, a pattern of datasets or a job, in place of any mute with the same column and kind."""
        decision = self._database.read(lambda tx: muting(tx, name, namespace, column or "", kind or "", until, reason))
        self._decide(decision := replace(decision, by=by))
        return MuteInForce.of(decision)

    def unmute(
        self, name: str, *, namespace: str | None = None, column: str | None = None, kind: str | None = None
    ) -> list[MuteInForce]:
        """End the mutes that `mute` gave this name, or only those with this column or kind. Gives those that ended.

        An empty `column` or `kind` fits only a mute that has none.
        """
        ending = self._database.read(lambda tx: unmuting(tx, name, namespace, column, kind))
        for decision in ending:
            self._decide(decision)
        return list(map(MuteInForce.of, ending))

    def mutes(self) -> list[MuteInForce]:
        """The mutes in force: those of the settings, and then those of `mute`, oldest first."""
        return [listed for _, listed in self._database.read(lambda tx: in_force(tx, self._mutes))]

    def _decide_tag(self, kind: str, name: str, namespace: str | None, column: str, tag: str) -> ColumnName:
        decision = self._database.read(lambda tx: tagging(States(tx), kind, name, namespace, column, tag))
        self._decide(decision)
        return ColumnName(decision.namespace, decision.name, decision.column)

    def _decide_incident(self, kind: str, incident: str, note: str, by: str) -> Incident:
        self._decide(self._database.read(lambda tx: deciding(tx, kind, incident, note, by)))
        return self._database.write(lambda tx: apply_decisions(tx, incident))

    def _decide(self, decision: Decision) -> None:
        """Block until Kafka has the decision, and then store it, so that the next question sees it."""
        if self._send_decisions is None:
            raise UsageError("this graph has no Kafka to keep decisions in: open it with wakeline.connect()")
        self._send_decisions([decision])
        self._database.write(lambda tx: decisions.store(tx, [decision]))


def _period(
    tx: Transaction, at: datetime | None = None, since: datetime | None = None, everything: bool = False
) -> Period:
    if (at is not None) + (since is not None) + everything > 1:
        raise UsageError("give only one of at, since and all")
    before = to_micros(at) + 1 if at else to_micros(since) if since else NEVER
    return Period(States(tx), before, onwards=since is not None, everything=everything, resolves=True)
