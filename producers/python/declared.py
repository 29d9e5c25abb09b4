"""Adds what a task declares to what was seen of it."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Mapping, Sequence

from wakeline.producers.python.data import Data, computed, frame_of
from wakeline.producers.python.places import DatasetKey
from wakeline.producers.python.stack import CodeRole, role_of
from wakeline.producers.python.trace import SeenDataset, Trace


def add_datasets(reads: Iterable[DatasetKey], writes: Iterable[DatasetKey]) -> None:
    if trace := Trace.current:
        with trace.lock:
            for side, datasets in ((trace.inputs, reads), (trace.outputs, writes)):
                side |= {dataset: SeenDataset() for dataset in datasets if dataset not in side}


def add_columns(
    reads: Sequence[DatasetKey],
    writes: Sequence[DatasetKey],
    needs: str | Iterable[str] | None,
    columns: Mapping[str, str | Iterable[str]] | None,
) -> None:
    """Raises ValueError or TypeError if the columns can't be told, or whose they are."""
    if len(reads) != 1 or (columns and len(writes) != 1):
        raise ValueError("give `reads` one dataset with `needs`, and `writes` one too with `columns`")
    sources = {_names(name)[0]: _names(used) for name, used in dict(columns or {}).items()}
    needed = [*_names(needs or ()), *(name for used in sources.values() for name in used)]
    if trace := Trace.current:
        frame = sys._getframe()
        while role_of(frame) is CodeRole.FOLLOWED and frame.f_back:
            frame = frame.f_back
        with trace.lock:
            at = trace.tree.site(frame).at
            [step] = trace.read(reads[0], None, at).inputs
            trace.need(((step, name) for name in needed), at)
            made = {name: Data(sources=computed(frame_of(step, used)).sources) for name, used in sources.items()}
            if made:
                trace.write(writes[0], Data("frame", inputs=frozenset({step}), fields=made), "extend", at)


def _names(given: str | Iterable[str]) -> list[str]:
    names = [given] if isinstance(given, str) else list(given)
    if not all(isinstance(name, str) and name for name in names):
        raise ValueError("a column's name must be text")
    return names
