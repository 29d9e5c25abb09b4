"""The loop that every sink runs: consume a batch, deliver it, commit its offsets."""

from __future__ import annotations

import logging
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from typing import Any, Protocol

from confluent_kafka import Consumer, KafkaError, KafkaException, TopicPartition

from wakeline.common import metrics, topics
from wakeline.common.admin import Admin, Offsets
from wakeline.common.kafka import KafkaSettings
from wakeline.common.logs import redact
from wakeline.common.producer import ConfirmedProducer
from wakeline.common.records import KafkaRecord
from wakeline.common.retry import Stopped
from wakeline.common.watchdog import report_gap, report_lost
from wakeline.schemas.dead_letters import DEAD_LETTER, DeadLetter
from wakeline.schemas.errors import UnreachableError

log = logging.getLogger(__name__)

_SHUTDOWN_SECONDS = 8
_MOVED = (
    KafkaError.ILLEGAL_GENERATION,
    KafkaError.UNKNOWN_MEMBER_ID,
    KafkaError.REBALANCE_IN_PROGRESS,
    KafkaError._ASSIGNMENT_LOST,
)


class Background(Protocol):
    """A sink whose `deliver` only queues the records, and that says later which may be committed."""

    @property
    def poll_seconds(self) -> float: ...

    def finished(self) -> list[KafkaRecord]: ...

    def release(self) -> None: ...


def stop_on_signals() -> threading.Event:
    stop = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stop.set())
    return stop


def run_together(loops: Sequence[Callable[[], None]], stop: threading.Event) -> None:
    """Run each loop in a thread. When one ends they all do, and its error is raised here."""
    errors: list[BaseException] = []

    def guarded(loop: Callable[[], None]) -> None:
        try:
            loop()
        except BaseException as error:  # confluent-kafka's KafkaError is no Exception
            errors.append(error)
        stop.set()

    threads = [threading.Thread(target=guarded, args=(loop,), daemon=True) for loop in loops]
    for thread in threads:
        thread.start()
    stop.wait()
    deadline = time.monotonic() + _SHUTDOWN_SECONDS
    for thread in threads:
        thread.join(max(0, deadline - time.monotonic()))
    if errors:
        raise errors[0]


def consume(
    kafka: KafkaSettings,
    group: str,
    topic: str | Sequence[str],
    deliver: Callable[[list[KafkaRecord]], Iterator[KafkaRecord] | None],
    stop: threading.Event,
    *,
    batch_bytes: int = 1 << 20,
    positions: Callable[[], Offsets] | None = None,
    idle: Callable[[], None] = lambda: None,
    assigned: Callable[[], None] = lambda: None,
    background: Background | None = None,
) -> None:
    """Hand batches to `deliver`, and commit each once it returns. If it raises, so does this, with nothing committed.

    `deliver` may yield a record to have it committed at once. `positions` gives offsets that outrank the group's, for
    a sink that stores its own. `idle` runs between batches while this worker has a partition. With `background`,
    only what that has finished is committed.
    """
    config: dict[str, Any] = {
        "group.id": kafka.named(group),
        "enable.auto.commit": False,
        "auto.offset.reset": "earliest",
        "session.timeout.ms": 10_000,
        "heartbeat.interval.ms": 3_000,
        "fetch.wait.max.ms": 5_000,  # a fetch returns as soon as there is a record
        "max.poll.interval.ms": 86_400_000,  # a sink may wait long for its destination; a dead one misses heartbeats
        "queued.max.messages.kbytes": 16_384,
        "fetch.queue.backoff.ms": 20,
    }
    consumer = Consumer(kafka.client_config() | config)

    batch: list[KafkaRecord] = []
    expected: Offsets = {}
    failures: list[Exception] = []

    def on_assign(_consumer: Consumer, partitions: list[TopicPartition]) -> None:
        try:
            take_over(partitions)
        except Exception as error:  # raised from here, it would leave `poll` as another type
            failures.append(error)

    def take_over(partitions: list[TopicPartition]) -> None:
        batch.clear()  # reading starts again, maybe before these records, whose commit would then skip others
        expected.clear()
        if partitions:
            stored = positions() if positions else _committed(consumer, partitions)
            for partition in partitions:
                start, end = consumer.get_watermark_offsets(partition, timeout=30)
                place = partition.topic, partition.partition
                offset = stored.get(place, start)
                report_lost(kafka.named(group), place, range(offset, start))
                # An offset past the end means that the topic was deleted and created again.
                partition.offset = expected[place] = offset if start <= offset <= end else start
            _commit(consumer, partitions)
            consumer.assign(partitions)
        assigned()

    def earliest(place: tuple[str, int]) -> int:
        return consumer.get_watermark_offsets(TopicPartition(*place), timeout=30)[0]

    def notice_expiry(batch: list[KafkaRecord]) -> None:
        for record in batch:
            place = record.topic, record.partition
            if positions and record.offset < expected.get(place, 0):
                raise UnreachableError(f"{record.topic} has gone back, as when it is created anew: starting again")
            report_gap(kafka.named(group), expected.get(place, record.offset), record, earliest)
            expected[place] = record.offset + 1

    def on_revoke(*_: object) -> None:
        if background:
            background.release()

    names = list(map(kafka.named, [topic] if isinstance(topic, str) else topic))
    consumer.subscribe(names, on_assign=on_assign, on_revoke=on_revoke)
    try:
        while not stop.is_set():
            batch = []
            _fetch(consumer, batch, batch_bytes, background.poll_seconds if background and consumer.assignment() else 1)
            if failures:
                raise failures[0]
            last = {(record.topic, record.partition): record for record in batch}
            if batch:
                notice_expiry(batch)
                for done in deliver(batch) or ():
                    _commit(consumer, [TopicPartition(done.topic, done.partition, done.offset + 1)])
                    last = {place: record for place, record in last.items() if record is not done}
            if background:
                last = {(record.topic, record.partition): record for record in background.finished()}
            elif skipped := _skipped(consumer, expected):
                notice_expiry(skipped)
                last |= {(record.topic, record.partition): record for record in skipped}
            if last:
                _commit(consumer, [TopicPartition(*place, record.offset + 1) for place, record in last.items()])
            if consumer.assignment():
                idle()
    except Stopped:
        pass
    except KafkaException as error:
        raise _failure(kafka, group, error) from None
    finally:
        consumer.close()


