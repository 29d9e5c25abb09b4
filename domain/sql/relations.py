"""The tables and query results that a script handles, and the record of what has been found out about them."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from wakeline.domain.sql.dialects import Dialect
from wakeline.domain.sql.results import SqlInsert, TableName

MAX_STEPS = 2_000_000  # for a script; a step is one node visited, or one column or source handled


class Unreadable(Exception):
    """A statement can't be followed. The message says why, as a sentence."""


class Source(NamedTuple):
    """A column of a table, as the origin of a value. The column "" stands for whatever chose the table's rows."""

    table: ScriptTable
    column: str
    copied: bool = True  # it is there as it is, and so has its nested fields
    path: tuple[tuple[int, str], ...] = ()  # in a struct that the SQL builds: the position and name of its field
    starred: bool = False  # it is there by way of a star or a whole row, so is not needed until its field is named


Sources = frozenset[Source]


class RelationColumn(NamedTuple):
    name: str
    sources: Sources = frozenset()
    # The table columns that it is by way of a star. They are not needed until something names this column.
    starred: Sources = frozenset()
    named: bool = True  # False if the database makes the name up


class Unlisted(NamedTuple):
    """The columns that a relation may have besides its listed ones.

    They are those of tables under a star, whose schemas may be unknown or stale. With no tables, they are the
    outputs of a function or a file, and are computed from `sources`.
    """

    tables: tuple[ScriptTable, ...] = ()
    sources: Sources = frozenset()
    excluded: frozenset[str] = frozenset()

    @property
    def unknown(self) -> bool:
        return not self.tables or not all(table.known for table in self.tables)


@dataclass(frozen=True)
class Relation:
    columns: tuple[RelationColumn, ...] = ()
    unlisted: tuple[Unlisted, ...] = ()
    filters: Sources = frozenset()  # the columns that choose, group or order its rows
    leading: int = 0  # how many columns come before the first unknown ones

    @property
    def unknown(self) -> bool:
        return any(each.unknown for each in self.unlisted)

    @property
    def placed(self) -> tuple[RelationColumn, ...]:
        """The columns whose positions are known."""
        return self.columns[: self.leading] if self.unknown else self.columns

    @property
    def unplaced(self) -> Relation:
        return Relation(self.columns[len(self.placed) :], self.unlisted)

    @property
    def tables(self) -> list[ScriptTable]:
        """The tables under its stars."""
        return [table for each in self.unlisted for table in each.tables]

    @property
    def sources(self) -> Sources:
        return frozenset().union(*(each.sources for each in self.columns), *(each.sources for each in self.unlisted))

    @cached_property
    def by_name(self) -> dict[str, list[RelationColumn]]:
        """Its columns by their names in lower case, since producers' schemas don't keep to the database's case."""
        found = defaultdict(list)
        for column in self.columns:
            found[column.name.lower()].append(column)
        return dict(found)


UNKNOWN = Relation(unlisted=(Unlisted(),))


class ScriptTable:
    """One table, through all the names that the script gives it."""

    def __init__(self, name: TableName, schema: Sequence[str] | None = None) -> None:
        self.first_name = name
        self.name = name
        self.read = self.written = self.dropped = self.temporary = False
        self.created = False  # the script makes it anew
        self.emptied = False  # it removes all the rows that were there
        self.edited = False  # it deletes or updates some of them
        self.is_fixed_view = False  # as a view that keeps the columns which its stars had at the time
        self.is_view = False
        self.repeats: set[str] = set()  # the names made up for the columns that its query gives a second time
        self.declared = False  # the script makes it if it doesn't exist
        self.know(schema)

    def know(self, schema: Sequence[str] | None) -> None:
        self.known = bool(schema)
        self.spellings = {column.lower(): column for column in schema or ()}
        self.fields: dict[str, list[str]] = {}  # the nested fields directly under each column or field
        columns = []
        for column in dict.fromkeys(schema or ()):
            if parent := self.spellings.get(column.rpartition(".")[0].lower()):
                self.fields.setdefault(parent, []).append(column)
            else:
                columns.append(self.column(column))
        self.relation = Relation(tuple(columns), (Unlisted((self,)),))

    @property
    def local(self) -> bool:
        """Whether it exists only while the script runs."""
        return self.temporary or (self.dropped and (self.created or self.declared))

    def column(self, name: str) -> RelationColumn:
        itself = frozenset({Source(self, name)})
        return RelationColumn(name, itself, itself)


