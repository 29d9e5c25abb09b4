"""A migration that `check` objects to is applied anyway, with real Airflow and PostgreSQL."""

import json
from pathlib import Path

import pytest

from tests.databases import Postgres
from tests.pipeline import running_pipeline
from tests.producers.airflow.environments import WITH_POSTGRES, Airflow, build_wheel, install
from tests.producers.spooling import OURS, kill_relays
from tests.receiver import Receiver
from tests.support import wait_until

pytestmark = [pytest.mark.airflow, pytest.mark.timeout(1200)]

TABLES = """
CREATE SCHEMA app; CREATE TABLE app.customers (id int, phone text); INSERT INTO app.customers VALUES (1), (2);
CREATE SCHEMA raw; CREATE TABLE raw.counts (n bigint); CREATE TABLE raw.contacts (id int, reach text);
CREATE TABLE raw.visits (id int)"""
MIGRATION = "ALTER TABLE app.customers DROP COLUMN phone;"


def failing(impact):
    return [(job["name"], job["owners"]) for job in impact["jobs"] if job["effect"] not in ("changes", "stale")]


def test_the_task_that_was_named_is_the_one_that_fails(kafka_server, neo4j_server, tmp_path, request):
    environment, home = install(WITH_POSTGRES, build_wheel(tmp_path)), tmp_path / "airflow"
    home.mkdir()
    request.addfinalizer(lambda: kill_relays(home / ".wakeline/spool"))
    with Postgres() as postgres, Receiver() as receiver:
        postgres.run(TABLES, None)
        settings = f'alerts.webhook_url = "{receiver.url}/hook"\ncatalog.urls = ["{postgres.url("postgres")}"]'
        with running_pipeline(tmp_path / "wakeline", kafka_server, neo4j_server, settings=settings) as pipeline:
            config = {"bootstrap.servers": pipeline.kafka.bootstrap_servers}
            transport = {"type": OURS, "topic": pipeline.kafka.named("openlineage.events"), "config": config}
            variables = {
                "AIRFLOW__CORE__DAGS_FOLDER": Path(__file__).parent / "shop_dags",
                "AIRFLOW__OPENLINEAGE__TRANSPORT": transport,
                "AIRFLOW__OPENLINEAGE__EXECUTION_TIMEOUT": 600,
                "AIRFLOW_CONN_SHOP": f"postgres://postgres@127.0.0.1:{postgres.port}/postgres",
            }
            airflow = Airflow(WITH_POSTGRES, environment, home, variables)
            airflow.cli("db", "migrate")

            def run_dag(day, status):
                airflow.cli("dags", "test", "nightly", day, status=status)
                airflow.wakeline("relay", "--drain", "120")
                pipeline.run("wait")

            run_dag("2026-01-01", status=0)
            counts = pipeline.query("MATCH ()-[w:WROTE]->(d) WHERE w.rows >= 0 RETURN d.name AS name, w.rows AS rows")
            assert sorted((each["name"], each["rows"]) for each in counts) == [
                ("postgres.raw.contacts", 2),
                ("postgres.raw.counts", 1),
                ("postgres.raw.visits", 6),
            ]
            named = [("nightly.contacts", ["contacts-team"])]
            review = pipeline.run("check", "--sql", "-", "--format", "json", input=MIGRATION, status=1)
            assert [failing(verdict["impact"]) for verdict in json.loads(review.stdout)["verdicts"]] == [named]

            wait_until(lambda: "Watching" in (pipeline.home / "logs/catalog-watch.log").read_text(), "the watcher")
            postgres.run(MIGRATION, None)
            [alert] = wait_until(lambda: receiver.taken("/hook"), "the alert")
            assert (alert["summary"], alert["severity"], failing(alert["impact"])) == (
                "phone removed",
                "breaking",
                named,
            )

            run_dag("2026-01-02", status=1)
            assert airflow.query("SELECT task_id FROM task_instance WHERE state <> 'success'") == [("contacts",)]
            drift = [a for a in receiver.taken("/hook") if a["kind"] == "schema_drift" and a["severity"] == "breaking"]
            assert drift == [alert]
            assert [a["dataset"] for a in receiver.taken("/hook")].count(alert["dataset"]) == 1
