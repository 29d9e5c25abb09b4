"""Each Airflow runs one DAG twice under a real scheduler, with Kafka up and then stopped. Tests read the outcome."""

import json
from collections import Counter
from dataclasses import dataclass

import pytest

from tests.pipeline import running_pipeline
from tests.producers.airflow.environments import RELEASES, Airflow, build_wheel, install
from tests.producers.spooling import OURS, Topic, backlog, drained, kill_relays, silent_address
from tests.servers import LocalKafka
from tests.support import wait_until
from wakeline.common.admin import Admin
from wakeline.common.kafka import KafkaSettings
from wakeline.producers.spool import Spool
from wakeline.schemas.commits import COMMIT

pytestmark = pytest.mark.timeout(1200)

WAREHOUSE = "postgres://warehouse:5432"


@dataclass
class Outcome:
    airflow: Airflow
    kafka: KafkaSettings
    lake: str
    healthy: list  # the events of each DAG run
    outage: list
    keys: set  # of the listener's events
    commits: list


@pytest.fixture(scope="session")
def wheel(tmp_path_factory):
    return build_wheel(tmp_path_factory.mktemp("wheel"))


@pytest.fixture(scope="session")
def broker(tmp_path_factory):
    with LocalKafka(tmp_path_factory.mktemp("broker")) as server:
        yield server
        server.stop(patience=0)


def marked(release):
    """CI runs the newest and the oldest. Other tests there use the one between."""
    mark = pytest.mark.airflow if release in (RELEASES[0], RELEASES[-1]) else pytest.mark.judge
    return pytest.param(release, marks=mark, id=release.version)


@pytest.fixture(scope="module", params=[marked(release) for release in RELEASES])
def outcome(request, wheel, broker, tmp_path_factory):
    release, home = request.param, tmp_path_factory.mktemp("airflow")
    kafka = KafkaSettings(bootstrap_servers=broker.bootstrap_servers, prefix=f"{release.version}.", partitions=2)
    Admin(kafka).ensure_topics()
    events, commits = (Topic(kafka.bootstrap_servers, kafka.named(t)) for t in ("openlineage.events", "delta.commits"))
    transport = {"type": OURS, "topic": events.name, "config": {"bootstrap.servers": events.servers}, "flush": False}
    spool, lake = home / ".wakeline/spool", home / "lake"

    def settled(runs):
        """Whether the DAG's end has been sent, and the tables' commits: all but what the silent store is asked."""
        ends = [each for each in events.events() if (each["job"]["name"], each["eventType"]) == ("orders", "COMPLETE")]
        return len({each["run"]["runId"] for each in ends}) == runs and len(backlog(spool, "requests")) == runs

    with silent_address() as store:
        variables = {
            "AIRFLOW__OPENLINEAGE__TRANSPORT": transport,
            "AIRFLOW__OPENLINEAGE__NAMESPACE": "production",
            "AIRFLOW__OPENLINEAGE__SPARK_INJECT_TRANSPORT_INFO": True,
            # The provider will wait as long as it takes, so a task that waited for Kafka would never end.
            "AIRFLOW__OPENLINEAGE__EXECUTION_TIMEOUT": 3600,
            "LAKE": lake,
            "AWS_ENDPOINT_URL": f"http://{store}",
            "AWS_ALLOW_HTTP": "true",
            "AWS_REGION": "us-east-1",
            "AWS_ACCESS_KEY_ID": "test",
            "AWS_SECRET_ACCESS_KEY": "test",
        }
        try:
            with Airflow(release, install(release, wheel), home, variables) as airflow:
                airflow.run_dag("orders", "healthy")
                wait_until(lambda: tasks_exited(airflow, "healthy") and settled(1), "the first run's lineage")
                drained(spool)
                healthy = unique(events.events())
                broker.stop()
                try:
                    airflow.run_dag("orders", "outage")
                    wait_until(lambda: tasks_exited(airflow, "outage") and dag_ended(spool), "the last event")
                except BaseException:
                    broker.restart()
                    raise
            broker.restart()  # Airflow is gone by now, so nothing more can prompt delivery
            wait_until(lambda: settled(2), "the second run's lineage", timeout=120)
            drained(spool)
        finally:
            kill_relays(spool)

    outage = [each for each in unique(events.events()) if each not in healthy]
    keys = {message.key() for message in events.messages() if ours([json.loads(message.value())])}
    published = unique([COMMIT.decode(message.value()) for message in commits.messages()])
    return Outcome(airflow, kafka, str(lake), healthy, outage, keys, published)