NOWHERE = ScriptTable(("",))
"""The table of a struct's field that is made from no column. It only keeps the field's name and place."""
NOWHERE.temporary = True


@dataclass
class Findings:
    """What has been found in a script so far, including about tables that turn out to be local."""

    rules: Dialect
    # For each column written, its sources, and whether each comes through a star.
    feeds: dict[tuple[ScriptTable, str], set[tuple[Source, bool]]] = field(default_factory=lambda: defaultdict(set))
    needs: set[tuple[ScriptTable, str]] = field(default_factory=set)
    places: dict[tuple[ScriptTable, str], str] = field(default_factory=dict)  # where Python code has each need
    whole: set[tuple[ScriptTable, str]] = field(default_factory=set)  # any of its fields may be needed
    packed: set[tuple[ScriptTable, str]] = field(default_factory=set)  # in a whole row that a function takes
    missing: set[tuple[ScriptTable, str]] = field(default_factory=set)
    additions: set[tuple[ScriptTable, str]] = field(default_factory=set)  # that would break it; "" is any column
    doubts: set[tuple[ScriptTable | None, str, str]] = field(default_factory=set)
    inserts: list[tuple[ScriptTable, SqlInsert]] = field(default_factory=list)
    problems: set[str] = field(default_factory=set)
    errors: set[str] = field(default_factory=set)  # why it can't run, if the schemas are right
    unread_words: dict[str, str] = field(default_factory=dict)
    local_names: set[str] = field(default_factory=set)
    variables: set[str] = field(default_factory=set)
    unread: int = 0  # statements
    steps: int = 0

    def spend(self, steps: int) -> None:
        self.steps += steps
        if steps and self.steps > MAX_STEPS:
            raise Unreadable(f"The SQL takes more than {MAX_STEPS:,} steps to follow.")

    def use(self, column: RelationColumn) -> Sources:
        """Records that the script fails without the column, and gives its sources."""
        self.spend(1 + len(column.sources))
        self.needs.update((source.table, source.column) for source in column.starred)
        return column.sources

    def use_all(self, relation: Relation) -> None:
        """Records that the script fails if the relation loses or gains any column."""
        self.match_widths(relation, Relation())

    def match_widths(self, one: Relation, other: Relation, one_may_grow: bool = False) -> None:
        """Records that two relations are matched by position. A star is harmless only if it is on both sides."""
        self.spend(len(one.columns) + len(other.columns))
        stars = Counter(source for column in one.columns for source in column.starred)
        stars.subtract(source for column in other.columns for source in column.starred)
        self.needs.update((source.table, source.column) for source, count in stars.items() if count)
        tables = Counter(one.tables)
        tables.subtract(other.tables)
        for table, count in tables.items():
            if count < 0 or (count > 0 and not one_may_grow):
                self.additions.add((table, ""))
            if count:
                self.doubt_unknown([table], "Its columns are matched by position")

    def doubt_unknown(self, tables: Iterable[ScriptTable], why: str) -> None:
        self.doubts.update((table, "", f"{why}, and its schema is not known.") for table in tables if not table.known)

    def doubt_stars(self, relation: Relation, reason: str) -> None:
        """Records that the script may need any column that reaches the relation through a star."""
        self.spend(len(relation.columns))
        self.whole.update((source.table, source.column) for source in relation.sources)
        tables = {table for table in relation.tables if not table.created}
        starred = [source for column in relation.columns for source in column.starred if source.table not in tables]
        starred += (source for source in relation.sources if source.starred or source[:2] in self.packed)
        self.doubts.update((table, "", reason) for table in tables)
        self.doubts.update((source.table, source.column, reason) for source in starred)

    def clash(self, tables: Iterable[ScriptTable], name: str) -> None:
        """Records that the script fails if one of the tables gains a column of this name."""
        for table in tables:
            self.spend(1)
            if table.known and name.lower() not in table.spellings:
                self.additions.add((table, name))

    def unlisted_column(self, unlisted: Unlisted, name: str) -> RelationColumn:
        """The column that the SQL names, although no schema lists it."""
        if not unlisted.tables:
            return RelationColumn(name, self.nested_field(unlisted.sources, name, certain=False))
        sources = frozenset(Source(table, table.spellings.setdefault(name.lower(), name)) for table in unlisted.tables)
        self.missing.update((source.table, source.column) for source in sources if source.table.known)
        return RelationColumn(name, sources, sources)

    def nested_field(self, sources: Sources, name: str, certain: bool = True) -> Sources:
        """The sources of a value's field, which the SQL names."""
        return self.use(self.field_of(sources, name, certain))

    def field_of(self, sources: Sources, name: str, certain: bool = True) -> RelationColumn:
        """A value's field as a column. Where nothing lists the value's fields, its source is the whole value."""
        self.spend(len(sources))
        found, starred = set(), set()
        for source in sources:
            table, column = source.table, source.column
            path = table.spellings.get(f"{column}.{name}".lower())
            if source.path:
                if source.path[0][1].lower() == name.lower() and (table is not NOWHERE or source.path[1:]):
                    reached = source.starred and not source.path[1:]
                    found.add(source._replace(path=source.path[1:], starred=source.starred and not reached))
                    starred.update([Source(table, column)] if reached else [])
            elif source.copied and column in table.fields and (path or certain):
                if not path:
                    self.missing.add((table, path := f"{column}.{name}"))
                found.add(Source(table, path))
                starred.add(Source(table, path))
            else:
                found.add(Source(table, column, False))
        return RelationColumn(name, frozenset(found), frozenset(starred))

    def feed(self, table: ScriptTable, column: str, sources: Sources, starred: bool = False) -> None:
        self.spend(len(sources))
        self.feeds[table, column].update((source, starred) for source in sources)
        if column and not table.created:  # a struct must have just the fields of the column that takes it
            self.whole.update((source.table, source.column) for source in sources)
            self.needs.update((source.table, source.column) for source in sources if source.starred)


def union_by_name(relations: Sequence[Relation]) -> Relation:
    columns: dict[str, RelationColumn] = {}
    for column in (column for relation in relations for column in relation.columns):
        name = column.name.lower()
        columns[name] = merged(columns[name], column) if name in columns else column
    unlisted = dict.fromkeys(each for relation in relations for each in relation.unlisted)
    return Relation(tuple(columns.values()), tuple(unlisted), frozenset().union(*(r.filters for r in relations)))


def merged(one: RelationColumn, other: RelationColumn) -> RelationColumn:
    """One column of a union. It stays while either side has it."""
    return one._replace(sources=one.sources | other.sources, starred=one.starred & other.starred)


def computed(sources: Iterable[Source]) -> Sources:
    return frozenset(Source(source.table, source.column, False) for source in sources if source.table is not NOWHERE)


def side_by_side(relations: Sequence[Relation]) -> Relation:
    if len(relations) == 1:
        return relations[0]
    leading = 0
    for relation in relations:
        leading += len(relation.placed)
        if relation.unknown:
            break
    return Relation(
        tuple(column for relation in relations for column in relation.columns),
        tuple(each for relation in relations for each in relation.unlisted),
        leading=leading,
    )
