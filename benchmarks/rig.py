"""What the pipeline's benchmarks share: a workload, servers as `wakeline up` sets them, and roles whose CPU is read."""

import json
import pickle
import secrets
import shutil
import subprocess
import sys
import tempfile
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path

import msgspec
import psutil
from confluent_kafka import Producer

from tests.servers import LocalKafka, LocalNeo4j
from tests.support import cli_environ, kafka_environ, neo4j_environ, wait_until
from wakeline.common import barrier, topics
from wakeline.common.admin import Admin
from wakeline.common.kafka import KafkaSettings
from wakeline.common.ready import READY_FILE
from wakeline.producers.keys import message_key
from wakeline.queries.store.database import Database
from wakeline.schemas.commits import COMMIT, Commit
from wakeline.settings.local import LocalSettings


def workload(folder, name, **options):
    """Write a workload. Returns its file of events, and the graph and alerts that they should give."""
    events, truth = folder / f"{name}.jsonl", folder / f"{name}.truth"
    flags = [f"--{option}={value}" for option, value in options.items()]
    script = Path(__file__).with_name("workload.py")
    subprocess.run(
        [sys.executable, script, events, "--truth", truth, "--name", name, *flags], check=True, capture_output=True
    )
    return events, json.loads(truth.read_text())


def cpu_of(processes, before=None):
    """The CPU seconds of each process with its children, since the reading `before` if one is given."""
    used = {name: sum(sum(p.cpu_times()[:4]) for p in [it, *it.children(True)]) for name, it in processes.items()}
    return {name: seconds - (before[name] if before else 0) for name, seconds in used.items()}


def load(bootstrap_servers, topic, lines, frozen=(), commits_topic=None):
    """Put the events on a topic, and any Delta commits among them on another.

    The `frozen` processes are suspended meanwhile, so that they have already started and joined their groups when they
    find it full.
    """
    producer = Producer({"bootstrap.servers": bootstrap_servers, "compression.type": "lz4", "linger.ms": 50})
    with tempfile.TemporaryFile() as keyed, ExitStack() as stack:
        for line in lines:
            if "commit" in (item := json.loads(line)):
                commit = msgspec.convert(item["commit"], Commit)
                pickle.dump((commits_topic, COMMIT.encode(commit), commit.name), keyed)
            else:
                pickle.dump((topic, line.rstrip(), message_key(item)), keyed)
        end = keyed.tell()
        keyed.seek(0)
        for process in frozen:
            process.suspend()
            stack.callback(process.resume)
        while keyed.tell() < end:
            producer.produce(*pickle.load(keyed))
            if len(producer) >= 20_000:
                producer.flush()
        producer.flush()


class Rig:
    def __init__(self, folder, kafka, neo4j):
        self.folder, self.bootstrap_servers, self.neo4j = folder, kafka.bootstrap_servers, neo4j.settings
        self.servers = {
            name: psutil.Process(int((folder / f"run/{name}.pid").read_text())) for name in ("kafka", "neo4j")
        }
        self.new_topics()

    def new_topics(self):
        shutil.rmtree(self.folder / "cache", ignore_errors=True)  # or a first load would parse no SQL
        self.kafka = KafkaSettings(bootstrap_servers=self.bootstrap_servers, prefix=secrets.token_hex(3) + ".")
        self.admin = Admin(self.kafka)
        self.admin.ensure_topics()

    def load(self, lines, frozen=()):
        load(self.bootstrap_servers, self.kafka.named(topics.EVENTS), lines, frozen, self.kafka.named(topics.COMMITS))

    def drain(self):
        barrier.drain(self.admin, barrier.PIPELINE, timeout=3600, stall_timeout=120)
        with closing(Database(self.neo4j)) as database:
            waiting = partial(database.read, lambda tx: tx.value("RETURN EXISTS { (:Outbox) }"))
            wait_until(lambda: not waiting(), "the monitors to take all the runs", 3600)

    @contextmanager
    def roles(self, python=sys.executable, **variables):
        """Start the roles of the wakeline that `python` imports, and yield their processes once all are ready."""
        env = kafka_environ(self.kafka) | neo4j_environ(self.neo4j) | {"WAKELINE_HOME": self.folder} | variables
        running = {}
        with ExitStack() as stack:
            for role in ("graph-sink", "alert-sink", "stream"):
                ready = self.folder / f"{role}.ready"
                ready.unlink(missing_ok=True)
                own = {READY_FILE: ready, "WAKELINE_LOG__LEVEL": "WARNING"}
                running[role] = psutil.Popen([python, "-m", "wakeline", "run", role], env=cli_environ(env | own))
                stack.callback(running[role].wait)
                stack.callback(running[role].terminate)
                wait_until(ready.exists, f"{role} to be ready", 120)
            yield running


@contextmanager
def rig(fsync=False):
    """Without `fsync`, Kafka leaves flushing to the operating system, as a cluster does."""
    with tempfile.TemporaryDirectory() as name, ExitStack() as stack:
        folder = Path(name)
        servers = [
            stack.enter_context(kind(folder, settings=LocalSettings(kafka_fsync=fsync)))
            for kind in (LocalKafka, LocalNeo4j)
        ]
        for server in servers:
            stack.callback(server.stop, patience=0)
        yield Rig(folder, *servers)
