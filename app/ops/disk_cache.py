"""Keeps parsed SQL and schemas in SQLite, so that they outlive a restart and the roles of one home share them."""

from __future__ import annotations

import logging
import sqlite3
import sys
import threading
from contextlib import closing
from hashlib import blake2b
from importlib.metadata import version
from importlib.resources import files
from itertools import count
from pathlib import Path

from wakeline import disk
from wakeline.domain import result_cache

log = logging.getLogger(__name__)

_FILE = "cache/results-v1.sqlite"
_MAX_BYTES = 512 << 20
_WRITES_BETWEEN_TRIMS = 256
_SETUP = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS results (key BLOB UNIQUE, packed BLOB);
"""
_SIZES = """
SELECT page_size * page_count, page_size * (page_count - freelist_count)
FROM pragma_page_size, pragma_page_count, pragma_freelist_count
"""
_DELETE_OLDEST = """
DELETE FROM results WHERE rowid <= (SELECT min(rowid) FROM results) * 0.9 + (SELECT max(rowid) FROM results) * 0.1
"""


def keep_results_in(home: Path) -> None:
    """Have this process use the home's cache. If it can't, now or later, it goes on with one in memory."""
    file = home / _FILE
    try:
        result_cache.store = DiskStore(file)
    except (OSError, sqlite3.Error) as error:
        _use_memory(file, error)


def empty_cache(home: Path) -> None:
    """Its keys are hashes, so the results that name some table can't be picked out. Roles may be using it."""
    if (file := home / _FILE).exists():
        try:
            with closing(sqlite3.connect(file)) as database:
                database.executescript("DELETE FROM results; VACUUM; PRAGMA wal_checkpoint(TRUNCATE);")
        except sqlite3.Error as error:
            log.warning("can't empty the cache %s, which is safe to delete: %s", file, error)


class DiskStore:
    """The oldest results go first, once the file is full or its disk is short of room."""

    def __init__(self, file: Path, max_bytes: int = _MAX_BYTES) -> None:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.parent.chmod(0o700)  # results are pickled, so only we may write them
        self._file, self._max_bytes = file, max_bytes
        self._code, self._writes, self._lock = _code_hash(), count(1), threading.Lock()
        self._database = sqlite3.connect(file, isolation_level=None, check_same_thread=False)
        self._database.executescript(_SETUP)

    def get(self, key: bytes) -> bytes | None:
        try:
            with self._lock:
                row = self._database.execute("SELECT packed FROM results WHERE key = ?", [self._code + key]).fetchone()
        except sqlite3.Error as error:
            _use_memory(self._file, error)
            return None
        return bytes(row[0]) if row else None

    def put(self, key: bytes, packed: bytes) -> None:
        try:
            with self._lock:
                self._database.execute("REPLACE INTO results VALUES (?, ?)", [self._code + key, packed])
                if next(self._writes) % _WRITES_BETWEEN_TRIMS == 0:
                    self._trim()
        except sqlite3.Error as error:
            _use_memory(self._file, error)

    def _trim(self) -> None:
        size, used = self._database.execute(_SIZES).fetchone()
        room = max(0, disk.free_bytes(self._file) - disk.LOW_BYTES)
        while used > min(self._max_bytes, 0.9 * size + room) and self._database.execute(_DELETE_OLDEST).rowcount:
            _, used = self._database.execute(_SIZES).fetchone()


def _use_memory(file: Path, error: Exception) -> None:
    log.warning("can't use the cache %s, which is safe to delete: %s. Parsed SQL is kept in memory.", file, error)
    result_cache.store = result_cache.MemoryStore()


def _code_hash() -> bytes:
    """Other code may give other results, so each key starts with a hash of all the code that they come from."""
    digest = blake2b(repr((sys.version, version("sqlglot"))).encode(), digest_size=8)
    for package in ("schemas", "domain", "stream_app"):
        for source in sorted(Path(str(files(f"wakeline.{package}"))).rglob("*.py")):
            digest.update(source.read_bytes())
    return digest.digest()
