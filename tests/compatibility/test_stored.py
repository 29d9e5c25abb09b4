"""What a release stored opens whole in every later one, and the pipeline goes on from it."""

import hashlib
import io
import json
from base64 import b64decode
from contextlib import closing
from datetime import datetime

import fastavro
import msgspec
import neo4j
import pytest
from confluent_kafka import Consumer, Producer, TopicPartition

from scripts.capture_release import SECRET
from tests.compatibility.format_1 import as_stored, facts_in_format_1, reopened
from tests.compatibility.releases import each_release, export_losses, load, losses
from tests.pipeline import wipe
from tests.support import wait_until
from tests.workers import ROLES, running_workers
from wakeline.common import topics
from wakeline.common.reading import read_between
from wakeline.installation import Installation
from wakeline.producers.commit_request import CommitRequest
from wakeline.queries.graph import Graph
from wakeline.queries.store.database import Database
from wakeline.schemas.codec import versions
from wakeline.schemas.commits import COMMIT
from wakeline.schemas.dead_letters import DEAD_LETTER
from wakeline.schemas.facts_codec import FACTS
from wakeline.schemas.observations import DRIFT_STATE, MONITOR_REQUEST, OBSERVATIONS, PENDING_ALERT, PackedObservations
from wakeline.sinks.graph.writer import GraphWriter
from wakeline.stream_app.settings import Rules

pytestmark = each_release

CODECS = {
    topics.COMMITS: ("commit", COMMIT),
    topics.FACTS: ("facts", FACTS),
    topics.SCHEMAS: ("observations", OBSERVATIONS),
    topics.CHANGES: ("notice", PENDING_ALERT),
    topics.DEAD_LETTERS: ("dead_letter", DEAD_LETTER),
}


@pytest.fixture
def stored(release):
    return load(release, "stored.json.gz")


def values(stored, topic):
    found = [b64decode(value) for _, _, value in stored["topics"][topic]["records"] if value]
    assert found
    return found


def restore_files(files, home, replacements=()):
    for name, text in files.items():
        for old, new in {"{home}": str(home), **dict(replacements)}.items():
            text = text.replace(old, new)
        if name.startswith("delta/"):  # a cursor's file is named after its table's location, which is now in this home
            identity = msgspec.json.encode([json.loads(text)["location"], ["s3://lake", "contacts"]])
            name = f"delta/{hashlib.sha256(identity).hexdigest()[:32]}.json"
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(text)
    for spool in home.glob("spool/*"):
        (spool / "tmp").mkdir(exist_ok=True)


def restore_graph(stored, settings, prefix):
    def untagged(value):
        if isinstance(value, dict):
            return b64decode(value["bytes"]) if "bytes" in value else datetime.fromisoformat(value["datetime"])
        return value.replace(stored["prefix"], prefix) if isinstance(value, str) else value

    def restore(tx):
        def run(statement, properties, **parameters):
            return tx.run(
                statement, p={key: untagged(value) for key, value in properties.items()}, **parameters
            ).value()

        ids = [run(f"CREATE (n:{':'.join(labels)} $p) RETURN elementId(n)", p)[0] for labels, p in graph["nodes"]]
        ends = "MATCH (a), (b) WHERE elementId(a) = $a AND elementId(b) = $b"
        for start, kind, end, properties in graph["edges"]:
            run(f"{ends} CREATE (a)-[:{kind} $p]->(b)", properties, a=ids[start], b=ids[end])

    graph = stored["graph"]
    wipe(settings)
    with (
        neo4j.GraphDatabase.driver(settings.uri, auth=(settings.user, settings.password)) as driver,
        driver.session(database=settings.database) as session,
    ):
        session.execute_write(restore)


def restore_topics(stored, kafka):
    producer = Producer(kafka.client_config())
    for topic, saved in stored["topics"].items():
        for partition, key, value in saved["records"]:
            producer.produce(kafka.named(topic), value and b64decode(value), key and b64decode(key), partition)
        assert producer.flush(60) == 0
        for group, offsets in saved["offsets"].items():
            with closing(Consumer(kafka.client_config() | {"group.id": kafka.named(group)})) as consumer:
                places = [TopicPartition(kafka.named(topic), *place) for place in enumerate(offsets)]
                consumer.commit(offsets=places, asynchronous=False)


def by_id(alerts):
    return {alert["id"]: alert for alert in alerts}


@pytest.mark.parametrize("topic", CODECS)
def test_avro_records_open_whole(stored, topic):
    def fields(value, schema):
        found = fastavro.schemaless_reader(io.BytesIO(value[10:]), schema)
        if topic == topics.FACTS and "format" in (field["name"] for field in released["fields"]):
            found["states"] = msgspec.msgpack.decode(found["states"])
            del found["format"]
            for part in ("templates", "repeats"):  # the sink reads these: see tests/sinks/graph/test_reader.py
                found["states"].pop(part, None)
        elif topic == topics.FACTS:
            packed = found["states"] = msgspec.msgpack.decode(found["states"])
            if "format" in found:
                kinds = (packed.get(kind, ()) for kind in ("runs", "jobs", "datasets"))
                found["states"] = [list(map(facts_in_format_1, records)) for records in kinds]
                found["definitions"] = packed.get("definitions", [])
        elif "packed" in found:
            batch = OBSERVATIONS.decode(value)  # MessagePack leaves out the defaults, and Avro has them
            unpacked = OBSERVATIONS.avro.encode(PackedObservations(batch.datasets))
            found = fastavro.schemaless_reader(io.BytesIO(unpacked[10:]), schema)
        return found

    (name, codec), released = CODECS[topic], stored["topics"][topic]["schema"]
    newest = versions(name)[-1]
    for value in (value for value in values(stored, topic) if not MONITOR_REQUEST.wrote(value)):
        assert not losses(fields(codec.encode(codec.decode(value)), newest), fields(value, released), topic)


