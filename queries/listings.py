"""Lists search results, jobs, runs and alerts."""

from __future__ import annotations

from datetime import datetime
from typing import Any, NamedTuple

import msgspec

from wakeline.queries.incidents.listing import find_state
from wakeline.queries.names import aliases_of, find
from wakeline.queries.results import Job, Match, Run
from wakeline.queries.store.database import Transaction, cypher
from wakeline.schemas import ids
from wakeline.schemas.alerts import Alert
from wakeline.schemas.changes import SEVERITIES, Severity
from wakeline.schemas.times import to_datetime, to_micros


def search(tx: Transaction, text: str, limit: int) -> list[Match]:
    words = text.lower().split()
    rows = tx.rows(cypher("queries/search"), words=words, text=" ".join(words), limit=limit) if words else []
    return [Match(**row) for row in rows]


def jobs(tx: Transaction, **filters: Any) -> list[Job]:
    rows = tx.rows(cypher("queries/jobs"), **filters)
    return [Job(r["namespace"], r["name"], r["owners"], r["retired"], r["run"] and Run.of(r["run"])) for r in rows]


def runs(tx: Transaction, job: str | None, **filters: Any) -> list[Run]:
    which = "{id: $p.job}" if job else ""
    return [Run.of(row["run"]) for row in tx.rows(cypher("queries/runs", which=which), job=job, **filters)]


class AlertFilters(NamedTuple):
    dataset: str | None
    namespace: str | None
    id: str | None
    kind: str | None
    severity: Severity
    owner: str | None
    since: datetime | None
    incident: str | None = None

    def apply(self, tx: Transaction, stored_after: int, limit: int | None) -> list[tuple[int, Alert]]:
        """The latest alerts that fit, oldest first, each with its place in the order of storing."""
        rows = tx.rows(
            cypher("queries/alerts"),
            datasets=aliases_of(tx, find(tx, "Dataset", self.dataset, self.namespace)[0]) if self.dataset else None,
            namespace=None if self.dataset else self.namespace,
            id=self.id,
            incident=self.incident and find_state(tx, self.incident).id,
            kind=self.kind,
            severities=SEVERITIES[SEVERITIES.index(self.severity) :],
            owner=self.owner,
            since=self.since and to_datetime(to_micros(self.since)),
            stored_after=stored_after,
            limit=limit or 2**31 - 2,
        )
        return [(row["stored"], _alert(row["json"], row["incident"])) for row in reversed(rows)]


def _alert(text: str, incident: str | None) -> Alert:
    """Its incident may have been merged into another since it was sent."""
    alert = msgspec.json.decode(text, type=Alert)
    return msgspec.structs.replace(alert, incident=incident or ids.incident_id(alert.id))
