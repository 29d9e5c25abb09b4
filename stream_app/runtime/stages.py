"""The stream app's two stages, with their I/O. Each confirms its output, then its state; the offset comes last."""

from __future__ import annotations

import logging
import struct
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, MutableMapping
from functools import cache

from msgspec.structs import replace
from xxhash import xxh3_64_intdigest, xxh3_128_digest

from wakeline.common import metrics, topics
from wakeline.common.admin import Admin
from wakeline.common.kafka import KafkaSettings
from wakeline.common.producer import ConfirmedProducer
from wakeline.common.reading import read_between
from wakeline.common.records import KafkaRecord
from wakeline.schemas.codec import MalformedRecordError
from wakeline.schemas.facts_codec import FACTS
from wakeline.schemas.ids import dataset_id
from wakeline.schemas.observations import OBSERVATIONS, PENDING_ALERT, DriftState, PendingAlert
from wakeline.stream_app.dedup import RecentEvents
from wakeline.stream_app.drift import detect_drift, encode_within
from wakeline.stream_app.drift_rows import DriftRows
from wakeline.stream_app.normalise import Normaliser, Output
from wakeline.stream_app.pacing import Pacer
from wakeline.stream_app.settings import Rules

log = logging.getLogger(__name__)

Rows = Callable[[], MutableMapping[bytes, bytes]]
_SEEN_KEY = struct.Struct(">IQ")  # partition, offset


