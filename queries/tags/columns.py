"""Loads, a table at a time, the tags of columns and the edges that carry a tag from one column to another."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import NamedTuple

from wakeline.domain.impact.effects import overlaps
from wakeline.domain.lineage.tags import is_tag, sources_of_tags
from wakeline.queries.lineage.walk import ARROWS, ColumnKey
from wakeline.queries.store import decisions
from wakeline.queries.store.database import cypher
from wakeline.queries.store.states import States
from wakeline.schemas import ids
from wakeline.schemas.decisions import Decision


class _Loaded(NamedTuple):
    aliases: list[str]
    edges: dict[str, list[ColumnKey]]  # by column
    by_top: dict[str, list[str]]  # the columns, by their top-level name in lower case


class TagGraph:
    """Serves one transaction, and one direction. Joins, filters and masking carry no tag, so they are left out."""

    def __init__(self, states: States, downstream: bool) -> None:
        self._states, self._statement = states, cypher("queries/tags/columns", **ARROWS[downstream])
        self._tables: dict[str, _Loaded] = {}
        self.decided: dict[str, list[Decision]] = defaultdict(list)
        for decision in decisions.read(states.tx, kinds=["tag", "stop"]):
            self.decided[ids.dataset_id(decision.namespace, decision.name)].append(decision)

    def load(self, datasets: Collection[str]) -> None:
        """Also loads their aliases."""
        if missing := list(set(datasets).difference(self._tables)):
            self._tables |= dict.fromkeys(missing, _Loaded([], {}, {}))
            for dataset, aliases, columns in self._states.tx.value(self._statement, ids=missing):
                table = self._tables[dataset] = _Loaded(sorted(aliases), {}, defaultdict(list))
                for name, edges in sorted(columns):
                    table.edges[name] = sorted(map(tuple, edges))
                    table.by_top[name.lower().partition(".")[0]].append(name)
            self._states.datasets.load(missing)
            self.load([alias for dataset in missing for alias in self._tables[dataset].aliases])

    def columns_of(self, dataset: str) -> list[ColumnKey]:
        self.load([dataset])
        return [(dataset, name) for name in self._tables[dataset].edges]

    def edges_from(self, columns: list[ColumnKey]) -> Iterator[tuple[ColumnKey, ColumnKey]]:
        """A column has the edges of its fields and of what holds it, and is the same under its table's other names."""
        self.load([dataset for dataset, _ in columns])
        for near in columns:
            table = self._tables[near[0]]
            for name in table.by_top.get(near[1].lower().partition(".")[0], ()):
                yield from ((near, far) for far in table.edges[name] if overlaps(name, near[1]))
            yield from ((near, far) for alias in table.aliases for far in self._named(alias, near[1]))

    def own_tags(self, dataset: str) -> dict[tuple[ColumnKey, str], set[str]]:
        """Who has given each tag, by column and tag. The column's name is empty for the whole dataset."""
        self.load([dataset])
        stored = self._states.datasets.get(dataset)
        given = sources_of_tags(stored.facts) if stored else defaultdict(set)
        for decision in (decision for decision in self.decided.get(dataset, ()) if decision.kind == "tag"):
            given[decision.column, decision.tag].add("tags add")
        return {
            (column, tag): sources
            for (name, tag), sources in sorted(given.items())
            for column in (self._named(dataset, name) if name else [(dataset, "")])
        }

    def stops(self, tag: str) -> set[ColumnKey]:
        """The columns that people have said the tag doesn't reach."""
        said = [(d, s) for d, all_of in self.decided.items() for s in all_of if s.kind == "stop"]
        said = [(dataset, stop) for dataset, stop in said if is_tag(stop.tag, tag)]
        self.load([dataset for dataset, _ in said])
        return {
            column
            for dataset, stop in said
            for name in (dataset, *self._tables[dataset].aliases)
            for column in self._named(name, stop.column)
        }

    def _named(self, dataset: str, column: str) -> list[ColumnKey]:
        alike = self._tables[dataset].by_top.get(column.lower().partition(".")[0], ())
        return [(dataset, name) for name in alike if name.lower() == column.lower()]
