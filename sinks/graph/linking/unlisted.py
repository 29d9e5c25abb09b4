"""Keeps a dataset for each table that some job's SQL names and no event lists, for as long as that is so."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from msgspec.structs import replace

from wakeline.queries.store.database import cypher
from wakeline.schemas.alerts import Name
from wakeline.schemas.facts import DatasetFacts, Texts
from wakeline.schemas.node_state import StoredDataset
from wakeline.sinks.graph.changeset import Changeset
from wakeline.sinks.graph.tombstones import Tombstones
from wakeline.stream_app.extract.naming import Namer


class UnlistedTables:
    def __init__(self, namer: Namer, forgotten: Tombstones) -> None:
        self.namer, self._forgotten = namer, forgotten
        self.forgotten_at = max(forgotten.values(), default=0)

    def facts(self, names: Iterable[Name], at: int) -> dict[str, DatasetFacts]:
        """The datasets for the tables of a run at this time, unless they are excluded or have been forgotten since."""
        found = {}
        for name in filter(None, (self.namer.dataset(name.namespace, name.name) for name in names)):
            if at > max(self._forgotten.get(key, 0) for key in (name.id, f"namespace:{name.namespace}")):
                owners = Texts(0, name.owners) if name.owners else None
                found[name.id] = DatasetFacts(name.id, name.namespace, name.name, assigned=owners)
        return found


def set_named(changeset: Changeset, job: str, before: Iterable[str], now: Mapping[str, DatasetFacts]) -> None:
    """Record which of these datasets the job names, making those that are new."""
    for dataset in changeset.datasets.all(set(before) - now.keys()):
        others = tuple(by for by in dataset.named_by if by != job)
        changeset.datasets[dataset.facts.id] = replace(dataset, named_by=others)
    for facts in now.values():
        dataset = changeset.datasets.get(facts.id) or StoredDataset(facts, unlisted=True)
        changeset.datasets[facts.id] = replace(dataset, named_by=tuple(sorted({*dataset.named_by, job})))


def delete_unnamed(changeset: Changeset, datasets: Iterable[str]) -> list[str]:
    """Delete those of the datasets that nothing names any more, and give them. No job may still rest on them."""
    unnamed = [dataset.facts.id for dataset in changeset.datasets.all(list(datasets)) if not dataset.is_named]
    if unnamed:
        changeset.tx.value(cypher("sinks/graph/delete_datasets"), datasets=unnamed, definitions=[])
    return unnamed
