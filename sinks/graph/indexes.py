"""The constraints and indexes that wakeline needs in Neo4j."""

from __future__ import annotations

from neo4j import WRITE_ACCESS

from wakeline.queries.store.database import Database, cypher
from wakeline.schemas.ids import LABELS, SAVED


def _index(name: str, label: str, *properties: str) -> tuple[str, str]:
    listed = ", ".join(f"n.{key}" for key in properties)
    return name, cypher("sinks/graph/create_index", name=name, label=label, properties=listed)


def _unique_id(label: str) -> tuple[str, str]:
    name = f"{label.lower()}_id"
    return name, cypher("sinks/graph/create_constraint", name=name, label=label)


INDEXES = dict(
    [
        *map(_unique_id, ("Wakeline", "Decision", SAVED, *LABELS.values())),
        _index("dataset_name", "Dataset", "name"),
        _index("dataset_dropped_at", "Dataset", "dropped_at"),
        _index("dataset_table", "Dataset", "_table"),
        _index("dataset_successor", "Dataset", "_successor"),
        _index("job_name", "Job", "name"),
        _index("job_unseen", "Job", "_unseen"),
        _index("dataset_qualified", "Dataset", "_qualified"),
        _index("run_time", "Run", "_job", "_last"),
        _index("run_open", "Run", "_job", "_open_until"),
        _index("run_run_id", "Run", "run_id"),
        _index("run_query_id", "Run", "query_id"),
        _index("declaration_job", "Declaration", "_job"),
        _index("use_job", "Use", "_job"),
        _index("past_lineage_use", "PastLineage", "_use"),
        _index("commit_time", "Commit", "_dataset", "_at"),
        _index("commit_stamp", "Commit", "stamp"),
        _index("commit_listener", "Commit", "_listener"),
        _index("commit_query_id", "Commit", "query_id"),
        _index("commit_failed", "Commit", "_failed"),
        _index("commit_restored", "Commit", "_restored"),
        _index("decision_kind", "Decision", "kind"),
        _index("decision_incident", "Decision", "incident"),
        _index("alert_stored", "Alert", "_stored"),
        _index("alert_dataset", "Alert", "_dataset"),
        _index("alert_at", "Alert", "at"),
        _index("alert_incident", "Alert", "incident"),
        *map(_unique_id, ("Incident", "Monitor")),
        _index("incident_opened_at", "Incident", "opened_at"),
        _index("incident_until", "Incident", "_until"),
        _index("incident_review_at", "Incident", "_review_at"),
        _index("monitor_due", "Monitor", "_due"),
        _index("monitor_relearn_from", "Monitor", "_relearn_from"),
        _index("outbox_at", "Outbox", "at"),
    ]
)
"""The statement that creates each one, by its name."""


def create_indexes(database: Database) -> None:
    """Create those that are missing, and block until they are online.

    The existing ones are looked up first, so that a user who may not create indexes can work once someone else has.
    """
    existing = {row["name"] for row in database.read(lambda tx: tx.rows("SHOW INDEXES YIELD name"))}
    if missing := [statement for name, statement in INDEXES.items() if name not in existing]:
        database.write(lambda tx: [tx.value(statement) for statement in missing])
        with database.session(WRITE_ACCESS) as session:
            session.run("CALL db.awaitIndexes(3600)").consume()
