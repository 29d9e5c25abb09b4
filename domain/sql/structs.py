"""Turns columns into the fields of a struct, and a struct's fields into columns."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

from wakeline.domain.sql.relations import NOWHERE, Findings, Relation, RelationColumn, Source, Sources, Unlisted

MAX_DEPTH = 15  # BigQuery's own limit. Without one, a recursive query could nest a value for ever.


def as_struct(columns: Iterable[RelationColumn], findings: Findings) -> Sources:
    found = set()
    for position, column in enumerate(columns):
        findings.spend(1 + len(column.sources))
        for source in column.sources or [Source(NOWHERE, "")]:
            path = ((position, column.name), *source.path)[:MAX_DEPTH]
            found.add(source._replace(path=path, starred=source.starred or (bool(column.starred) and not source.path)))
    return frozenset(found)


def fields_of(sources: Sources, findings: Findings) -> Relation:
    """The fields of a struct, or of an array's elements."""
    positions: dict[str, tuple[int, str]] = {}
    by_name, shared = defaultdict(set), set()
    for source in sources:
        nested = source.table.fields.get(source.column, ()) if source.copied else ()
        fields = source.path[:1] or [(at, path[len(source.column) + 1 :]) for at, path in enumerate(nested)]
        findings.spend(1 + len(fields))
        shared.update([] if fields else [source])
        for position, name in fields:
            positions[name.lower()] = min((position, name), positions.get(name.lower(), (position, name)))
            by_name[name.lower()].add(source)
    names = (name for _, name in sorted(positions.values()))
    columns = tuple(findings.field_of(frozenset(by_name[name.lower()] | shared), name) for name in names)
    # What only chooses between structs, as the condition of an IF does, has no fields of its own.
    are_listed = columns and not any(source.copied for source in shared)
    return Relation(columns, () if are_listed else (Unlisted(sources=frozenset(shared)),))
