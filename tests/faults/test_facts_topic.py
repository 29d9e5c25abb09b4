"""The facts topic loses its records, or is replaced by another of the same name."""

import pytest
from confluent_kafka.admin import AdminClient

from tests.events import done
from tests.faults.test_outages import jobs, publish
from tests.pipeline import expire
from tests.support import wait_until
from tests.workers import running_workers
from wakeline.common import barrier, topics
from wakeline.common.admin import Admin

pytestmark = pytest.mark.slow


def send_each(workers, *names):
    """Each event becomes a facts record of its own."""
    for name in names:
        publish(workers, done(name, 0))
        barrier.drain(workers.admin, [barrier.NORMALISE], 120)


def graph_of(workers):
    barrier.drain(workers.admin, [barrier.GRAPH], 120)
    return jobs(workers)


def test_events_whose_facts_expired_unread_count_when_they_are_sent_again(kafka, neo4j_server, tmp_path):
    with running_workers(tmp_path, kafka, neo4j_server, ["stream"]) as workers:
        send_each(workers, "a", "b")
        expire(kafka, topics.FACTS)
        workers.add("graph-sink")
        workers.until_ready()
        assert graph_of(workers) == []
        send_each(workers, "a", "b", "a")
        assert (graph_of(workers), workers.json("status")["duplicates"]) == (["a", "b"], 1)


@pytest.mark.parametrize("later", ["c", "cde"], ids=["shorter", "longer"])
def test_offsets_of_an_earlier_topic_skip_nothing_on_a_new_one(kafka, neo4j_server, tmp_path, later):
    with running_workers(tmp_path, kafka, neo4j_server, ["stream"]) as workers:
        send_each(workers, "a", "b")
        workers.run("rebuild", "--yes")
        workers.remove(*workers.of("stream"))
        client = AdminClient(kafka.client_config())
        client.delete_topics([kafka.named(topics.FACTS)])[kafka.named(topics.FACTS)].result()
        wait_until(lambda: not Admin(kafka).partitions(topics.FACTS), "the topic to go")
        workers.add("stream")
        send_each(workers, *later)
        workers.add("graph-sink")
        workers.until_ready()
        assert graph_of(workers) == ["a", "b", *later]
        assert "no longer hold will be kept" in workers.run("rebuild", status=2).stderr