def tasks_exited(airflow, run_id):
    """Airflow 3 records a task's state before it calls the listeners, so the DAG can end before the last has spoken."""
    return any("task skipped" in line for line in airflow.task_logs(run_id).splitlines() if "task_id=holiday" in line)


def dag_ended(root):
    [spool] = Spool.all_in(root)
    spooled = (json.loads(spool.read("events", name)[1]) for name in spool.entries("events"))
    return any((each["job"]["name"], each["eventType"]) == ("orders", "COMPLETE") for each in spooled)


def unique(items):
    """Delivery is at least once."""
    return [item for index, item in enumerate(items) if item not in items[:index]]


def of(events, task, event_type=None):
    return [e for e in events if e["job"]["name"] == f"orders.{task}" and event_type in (None, e["eventType"])]


def datasets(events, side):
    return {(dataset["namespace"], dataset["name"]) for each in events for dataset in each.get(side, [])}


def ours(events):
    return [each for each in events if each["producer"] == "urn:wakeline"]


def census(events):
    return Counter((each["job"]["name"], each["eventType"]) for each in events)


def test_no_event_is_lost_with_flush_off_or_after_the_task_has_emitted_its_own(outcome):
    seen = census(outcome.healthy)
    starts = {"orders": 1, "orders.extract": 1, "orders.load": 2, "orders.publish": 1, "orders.copy": 2}
    assert {job: seen[job, "START"] for job in starts} == starts
    assert {job: seen[job, "COMPLETE"] + seen[job, "FAIL"] for job in starts} == starts
    if outcome.airflow.release.version != "2.7.0":
        assert ("sftp://partner", "/prices") in datasets(of(outcome.healthy, "extract", "RUNNING"), "inputs")


def test_with_kafka_stopped_no_task_waits_and_every_event_arrives_later(outcome):
    assert census(outcome.outage) == census(outcome.healthy)
    assert "straight to Kafka" not in outcome.airflow.task_logs("outage")
    assert "not delivered within" not in outcome.airflow.task_logs("outage")


def test_an_operators_own_lineage_survives_an_event_too_large_for_kafka(outcome):
    [end] = of(outcome.healthy, "publish", "COMPLETE")
    assert datasets([end], "outputs") == {(WAREHOUSE, "shop.public.orders")}
    assert end["run"]["facets"]["wakeline_shed"]["facets"] == ["plan"]


def test_the_listener_uses_the_providers_ids_and_key(outcome):
    def identity(event):
        parent = event["run"]["facets"]["parent"]
        job = event["job"]["namespace"], event["job"]["name"]
        return job, event["run"]["runId"], parent["run"]["runId"], parent["job"]["name"]

    started = [each for each in outcome.healthy if each["eventType"] == "START" and "." in each["job"]["name"]]
    expected = {identity(each) for each in started if each["job"]["name"] != "orders.publish"}
    assert {identity(each) for each in ours(outcome.healthy)} == expected
    assert outcome.keys == {b"run:production/orders"}


def test_inlets_and_outlets_that_the_provider_drops_are_added(outcome):
    added = ours(of(outcome.healthy, "extract"))
    inputs = {("s3://landing", "orders.csv"), ("abfss://raw@acme.dfs.core.windows.net", "fx")}
    if outcome.airflow.release.version == "2.11.2":
        inputs = {("s3://landing", "orders.csv")}
        assert "it has no container" in outcome.airflow.task_logs("healthy")
    assert datasets(added, "inputs") == inputs
    assert datasets(added, "outputs") == {("file", f"{outcome.lake}/staged"), ("s3://silent", "archive")}
    [delta] = ours(of(outcome.healthy, "holiday", "OTHER"))[0]["inputs"]
    assert (delta["name"], delta["facets"]["storage"]["storageLayer"]) == (f"{outcome.lake}/orders", "delta")


def test_a_python_task_declares_its_datasets_in_one_line(outcome):
    declared = {(*datasets([e], "inputs"), *datasets([e], "outputs")) for e in ours(of(outcome.healthy, "copy"))}
    tables = ("customers", "products")
    assert declared == {((WAREHOUSE, f"shop.public.{t}"), ("gs://exports", f"{t}.csv")) for t in tables}
    assert "42 is left out of the lineage" in outcome.airflow.task_logs("healthy")


