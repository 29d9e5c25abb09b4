"""One fault at a time, and what is promised under it."""

import json
import secrets
import shutil
import signal
from contextlib import closing
from functools import partial

import pytest
from confluent_kafka import Consumer, TopicPartition

from tests.events import done, event, table
from tests.graphs import Lab
from tests.pipeline import expire
from tests.receiver import Receiver
from tests.servers import LocalNeo4j
from tests.support import wait_until
from tests.workers import running_workers
from wakeline.common import barrier, topics
from wakeline.common.admin import Admin
from wakeline.common.producer import ConfirmedProducer
from wakeline.common.records import KafkaRecord
from wakeline.ops.dead_letters import DeadLetters
from wakeline.queries.store.database import Database
from wakeline.schemas.facts_codec import FACTS
from wakeline.sinks.graph.sink import GraphSink

pytestmark = pytest.mark.slow


def publish(workers, *events):
    producer = ConfirmedProducer(workers.kafka)
    for each in events:
        producer.send(topics.EVENTS, json.dumps(each).encode(), partition=0)
    producer.flush()


def jobs(workers):
    return [row["name"] for row in workers.query("MATCH (j:Job) RETURN j.name AS name ORDER BY name")]


def test_with_neo4j_away_an_alert_goes_out_incomplete_and_is_completed_later(servers, tmp_path):
    kafka, neo4j = servers
    with Receiver() as receiver:
        env = {"WAKELINE_ALERTS__WEBHOOK_URL": receiver.url + "/hook"}
        with running_workers(tmp_path, kafka.bootstrap_servers, neo4j.settings, env=env) as workers:
            workers.send(
                done("load", 0, (), [table("t", "id int, fax text")]),
                done("report", 1, "t", [table("out", lineage={"contact": "t.fax"})]),
            )
            neo4j.stop(patience=0)
            publish(workers, done("load", 2, (), [table("t", "id int")]))
            (sent,) = wait_until(lambda: receiver.taken("/hook"), "the alert")
            assert (sent["summary"], sent["impact"]["complete"]) == ("fax removed", False)
            with closing(Consumer(workers.kafka.client_config() | {"group.id": "test"})) as consumer:
                consumer.assign([TopicPartition(workers.kafka.named(topics.ALERTS), 0, 0)])
                assert json.loads(consumer.poll(60).value()) == sent
            said = workers.run("wait", "--timeout", 6, status=3).stderr
            assert "Waiting for graph-sink" in said
            assert "graph-sink is still" in said

            workers.until_logged("can't be reached", "graph-sink")  # the driver has given up
            neo4j.restart()
            workers.run("wait")
            (stored,) = workers.json("alerts")
            assert (stored["id"], stored["severity"], stored["impact"]["complete"]) == (sent["id"], "breaking", True)
            assert [column["column"] for column in stored["impact"]["columns"]] == ["contact"]
            assert receiver.taken("/hook") == [sent]
            assert not workers.logged("Traceback", "*")


def test_a_wrong_password_is_named_but_not_shown_and_loses_nothing(servers, tmp_path):
    kafka, neo4j = servers
    wrong = {"WAKELINE_NEO4J__PASSWORD": secrets.token_hex(8), "WAKELINE_LOG__FORMAT": "json"}
    with running_workers(tmp_path, kafka.bootstrap_servers, neo4j.settings, ["stream"]) as workers:
        publish(workers, done("load", 0, (), "t"))
        (refused,) = workers.add("graph-sink", env=wrong)
        line, *_ = workers.until_logged("refused the user or password", "graph-sink")
        workers.remove(refused)
        assert "neo4j.password" in json.loads(line)["message"]
        assert not workers.logged(wrong["WAKELINE_NEO4J__PASSWORD"], "*")
        workers.add("graph-sink")
        workers.run("wait")
        assert jobs(workers) == ["load"]


def test_a_record_that_neo4j_refuses_is_set_aside_alone_and_can_be_replayed(servers, tmp_path):
    kafka, neo4j = servers
    with (
        running_workers(tmp_path, kafka.bootstrap_servers, neo4j.settings, ["stream"]) as workers,
        closing(Database(neo4j.settings)) as database,
    ):
        for batch in ({"first": "same"}, {"guilty": "same", "neighbour": "other"}, {"last": "third"}):
            facets = {job: {"documentation": {"description": text}} for job, text in batch.items()}
            publish(workers, *(done(job, 0, "source", job, facets=facets[job]) for job in batch))
            barrier.drain(workers.admin, [barrier.NORMALISE], 60)
        described = "MATCH (j:Job) WHERE j.description IS NOT NULL RETURN j.name AS name ORDER BY name"
        database.write(lambda tx: tx.value("CREATE CONSTRAINT theirs FOR (j:Job) REQUIRE j.description IS UNIQUE"))
        try:
            workers.add("graph-sink")
            workers.run("wait")
        finally:
            database.write(lambda tx: tx.value("DROP CONSTRAINT theirs"))
        assert [row["name"] for row in workers.query(described)] == ["first", "last", "neighbour"]
        assert len(workers.json("downstream", "source")["datasets"]) == 4
        (letter,) = workers.json("dlq", "list")
        assert letter["reason"].startswith("Neo4j refused it")
        workers.run("dlq", "replay", "--wait")
        assert [row["name"] for row in workers.query(described)] == ["first", "guilty", "last", "neighbour"]


