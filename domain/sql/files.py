"""Finds the files that SQL names: in DuckDB's functions, and as the source or target of a COPY."""

from __future__ import annotations

import re

from sqlglot import exp

from wakeline.domain.sql.literals import TEMPLATE

_READS_FILES = re.compile(r"(?i)read_?(?:parquet|csv|json|ndjson|xlsx|avro)(?:_?auto)?|(?:parquet|delta|iceberg)_scan")


def paths_read(node: exp.Expr) -> list[str]:
    """The paths in an item of FROM such as `read_parquet(['a', 'b'])`. Empty for any other item."""
    call = node.this
    if not isinstance(node, exp.Table) or not isinstance(call, exp.Func):
        return []
    named = isinstance(call, exp.Anonymous)
    arguments = call.expressions if named else list(call.iter_expressions())
    if not arguments or not _READS_FILES.fullmatch(call.name if named else call.key):
        return []
    paths = [path_in(each) for each in arguments[0].expressions or arguments[:1]]
    return paths if all(paths) else []


def renames_columns(node: exp.Expr) -> bool:
    """Whether a call gives a file's columns their names by position."""
    return any(
        option.this.name.lower() in ("columns", "names") for option in node.this.find_all(exp.EQ, exp.PropertyEQ)
    )


def path_in(node: exp.Expr | None) -> str:
    """The path that a string literal gives, unless it was a placeholder or is filled in later."""
    return node.name if node and node.is_string and TEMPLATE not in node.name else ""
