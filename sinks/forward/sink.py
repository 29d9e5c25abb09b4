"""The `forward` role: passes the events, cleaned, on to other OpenLineage backends, at least once."""

from __future__ import annotations

import copy
import json
import logging
import threading
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from confluent_kafka import KafkaError, KafkaException
from openlineage.client.serde import Serde
from openlineage.client.transport import get_default_factory
from openlineage.client.transport.kafka import KafkaTransport

from wakeline.common import metrics, topics
from wakeline.common.admin import Admin
from wakeline.common.kafka import KafkaSettings
from wakeline.common.ready import announce_ready
from wakeline.common.records import KafkaRecord
from wakeline.common.retry import RetryLaterError, Stopped, retry
from wakeline.common.watchdog import report_expired
from wakeline.domain.names.datasets import without_credentials
from wakeline.schemas.connector_secrets import without_connector_secrets
from wakeline.schemas.errors import UnreachableError, UsageError
from wakeline.schemas.events import Json
from wakeline.schemas.limits import check_json
from wakeline.sinks.consumer import consume, dead_letter, run_together, start_at_end, stop_on_signals
from wakeline.sinks.forward.cleaning import EventCleaner
from wakeline.sinks.forward.settings import ForwardSettings, Target
from wakeline.stream_app.settings import Rules

log = logging.getLogger(__name__)

_UNUSABLE = {
    "async_http": "doesn't say whether an event arrived: use http",
    "datadog": "doesn't say whether an event arrived: use http",
    "gcplineage": "doesn't say whether an event arrived",
    "composite": "hides its members' failures: make each a target",
    "transform": "needs the client's own event objects",
    "noop": "sends nothing (OPENLINEAGE_DISABLED turns every transport into it)",
}
_REFUSALS = (400, 413, 422)  # about the event; any other status is about the backend or its settings
_COMMIT_EVERY = 100


class _Event(dict[str, Any]):
    """An event with the text that a transport should send for it."""

    def __init__(self, event: Json, unchanged: bytes | None) -> None:
        super().__init__(event)
        # Transports count on ASCII and on one line.
        is_usable = unchanged and unchanged.isascii() and b"\n" not in unchanged
        self.text = unchanged.decode() if unchanged and is_usable else json.dumps(event)
        self.value = unchanged or self.text.encode()


def run(kafka: KafkaSettings, settings: ForwardSettings, rules: Rules) -> None:
    """Blocks until a signal stops it. Raises UsageError for a target that can't be used."""
    if not settings.targets:
        raise UsageError("there is nowhere to forward to: set forward.targets")
    stop = stop_on_signals()
    forwarders = [Forwarder(kafka, target, rules, stop) for target in settings.targets]
    admin, loops = Admin(kafka), []
    admin.ensure_topics()
    for target, forwarder in zip(settings.targets, forwarders, strict=True):
        group = f"{topics.FORWARD_GROUP}.{target.name}"
        if target.start == "latest":
            start_at_end(kafka, admin, group, topics.EVENTS)
        report_expired(admin, group, [topics.EVENTS])
        loops.append(partial(consume, kafka, group, topics.EVENTS, forwarder.deliver, stop))
    announce_ready()
    run_together(loops, stop)


def route_of(target: str) -> str:
    """What metrics and dead letters call a target."""
    return f"forward.{target}"


