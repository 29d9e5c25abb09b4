"""Unchanged DAGs of Python tasks, under real Airflow. tests/data/parlo/TRUTH.md describes the larger company."""

import gzip
import json
from pathlib import Path

import pytest

from tests.databases import Postgres
from tests.pipeline import running_pipeline
from tests.producers.airflow.environments import WITH_LIBRARIES, WITH_POSTGRES, Airflow, build_wheel, install
from tests.producers.spooling import OURS, kill_relays
from tests.support import DATA, wait_until
from wakeline.installation import Installation, open_graph
from wakeline.settings.loader import load_settings

pytestmark = [pytest.mark.airflow, pytest.mark.timeout(1200)]

PARLO = DATA / "parlo"
EDGES = (
    """MATCH (a:Dataset)-[f:FEEDS {current: true}]->(b:Dataset) RETURN DISTINCT a.name AS source, b.name AS target"""
)
COLUMN_EDGES = """MATCH (a:Dataset)<-[:COLUMN_OF]-(x)-[:FEEDS {current: true, direct: true}]->(y)-[:COLUMN_OF]->(b)
RETURN DISTINCT a.name AS source, x.name AS source_column, b.name AS target, y.name AS target_column"""


@pytest.fixture
def company(kafka_server, neo4j_server, tmp_path):
    """A database and a wakeline, and the variables that point Airflow at it."""
    (tmp_path / "airflow").mkdir()
    with Postgres() as postgres, running_pipeline(tmp_path / "wakeline", kafka_server, neo4j_server) as pipeline:
        config = {"bootstrap.servers": pipeline.kafka.bootstrap_servers}
        transport = {"type": OURS, "topic": pipeline.kafka.named("openlineage.events"), "config": config}
        try:
            yield (
                postgres,
                pipeline,
                {
                    "AIRFLOW__OPENLINEAGE__TRANSPORT": transport,
                    "AIRFLOW__OPENLINEAGE__NAMESPACE": "airflow-prod",
                    "AIRFLOW__OPENLINEAGE__EXECUTION_TIMEOUT": 600,
                },
            )
        finally:
            kill_relays(tmp_path / "airflow/.wakeline/spool")


def database(postgres, name, script):
    postgres.run(f"CREATE DATABASE {name}", None)
    postgres.run(script, name)
    return f"postgresql://postgres@127.0.0.1:{postgres.port}/{name}"


def graph_of(pipeline):
    return open_graph(Installation(pipeline.home, load_settings(pipeline.home / "wakeline.toml", pipeline.env)))


