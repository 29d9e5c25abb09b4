"""Runs a relay for every spool in a folder, including new ones, in one process."""

from __future__ import annotations

import logging
import os
import threading
import time
from pathlib import Path

from wakeline.producers.launcher import try_lock
from wakeline.producers.relay import Relay, has_work
from wakeline.producers.spool import FORMAT, Spool
from wakeline.schemas.errors import UsageError

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.2


def spools_in(root: Path) -> list[Spool]:
    """The spools that have been written to. Raises UsageError for one that a newer wakeline wrote, and OSError."""
    for folder in root.glob("v[0-9]*-*/destination.json"):
        if not folder.parent.name.startswith(f"{FORMAT}-"):
            raise UsageError(f"{folder.parent} was written by a newer wakeline: upgrade this one")
    return [spool for spool in Spool.all_in(root) if (spool.folder / "destination.json").exists()]


class RelayService:
    """Takes over each of this user's spools as soon as no other relay has it."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._threads: dict[Path, threading.Thread] = {}
        self._foreign: set[Path] = set()

    def serve(self, stop: threading.Event) -> None:
        """Block and deliver until `stop` is set."""
        log.info("Relaying what appears in %s", self._root)
        while not stop.is_set():
            self._start_relays()
            time.sleep(_POLL_SECONDS)

    def drain(self, seconds: float) -> list[Spool]:
        """Block until all is delivered or the time is up, and return the spools that still have a backlog.

        Raises UsageError if a spool belongs to another user.
        """
        deadline = time.monotonic() + seconds
        while (left := [spool for spool in self._start_relays() if has_work(spool)]) and time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS)
        if self._foreign:
            raise UsageError(f"{min(self._foreign)} belongs to another user: run the relay as that user")
        return left

    def _start_relays(self) -> list[Spool]:
        for spool in Spool.all_in(self._root):
            if spool.folder not in self._foreign and spool.folder.lstat().st_uid != os.geteuid():
                self._foreign.add(spool.folder)
                log.error("%s belongs to another user, and needs a relay run by that user", spool.folder)
        spools = [spool for spool in Spool.all_in(self._root) if spool.folder not in self._foreign]
        for spool in spools:
            if spool.folder not in self._threads or not self._threads[spool.folder].is_alive():
                self._start(spool)
        return spools

    def _start(self, spool: Spool) -> None:
        def run() -> None:
            with lock:
                Relay(spool).run(lock, lambda _idle: False)

        try:
            taken = try_lock(spool)
        except FileNotFoundError:
            return
        if taken:
            lock = taken
            self._threads[spool.folder] = threading.Thread(target=run, name=spool.folder.name, daemon=True)
            self._threads[spool.folder].start()
