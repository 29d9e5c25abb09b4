"""Turns a draft's changed states into edits: each is rendered before and after, and the difference is written."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from typing import Any

from wakeline.schemas import ids
from wakeline.schemas.current import schemas_of
from wakeline.schemas.definitions import Definition
from wakeline.schemas.stored import Shape, StoredCommit, StoredDataset, StoredJob, StoredRun, opened, pack
from wakeline.sinks.graph import render
from wakeline.sinks.graph.commits import dataset_of
from wakeline.sinks.graph.draft import Draft
from wakeline.sinks.graph.edits import Edits, Properties


def show(draft: Draft, edits: Edits) -> dict[str, bytes]:
    """Gives the packed states."""
    packed = {node_id: pack(state) for node_id, state in draft.new.items()}
    draft.load(_definitions_needed(draft))
    for node_id, new in draft.new.items():
        old = draft.old[node_id]
        properties, rest = _KINDS[type(new)]
        shown = properties(new) | {"_state": packed[node_id]}
        if old is None and node_id[0] == ids.RUN:
            edits.new_run(node_id, shown, render.run_edges(new))
        else:
            edits.node(node_id, old and properties(old), shown)
        rest(draft, edits, node_id, old, new)
    return packed


def _definitions_needed(draft: Draft) -> set[str]:
    needed: set[str] = set()
    for old, new in draft.changed(ids.JOB + ids.DERIVATION):
        for shapes in _reshaped(old, new).values():
            needed.update(shape.lineage for side in shapes for shape in side)
    for old, new in draft.changed(ids.DATASET):
        if _has_new_columns(old, new):
            needed.update(new.facts.trusted, new.facts.partial)
    return needed - {""}


def _run(_draft: Draft, edits: Edits, _id: str, old: StoredRun | None, new: StoredRun) -> None:
    if old:
        edits.edges(render.run_edges(old), render.run_edges(new))
    for dataset, access in (*new.facts.inputs.items(), *new.facts.outputs.items()):
        for check in access.checks.values():
            _name_column(edits, dataset, check.column)


def _job(draft: Draft, edits: Edits, job: str, old: StoredJob | None, new: StoredJob) -> None:
    edits.edges(render.job_edges(old) if old else {}, render.job_edges(new))
    was_current, is_current = set(old.current if old else ()), set(new.current)
    for before, after in _reshaped(old, new).values():
        edits.edges(
            render.flow_edges(job, before, was_current, draft.definition),
            render.flow_edges(job, after, is_current, draft.definition),
        )


def _reshaped(old: StoredJob | None, new: StoredJob) -> dict[str, tuple[list[Shape], list[Shape]]]:
    """The shapes, before and after, of each output whose edges may differ. A repeated run gives none."""
    if old and old.current == new.current and [s for s, _ in old.shapes] == [s for s, _ in new.shapes]:
        return {}
    before, after = ({shape for shape, _ in job.shapes} if job else set() for job in (old, new))
    targets = {
        shape.target for shape in (before ^ after) | set(new.current).symmetric_difference(old.current if old else ())
    }
    found: dict[str, tuple[list[Shape], list[Shape]]] = defaultdict(lambda: ([], []))
    for side, shapes in enumerate((before, after) if targets else ()):
        for shape in shapes:
            if shape.target in targets:
                found[shape.target][side].append(shape)
    return found


def _dataset(draft: Draft, edits: Edits, dataset: str, old: StoredDataset | None, new: StoredDataset) -> None:
    if _has_new_columns(old, new):
        before = render.columns(old.facts, draft.definition) if old else {}
        for name, properties in render.columns(new.facts, draft.definition).items():
            if properties != before.get(name):
                edits.column(dataset, ids.column_id(dataset, name), properties)


def _has_new_columns(old: StoredDataset | None, new: StoredDataset) -> bool:
    if old is None:
        return True
    if len(new.facts.trusted) + len(new.facts.partial) < 2 and not (new.facts.tags or new.facts.tables):
        return (
            old.facts.trusted.keys() != new.facts.trusted.keys() or old.facts.partial.keys() != new.facts.partial.keys()
        )
    before, after = ((schemas_of(d.facts), d.facts.tags and d.facts.tags.values) for d in (old, new))
    return before != after


def _definition(_draft: Draft, edits: Edits, _id: str, _old: None, new: Definition) -> None:
    """Lineage may name columns that no schema has."""
    if new.kind == "lineage":
        lineage = opened(new)
        for edge in lineage.edges:
            _name_column(edits, edge.dataset, edge.column)
            _name_column(edits, lineage.target, edge.target)


def _name_column(edits: Edits, dataset: str, name: str) -> None:
    if name:
        edits.column(dataset, ids.column_id(dataset, name), {"name": name})


def _commit(_draft: Draft, edits: Edits, commit: str, old: StoredCommit | None, new: StoredCommit) -> None:
    if old is None:
        edits.edges({}, {("COMMIT_OF", commit, dataset_of(new.facts), ""): {}})


_KINDS: dict[type, tuple[Callable[[Any], Properties], Callable[[Draft, Edits, str, Any, Any], None]]] = {
    StoredRun: (render.run_node, _run),
    StoredJob: (render.job_node, _job),
    StoredDataset: (render.dataset_node, _dataset),
    StoredCommit: (lambda stored: render.commit_node(stored, dataset_of(stored.facts)), _commit),
    Definition: (lambda _: {}, _definition),
}
