"""The `graph-sink` role, which writes `wakeline.facts` and `wakeline.decisions` into Neo4j."""

from __future__ import annotations

import logging
from collections.abc import Iterator, Sequence

from neo4j.exceptions import Neo4jError

from wakeline.common import metrics, topics
from wakeline.common.admin import Admin, Offsets
from wakeline.common.kafka import KafkaSettings
from wakeline.common.memory import collect_rarely
from wakeline.common.reading import read_between
from wakeline.common.ready import announce_ready
from wakeline.common.records import KafkaRecord
from wakeline.queries.store.bookkeeping import read_bookkeeping
from wakeline.queries.store.database import Database, TransactionTimeoutError, TransactionTooLargeError
from wakeline.queries.store.settings import Neo4jSettings
from wakeline.schemas.codec import MalformedRecordError
from wakeline.schemas.errors import UnreachableError
from wakeline.schemas.facts import Facts
from wakeline.schemas.facts_codec import FACTS
from wakeline.schemas.times import SECOND, now
from wakeline.sinks.consumer import consume, dead_letter, stop_on_signals
from wakeline.sinks.graph import isolate
from wakeline.sinks.graph.reader import FactsReader
from wakeline.sinks.graph.replay import DecisionReplayer
from wakeline.sinks.graph.settings import GraphSettings
from wakeline.sinks.graph.upgrade import migration
from wakeline.sinks.graph.writer import GraphWriter, Position
from wakeline.stream_app.settings import Rules

log = logging.getLogger(__name__)

_BAD_DATA = ("TypeError", "ArgumentError", "ArithmeticError", "SemanticError", "ConstraintValidationFailed")
_PROMPT_SECONDS = 2


def run(kafka: KafkaSettings, neo4j: Neo4jSettings, settings: GraphSettings, rules: Rules) -> None:
    """Blocks until a signal stops it. Raises on an error, so that the process is restarted."""
    stop = stop_on_signals()
    admin = Admin(kafka)
    admin.ensure_topics()
    database = Database(neo4j, retry_seconds=20)
    if migration.is_needed(read_bookkeeping(database)):
        announce_ready()  # a migration may take longer than `up` waits for a role
    writer = GraphWriter(database, settings, rules)
    writer.prepare()
    sink, replayer = GraphSink(kafka, writer), DecisionReplayer(admin, database, writer)

    def positions() -> Offsets:
        offsets = writer.offsets(admin.topic_id(topics.FACTS), lambda: admin.ends([topics.FACTS]))
        replayer.catch_up()  # before any facts, so that a restored graph has its mutes and tombstones by then
        return offsets

    collect_rarely()
    consume(
        kafka,
        topics.GRAPH_GROUP,
        topics.FACTS,
        sink.deliver,
        stop,
        batch_bytes=6 << 20,
        positions=positions,
        idle=replayer.catch_up_if_due,
        assigned=announce_ready,
    )


