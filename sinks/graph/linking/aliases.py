"""Writes the SAME_AS edges for symlinks and the user's aliases. A new alias is applied here, with no rebuild."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from wakeline.domain.names.datasets import canonical_namespace
from wakeline.domain.names.spellings import table_spelling, without_options
from wakeline.queries.store.database import cypher
from wakeline.schemas import ids
from wakeline.schemas.facts import DatasetFacts
from wakeline.sinks.graph.changeset import Changeset
from wakeline.sinks.graph.settings import AliasName, GraphSettings

Pair = tuple[str, str]


class Aliases:
    def __init__(self, settings: GraphSettings) -> None:
        self._groups = [list(dict.fromkeys(s for m in group for s in _spellings(m))) for group in settings.aliases]

    def join_changed(self, changeset: Changeset) -> set[str]:
        """Write the edges of the datasets that have changed. Gives the datasets at their ends."""
        pairs: set[Pair] = set()
        for old, new in changeset.datasets.changed():
            if _links(new.facts) != (_links(old.facts) if old else (set(), set())):
                pairs.update((new.facts.id, other) for other in _links(new.facts)[1])
            if old is None:
                pairs.update((new.facts.id, other) for other in self._others(new.facts))
        if added := [new.facts.id for old, new in changeset.datasets.changed() if old is None]:
            pairs.update(map(tuple, changeset.tx.value(cypher("sinks/graph/predecessors"), ids=added)))
        return self._write(changeset, pairs)

    def join_all(self, changeset: Changeset) -> set[str]:
        """Bring the graph in line with the aliases as they are now set."""
        names = [{"namespace": m.namespace, "prefix": m.name.removesuffix("*")} for g in self._groups for m in g]
        datasets, joined = changeset.tx.value(cypher("sinks/graph/aliased"), names=names)
        wanted = {
            (state.facts.id, other) for state in changeset.datasets.all(datasets) for other in self._others(state.facts)
        }
        return self._write(changeset, wanted.symmetric_difference(map(tuple, joined)))

    def _others(self, dataset: DatasetFacts) -> Iterator[str]:
        for group in self._groups:
            for member in group:
                prefix = member.name.removesuffix("*")
                fits = dataset.name.startswith(prefix) if prefix != member.name else dataset.name == prefix
                if fits and dataset.namespace == member.namespace:
                    rest = dataset.name[len(prefix) :]
                    yield from (ids.dataset_id(m.namespace, m.name.removesuffix("*") + rest) for m in group)

    def _write(self, changeset: Changeset, pairs: Iterable[Pair]) -> set[str]:
        ordered = {(min(pair), max(pair)) for pair in pairs if pair[0] != pair[1]}
        changeset.datasets.load(dataset for pair in ordered for dataset in pair)
        ends = [changeset.datasets.all(pair) for pair in ordered]
        rows = [self._row(both[0].facts, both[1].facts) for both in ends if len(both) == 2]
        if rows:
            changeset.tx.value(cypher("sinks/graph/same_as"), rows=rows)
        return {str(row[end]) for row in rows for end in "ab"}

    def _row(self, a: DatasetFacts, b: DatasetFacts) -> dict[str, object]:
        alias = b.id in self._others(a)
        current = alias or b.id in _links(a)[0] or a.id in _links(b)[0]
        exists = alias or b.id in _links(a)[1] or a.id in _links(b)[1]
        return {"a": a.id, "b": b.id, "exists": exists, "properties": {"current": current, "alias": alias or None}}


def _links(dataset: DatasetFacts) -> tuple[set[str], set[str]]:
    """The other names that the dataset has now, and all that it has ever had."""
    successor = {dataset.successor} - {""}
    return dataset.present_symlinks() | successor, {*dataset.linked, *successor}


def _spellings(member: AliasName) -> list[AliasName]:
    """A member as it is written, which is how older events and `naming.fold_case` name it, and as its platform does."""
    namespace, prefix = canonical_namespace(member.namespace), member.name.removesuffix("*")
    joined = table_spelling(namespace, prefix)[0] + member.name[len(prefix) :]
    return [AliasName(namespace, member.name), AliasName(without_options(namespace), joined)]
