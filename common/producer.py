"""A producer whose flush means that the broker has everything."""

from __future__ import annotations

from confluent_kafka import KafkaError, KafkaException, Message, Producer

from wakeline.common.kafka import KafkaSettings
from wakeline.schemas.errors import UnreachableError, UsageError
from wakeline.schemas.limits import RECORD_BYTES


class RecordTooLargeError(UnreachableError):
    """The broker refused a record for its size."""


class ConfirmedProducer:
    """Queue with `send`, then `flush`. Nothing counts as sent until `flush` has returned. Not for sharing by threads.

    Keys are hashed as the stock OpenLineage transport hashes them, so one DAG's events stay in one partition.
    """

    def __init__(self, kafka: KafkaSettings, timeout: float = 30) -> None:
        self._kafka = kafka
        self._failure: tuple[str | None, KafkaError] | None = None
        config = {
            "enable.idempotence": True,
            "compression.type": "lz4",
            "linger.ms": 20,
            "delivery.report.only.error": True,
            "message.max.bytes": max(RECORD_BYTES, kafka.max_message_bytes),
            "batch.size": min(kafka.max_message_bytes, 1_000_000),
            "message.timeout.ms": int(timeout * 1000),
            "queue.buffering.max.kbytes": 65_536,
        }
        try:
            self._producer = Producer(kafka.client_config() | config)
        except KafkaException as error:
            raise UsageError(f"the Kafka settings were refused: {error.args[0].str()}") from None

    def send(
        self, topic: str, value: bytes | None, key: bytes | None = None, partition: int = -1, **headers: bytes
    ) -> None:
        """Queue a record for `topic`, named without the prefix. Blocks while the queue is full."""
        while True:
            if self._failure:
                self.flush()
            try:
                self._producer.produce(
                    self._kafka.named(topic),
                    value,
                    key,
                    partition,
                    on_delivery=self._report,
                    headers=[*headers.items()],
                )
                return
            except BufferError:
                self._producer.poll(0.05)
            except KafkaException as error:
                self._failure = self._kafka.named(topic), error.args[0]

    def flush(self) -> None:
        """Block until each queued record is acknowledged. Raises UnreachableError if one was not."""
        while self._producer.flush(0.5):  # in steps, so that Ctrl-C is heard
            pass
        failure, self._failure = self._failure, None
        if failure:
            topic, error = failure
            kind = RecordTooLargeError if error.code() == KafkaError.MSG_SIZE_TOO_LARGE else UnreachableError
            raise kind(f"Kafka at {self._kafka.bootstrap_servers} did not take a record for {topic}: {error.str()}")

    def _report(self, error: KafkaError | None, message: Message) -> None:
        if error is not None:
            self._failure = message.topic(), error
