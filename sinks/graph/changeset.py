"""The node states that one transaction changes, on top of those that the graph holds."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from wakeline.queries.store.database import cypher
from wakeline.queries.store.states import StateLookup, StateView
from wakeline.schemas.definitions import Definition
from wakeline.schemas.node_state import S, StoredCommit, StoredDataset, StoredJob, StoredLineage, StoredRun, StoredUse


class ChangedStates(StateLookup[S]):
    """The states of one kind of node. `old` is what the graph holds, and `new` has each state that was changed."""

    def __init__(self, old: StateLookup[S]) -> None:
        self.old = old
        self.new: dict[str, S] = {}

    def get(self, node_id: str) -> S | None:
        return self.new.get(node_id) or self.old.get(node_id)

    def load(self, node_ids: Iterable[str]) -> None:
        self.old.load(node_ids)

    def __setitem__(self, node_id: str, state: S) -> None:
        if state != self.get(node_id):
            self.new[node_id] = state

    def changed(self, kind: str = "") -> list[tuple[S | None, S]]:
        """The old and new state of each changed node, or of those whose id is of one kind."""
        return [(self.old.get(node_id), state) for node_id, state in self.new.items() if node_id.startswith(kind)]


class Changeset(StateView):
    runs: ChangedStates[StoredRun]
    jobs: ChangedStates[StoredJob]
    datasets: ChangedStates[StoredDataset]
    commits: ChangedStates[StoredCommit]
    definitions: ChangedStates[Definition]
    uses: ChangedStates[StoredUse]
    past_lineages: ChangedStates[StoredLineage]

    def __init__(self, old: StateView) -> None:
        self.tx, self.old = old.tx, old
        self.runs = ChangedStates(old.runs)
        self.jobs = ChangedStates(old.jobs)
        self.datasets = ChangedStates(old.datasets)
        self.commits = ChangedStates(old.commits)
        self.definitions = ChangedStates(old.definitions)
        self.uses = ChangedStates(old.uses)
        self.past_lineages = ChangedStates(old.past_lineages)

    def define(self, definition: Definition) -> None:
        """Store it if it is new, and otherwise keep it from being pruned."""
        if (stored := self.definitions.get(definition.id)) is None or stored.unused:
            self.definitions[definition.id] = replace(definition, unused=False)

    def find(self, statement: str, **parameters: Sequence[object]) -> list[str]:
        """The node ids that a statement of the graph sink gives. It is not run if all its lists are empty."""
        return self.tx.value(cypher(f"sinks/graph/{statement}"), **parameters) if any(parameters.values()) else []
