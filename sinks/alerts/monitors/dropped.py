"""Finds tables that were dropped or renamed and have not come back, although something still reads them."""

from __future__ import annotations

from collections.abc import Iterator

from wakeline.domain.lineage.current import last_time
from wakeline.domain.lineage.table_names import last_part, parts_of
from wakeline.queries.store.database import Transaction, cypher
from wakeline.queries.store.states import States
from wakeline.schemas import ids
from wakeline.schemas.changes import Change
from wakeline.schemas.config import seconds_of
from wakeline.schemas.observations import PendingAlert
from wakeline.schemas.times import to_micros
from wakeline.sinks.alerts.monitors.candidate import QUIET_SECONDS, CandidateAlert
from wakeline.sinks.alerts.settings import AlertSettings


def dropped_tables(tx: Transaction, settings: AlertSettings) -> Iterator[CandidateAlert]:
    for pending in _dropped(tx):
        yield CandidateAlert(pending, QUIET_SECONDS if _is_lasting(pending) else seconds_of(settings.drop_grace))


def _is_lasting(pending: PendingAlert) -> bool:
    """Whether a database's catalogue shows a rename, other than to a name such as `orders_old`, as a swap uses."""
    old, new = (last_part(parts_of(name)) for name in (pending.name, pending.changes[0].to or pending.name))
    return pending.source == "catalog" and old not in new


def _dropped(tx: Transaction) -> Iterator[PendingAlert]:
    states = States(tx)
    for row in tx.rows(cypher("sinks/alerts/dropped")):
        at = to_micros(row["at"].to_native())
        derivation = states.jobs.get(ids.derivation_id(row["renamed_id"] or row["id"]))  # of the dataset events
        runs = states.runs.all([row["run"]] if row["run"] else derivation.latest_runs if derivation else ())
        source = max(runs, key=lambda run: last_time(run.facts)).facts.source if runs else "unknown"
        seen_by = source, row["job_namespace"], row["job_name"], row["run_id"]
        alert_id = ids.make_id(ids.ALERT, row["id"], "dropped", at)
        yield PendingAlert(
            alert_id,
            "schema_drift",
            row["namespace"],
            row["name"],
            at,
            at,
            *seen_by,
            changes=(Change("dropped", "breaking", to=row["renamed_to"]),),
        )
