"""How a role tells whoever started it that it works."""

import os
import threading
from pathlib import Path

READY_FILE = "WAKELINE_READY_FILE"
READY = threading.Event()


def announce_ready() -> None:
    """Create the file that the variable names, if it is set. `up` and container health checks look for it."""
    READY.set()
    if file := os.environ.get(READY_FILE):
        Path(file).touch()