def test_drift_states_open_whole(stored):
    for value in values(stored, topics.DRIFT_STATE):
        rewritten = DRIFT_STATE.encode(DRIFT_STATE.decode(value))
        assert not losses(msgspec.msgpack.decode(rewritten[1:]), msgspec.msgpack.decode(value[1:]), "drift state")


def test_node_states_open_whole(stored):
    nodes = (p for labels, p in stored["graph"]["nodes"] if "_state" in p and labels[0] not in ("Monitor", "Incident"))
    states = {p["id"]: b64decode(p["_state"]["bytes"]) for p in nodes}
    assert states
    for node, state in states.items():
        assert not losses(reopened(node, state), as_stored(node, state), node)


def test_the_files_of_a_home_open_whole(stored, tmp_path):
    restore_files(stored["files"], tmp_path)
    installation = Installation.open(tmp_path)
    written = msgspec.to_builtins(msgspec.toml.decode((tmp_path / "wakeline.toml").read_text()))
    assert not losses(msgspec.to_builtins(installation.settings), written, "wakeline.toml")

    local = json.loads(stored["files"]["local.json"])
    addresses = installation.kafka.bootstrap_servers, installation.neo4j.uri, installation.http_url
    assert [int(address.rpartition(":")[2]) for address in addresses] == [
        local["ports"][name] for name in ("kafka", "neo4j", "http")
    ]
    assert installation.neo4j.password == local["neo4j_password"]

    (request,) = (file.read_bytes().partition(b"\n")[2] for file in tmp_path.glob("spool/*/requests/*"))
    assert not losses(json.loads(CommitRequest.decode(request).encode()), json.loads(request), "request")


def test_the_graph_opens_whole(stored, neo4j_server, tmp_path):
    restore_files(stored["files"], tmp_path)
    restore_graph(stored, neo4j_server, stored["prefix"])
    with closing(Database(neo4j_server)) as database:
        GraphWriter(database, Installation.open(tmp_path).settings.graph, Rules()).prepare()
        graph = Graph(database)
        assert not export_losses(graph.export(), stored["before"]["export"])
        assert not losses(by_id(msgspec.to_builtins(graph.alerts())), by_id(stored["before"]["alerts"]), "alerts")


@pytest.mark.slow
def test_an_installation_with_unread_records_at_every_stage_goes_on(stored, kafka, neo4j_server, tmp_path):
    def added_to(topic):
        records = read_between(kafka, restored, workers.admin.ends([topic]))
        return [record.value for record in records]

    with running_workers(tmp_path, kafka, neo4j_server, roles=()) as workers:
        workers.admin.ensure_topics()
        restore_files(stored["files"], tmp_path, {"{kafka}": kafka.bootstrap_servers, stored["prefix"]: kafka.prefix})
        restore_graph(stored, neo4j_server, kafka.prefix)
        restore_topics(stored, kafka)
        restored = workers.admin.ends(stored["topics"])
        workers.add(*ROLES, "delta-watch")
        workers.run("relay", "--drain", 60)
        workers.until_ready()
        restore_files(stored["next"]["files"], tmp_path / "next")
        for name in stored["next"]["files"]:  # moved into place, so that the watcher never reads half a file
            (tmp_path / "next" / name).rename(tmp_path / name)
        wait_until(lambda: added_to(topics.COMMITS), "the watcher to publish")
        workers.send(*stored["next"]["events"])

        before, after, export = stored["before"], stored["after"], workers.run("export").stdout
        assert not export_losses(export.splitlines(), after["export"])
        assert SECRET not in export + str(workers.json("alerts"))
        assert before["duplicates"] <= workers.json("status")["duplicates"] <= after["duplicates"]
        assert [letter["reason"] for letter in workers.json("dlq", "list")] == stored["dead_letters"]
        assert not list(tmp_path.glob("spool/*/rejected/*"))
        assert [COMMIT.decode(value).version for value in added_to(topics.COMMITS)] == [2]

        # A later release may add kinds of alert, and judge a change's severity and impact better.
        kinds = {alert["kind"] for alert in after["alerts"]}
        fields = "id", "kind", "dataset", "at", "changes", "muted"
        expected = by_id({field: alert[field] for field in fields} for alert in after["alerts"])
        published = [alert["id"] for alert in map(json.loads, added_to(topics.ALERTS)) if alert["kind"] in kinds]
        assert sorted(published) == sorted(expected.keys() - by_id(before["alerts"]).keys())
        assert not losses(by_id(workers.json("alerts")), expected | by_id(before["alerts"]), "alerts")