class GraphSink:
    """Writes batches, and splits those that Neo4j refuses or that take longer than `timeout` seconds."""

    def __init__(self, kafka: KafkaSettings, writer: GraphWriter, timeout: float = 60) -> None:
        self._kafka = kafka
        self._writer = writer
        self._timeout = timeout
        self._reader = FactsReader(self._read_again)

    def deliver(self, records: list[KafkaRecord]) -> Iterator[KafkaRecord]:
        """Commit to Kafka after each transaction, since alerts wait for this sink only while it makes progress."""
        sound: list[tuple[KafkaRecord, Facts]] = []
        for record in records:
            try:
                sound.append((record, self._reader.decode(record)))
            except MalformedRecordError as error:
                # Write the earlier records first, or a retry of them would dead-letter this one twice.
                yield from self._write_all(sound)
                sound = []
                self._set_aside(record, str(error), Facts())
                yield record
        yield from self._write_all(sound)

    def _read_again(self, place: tuple[str, int], offsets: range) -> Iterator[KafkaRecord]:
        if offsets.start >= Admin(self._kafka).earliest(place):
            yield from read_between(self._kafka, {place: offsets.start}, {place: offsets.stop}, topics.GRAPH_GROUP)

    def _write_all(self, decoded: list[tuple[KafkaRecord, Facts]]) -> Iterator[KafkaRecord]:
        records, batch = [record for record, _ in decoded], [facts for _, facts in decoded]
        for portion in self._writer.portions(batch) if batch else ():
            self._write_or_dead_letter(records[portion], batch[portion])
            _measure(batch[portion])
            yield records[portion][-1]

    def _write_or_dead_letter(self, records: list[KafkaRecord], batch: list[Facts]) -> None:
        """If the batch fails, write each half of it, and a single record a piece at a time."""
        if not self._write_error(batch, self._timeout, [record.origin for record in records]):
            return
        if middle := len(records) // 2:
            self._write_or_dead_letter(records[:middle], batch[:middle])
            self._write_or_dead_letter(records[middle:], batch[middle:])
            return
        (record,), (facts,) = records, batch
        rest = Facts(duplicates=facts.duplicates)
        if refused := self._refused(facts, isolate.pieces_of(facts)):
            pieces = FACTS.encode(isolate.only(facts, [piece for piece, _ in refused]))
            self._set_aside(record._replace(value=pieces), refused[0][1], rest)
        else:
            self._writer.write([rest], [record.origin])

    def _set_aside(self, record: KafkaRecord, reason: str, rest: Facts) -> None:
        self._writer.write([], timeout=self._timeout)  # no letter unless the offset can be stored right after it
        dead_letter(self._kafka, record, reason)
        self._writer.write([rest], [record.origin])

    def _refused(self, facts: Facts, pieces: list[isolate.Piece]) -> list[tuple[isolate.Piece, str]]:
        """Write all that can be written. Gives the rest, each with the reason."""
        # Splitting loses nothing, so only a single piece gets the full time.
        timeout = self._timeout if len(pieces) < 2 else self._timeout / 4
        refusal = self._write_error([isolate.only(facts, pieces)], timeout, whole=facts)
        if refusal and len(pieces) < 2:  # once more, in case Neo4j was held up for just that long
            refusal = self._write_error([isolate.only(facts, pieces)], timeout, whole=facts)
        if not refusal or len(pieces) < 2:
            return [(piece, refusal) for piece in pieces if refusal]
        middle = len(pieces) // 2
        return self._refused(facts, pieces[:middle]) + self._refused(facts, pieces[middle:])

    def _require_prompt_writes(self) -> None:
        """Raises UnreachableError unless Neo4j takes an empty write promptly. A slow server is not the data's fault."""
        self._writer.write([], timeout=self._timeout)  # waits for the abandoned transaction to release the lock
        self._writer.write([], timeout=_PROMPT_SECONDS)

    def _write_error(
        self, batch: Sequence[Facts], timeout: float, positions: Sequence[Position] = (), whole: Facts | None = None
    ) -> str:
        """Gives the reason if the data is at fault, and otherwise an empty string."""
        try:
            self._writer.write(batch, positions, whole, timeout)
        except TransactionTimeoutError as error:
            log.warning("splitting a write: %s", error)
            self._require_prompt_writes()
            return f"{error}, although it took other writes"
        except (TransactionTooLargeError, MalformedRecordError) as error:
            return str(error)
        except Neo4jError as error:
            if not ((error.code or "").endswith(_BAD_DATA) or "too large to index" in (error.message or "")):
                raise UnreachableError(f"Neo4j failed a write: {error.message}") from error
            return f"Neo4j refused it: {error.message}"
        return ""


def _measure(batch: Sequence[Facts]) -> None:
    for facts in batch:
        if facts.received_at > 0:
            metrics.DELAY.observe((now() - facts.received_at) / SECOND)
            for namespace in {job.namespace for job in facts.jobs if job.last_at} - {""}:
                metrics.LAST_SENT.labels(namespace).set(facts.received_at / SECOND)
