"""Sends spooled records to Kafka, and reports the outcome of each."""

from __future__ import annotations

import logging
import pkgutil
import re
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from confluent_kafka import KafkaError, KafkaException, Producer

from wakeline.common.logs import keep_secret, redact
from wakeline.producers.shedding import TooLargeError, fit
from wakeline.producers.spool import Destination
from wakeline.schemas.errors import UsageError
from wakeline.schemas.limits import RECORD_BYTES

log = logging.getLogger(__name__)

_SECRET = re.compile(r"password|passphrase|secret|key\.pem|jaas|oauthbearer\.config")
_DEFAULTS = {
    "client.id": "wakeline",
    "compression.type": "lz4",
    "message.max.bytes": RECORD_BYTES,
    "max.in.flight": 1,  # keeps order through retries, without the permission that idempotence may need
    "reconnect.backoff.max.ms": 1000,
    "topic.metadata.propagation.max.ms": 5000,
}
_TOO_LARGE = {"MSG_SIZE_TOO_LARGE", "RECORD_LIST_TOO_LARGE"}
_RECORD_FAULTS = {*_TOO_LARGE, "INVALID_RECORD", "INVALID_MSG", "_INVALID_DIFFERENT_RECORD"}
_NO_ANSWER = {"_PURGE_QUEUE", "_PURGE_INFLIGHT", "_MSG_TIMED_OUT"}

# librdkafka repeats every connection error in its log; we report them once, with secrets blanked.
_quiet = logging.Logger("librdkafka", logging.CRITICAL + 1)

OutgoingRecord = tuple[str | bytes | None, bytes]  # its key and value


class Failure(NamedTuple):
    code: str
    reason: str

    @property
    def permanent(self) -> bool:
        """The record itself is at fault, so sending it again is no use."""
        return self.code in _RECORD_FAULTS


class Sender:
    """A producer for one topic. Raises UsageError if librdkafka refuses the settings."""

    def __init__(
        self, destination: Destination, topic: str, on_delay: Callable[[str], None] = lambda _reason: None
    ) -> None:
        self._topic = topic
        self._where = f"Kafka at {destination.servers} (topic {topic})"
        self._on_delay = on_delay
        self._last_error = "no answer"
        keep_secret(str(value) for name, value in destination.config.items() if value and _SECRET.search(name))
        config: dict[str, Any] = _DEFAULTS | destination.config
        # An entry is deleted on its delivery report, so each must get one, and it must mean that the replicas have it.
        for name in ("request.required.acks", "delivery.report.only.error"):
            config.pop(name, None)
        config |= {"acks": "all", "error_cb": self._note_error, "logger": _quiet}
        try:
            if "oauth_cb" in config:
                config["oauth_cb"] = pkgutil.resolve_name(config["oauth_cb"])
            self._producer = Producer(config)
        except (KafkaException, ImportError, AttributeError, TypeError, ValueError) as error:
            detail = error.args[0].str() if isinstance(error, KafkaException) else error
            raise UsageError(redact(f"the transport's `config` was refused: {detail}")) from None

    def send(self, records: Sequence[OutgoingRecord], timeout: float) -> list[Failure | None]:
        """Return None for each record that Kafka took, else its failure. Blocks for up to `timeout` at each attempt."""
        failures = self._attempt(records, timeout)
        if len(records) > 1:
            # A broker refuses a whole batch for one record's fault, or for its total size. So retry each alone.
            for index, failure in enumerate(failures):
                if failure and failure.permanent:
                    failures[index] = self._attempt([records[index]], timeout)[0]
        return failures

    def send_events(self, events: Sequence[OutgoingRecord], timeout: float) -> list[Failure | None]:
        """Like `send`, but remove facets from an event that is too large, until the broker takes it."""
        failures = self.send(events, timeout)
        for index, (key, value) in enumerate(events):
            shed: list[str] = []
            while (failure := failures[index]) and failure.code in _TOO_LARGE and (smaller := _shrink(value)):
                value, shed = smaller[0], shed + smaller[1]
                failures[index] = self._attempt([(key, value)], timeout)[0]
            if shed and not failures[index]:
                log.warning(
                    "An event of %s was too large, and was sent without the facets %s", key, ", ".join(sorted({*shed}))
                )
        return failures

    def _attempt(self, records: Sequence[OutgoingRecord], timeout: float) -> list[Failure | None]:
        deadline = time.monotonic() + timeout
        reports: dict[int, KafkaError | None] = {}

        def report(index: int, error: KafkaError | None, _message: object) -> None:
            reports[index] = error

        for index, (key, value) in enumerate(records):
            try:
                self._producer.produce(self._topic, value, key, on_delivery=partial(report, index))
            except KafkaException as error:
                reports[index] = error.args[0]
            except BufferError:
                break
        while self._producer.flush(min(1, max(0, deadline - time.monotonic()))):
            if time.monotonic() >= deadline:
                self._producer.purge(blocking=False)
                self._producer.flush(0)
                break
            if self._last_error != "no answer":
                self._on_delay(f"{self._where}: {self._last_error}")
        failures = [
            self._failure(reports.get(index, KafkaError(KafkaError._MSG_TIMED_OUT))) for index in range(len(records))
        ]
        if not any(failures):
            self._last_error = "no answer"
        return failures

    def _failure(self, error: KafkaError | None) -> Failure | None:
        if error is None:
            return None
        reason = self._last_error if error.name() in _NO_ANSWER else redact(error.str())
        return Failure(error.name(), f"{self._where}: {reason}")

    def _note_error(self, error: KafkaError) -> None:
        if error.name() != "_ALL_BROKERS_DOWN":  # it follows the error that says why
            self._last_error = re.sub(r" \(after \d+ms in state.*", "", redact(error.str()))


def send_now(destination: Destination, key: str | None, event: bytes, timeout: float) -> str | None:
    """Send one event from this process. Returns within `timeout` seconds, with the reason if it failed."""
    outcome: list[str | None] = [f"Kafka at {destination.servers}: no answer"]

    def send() -> None:
        try:
            sender = Sender(destination, destination.topic)
            failure = sender.send_events([(key, event)], timeout * 0.9)[0]
            outcome.append(failure.reason if failure else None)
        except UsageError as error:
            outcome.append(str(error))

    # In a thread, because closing a producer waits for any name look-up that it has begun.
    thread = threading.Thread(target=send, name="wakeline-send", daemon=True)
    thread.start()
    thread.join(timeout)
    return outcome[-1]


def _shrink(event: bytes) -> tuple[bytes, list[str]] | None:
    """Return a slightly smaller event, if possible. A broker doesn't state its limit, so we find it by trial."""
    for share in (0.9, 0.99, 0.999):
        with suppress(TooLargeError):
            return fit(event, int(len(event) * share))
    return None
