"""Real Superset judges which charts a drop breaks: a chart fails if the call for its data does."""

import json

import pytest

from tests.databases import Postgres
from tests.judges.charts import CALCULATED, CHARTS, METRICS, TABLES, VIRTUAL
from tests.judges.superset import PASSWORD, superset
from tests.pipeline import running_pipeline
from tests.support import wait_until
from wakeline.queries.graph import Graph
from wakeline.queries.store.database import Database

pytestmark = [pytest.mark.judge, pytest.mark.timeout(3000)]
CREATE = "; ".join(f"CREATE TABLE {name} ({columns})" for name, columns in TABLES.items())


def made(api, kind, **fields):
    answer = api.post(f"{kind}/", json=fields)
    assert answer.status_code == 201, answer.text
    return answer.json()["id"]


def fill(api, postgres):
    """Saves each chart with a query context and without. Gives each one's name with the call for its data."""
    uri = f"postgresql://postgres@127.0.0.1:{postgres.port}/shop"
    place = {"database": made(api, "database", database_name="Shop", sqlalchemy_uri=uri), "schema": "public"}
    datasets = {name: made(api, "dataset", **place, table_name=name) for name in TABLES}
    datasets |= {name: made(api, "dataset", **place, table_name=name, sql=text) for name, text in VIRTUAL.items()}
    orders = api.get(f"dataset/{datasets['orders']}").json()["result"]
    columns = [{key: column[key] for key in ("id", "column_name")} for column in orders["columns"]]
    columns += [{"column_name": name, "expression": text} for name, text in CALCULATED.items()]
    metrics = [{"metric_name": name, "expression": text} for name, text in METRICS.items()]
    metrics[0]["id"] = orders["metrics"][0]["id"]
    api.put(f"dataset/{datasets['orders']}", json={"columns": columns, "metrics": metrics}).raise_for_status()
    dashboards = {name: made(api, "dashboard", dashboard_title=name, published=True) for name in datasets}
    calls = {}
    for chart in CHARTS:
        context = {
            "datasource": {"id": datasets[chart.dataset], "type": "table"},
            "queries": chart.queries,
            "force": True,
        }
        fields = {
            "datasource_id": datasets[chart.dataset],
            "datasource_type": "table",
            "params": json.dumps(chart.params),
        }
        fields |= {"viz_type": chart.params["viz_type"], "dashboards": [dashboards[chart.dataset]]}
        for title, saved in (("saved", {"query_context": json.dumps(context)}), ("bare", {})):
            calls[f"{title} (chart {made(api, 'chart', slice_name=title, **fields, **saved)})"] = chart.dataset, context
    return calls


def test_check_names_the_charts_and_dashboards_that_a_real_drop_breaks(kafka_server, neo4j_server, tmp_path):
    with Postgres() as postgres, superset() as api, Graph(Database(neo4j_server)) as graph:
        postgres.run("CREATE DATABASE shop", None)
        postgres.run(CREATE, "shop")
        calls = fill(api, postgres)

        def failing():
            contexts = {json.dumps(context) for _, context in calls.values()}
            failed = {each for each in contexts if api.post("chart/data", json=json.loads(each)).status_code != 200}
            return {name for name, (_, context) in calls.items() if json.dumps(context) in failed}

        for _, context in calls.values():
            assert (answer := api.post("chart/data", json=context)).status_code == 200, answer.text
        real = {}
        for table, columns in TABLES.items():
            for column in (each.rpartition(" ")[0] for each in columns.split(", ")):
                postgres.run(f"ALTER TABLE {table} DROP COLUMN {column}", "shop")
                real[table, column.strip('"')] = failing()
                postgres.run(f"DROP TABLE {', '.join(TABLES)}; {CREATE}", "shop")

        def judge():
            said = {(t, c): graph.check(f"shop.public.{t}", drop=[c]).impact for t, c in real}
            pairs = {(key, job.name) for key, impact in said.items() for job in impact.jobs}
            true = {(key, name) for key, names in real.items() for name in names}
            print(f"{len(calls)} charts, {len(true)} failures: {len(pairs - true)} false, {len(true - pairs)} missed")
            assert pairs == true
            assert {job.effect for impact in said.values() for job in impact.jobs} == {"fails"}
            for key, impact in said.items():
                assert {(e.name, chart) for e in impact.exposures for chart in e.charts} == {
                    (calls[name][0], name) for name in real[key]
                }
                assert all(exposure.owners == ("finance team",) for exposure in impact.exposures)

        host, password = f"127.0.0.1:{api.base_url.port}", {"WAKELINE_SUPERSET__PASSWORD": PASSWORD}
        with running_pipeline(tmp_path / "scan", kafka_server, neo4j_server, password) as pipeline:
            pipeline.run("catalog", "scan", postgres.url("shop"))
            found = pipeline.json("superset", "scan", f"http://admin@{host}", "--wait")
            assert found == [{"database": "Shop", "namespace": postgres.namespace, "charts": 48, "dashboards": 4}]
            judge()

        settings = (
            f'superset = {{url = "http://reader@{host}", poll_seconds = 2}}\ncatalog.urls = ["{postgres.url("shop")}"]'
        )
        with running_pipeline(tmp_path / "watch", kafka_server, neo4j_server, password, settings) as pipeline:
            current = "MATCH (j:Job {type: 'CHART', retired: false}) RETURN count(j) AS charts"
            wait_until(
                lambda: graph.query(current).rows == [{"charts": 48}], "the watcher's first reading", timeout=300
            )
            pipeline.run("wait")
            judge()
            api.delete("chart/1").raise_for_status()
            wait_until(lambda: graph.query(current).rows == [{"charts": 47}], "the chart to be retired", timeout=120)
