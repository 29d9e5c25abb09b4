"""The typed Python API over the graph."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from datetime import datetime
from types import TracebackType
from typing import Any

from wakeline.common.errors import UsageError
from wakeline.queries import raw
from wakeline.queries.database import Database, Transaction
from wakeline.queries.lineage import lineage
from wakeline.queries.names import find
from wakeline.queries.period import Period
from wakeline.queries.results import Lineage, Table
from wakeline.queries.states import States
from wakeline.queries.walk import MAX_NODES
from wakeline.schemas.times import NEVER, to_micros


class Graph:
    """Get one from `wakeline.connect()`. Safe to share between threads.

    A `name` is a dataset's or job's name or any unambiguous ending of it, and `namespace` settles the rest. Every
    method may raise UsageError or UnreachableError.
    """

    def __init__(self, database: Database) -> None:
        self._database = database

    def __enter__(self) -> Graph:
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        self.close()

    def close(self) -> None:
        self._database.close()

    def query(
        self, cypher: str, parameters: Mapping[str, Any] | None = None, *, limit: int = 100_000, timeout: float = 60
    ) -> Table:
        """Run read-only Cypher."""
        return raw.query(self._database, cypher, parameters or {}, limit, timeout)

    def export(self) -> Iterator[str]:
        """The graph as sorted lines of JSON. Equal graphs give equal lines."""
        return raw.export(self._database)

    def upstream(
        self,
        name: str,
        *,
        namespace: str | None = None,
        column: str | None = None,
        depth: int | None = None,
        at: datetime | None = None,
        since: datetime | None = None,
        all: bool = False,
        limit: int = MAX_NODES,
    ) -> Lineage:
        """Where a table or column comes from: today, `at` a time, at any time `since` one, or in `all` of history."""
        return self._database.read(
            lambda tx: lineage(
                _period(tx, at, since, all), *find(tx, "Dataset", name, namespace), column, False, depth, limit
            )
        )

    def downstream(
        self,
        name: str,
        *,
        namespace: str | None = None,
        column: str | None = None,
        depth: int | None = None,
        at: datetime | None = None,
        since: datetime | None = None,
        all: bool = False,
        limit: int = MAX_NODES,
    ) -> Lineage:
        """Where a table or column goes. The arguments are those of `upstream`."""
        return self._database.read(
            lambda tx: lineage(
                _period(tx, at, since, all), *find(tx, "Dataset", name, namespace), column, True, depth, limit
            )
        )


def _period(
    tx: Transaction, at: datetime | None = None, since: datetime | None = None, everything: bool = False
) -> Period:
    if (at is not None) + (since is not None) + everything > 1:
        raise UsageError("give only one of at, since and all")
    before = to_micros(at) + 1 if at else to_micros(since) if since else NEVER
    return Period(States(tx), before, onwards=since is not None, everything=everything)
