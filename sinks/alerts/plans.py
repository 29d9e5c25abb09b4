"""Keeps Neo4j's query plans ready for the next alert. It discards them as the graph grows, and planning is slow."""

from __future__ import annotations

import logging
import threading

from neo4j.exceptions import Neo4jError

from wakeline.queries.lineage import walk
from wakeline.queries.store.bookkeeping import read_bookkeeping
from wakeline.queries.store.database import Database, cypher
from wakeline.schemas.errors import UnreachableError

log = logging.getLogger(__name__)

_EVERY_SECONDS = 15

STATEMENTS = frozenset(
    [
        *(
            cypher(f"sinks/alerts/{name}")
            for name in ("reported", "renamed_between", "observing_runs_between", "committer", "store")
        ),
        cypher("sinks/alerts/incidents/related"),
        *(cypher("queries/decisions", test=test) for test in ("d.kind IN $p.kinds", "d.incident IN $p.incidents")),
        *(cypher(f"queries/incidents/{name}") for name in ("lock", "state", "save")),
        *(
            cypher(f"queries/{name}")
            for name in (
                "aliases",
                "alias_groups",
                "candidate_runs",
                "past_uses",
                "wrote_before",
                "affected_jobs",
                "exposures",
                "jobs_naming",
                "tables_named",
                "unseen_jobs",
            )
        ),
        *(cypher("queries/states", label=label) for label in ("Dataset", "Job", "Run", "Definition", "Use")),
        *(cypher("queries/names", label=label) for label in ("Dataset", "Job")),
        *(walk.table_statement(downstream=True, is_now=False, ahead=ahead) for ahead in (0, walk.AHEAD)),
        walk.table_statement(downstream=False, is_now=False, ahead=0),
        walk.column_statement(downstream=True, everything=False),
    ]
)
"""What an alert about a column runs."""


def keep_fresh(database: Database, stop: threading.Event) -> None:
    """Renew the plans until `stop` is set: only while the graph changes, or after Neo4j was away, to stay idle."""
    planned_for = None
    while not stop.is_set():
        try:
            token = read_bookkeeping(database).token
            if token != planned_for:
                database.write(lambda tx: list(map(tx.plan, STATEMENTS)))
                planned_for = token
        except (UnreachableError, Neo4jError) as error:  # whoever raises the next alert will say so
            log.debug("no plans were made: %s", error)
            planned_for = None
        stop.wait(_EVERY_SECONDS)
