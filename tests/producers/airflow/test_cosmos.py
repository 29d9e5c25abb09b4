"""A dbt project that Cosmos runs as Airflow tasks, on real PostgreSQL."""

import subprocess
from pathlib import Path

import pytest
import yaml

from tests.databases import Postgres
from tests.environments import DBT, environment
from tests.pipeline import running_pipeline
from tests.producers.airflow.environments import WITH_POSTGRES, Airflow, build_wheel, install
from tests.receiver import Receiver
from tests.support import wait_until

pytestmark = [pytest.mark.judge, pytest.mark.timeout(1200)]

TABLES = "CREATE SCHEMA app; CREATE TABLE app.orders AS SELECT 1 AS id, 20 AS cents, 2 AS items, 'x' AS note"
MODELS = {
    "prices": "select id, cents / items as price from {{ source('app', 'orders') }}",
    "report": "select max(price) as highest from {{ ref('prices') }}",
}
PROPERTIES = {
    "sources": [{"name": "app", "tables": [{"name": "orders"}]}],
    "models": [
        {"name": "prices", "config": {"meta": {"owner": "finance"}}},
        {"name": "report", "config": {"meta": {"owner": "bi"}}},
    ],
}


def write_project(folder, port):
    (folder / "models").mkdir(parents=True)
    target = {"type": "postgres", "host": "127.0.0.1", "port": port, "user": "postgres", "password": ""}
    files = {
        "dbt_project.yml": {"name": "marts", "profile": "marts", "models": {"+materialized": "table"}},
        "profiles.yml": {"marts": {"target": "prod", "outputs": {"prod": target | {"dbname": "dw", "schema": "m"}}}},
        "models/properties.yml": PROPERTIES,
    }
    for name, content in files.items():
        (folder / name).write_text(yaml.safe_dump(content))
    for name, sql in MODELS.items():
        (folder / f"models/{name}.sql").write_text(sql)


def test_a_model_is_judged_by_its_sql_and_its_failure_goes_to_its_owner(kafka_server, neo4j_server, tmp_path):
    project, home, events = tmp_path / "marts", tmp_path / "airflow", tmp_path / "events.jsonl"
    home.mkdir()
    dbt, quiet = environment(*DBT) / "bin/dbt", {"DO_NOT_TRACK": "1", "DBT_VERSION_CHECK": "false"}
    variables = quiet | {
        "AIRFLOW__CORE__DAGS_FOLDER": Path(__file__).parent / "cosmos_dags",
        "AIRFLOW__COSMOS__ENABLE_TELEMETRY": False,
        "AIRFLOW__COSMOS__ENABLE_DATASET_ALIAS": False,  # `dags test` fails on them in Airflow 2
        "AIRFLOW__COSMOS__CACHE_DIR": tmp_path / "cache",
        "AIRFLOW__OPENLINEAGE__TRANSPORT": {"type": "file", "log_file_path": str(events), "append": True},
        "AIRFLOW__OPENLINEAGE__EXECUTION_TIMEOUT": 600,
        "DBT_PROJECT": project,
        "DBT_PROGRAM": dbt,
    }
    airflow = Airflow(WITH_POSTGRES, install(WITH_POSTGRES, build_wheel(tmp_path)), home, variables)
    with Postgres() as postgres, Receiver() as receiver:
        postgres.run("CREATE DATABASE dw", None)
        postgres.run(TABLES, "dw")
        write_project(project, postgres.port)
        subprocess.run([dbt, "parse"], cwd=project, env=quiet, check=True)
        airflow.cli("db", "migrate")
        settings = f'alerts.webhook_url = "{receiver.url}/hook"'
        with running_pipeline(tmp_path / "wakeline", kafka_server, neo4j_server, settings=settings) as pipeline:
            pipeline.run("catalog", "scan", postgres.url("dw"))
            airflow.cli("dags", "test", "marts", "2026-01-01")
            pipeline.send(events)
            pipeline.run("dbt", "import", project / "target/manifest.json", "--wait")

            def affected(column, status):
                answer = pipeline.json("check", "app.orders", "--drop", column, status=status)
                return [(job["name"], job["effect"], job["owners"]) for job in answer["impact"]["jobs"]]

            assert affected("note", status=0) == []
            assert affected("items", status=1) == [
                ("marts.prices_run", "fails", ["finance"]),
                ("marts.report_run", "stale", ["bi"]),
            ]

            postgres.run("UPDATE app.orders SET items = 0", "dw")
            airflow.cli("dags", "test", "marts", "2026-01-02", status=1)
            pipeline.send(events)
            wait_until(lambda: receiver.taken("/hook"), "the alert")
            [alert] = [a for a in pipeline.json("alerts") if a["severity"] != "info"]
            assert (alert["kind"], alert["dataset"]["name"]) == ("failure", "dw.m.prices")
            [incident] = pipeline.json("incidents", "--status", "open")
            assert incident["owners"] == ["bi", "finance"]
