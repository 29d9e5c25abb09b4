"""How a role tells whoever started it that it works."""

import os
from pathlib import Path

READY_FILE = "WAKELINE_READY_FILE"


def announce_ready() -> None:
    """Create the file that the variable names, if it is set. `up` and container health checks look for it."""
    if file := os.environ.get(READY_FILE):
        Path(file).touch()
