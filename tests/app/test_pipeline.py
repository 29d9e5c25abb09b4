"""The commands, as a user runs them, against the whole pipeline on real servers."""

import csv
import hashlib
import hmac
import io
import json
import os
import subprocess
from contextlib import closing

import pytest
from confluent_kafka import Consumer, TopicPartition

import wakeline
from tests.events import NS, SHOP_DELTA, captured, done, event, table
from tests.pipeline import running_pipeline
from tests.receiver import Receiver
from tests.support import CLI, DATA, cli_environ, wait_until
from wakeline.common import topics
from wakeline.common.admin import Admin
from wakeline.common.producer import ConfirmedProducer
from wakeline.common.reading import read_between
from wakeline.schemas.facts_codec import FACTS

SHOP = DATA / "shop/airflow3.jsonl"

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def receiver():
    with Receiver() as opened:
        yield opened


@pytest.fixture(scope="module")
def shop(tmp_path_factory, kafka_server, neo4j_server, receiver):
    settings = f"""
        [alerts]
        max_age = 0
        webhook_url = "{receiver.url}/hook"
        webhook_secret = "signing-secret"
        routes = [
            {{ name = "shop", kind = "slack", url = "{receiver.url}/T0/secret-path", owners = ["shop-data"] }},
            {{ name = "pager", kind = "pagerduty", url = "{receiver.url}/v2", routing_key = "key", owners = ["ops"] }},
        ]
        mutes = [{{ dataset = "raw_refunds", until = 2999-01-01 }}]
        [stream]
        max_future_seconds = 1e9
    """
    with running_pipeline(tmp_path_factory.mktemp("shop"), kafka_server, neo4j_server, settings=settings) as pipeline:
        pipeline.send(SHOP)
        pipeline.run("delta", "scan", DATA / "shop/delta/airflow3/customer_revenue", "--as", SHOP_DELTA, "--wait")
        yield pipeline


def restart(pipeline, **env):
    pipeline.run("down")
    pipeline.env |= env
    pipeline.run("up", "--detach")


def test_lineage_has_the_contracts_shape(shop):
    found = shop.json("downstream", "raw_customers", "--column", "email", "--depth", "1")
    assert [column["name"] + "." + column["column"] for column in found["columns"]] == [
        "shop.public.invoice_contacts.contact",
        "shop.public.stg_customers.email",
    ]
    assert found["jobs"][0] == {"namespace": "airflow-prod", "name": "shop_finance.invoice_contacts"}
    assert found["datasets"][0] == {"namespace": "postgres://127.0.0.1:15432", "name": "shop.public.invoice_contacts"}
    assert found["truncated"] is False
    assert (
        "└── shop.public.customer_revenue  by shop_marts.customer_revenue, no longer current"
        in shop.run("downstream", "stg_customers", "--all").stdout
    )
    assert "fits 2 datasets" in shop.run("upstream", "customer_revenue", status=2).stderr
    assert "not a time" in shop.run("upstream", "ledger", "--at", "soon", status=2).stderr
    assert shop.query("MATCH (r)-[e:COMMITTED]->(c {version: $v}) RETURN e.method AS method", v=1) == [
        {"method": "stamp"}
    ]


def test_alerts_reach_the_topic_the_webhook_and_slack(shop, receiver):
    alerts = shop.json("alerts")
    assert [alert["at"] for alert in alerts] == sorted(alert["at"] for alert in alerts)
    assert len(alerts) == 8
    with closing(Consumer(shop.kafka.client_config() | {"group.id": "unused"})) as consumer:
        consumer.assign([TopicPartition(shop.kafka.named(topics.ALERTS), 0, 0)])
        on_topic = [json.loads(message.value()) for message in consumer.consume(8, 60)]
    for copies in (on_topic, receiver.taken("/hook")):
        assert all(alert["incident"] for alert in copies)  # the incident may since have been merged into another
        assert [alert | {"incident": ""} for alert in sorted(copies, key=lambda alert: alert["at"])] == [
            alert | {"incident": ""} for alert in alerts
        ]
    request = next(request for request in receiver.requests if request.path == "/hook")
    assert (
        request.headers["X-Wakeline-Signature"]
        == "sha256=" + hmac.new(b"signing-secret", request.body, hashlib.sha256).hexdigest()
    )
    (fax,) = (incident for incident in shop.json("incidents") if incident["title"].startswith("fax removed"))
    assert [alert["kind"] for alert in shop.json("alerts", "--incident", fax["id"])] == ["schema_drift", "failure"]
    assert fax["status"] == "resolved"
    assert not [message for message in receiver.taken("/T0/secret-path") if "fax" in json.dumps(message)]  # it is over
    assert [row["result"] for row in shop.json("alerts", "test")] == ["sent", "sent", "sent"]