def test_what_does_not_fit_in_neo4js_memory_is_written_in_parts_or_set_aside(kafka, tmp_path):
    def wide(name, count):
        return done(name, 0, (), [table(name, ", ".join(f"c{n} int" for n in range(count)))])

    with LocalNeo4j(tmp_path) as neo4j:
        with (neo4j.program.folder / "conf/neo4j.conf").open("a") as conf:
            conf.write("db.memory.transaction.max=8m\n")
        neo4j.restart()
        with Lab(neo4j.settings) as lab:
            Admin(kafka).ensure_topics()
            (facts,) = lab.stream.feed(wide("huge", 19_000), *(wide(f"t{n}", 500) for n in range(20)))
            record = KafkaRecord(kafka.named(topics.FACTS), 0, 0, None, FACTS.encode(facts))
            assert list(GraphSink(kafka, lab.writer).deliver([record])) == [record]
            assert lab.rows("RETURN COUNT { (:Column) }, COUNT { (:Run) }") == [(10_000, 21)]
            (letter,) = DeadLetters(Admin(kafka)).read()
            assert "db.memory.transaction.max" in letter.content.reason
            assert [dataset.name for dataset in FACTS.decode(letter.content.original).datasets] == ["huge"]
        neo4j.stop(patience=0)


def test_input_that_expired_unread_is_reported_at_start_and_while_running(servers, tmp_path):
    kafka, neo4j = servers
    with running_workers(tmp_path, kafka.bootstrap_servers, neo4j.settings, ["stream", "graph-sink"]) as workers:
        drain = partial(barrier.drain, workers.admin, [barrier.NORMALISE], 120)
        publish(workers, done("a", 0))
        workers.run("wait")

        workers.remove(*workers.of("stream"))
        publish(workers, *(done("lost", minute) for minute in range(3)))
        expire(workers.kafka, topics.EVENTS)
        assert any("3 records" in finding["detail"] for finding in workers.json("doctor", status=1))
        workers.add("stream")
        publish(workers, done("b", 0))
        workers.run("wait")
        assert ["LOST: 3 records" in line for line in workers.logged("LOST", "stream")] == [True]

        # A fetch that was under way at the freeze may still bring the first of these, but none can bring the second.
        workers.signal(signal.SIGSTOP, *workers.of("graph-sink"))
        for minute in range(3):
            publish(workers, done("lost", 10 + minute))
            drain()
        expire(workers.kafka, topics.FACTS)
        workers.signal(signal.SIGSTOP, *workers.of("stream"))
        for minute in range(3):
            publish(workers, done("lost", 20 + minute))
        expire(workers.kafka, topics.EVENTS)
        workers.signal(signal.SIGCONT, *workers.of("stream", "graph-sink"))
        publish(workers, done("c", 0))
        workers.run("wait")
        assert len(workers.logged("LOST", "stream")) == 2
        assert len(workers.logged("LOST", "graph-sink")) == 1
        assert {"a", "b", "c"} <= set(jobs(workers))


def test_a_restored_graph_catches_up_from_kafka_and_pages_nobody_again(servers, tmp_path):
    kafka, neo4j = servers
    data = neo4j.program.folder / "data"
    with Receiver() as receiver:
        env = {
            "WAKELINE_ALERTS__WEBHOOK_URL": receiver.url + "/hook",
            "WAKELINE_ALERTS__SLACK_URL": receiver.url + "/chat",
        }
        with running_workers(tmp_path, kafka.bootstrap_servers, neo4j.settings, env=env) as workers:
            workers.send(done("load", 0, (), [table("t", "id int, fax text")]), done("other", 0, (), "elsewhere"))
            neo4j.stop()
            backup = shutil.copytree(data, tmp_path / "backup")
            neo4j.restart()
            workers.send(done("report", 1, "t", "out"), done("load", 2, (), [table("t", "id int")]))
            workers.send(event("FAIL", "failing", "other", 3, (), "elsewhere"))  # the monitors will find this again
            workers.run("incidents", "ack", workers.json("incidents")[0]["id"])
            graph, alerts, incidents = workers.run("export").stdout, workers.json("alerts"), workers.json("incidents")

            workers.remove(*workers.of("graph-sink", "alert-sink"))
            neo4j.stop(patience=0)
            shutil.rmtree(data)
            shutil.copytree(backup, data)
            neo4j.restart()
            workers.add("graph-sink", "alert-sink")
            wait_until(lambda: workers.run("export").stdout == graph, "the graph to catch up", 120)
            wait_until(lambda: len(workers.json("alerts")) >= len(alerts), "the alerts to be stored again", 120)
            assert workers.json("alerts") == alerts
            workers.run("wait")
            wait_until(lambda: workers.json("incidents") == incidents, "the incident to be acknowledged again", 120)
            assert len(receiver.taken("/hook")) == len(receiver.taken("/chat")) == len(alerts) == 2
