"""Schemas, lineage and SQL, which many runs share. Each is stored once, under the hash of its content."""

from __future__ import annotations

from functools import lru_cache
from typing import TypeVar, cast

import msgspec

from wakeline.schemas import ids
from wakeline.schemas.codec import Codec
from wakeline.schemas.columns import Column, Constraint


class Schema(msgspec.Struct, frozen=True, omit_defaults=True):
    """A dataset's columns and, from a Delta log or a database's catalogue, the rest of its definition."""

    columns: tuple[Column, ...]
    table_id: str = ""
    partition_columns: tuple[str, ...] = ()
    constraints: tuple[str, ...] = ()
    rules: tuple[Constraint, ...] = ()
    defaults: tuple[str, ...] | None = None  # the columns that fill themselves; None unless a catalogue gave the rules

    @property
    def required(self) -> set[str]:
        """The columns that are known to need a value."""
        not_null = {column.name for column in self.columns if column.nullable is False}
        return set() if self.defaults is None else not_null.difference(self.defaults)


class ColumnEdge(msgspec.Struct, frozen=True, order=True):
    """A source column and the column that it feeds. An empty target stands for the whole dataset."""

    dataset: str
    column: str
    target: str
    direct: bool
    masking: bool


class DatasetLineage(msgspec.Struct, frozen=True, omit_defaults=True):
    """The datasets and columns that feed one dataset, according to one event."""

    target: str
    sources: tuple[str, ...]
    edges: tuple[ColumnEdge, ...]


class SqlText(msgspec.Struct, frozen=True, kw_only=True):
    """A run's SQL without its literals. Version 1 kept only its words in lower case, and whether it selects `*`."""

    identifiers: tuple[str, ...] = ()
    star: bool = False
    text: str = ""
    dialect: str = ""


class PythonSteps(msgspec.Struct, frozen=True):
    """A run's `wakeline_python` facet as JSON, with its datasets under the names that they have in the graph."""

    facet: str


class ColumnRef(msgspec.Struct, frozen=True, order=True):
    dataset: str
    column: str


class StarCopy(msgspec.Struct, frozen=True, order=True):
    """A column that `*` copies into a table that the SQL creates. Empty names stand for every column."""

    dataset: str
    column: str
    target: str
    target_column: str


class SqlDoubt(msgspec.Struct, frozen=True, order=True):
    """Something that the SQL may or may not need. An empty dataset or column stands for any."""

    dataset: str
    column: str
    reason: str


class TableInsert(msgspec.Struct, frozen=True, order=True):
    """An INSERT or COPY into a table that the SQL doesn't create. Names are in lower case."""

    dataset: str
    columns: tuple[str, ...]  # those that get a value
    conflict_key: tuple[str, ...] = ()  # of an upsert: the columns that some unique key must have
    conflict_constraint: str = ""  # or that key's name


class NeedPlace(msgspec.Struct, frozen=True, order=True):
    """The file and line at which Python code needs a column."""

    dataset: str
    column: str
    at: str


class SqlUsage(msgspec.Struct, frozen=True, kw_only=True):
    """What a run's SQL, or its Python code, needs of each dataset."""

    resolver: int  # the version of the resolver that worked this out
    reads: tuple[str, ...] = ()
    writes: tuple[str, ...] = ()
    creates: tuple[str, ...] = ()
    needs: tuple[ColumnRef, ...] = ()
    copies: tuple[StarCopy, ...] = ()
    clashes: tuple[ColumnRef, ...] = ()  # the SQL fails if such a column is added; an empty name stands for any
    doubts: tuple[SqlDoubt, ...] = ()
    problems: tuple[str, ...] = ()  # why the SQL is not fully understood
    containers: tuple[ColumnRef, ...] = ()  # needs that only lead to nested fields, and say nothing of the others
    inserts: tuple[TableInsert, ...] = ()
    views: tuple[str, ...] = ()  # those of `creates` that are views
    fixed_views: tuple[str, ...] = ()  # those whose stars keep the columns that they first had
    python: bool = False  # it comes from the steps of a Python task
    places: tuple[NeedPlace, ...] = ()
    emptied: tuple[str, ...] = ()  # those of `writes` whose rows it removes, all of them
    edited: tuple[str, ...] = ()  # those in which it deletes or updates rows


T = TypeVar("T", bound=msgspec.Struct)

SCHEMA, LINEAGE, SQL = Codec("schema", Schema), Codec("lineage", DatasetLineage), Codec("sql", SqlText)
SQL_USAGE, PYTHON = Codec("sql_usage", SqlUsage), Codec("python", PythonSteps)
DERIVED = "derived"


class Definition(msgspec.Struct, frozen=True, omit_defaults=True):
    """One of the records above, left encoded so that a reader who has it already need not decode it."""

    id: str
    kind: str  # the name of its codec, or DERIVED
    body: bytes
    unused: bool = False  # the last prune found nothing that refers to it, and nothing has since

    @classmethod
    def of(cls, codec: Codec[T], value: T) -> Definition:
        return _define(codec, value)

    def as_derived(self) -> Definition:
        """A copy for the graph sink's own use. Unlike what an event says, it may cease to hold."""
        return Definition(ids.make_id(ids.DEFINITION, DERIVED, self.id), DERIVED, self.body)

    def open(self, codec: Codec[T]) -> T:
        """Decode it. Raises MalformedRecordError or NewerFormatError."""
        return cast(T, (_decode_short if len(self.body) < 8000 else _decode_long)(codec, self.body))


@lru_cache(maxsize=64)  # the events of one run mostly give the same ones
def _define(codec: Codec[T], value: T) -> Definition:
    return Definition(ids.make_id(ids.DEFINITION, codec.name, value), codec.name, codec.encode(value))


# A record takes several times the memory of its bytes, and may have 100,000 columns, so few long ones are kept.
_decode_short = lru_cache(maxsize=2048)(Codec.decode)
_decode_long = lru_cache(maxsize=32)(Codec.decode)
