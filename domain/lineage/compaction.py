"""Keeps the facts of a job or dataset from growing with the number of different things that were said of it."""

from __future__ import annotations

from collections.abc import Callable

from wakeline.schemas.definitions import Schema
from wakeline.schemas.facts import Span, Text

MAX_SCHEMAS = 16
"""Up to this many of a dataset's schemas are always kept."""
MAX_SPANS = 64
MAX_BRANCHES = 32


def without_covered(schemas: dict[str, int], schema_of: Callable[[str], Schema]) -> dict[str, int]:
    """Leave out old schemas whose every column and type is repeated by later ones. The Column nodes stay the same."""
    kept: dict[str, int] = {}
    said: set[tuple[str, bool]] = set()
    for schema in sorted(schemas, key=lambda schema: (schemas[schema], schema), reverse=True):
        own = {(c.name, typed) for c in schema_of(schema).columns for typed in {False, bool(c.type)}}
        if len(kept) < MAX_SCHEMAS // 2 or not own or not own <= said:
            kept[schema] = schemas[schema]
        said |= own
    return kept


def latest_spans(spans: dict[str, Span]) -> dict[str, Span]:
    return dict(sorted(spans.items(), key=lambda item: (item[1].last, item[0]))[-MAX_SPANS:])


def latest_branches(branches: dict[str, Text]) -> dict[str, Text]:
    return dict(sorted(branches.items(), key=lambda item: (item[1], item[0]))[-MAX_BRANCHES:])
