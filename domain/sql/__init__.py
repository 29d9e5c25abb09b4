"""Reads a job's SQL: the tables that it reads and writes, its column lineage, and the columns that it needs.

Everything here is a pure function. sqlglot is imported by the first call of `outline` or `resolve`, so a process
that never parses doesn't pay for it.
"""

from __future__ import annotations

from wakeline.domain.sql.dialects import dialect_of
from wakeline.domain.sql.literals import mask_credentials, mask_literals, strip_literals
from wakeline.domain.sql.results import Doubt, Outline, Resolution, Schemas, SqlEdge, TableName

__all__ = [
    "VERSION",
    "Doubt",
    "Outline",
    "Resolution",
    "Schemas",
    "SqlEdge",
    "TableName",
    "dialect_of",
    "mask_credentials",
    "mask_literals",
    "outline",
    "resolve",
    "strip_literals",
]

# Raise this whenever the same text and schemas may give another result, as with a new sqlglot.
VERSION = 1


def outline(text: str, dialect: str) -> Outline:
    """Finds the tables of a script, which takes no schemas. It never raises."""
    from wakeline.domain.sql import report, script

    return report.outline(script.follow(text, dialect, {}))


def resolve(text: str, dialect: str, schemas: Schemas, target: TableName | None = None) -> Resolution:
    """Finds the column lineage and the needs of a script. It never raises: what it can't tell becomes a doubt.

    If the script ends with a bare query, `target` names the table that the query's result becomes.
    """
    from wakeline.domain.sql import report, script

    return report.resolution(script.follow(text, dialect, schemas, target))
