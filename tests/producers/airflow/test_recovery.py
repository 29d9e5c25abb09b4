"""A bad write, a held task, a restore and `recover --apply` across three DAGs, under a real scheduler."""

import json
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake

from tests.pipeline import running_pipeline
from tests.producers.airflow.environments import RELEASES, WITH_LIBRARIES, Airflow, build_wheel, install
from tests.producers.spooling import OURS, kill_relays
from tests.support import wait_until
from wakeline.installation import Installation
from wakeline.settings.loader import load_settings

pytestmark = pytest.mark.timeout(1800)

AIRFLOW_2 = replace(RELEASES[1], later=("pyarrow",))

POLICY = """
from wakeline.airflow import guard

def dag_policy(dag):
    if dag.dag_id == "payouts":
        guard(dag, poll_interval=1)
"""


@pytest.mark.parametrize(
    "release",
    [pytest.param(WITH_LIBRARIES, marks=pytest.mark.airflow), pytest.param(AIRFLOW_2, marks=pytest.mark.judge)],
    ids=lambda r: r.version,
)
def test_from_a_bad_write_to_right_numbers(release, kafka_server, neo4j_server, tmp_path, request):
    lake, home = tmp_path / "lake", tmp_path / "airflow"
    (home / "config").mkdir(parents=True)
    (home / "config/airflow_local_settings.py").write_text(POLICY)
    request.addfinalizer(lambda: kill_relays(home / ".wakeline/spool"))
    write_deltalake(lake / "rates", pa.table({"rate": [10, 20, 30, 40, 50]}))
    settings = f'delta.watch = ["{lake}"]'
    with running_pipeline(tmp_path / "wakeline", kafka_server, neo4j_server, settings=settings) as pipeline:
        config = {"bootstrap.servers": pipeline.kafka.bootstrap_servers}
        here = Installation(pipeline.home, load_settings(pipeline.home / "wakeline.toml", pipeline.env))
        variables = {
            "AIRFLOW__CORE__DAGS_FOLDER": Path(__file__).parent / "recovery_dags",
            "AIRFLOW__CORE__PARALLELISM": 2,
            "AIRFLOW__OPENLINEAGE__TRANSPORT": {
                "type": OURS,
                "topic": pipeline.kafka.named("openlineage.events"),
                "config": config,
            },
            "AIRFLOW__OPENLINEAGE__EXECUTION_TIMEOUT": 600,
            "AIRFLOW__WAKELINE__URL": here.http_url,
            "LAKE": lake,
        }
        airflow = Airflow(release, install(release, build_wheel(tmp_path)), home, variables)
        with airflow:
            pipeline.env |= airflow.start_api_and_triggerer()

            def settle():
                airflow.wakeline("relay", "--drain", "120")
                pipeline.run("delta", "scan", lake, "--wait")

            def tasks(run):
                return dict(airflow.query("SELECT task_id, state FROM task_instance WHERE run_id = ?", run))

            for dag in ("costs", "ledger", "payouts"):
                airflow.run_dag(dag, f"{dag}-good")
            DeltaTable(lake / "rates").update({"rate": "rate * 100"})
            for dag in ("costs", "ledger", "payouts"):
                airflow.run_dag(dag, f"{dag}-bad")
            assert DeltaTable(lake / "payouts").to_pyarrow_table()["total"].to_pylist() == [30_300]
            DeltaTable(lake / "rates").restore(0)
            settle()
            [incident] = pipeline.json("incidents")
            assert incident["title"] == f"rate changed its scale in {lake}/rates"

            airflow.cli("dags", "trigger", "payouts", "--run-id", "payouts-held")
            wait_until(lambda: tasks("payouts-held") == {"pay__gate": "deferred", "pay": None}, "the gate", 400)
            assert "ledger is spoiled" in pipeline.run("gate", "payouts.pay", status=1).stdout

            refused = pipeline.run("recover", incident["id"], "--apply", "--yes", status=1)
            assert f"RESTORE TABLE delta.`{lake}/ledger` TO VERSION AS OF 0;" in refused.stdout
            assert "restore the tables first" in refused.stderr
            plan = pipeline.json("recover", incident["id"])
            assert [(r["step"], r["task"]["dag_run_id"]) for r in plan["rerun"]] == [
                (1, "costs-bad"),
                (2, "ledger-bad"),
                (3, "payouts-bad"),
            ]
            DeltaTable(lake / "ledger").restore(0)
            settle()
            pipeline.run("recover", incident["id"], "--apply", input="n\n", status=1)
            assert tasks("costs-bad") == {"work_out": "success"}
            done = pipeline.run("recover", incident["id"], "--apply", "--format", "json", input="y\n", timeout=900)
            assert json.loads(done.stdout[done.stdout.index("{") :])["rerun"] == []
            assert "step 3  payouts.pay of payouts-bad  success" in done.stderr

            wait_until(lambda: tasks("payouts-held")["pay"] == "success", "the task that was held", 400)
            assert DeltaTable(lake / "payouts").to_pyarrow_table()["total"].to_pylist() == [600]
            settle()
            assert [each["status"] for each in pipeline.json("incidents")] == ["resolved"]
