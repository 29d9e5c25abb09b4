"""Measures the room on the disk that holds a home."""

from __future__ import annotations

import os
from pathlib import Path

from wakeline.schemas.errors import UnreachableError

EXHAUSTED_BYTES = 8 << 20
"""Below this, the local servers are stopped, if possible before a write of theirs fails."""
FULL_BYTES = 64 << 20
"""Below this, new events are refused, so that those already taken can still reach the graph."""
LOW_BYTES = 1 << 30


def free_bytes(home: Path) -> int:
    """A disk that can hold no more files has none. A home that isn't there yet is measured by its parent."""
    stats = os.statvfs(next(folder for folder in (home, *home.parents) if os.path.exists(folder)))
    return 0 if stats.f_files and not stats.f_favail else stats.f_bavail * stats.f_frsize


def require_room(home: Path) -> None:
    """Raises UnreachableError if the disk is full."""
    if (free := free_bytes(home)) < FULL_BYTES:
        raise UnreachableError(
            f"the disk of {home} is full ({free >> 20} MiB free): "
            f"wakeline goes on by itself once there are {FULL_BYTES >> 20} MiB"
        )
