"""Runs the alert loop's slow work in threads, so that the loop itself never waits for Neo4j."""

from __future__ import annotations

import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

from wakeline.common.retry import retry
from wakeline.schemas.errors import UnreachableError

log = logging.getLogger(__name__)

T = TypeVar("T")


def in_thread(work: Callable[[], T]) -> Future[T]:
    """Start work in a daemon thread. An executor's would keep the process from ending for as long as Neo4j takes."""
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:  # confluent-kafka's KafkaError is no Exception
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


class Periodic:
    """Work that is done again and again, one run at a time. `work` says whether it found anything to do.

    The pause between runs grows from `shortest` to `longest` seconds while it finds nothing.
    """

    def __init__(self, what: str, work: Callable[[], bool], shortest: float, longest: float) -> None:
        self._what, self._work, self._shortest, self._longest = what, work, shortest, longest
        self._lock = threading.Lock()
        self.running: Future[None] | None = None
        self._ran_at, self._busy_at = time.monotonic() - longest, time.monotonic()
        self._is_waiting = False

    def seconds_left(self) -> float:
        """How long the loop can leave it alone."""
        if self.running:
            return self._shortest
        pause = min(max((self._ran_at - self._busy_at) / 10, self._shortest), self._longest)
        return self._ran_at + pause - time.monotonic()

    def start_if_due(self) -> None:
        """Raises what the last run raised, unless that was only a server being away."""
        if self.running and self.running.done():
            self.running.result()
            self.running = None
        if not self.running and self.seconds_left() <= 0:
            self.running = in_thread(self._run)

    def expect_work(self) -> None:
        self._busy_at = time.monotonic()

    def run_instead(self, work: Callable[[], object], stop: threading.Event) -> None:
        """Do `work` in this thread, between two runs. Blocks until it succeeds, and raises Stopped."""
        with self._lock:
            retry(work, what=self._what, stop=stop, longest_pause=2)

    def _run(self) -> None:
        try:
            with self._lock:
                if self._work():
                    self.expect_work()
            self._is_waiting = False
        except UnreachableError as error:
            log.log(logging.DEBUG if self._is_waiting else logging.WARNING, "%s has to wait: %s", self._what, error)
            self._is_waiting = True
        self._ran_at = time.monotonic()
