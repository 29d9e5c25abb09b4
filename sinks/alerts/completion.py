"""Publishes an alert again once its impact is known, for the routes that it missed without its owners and severity.

Headers on the alerts topic say which records went out incomplete, and which complete those. The topic, unlike the
graph, is not rolled back by a restore, so nobody is paged again after one.
"""

from __future__ import annotations

import threading
from collections.abc import Sequence
from contextlib import suppress

import msgspec
from cachetools import LRUCache
from msgspec.structs import replace

from wakeline.common import topics
from wakeline.common.admin import Admin, Offsets
from wakeline.common.kafka import KafkaSettings
from wakeline.common.producer import ConfirmedProducer
from wakeline.common.reading import read_between
from wakeline.common.records import KafkaRecord
from wakeline.schemas.alerts import Alert
from wakeline.schemas.changes import Severity
from wakeline.sinks.alerts.build import encode_within

_INCOMPLETE, _COMPLETES = "wakeline.incomplete.v1", "wakeline.completes.v1"
INCOMPLETE = {_INCOMPLETE: b""}
"""The headers of an alert that was built without the graph."""

_RECORD_OVERHEAD = 300
_REMEMBERED = 200_000


class _FirstSent(msgspec.Struct, frozen=True):
    """What decided the routes of an incomplete alert. It had no owners."""

    id: str
    severity: Severity
    muted: bool = False
    incident: str = ""

    def of(self, alert: Alert) -> Alert:
        return replace(alert, severity=self.severity, muted=self.muted, owners=())


def send_alert(producer: ConfirmedProducer, kafka: KafkaSettings, alert: Alert, headers: dict[str, bytes]) -> None:
    key = f"{alert.dataset.namespace}/{alert.dataset.name}".encode()
    value = encode_within(alert, kafka.max_message_bytes - len(key) - _RECORD_OVERHEAD)
    producer.send(topics.ALERTS, value, key, -1, **headers)


def is_incomplete(record: KafkaRecord) -> bool:
    return _INCOMPLETE in dict(record.headers() or ())


def as_first_sent(record: KafkaRecord, alert: Alert) -> Alert | None:
    """If the record completes an earlier one, the alert as the routes then judged it."""
    with suppress(msgspec.DecodeError):
        if header := dict(record.headers() or ()).get(_COMPLETES):
            return msgspec.json.decode(header, type=_FirstSent).of(alert)
    return None


class SentAlerts:
    """What the alerts topic says has gone out. Threads may share it."""

    def __init__(self, admin: Admin) -> None:
        self._admin, self._producer = admin, ConfirmedProducer(admin.kafka)
        self._incomplete: dict[str, _FirstSent] = {}
        self._incidents: LRUCache[str, str] = LRUCache(_REMEMBERED)
        self._read_to: Offsets = {}
        self._lock = threading.Lock()

    def __contains__(self, alert_id: str) -> bool:
        return alert_id in self._incomplete or alert_id in self._incidents

    def as_published(self, alert: Alert) -> Alert:
        """The alert with the incident that it went out with, so that a restored graph gets the same ids."""
        with self._lock:
            return replace(alert, incident=self._incidents.get(alert.id) or alert.incident)

    def first_sent(self, alert: Alert) -> Alert | None:
        """The alert as the routes judged it, if it has so far gone out only incomplete."""
        return first.of(alert) if (first := self._incomplete.get(alert.id)) else None

    def publish(self, alerts: Sequence[Alert]) -> None:
        """Publish those that have so far gone out only incomplete. Blocks on Kafka, and raises UnreachableError."""
        for alert in alerts:
            if first := self._incomplete.get(alert.id):
                send_alert(self._producer, self._admin.kafka, alert, {_COMPLETES: msgspec.json.encode(first)})
        self._producer.flush()

    def read_topic(self) -> None:
        """Call this before the other methods. Blocks on Kafka, and raises UnreachableError."""
        with self._lock:
            starts, ends = self._admin.unread(topics.ALERTS, self._read_to)
            for record in read_between(self._admin.kafka, starts, ends, topics.ALERT_GROUP):
                with suppress(msgspec.DecodeError):  # each route makes a dead letter of it
                    sent = msgspec.json.decode(record.value, type=_FirstSent)
                    if is_incomplete(record):
                        self._incomplete[sent.id] = sent
                    else:
                        self._incidents[sent.id] = sent.incident
                        self._incomplete.pop(sent.id, None)
            self._read_to = ends
