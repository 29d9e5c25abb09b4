"""Keeps Neo4j's query plans ready for the next alert. It discards them as the graph grows, and planning is slow."""

from __future__ import annotations

from contextlib import suppress

from neo4j.exceptions import Neo4jError

from wakeline.queries.lineage import walk
from wakeline.queries.store.bookkeeping import read_bookkeeping
from wakeline.queries.store.database import Database, cypher

STATEMENTS = frozenset(
    [
        *(
            cypher(f"sinks/alerts/{name}")
            for name in ("reported", "renamed_between", "observing_runs_between", "committer", "store")
        ),
        *(cypher("queries/decisions", test=test) for test in ("d.kind IN $p.kinds", "d.incident IN $p.incidents")),
        *(cypher(f"queries/incidents/{name}") for name in ("lock", "related", "state", "save")),
        *(
            cypher(f"queries/{name}")
            for name in (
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


class PlanRenewer:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._planned_for: str | None = None

    def run(self) -> bool:
        """Renew the plans if the graph has changed, or Neo4j has been away. Raises UnreachableError."""
        planned_for, self._planned_for = self._planned_for, None
        token = read_bookkeeping(self._database).token
        with suppress(Neo4jError):  # whoever raises the next alert will say so
            if token != planned_for:
                self._database.write(lambda tx: list(map(tx.plan, STATEMENTS)))
            self._planned_for = token
        return token != planned_for
