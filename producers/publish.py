"""Publishes events that come as JSON, as the stock transport would: its key, and the bytes unchanged."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Sequence

from wakeline.common import barrier, topics
from wakeline.common.admin import Admin
from wakeline.common.kafka import KafkaSettings
from wakeline.common.producer import ConfirmedProducer, RecordTooLargeError
from wakeline.producers.keys import message_key
from wakeline.producers.shedding import fit
from wakeline.schemas.errors import UsageError
from wakeline.schemas.events import Json, canonical_json, load, open_envelope
from wakeline.schemas.limits import RejectedError

log = logging.getLogger(__name__)

_RECORD_OVERHEAD = 200


class Publisher:
    """Checks events and sends them to the events topic. It is not thread-safe."""

    def __init__(self, kafka: KafkaSettings, timeout: float = 30) -> None:
        self._producer = ConfirmedProducer(kafka, timeout)
        self._max_bytes = kafka.max_message_bytes - _RECORD_OVERHEAD

    def add(self, payload: bytes) -> list[str]:
        """Queue an event, and return the names of any facets removed to fit it.

        Raises RejectedError if it is invalid. A large event is sent at once, so that may raise UnreachableError.
        """
        event = load(payload)
        open_envelope(event)
        key = (message_key(event) or "").encode()[:8192]
        limit = self._max_bytes - len(key)
        if b"\n" in payload or len(payload) > limit:
            payload = canonical_json(event)
        if len(payload) > limit and self._fits_compressed(payload, key):
            return []
        try:
            payload, shed = fit(payload, limit)
        except ValueError as error:
            raise RejectedError(f"{error} (kafka.max_message_bytes)") from None
        self._producer.send(topics.EVENTS, payload, key or None)
        return shed

    def _fits_compressed(self, payload: bytes, key: bytes) -> bool:
        """Send the event alone, and give whether the broker took it. Its limit counts compressed bytes."""
        self.flush()
        try:
            self._producer.send(topics.EVENTS, payload, key or None)
            self.flush()
        except RecordTooLargeError:
            return False
        return True

    def flush(self) -> None:
        """Block until Kafka has acknowledged every event. Raises UnreachableError."""
        self._producer.flush()


def publish_each(publisher: Publisher, events: Iterable[Json]) -> None:
    """Block until Kafka has the events. One that is refused is logged and left out. Raises UnreachableError."""
    for event in events:
        try:
            publisher.add(canonical_json(event))
        except RejectedError as error:
            log.error("%s is left out: %s", (event.get("dataset") or event["job"])["name"], error)
    publisher.flush()


def publish_all(kafka: KafkaSettings, events: Sequence[Json], wait_seconds: float | None) -> None:
    """Block until Kafka has the events and, given `wait_seconds`, until the graph has.

    Raises UsageError for an event that is too large, and UnreachableError.
    """
    admin = Admin(kafka)
    admin.ensure_topics()
    publisher = Publisher(kafka)
    try:
        for event in events:
            if shed := publisher.add(canonical_json(event)):
                raise RejectedError(f"{', '.join(shed)} doesn't fit kafka.max_message_bytes")
    except RejectedError as error:
        raise UsageError(f"an event can't be sent: {error}") from None
    publisher.flush()
    if wait_seconds is not None:
        barrier.drain(admin, [barrier.NORMALISE, barrier.GRAPH], wait_seconds)
