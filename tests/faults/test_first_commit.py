"""A stream worker that loses fetches, is killed or is rebalanced before its group has committed anything.

WAKELINE_TEST_KILLS=50 makes it longer, and WAKELINE_TEST_FAULT_SEED gives other moments.
"""

import json
import os
import random
import signal
import sys
import threading
import time
from contextlib import ExitStack

import pytest

from tests.events import Record, commit, done, table
from tests.servers import Process
from tests.support import cli_environ, kafka_environ, wait_until
from wakeline.common import barrier, topics
from wakeline.common.admin import Admin
from wakeline.common.producer import ConfirmedProducer
from wakeline.common.reading import read_between
from wakeline.local import pidfile
from wakeline.local.child import Program
from wakeline.schemas.commits import COMMIT
from wakeline.schemas.facts_codec import FACTS
from wakeline.schemas.observations import PENDING_ALERT
from wakeline.stream_app.normalise import Normaliser
from wakeline.stream_app.settings import Rules

KILLS = int(os.environ.get("WAKELINE_TEST_KILLS", "2"))
SEED = int(os.environ.get("WAKELINE_TEST_FAULT_SEED", "1"))
COUNT = 300

pytestmark = pytest.mark.slow

# The real role with small fetches. Like Faust around a rebalance, it discards some, and seeks after every other one.
WORKER = """
import collections, os
from wakeline.cli import main
from wakeline.stream_app.runtime import app, consumer
app.BATCH_RECORDS = 100
getmany, fetches = consumer.BatchConsumer._getmany, collections.Counter()
async def discarding(self, *args, **kwargs):
    messages = await getmany(self, *args, **kwargs)
    for tp in [tp for tp in messages if not self._is_changelog_tp(tp)]:
        fetches[tp.topic] += 1
        if str(fetches[tp.topic]) in os.environ["DISCARD"].split():
            del messages[tp]
            print("discarded a fetch of", tp.topic, flush=True)
            if fetches[tp.topic] % 2:
                await self.perform_seek()
    return messages
consumer.BatchConsumer._getmany = discarding
async def refused(self, offsets):
    return False
if os.environ["COMMITS"] == "False":
    consumer.BatchConsumer._commit = refused
main()
"""


@pytest.fixture
def admin(kafka):
    """Each of the three input topics has history, in which every record has an outcome of its own."""
    admin, producer = Admin(kafka), ConfirmedProducer(kafka)
    admin.ensure_topics()
    normaliser = Normaliser(Rules(), kafka.max_message_bytes, admin.partitions(topics.SCHEMAS))
    for number in range(COUNT):
        producer.send(topics.EVENTS, json.dumps(done(f"job{number}", 0)).encode(), partition=number % 2)
        producer.send(topics.COMMITS, COMMIT.encode(commit("/lake/t", number, number)), partition=number % 2)
        for minute, columns in enumerate(["id int, fax text", "id int"]):
            load = Record.of(done("load", minute, (), [table(f"t{number}", columns)]))
            for topic, value, partition in normaliser.events([load]).outputs:
                if topic == topics.SCHEMAS:
                    producer.send(topic, value, partition=partition)
    producer.flush()
    return admin


def worker(kafka, home, name, discard=(), commits=True):
    env = cli_environ(kafka_environ(kafka) | {"DISCARD": " ".join(map(str, discard)), "COMMITS": commits})
    return Process(Program(name, [sys.executable, "-c", WORKER, "run", "stream"], env), home)


def assert_nothing_is_lost(admin):
    def read(topic):
        return [record.value for record in read_between(admin.kafka, admin.starts([topic]), admin.ends([topic]))]

    barrier.drain(admin, [barrier.NORMALISE, barrier.DRIFT], 180)
    facts = list(map(FACTS.decode, read(topics.FACTS)))
    assert {job.name for some in facts for job in some.jobs} == {f"job{number}" for number in range(COUNT)}
    assert len({each.id for some in facts for each in some.commits}) == COUNT
    alerts = map(PENDING_ALERT.decode, read(topics.CHANGES))
    assert {alert.name for alert in alerts if alert.changes} == {f"t{number}" for number in range(COUNT)}


@pytest.mark.parametrize("discard", [(1, 2), range(1, 9)], ids=["some", "up to the last"])
def test_discarded_fetches_are_read_again(admin, kafka, tmp_path, discard):
    with worker(kafka, tmp_path, "stream", discard):
        assert_nothing_is_lost(admin)
    log = (tmp_path / "logs/stream.log").read_text()
    for topic in topics.EVENTS, topics.COMMITS, topics.SCHEMAS:
        assert f"discarded a fetch of {kafka.named(topic)}" in log


@pytest.mark.parametrize("number", range(KILLS))
def test_a_kill_and_a_rebalance_lose_nothing(admin, kafka, tmp_path, number):
    """The victim's commits are refused, so any moment is before its first. Its rival may be at any stage."""
    chance = random.Random(f"{SEED} {number}")
    victim, rival = worker(kafka, tmp_path, "victim", commits=False), worker(kafka, tmp_path, "rival")
    with ExitStack() as stack:
        for child in victim, rival:
            stack.callback(child.stop, patience=0)
        victim.start()
        rival_starts = threading.Timer(chance.uniform(0, 3), rival.start)
        stack.callback(rival_starts.join)
        rival_starts.start()
        wait_until(lambda: admin.active_groups(topics.STREAM_GROUP), "a worker to join", 120)
        time.sleep(chance.uniform(0, 3))  # the random moment
        os.kill(pidfile.holder(victim.pidfile), signal.SIGTERM if number % 2 else signal.SIGKILL)
        assert_nothing_is_lost(admin)
