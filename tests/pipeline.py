"""The whole pipeline, started as a user starts it, on the tests' shared servers."""

import json
import secrets
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from confluent_kafka import TopicPartition
from confluent_kafka.admin import AdminClient
from neo4j import WRITE_ACCESS

from tests.support import kafka_environ, neo4j_environ, run_cli
from wakeline.common.admin import Admin
from wakeline.common.kafka import KafkaSettings
from wakeline.queries.store.database import Database


def wipe(neo4j):
    with closing(Database(neo4j)) as database:
        database._format_checked = True
        with database.session(WRITE_ACCESS) as session:
            session.run("MATCH (:Run)-[e]->() CALL (e) { DELETE e } IN TRANSACTIONS OF 20000 ROWS").consume()
            session.run("MATCH (n) CALL (n) { DETACH DELETE n } IN TRANSACTIONS OF 5000 ROWS").consume()


def expire(kafka, topic):
    """Do now what retention would."""
    client = AdminClient(kafka.client_config())
    ends = [TopicPartition(*place, end) for place, end in Admin(kafka).ends([topic]).items()]
    for future in client.delete_records(ends).values():
        future.result()


@dataclass
class Pipeline:
    home: Path
    kafka: KafkaSettings
    env: dict

    def run(self, *args, status=0, **options):
        done = run_cli(*args, env=self.env, **options)
        assert done.returncode == status, f"{done.stderr}\n{self.logs()}"
        return done

    def json(self, *args, status=0):
        return json.loads(self.run(*args, "--format", "json", status=status).stdout)

    def query(self, cypher, **parameters):
        return self.json("query", cypher, *(f"--param={key}={json.dumps(value)}" for key, value in parameters.items()))

    def send(self, *events):
        """Send files, or events as dicts, and wait for them."""
        files = [event for event in events if not isinstance(event, dict)]
        self.run("send", *(files or ["-"]), "--wait", input="" if files else "\n".join(map(json.dumps, events)))

    def pid(self, role):
        return next((p["pid"] for p in self.json("status")["processes"] if p["role"] == role), None)

    def logs(self):
        return "\n".join(f"== {log.name}\n{log.read_text()[-3000:]}" for log in sorted(self.home.glob("logs/*.log")))


@contextmanager
def running_pipeline(home, kafka_server, neo4j_server, env=None, settings=""):
    """Empties the graph first. `kafka_server` is an address, or KafkaSettings; `settings` is wakeline.toml's text."""
    kafka = kafka_server
    if isinstance(kafka, str):
        kafka = KafkaSettings(bootstrap_servers=kafka, prefix=f"test-{secrets.token_hex(4)}.", partitions=2)
    wipe(neo4j_server)
    home.mkdir(parents=True, exist_ok=True)
    (home / "wakeline.toml").write_text(settings)
    own = {"WAKELINE_HOME": home, "WAKELINE_KAFKA__PARTITIONS": kafka.partitions}
    pipeline = Pipeline(home, kafka, kafka_environ(kafka) | neo4j_environ(neo4j_server) | own | (env or {}))
    try:
        pipeline.run("up", "--detach")
        yield pipeline
    finally:
        pipeline.run("down")
