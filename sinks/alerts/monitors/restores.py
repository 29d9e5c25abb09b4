"""Finds each RESTORE of a Delta table that took back versions which runs had read, or went back to a spoiled one."""

from __future__ import annotations

import json
from collections.abc import Iterator

from wakeline.domain.impact.text import versions_text
from wakeline.domain.plurals import plural
from wakeline.domain.recovery.faults import BAD_VERSION_RULES, Fault, faults_of, rule_of
from wakeline.queries.incidents import store
from wakeline.queries.recovery.damage import Damage
from wakeline.queries.store.database import Transaction, cypher
from wakeline.queries.store.states import States
from wakeline.schemas import ids
from wakeline.schemas.facts import CommitFact
from wakeline.schemas.observations import PendingAlert
from wakeline.schemas.times import DAY, now
from wakeline.sinks.alerts.monitors.candidate import QUIET_SECONDS, CandidateAlert
from wakeline.sinks.alerts.settings import AlertSettings


def restores(tx: Transaction, _settings: AlertSettings) -> Iterator[CandidateAlert]:
    """A run may tell what it read long after, so each is looked at for a day."""
    states = States(tx)
    recent = states.commits.all(tx.value(cypher("sinks/alerts/restores"), since=now() - DAY))
    found = {ids.make_id(ids.ALERT, stored.facts.id, "restored"): stored.facts for stored in recent}
    reported = tx.value(cypher("sinks/alerts/reported"), ids=list(found), datasets=[])[0] if found else ()
    if new := found.keys() - set(reported):
        incidents = [i for i in store.unresolved(tx) if any(p.rule in BAD_VERSION_RULES for p in i.problems)]
        alerts = [alert for incident in incidents for alert in store.alerts_of(tx, incident) if rule_of(alert)]
        faults = {*(fault for alert in alerts for fault in faults_of(alert)), *map(_fault, found.values())}
        damage = Damage(states, sorted(faults, key=lambda fault: fault.at))
        for alert_id in sorted(new):
            yield from _alert(damage, alert_id, found[alert_id])


def _fault(restore: CommitFact) -> Fault:
    return Fault("restored", restore.dataset, restore.commit.committed_at, restore.commit.version)


def _alert(damage: Damage, alert_id: str, restore: CommitFact) -> Iterator[CandidateAlert]:
    commit, table = restore.commit, damage.activity.names(restore.dataset)[0]
    past = damage.spread.tables.get(table, [])
    contents = next((c for c in past if c.after.version == commit.version and c.after.mode == "restore"), None)
    if contents is None:
        return
    target = contents.after.restored or 0
    changed = [c.after for c in past if target < (c.after.version or 0) < commit.version and c.after.is_bad]
    changed = [write for write in changed if write.mode != "unchanged"]
    readers = damage.activity.readers_of(table, changed[0], contents.after) if changed else set()
    if not (readers or contents.is_spoiled):
        return
    first = max(target + 1, changed[0].version or 0) if changed else target + 1
    summary = f"took back {versions_text(first, commit.version - 1)}"
    summary += f", which {plural(len(readers), 'run')} had read" if readers else ""
    summary += f". Version {target}, which it restored, is itself spoiled" if contents.is_spoiled else ""
    details = {"operation": "RESTORE", "restored_version": target, "spoiled": contents.is_spoiled}
    pending = PendingAlert(
        alert_id,
        "integrity",
        commit.namespace,
        commit.name,
        since=changed[0].at if changed else commit.committed_at,
        at=commit.committed_at,
        source="delta",
        version=commit.version,
        rule="restored",
        summary=summary,
        details=json.dumps(details),
    )
    yield CandidateAlert(pending, QUIET_SECONDS)
