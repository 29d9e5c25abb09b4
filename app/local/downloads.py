"""Downloads the pinned jars of Kafka and Neo4j, once, into a cache that all homes share."""

from __future__ import annotations

import fcntl
import hashlib
import os
import shutil
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from wakeline.schemas.errors import UnreachableError
from wakeline.settings.local import LocalSettings

KAFKA_JARS = Path(__file__).with_name("kafka.txt")
NEO4J_JARS = Path(__file__).with_name("neo4j.txt")
_ATTEMPTS = 3


@dataclass(frozen=True)
class _Jar:
    coordinate: str
    size: int
    sha256: str

    @property
    def name(self) -> str:
        return self.coordinate.replace(":", "-") + ".jar"

    def is_at(self, file: Path) -> bool:
        return file.is_file() and hashlib.sha256(file.read_bytes()).hexdigest() == self.sha256


@contextmanager
def cache_entry(name: str, settings: LocalSettings) -> Iterator[Path]:
    """Yield a locked folder in the cache. Blocks while another process holds it."""
    default = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "wakeline")
    cache = Path(settings.cache or default).expanduser().absolute()
    (cache / name).mkdir(parents=True, exist_ok=True)
    folder = os.open(cache / name, os.O_RDONLY)  # locking the folder itself works in a read-only cache too
    try:
        fcntl.flock(folder, fcntl.LOCK_EX)
        yield cache / name
    finally:
        os.close(folder)


def fetch_jars(manifest: Path, settings: LocalSettings) -> list[Path]:
    """Return the jars that `manifest` lists.

    Each is checked every time. Blocks to download those that are missing or damaged, and raises UnreachableError if it
    can't.
    """
    text = manifest.read_text()
    rows = [line.split() for line in text.splitlines() if not line.startswith("#")]
    jars = [_Jar(coordinate, int(size), sha256) for coordinate, size, sha256 in rows]
    with cache_entry(f"{manifest.stem}-{hashlib.sha256(text.encode()).hexdigest()[:12]}", settings) as folder:
        if missing := [jar for jar in jars if not jar.is_at(folder / jar.name)]:
            _download_all(manifest.stem, missing, folder, settings.maven_mirror)
        return [folder / jar.name for jar in jars]


def _download_all(title: str, jars: list[_Jar], folder: Path, mirror: str) -> None:
    from rich.console import Console
    from rich.progress import BarColumn, DownloadColumn, Progress, TimeRemainingColumn

    total = sum(jar.size for jar in jars)
    print(f"Fetching {title} ({total / 1e6:.0f} MB) into {folder.parent}", file=sys.stderr)
    console = Console(stderr=True)
    columns = BarColumn(), DownloadColumn(), TimeRemainingColumn()
    pool = ThreadPoolExecutor(8)
    try:
        with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as progress:
            bar = progress.add_task(title, total=total)
            for done in as_completed([pool.submit(_download, jar, folder, mirror) for jar in jars]):
                progress.advance(bar, done.result())
    finally:
        pool.shutdown(cancel_futures=True)
        shutil.rmtree(folder / "partial", ignore_errors=True)


def _download(jar: _Jar, folder: Path, mirror: str) -> int:
    from jgo.maven import MavenContext

    group, artifact, version, classifier = [*jar.coordinate.split(":"), ""][:4]
    partial = folder / "partial" / jar.name
    repositories = {"mirror": mirror.rstrip("/")} if mirror else None
    for _ in range(_ATTEMPTS):
        shutil.rmtree(partial, ignore_errors=True)  # jgo would take half a file for a cached one
        maven = MavenContext(repo_cache=partial, remote_repos=repositories, timeout=30)
        try:
            file = maven.project(group, artifact).at_version(version).artifact(classifier=classifier).resolve()
        except (OSError, RuntimeError, ValueError) as error:
            reason = " ".join(str(error).split())
            continue
        if jar.is_at(file):
            file.replace(folder / jar.name)
            return jar.size
        reason = "its SHA-256 is not the pinned one"
    raise UnreachableError(
        f"{jar.coordinate} could not be fetched: {reason}. Check the network or local.maven_mirror, and try again"
    )
