"""The consume, deliver, commit loop of every sink."""

from __future__ import annotations

import logging
import signal
import threading
from collections.abc import Callable
from typing import Any, NamedTuple

from confluent_kafka import Consumer, KafkaError, KafkaException, TopicPartition

from wakeline.common.admin import Offsets
from wakeline.common.errors import UnreachableError
from wakeline.common.kafka import KafkaSettings

log = logging.getLogger(__name__)

_MOVED = (
    KafkaError.ILLEGAL_GENERATION,
    KafkaError.UNKNOWN_MEMBER_ID,
    KafkaError.REBALANCE_IN_PROGRESS,
    KafkaError._ASSIGNMENT_LOST,
)


class Record(NamedTuple):
    topic: str
    partition: int
    offset: int
    key: bytes | None
    value: bytes

    @property
    def origin(self) -> tuple[str, int, int]:
        return self.topic, self.partition, self.offset


class Stopped(Exception):
    """Raised by `deliver` to leave its batch uncommitted because the process is stopping."""


def stop_on_signals() -> threading.Event:
    stop = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stop.set())
    return stop


def consume(
    kafka: KafkaSettings,
    group: str,
    topic: str,
    deliver: Callable[[list[Record]], None],
    stop: threading.Event,
    *,
    batch_bytes: int = 1 << 20,
    positions: Callable[[], Offsets] | None = None,
    idle: Callable[[], None] = lambda: None,
    assigned: Callable[[], None] = lambda: None,
) -> None:
    """Hand batches to `deliver`, and commit each once it returns. If it raises, so does this, with nothing committed.

    `positions` gives offsets that outrank the group's, for a sink that stores its own. `idle` runs between batches
    while this worker has a partition.
    """
    config: dict[str, Any] = {
        "group.id": kafka.named(group),
        "enable.auto.commit": False,
        "auto.offset.reset": "earliest",
        "session.timeout.ms": 10_000,
        "heartbeat.interval.ms": 1_000,
        "max.poll.interval.ms": 600_000,
        "queued.max.messages.kbytes": 16_384,
        "fetch.queue.backoff.ms": 20,
    }
    consumer = Consumer(kafka.client_config() | config)

    def on_assign(_consumer: Consumer, partitions: list[TopicPartition]) -> None:
        if positions and partitions:
            stored = positions()
            for partition in partitions:
                start, end = consumer.get_watermark_offsets(partition, timeout=30)
                offset = stored.get((partition.topic, partition.partition), start)
                partition.offset = offset if start <= offset <= end else start  # else the topic was made anew
            _commit(consumer, partitions)
            consumer.assign(partitions)
        assigned()

    consumer.subscribe([kafka.named(topic)], on_assign=on_assign)
    try:
        while not stop.is_set():
            if batch := _fetch(consumer, batch_bytes):
                deliver(batch)
                ends = {(record.topic, record.partition): record.offset + 1 for record in batch}
                _commit(consumer, [TopicPartition(*partition, end) for partition, end in ends.items()])
            if consumer.assignment():
                idle()
    except Stopped:
        pass
    except KafkaException as error:
        raise UnreachableError(f"Kafka at {kafka.bootstrap_servers} failed {group}: {error.args[0].str()}") from None
    finally:
        consumer.close()


def _fetch(consumer: Consumer, batch_bytes: int) -> list[Record]:
    """Wait for one record, then take only what has already arrived: batches grow under load and cost no delay."""
    batch: list[Record] = []
    size = 0
    while size < batch_bytes and (message := consumer.poll(0 if batch else 0.5)) is not None:
        if (error := message.error()) is None:
            batch.append(_record(message))
            size += len(batch[-1].value) + 1
        elif error.fatal() or error.code() in (
            KafkaError.TOPIC_AUTHORIZATION_FAILED,
            KafkaError.GROUP_AUTHORIZATION_FAILED,
        ):
            raise KafkaException(error)
        else:
            log.warning("Kafka: %s", error.str())
    return batch


def _record(message: Any) -> Record:
    return Record(message.topic(), message.partition(), message.offset(), message.key(), message.value() or b"")


def _commit(consumer: Consumer, offsets: list[TopicPartition]) -> None:
    try:
        consumer.commit(offsets=offsets, asynchronous=False)
    except KafkaException as error:
        if error.args[0].code() not in _MOVED:  # whoever has the partitions now repeats the batch
            raise
