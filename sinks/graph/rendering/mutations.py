"""Collects the changes that one transaction makes to nodes and edges, and writes them in a few statements."""

from __future__ import annotations

import logging
from collections import defaultdict
from collections.abc import Iterable

from wakeline.queries.store.database import Transaction, cypher
from wakeline.schemas.ids import COLUMN, LABELS, column_id, table_name_id

log = logging.getLogger(__name__)

Properties = dict[str, object]
Edges = dict[tuple[str, str, str, str], Properties]
"""Each edge's properties, by its type, source id, target id, and the job or name that separates parallel edges."""

# These travel as ISO text, which costs the driver far less than a datetime does.
_TIMES = {
    "Run": ("started_at", "ended_at"),
    "Job": ("retired_at",),
    "Dataset": ("dropped_at",),
    "Commit": ("committed_at",),
}


class Mutations:
    def __init__(self) -> None:
        self.states: dict[str, bytes] = {}  # the packed state of each node that is written
        self._nodes: dict[tuple[str, str], list[Properties]] = defaultdict(list)
        self._unused_columns: set[str] = set()
        self._table_names: list[list[object]] = []
        self._exposures: dict[str, list[list[object]]] = defaultdict(list)
        self._runs: list[list[object]] = []
        self._columns: dict[str, dict[str, Properties]] = defaultdict(dict)
        self._edges: dict[tuple[str, str, str, str], list[list[object]]] = defaultdict(list)

    def node(self, node_id: str, old: Properties | None, new: Properties, state: bytes) -> None:
        """Create the node if `old` is None, and otherwise update it."""
        self.states[node_id] = state
        if old is None:
            self._nodes["create_nodes", LABELS[node_id[0]]].append(_present(new) | {"id": node_id, "_state": state})
        else:
            changes = _changes(old, new) | {"_state": state}
            self._nodes["update_nodes", LABELS[node_id[0]]].append({"id": node_id, "changes": changes})

    def new_run(self, run: str, properties: Properties, state: bytes, edges: Edges) -> None:
        """Create a run. This is most of all writing, so its edges are made in the same statement, with no lookup."""
        self.states[run] = state
        own: dict[str, list[list[object]]] = {"RUN_OF": [], "READ": [], "WROTE": []}
        for key, edge in edges.items():
            if key[0] in own:
                own[key[0]].append([key[2], _present(edge)])
            else:
                self.edges({}, {key: edge})
        times = [properties.pop(time) for time in _TIMES["Run"]]
        self._runs.append(
            [
                _present(properties) | {"id": run, "_state": state},
                *times,
                own["RUN_OF"][0][0],
                own["READ"],
                own["WROTE"],
            ]
        )

    def column(self, dataset: str, name: str, properties: Properties) -> None:
        """Make sure that the column exists. An empty name stands for the whole dataset, and does nothing."""
        if name:
            column = column_id(dataset, name)
            self._columns[dataset].setdefault(column, {"id": column, "name": name}).update(properties)

    def delete_if_unused(self, column: str) -> None:
        """Delete the column, if only resolved SQL had named it and nothing refers to it after these mutations."""
        self._unused_columns.add(column)

    def table_names(self, job: str, names: Iterable[str]) -> None:
        self._table_names.append([job, list(map(table_name_id, names))])

    def exposures(self, node: str, old: list[Properties], new: list[Properties]) -> None:
        if old != new:
            self._exposures[LABELS[node[0]]].append([node, new])

    def edges(self, old: Edges, new: Edges) -> None:
        for key, properties in new.items():
            kind, source, target, which = key
            if key not in old:
                self._edges["create_edges", kind, source[0], target[0]].append([source, target, _present(properties)])
            elif old[key] != properties and (changes := _changes(old[key], properties)):
                self._edges["update_edges", kind, source[0], target[0]].append([source, target, which, changes])
        for kind, source, target, which in old.keys() - new.keys():
            self._edges["delete_edges", kind, source[0], target[0]].append([source, target, which])
            self._unused_columns.update(end for end in (source, target) if end[0] == COLUMN)

    def write(self, tx: Transaction) -> None:
        for (name, label), nodes in self._nodes.items():
            given = [time for time in _TIMES.get(label, ()) if any(time in _written(node) for node in nodes)]
            times = " ".join(f"SET n.{time} = datetime(n.{time})" for time in (_TIMES[label] if given else ()))
            tx.value(cypher(f"sinks/graph/{name}", label=label, times=times), rows=nodes)
        if self._runs:
            _write_all(tx, cypher("sinks/graph/create_runs"), self._runs)
        created = {row["id"] for row in self._nodes.get(("create_nodes", "Dataset"), ())}
        for name, is_new in (("create_columns", True), ("merge_columns", False)):
            if rows := [[d, list(found.values())] for d, found in self._columns.items() if (d in created) == is_new]:
                tx.value(cypher(f"sinks/graph/{name}"), rows=rows)
        for (name, kind, source, target), edges in self._edges.items():
            _write_all(
                tx, cypher(f"sinks/graph/{name}", type=kind, source=LABELS[source], target=LABELS[target]), edges
            )
        if self._unused_columns:
            tx.value(cypher("sinks/graph/delete_unused_columns"), columns=list(self._unused_columns))
        for label, exposed in self._exposures.items():
            tx.value(cypher("sinks/graph/set_exposures", label=label), rows=exposed)
        if self._table_names:
            tx.value(cypher("sinks/graph/name_tables"), rows=self._table_names)


def _write_all(tx: Transaction, text: str, rows: list[list[object]]) -> None:
    if (done := tx.value(text, rows=rows)) != len(rows):  # a MATCH that finds nothing raises no error
        log.error("wrote %d of %d rows; if the graph was edited by hand, run `wakeline rebuild`", done, len(rows))


def _written(row: Properties) -> Properties:
    return changes if isinstance(changes := row.get("changes"), dict) else row


def _present(properties: Properties) -> Properties:
    return {key: value for key, value in properties.items() if value is not None}


def _changes(old: Properties, new: Properties) -> Properties:
    changed = {key: value for key, value in new.items() if old.get(key) != value}
    return changed | dict.fromkeys(old.keys() - new.keys())