def test_a_python_task_declares_its_row_count(outcome):
    outputs = [output for each in ours(of(outcome.healthy, "load")) for output in each["outputs"]]
    counts = [(o["name"], o["outputFacets"]["outputStatistics"]["rowCount"]) for o in outputs if o.get("outputFacets")]
    assert counts == [(f"{outcome.lake}/orders", 1)] * 2


def test_a_python_tasks_write_is_seen_failed_or_not(outcome):
    seen = [each for each in of(outcome.healthy, "load") if each["producer"] == "urn:wakeline-python"]
    written = [(o["name"], o["facets"]["version"]["datasetVersion"]) for each in seen for o in each["outputs"]]
    assert written == [(f"{outcome.lake}/orders", "0"), (f"{outcome.lake}/orders", "1")]


def test_a_skipped_task_ends_as_skipped(outcome):
    [end] = ours(of(outcome.healthy, "holiday", "COMPLETE"))
    assert end["run"]["facets"]["wakeline_state"]["state"] == "SKIPPED"


def test_each_try_has_its_own_delta_commit_failed_or_not(outcome):
    ends = [of(run, "load", state) for run in (outcome.healthy, outcome.outage) for state in ("FAIL", "COMPLETE")]
    expected = [(f"{outcome.lake}/orders", version, end["run"]["runId"]) for version, [end] in enumerate(ends)]
    assert sorted((each.name, each.version, each.listener_run_id) for each in outcome.commits) == expected


def test_the_logs_have_audit_lines_and_the_spark_warning_and_no_failure(outcome):
    tasks, scheduler = outcome.airflow.task_logs("healthy"), outcome.airflow.log("scheduler")
    states = {"running": 7, "success": 5, "failed": 1, "skipped": 1}
    assert {state: tasks.count(f"task {state}: dag_id=orders") for state in states} == states
    assert "dag success: dag_id=orders run_id=healthy" in scheduler
    assert "Spark can't be handed" in tasks
    assert "doesn't affect the task" not in tasks + scheduler
    assert "wakeline skips that hook" not in tasks + scheduler


def test_the_bare_install_shows_what_the_silent_store_still_owes(outcome):
    [row] = json.loads(outcome.airflow.wakeline("relay", "--status", "--format", "json"))
    assert (row["events"], row["delta_requests"], row["set_aside"]) == (0, 2, 0)


def test_the_lineage_is_in_neo4j_and_so_is_the_stock_transports(outcome, neo4j_server, tmp_path):
    config = {"bootstrap.servers": outcome.kafka.bootstrap_servers}
    stock = {"type": "kafka", "topic": outcome.kafka.named("openlineage.events"), "config": config}
    staging = {"AIRFLOW__OPENLINEAGE__TRANSPORT": stock, "AIRFLOW__OPENLINEAGE__NAMESPACE": "staging"}
    outcome.airflow.cli("dags", "test", "plain", **staging)

    with running_pipeline(tmp_path, outcome.kafka, neo4j_server) as pipeline:
        pipeline.run("wait", "--timeout", 120)
        downstream = pipeline.json("downstream", "orders.csv")
        commits = pipeline.query(
            "MATCH (r:Run)-[c:COMMITTED]->(v:Commit), (r)-[:RUN_OF]->(j:Job) "
            "RETURN v.version AS version, j.name AS job, r.state AS state, c.method AS method ORDER BY version"
        )
        skipped = pipeline.query("MATCH (r:Run)-[:RUN_OF]->(:Job {name: 'orders.holiday'}) RETURN r.state AS state")

    files = {f"{outcome.lake}/staged", f"{outcome.lake}/orders", "archive"}
    assert {each["name"] for each in downstream["datasets"]} == {*files, "shop.public.orders", "shop.public.plain"}
    assert {"namespace": "staging", "name": "plain.publish"} in downstream["jobs"]
    assert commits == [
        {"version": version, "job": "orders.load", "state": state, "method": "listener"}
        for version, state in enumerate(["FAIL", "COMPLETE"] * 2)
    ]
    assert skipped == [{"state": "SKIPPED"}] * 2
