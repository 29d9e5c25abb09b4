"""Lists the query logs that the catalogue watcher has reported on."""

from __future__ import annotations

from typing import NamedTuple

from wakeline.queries.store.database import Transaction, cypher
from wakeline.schemas.events import QUERY_LOG, WATCHER, query_log_name
from wakeline.schemas.times import to_datetime


class WatchedLog(NamedTuple):
    namespace: str
    name: str
    problem: str
    first: int | None  # None if it has never been read
    last: int | None

    def covers(self, namespace: str, database: str) -> bool:
        return namespace == self.namespace and self.name in (query_log_name(""), query_log_name(database))

    def __str__(self) -> str:
        read = "has never been read"
        if self.first and self.last:
            read = (
                f"was read from {to_datetime(self.first):%Y-%m-%d %H:%M}Z to {to_datetime(self.last):%Y-%m-%d %H:%M}Z"
            )
        return f"{self.name} of {self.namespace} {read}" + (f": {self.problem}" if self.problem else "")


def watched_logs(tx: Transaction) -> list[WatchedLog]:
    rows = tx.value(cypher("queries/query_logs"), integration=QUERY_LOG.upper(), type=WATCHER)
    return [WatchedLog(*row) for row in rows]
