"""Nested data, views and dbt's incremental models, each by its engine's own rules."""

import pytest

from tests.events import AIRFLOW_TASK, done, table
from tests.sinks.graph.test_sql import DBT, effects, sql

FIELDS = [{"name": name, "type": "INT64"} for name in ("id", "a", "b")]
FIELDS += [{"name": "s", "type": "STRUCT", "fields": [{"name": name, "type": "INT64"} for name in "xy"]}]
LATEST = "SELECT ARRAY_AGG(r LIMIT 1)[OFFSET(0)].* FROM t r GROUP BY id"
ROW_FUNCTION = "CREATE TEMP FUNCTION f(r ANY TYPE) AS (r.a); SELECT f(r) AS v FROM t r"
NESTED = [
    ("SELECT s.x FROM `p.d.s`", "s", "fails"),
    ("SELECT s.x FROM t", "s.x", "fails"),
    ("SELECT s.x FROM t", "s.y", None),
    ("SELECT x FROM t, UNNEST([s]) AS s", "s.y", None),
    ("SELECT udf(s) AS v FROM t", "s.y", "unknown"),
    (f"SELECT a FROM ({LATEST})", "a", "fails"),
    (f"SELECT a FROM ({LATEST})", "b", None),
    (LATEST, "b", "changes"),
    ("SELECT a FROM (SELECT * FROM t UNION ALL BY NAME SELECT * FROM `p.d.s`)", "a", "fails"),
    ("SELECT s.* REPLACE (a AS y) FROM t", "a", "fails"),
    ("SELECT (SELECT AS STRUCT s.*) AS s FROM t", "s.y", "changes"),
    ("SELECT v.p FROM (SELECT IF(id > 0, STRUCT(a AS p), STRUCT(b AS p)) AS v FROM t)", "b", "fails"),
    ("SELECT TO_JSON_STRING(r) AS v FROM t r", "a", "changes"),
    (ROW_FUNCTION, "a", "unknown"),
    ("SELECT * FROM ML.PREDICT(MODEL d.m, TABLE t)", "a", "unknown"),
    ("SELECT a + 1 AS c, c + b AS e FROM t", "b", "fails"),
]


def test_naming_one_field_says_nothing_of_the_others(lab):
    inputs = [table(f"p.d.{name}", namespace="bigquery", schema={"fields": FIELDS}) for name in "ts"]
    for n, (query, _, _) in enumerate(NESTED):
        lab.feed(done(str(n), 1, inputs, [table(f"p.d.out{n}", namespace="bigquery")], facets=sql(query)))
    said = []
    for n, (query, column, _) in enumerate(NESTED):
        verdict = lab.check("p.d.s" if n == 0 else "p.d.t", drop=[column])
        said.append((query, column, effects(verdict)[1].get(str(n))))
    assert said == NESTED


@pytest.mark.parametrize(
    ("namespace", "view", "after_a_drop", "after_an_addition"),
    [
        ("snowflake://a", "CREATE VIEW v AS SELECT * FROM t", "fails", "fails"),
        ("mysql://a:1", "CREATE VIEW v AS SELECT * FROM t", "fails", None),
        ("bigquery", "CREATE VIEW v AS SELECT * FROM t", None, None),
        ("bigquery", "CREATE VIEW v AS SELECT a, b FROM t", "fails", None),
        ("databricks://a", "CREATE VIEW v AS SELECT * FROM t", "fails", None),
        ("databricks://a", "CREATE VIEW v WITH SCHEMA EVOLUTION AS SELECT * FROM t", None, None),
        ("snowflake://a", "CREATE TABLE v AS SELECT * FROM t", None, None),
    ],
)
def test_a_view_is_not_a_rebuilt_table(lab, namespace, view, after_a_drop, after_an_addition):
    t, v = (table(f"d.s.{name}", "a int, b int", namespace) for name in "tv")
    lab.feed(done("make", 1, [t], [v], facets=sql(view)), done("read", 2, [v], facets=sql("SELECT a FROM v")))
    assert effects(lab.check("t", drop=["b"]))[1].get("read") == after_a_drop
    [added] = lab.check_sql({"m.sql": "ALTER TABLE s.t ADD COLUMN c int"}).verdicts
    assert effects(added)[1].get("read") == after_an_addition


@pytest.mark.parametrize(
    ("change", "is_refused"),
    [("ALTER b TYPE bigint", True), ("DROP b", True), ("DROP b CASCADE", False), ("ALTER c TYPE bigint", False)],
)
def test_postgresql_refuses_to_change_a_column_under_a_view(lab, change, is_refused):
    view = sql("CREATE VIEW v AS SELECT a FROM t WHERE b > 0")
    lab.feed(done("make", 1, [table("d.s.t", "a int, b int, c int")], [table("d.s.v", "a int")], facets=view))
    [verdict] = lab.check_sql({"m.sql": f"ALTER TABLE s.t {change}"}).verdicts
    assert ("refuses this while a view uses it: d.s.v" in (verdict.impact.note or "")) is is_refused
    assert verdict.severity == ("warning" if " c " in change else "breaking")


@pytest.mark.parametrize(
    ("setting", "after_a_drop", "after_an_addition"),
    [
        ("ignore", {"model": "fails", "read": "stale"}, {}),
        ("fail", {"model": "fails", "read": "stale"}, {"model": "fails", "read": "stale"}),
        ("append_new_columns", {"model": "changes"}, {}),
        ("sync_all_columns", {"model": "changes", "read": "fails"}, {}),
    ],
)
def test_an_incremental_model_that_selects_a_star_follows_its_setting(lab, setting, after_a_drop, after_an_addition):
    model = table("d.s.m", dbt_model={"config": {"incremental": {"on_schema_change": setting}}})
    lab.feed(
        done("load", 0, (), [table("d.s.t", "a int, b int")], facets=AIRFLOW_TASK),
        done("model", 1, "d.s.t", [model], facets=sql("select * from s.t", DBT)),
        done("read", 2, "d.s.m", "d.s.out", facets=sql("select b from s.m", DBT)),
    )
    assert effects(lab.check("t", drop=["b"]))[1] == after_a_drop
    assert effects(lab.check_sql({"m.sql": "ALTER TABLE s.t ADD c int"}).verdicts[0])[1] == after_an_addition


def test_the_table_that_dbt_names_for_a_tests_failures_is_no_dataset(lab):
    audit = table("d.s_dbt_test__audit.not_null_m_a", dbt_model={"config": {"materialized": "test"}})
    lab.feed(done("test", 1, "d.s.m", [audit], facets={"jobType": {"integration": "DBT", "jobType": "TEST"}}))
    assert lab.rows("MATCH (d:Dataset) RETURN d.name") == ["d.s.m"]
