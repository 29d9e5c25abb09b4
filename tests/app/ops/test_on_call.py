"""`doctor`, `dlq` and the metrics ports, on one running pipeline."""

import json
import os
import signal
from datetime import datetime, timezone

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.events import at, commit, done, event, table
from tests.pipeline import running_pipeline
from tests.receiver import Receiver
from tests.sinks.graph.test_sql import seen
from tests.support import run_cli, wait_until
from wakeline.common import topics
from wakeline.common.producer import ConfirmedProducer
from wakeline.installation import ROLES
from wakeline.local_state import bind_error, free_port
from wakeline.schemas.commits import COMMIT

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def receiver():
    with Receiver() as receiver:
        yield receiver


@pytest.fixture(scope="module")
def pipeline(tmp_path_factory, kafka_server, neo4j_server, receiver):
    port = next(p for p in iter(free_port, 0) if not any(bind_error(p + n) for n in range(len(ROLES))))
    routes = [{"name": name, "kind": "webhook", "url": f"{receiver.url}/{name}"} for name in ("picky", "easy")]
    env = {"WAKELINE_METRICS__PORT": port, "WAKELINE_LOG__FORMAT": "json"}
    env |= {"WAKELINE_ALERTS__ROUTES": json.dumps(routes), "WAKELINE_ALERTS__MAX_AGE": 0}
    with running_pipeline(tmp_path_factory.mktemp("home"), kafka_server, neo4j_server, env) as pipeline:
        yield pipeline


def produce(pipeline, topic, *values):
    producer = ConfirmedProducer(pipeline.kafka)
    for value in values:
        producer.send(topic, value, b"key")
    producer.flush()


def get(pipeline, role, path):
    port = pipeline.env["WAKELINE_METRICS__PORT"] + list(ROLES).index(role)
    return httpx.get(f"http://127.0.0.1:{port}{path}", trust_env=False, timeout=60)


def metrics(pipeline, role):
    families = text_string_to_metric_families(get(pipeline, role, "/metrics").text)
    return {(sample.name, *sample.labels.values()): sample.value for family in families for sample in family.samples}


def test_each_role_reports_its_health_and_its_work(pipeline):
    first = done("load", 0, (), [table("measured", "id int, fax text")])
    pipeline.send(first, first, done("load", 1, (), [table("measured", "id int")]))
    for role in "stream", "graph-sink", "alert-sink":
        assert [get(pipeline, role, path).status_code for path in ("/health", "/ready", "/")] == [200, 200, 404]
    stream, graph, alerts = (metrics(pipeline, role) for role in ("stream", "graph-sink", "alert-sink"))
    assert stream["wakeline_records_total", "events"] >= 3
    assert stream[("wakeline_duplicates_total",)] == 1
    assert stream["wakeline_lag", "graph-sink"] == 0
    assert graph[("wakeline_delay_seconds_count",)] > 0
    assert graph["wakeline_last_sent_timestamp_seconds", "scheduler"] > 0
    assert alerts["wakeline_deliveries_total", "sent", "easy"] >= 1
    lines = [json.loads(line) for line in (pipeline.home / "logs/alert-sink.log").read_text().splitlines()]
    assert any("fax removed" in line["message"] for line in lines)


def test_a_bad_event_is_listed_shown_replayed_and_discarded(pipeline):
    garbage = b"\xff\x1b[2J not JSON"
    produce(pipeline, topics.EVENTS, garbage)
    pipeline.run("wait")
    (letter,) = pipeline.json("dlq", "list")
    assert letter["topic"] == pipeline.kafka.named(topics.EVENTS)
    assert "\\xff\\x1b[2J not JSON" in pipeline.run("dlq", "show", letter["id"]).stdout
    assert "no dead letter 99" in pipeline.run("dlq", "show", "99", status=2).stderr
    assert "1 waiting" in pipeline.run("doctor", status=1).stdout

    pipeline.run("dlq", "replay", "--wait", status=1)
    (again,) = pipeline.json("dlq", "list")
    assert (again["reason"], again["offset"]) == (letter["reason"], letter["offset"] + 1)
    pipeline.run("dlq", "discard")
    assert pipeline.json("status")["dead_letters"] == 0
    assert pipeline.json("dlq", "list", "--all")[-2:] == [letter, again]


