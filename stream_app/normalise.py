"""The stream app's first stage, without its I/O: it turns input records into facts, observations and dead letters."""

from __future__ import annotations

import logging
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace
from xxhash import xxh3_128_digest

from wakeline.common import topics
from wakeline.common.records import KafkaRecord
from wakeline.schemas.codec import MalformedRecordError, NewerFormatError
from wakeline.schemas.commits import COMMIT
from wakeline.schemas.connector_secrets import without_connector_secrets
from wakeline.schemas.dead_letters import DEAD_LETTER, DeadLetter
from wakeline.schemas.errors import UnreachableError
from wakeline.schemas.facts import Facts
from wakeline.schemas.facts_codec import FACTS
from wakeline.schemas.limits import DATASET_PAIRS, RUN_EDGES, RejectedError
from wakeline.schemas.observations import OBSERVATIONS, DatasetObservations, ObservationBatch, partition_of
from wakeline.schemas.times import SECOND, to_datetime
from wakeline.stream_app.extract.batch import FactsBatch
from wakeline.stream_app.extract.commit import extract_commit
from wakeline.stream_app.extract.event import EventExtractor
from wakeline.stream_app.extract.extracted import Extracted
from wakeline.stream_app.settings import Rules

log = logging.getLogger(__name__)

_DEFINITION_BYTES = 600_000  # in one record, and so in one transaction: some 40,000 columns


class Output(NamedTuple):
    topic: str
    value: bytes
    partition: int = -1


class Normalised(NamedTuple):
    outputs: list[Output]
    digests: dict[int, list[bytes]]  # of the events accepted, by partition
    duplicates: int


