"""Adds the run and the impact from the graph to a finding, and converts a finding to an alert."""

from __future__ import annotations

from contextlib import suppress

import msgspec
from msgspec.structs import replace

from wakeline.integrity.findings import Finding, ResponsibleRun
from wakeline.queries.graph import Graph
from wakeline.queries.store.database import cypher
from wakeline.schemas import ids
from wakeline.schemas.alerts import id_of
from wakeline.schemas.errors import UsageError
from wakeline.schemas.observations import PendingAlert
from wakeline.schemas.times import now, to_micros


def with_lineage(finding: Finding, graph: Graph) -> Finding:
    """Add the run and the impact to a violation, as far as the graph knows them. Raises UnreachableError."""
    if (origin := finding.origin) and origin.exact:  # otherwise an earlier commit may be the cause
        dataset = id_of(origin.dataset)
        commit = ids.commit_id(dataset, origin.table_id, origin.version)
        for row in graph.query(cypher("integrity/run_of_commit"), {"commit": commit}).rows:
            finding = replace(finding, run=msgspec.convert(row, ResponsibleRun))
    with suppress(UsageError):  # no event or commit has named it
        columns = _affected_columns(finding) or None
        impact = graph.impact(finding.dataset.name, namespace=finding.dataset.namespace, columns=columns)
        finding = replace(finding, impact=impact)
    return finding


def was_reported(finding: Finding, graph: Graph) -> bool:
    """Whether a violation whose first commit is unknown has already raised an alert for the same rule.

    The alert sink drops repeated ids, but an id is made from the first bad commit. Once VACUUM hides that commit, a
    lasting violation gets a new id, and would alert again.
    """
    if finding.origin and finding.origin.exact:
        return False
    alerts = graph.alerts(kind="integrity")
    return any(alert.details and alert.details.get("rule_id") == _rule_id(finding) for alert in alerts)


def pending_alert_of(finding: Finding) -> PendingAlert:
    origin, run = finding.origin, finding.run
    began = (origin.dataset, origin.table_id, origin.version) if origin and origin.exact else ()
    at = to_micros(origin.committed_at) if origin else now()
    included = "columns", "references", "table_id", "count", "first_version", "origin", "samples"
    details = {name: getattr(finding, name) for name in included} | {"rule_id": _rule_id(finding)}
    return PendingAlert(
        id=ids.make_id(ids.ALERT, _rule_id(finding), began),
        kind="integrity",
        namespace=finding.dataset.namespace,
        name=finding.dataset.name,
        since=at,
        at=at,
        source="integrity",
        job_namespace=run.job.namespace if run and run.job else "",
        job_name=run.job.name if run and run.job else "",
        run_id=run.run_id if run else "",
        version=origin.version if origin and origin.dataset == finding.dataset else None,
        rule=finding.rule,
        summary=finding.summary,
        columns=_affected_columns(finding),
        details=msgspec.json.encode(details).decode(),
    )


def _rule_id(finding: Finding) -> str:
    columns = sorted(column.lower() for column in finding.columns)
    parent = finding.references and finding.references.dataset
    return ids.make_id(ids.ALERT, "integrity", finding.dataset, finding.table_id, finding.rule, columns, parent)


def _affected_columns(finding: Finding) -> tuple[str, ...]:
    """A null affects only its column. A duplicate or orphan row affects the whole table, which is given as ()."""
    return finding.columns if finding.rule == "not_null" else ()
