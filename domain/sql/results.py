"""The records that the resolver returns. Every tuple of tables, columns or edges in them is sorted."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

# One to three parts as the SQL spells them, after the dialect's rules for case and quoting. A path is one part.
# Where the connection is known there are four: namespace, database, schema and table. Those not known are empty.
TableName = tuple[str, ...]
# Each table's columns in order, with nested fields as `a.b`. A table that is absent or None has an unknown schema.
Schemas = Mapping[TableName, Sequence[str] | None]


class SqlEdge(NamedTuple):
    """A column that feeds another. A join, filter, group or sort column is not direct, and feeds the column ""."""

    source_table: TableName
    source_column: str
    target_table: TableName
    target_column: str
    direct: bool
    starred: bool  # without the source column the script still runs, and writes nothing to the target column


class Doubt(NamedTuple):
    """Something that the script may or may not need."""

    table: TableName  # () when the table can't be told
    column: str  # "" for any column
    reason: str


class SqlInsert(NamedTuple):
    """An INSERT or COPY into a table that was there before the script."""

    table: TableName
    columns: tuple[str, ...]  # those that get a value
    by_position: bool  # it lists no columns
    fills_table: bool  # it is known to give exactly one value to each column
    conflict_key: tuple[str, ...] = ()  # of an upsert: columns that a unique key must have, in lower case and sorted
    conflict_constraint: str = ""  # or that key's name


class Outline(NamedTuple):
    """What a script does to tables."""

    reads: tuple[TableName, ...]
    writes: tuple[TableName, ...]  # by the names that they have at the end
    local_names: tuple[str, ...]  # CTEs, aliases and short-lived tables in lower case, less the real tables' names
    drops: tuple[TableName, ...]
    renames: tuple[tuple[TableName, TableName], ...]  # (old, new), unless the script rebuilds the old name
    is_query: bool  # it ends with a bare query, and writes no table that lasts
    problems: tuple[str, ...]  # why statements could not be read
    unread_words: tuple[tuple[str, str], ...]  # each word of those statements that may name a table, and the problem


class Resolution(NamedTuple):
    """What a script does to columns. It is fully understood if there are no doubts."""

    reads: tuple[TableName, ...]
    writes: tuple[TableName, ...]
    created: Mapping[TableName, tuple[str, ...] | None]  # top-level columns in order, or None if they are not all known
    views: Mapping[TableName, bool]  # the created views, and whether each keeps the columns that its stars first had
    emptied: tuple[TableName, ...]  # it removes all their rows
    edited: tuple[TableName, ...]  # it deletes or updates some or all of their rows
    edges: tuple[SqlEdge, ...]
    table_edges: tuple[tuple[TableName, TableName], ...]  # (source, target), also where no column is involved
    star_tables: tuple[tuple[TableName, TableName], ...]  # (source, target): an unlisted column passes along too
    needs: tuple[tuple[TableName, str], ...]
    containers: tuple[tuple[TableName, str], ...]  # the needs that only lead to nested fields, which are needs too
    places: Mapping[tuple[TableName, str], str]  # the file and line of a Python task's needs
    missing: tuple[tuple[TableName, str], ...]  # the needs that a known schema lacks
    breaks_on_any_addition: tuple[TableName, ...]
    breaks_on_addition: tuple[tuple[TableName, str], ...]  # a column of this name would be ambiguous or a duplicate
    doubts: tuple[Doubt, ...]
    inserts: tuple[SqlInsert, ...]
    errors: tuple[str, ...]  # clauses that say why it can't run, apart from `missing`, if the schemas are right
