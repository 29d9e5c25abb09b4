"""Answers the Airflow listener's requests, inside the relay, by reading Delta logs and publishing their commits."""

from __future__ import annotations

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress

import msgspec
from msgspec.structs import replace

from wakeline.producers.commit_request import CommitRequest
from wakeline.producers.delta.record import commit_record
from wakeline.producers.delta.settings import DeltaSettings
from wakeline.producers.sender import Sender
from wakeline.producers.spool import REQUESTS, DamagedEntryError, Spool, age_of
from wakeline.schemas.errors import WakelineError

log = logging.getLogger(__name__)

_THREADS = 8
_SEND_SECONDS = 10
_MAX_BYTES = 1_000_000
_LONGEST_PAUSE = 60
_RETRY_SECONDS = 24 * 3600
# Most outputs are not Delta tables, and the worker may have no right to look into them.
_UNMARKED_RETRY_SECONDS = 600


class _StoreError(Exception):
    """The table's log could not be read."""


class CommitFetcher:
    """Reads each table in its own thread, so that a slow store delays neither events nor other tables."""

    def __init__(self, spool: Spool, report: Callable[[str], None]) -> None:
        self._spool = spool
        self._report = report
        self._reading: dict[str, threading.Thread] = {}
        self._requests: dict[str, CommitRequest] = {}
        self._not_before: dict[str, float] = {}

    def poll(self) -> bool:
        """Start reading for the requests that are due, without blocking. Returns whether any is still unanswered."""
        self._reading = {location: thread for location, thread in self._reading.items() if thread.is_alive()}
        self._requests = {name: request for name in self._spool.entries(REQUESTS) if (request := self._load(name))}
        for name, request in self._requests.items():
            if len(self._reading) >= _THREADS:
                break
            if request.location not in self._reading and self._not_before.get(request.location, 0) <= time.monotonic():
                self._reading[request.location] = threading.Thread(target=self._try, args=(name, request), daemon=True)
                self._reading[request.location].start()
        return bool(self._requests)

    def _load(self, name: str) -> CommitRequest | None:
        try:
            return self._requests.get(name) or CommitRequest.decode(self._spool.read(REQUESTS, name)[1])
        except FileNotFoundError:
            return None
        except (DamagedEntryError, msgspec.DecodeError) as error:
            self._spool.dead_letter(REQUESTS, name, str(error))
            self._report(f"the request {name} was moved to rejected/: {error}")
            return None

    def _try(self, name: str, request: CommitRequest) -> None:
        try:
            self._answer(name, request)
        except Exception as error:  # after any error, the request must wait before it is tried again
            message = f"the commits of {request.location} were not published: {error}"
            self._report(message)
            timeout = _RETRY_SECONDS if request.is_delta else _UNMARKED_RETRY_SECONDS
            if not isinstance(error, _StoreError) or age_of(name) < timeout:
                self._not_before[request.location] = time.monotonic() + min(1 + age_of(name), _LONGEST_PAUSE)
                return
            with suppress(OSError):
                if request.is_delta:
                    self._spool.dead_letter(REQUESTS, name, message)
                else:
                    self._spool.remove(REQUESTS, name)
                    log.warning("Gave up on %s, which may not be a Delta table at all", request.location)
        self._not_before.pop(request.location, None)

    def _answer(self, name: str, request: CommitRequest) -> None:
        settings = DeltaSettings(omit_personal_data=request.omit_personal_data)
        try:
            records = requested_records(request, settings, _MAX_BYTES)
        except WakelineError as error:
            raise _StoreError(error) from None
        if records:
            destination = self._spool.destination()
            failures = Sender(destination, destination.commits_topic).send(records, _SEND_SECONDS)
            for failure in failures:
                if failure and not failure.permanent:
                    raise WakelineError(failure.reason)
            if refused := next(filter(None, failures), None):
                self._spool.dead_letter(REQUESTS, name, refused.reason)
                self._report(f"a commit of {request.location} was refused: {refused.reason}")
        self._spool.remove(REQUESTS, name)


def requested_records(request: CommitRequest, settings: DeltaSettings, max_bytes: int) -> list[tuple[bytes, bytes]]:
    """The key and value of each commit that is asked for. Blocks, and raises WakelineError."""
    from wakeline.producers.delta.reader import commits_between  # a relay with no requests loads no object store

    commits = commits_between(request.location, request.start_us, request.end_us, settings)
    wanted = [each for each in commits if not request.versions or each.version in request.versions]
    return [commit_record(replace(each, listener_run_id=request.run_id), max_bytes) for each in wanted]
