"""Ends calls to Neo4j that are past their deadline, or whose server has stopped answering.

The driver has no timeout for a read, and Neo4j checks its own only between rows, or not at all when it hangs. So a
thread shuts down the call's socket, which makes the driver raise. All use of the driver's private API is in this file.
"""

from __future__ import annotations

import math
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, Literal

import neo4j

PROBE_SECONDS = 8
"""A server that doesn't answer a trivial request within this long counts as hung."""
_PROBE_EVERY_SECONDS = 2
_TICK_SECONDS = 0.1


class Call:
    """One session's use of Neo4j. A `timeout` of 0 means that it may last for as long as Neo4j answers."""

    def __init__(self, session: neo4j.Session, timeout: float) -> None:
        self.session = session
        self.timeout = timeout
        self.started = time.monotonic()
        self.ended_as: Literal["late", "hung", None] = None

    @property
    def overdue(self) -> bool:
        return time.monotonic() - self.started > (self.timeout or math.inf)

    def end(self, reason: Literal["late", "hung"]) -> None:
        connection: Any = self.session._connection
        if connection is not None:  # while it connects, the driver's own timeouts apply
            self.ended_as = self.ended_as or reason
            with suppress(OSError):
                # The base class's method, because a TLS socket's own is not safe while another thread reads.
                socket.socket.shutdown(connection.socket._socket, socket.SHUT_RDWR)


class Deadlines:
    """Watches the calls of one driver. `answers` asks the server something trivial, within PROBE_SECONDS."""

    def __init__(self, answers: Callable[[], bool]) -> None:
        self._answers = answers
        self._calls: set[Call] = set()
        self._lock = threading.Lock()
        self._watching = False
        self._probe_at = 0.0  # infinite during a probe
        self._after_probe: Callable[[], None] = lambda: None

    @contextmanager
    def watch(self, session: neo4j.Session, timeout: float) -> Iterator[Call]:
        call = Call(session, timeout)
        with self._lock:
            self._calls.add(call)
            if not self._watching:
                self._watching = True
                threading.Thread(target=self._watch, name="neo4j-deadlines", daemon=True).start()
        try:
            yield call
        finally:
            with self._lock:
                self._calls.remove(call)

    def close(self, close_driver: Callable[[], None]) -> None:
        """The driver can't be closed while a thread uses it, so a probe that is under way closes it when it ends."""
        with self._lock:
            if self._probe_at == math.inf:
                self._after_probe = close_driver
                return
        close_driver()

    def _watch(self) -> None:
        """Runs only while there are calls, so that an idle process sleeps."""
        while True:
            time.sleep(_TICK_SECONDS)
            with self._lock:
                if not self._calls:
                    self._watching = False
                    return
                for call in self._calls:
                    if call.overdue or call.ended_as:
                        call.end("late")
                now = time.monotonic()
                if now > self._probe_at and any(now - call.started > _PROBE_EVERY_SECONDS for call in self._calls):
                    self._probe_at = math.inf
                    threading.Thread(target=self._probe, name="neo4j-probe", daemon=True).start()

    def _probe(self) -> None:
        try:
            if not self._answers():
                with self._lock:
                    for call in self._calls:
                        call.end("hung")
        finally:
            with self._lock:
                self._probe_at = time.monotonic() + _PROBE_EVERY_SECONDS
            self._after_probe()
