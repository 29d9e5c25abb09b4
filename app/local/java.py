"""Finds a Java runtime: the machine's own if it is new enough, else one from conda-forge."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from wakeline.local.downloads import cache_entry
from wakeline.schemas.errors import UnreachableError, UsageError
from wakeline.settings.local import LocalSettings

_FETCHED = 21


def find_java(settings: LocalSettings, at_least: int = 17) -> str:
    """Return the path of a `java` of that major version or later.

    Blocks if it must download one. Raises UsageError or UnreachableError.
    """
    if settings.java:
        chosen = shutil.which(os.path.expanduser(settings.java))
        if not chosen or _major_version(chosen) < at_least:
            raise UsageError(f"local.java is {settings.java!r}, which is not a java program of {at_least} or later")
        return os.path.abspath(chosen)
    for path in os.path.expandvars("$JAVA_HOME/bin"), *os.get_exec_path():
        if (java := shutil.which("java", path=path)) and _major_version(java) >= at_least:
            return os.path.abspath(java)
    with cache_entry(f"java-{_FETCHED}", settings) as folder:
        if not (folder / "complete").exists():
            print(f"Found no Java {at_least} or later: fetching OpenJDK {_FETCHED} into {folder}", file=sys.stderr)
            _install(folder)
            (folder / "complete").touch()
        return str(folder / "runtime/bin/java")


def _major_version(java: str) -> int:
    try:
        banner = subprocess.run([java, "-version"], capture_output=True, text=True, errors="replace", timeout=60).stderr
    except (OSError, subprocess.TimeoutExpired):
        return 0
    found = re.search(r'version "(\d+)', banner)
    return int(found[1]) if found else 0


def _install(folder: Path) -> None:
    """Rattler checks each package against the SHA-256 in the channel's index."""
    import asyncio

    import rattler

    async def install() -> None:
        records = await rattler.solve(
            ["conda-forge"],
            [f"openjdk {_FETCHED}.*"],
            gateway=rattler.Gateway(cache_dir=folder / "partial/index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(
            records, folder / "runtime", cache_dir=folder / "partial/packages", show_progress=sys.stderr.isatty()
        )

    shutil.rmtree(folder / "runtime", ignore_errors=True)
    try:
        asyncio.run(install())
    except Exception as error:  # rattler's errors have no common root
        reason = " ".join(str(error).split())
        raise UnreachableError(f"Java could not be fetched: {reason}. Install Java 17 or later, or try again") from None
    shutil.rmtree(folder / "partial", ignore_errors=True)
