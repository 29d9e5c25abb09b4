"""Runs users' own Cypher, and exports the graph."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

import neo4j
from neo4j.exceptions import Neo4jError
from neo4j.graph import Entity, Path

from wakeline.queries.results import Table
from wakeline.queries.store.database import Database, TransactionTimeoutError, cypher
from wakeline.schemas import ids
from wakeline.schemas.errors import UnreachableError, UsageError

_EXPORTED = sorted((ids.COMMIT, ids.RUN, ids.JOB, ids.COLUMN, ids.DATASET))


def query(database: Database, statement: str, parameters: Mapping[str, Any], limit: int, timeout: float) -> Table:
    try:
        with database.session(neo4j.READ_ACCESS, timeout) as session, session.begin_transaction(timeout=timeout) as tx:
            if re.search(r"\bload\b", statement, re.IGNORECASE):  # Neo4j counts fetching a URL as a read
                plan = tx.run("EXPLAIN " + statement, dict(parameters)).consume().plan
                if "LoadCSV" in str(plan):
                    raise UsageError("LOAD CSV is not allowed: queries read the graph only")
            rows = [plain(dict(record)) for record in islice(tx.run(statement, dict(parameters)), limit + 1)]
            tx.close()  # rolls back
    except Neo4jError as error:
        if error.code == "Neo.ClientError.Statement.AccessMode":
            raise UsageError("queries are read-only, and this one writes") from None
        raise UsageError(f"Neo4j refused the query: {error.message}") from None
    except TransactionTimeoutError:
        raise UnreachableError(f"the query ran for more than {timeout:g} s: narrow it, or raise --timeout") from None
    return Table(rows[:limit], len(rows) > limit)


def export(database: Database) -> Iterator[str]:
    """Each node, with its outgoing edges, in the order of the lines' bytes."""
    with database.session(neo4j.READ_ACCESS) as session, session.begin_transaction(timeout=0) as tx:
        for label in map(ids.LABELS.__getitem__, _EXPORTED):
            for node_id, properties, edges in tx.run(cypher("queries/export", label=label)):
                lines = [{"id": node_id, "label": label, "properties": _shown(properties)}]
                lines += [{"id": node_id, "edge": kind, "to": to, "properties": _shown(p)} for kind, to, p in edges]
                yield from sorted(json.dumps(line, separators=(",", ":")) for line in lines)


def plain(value: Any) -> Any:
    """A driver value as JSON would have it. Nodes and edges become their properties, without wakeline's own."""
    if isinstance(value, Entity):
        return _shown(value)
    if isinstance(value, Path):
        steps = zip(value.relationships, value.nodes[1:], strict=True)
        return [plain(value.start_node), *(part for edge, node in steps for part in (edge.type, plain(node)))]
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items() if key != "_state"}
    if isinstance(value, neo4j.time.DateTime):
        return value.to_native().isoformat().replace("+00:00", "Z")
    if hasattr(value, "iso_format"):
        return value.iso_format()
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    return value if value is None or isinstance(value, str | int | float) else getattr(value, "hex", value.__str__)()


def _shown(properties: Any) -> dict[str, Any]:
    return {key: plain(value) for key, value in sorted(dict(properties).items()) if value is not None and key[0] != "_"}