def test_parlo_has_all_its_edges_and_every_failure_is_named(company, tmp_path):
    postgres, pipeline, variables = company
    url, lake = database(postgres, "parlo", (PARLO / "src/schema.sql").read_text()), tmp_path / "lake"
    environment = install(WITH_LIBRARIES, build_wheel(tmp_path))
    # Spark isn't run: its captured events are sent instead.
    (environment / "bin/spark-submit").write_text("#!/bin/sh\n")
    (environment / "bin/spark-submit").chmod(0o755)
    variables |= {
        "AIRFLOW__CORE__DAGS_FOLDER": PARLO / "src/dags",
        "AIRFLOW__CORE__PARALLELISM": 2,
        "AIRFLOW__SCHEDULER__USE_JOB_SCHEDULE": False,
        "AIRFLOW_CONN_APP_DB": url.replace("postgresql", "postgres"),
        "AIRFLOW_CONN_SPARK_DEFAULT": "spark://local",
        "PYTHONPATH": PARLO / "src",
        "PARLO_LAKE": lake,
        "PARLO_LANDING": PARLO / "src",
        "PARLO_DB": url,
        "S": PARLO / "src",
    }
    pipeline.run("catalog", "scan", url)
    with Airflow(WITH_LIBRARIES, environment, tmp_path / "airflow", variables) as airflow:
        for dag in ("parlo_bronze", "parlo_learning", "parlo_finance"):
            airflow.run_dag(dag, dag, "--logical-date", "2026-12-10T00:00:00+00:00")
        wait_until(lambda: airflow.task_logs("parlo_finance").count("task success") == 4, "the last task's listener")
        airflow.wakeline("relay", "--drain", "120")
    spark = gzip.decompress((PARLO / "spark.jsonl.gz").read_bytes()).decode().replace("/opt/parlo/lake", str(lake))
    pipeline.send(*map(json.loads, spark.splitlines()))

    def short(name):
        return name.replace(f"{lake}/", "").replace(f"{PARLO}/src", "landing")

    truth = json.loads((PARLO / "truth.json").read_text())
    for query, right in ((EDGES, truth["table_edges"]), (COLUMN_EDGES, truth["column_edges"])):
        rows = pipeline.query(query)
        assert {tuple(map(short, row.values())) for row in rows} == {
            tuple(edge[key] for key in rows[0]) for edge in right
        }
    methods = pipeline.query("MATCH (:Run)-[c:COMMITTED]->() RETURN c.method AS method, count(*) AS commits")
    assert methods == [{"method": "listener", "commits": 9}]

    names = {short(row["name"]): row["name"] for row in pipeline.query("MATCH (d:Dataset) RETURN d.name AS name")}
    tasks = {"revenue": "parlo_finance.revenue", "tutor_scorecard": "parlo_learning.scorecard"}
    said, right = set(), set()
    with graph_of(pipeline) as graph:
        for table, drops in truth["drops"].items():
            for column, outcome in drops.items():
                right |= {(table, column, task) for task in outcome["failed"]}
                failing = [
                    job.name for job in graph.check(names[table], drop=[column]).impact.jobs if job.effect == "fails"
                ]
                said |= {(table, column, tasks.get(job.split(".")[0], ".".join(job.split(".")[:2]))) for job in failing}
    writers = {(edge["target"], edge["job"]) for edge in truth["table_edges"]}  # which the drops didn't run again
    assert len(right) == 42
    assert {(table, column, task) for table, column, task in said if (table, task) not in writers} == right


def test_airflow_2_with_a_hook_an_early_import_xcom_and_a_script(company, tmp_path):
    postgres, pipeline, variables = company
    url = database(postgres, "crm", "CREATE TABLE leads AS SELECT 1 AS id, 'A@b' AS email, 'web' AS source, 2 AS score")
    variables |= {
        "AIRFLOW__CORE__DAGS_FOLDER": Path(__file__).parent / "python_dags",
        "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN": database(postgres, "airflow", "SELECT"),
        "AIRFLOW_CONN_CRM": url.replace("postgresql", "postgres"),
        "LAKE": tmp_path,
    }
    pipeline.run("catalog", "scan", url)
    airflow = Airflow(WITH_POSTGRES, install(WITH_POSTGRES, build_wheel(tmp_path)), tmp_path / "airflow", variables)
    airflow.cli("db", "migrate")
    assert "wakeline could not" not in airflow.cli("dags", "test", "leads")
    airflow.wakeline("relay", "--drain", "120")
    pipeline.run("wait")

    names = [row["name"] for row in pipeline.query("MATCH (d:Dataset) RETURN d.name AS name ORDER BY name")]
    assert names == [f"{tmp_path}/leads.csv", f"{tmp_path}/scores.csv", "crm.public.leads"]
    with graph_of(pipeline) as graph:
        impacts = {
            name: graph.check("crm.public.leads", drop=[name]).impact for name in ("id", "email", "source", "score")
        }
    assert {
        name: [(job.name, job.effect) for job in impact.jobs if job.effect in ("fails", "unknown")]
        for name, impact in impacts.items()
    } == {
        "id": [],
        "email": [("leads.export", "fails")],
        "source": [("leads.sources", "unknown")],
        "score": [("leads.rank.scores", "fails")],
    }
    assert "leads.py:21" in impacts["email"].jobs[0].reason