def start_at_end(kafka: KafkaSettings, admin: Admin, group: str, topic: str) -> None:
    """Have a group that is new skip what the topic already holds."""
    ends = admin.ends([topic])
    if not admin.committed(group, ends):
        set_offsets(kafka, group, ends)


def set_offsets(kafka: KafkaSettings, group: str, offsets: Offsets) -> None:
    """Commit for a group that has no members."""
    with closing(Consumer(kafka.client_config() | {"group.id": kafka.named(group)})) as consumer:
        consumer.poll(0)  # serves the OAuth callback
        try:
            _commit(consumer, [TopicPartition(*partition, offset) for partition, offset in offsets.items()])
        except KafkaException as error:
            raise _failure(kafka, group, error) from None


def dead_letter(kafka: KafkaSettings, record: KafkaRecord, reason: str, route: str = "") -> None:
    """Write a record to the dead-letter topic, and wait until it is there. A replay goes to `route` alone, if given."""
    log.error("dead letter from %s[%d]@%d: %s", *record.origin, reason)
    letter = DeadLetter.of(redact(reason), record.origin, record.key, record.value, kafka.max_message_bytes)
    producer = ConfirmedProducer(kafka)
    producer.send(
        topics.DEAD_LETTERS, DEAD_LETTER.encode(letter), None, -1, **({"route": route.encode()} if route else {})
    )
    producer.flush()
    metrics.DEAD_LETTERS.inc()


def _failure(kafka: KafkaSettings, group: str, error: KafkaException) -> UnreachableError:
    return UnreachableError(f"Kafka at {kafka.bootstrap_servers} failed {group}: {error.args[0].str()}")


def _fetch(consumer: Consumer, batch: list[KafkaRecord], batch_bytes: int, wait: float) -> None:
    """Wait for one record, then take only what has already arrived: batches grow under load and cost no delay."""
    size = 0
    while size < batch_bytes and (message := consumer.poll(0 if batch else wait)) is not None:
        if (error := message.error()) is None:
            batch.append(KafkaRecord.of(message))
            size += len(batch[-1].value) + 1
        elif error.fatal() or error.code() in (
            KafkaError.TOPIC_AUTHORIZATION_FAILED,
            KafkaError.GROUP_AUTHORIZATION_FAILED,
        ):
            raise KafkaException(error)
        else:
            log.warning("Kafka: %s", error.str())


def _skipped(consumer: Consumer, expected: Offsets) -> list[KafkaRecord]:
    """A stand-in for the last offset of each partition that ends in a transaction's marker, which is never delivered.

    Unless it is committed too, the group stays behind for good.
    """
    return [
        KafkaRecord(p.topic, p.partition, p.offset - 1, None, b"")
        for p in consumer.position(consumer.assignment())
        if p.offset > expected.get((p.topic, p.partition), p.offset)
    ]


def _committed(consumer: Consumer, partitions: list[TopicPartition]) -> Offsets:
    return {(p.topic, p.partition): p.offset for p in consumer.committed(partitions, timeout=30) if p.offset >= 0}


def _commit(consumer: Consumer, offsets: list[TopicPartition]) -> None:
    try:
        consumer.commit(offsets=offsets, asynchronous=False)
    except KafkaException as error:
        if error.args[0].code() not in _MOVED:  # whoever has the partitions now repeats the batch
            raise
