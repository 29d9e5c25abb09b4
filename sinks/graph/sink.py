"""The `graph-sink` role: `wakeline.facts` into Neo4j."""

from __future__ import annotations

import gc

from neo4j.exceptions import Neo4jError

from wakeline.common import metrics, topics
from wakeline.common.admin import ensure_topics
from wakeline.common.errors import UnreachableError, UsageError
from wakeline.common.kafka import KafkaSettings
from wakeline.common.ready import announce_ready
from wakeline.queries.database import Database
from wakeline.queries.settings import Neo4jSettings
from wakeline.schemas.codec import MalformedRecordError, UnknownSchemaError
from wakeline.schemas.facts import FACTS, Facts
from wakeline.schemas.times import SECOND, now
from wakeline.sinks.graph.settings import GraphSettings
from wakeline.sinks.graph.writer import GraphWriter
from wakeline.sinks.loop import Record, consume, set_aside, stop_on_signals

_BAD_DATA = ("TypeError", "ArgumentError", "ArithmeticError", "SemanticError", "ConstraintValidationFailed")


def run(kafka: KafkaSettings, neo4j: Neo4jSettings, settings: GraphSettings) -> None:
    stop = stop_on_signals()
    ensure_topics(kafka)
    writer = GraphWriter(Database(neo4j, patience=20), settings)
    writer.prepare()
    sink = GraphSink(kafka, writer)
    gc.freeze()
    gc.set_threshold(50_000)  # a batch is many short-lived objects and no cycles
    consume(
        kafka,
        topics.GRAPH_GROUP,
        topics.FACTS,
        sink.deliver,
        stop,
        batch_bytes=2 << 20,
        positions=writer.offsets,
        assigned=announce_ready,
    )


class GraphSink:
    def __init__(self, kafka: KafkaSettings, writer: GraphWriter) -> None:
        self._kafka = kafka
        self._writer = writer

    def deliver(self, records: list[Record]) -> None:
        """A batch that is refused is taken a record at a time, so that only the guilty one is set aside."""
        try:
            batch = [FACTS.decode(record.value) for record in records]
            self._writer.write(batch, [record.origin for record in records])
        except UnknownSchemaError as error:
            raise UsageError(str(error)) from None
        except (MalformedRecordError, Neo4jError) as error:
            if isinstance(error, Neo4jError) and not _blames_the_data(error):
                raise UnreachableError(f"Neo4j failed a write: {error.message}") from error
            if len(records) > 1:
                for record in records:
                    self.deliver([record])
            else:
                set_aside(
                    self._kafka,
                    records[0],
                    f"Neo4j refused it: {error.message}" if isinstance(error, Neo4jError) else str(error),
                )
                self._writer.write([Facts()], [records[0].origin])
        else:
            for facts in batch:
                if facts.received_at > 0:
                    metrics.DELAY.observe((now() - facts.received_at) / SECOND)
                    for namespace in {job.namespace for job in facts.jobs if job.last_at} - {""}:
                        metrics.LAST_SENT.labels(namespace).set(facts.received_at / SECOND)


def _blames_the_data(error: Neo4jError) -> bool:
    return (error.code or "").endswith(_BAD_DATA) or "too large to index" in (error.message or "")