def test_an_incident_pages_and_is_acknowledged_and_resolved_there(shop, receiver):
    def paged():
        return [(sent["event_action"], sent["dedup_key"]) for sent in receiver.taken("/v2")]

    receiver.requests.clear()
    shop.send(event("FAIL", "1", "nightly", 1, (), "ledger_copy", facets={"ownership": {"owners": [{"name": "ops"}]}}))
    (incident,) = shop.json("incidents", "--status", "open", "--owner", "ops")
    assert receiver.taken("/v2")[0]["payload"]["summary"] == "Breaking: nightly failed"
    assert shop.json("incidents", "ack", incident["id"], "--note", "looking")["status"] == "acknowledged"
    wait_until(lambda: len(paged()) == 2, "the acknowledgement")
    shop.send(done("nightly", 2, (), "ledger_copy"))
    assert paged() == [(action, incident["id"]) for action in ("trigger", "acknowledge", "resolve")]
    assert "looking" in shop.run("incidents", "show", incident["id"]).stdout
    assert "volume is not measured" in shop.run("monitors", "backtest", "ledger_copy").stderr
    assert "there is no incident" in shop.run("incidents", "resolve", "nope", status=2).stderr


def test_check_gates_a_pull_request(shop, tmp_path):
    assert shop.json("check", "raw_products", "--drop", "product_id", status=1)["severity"] == "breaking"
    assert shop.json("check", "raw_refunds", "--drop", "refund_amount")["muted"] is True
    assert (
        "- `shop_ingest.staging.orders (shop-data): it copies shop.public.raw_orders.coupon_code through *`"
        in shop.run("check", "raw_orders", "--drop", "coupon_code", "--format", "markdown").stdout
    )
    proposed = tmp_path / "schema.csv"
    proposed.write_text("Name;Type\r\ncountry;character(2)\r\ntotal;numeric(10,2)\r\nnote;text\r\n", "utf-16")
    assert [change["column"] for change in shop.json("check", "country_sales", "--schema", proposed)["changes"]] == [
        "note"
    ]
    assert shop.json("check", SHOP_DELTA, "--delta", DATA / "shop/delta/airflow2/customer_revenue")["changes"] == []
    assert "name a change" in shop.run("check", "ledger", status=2).stderr


def test_the_other_questions_have_answers(shop, monkeypatch):
    assert "currency added" in shop.run("history", SHOP_DELTA, "--readers").stdout
    assert (
        shop.json("why", "invoice_contacts", "--at", captured("shop/airflow3.jsonl")[66]["eventTime"])[0]["summary"]
        == "fax removed"
    )
    assert "raw_refunds" in shop.run("changes", "--since", captured("shop/airflow3.jsonl")[66]["eventTime"]).stdout
    assert "column c.fax does not exist" in shop.run("runs", "--state", "fail").stdout
    assert len(shop.json("jobs", "--limit", "3")) == len(shop.json("search", "shop", "--limit", "3")) == 3
    assert f"{shop.kafka.prefix}wakeline.route.shop" in [row["name"] for row in shop.json("topics")]
    for name, value in shop.env.items():
        monkeypatch.setenv(name, str(value))
    with wakeline.connect() as graph:
        assert [dataset.name for dataset in graph.upstream("stg_orders").datasets] == ["shop.public.raw_orders"]


def test_csv_is_safe_in_a_spreadsheet(shop):
    printed = shop.run(
        "query", "RETURN $text AS text, -1 AS number", "--param", "text==cmd()", "--format", "csv"
    ).stdout
    assert list(csv.reader(io.StringIO(printed))) == [["text", "number"], ["'=cmd()", "-1"]]


def test_an_event_and_facts_larger_than_a_kafka_record_reach_the_graph_with_their_sql(shop, tmp_path):
    long_names = [f"c{os.urandom(450).hex()}" for _ in range(600)]
    fields = [{"name": name, "type": "text", "description": "the same words " * 100} for name in long_names]
    copies = [f"wide_copy_{n}" for n in range(4)]
    sql = ";".join(f"CREATE TABLE {copy} AS SELECT * FROM wide_source WHERE {long_names[7]} > ''" for copy in copies)
    source = table("wide_source", schema={"fields": fields})
    large = done("wide", 1, [source], " ".join(copies), facets={"sql": {"query": sql}})
    (file := tmp_path / "events.jsonl").write_text(json.dumps(large))
    assert file.stat().st_size > shop.kafka.max_message_bytes
    assert "too large" not in shop.run("send", file, "--wait").stderr
    (row,) = shop.query("MATCH (:Job {name: 'wide'})-[:NEEDS]->(c) RETURN c.name AS needed")
    assert row["needed"] == long_names[7]
    admin = Admin(shop.kafka)
    records = read_between(shop.kafka, admin.starts([topics.FACTS]), admin.ends([topics.FACTS]))
    assert any(FACTS.decode(record.value).part for record in records)


