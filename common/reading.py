"""Reads a range of offsets from some partitions, without joining a group or committing."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import closing
from typing import Any

from confluent_kafka import Consumer, KafkaError, TopicPartition

from wakeline.common import topics
from wakeline.common.admin import Offsets
from wakeline.common.kafka import KafkaSettings
from wakeline.common.records import KafkaRecord
from wakeline.schemas.errors import UnreachableError

_TIMEOUT_SECONDS = 60


def read_between(
    kafka: KafkaSettings, starts: Offsets, ends: Offsets, group: str = topics.REPLAY_GROUP
) -> Iterator[KafkaRecord]:
    """Blocks while it reads. Raises UnreachableError, also if a record has expired since `starts` was taken."""
    unread = {place for place, end in ends.items() if end > starts[place]}
    if not unread:
        return
    config = {
        "group.id": kafka.named(group),
        "enable.auto.commit": False,
        "enable.partition.eof": True,
        "fetch.wait.max.ms": 20,  # closing waits for the last fetch
        "auto.offset.reset": "error",
        "queued.max.messages.kbytes": 16_384,
        "fetch.queue.backoff.ms": 20,
    }
    with closing(Consumer(kafka.client_config() | config)) as consumer:
        consumer.assign([TopicPartition(*place, starts[place]) for place in unread])
        while unread:
            message = _next(consumer, kafka)
            place, offset = (message.topic(), message.partition()), message.offset()
            if message.error() or offset + 1 >= ends[place]:
                unread.discard(place)
            if not message.error() and offset < ends[place]:
                yield KafkaRecord.of(message)


def _next(consumer: Consumer, kafka: KafkaSettings) -> Any:
    """A record, or the end of a partition."""
    deadline, cause = time.monotonic() + _TIMEOUT_SECONDS, "no answer"
    while time.monotonic() < deadline:
        if (message := consumer.poll(0.5)) is not None:
            if (error := message.error()) is None or error.code() == KafkaError._PARTITION_EOF:
                return message
            cause = f"{message.topic()}: {error.str()}"
            break
    raise UnreachableError(f"Kafka at {kafka.bootstrap_servers} can't be read: {cause}")
