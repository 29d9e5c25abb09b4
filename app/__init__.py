"""Data lineage and schema-drift alerts.

The names here, and those in `wakeline.producers`, are the public API. Importing this loads nothing else.
"""

from __future__ import annotations

import os
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from wakeline.queries.graph import Graph
    from wakeline.schemas.errors import UnreachableError, UsageError, WakelineError

__all__ = ["Graph", "UnreachableError", "UsageError", "WakelineError", "connect"]


def connect(home: str | os.PathLike[str] | None = None) -> Graph:
    """Open the graph of an installation, which is found as the command line finds it.

    Raises UsageError for wrong settings, and UnreachableError for a home that has never been started.
    """
    from wakeline.installation import Installation, open_graph

    return open_graph(Installation.open(home))


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module("wakeline.queries.graph" if name == "Graph" else "wakeline.schemas.errors"), name)
