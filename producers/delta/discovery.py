"""Finds the tables under a folder."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterator

from wakeline.producers.delta.log import Log
from wakeline.producers.delta.storage import Folder
from wakeline.schemas.errors import WakelineError


def find_tables(root: Folder, failed: Callable[[WakelineError], None], known: Container[str] = ()) -> Iterator[Log]:
    """Yield the tables at `root` or up to `delta.depth` folders below, skipping those in `known`. Blocks.

    A table's own folders are never listed. A folder that can't be read goes to `failed`, and the search goes on.
    """
    pending = [(root, 0)]
    while pending:
        folder, depth = pending.pop()
        if str(folder) in known:
            continue
        try:
            if (log := Log(folder)).exists():
                yield log
            elif depth < root.settings.depth:
                names = [name for name in folder.folders() if name != "_delta_log" and not name.startswith(".")]
                pending += [(folder / name, depth + 1) for name in reversed(names)]
        except WakelineError as error:
            failed(error)
