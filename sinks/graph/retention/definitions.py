"""Deletes the schemas, lineage and SQL that no state refers to any more.

The search takes no lock, and an event may use a definition again meanwhile. So one prune only marks it as unused. Any
write that uses it takes the mark off, and the next prune deletes what still has it.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any

from msgspec.structs import replace

from wakeline.queries.store.database import Database, Transaction, cypher
from wakeline.queries.store.states import STORED_KINDS, States
from wakeline.schemas import ids
from wakeline.schemas.node_state import pack
from wakeline.sinks.graph.rendering.mutations import Mutations

_PER_PAGE = 2000


def find_unused(database: Database) -> tuple[list[str], list[str]]:
    """Those that are newly unused, and those that the last prune found so too."""
    unused = {found.id: found.unused for found in _states(database, ids.DEFINITION)}
    for kind in STORED_KINDS.keys() - {ids.DEFINITION}:
        for state in _states(database, kind):
            for found in ids.named_in(state):
                unused.pop(found, None)
    return [node for node in unused if not unused[node]], [node for node in unused if unused[node]]


def mark(states: States, nodes: list[str]) -> None:
    mutations = Mutations()
    for definition in states.definitions.all(nodes):
        mutations.node(definition.id, {}, {}, pack(replace(definition, unused=True)))
    mutations.write(states.tx)


def delete_marked(states: States, nodes: list[str]) -> None:
    marked = [definition.id for definition in states.definitions.all(nodes) if definition.unused]
    states.tx.value(cypher("sinks/graph/delete_nodes", label=ids.LABELS[ids.DEFINITION]), ids=marked)


def _states(database: Database, kind: str) -> Iterator[Any]:
    def page(tx: Transaction, after: str) -> tuple[list[str], list[Any]]:
        nodes = tx.value(cypher("sinks/graph/next_ids", label=ids.LABELS[kind]), after=after, limit=_PER_PAGE)
        return nodes, States(tx).of_kind(kind).all(nodes)

    nodes = [""]
    while nodes:
        nodes, states = database.read(partial(page, after=nodes[-1]))
        yield from states
