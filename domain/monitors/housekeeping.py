"""Tells the writes that bring a table no new data, and so don't make it fresh."""

from __future__ import annotations

import re
from collections.abc import Collection
from functools import lru_cache

HOUSEKEEPING = frozenset({"ALTER", "DELETE", "TRUNCATE", "OPTIMIZE", "REORG", "RESTORE", "FSCK"})
"""Delta's operations and OpenLineage's lifecycle changes."""

_NO_LOAD = re.compile(
    r"(?is)\s*(?:(?:delete|truncate|vacuum|analy[sz]e|optimize|reorg|cluster|reindex|grant|revoke|comment|drop)\b"
    r"|create\s+(?:unique\s+)?index\b|create\s+table\s+if\s+not\s+exists\b(?!.*\b(?:select|clone)\b)"
    # These kinds of ALTER put other data under the name.
    r"|alter\b(?!.*\b(?:partitions?|swap|switch|rename\s+to|append|location|refresh)\b))"
)


def only_tidies(scripts: Collection[str], table: str) -> bool:
    """Whether the SQL names the table, and only in statements such as ALTER and DELETE."""
    if not any(_NO_LOAD.match(statement) for script in scripts for statement in script.split(";")):
        return False
    name, found = table.rpartition(".")[2].strip('"').lower(), list(map(_words, scripts))
    return any(name in tidying for tidying, _ in found) and not any(name in others for _, others in found)


@lru_cache(maxsize=1024)
def _words(script: str) -> tuple[set[str], set[str]]:
    """Those in statements that load nothing, and those in the others. Literals and comments are gone already."""
    tidying, others = set[str](), set[str]()
    for statement in script.lower().split(";"):
        (tidying if _NO_LOAD.match(statement) else others).update(re.findall(r"[\w$]+", statement))
    return tidying, others
