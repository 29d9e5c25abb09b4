"""What the graph sink does with a record that it can't write in time, or can't read."""

from base64 import b64decode
from contextlib import contextmanager

import pytest
from confluent_kafka import TopicPartition
from confluent_kafka.admin import AdminClient
from neo4j import WRITE_ACCESS

from tests.compatibility.releases import load
from tests.events import done
from wakeline.common import topics
from wakeline.common.admin import Admin
from wakeline.common.producer import ConfirmedProducer
from wakeline.common.records import KafkaRecord
from wakeline.ops.dead_letters import DeadLetters
from wakeline.schemas.errors import UnreachableError
from wakeline.schemas.facts_codec import FACTS
from wakeline.sinks.graph.sink import GraphSink


@contextmanager
def locked(lab, pattern):
    with lab.database.session(WRITE_ACCESS) as session, session.begin_transaction() as tx:
        tx.run(f"MATCH {pattern} SET n.held = true").consume()
        yield
        tx.rollback()


def records(kafka, *values):
    Admin(kafka).ensure_topics()
    return [KafkaRecord(kafka.named(topics.FACTS), 0, offset, None, value) for offset, value in enumerate(values)]


def letters(kafka):
    return [letter.content for letter in DeadLetters(Admin(kafka)).read()]


@pytest.mark.slow
def test_a_piece_that_times_out_is_set_aside_alone_and_a_replay_restores_it(lab, kafka):
    lab.feed_each([done("stuck", 0), done("free", 0), done("stuck", 1), done("free", 1)])
    (facts,) = lab.stream.feed(done("stuck", 2), done("free", 2))
    batch = records(kafka, FACTS.encode(facts))
    with locked(lab, "(n:Job {name: 'stuck'})"):
        assert list(GraphSink(kafka, lab.writer, timeout=2).deliver(batch)) == batch
    (letter,) = letters(kafka)
    assert "did not finish within 2 s" in letter.reason
    assert [job.name for job in FACTS.decode(letter.original).jobs] == ["stuck"]
    assert "free@2" in lab.states()
    lab.writer.write([FACTS.decode(letter.original)])
    assert "stuck@2" in lab.states()


def test_nothing_is_set_aside_while_no_write_gets_through_and_a_malformed_record_only_once(lab, kafka):
    (facts,) = lab.stream.feed(done("load", 0))
    batch = records(kafka, FACTS.encode(facts), b"not facts")
    with locked(lab, "(n:Wakeline {id: 'graph'})"):
        for attempt in (batch, batch[1:]):
            with pytest.raises(UnreachableError, match="did not finish"):
                list(GraphSink(kafka, lab.writer, timeout=0.2).deliver(attempt))
    assert letters(kafka) == []
    assert list(GraphSink(kafka, lab.writer).deliver(batch)) == batch
    assert [letter.original for letter in letters(kafka)] == [b"not facts"]
    assert list(lab.states()) == ["load@0"]


@pytest.mark.parametrize("expired", [False, True])
def test_a_sink_that_starts_within_a_series_of_format_2_reads_its_templates_while_kafka_has_them(lab, kafka, expired):
    admin, producer = Admin(kafka), ConfirmedProducer(kafka)
    admin.ensure_topics()
    for value in map(b64decode, load("5ad73e8", "templates.json.gz")["series"]):
        producer.send(topics.FACTS, value)
    producer.flush()
    if expired:
        client = AdminClient(kafka.client_config())
        for deleted in client.delete_records([TopicPartition(kafka.named(topics.FACTS), 0, 1)]).values():
            deleted.result()
    batch = records(kafka, b"", value)[1:]
    assert list(GraphSink(kafka, lab.writer).deliver(batch)) == batch
    assert len(lab.states()) == (0 if expired else 3)  # two tasks and their DAG
    assert ["wakeline rebuild" in letter.reason for letter in letters(kafka)] == [True] * expired
