"""Sums up one table or one job, for `show`."""

from __future__ import annotations

from wakeline.queries import listings
from wakeline.queries.impact.reach import exposures_of
from wakeline.queries.incidents.listing import IncidentFilters, find_incident
from wakeline.queries.monitors.updates import recorded_updates, tables_of
from wakeline.queries.names import aliases_of, find_dataset_or_job
from wakeline.queries.results import ColumnSummary, FailingCheck, JobOwners, JobSummary, Run, TableSummary
from wakeline.queries.store.database import cypher
from wakeline.queries.store.states import States
from wakeline.queries.tags.trace import column_tags
from wakeline.schemas import ids
from wakeline.schemas.alerts import Name
from wakeline.schemas.times import HOUR, NEVER, to_datetime

_RUNS, _UPDATES = 5, 20


def summary_of(states: States, name: str, namespace: str | None) -> TableSummary | JobSummary:
    """Raises UnknownNameError."""
    label, node, found = find_dataset_or_job(states.tx, name, namespace)
    return _of_table(states, node, found) if label == "Dataset" else _of_job(states, node, found)


def _of_table(states: States, dataset: str, name: Name) -> TableSummary:
    tx = states.tx
    names = [dataset, *(alias for alias in aliases_of(tx, dataset) if alias != dataset)]
    described, tags = tx.value(cypher("queries/described"), datasets=names), column_tags(states, names)
    columns: dict[str, ColumnSummary] = {}
    for table in described:
        for column, kind, description in table["columns"]:
            own = tuple(tags.get((table["id"], column), ()))
            columns.setdefault(column.lower(), ColumnSummary(column, kind, description, own))
    users = tx.value(cypher("queries/users"), datasets=names)
    writers, readers = (
        tuple(JobOwners(namespace, job, tuple(owners)) for how, namespace, job, owners in users if how == use)
        for use in ("WRITES", "READS")
    )
    owners = next((table["owners"] for table in described if table["owners"]), None)
    watched = tables_of(states, [dataset])[dataset]
    updates = [written.update for written in recorded_updates(states, {watched: NEVER}, _UPDATES)[watched.monitor]]
    # A run and its Delta commit are one load, and only one of them has the count.
    counts = [update.rows for update in updates if update.rows is not None and update.at > updates[-1].at - HOUR]
    checks = tx.rows(cypher("queries/failing_checks"), datasets=names, since=-NEVER, until=NEVER)
    incidents = IncidentFilters(dataset=name.name, namespace=name.namespace, unresolved=True).apply(tx)
    return TableSummary(
        name.namespace,
        name.name,
        aliases=tuple(Name(table["namespace"], table["name"]) for table in described[1:]),
        dropped=bool(described[0]["dropped"]),
        owners=tuple(owners or sorted({owner for writer in writers for owner in writer.owners})),
        description=next((table["description"] for table in described if table["description"]), None),
        tags=tuple(sorted({tag for table in described for tag in table["tags"] or ()})),
        columns=tuple(columns.values()),
        writers=writers,
        readers=readers,
        exposures=exposures_of(tx, names, [ids.job_id(reader.namespace, reader.name) for reader in readers]),
        last_update=to_datetime(updates[-1].at) if updates else None,
        rows=counts[-1] if counts else None,
        failing_checks=tuple(FailingCheck(row["check"], row["column"], Run.of(row["run"])) for row in checks),
        incidents=tuple(incidents),
    )


def _of_job(states: States, job: str, name: Name) -> JobSummary:
    tx = states.tx
    row = tx.value(cypher("queries/job_summary"), job=job, never=NEVER)
    reads, writes = (
        tuple(sorted(Name(*use[1:]) for use in row["uses"] if use[0] == how)) for how in ("READS", "WRITES")
    )
    return JobSummary(
        name.namespace,
        name.name,
        retired=bool(row["retired"]),
        owners=tuple(row["owners"] or ()),
        description=row["description"],
        tags=tuple(row["tags"] or ()),
        source_url=row["source_url"],
        parent=Name(*row["parent"]) if row["parent"] else None,
        reads=reads,
        writes=writes,
        sql_problems=tuple(row["sql_problems"] or ()),
        latest_runs=tuple(listings.runs(tx, job, namespace=None, state=None, since=-NEVER, limit=_RUNS)),
        incidents=tuple(find_incident(tx, incident) for incident in row["incidents"]),
    )