class Forwarder:
    """Delivers to one target, and keeps trying until it has taken or refused each event."""

    def __init__(self, kafka: KafkaSettings, target: Target, rules: Rules, stop: threading.Event) -> None:
        self._kafka, self._name, self._stop = kafka, target.name, stop
        self._transport = _transport_of(target)
        self._cleaner = EventCleaner(rules)
        self._refusal = ""

    def deliver(self, records: list[KafkaRecord]) -> Iterator[KafkaRecord]:
        due = [(record, event) for record in records if (event := self._event_of(record)) is not None]
        if isinstance(self._transport, KafkaTransport):
            waiting = dict(due)
            self._retry(lambda: self._produce(waiting))
            return
        for count, (record, event) in enumerate(due, 1):
            self._retry(partial(self._emit, record, event))
            if count % _COMMIT_EVERY == 0:
                yield record

    def replay(self, record: KafkaRecord) -> str:
        """Send one event, once. Blocks, and raises UnreachableError for a failure that may pass.

        Gives the reason if the target refuses it again, which makes a new dead letter.
        """
        if (event := self._event_of(record)) is None:
            return "it is not an event, or the settings exclude it"
        self._refusal = ""
        is_kafka = isinstance(self._transport, KafkaTransport)
        if problem := self._produce({record: event}) if is_kafka else self._emit(record, event):
            raise UnreachableError(f"the forward target {self._name} did not take a dead letter: {problem}")
        return self._refusal

    def _event_of(self, record: KafkaRecord) -> _Event | None:
        try:
            check_json(value := without_connector_secrets(record.value))
            if not isinstance(event := json.loads(value), dict):
                raise ValueError("it is not a JSON object")
            if self._cleaner.is_excluded(event):
                return None
            cleaned = self._cleaner.cleaned(event)
        except (ValueError, RecursionError) as error:  # the stream app has made a dead letter of it
            log.warning("%s[%d]@%d is not forwarded: %s", *record.origin, error)
            return None
        return _Event(cleaned, value if cleaned == event else None)

    def _retry(self, send: Callable[[], str | None]) -> None:
        """Blocks until `send` gives no problem. Raises Stopped."""

        def attempt() -> None:
            if self._stop.is_set():
                raise Stopped
            if problem := send():
                self._count("failed")
                raise RetryLaterError(problem)

        retry(attempt, what=f"target {self._name}", stop=self._stop)

    def _emit(self, record: KafkaRecord, event: _Event) -> str | None:
        """Gives the problem, if it is worth trying again."""
        try:
            response = self._transport.emit(event)
        except Exception as error:  # each transport has its own
            status = getattr(getattr(error, "response", None), "status_code", None)
            if status not in _REFUSALS:
                return f"{type(error).__name__}: {error}"
            self._refused(record, f"status {status}")
            return None
        if getattr(response, "history", None) and response.request.method != "POST":
            return "it redirected, which left the event behind: correct its url"
        self._count("sent")
        return None

    def _produce(self, waiting: dict[KafkaRecord, _Event]) -> str | None:
        """Remove what was sent or refused from `waiting`. Kafka's `emit` only logs a failure, so this uses its
        producer.
        """
        transport, errors = self._transport, dict[KafkaRecord, KafkaError | None]()
        for record, event in waiting.items():
            try:
                transport.producer.produce(
                    transport.topic,
                    event.value,
                    transport.message_key or _key_of(record),
                    on_delivery=lambda error, _, record=record: errors.update({record: error}),
                )
            except KafkaException as error:
                errors[record] = error.args[0]
            except BufferError:
                break
        while transport.producer.flush(0.5):
            if self._stop.is_set():
                raise Stopped
        problem = "its queue is full"
        for record, failure in errors.items():
            if failure is None:
                self._count("sent")
            elif failure.code() == KafkaError.MSG_SIZE_TOO_LARGE:
                self._refused(record, failure.str())
            elif failure.fatal():
                raise KafkaException(failure)
            else:
                problem = failure.str()
                continue
            del waiting[record]
        return problem if waiting else None

    def _refused(self, record: KafkaRecord, reason: str) -> None:
        self._count("refused")
        self._refusal = f"the forward target {self._name} refused it with {reason}"
        dead_letter(self._kafka, record, self._refusal, route_of(self._name))

    def _count(self, outcome: str) -> None:
        metrics.DELIVERIES.labels(route_of(self._name), outcome).inc()


def _transport_of(target: Target) -> Any:
    # Transports serialise through these, which drop nulls and empty objects. This process sends nothing else.
    Serde.to_json = lambda event, **_: event.text  # type: ignore[method-assign]
    Serde.to_dict = dict  # type: ignore[method-assign,assignment]
    if (kind := target.transport["type"]) not in _UNUSABLE:
        try:
            transport = get_default_factory().create(copy.deepcopy(target.transport))
        except Exception as error:
            raise UsageError(f"the transport of the forward target {target.name} can't be made: {error}") from None
        if (kind := transport.kind) not in _UNUSABLE:
            return transport
    raise UsageError(f"the forward target {target.name} can't use {kind}, which {_UNUSABLE[kind]}")


def _key_of(record: KafkaRecord) -> bytes | None:
    """A key holds a namespace, which may be a URI."""
    return record.key and without_credentials(record.key.decode("latin-1")).encode("latin-1")
