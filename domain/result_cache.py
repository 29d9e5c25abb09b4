"""Remembers the results of slow pure functions, compressed, so that those of tens of thousands of jobs fit."""

from __future__ import annotations

import pickle
import threading
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from hashlib import blake2b
from typing import ParamSpec, Protocol, TypeVar, cast

from cachetools import RRCache

P = ParamSpec("P")
T = TypeVar("T")

_MEMORY_BYTES, _ENTRY_BYTES = 64 << 20, 300


class ResultStore(Protocol):
    """It may forget anything at any time, and any thread may use it."""

    def get(self, key: bytes) -> bytes | None: ...

    def put(self, key: bytes, packed: bytes) -> None: ...


class MemoryStore:
    """Eviction is random, since schedules repeat in a cycle."""

    def __init__(self) -> None:
        self._results: RRCache[bytes, bytes] = RRCache(_MEMORY_BYTES, getsizeof=lambda data: len(data) + _ENTRY_BYTES)
        self._lock = threading.Lock()

    def get(self, key: bytes) -> bytes | None:
        with self._lock:
            return self._results.get(key)

    def put(self, key: bytes, packed: bytes) -> None:
        with self._lock, suppress(ValueError):  # larger than the whole cache
            self._results[key] = packed


store: ResultStore = MemoryStore()
"""A role that reads every event replaces it with one on disk, which outlives a restart."""


def recall(inputs: object, compute: Callable[[], T]) -> T:
    """The result that was computed for inputs with this `repr`, or else a new one."""
    key = blake2b(repr(inputs).encode(), digest_size=16).digest()
    if packed := store.get(key):
        with suppress(zlib.error):  # damaged on disk
            return cast(T, pickle.loads(zlib.decompress(packed)))
    store.put(key, zlib.compress(pickle.dumps(result := compute()), 1))
    return result


def remembered(function: Callable[P, T]) -> Callable[P, T]:
    def result(*args: P.args, **kwargs: P.kwargs) -> T:
        return recall((function.__name__, args, kwargs), partial(function, *args, **kwargs))

    return result
