"""Collects the difference between the graph as it is and as it should be, and writes it in a few statements."""

from __future__ import annotations

import logging
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from wakeline.queries.database import Transaction, cypher
from wakeline.schemas.ids import LABELS

log = logging.getLogger(__name__)

Properties = dict[str, Any]
Edges = dict[tuple[str, str, str, str], Properties]
"""By type, source id, target id, and the job or name that tells parallel edges apart."""

# These travel as ISO text, which costs the driver far less than a datetime does.
_TIMES = {
    "Run": ("started_at", "ended_at"),
    "Job": ("retired_at",),
    "Dataset": ("dropped_at",),
    "Commit": ("committed_at",),
}


def statement(name: str, **words: object) -> str:
    return cypher(name, __package__, **words)


class Edits:
    def __init__(self) -> None:
        self._nodes: dict[tuple[str, str], list[Properties]] = defaultdict(list)
        self._columns: dict[str, dict[str, Properties]] = defaultdict(dict)
        self._edges: dict[tuple[str, str, str, str], list[list[Any]]] = defaultdict(list)

    def node(self, node_id: str, old: Properties | None, new: Properties) -> None:
        if old is None:
            self._nodes["create_nodes", LABELS[node_id[0]]].append(_present(new) | {"id": node_id})
        elif changes := _changes(old, new):
            self._nodes["update_nodes", LABELS[node_id[0]]].append({"id": node_id, "changes": changes})

    def column(self, dataset: str, column: str, properties: Properties) -> None:
        self._columns[dataset].setdefault(column, {"id": column}).update(properties)

    def edges(self, old: Edges, new: Edges) -> None:
        for key, properties in new.items():
            kind, source, target, which = key
            if key not in old:
                self._edges["create_edges", kind, source[0], target[0]].append([source, target, _present(properties)])
            elif changes := _changes(old[key], properties):
                self._edges["update_edges", kind, source[0], target[0]].append([source, target, which, changes])
        for kind, source, target, which in old.keys() - new.keys():
            self._edges["delete_edges", kind, source[0], target[0]].append([source, target, which])

    def write(self, tx: Transaction) -> None:
        for (name, label), rows in self._nodes.items():
            times = " ".join(f"SET n.{time} = datetime(n.{time})" for time in _TIMES.get(label, ()))
            tx.value(statement(name, label=label, times=times), rows=rows)
        if self._columns:
            tx.value(statement("merge_columns"), rows=[[d, list(found.values())] for d, found in self._columns.items()])
        for (name, kind, source, target), edges in self._edges.items():
            done = tx.value(statement(name, type=kind, source=LABELS[source], target=LABELS[target]), rows=edges)
            if done != len(edges):  # a MATCH that fails says nothing
                log.error(
                    "%s: found %d of %d %s edges; if the graph was edited by hand, run `wakeline rebuild`",
                    name,
                    done,
                    len(edges),
                    kind,
                )


def _present(properties: Properties) -> Properties:
    return {key: value for key, value in properties.items() if value is not None}


def _changes(old: Mapping[str, Any], new: Mapping[str, Any]) -> Properties:
    return {key: new.get(key) for key in old.keys() | new.keys() if old.get(key) != new.get(key)}
