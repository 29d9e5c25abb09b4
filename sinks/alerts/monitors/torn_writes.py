"""Finds torn writes: runs that failed after committing to some of the Delta tables that they write together."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

from wakeline.domain.delta.timeline import is_known_until
from wakeline.queries.names import names_of
from wakeline.queries.store.database import Transaction, cypher
from wakeline.schemas import ids
from wakeline.schemas.config import seconds_of
from wakeline.schemas.observations import PendingAlert
from wakeline.schemas.times import DAY, now
from wakeline.sinks.alerts.monitors.candidate import QUIET_SECONDS, CandidateAlert
from wakeline.sinks.alerts.settings import AlertSettings


def torn_writes(tx: Transaction, settings: AlertSettings) -> Iterator[CandidateAlert]:
    for row in tx.rows(cypher("sinks/alerts/failed_commits"), since=now() - 7 * DAY):
        yield from _torn(tx, row, seconds_of(settings.commit_grace))


def _torn(tx: Transaction, row: dict[str, Any], grace: float) -> list[CandidateAlert]:
    run, usual = row["run"], [set(tables) for tables in row["usual"] if tables]
    together = set.intersection(*usual) if usual else set(row["declared"])
    written = {commit["_dataset"] for commit in row["commits"]}
    if not written & together or run["_first"] is None:
        return []
    missed = {}
    for dataset in sorted(together - written):
        asked = [run["id"], dataset, run["_first"] - 1000]
        [(_, before, after)] = tx.value(cypher("queries/commits_around"), asked=[asked])
        # A commit from its time that no run could be linked to may still be this run's.
        if before and not (after and after["_at"] <= run["_ended"]):
            missed[dataset] = before, after
    if not missed:
        return []
    names = names_of(tx, written | missed.keys())
    firsts = {c["_dataset"]: c for c in sorted(row["commits"], key=lambda commit: -commit["version"])}
    tables = sorted(firsts.items(), key=lambda item: (item[1]["_at"], item[0]))
    restore = [
        {
            "namespace": names[d].namespace,
            "name": names[d].name,
            "committed": c["version"],
            "restore_to": c["version"] - 1 if c["version"] else None,
        }
        for d, c in tables
    ]
    advice = [
        f"restore {r['name']} to version {r['restore_to']}" if r["committed"] else f"drop {r['name']}" for r in restore
    ]
    unwritten = [{"namespace": names[d].namespace, "name": names[d].name} for d in missed]
    dataset, commit = tables[0]
    pending = PendingAlert(
        ids.make_id(ids.ALERT, run["id"], "torn_write"),
        "integrity",
        names[dataset].namespace,
        names[dataset].name,
        since=commit["_at"],
        at=commit["_at"],
        source="delta",
        job_namespace=run["namespace"],
        job_name=run["name"],
        run_id=run["run_id"],
        version=commit["version"],
        rule="torn_write",
        summary=f"{run['name']} failed before it wrote {', '.join(names[d].name for d in missed)}; "
        f"to undo it, {' and '.join(advice)}",
        details=json.dumps({"written": restore, "not_written": unwritten}),
    )
    proven = all(is_known_until(before, after, run["_ended"]) for before, after in missed.values())
    return [CandidateAlert(pending, QUIET_SECONDS if proven else grace, missed)]
