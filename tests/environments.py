"""Virtual environments for the programs that tests run, kept between runs."""

import hashlib
import os
import subprocess
from pathlib import Path

from tests.support import program

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "wakeline-tests"
DBT = ("dbt-core==1.11.*", "dbt-postgres==1.11.*", "openlineage-dbt==1.54.*")


def environment(*requirements):
    folder = CACHE / hashlib.sha256(repr(requirements).encode()).hexdigest()[:16]
    if not (folder / "complete").exists():
        subprocess.run([program("uv"), "venv", "--quiet", "--clear", "--python", "3.11", folder], check=True)
        subprocess.run([program("uv"), "pip", "install", "--quiet", "--python", folder, *requirements], check=True)
        (folder / "complete").touch()
    return folder
