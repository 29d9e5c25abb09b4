"""Says which columns a dataset had at some time, from the schemas observed and from the SQL that creates it."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache

from wakeline.schemas.definitions import SCHEMA, Definition, Schema
from wakeline.schemas.facts import DatasetFacts, RunFacts, Text
from wakeline.schemas.node_state import CreatedSchema, StoredDataset

MAX_DEPTH = 12
"""How many `SELECT *` in a row columns are followed through. The limit also makes a cycle of them settle."""


def schemas_of(facts: DatasetFacts) -> tuple[str, list[str], list[str]]:
    """The id of the dataset's present schema, or an empty string; then its trusted and partial ones, oldest first."""
    trusted, partial = _oldest_first(facts.trusted), _oldest_first(facts.partial)
    if facts.tables:
        return _schema_of_delta_table(facts), trusted, partial
    deleted_at = facts.partial.get(_deleted_schema())
    deleted = not trusted or trusted[-1] == _deleted_schema() or (deleted_at or 0) > facts.trusted[trusted[-1]]
    if not deleted and len(facts.fresh) > 1 and facts.catalogued == Text(facts.trusted[trusted[-1]], trusted[-1]):
        # The last word is from dbt's catalogue, which may be older than a change that the table itself has shown.
        return max(facts.fresh, key=lambda schema: (facts.fresh[schema].last, schema)), trusted, partial
    return "" if deleted else trusted[-1], trusted, partial


def log_read_until(facts: DatasetFacts) -> int:
    """The time up to which the dataset's Delta log is known, or -1. Until then no other source counts."""
    return max((max(head.at, head.read_at) for head in facts.tables.values()), default=-1)


def created_schema(dataset: StoredDataset) -> CreatedSchema | None:
    """What the SQL that last created the dataset gave it, unless that is as it was last read, or it was read since."""
    if not dataset.created:
        return None
    facts, newest = dataset.facts, max(dataset.created.values())
    read_at, read = last_read(facts)
    is_as_read = bool(read) and newest.schema == read == schemas_of(facts)[0]
    return newest if newest.at > max(read_at, log_read_until(facts)) and not is_as_read else None


def last_read(facts: DatasetFacts) -> tuple[int, str]:
    """When a schema was last read from the table itself, and its id."""
    return max(((span.last, schema) for schema, span in facts.fresh.items()), default=(-1, ""))


def created_schema_id(dataset: StoredDataset) -> str:
    """The id of that schema, or an empty string if there is none or its columns are not known."""
    created = created_schema(dataset)
    return created.schema if created and created.depth < MAX_DEPTH else ""


def observed_schema(dataset: StoredDataset, at: int, schema_of: Callable[[str], Schema]) -> tuple[str, bool]:
    """The id of the dataset's schema at a time, or an empty string, and whether it was read from the table itself.

    That is a schema seen both before and after the time, else the last one seen before it, else the first one after.
    The one after comes first if SQL had by then made the table anew with its columns.
    """
    spans = dataset.facts.fresh
    if not spans:
        return _possibly_stale_schema(dataset.facts), False
    around = [(span.first, schema) for schema, span in spans.items() if span.first <= at <= span.last]
    before = [(span.last, schema) for schema, span in spans.items() if span.last < at]
    after = [(span.first, schema) for schema, span in spans.items() if span.first > at]
    if before and after and (created := _created_before_a_change(dataset)) and max(before)[0] < created.at < at:
        made, read = ([c.name.lower() for c in schema_of(schema).columns] for schema in (created.schema, min(after)[1]))
        before = [] if made == read else before
    return max(around or before or [min(after)])[1], True


def _created_before_a_change(dataset: StoredDataset) -> CreatedSchema | None:
    """What the SQL that last created the dataset gave it, if a new schema has been read from it since."""
    newest = max(dataset.created.values(), default=None)
    is_changed = newest and newest.schema and any(span.first > newest.at for span in dataset.facts.fresh.values())
    return newest if is_changed else None


def schemas_in_run(run: RunFacts, dataset: str) -> tuple[str, str]:
    """The ids of the last trusted schema, and the last of any kind, that the run gave a dataset. Empty if none."""
    accesses = [side[dataset] for side in (run.inputs, run.outputs) if dataset in side]
    observed = max((seen for access in accesses for seen in access.observations()), default=None)
    listed = max((access.schema for access in accesses if access.schema), default=None)
    return observed[1] if observed else "", listed.value if listed else ""


def catalogue_schema(facts: DatasetFacts, schema_of: Callable[[str], Schema]) -> Schema | None:
    """The latest schema that says what the table requires of its rows, which only its database's catalogue does."""
    latest_first = map(schema_of, reversed(schemas_of(facts)[1]))
    return next((schema for schema in latest_first if schema.defaults is not None), None)


def timeline_outline(dataset: StoredDataset) -> object:
    """A value that changes whenever the functions above may answer differently, but not on a repeated schema."""
    facts, created = dataset.facts, created_schema(dataset)
    spans = sorted((span.last, schema, span.first) for schema, span in facts.fresh.items())
    newest = spans.pop()[1:] if spans else _possibly_stale_schema(facts)
    by_sql = dataset.created.keys(), created and (created.schema, created.depth), _created_before_a_change(dataset)
    return spans, newest, facts.trusted.keys(), by_sql


def _possibly_stale_schema(facts: DatasetFacts) -> str:
    return facts.catalogued.value if facts.catalogued else schemas_of(facts)[0]


def _schema_of_delta_table(facts: DatasetFacts) -> str:
    """The log's last schema, unless another source has shown a different one since the log was read."""
    logged, read_until = max(facts.tables.values(), key=lambda head: (head.at, head)).schema, log_read_until(facts)
    since = facts.fresh[logged].first if logged in facts.fresh else 0
    later = [(span.last, schema, span.first) for schema, span in facts.fresh.items() if span.last > read_until]
    _, newest, first = max(later, default=(0, logged, 0))
    # One that first appeared while the log had this schema is the same schema, in that source's spelling.
    return logged if since <= first <= read_until else newest


def _oldest_first(seen: dict[str, int]) -> list[str]:
    return sorted(seen, key=lambda schema: (seen[schema], schema)) if len(seen) > 1 else list(seen)


@cache
def _deleted_schema() -> str:
    """A deleted schema facet is stored as a schema with no columns."""
    return Definition.of(SCHEMA, Schema(())).id
