"""The relay delivers a spool to Kafka. It deletes an entry only once Kafka has it, so killing it loses nothing."""

from __future__ import annotations

import fcntl
import logging
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from wakeline.common.logs import LogSettings, configure_logging, redact
from wakeline.producers.commit_fetcher import CommitFetcher
from wakeline.producers.launcher import LOCK, LOG, try_lock
from wakeline.producers.sender import OutgoingRecord, Sender
from wakeline.producers.spool import EVENTS, REQUESTS, DamagedEntryError, Spool, private, size_of
from wakeline.schemas.errors import WakelineError

log = logging.getLogger("wakeline.producers.relay")

IDLE_SECONDS = 60
_POLL_SECONDS = 0.05
_RETRY_SECONDS = 1
_TIDY_SECONDS = 5
_SEND_SECONDS = 10
_BATCH_ENTRIES = 500
_BATCH_BYTES = 4 * 2**20
_LOG_BYTES = 2**20
_PID = "relay.pid"


class Relay:
    """Serves one spool. The caller holds its lock."""

    def __init__(self, spool: Spool) -> None:
        self._spool = spool
        self._commits = CommitFetcher(spool, self._report_rejection)
        self._sender: tuple[bytes, Sender] | None = None
        self._tidied = 0.0
        self._last_reported = ""

    def run(self, lock: BinaryIO, should_stop: Callable[[float], bool]) -> None:
        """Block and deliver until `should_stop(seconds idle)` is true, or the spool is deleted."""
        busy_at = time.monotonic()
        with _pid_file(self._spool):
            while _still_locks(lock, self._spool) and not should_stop(time.monotonic() - busy_at):
                try:
                    busy = self.step()
                except (OSError, WakelineError) as error:
                    self._report(str(error))
                    self._sender = None  # a new one looks up names, topics and certificates afresh
                    time.sleep(_RETRY_SECONDS)
                    busy = True
                if busy:
                    busy_at = time.monotonic()
                time.sleep(_POLL_SECONDS)

    def step(self) -> bool:
        """Deliver the waiting events, and return whether there was work.

        Blocks, and raises WakelineError if Kafka didn't take them.
        """
        names = self._spool.entries(EVENTS)
        try:
            for batch in _batches(names):
                self._deliver(batch)
        finally:
            if names or time.monotonic() - self._tidied > _TIDY_SECONDS:
                self._tidy()
        return self._commits.poll() or bool(names)

    def _deliver(self, names: list[str]) -> None:
        events = dict(self._read(names))
        if not events:
            return
        failures = self._connected().send_events(list(events.values()), _SEND_SECONDS)
        for name, failure in zip(events, failures, strict=True):
            if failure is None:
                self._spool.remove(EVENTS, name)
            elif failure.permanent:
                self._dead_letter(name, failure.reason)
        for failure in failures:
            if failure and not failure.permanent:
                raise WakelineError(failure.reason)
        if (error := self._spool.last_error()).get("ongoing"):
            log.info("Delivering again")
            self._last_reported = ""
            self._spool.note_error(error["message"], error["at"], ongoing=False)

    def _read(self, names: list[str]) -> Iterator[tuple[str, OutgoingRecord]]:
        for name in names:
            try:
                yield name, self._spool.read(EVENTS, name)
            except FileNotFoundError:
                continue
            except (DamagedEntryError, PermissionError, IsADirectoryError) as error:
                self._dead_letter(name, str(error))

    def _connected(self) -> Sender:
        destination = self._spool.destination()
        if self._sender is None or self._sender[0] != destination.encode():
            self._sender = destination.encode(), Sender(destination, destination.topic, self._report)
        return self._sender[1]

    def _dead_letter(self, name: str, reason: str) -> None:
        self._spool.dead_letter(EVENTS, name, reason)
        self._report_rejection(f"the event {name} was moved to rejected/: {reason}")

    def _report_rejection(self, message: str) -> None:
        """Report an error that delays no other event."""
        log.error("%s", message)
        if not self._spool.last_error().get("ongoing"):
            self._spool.note_error(redact(message), time.time(), ongoing=False)

    def _report(self, message: str) -> None:
        if message != self._last_reported:
            log.error("%s", message)
            self._last_reported = message
            self._spool.note_error(redact(message), time.time(), ongoing=True)

    def _tidy(self) -> None:
        self._tidied = time.monotonic()
        self._spool.tidy()
        with suppress(FileNotFoundError):
            if (self._spool.folder / LOG).stat().st_size > _LOG_BYTES:
                os.truncate(self._spool.folder / LOG, 0)


def has_work(spool: Spool) -> bool:
    return bool(spool.entries(EVENTS) or spool.entries(REQUESTS))


def relay_until_idle(spool: Spool, lock: BinaryIO | None, idle_seconds: float = IDLE_SECONDS) -> None:
    while lock:
        with lock:
            Relay(spool).run(lock, lambda idle: idle > idle_seconds)
        # A writer that just saw the lock held started no relay, so check for entries again after releasing it.
        lock = try_lock(spool) if has_work(spool) else None


def relay_pid(spool: Spool) -> int | None:
    """Return the running relay's process id. This avoids the relay's lock, or a writer would mistake us for a relay."""
    with suppress(FileNotFoundError, ValueError), open(spool.folder / _PID) as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return int(file.read())
    return None


@contextmanager
def _pid_file(spool: Spool) -> Iterator[None]:
    try:
        file = open(spool.folder / _PID, "wb", buffering=0, opener=private)  # noqa: SIM115
    except OSError:  # a full disk, which delivering will relieve, or a deleted spool
        yield
        return
    with file:
        with suppress(OSError):
            file.write(b"%d" % os.getpid())
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def _still_locks(lock: BinaryIO, spool: Spool) -> bool:
    """A spool that was deleted and made again has a new lock, and a new relay."""
    try:
        return os.path.samestat(os.fstat(lock.fileno()), os.stat(spool.folder / LOCK))
    except FileNotFoundError:
        return False


def _batches(names: list[str]) -> Iterator[list[str]]:
    batch: list[str] = []
    size = 0
    for name in names:
        batch.append(name)
        size += size_of(name)
        if len(batch) >= _BATCH_ENTRIES or size >= _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _main() -> None:
    """Run as the launcher starts it: the argument is the spool's folder, and standard input is its lock."""
    lock = os.fdopen(os.dup(0), "ab", buffering=0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    configure_logging(LogSettings())
    relay_until_idle(Spool(Path(sys.argv[1])), lock)


if __name__ == "__main__":
    _main()
