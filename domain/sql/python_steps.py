"""Follows the steps of a Python task as it would a script's statements. Each step's result is a relation."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from wakeline.domain.sql.catalog import Catalog, Connection
from wakeline.domain.sql.dialects import dialect_of, rules_of
from wakeline.domain.sql.names import name_in
from wakeline.domain.sql.relations import (
    UNKNOWN,
    Findings,
    Relation,
    RelationColumn,
    Source,
    Sources,
    Unreadable,
    computed,
)
from wakeline.domain.sql.results import Schemas, SqlInsert, TableName
from wakeline.domain.sql.scope import Scope
from wakeline.domain.sql.script import Script, follow_statements
from wakeline.domain.sql.statements import parse
from wakeline.domain.sql.targets import set_column
from wakeline.domain.sql.writes import rows_of
from wakeline.schemas.python_facet import Escape, Field, Frame, Need, Query, Read, Step, Write

_PLACEHOLDER = "''"  # as `strip_literals` leaves it
_ONE_FOR_THE_ROW = re.compile(rf"(?i)(\bvalues\s*\()\s*{_PLACEHOLDER}\s*(?=\))")


def follow(steps: Sequence[Step], schemas: Schemas) -> Script:
    """It never raises."""
    task = _Task(Catalog(Findings(rules_of("")), schemas))
    for step in steps:
        task.take(step)
    return Script(task.catalog, False)


class _Task:
    def __init__(self, catalog: Catalog) -> None:
        self.catalog, self._findings = catalog, catalog.findings
        self._scope = Scope(catalog, rows_of)
        self._results: list[Relation] = []
        self._connections: dict[tuple[str, str, str], Connection] = {}

    def take(self, step: Step) -> None:
        findings = self._findings
        earlier, findings.needs, result = findings.needs, set(), UNKNOWN
        try:
            result = self._result_of(step)
        except Unreadable as error:
            findings.problems.add(str(error))
            findings.doubts.add((None, "", str(error)))
        self._results.append(result)
        findings.places |= dict.fromkeys(findings.needs - earlier, step.at)
        earlier |= findings.needs
        findings.needs = earlier

    def _result_of(self, step: Step) -> Relation:
        match step:
            case Read() if step.name:
                return self.catalog.read(self._name(step))
            case Query():
                return self._query(step)
            case Frame():
                filters = frozenset().union(*(self._step(each).filters for each in step.inputs))
                return Relation(tuple(map(self._field, step.fields)), filters=filters)
            case Write() if step.name:
                self._write(step)
            case Need():
                for column in step.columns:
                    self._findings.use(self._column(step.of, column))
            case Escape():
                self._escape(step)
        return UNKNOWN

    def _step(self, position: int) -> Relation:
        if not 0 <= position < len(self._results):
            raise Unreadable("A step of the task refers to one that doesn't come before it.")
        return self._results[position]

    def _column(self, position: int, name: str) -> RelationColumn:
        relation = self._step(position)
        exact = [column for column in relation.by_name.get(name.lower(), ()) if column.name == name]
        return exact[0] if len(exact) == 1 else self._scope.column_of([relation], name)

    def _name(self, step: Read | Write) -> TableName:
        self._findings.rules = rules_of(dialect_of("", step.namespace))
        return self.catalog.first_spelling(name_in(step.namespace, step.name))

    def _field(self, field: Field) -> RelationColumn:
        copies = [self._column(*origin) for origin in field.copies]
        made_from = computed(source for origin in field.made_from for source in self._column(*origin).sources)
        # A column that several frames gave stays while any of them has it.
        starred = frozenset.intersection(*(column.starred for column in copies)) if copies else frozenset()
        return RelationColumn(field.name, made_from.union(*(column.sources for column in copies)), starred)

    def _query(self, step: Query) -> Relation:
        findings, place = self._findings, (step.namespace, step.database, step.schema)
        findings.rules = rules = rules_of(step.dialect)
        if place not in self._connections:
            has_two_levels = not (step.schema or rules.default_schema)  # as in MySQL, whose database is the schema
            defaults = ("", step.database) if has_two_levels else place[1:]
            self._connections[place] = Connection(step.namespace, *defaults, observed=True)
        here = self.catalog.connection = self._connections[place]
        here.frames = {name.lower(): self._step(position) for name, position in step.tables.items()}
        here.sent_rows = None if step.rows is None else self._step(step.rows)
        text, here.parameters = self._with_parameters(step, here.sent_rows)
        others, findings.feeds = findings.feeds, defaultdict(set)  # to tell which tables this step writes
        results = follow_statements(parse(text, rules), self.catalog)
        written, findings.feeds = findings.feeds, others
        for (table, column), sources in written.items():
            findings.feeds[table, column] |= sources
            if here.sent_rows and not column:
                findings.feed(table, "", here.sent_rows.filters)
        result = results[-1] if results else UNKNOWN
        result = replace(result, filters=result.filters | (here.sent_rows or UNKNOWN).filters)
        if result.unknown or len(result.columns) != len(step.columns):
            return result
        # Only an output with no name goes by position, since a star's table may have changed since.
        pairs = zip(result.columns, step.columns, strict=True)
        return replace(result, columns=tuple(c if c.starred else c._replace(name=name) for c, name in pairs))

    def _with_parameters(self, step: Query, rows: Relation | None) -> tuple[str, dict[str, RelationColumn]]:
        """The text with a name for each placeholder, and the column that each stands for."""
        if not rows or not rows.columns or re.match(r"(?i)\s*copy\b", step.text):
            return step.text, {}
        parts = step.text.split(_PLACEHOLDER)
        if len(parts) == 2:
            whole_row = ", ".join([_PLACEHOLDER] * len(rows.columns))
            parts = _ONE_FOR_THE_ROW.sub(lambda found: found[1] + whole_row, step.text).split(_PLACEHOLDER)
        if len(parts) != len(rows.columns) + 1:  # a string of its own looks the same
            self._findings.doubt_stars(rows, _sentence("it binds columns to a statement by position", step))
            return step.text, {}
        parameters = {f"__parameter_{at}": column for at, column in enumerate(rows.columns)}
        return "".join(f"{part} {name} " for part, name in zip(parts, [*parameters, ""], strict=True)), parameters

    def _write(self, step: Write) -> None:
        name, rows, findings = self._name(step), self._step(step.rows), self._findings
        if step.mode == "replace":
            self.catalog.create(name, rows)
            return
        table = self.catalog.table(name)
        table.written = True
        findings.feed(table, "", rows.filters)
        for column in rows.columns:
            if step.mode == "insert":
                set_column(table, [column.name], column.sources, self._scope, passed_on=bool(column.starred))
            else:
                findings.feed(table, column.name, column.sources)
        findings.inserts.append((table, SqlInsert(name, tuple(column.name for column in rows.columns), False, False)))

    def _escape(self, step: Escape) -> None:
        reason, findings = _sentence(step.reason, step), self._findings
        if step.of is None:
            findings.doubts.add((None, "", reason))
            return
        rows = self._step(step.of)
        if step.columns:
            rows = Relation(tuple(self._column(step.of, name) for name in step.columns))
        findings.doubts.update((table, "", reason) for table in rows.tables if not table.created)
        # The named columns are needed anyway, but their data may go anywhere.
        findings.doubts.update((source.table, source.column, reason) for source in self._stored(rows.sources))

    def _stored(self, sources: Sources) -> Iterator[Source]:
        """The same, but past the tables that the task itself has made."""
        waiting, seen = list(sources), set(sources)
        while waiting:
            source = waiting.pop()
            if not source.table.local:
                yield source
            if source.table.created:
                earlier = {each for each, _ in self._findings.feeds.get((source.table, source.column), ())} - seen
                self._findings.spend(len(earlier))
                seen |= earlier
                waiting += earlier


def _sentence(clause: str, step: Step) -> str:
    return f"{clause[:1].upper()}{clause[1:]}{f' at {step.at}' if step.at else ''}."
