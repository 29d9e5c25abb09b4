"""Reads a job's SQL: the tables that it reads and writes, its column lineage, and the columns that it needs.

Everything here is a pure function. sqlglot is imported by the first call of `outline` or `resolve`, so a process
that never parses doesn't pay for it.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from wakeline.domain.sql.dialects import dialect_of
from wakeline.domain.sql.literals import mask_credentials, mask_literals, strip_literals
from wakeline.domain.sql.results import Doubt, Outline, Resolution, Schemas, SqlEdge, TableName
from wakeline.schemas.python_facet import Step

if TYPE_CHECKING:
    from wakeline.domain.sql.script import Script

__all__ = [
    "VERSION",
    "Code",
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
VERSION = 2


Code = str | Sequence[Step]
"""A script of SQL, or the steps of a Python task, which name their own dialects."""


def outline(code: Code, dialect: str) -> Outline:
    """Finds the tables of a script, which takes no schemas. It never raises."""
    from wakeline.domain.sql import report

    return report.outline(_follow(code, dialect, {}, None))


def resolve(code: Code, dialect: str, schemas: Schemas, target: TableName | None = None) -> Resolution:
    """Finds the column lineage and the needs of a script. It never raises: what it can't tell becomes a doubt.

    If the script ends with a bare query, `target` names the table that the query's result becomes.
    """
    from wakeline.domain.sql import report

    return report.resolution(_follow(code, dialect, schemas, target))


def _follow(code: Code, dialect: str, schemas: Schemas, target: TableName | None) -> Script:
    from wakeline.domain.sql import python_steps, script

    return (
        script.follow(code, dialect, schemas, target) if isinstance(code, str) else python_steps.follow(code, schemas)
    )