def test_an_alert_that_one_route_refused_is_replayed_to_that_route_alone(pipeline, receiver):
    receiver.requests.clear()
    receiver.answers["/picky"] = lambda: (400, {})
    pipeline.send(done("route", 0, (), [table("routed", "id int, fax text")]))
    pipeline.run("send", "-", "--wait", input=json.dumps(done("route", 1, (), [table("routed", "id int")])), status=1)
    (letter,) = pipeline.json("dlq", "list")
    assert letter["route"] == "picky"

    receiver.answers["/picky"] = lambda: (503, {})
    assert "HTTP 503" in pipeline.run("dlq", "replay", status=3).stderr
    del receiver.answers["/picky"]
    pipeline.run("dlq", "replay", "--wait")
    (alert,) = receiver.taken("/easy")
    assert receiver.taken("/picky") == [alert]
    assert json.loads(pipeline.run("dlq", "show", letter["id"], "--raw").stdout) == alert


def test_wait_covers_a_torn_write(pipeline, receiver):
    both = [table(name, namespace="file") for name in ("/flights", "/airports")]
    pipeline.send(
        *(event("START", run, "tear", at, (), both) for run, at in (("good", 0), ("bad", 10))),
        event("COMPLETE", "good", "tear", 5),
        event("FAIL", "bad", "tear", 15),
    )
    commits = commit("/flights", 0, 1), commit("/airports", 0, 2), commit("/flights", 1, 11)
    produce(pipeline, topics.COMMITS, *map(COMMIT.encode, commits))
    pipeline.run("wait")
    assert receiver.taken("/easy")[-1]["rule"] == "torn_write"


def test_the_doctor_finds_a_stuck_role(pipeline):
    pid = pipeline.pid("graph-sink")
    os.kill(pid, signal.SIGSTOP)
    try:
        produce(pipeline, topics.EVENTS, json.dumps(done("stuck", 0)).encode())
        wait_until(lambda: metrics(pipeline, "stream")["wakeline_lag", "graph-sink"], "lag")
        findings = pipeline.json("doctor", "--patience", 1, status=1)
    finally:
        os.kill(pid, signal.SIGCONT)
    assert "graph-sink" in [finding["check"] for finding in findings if finding["status"] == "problem"]
    pipeline.run("wait")


def test_the_doctors_alias_mends_broken_lineage_without_a_rebuild(pipeline):
    elsewhere = table("shop.orders", namespace="postgres://db.internal:5432")
    pipeline.send(done("fill", 0, "source", "shop.orders"), done("sum", 1, [elsewhere], "revenue"))
    findings = {finding["check"]: finding for finding in pipeline.json("doctor")}
    assert findings["names"]["setting"] in pipeline.run("doctor").stdout
    (pipeline.home / "wakeline.toml").write_text(findings["names"]["setting"])
    os.kill(pipeline.pid("graph-sink"), signal.SIGTERM)
    wait_until(lambda: "revenue" in pipeline.run("downstream", "source").stdout, "the alias to be applied")
    wait_until(
        lambda: "no table seems" in (done := run_cli("doctor", env=pipeline.env)).stdout and not done.returncode,
        "health",
    )


def test_a_table_that_is_made_again_after_forget_is_not_compared_with_the_old_one(pipeline):
    pipeline.send(seen(1, "gone", "id int, old text"), seen(1, "kept", "id int, old text"))
    pipeline.run("forget", "--dataset", "gone", "--yes")
    later = (datetime.now(timezone.utc) - at(0)).total_seconds() / 60
    pipeline.send(seen(later, "gone", "id int"), seen(later, "kept", "id int"))
    assert {alert["dataset"]["name"] for alert in pipeline.json("alerts")} & {"gone", "kept"} == {"kept"}
