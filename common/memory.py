"""Tunes Python's garbage collector for a role."""

import gc


def collect_rarely() -> None:
    """Call it once the role has started. A batch is many short-lived objects, and only its SQL trees have cycles."""
    gc.freeze()
    gc.set_threshold(50_000, 2, 2)
