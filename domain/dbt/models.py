"""Works out the columns of a dbt project's models from their compiled SQL, with no warehouse."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

from wakeline.domain import sql
from wakeline.domain.dbt.builds import Build, build, without
from wakeline.domain.impact.effects import Outcome, overlaps
from wakeline.domain.lineage.from_sql import outline, resolve
from wakeline.domain.sql import Resolution, TableName
from wakeline.schemas.dbt_manifest import DbtManifest, DbtNode
from wakeline.schemas.errors import UsageError

ColumnNames = Sequence[str] | None

_WORDS = re.compile(r"\w+")


class Failure(NamedTuple):
    reason: str
    parent: str = ""  # the table that lacks a column, if that is the reason


class CompiledProject:
    """A project as `dbt build` would leave it. Tables go by dbt's unique ids.

    `known_columns` gives a table's columns as the graph has them. `before` is the project that built the tables.
    A model's SQL is resolved only when something asks for it, so a small change to a large project costs little.
    """

    def __init__(
        self, manifest: DbtManifest, known_columns: Callable[[str], ColumnNames], before: CompiledProject | None = None
    ) -> None:
        self.tables, self._known_columns, self._before = manifest.tables, known_columns, before
        self._dialect = sql.dialect_of(manifest.metadata.adapter_type or "", "")
        self._by_name = {
            _folded(node.table[start:]): key for key, node in self.tables.items() for start in (0, -2) if node.schema
        }
        self._resolved: dict[str, Resolution] = {}
        self._columns: dict[str, ColumnNames] = {}
        self._warnings: dict[str, str] = {}
        self._reasons: dict[str, Failure | None] = {}  # of each table that has been built
        self.affected: dict[str, DbtNode] = {}  # those that may come out otherwise than before
        self.failures: dict[str, Failure] = {}
        self.skipped: set[str] = set()  # those that dbt would not start, after a failure upstream
        self._parents = {key: manifest.tables_under(node) - {key} for key, node in self.tables.items()}
        try:
            self._in_order = list(TopologicalSorter(self._parents).static_order())
        except CycleError as error:
            raise UsageError(f"the manifest's models depend on each other: {', '.join(error.args[1])}") from None

    def run(self) -> None:
        """Fills `affected`, `failures` and `skipped`."""
        earlier = self._before.tables if self._before else {}
        altered, altered_names = set[str](), set[str]()
        for key in self._in_order:
            node, parents = self.tables[key], self._parents[key]
            if node == earlier.get(key) and altered.isdisjoint(parents) and not _mentions(node, altered_names):
                continue
            self.affected[key] = node
            if any(parent in self.failures or parent in self.skipped for parent in parents):
                self.skipped.add(key)
            elif failure := self._build_through(key):
                self.failures[key] = failure
            if key in self.failures or key in self.skipped or self.columns(key) != self.former_columns(key):
                altered.add(key)
                altered_names.update(_WORDS.findall(node.table[-1].lower())[-1:])

    def is_compiled(self, key: str) -> bool:
        return key in self.tables and bool(self.tables[key].sql) and self.tables[key].seed_columns is None

    def columns(self, key: str) -> ColumnNames:
        """None if they are not all known."""
        self._build_through(key)
        return self._columns[key] if key in self._columns else self._known_columns(key)

    def former_columns(self, key: str) -> ColumnNames:
        before = self._before
        return (before.columns(key) if before and key in before.tables else None) or self._known_columns(key)

    def around(self, keys: Collection[str]) -> set[str]:
        """These tables, all that is built from them, and all that any of those is built from."""
        found = set(keys)
        for key in self._in_order:
            if not found.isdisjoint(self._parents[key]):
                found.add(key)
        for key in reversed(self._in_order):
            if key in found:
                found |= self._parents[key]
        return found

    def tables_read(self, keys: Collection[str]) -> set[str]:
        """The tables that these depend on, and any others whose names their SQL has."""
        own = [key for key in keys if key in self.tables]
        words = {word for key in own for word in _WORDS.findall(self.tables[key].sql.lower())}
        named = (key for key, node in self.tables.items() if words.issuperset(_WORDS.findall(node.table[-1].lower())))
        return set(named).union(*(self._parents[key] for key in own))

    def direct_edges(
        self, keys: Collection[str], matters: Callable[[str], object]
    ) -> Iterator[tuple[str, str, str, str]]:
        """Each of these models and its columns, with a table and column whose data it takes.

        A model comes after those it reads, and is passed over if none of them `matters` by then.
        """
        for key in self._in_order:
            is_wanted = key in keys and (key in self._resolved or any(map(matters, self._parents[key])))
            if is_wanted and (found := self._resolution(key)):
                for edge in found.edges:
                    if edge.direct and edge.target_column and (source := self._key_of(edge.source_table)):
                        yield key, edge.target_column, source, edge.source_column

    def warnings(self, key: str) -> list[str]:
        """What may go wrong in a build that is not known to fail. With no earlier SQL, an error may be a misreading."""
        if not (found := self._resolution(key)) or key in self.failures:
            return []
        is_new = self._before is None or key not in self._before.tables
        return list(filter(None, [self._warnings[key], *(found.errors if is_new else ())]))

    def why_unknown(self, key: str) -> str:
        """Why a compiled model's columns are not known."""
        unread = outline(self.tables[key].sql, self._dialect).problems
        return unread[0] if unread else "It selects * from a table whose columns are not known."

    def outcome(self, key: str, changed: str, name: str, columns: Collection[str] | None) -> Outcome:
        """What a change to the table `changed`, by which it loses these columns or all, does to a compiled model."""
        if key not in self.affected or key in self.skipped:
            return Outcome()
        found, failure = self._resolved[key], self.failures.get(key)
        if failure and failure.parent == changed:
            return Outcome("fails", failure.reason)
        names = {read for read in found.reads if self._key_of(read) == changed}
        if columns is None or not names or failure:
            return Outcome()  # dbt would not compile a model that refers to one that is gone
        for table, doubted, _ in found.doubts:
            if (not table or table in names) and any(not doubted or overlaps(doubted, column) for column in columns):
                return Outcome("unknown", f"its SQL reads {name}, and is not fully understood")
        return Outcome()

    def _resolution(self, key: str) -> Resolution | None:
        self._build_through(key)
        return self._resolved.get(key)

    def _build_through(self, last: str) -> Failure | None:
        """Build a table and, first, all that it is built from. A project may be deeper than Python's stack."""
        stack = [last] if last in self.tables else []
        while stack:
            key, node = stack[-1], self.tables[stack[-1]]
            if key in self._reasons:
                stack.pop()
            elif self.is_compiled(key) and (waiting := [p for p in self._parents[key] if p not in self._reasons]):
                stack += sorted(waiting)
            else:
                self._reasons[key] = None  # SQL may name a later model without depending on it
                if node.seed_columns is not None:
                    self._columns[key] = node.seed_columns
                elif node.sql:
                    self._reasons[key] = self._build(key, node)
        return self._reasons.get(last)

    def _build(self, key: str, node: DbtNode) -> Failure | None:
        reads = {name: self._key_of(name) for name in outline(node.sql, self._dialect).reads}
        # A model that reads its own table finds it as it was.
        now = {
            name: read and (self.former_columns if read == key else self.columns)(read) for name, read in reads.items()
        }
        found = self._resolved[key] = resolve(node.sql, self._dialect, {n: c or None for n, c in now.items()}, (key,))
        selected = found.created.get((key,))
        was = self._before.tables.get(key) if self._before else None
        existing = None if was and was.config.materialized == "view" else self.former_columns(key)
        built = build(node, selected, existing, self._dialect) if selected else Build(None)
        self._columns[key], reason, self._warnings[key] = built
        failure = self._why_sql_fails(key, node, reads) if found.missing or found.errors else None
        return failure or (Failure(reason) if reason else None)

    def _why_sql_fails(self, key: str, node: DbtNode, reads: Mapping[TableName, str | None]) -> Failure | None:
        """What was amiss before this change is no failure, since the project has run with it."""
        found, parents = self._resolved[key], {name: read for name, read in reads.items() if read and read != key}
        schemas = {name: self.columns(read) if read else None for name, read in reads.items()}
        lost = {name: without(self.former_columns(read) or (), schemas[name] or ()) for name, read in parents.items()}
        # A column that is gone still belongs to its table, although the SQL may not say which that is.
        with_lost = {name: columns and [*columns, *lost.get(name, ())] for name, columns in schemas.items()}
        needs = resolve(node.sql, self._dialect, with_lost, (key,)).needs if any(lost.values()) else ()
        earlier = self._before._resolution(key) if self._before else None
        missing = [(name, column) for name, column in needs if schemas[name] and column in lost.get(name, ())]
        missing += [
            pair
            for pair in found.missing
            if parents.get(pair[0]) in self._columns and not (earlier and pair in earlier.missing)
        ]
        for name, column in missing[:1]:
            return Failure(f"its SQL names {'.'.join(self.tables[parents[name]].table)}.{column}", parents[name])
        errors = [error for error in found.errors if earlier and error not in earlier.errors]
        return Failure(errors[0]) if errors else None

    def _key_of(self, name: TableName) -> str | None:
        return self._by_name.get(_folded(name))


def _mentions(node: DbtNode, names: set[str]) -> bool:
    """SQL may name a table without `ref`."""
    return bool(names) and not names.isdisjoint(_WORDS.findall(node.sql.lower()))


def _folded(name: TableName) -> TableName:
    return tuple(part.lower() for part in name)