class Normaliser:
    def __init__(self, rules: Rules, max_bytes: int, schema_partitions: int) -> None:
        self._extractor = EventExtractor(rules)
        self._future = int(rules.stream.max_future_seconds * SECOND)
        self._max_bytes = max_bytes
        self._schema_partitions = schema_partitions
        self._events_per_record = 500
        self._accepted: dict[bytes, tuple[KafkaRecord, Extracted]] = {}
        self._refused: list[Output] = []
        self._duplicates = 0

    def events(self, records: Sequence[KafkaRecord]) -> Normalised:
        self.take(records, seen=lambda _: False)
        return self.finish()

    def take(self, records: Sequence[KafkaRecord], seen: Callable[[bytes], bool]) -> list[Extracted]:
        """Add events to the batch that `finish` gives. Gives what the accepted ones say."""
        taken = []
        for record in records:
            try:
                event = self._extractor.parser.parse(without_connector_secrets(record.value))
                # Under other rules an event gives other facts, so it is no duplicate.
                digest = xxh3_128_digest(event.content, self._extractor.namer.rules_hash)
                if seen(digest) or digest in self._accepted:
                    self._duplicates += 1
                    continue
                self._check_clock(event.at, record)
                taken.append(_as_received(self._extractor.extract(event), record))
                self._accepted[digest] = record, taken[-1]
            except UnreachableError:  # from `seen`
                raise
            except Exception as error:  # the other steps ask no server, so the same record would fail them again
                self._refused.append(self.dead_letter(record, error))
        return taken

    def finish(self) -> Normalised:
        accepted, refused, duplicates = self._accepted, self._refused, self._duplicates
        self._accepted, self._refused, self._duplicates = {}, [], 0
        outputs = list(self._encode(list(accepted.values()), duplicates))
        digests: dict[int, list[bytes]] = defaultdict(list)
        if all(output.topic != topics.DEAD_LETTERS for output in outputs):  # or a replay would be dropped as a copy
            for digest, (record, _) in accepted.items():
                digests[record.partition].append(digest)
        return Normalised(refused + outputs, digests, duplicates)

    def commits(self, records: Sequence[KafkaRecord]) -> list[Output]:
        accepted, refused = [], []
        for record in records:
            try:
                commit = COMMIT.decode(record.value)
                self._check_clock(commit.committed_at, record)
                accepted.append((record, extract_commit(commit, record.timestamp * 1000, self._extractor.namer)))
            except NewerFormatError as error:
                # Others write this topic, and a dead letter can be replayed after an upgrade.
                refused.append(self.dead_letter(record, RejectedError(str(error))))
            except Exception as error:
                refused.append(self.dead_letter(record, error))
        return refused + list(self._encode(accepted, 0))

    def _check_clock(self, at: int, record: KafkaRecord) -> None:
        """Refuse an event from the future, which would otherwise outrank all later events about the same things."""
        if record.timestamp > 0 and at > record.timestamp * 1000 + self._future:
            when = to_datetime(at).isoformat() if at < 2**57 else at
            raise RejectedError(f"dated {when}, more than stream.max_future_seconds after Kafka received it")

    def _encode(self, accepted: list[tuple[KafkaRecord, Extracted]], duplicates: int) -> Iterator[Output]:
        """Encode the events in as few records as fit, starting from the number of events that fitted last time.

        The facts of a single event may be larger than a record. Whoever sends them cuts them into parts.
        """
        limit, start = self._max_bytes - 1024, 0
        while start < len(accepted) or duplicates:
            part = accepted[start : start + self._events_per_record]
            outputs, facts = self._encode_batch(part, duplicates)
            size = max(len(output.value) for output in outputs)
            definitions = sum(facts.definition_costs().values())
            work = max(facts.pairs / DATASET_PAIRS, facts.run_edges / RUN_EDGES, definitions / _DEFINITION_BYTES)
            fullness = max(size / limit, work if len(part) > 1 else 0)
            if fullness > 1 or len(part) == self._events_per_record:
                self._events_per_record = max(1, min(int(0.9 * len(part) / fullness), 4 * len(part)))
            if fullness <= 1 or len(part) == 1:
                yield from outputs if fullness <= 1 else self._by_dataset(outputs, part[0][0], limit)
                start, duplicates = start + len(part), 0

    def _by_dataset(self, outputs: list[Output], record: KafkaRecord, limit: int) -> Iterator[Output]:
        """The outputs of one large event, with a record for each dataset's observations."""
        facts, *schemas = outputs
        yield facts
        for output in schemas:
            for dataset in OBSERVATIONS.decode(output.value).datasets:
                if len(value := OBSERVATIONS.encode(ObservationBatch((dataset,)))) <= limit:
                    yield output._replace(value=value)
                else:
                    reason = f"it is in the graph, but the schema of {dataset.name} can't be watched for changes"
                    size = f"that takes {len(value):,} bytes, over kafka.max_message_bytes"
                    yield self.dead_letter(record, RejectedError(f"{reason}: {size}"))

    def _encode_batch(
        self, accepted: list[tuple[KafkaRecord, Extracted]], duplicates: int
    ) -> tuple[list[Output], Facts]:
        batch = FactsBatch([extract for _, extract in accepted])
        received_at = min((record.timestamp for record, _ in accepted), default=0) * 1000
        facts = batch.facts(duplicates, received_at)
        outputs = [Output(topics.FACTS, FACTS.encode(facts))]
        by_partition: dict[int, list[DatasetObservations]] = defaultdict(list)
        for observation in batch.observations():
            partition = partition_of(observation.namespace, observation.name, self._schema_partitions)
            by_partition[partition].append(observation)
        for partition, observations in by_partition.items():
            outputs.append(
                Output(topics.SCHEMAS, OBSERVATIONS.encode(ObservationBatch(tuple(observations))), partition)
            )
        return outputs, facts

    def dead_letter(self, record: KafkaRecord, error: Exception) -> Output:
        expected = isinstance(error, RejectedError | MalformedRecordError)
        reason = str(error) if expected else f"wakeline failed on it: {error!r}"
        origin = record.topic, record.partition, record.offset
        log.warning("dead letter from %s[%d]@%d: %s", *origin, reason, exc_info=not expected)
        letter = DeadLetter.of(reason, origin, record.key, record.value, self._max_bytes)
        return Output(topics.DEAD_LETTERS, DEAD_LETTER.encode(letter))


def _as_received(extracted: Extracted, record: KafkaRecord) -> Extracted:
    """Cap observations' times at when Kafka received the event. Facts keep its own, so the graph is repeatable."""
    if record.timestamp > 0:
        at = record.timestamp * 1000 + 999  # the end of that millisecond
        extracted.observations = [(name, seen.received(at), schema) for name, seen, schema in extracted.observations]
        extracted.results = [(name, replace(result, at=min(result.at, at))) for name, result in extracted.results]
    return extracted
