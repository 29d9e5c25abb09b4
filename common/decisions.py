"""Writes decisions to their topic, and reads them."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress

from wakeline.common import topics
from wakeline.common.admin import Admin, Offsets
from wakeline.common.kafka import KafkaSettings
from wakeline.common.producer import ConfirmedProducer
from wakeline.common.reading import read_between
from wakeline.schemas.codec import MalformedRecordError
from wakeline.schemas.decisions import DECISION, Decision
from wakeline.schemas.errors import UsageError

_LONGEST_TEXT = 10_000


def send_decisions(kafka: KafkaSettings, decisions: Sequence[Decision]) -> None:
    """Block until Kafka has them. Raises UsageError for too long a text, and UnreachableError."""
    if any(len(text) > _LONGEST_TEXT for d in decisions for text in (d.note, d.name, d.column)):
        raise UsageError(f"a note, a reason or a name may have at most {_LONGEST_TEXT:,} characters")
    Admin(kafka).ensure_topics()  # or a broker might create the topic itself, and let it expire
    producer = ConfirmedProducer(kafka)
    for decision in decisions:
        producer.send(topics.DECISIONS, DECISION.encode(decision), decision.key.encode())
    producer.flush()


class DecisionReader:
    """Follows the topic, for when the graph can't be asked. It is not thread-safe."""

    def __init__(self, admin: Admin, kinds: Sequence[str], group: str) -> None:
        self._admin, self._kinds, self._group = admin, kinds, group
        self._read_to: Offsets = {}
        self._latest: dict[str, Decision] = {}

    def latest(self) -> list[Decision]:
        """That of each key. Blocks, and raises UnreachableError."""
        starts, ends = self._admin.unread(topics.DECISIONS, self._read_to)
        for record in read_between(self._admin.kafka, starts, ends, self._group):
            with suppress(MalformedRecordError):  # the graph sink reports it
                if (new := DECISION.decode(record.value)).kind in self._kinds:
                    self._latest[new.key] = max(self._latest.get(new.key, new), new, key=lambda d: (d.at, d.kind))
        self._read_to = ends
        return list(self._latest.values())
