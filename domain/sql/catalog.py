"""Which table each name means as a script goes on, through its creations, renames and drops."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from sqlglot import exp

from wakeline.domain.sql.literals import TEMPLATE
from wakeline.domain.sql.names import path_in
from wakeline.domain.sql.relations import (
    UNKNOWN,
    Findings,
    Relation,
    RelationColumn,
    ScriptTable,
    Source,
    Sources,
    Unreadable,
    union_by_name,
)
from wakeline.domain.sql.results import Schemas, TableName
from wakeline.domain.sql.rewrites import PART
from wakeline.domain.sql.structs import fields_of

_SCHEMA_WORDS = ("schema", "search_path", "current_schema")


@dataclass
class Connection:
    """Where the present statements run, and what Python code has handed to them."""

    namespace: str = ""
    database: str = ""
    schema: str = ""
    observed: bool = False  # the code was watched as it ran, so it reports its own files
    frames: dict[str, Relation] = field(default_factory=dict)  # by name or path, in lower case
    parameters: dict[str, RelationColumn] = field(default_factory=dict)
    sent_rows: Relation | None = None  # for COPY FROM STDIN

    @property
    def in_memory(self) -> bool:
        return self.observed and not self.namespace


class Catalog:
    def __init__(self, findings: Findings, schemas: Schemas) -> None:
        self.findings = findings
        self.schemas = schemas
        self.connection = Connection()
        self.tables: list[ScriptTable] = []  # all that the script has touched
        self.current: dict[TableName, ScriptTable] = {}
        self.given: set[TableName] = set()  # the names that the script has given to a table
        self.vacated: set[TableName] = set()
        self._spellings: dict[TableName, list[TableName]] = {}

    def name_of(self, node: exp.Expr) -> TableName | None:
        """The name of a table, or None for a file, a stage or a name that only the running job knows."""
        node = node if isinstance(node, exp.Table) else node.this  # past a column list
        this, rules = node.this, self.findings.rules
        if isinstance(this, exp.Parameter):
            return (f"@{this.name.lower()}",)
        if isinstance(this, exp.DynamicIdentifier):
            spelt = this.this.name if this.this.is_string else ""
            node = exp.to_table(spelt or TEMPLATE, dialect=rules.name or None)
        elif not isinstance(this, exp.Identifier | exp.Dot) or not node.name:
            return None
        parts = [(part.name, bool(part.args.get("quoted"))) for part in node.parts]
        if any(TEMPLATE in part.lower() for part, _ in parts):
            reason = "A table's name is filled in when the job runs."
            self.findings.problems.add(reason)
            self.findings.doubts.add((None, "", reason))
            return None
        if path := path_in([part for part, _ in parts]):
            return (path,)
        if not rules.name and len(parts) == 1 and re.fullmatch(r"[\w-]+(\.\w+){1,2}", node.name):
            parts = [(part, True) for part in node.name.split(".")]  # BigQuery quotes a whole name at once
        if this.args.get("temporary") or this.args.get("global_"):  # sqlglot takes the # off SQL Server's names
            return ("#" * (1 + bool(this.args.get("global_"))) + node.name.lower(),)
        name = tuple(rules.table(*part) for part in parts[-3:])
        return self.full_name(name[-1:] if name[0].lower() in ("pg_temp", "_session") else name)

    def full_name(self, name: TableName) -> TableName:
        """The name with what the connection adds to it."""
        here = self.connection
        if here.in_memory:  # a first part of three is what the code attached a database as
            return name[-2:]
        if (known := self.current.get(name)) and known.temporary:
            return name
        if here.schema or len(name) > 1 or here.namespace:
            name = (*(here.database, here.schema)[: 3 - len(name)], *name)
        return self.first_spelling((here.namespace, *name) if here.namespace else tuple(filter(None, name)))

    def use(self, what: str, text: str) -> None:
        """Follows USE, or a SET of the search path. Of several schemas, any may be meant."""
        rules, here = self.findings.rules, self.connection
        parts = [rules.table(part.strip('"`[]'), part[0] in '"`[') for part in re.findall(PART, text)]
        if "," in text or not parts:
            here.schema = ""
        elif len(parts) > 1:
            here.database, here.schema = parts[-2:]
        elif what in _SCHEMA_WORDS or (what != "catalog" and not rules.default_schema):
            here.schema = parts[0]
        else:
            here.database, here.schema = parts[0], ""

    def first_spelling(self, name: TableName) -> TableName:
        """Takes `shop.raw.orders` and `raw.orders` for one table, once the script has made or dropped it."""
        located = len(name) == 4
        key = (*name[:2], name[2] or self.findings.rules.default_schema, name[3]) if located else name[-2:]
        others = self._spellings.setdefault(key, [])
        self.findings.spend(len(others))
        for other in others:
            if (located or len(other) != len(name)) and (other in self.given or other in self.vacated):
                return other
        if name not in others:
            others.append(name)
        return name

    def read_files(self, paths: Sequence[str]) -> Relation:
        """The rows of some files with the same columns."""
        here = self.connection
        if here.observed:
            return union_by_name([here.frames.get(path.lower(), UNKNOWN) for path in paths])
        return union_by_name([self.read((path,)) for path in paths])

    def table(self, name: TableName) -> ScriptTable:
        if name not in self.current:
            self.findings.spend(len(self.schemas.get(name) or ()))
            self.current[name] = table = ScriptTable(name, self.schemas.get(name))
            self.tables.append(table)
            if re.match("[#@]", name[-1]):  # made by an earlier job on the same connection
                table.temporary, table.relation = True, UNKNOWN
        return self.current[name]

    def read(self, name: TableName) -> Relation:
        table = self.table(name)
        table.read = True
        return replace(table.relation, filters=frozenset({Source(table, "")}))

    def written(self, node: exp.Expr) -> ScriptTable:
        """The table that a statement writes to."""
        if (name := self.name_of(node)) is None:
            raise Unreadable("A statement writes to something that is not a named table.")
        table = self.table(name)
        table.written = True
        return table

    def create(self, name: TableName, relation: Relation, temporary: bool = False) -> ScriptTable:
        """Makes a table anew from the rows of a relation."""
        table = ScriptTable(name)
        table.created = table.written = True
        table.temporary = temporary or name[-1].startswith(("#", "@")) or (self.connection.in_memory and len(name) < 4)
        tables = relation.tables
        columns: dict[str, RelationColumn] = {}
        for column in relation.columns:
            if column.name in columns:  # two outputs with no names, say
                if column.named:
                    self.findings.errors.add(f"its SQL gives {column.name} twice")
                    table.repeats.add(f"{column.name}_{len(columns)}")
                column = column._replace(name=f"{column.name}_{len(columns)}", named=False)
            self.findings.feed(table, column.name, column.sources, bool(column.starred))
            self.findings.clash(tables if column.named else (), column.name)
            columns[column.name] = column._replace(sources=frozenset({Source(table, column.name)}))
            self._copy_fields(table, column.name, column.sources)
        self.findings.feed(table, "", relation.filters)
        table.relation = Relation(tuple(columns.values()), relation.unlisted, leading=relation.leading)
        self.tables.append(table)
        self._place(table, name)
        return table

    def _copy_fields(self, table: ScriptTable, column: str, sources: Sources) -> None:
        if not any(source.path or (source.copied and source.column in source.table.fields) for source in sources):
            return
        fields = fields_of(sources, self.findings)
        for nested in () if fields.unlisted else fields.columns:
            path = f"{column}.{nested.name}"
            table.fields.setdefault(column, []).append(path)
            table.spellings[path.lower()] = path
            for source in nested.sources:
                self.findings.feed(table, path, frozenset({source}), source in nested.starred)
            self._copy_fields(table, path, nested.sources)

    def drop(self, name: TableName) -> None:
        self._take(name).dropped = True

    def rename(self, old: TableName, new: TableName) -> None:
        self._place(self._take(old), new)

    def swap(self, one: TableName, other: TableName) -> None:
        first, second = self._take(one), self._take(other)
        self._place(first, other)
        self._place(second, one)

    def _take(self, name: TableName) -> ScriptTable:
        self.table(name)
        self.vacated.add(name)
        return self.current.pop(name)

    def _place(self, table: ScriptTable, name: TableName) -> None:
        if replaced := self.current.get(name):
            replaced.dropped = replaced.dropped or replaced.created or not table.temporary
        self.current[name], table.name = table, name
        self.given.add(name)
