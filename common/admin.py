"""Creates topics, and reads their offsets and those of consumer groups."""

from __future__ import annotations

import json
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from functools import partial
from typing import Any

from confluent_kafka import (
    ConsumerGroupTopicPartitions,
    IsolationLevel,
    KafkaError,
    KafkaException,
    TopicCollection,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient, AlterConfigOpType, ConfigEntry, ConfigResource, OffsetSpec, ResourceType  # type: ignore[attr-defined]
from confluent_kafka.cimpl import NewTopic

from wakeline.common import topics
from wakeline.common.kafka import KafkaSettings
from wakeline.schemas.errors import UnreachableError, UsageError

Offsets = dict[tuple[str, int], int]
"""By topic, named with its prefix, and partition."""

_EARLIEST, _LATEST = OffsetSpec.earliest(), OffsetSpec.latest()  # type: ignore[no-untyped-call]
_RECORD_OVERHEAD = 48_588  # what Kafka's own default leaves above a client's 1,000,000
# Kafka compacts only closed segments, so small ones shorten a worker's recovery. Confluent Cloud allows none smaller.
_SMALL_SEGMENTS = {"segment.bytes": str(50 << 20), "segment.ms": "3600000"}
_SETTING_REFUSED = (KafkaError.POLICY_VIOLATION, KafkaError.INVALID_CONFIG, KafkaError.INVALID_REQUEST)


def offsets_text(offsets: Offsets) -> str:
    """Encode offsets as the graph stores them."""
    return json.dumps([[*partition, offset] for partition, offset in offsets.items()])


def offsets_from(text: str | None) -> Offsets:
    return {(topic, partition): offset for topic, partition, offset in json.loads(text or "[]")}


class Admin:
    """Topics and groups are named without their prefix. Threads may share it. Every call raises UnreachableError."""

    def __init__(self, kafka: KafkaSettings, timeout: float = 10) -> None:
        self.kafka = kafka
        self._timeout = timeout
        self._errors: deque[str] = deque(maxlen=1)
        self._partitions: dict[str, int] = {}
        self._client = self._connect()

    def _connect(self) -> AdminClient:
        # The callback must not refer to self. As part of a cycle the client could be collected in its own thread, and
        # librdkafka would then abort the process.
        config: dict[str, Any] = {"error_cb": partial(_remember, self._errors), "log_level": 2}
        try:
            return AdminClient(self.kafka.client_config() | config)
        except KafkaException as error:
            raise UsageError(f"the Kafka settings were refused: {error.args[0].str()}") from None

    def partitions(self, topic: str) -> int:
        """0 for a topic that doesn't exist."""
        name = self.kafka.named(topic)
        if name not in self._partitions:
            with self._reaching() as client:
                found = client.list_topics(timeout=self._timeout).topics
            self._partitions = {known: len(about.partitions) for known, about in found.items() if about.partitions}
        return self._partitions.get(name, 0)

    def ensure_topics(self) -> None:
        """Create the topics that are missing. Those that exist are used as they are."""
        self.partitions(topics.EVENTS)
        missing = [topic for topic in topics.CONTENTS if self.kafka.named(topic) not in self._partitions]
        if missing:
            self._create(missing)
        for changelog, source in topics.CHANGELOGS.items():
            if self.partitions(changelog) != self.partitions(source):
                raise UsageError(
                    f"{self.kafka.named(changelog)} needs as many partitions as {self.kafka.named(source)}: "
                    f"it has {self.partitions(changelog)}, not {self.partitions(source)}"
                )

    def unread(self, topic: str, read_to: Offsets) -> tuple[Offsets, Offsets]:
        """The starts and ends of what a reader that has come this far has yet to read.

        An offset past the end means that the topic was created again, or that the broker has lost the end of its log.
        """
        starts, ends = self.starts([topic]), self.ends([topic])
        return starts | {p: at for p, at in read_to.items() if p in ends and starts[p] <= at <= ends[p]}, ends

    def topic_id(self, topic: str) -> str:
        """It differs between clusters, and for a topic that was deleted and created again."""
        with self._reaching() as client:
            request = TopicCollection([self.kafka.named(topic)])
            (future,) = client.describe_topics(request, request_timeout=self._timeout).values()
            return str(_answer(future).topic_id)

    def config(self, topic: str) -> dict[str, str]:
        with self._reaching() as client:
            request = [ConfigResource(ResourceType.TOPIC, self.kafka.named(topic))]
            (future,) = client.describe_configs(request, request_timeout=self._timeout).values()
            return {name: entry.value for name, entry in _answer(future).items()}

    def set_config(self, full_name: str, settings: dict[str, str]) -> None:
        """Change some settings of a topic, which is named with its prefix."""
        entries = [ConfigEntry(*setting, incremental_operation=AlterConfigOpType.SET) for setting in settings.items()]
        with self._reaching() as client:
            request = [ConfigResource(ResourceType.TOPIC, full_name, incremental_configs=entries)]
            (future,) = client.incremental_alter_configs(request, request_timeout=self._timeout).values()
            _answer(future)

    def ends(self, names: Iterable[str]) -> Offsets:
        return self._offsets(names, _LATEST)

    def readable_ends(self, names: Iterable[str]) -> Offsets:
        """As `ends`, but only up to the first transaction that is still open, where every reader has to wait."""
        return self._offsets(names, _LATEST, isolation_level=IsolationLevel.READ_COMMITTED)

    def starts(self, names: Iterable[str]) -> Offsets:
        return self._offsets(names, _EARLIEST)

    def earliest(self, partition: tuple[str, int]) -> int:
        """The first offset that Kafka still has of a partition, whose topic is named with its prefix."""
        return self._list([partition], _EARLIEST)[partition]

    def committed(self, group: str, partitions: Iterable[tuple[str, int]]) -> Offsets:
        """Partitions for which the group has committed nothing are left out."""
        if not (wanted := [TopicPartition(*partition) for partition in partitions]):
            return {}
        request = ConsumerGroupTopicPartitions(self.kafka.named(group), wanted)

        def ask(client: AdminClient) -> Offsets:
            (future,) = client.list_consumer_group_offsets([request], request_timeout=self._timeout).values()
            return {(p.topic, p.partition): p.offset for p in _answer(future).topic_partitions if p.offset >= 0}

        return self._persistently(ask)

    def active_groups(self, start: str) -> list[str]:
        """The groups with members whose names start so."""
        with self._reaching() as client:
            listed = _answer(client.list_consumer_groups(request_timeout=self._timeout)).valid
        names = (group.group_id for group in listed if group.state.name not in ("EMPTY", "DEAD"))
        return [name.removeprefix(self.kafka.prefix) for name in names if name.startswith(self.kafka.named(start))]

    def behind(self, group: str, ends: Offsets, expiry: bool = True) -> int:
        """How many records before `ends` the group has yet to commit. With `expiry`, deleted ones are not counted."""
        ends = {partition: end for partition, end in ends.items() if end > 0}
        committed = self.committed(group, ends)
        open_ = [partition for partition, end in ends.items() if committed.get(partition, 0) < end]
        starts = self._list(open_, _EARLIEST) if expiry else dict.fromkeys(open_, 0)
        return sum(max(0, ends[p] - max(committed.get(p, 0), starts[p])) for p in open_)

    def _offsets(self, names: Iterable[str], spec: OffsetSpec, **options: Any) -> Offsets:
        partitions = [(self.kafka.named(n), p) for n in names for p in range(self.partitions(n))]
        return self._list(partitions, spec, **options)

    def _list(self, partitions: Sequence[tuple[str, int]], spec: OffsetSpec, **options: Any) -> Offsets:
        if not partitions:
            return {}
        request = {TopicPartition(*partition): spec for partition in partitions}

        def ask(client: AdminClient) -> Offsets:
            futures = client.list_offsets(request, request_timeout=self._timeout, **options)
            return {(p.topic, p.partition): _answer(future).offset for p, future in futures.items()}

        return self._persistently(ask)

    def _persistently(self, ask: Callable[[AdminClient], Offsets]) -> Offsets:
        """A request fails for a moment while a leader is elected, or a group's coordinator loads."""
        deadline = time.monotonic() + self._timeout
        with self._reaching() as client:
            while True:
                try:
                    return ask(client)
                except KafkaException:
                    if time.monotonic() > deadline:
                        raise
                time.sleep(0.05)
                client.list_topics(timeout=self._timeout)  # librdkafka would go on asking a former leader

    def _create(self, missing: list[str]) -> None:
        refused = self._ask_for(missing, _SMALL_SEGMENTS)
        if refused and all(error.code() in _SETTING_REFUSED for error in refused.values()):
            refused = self._ask_for(list(refused), {})  # MSK Serverless, for one, chooses its own segments
        for topic, error in refused.items():
            problem = f"can't create the topic {self.kafka.named(topic)}: {error.str()}"
            raise UnreachableError(f"{problem} (`wakeline topics` lists what to ask for)")
        deadline = time.monotonic() + 3 * self._timeout
        while not self._served(missing):
            if time.monotonic() > deadline:
                where = self.kafka.bootstrap_servers
                raise UnreachableError(f"Kafka at {where} has no leader for wakeline's new topics")
            time.sleep(0.05)

    def _ask_for(self, names: list[str], segments: dict[str, str]) -> dict[str, KafkaError]:
        """Request the topics, and give the error for each that is refused."""
        kafka = self.kafka
        retention = {"retention.ms": str(int(kafka.retention_days * 86_400_000) or -1)}
        compacted = {"cleanup.policy": "compact"} | segments
        size = {"max.message.bytes": str(kafka.max_message_bytes + _RECORD_OVERHEAD)}
        wanted = []
        for topic in names:
            count = self._partitions.get(kafka.named(topics.CHANGELOGS.get(topic, topic)), kafka.partitions)
            config = size | (compacted if topic in topics.COMPACTED else retention)
            if topic == topics.EVENTS:  # a producer's own timestamp would be as wrong as its clock
                config["message.timestamp.type"] = "LogAppendTime"
            count = 1 if topic in topics.ORDERED else count
            wanted.append(NewTopic(kafka.named(topic), count, kafka.replication_factor, config=config))
        futures = self._client.create_topics(wanted, request_timeout=3 * self._timeout)
        errors = {topic: failure.args[0] for topic in names if (failure := futures[kafka.named(topic)].exception())}
        return {topic: error for topic, error in errors.items() if error.code() != KafkaError.TOPIC_ALREADY_EXISTS}

    def _served(self, names: list[str]) -> bool:
        try:
            return all(map(self.partitions, names)) and bool(self.ends(names))
        except UnreachableError:
            return False

    @contextmanager
    def _reaching(self) -> Iterator[AdminClient]:
        client = self._client  # held, since another thread may replace it, and a freed client's requests never end
        client.poll(0)  # serves the OAuth callback
        try:
            yield client
        except KafkaException as error:
            self._errors.clear()
            client.poll(0)
            cause = self._errors[-1] if self._errors else error.args[0].str()
            # A client that lost its broker in the middle of a request can go on timing out after the broker is back.
            self._client = self._connect()
            raise UnreachableError(f"Kafka at {self.kafka.bootstrap_servers} can't be reached: {cause}") from None


def _answer(request: Future[Any]) -> Any:
    """Raises a copy of the request's error. Its own would lead back to the caller, and put the client in a cycle."""
    if error := request.exception():
        raise KafkaException(*error.args)
    return request.result()


def _remember(errors: deque[str], error: KafkaError) -> None:
    if error.code() != KafkaError._ALL_BROKERS_DOWN:
        errors.append(error.str())
