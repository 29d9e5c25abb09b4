"""Renders the exposures that depend on a dataset, as a dbt manifest says, or on a job, as a dashboard on a chart."""

from __future__ import annotations

from collections.abc import Iterable

from wakeline.schemas import ids
from wakeline.schemas.facts import DeclaredExposure
from wakeline.schemas.node_state import StoredDataset, StoredJob
from wakeline.sinks.graph.rendering.mutations import Properties


def exposure_nodes(state: StoredDataset | StoredJob | None) -> list[Properties]:
    if isinstance(state, StoredDataset):
        return [node for project, notes in sorted(state.facts.dbt.items()) for node in _nodes(project, notes.exposures)]
    if state and state.facts.exposures and state.retired_at is None:
        return _nodes(state.facts.namespace, state.facts.exposures.values)
    return []


def _nodes(source: str, exposures: Iterable[DeclaredExposure]) -> list[Properties]:
    """An exposure's id is a hash of all that it says, so all that it depends on render the same node."""
    return [
        {"id": ids.make_id(ids.EXPOSURE, source, name, kind, url, owners)}
        | {"name": name, "type": kind, "url": url or None, "owners": list(owners)}
        for name, kind, url, owners in exposures
    ]