class Stages:
    """Each topic's method handles some records, and says whether Kafka now has the output of all that it was given.

    They block, and raise UnreachableError.

    Faust recovers the tables and moves them between workers. Their changelogs are written here, because Faust doesn't
    confirm its own writes before it commits.
    """

    def __init__(self, kafka: KafkaSettings, rules: Rules, admin: Admin, seen: Rows, states: Rows) -> None:
        self._admin = admin
        self._producer = ConfirmedProducer(kafka)
        self._normaliser = Normaliser(rules, kafka.max_message_bytes, admin.partitions(topics.SCHEMAS))
        self._max_bytes = kafka.max_message_bytes - 1024
        self._window = rules.stream.remembered_events
        self._tables = {topics.SEEN_STATE: seen, topics.DRIFT_STATE: states}
        self._seen: dict[int, RecentEvents] = {}
        self._drift = DriftRows({})
        self._pacer = Pacer()
        self._unsent: dict[int, int] = {}  # by partition, the offset of the last event that the normaliser holds
        self._facts_start = 0  # a hash of where the facts topic starts
        self._look_at_facts()

    def recovered(self, assigned: Collection[tuple[str, int]]) -> None:
        if self._unsent:  # while the windows are still those of its partitions
            self._send_events()
        rows = defaultdict(list)
        for key, value in self._tables[topics.SEEN_STATE]().items():
            rows[_SEEN_KEY.unpack(key)[0]].append((key, value))
        events = self._admin.kafka.named(topics.EVENTS)
        self._seen = {number: RecentEvents(self._window, rows[number]) for topic, number in assigned if topic == events}
        self._drift = DriftRows(self._whole_drift_table(assigned))

    def _whole_drift_table(self, assigned: Collection[tuple[str, int]]) -> Mapping[bytes, bytes]:
        """Faust can discard a fetch of a changelog too, and a missing row would hide a schema change."""
        admin, table = self._admin, self._tables[topics.DRIFT_STATE]()
        ends = {place: end for place, end in admin.ends([topics.DRIFT_STATE]).items() if place in assigned}
        for record in read_between(admin.kafka, admin.starts([topics.DRIFT_STATE]), ends, topics.STREAM_GROUP):
            _put(table, record.key or b"", record.value)
        return table

    def events(self, records: list[KafkaRecord]) -> bool:
        windows, look_again = list(self._seen.values()), cache(self._look_at_facts)

        def is_remembered(digest: bytes) -> bool:
            key = self._remembered_as(digest)
            return any(key in window for window in windows)

        def is_copy(digest: bytes) -> bool:
            return is_remembered(digest) and not look_again()

        self._pacer.add(self._normaliser.take(records, is_copy))
        self._unsent |= {record.partition: record.offset for record in records}
        metrics.RECORDS.labels("events").inc(len(records))
        if self._unsent and self._pacer.is_due(time.monotonic()):
            self._send_events()
        return not self._unsent

    def _send_events(self) -> None:
        self._pacer.batch_sent(time.monotonic())
        outputs, digests, duplicates = self._normaliser.finish()
        self._deliver(outputs)
        # Not flushed: a lost row costs a repeat of harmless work, and waiting for it would delay every alert.
        for partition, offset in self._unsent.items():
            window = self._seen.setdefault(partition, RecentEvents(self._window))
            keys = list(map(self._remembered_as, digests[partition]))
            self._store(topics.SEEN_STATE, partition, window.add(_SEEN_KEY.pack(partition, offset), keys))
        self._unsent = {}
        metrics.DUPLICATES.inc(duplicates)

    def _remembered_as(self, digest: bytes) -> bytes:
        """Facts that are gone from their topic may not have been read, so no event from before then has copies."""
        return xxh3_128_digest(digest, self._facts_start)

    def _look_at_facts(self) -> bool:
        """Gives whether facts have gone from their topic since the last look."""
        where = self._admin.topic_id(topics.FACTS), self._admin.starts([topics.FACTS])
        start = xxh3_64_intdigest(repr(where).encode())
        earlier, self._facts_start = self._facts_start, start
        return start != earlier

    def commits(self, records: list[KafkaRecord]) -> bool:
        self._deliver(self._normaliser.commits(records))
        metrics.RECORDS.labels("commits").inc(len(records))
        return True

    def schemas(self, records: list[KafkaRecord]) -> bool:
        states: dict[tuple[int, bytes], DriftState] = {}
        outputs: list[Output] = []
        for record in records:
            try:
                batch = OBSERVATIONS.decode(record.value)
            except MalformedRecordError as error:
                outputs.append(self._normaliser.dead_letter(record, error))
                continue
            states |= {(record.partition, dataset.encode()): DriftState() for dataset in batch.forgotten}
            for observation in batch.datasets:
                place = record.partition, dataset_id(observation.namespace, observation.name).encode()
                state, pending_alerts = detect_drift(states.get(place) or self._drift.state(place[1]), observation)
                states[place] = replace(state, read_to=record.offset + 1)
                outputs += [
                    Output(topics.CHANGES, part) for pending in pending_alerts for part in self._encode(pending)
                ]
        self._deliver(outputs)
        if outputs:
            self._pacer.alert_sent(time.monotonic())
        for (partition, key), state in states.items():
            encoded = encode_within(state, self._max_bytes) if state.read_to else None  # or it has been forgotten
            self._store(topics.DRIFT_STATE, partition, self._drift.replacing(key, encoded))
        self._producer.flush()
        return True

    def _encode(self, pending: PendingAlert) -> list[bytes]:
        encoded = PENDING_ALERT.encode(pending)
        if len(encoded) < self._max_bytes // 4 or len(pending.changes) < 2:  # as JSON it is several times the size
            return [encoded]
        return [part for half in pending.halves() for part in self._encode(half)]

    def _facts_end(self) -> int:
        return min(self._admin.ends([topics.FACTS]).values())

    def _deliver(self, outputs: list[Output]) -> None:
        for topic, value, partition in outputs:
            too_large = topic == topics.FACTS and len(value) > self._max_bytes
            for part in FACTS.split(value, self._max_bytes, self._facts_end()) if too_large else [value]:
                self._producer.send(topic, part, partition=partition)
        self._producer.flush()
        metrics.DEAD_LETTERS.inc(sum(output.topic == topics.DEAD_LETTERS for output in outputs))

    def _store(self, changelog: str, partition: int, rows: Mapping[bytes, bytes | None]) -> None:
        table = self._tables[changelog]()
        for key, value in rows.items():
            self._producer.send(changelog, value, key, partition)
            _put(table, key, value)


def _put(table: MutableMapping[bytes, bytes], key: bytes, value: bytes | None) -> None:
    if value:
        table[key] = value
    else:
        table.pop(key, None)