def test_a_bad_line_is_named_a_bad_record_is_a_dead_letter_and_the_rest_go_in(shop, tmp_path):
    file = tmp_path / "events.jsonl"
    noise = {"documentation": {"description": os.urandom(11_000_000).hex()}}
    huge = done("huge", 1, "in", [table("out", "id int")], facets=noise)
    file.write_text(
        "\n".join([json.dumps(done("fine", 1)), "{broken", '{"eventTime": "2026-01-01T00:00:00Z"}', json.dumps(huge)])
    )
    said = shop.run("send", file, "--wait", status=1).stderr
    assert all(
        text in said
        for text in (
            f"{file}:2: not JSON",
            f"{file}:3: not an OpenLineage event",
            f"{file}:4: too large",
            "Sent 2 events",
        )
    )
    (row,) = shop.query(
        "MATCH (:Dataset {name: 'in'})<-[:READ]-(r)-[:WROTE]->(:Dataset {name: 'out'}) RETURN r.shed AS shed"
    )
    assert "documentation" in row["shed"][0]
    producer = ConfirmedProducer(shop.kafka)
    producer.send(topics.EVENTS, b"not JSON")
    producer.flush()
    shop.run("wait")
    status = shop.json("status")
    assert (status["dead_letters"], status["lag"]) == (1, 0)


def test_a_dead_endpoint_delays_no_other_and_a_restart_repeats_nothing(shop, receiver):
    follower = subprocess.Popen(
        [*CLI, "alerts", "--follow", "--namespace", NS, "--kind", "schema_drift", "--format", "json"],
        env=cli_environ(shop.env),
        stdout=subprocess.PIPE,
    )
    try:
        receiver.answers["/hook"] = lambda: (503, {})
        receiver.requests.clear()
        owned = {"ownership": {"owners": [{"name": "shop-data"}]}}
        events = [
            done("w", 1, (), [table("t", "a int, b int")]),
            done("r", 2, "t", facets=owned),
            done("w", 3, (), [table("t", "a int")]),
        ]
        shop.run("send", "-", input=json.dumps(events))
        wait_until(lambda: receiver.taken("/T0/secret-path"), "Slack's message")
        assert json.loads(follower.stdout.readline())["summary"] == "b removed"
    finally:
        follower.kill()
        follower.communicate()
    assert "route webhook" in shop.run("wait", "--timeout", "3", status=3).stderr
    restart(shop)
    del receiver.answers["/hook"]
    before = shop.run("export").stdout
    shop.send(SHOP)
    assert shop.json("status")["duplicates"] == 104
    assert shop.run("export").stdout == before
    assert (len(receiver.taken("/hook")), len(receiver.taken("/T0/secret-path"))) == (1, 1)
    assert not [
        secret
        for secret in ("secret-path", "signing-secret", shop.env["WAKELINE_NEO4J__PASSWORD"])
        if secret in shop.logs()
    ]


def test_rebuild_applies_new_naming_rules_keeps_what_was_retired_or_forgotten_and_pages_nobody(shop, receiver):
    shop.run("retire", "shop_finance")
    for command in ["forget", "--dataset", "raw_refunds"], ["prune", "--before", "2999-01-01"], ["rebuild"]:
        assert "nothing was changed" in shop.run(*command, status=2).stderr
    shop.run("forget", "--dataset", "in", "--yes")
    before, alerts, sent = shop.run("export").stdout, shop.json("alerts"), len(receiver.requests)
    incidents = [(incident["id"], incident["actions"]) for incident in shop.json("incidents")]
    shop.run("rebuild", "--yes")
    assert shop.run("export").stdout == before
    assert [(incident["id"], incident["actions"]) for incident in shop.json("incidents")] == incidents
    assert shop.json("downstream", "invoice_contacts")["datasets"] == []

    shop.env["WAKELINE_NAMING__NAMESPACES"] = '{"postgres://127.*": "postgres://shop"}'
    shop.run("rebuild", "--yes")
    shop.send(done("after", 5, "out", "later"))
    assert shop.json("upstream", "stg_orders")["datasets"] == [
        {"namespace": "postgres://shop", "name": "shop.public.raw_orders"}
    ]
    assert len(shop.json("upstream", "later")["datasets"]) == 1
    assert (shop.json("alerts"), len(receiver.requests)) == (alerts, sent)
    assert "Deleted" in shop.run("prune", "--before", "2999-01-01", "--yes").stderr

    shop.env["WAKELINE_KAFKA__PREFIX"] += "other."
    assert "no longer hold will be kept" in shop.run("rebuild", status=2).stderr
