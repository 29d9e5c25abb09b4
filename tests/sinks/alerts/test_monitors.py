"""The failure, freshness and volume monitors, as they run on the graph."""

import json
import random

import pytest

from tests.events import AIRFLOW_TASK, JOBS, at, captured, commit, done, event, fleet_commits, lifecycle, table
from tests.graphs import names
from wakeline.domain.monitors.settings import MonitorRule, MonitorSettings
from wakeline.schemas.events import retirement
from wakeline.schemas.times import to_datetime, to_micros

DAY = 24 * 60


def task(phase, name, minutes, outputs=(), tried=1, retries=0, inputs=()):
    airflow = {
        "dag": {"timetable": {"expression": "0 0 * * *", "timezone": "UTC"}},
        "task": {"retries": retries},
        "taskInstance": {"try_number": tried},
    }
    facets = {"airflow": airflow} | ({"errorMessage": {"message": f"try {tried}\nmore"}} if phase == "FAIL" else {})
    parent = "dag", f"dag@{minutes // DAY}"
    return event(phase, f"{name}@{minutes}", f"dag.{name}", minutes, inputs, outputs, parent, AIRFLOW_TASK, facets)


def dag_end(phase, minutes, **states):
    return event(phase, f"dag@{minutes // DAY}", "dag", minutes, run_facets={"airflowState": {"tasksState": states}})


def counted(name, rows, **more):
    return table(name, **more) | {"outputFacets": {"outputStatistics": {"rowCount": rows}}}


def said(pending_alerts):
    return [(pending.kind, pending.name, pending.job_name) for pending in pending_alerts]


def test_a_failure_names_its_error_and_what_is_stale_once_there_is_no_try_left(lab):
    lab.feed(task("COMPLETE", "load", 0, "raw"), done("report", 1, "raw", "out"), task("FAIL", "load", 9, retries=1))
    assert lab.monitor(10) == []
    lab.feed(task("FAIL", "load", 20, tried=2, retries=1), dag_end("FAIL", 21, load="failed"))
    (alert,) = lab.raise_alerts(lab.monitor(22))
    assert (alert.kind, alert.severity, alert.dataset.name) == ("failure", "breaking", "raw")
    assert (alert.summary, alert.details["error"]) == ("dag.load failed: try 2", "try 2\nmore")
    assert [(job.name, job.effect) for job in alert.impact.jobs] == [("dag.load", "fails"), ("report", "stale")]
    assert names(alert.impact.datasets) == ["out"]


def test_a_task_that_gives_up_with_tries_left_has_failed_and_one_that_then_succeeds_has_not(lab):
    lab.feed(task("FAIL", "a", 1, "a", retries=3), task("FAIL", "b", 2, "b", retries=3), task("FAIL", "notify", 2))
    lab.feed(task("COMPLETE", "b", 3, "b", tried=2, retries=3), dag_end("FAIL", 4, a="failed", b="success"))
    assert said(lab.monitor(5)) == [("failure", "a", "dag.a")]


def test_the_lowest_run_that_writes_stands_for_all_that_fail_with_it(lab):
    def build(minutes, *model_phases, end="FAIL"):
        above = "dag.dbt", f"dbt@{minutes}"
        models = [event(p, f"m@{minutes}", "model", minutes, (), "t" * (p != "FAIL"), above) for p in model_phases]
        statement = event(end, f"s@{minutes}", "model.sql.1", minutes, parent=("model", f"m@{minutes}"))
        return [*models, *([statement] if models else []), task(end, "dbt", minutes), dag_end(end, minutes + 1)]

    lab.feed(*build(0, "COMPLETE", end="COMPLETE"), *build(DAY, "FAIL"))
    assert said(lab.monitor(DAY + 2)) == [("failure", "t", "model")]
    lab.feed(*build(2 * DAY))  # it failed before any model began
    assert ("failure", "t", "dag.dbt") in said(lab.monitor(2 * DAY + 2))


def test_a_table_is_late_by_its_dags_schedule_unless_it_is_retired_dropped_or_passed_over(lab):
    jobs = "late", "retired", "dropped", "moved"
    lab.feed(*(task("COMPLETE", job, 5, job) for job in jobs))
    assert lab.monitor(DAY + 300) == []
    lab.feed(
        retirement(JOBS, "dag.retired", to_micros(at(10))),
        done("drop", 10, (), [lifecycle("dropped", "DROP")]),
        task("COMPLETE", "moved", DAY + 5, "elsewhere"),
    )
    (late,) = lab.monitor(DAY + 400)
    assert (late.name, to_datetime(late.at)) == ("late", at(DAY + 365))
    assert json.loads(late.details)["expected_at"] == "2026-06-02T00:05:00Z"
    assert late.summary.endswith("It is written by dag.late, in dag, which did start.")
    assert lab.monitor(DAY + 600) == []


def test_a_new_setting_moves_the_deadlines_that_are_set(lab):
    assert lab.feed(done("load", 0, (), "t")).monitor(600) == []
    settings = MonitorSettings(tables=(MonitorRule("t", schedule="1h", grace="5m"),))
    assert [to_datetime(late.at) for late in lab.monitor(600, settings)] == [at(65)]


def test_delta_commits_give_the_counts_and_the_task_gives_the_schedule_in_either_order(lab):
    lake = [table("/lake", namespace="file")]
    for day, rows in enumerate([100, 110, 90, 105, 0]):
        pair = task("COMPLETE", "export", day * DAY + 6, lake), commit("/lake", day, day * DAY + 5, rows_inserted=rows)
        found = [alert for item in pair[:: -1 if day % 2 else 1] for alert in lab.feed(item).monitor(day * DAY + 7)]
        assert [(alert.rule, alert.version) for alert in found] == ([] if rows else [("empty_load", day)])
    assert said(lab.monitor(6 * DAY)) == [("freshness", "/lake", "dag.export")]


def test_the_live_monitors_say_just_what_backtest_says(lab):
    noise, faults = random.Random(1), {25: None, 32: 0, 40: 0.2, 47: None, 48: None, 55: 3}
    loads = [
        done("load", day * DAY + noise.randrange(40), (), [counted("t", round(noise.gauss(1000, 30) * share))])
        for day in range(60)
        if (share := faults.get(day, 1)) is not None
    ]
    live = []
    for day in [*range(20, 34), *range(36, 63, 4)]:  # some deadlines pass by the clock, and some between two looks
        due = [load for load in loads if load["eventTime"] < at(day * DAY + 900).isoformat()]
        loads = loads[len(due) :]
        live += lab.feed(*due).monitor(day * DAY + 900)
    live += lab.monitor(70 * DAY)
    result = lab.backtest("t")
    assert [(f.monitor, f.at, f.update_at, f.summary) for f in result.findings] == [
        (alert.kind, to_datetime(alert.at), to_datetime(alert.since), alert.summary.partition(" It is")[0])
        for alert in live
    ]
    assert [(f.monitor[0], (f.at - at(0)).days) for f in result.findings] == list(
        zip("fvvfvf", (25, 32, 40, 47, 55, 60), strict=True)
    )
    assert (result.updates, result.counted) == (57, 57)


def test_history_that_comes_after_newer_runs_is_still_judged(lab):
    loads = [done("load", day * DAY, (), [counted("t", 0 if day == 10 else 500)]) for day in range(15)]
    assert lab.feed(loads[-1]).monitor(14 * DAY) == []
    assert [to_datetime(alert.at) for alert in lab.feed(*loads[:-1]).monitor(14 * DAY)] == [at(10 * DAY)]


def test_a_series_goes_on_when_its_last_file_is_forgotten(lab):
    def file(day):
        return [table(f"/out/contacts_2026-06-0{day + 1}.csv", namespace="file")]

    lab.feed(task("COMPLETE", "send", 0, file(0))).monitor(1)
    lab.database.write(lambda tx: tx.value("MATCH (n:Dataset|Job|Run) DETACH DELETE n"))
    lab.restart()
    assert [late.rule for late in lab.feed(task("COMPLETE", "send", 3 * DAY, file(3))).monitor(3 * DAY)] == [
        "missed_schedule"
    ]


def test_the_monitors_get_their_work_in_parts_however_many_tables_one_transaction_writes(lab, monkeypatch):
    monkeypatch.setattr("wakeline.sinks.graph.outbox.UPDATES_AT_ONCE", 4)
    lab.feed(*(task("COMPLETE", f"load{n}", n, f"a{n} b{n}") for n in range(5)))
    assert lab.rows("MATCH (o:Outbox) RETURN o.part, o.size") == [(0, 4), (1, 4), (2, 2)]
    assert len(lab.monitor(2 * DAY)) == 10


def test_a_cleared_task_has_its_retries_again(lab):
    def try_again(tried, phase):
        return lab.feed(task(phase, "load", tried, "t", tried=tried, retries=1)).monitor(tried + 1)

    lab.feed(task("COMPLETE", "load", 1, "t", retries=1), task("COMPLETE", "load", 2, "t", tried=2, retries=1))
    assert try_again(3, "FAIL") == []
    assert said(try_again(4, "FAIL")) == [("failure", "t", "dag.load")]
    assert try_again(5, "FAIL") == []


def test_a_part_of_the_history_is_judged_only_as_far_as_it_goes(lab):
    lab.feed(task("COMPLETE", "stops", 0, "a"), *(task("COMPLETE", "load", day * DAY, "b") for day in range(3)))
    assert said(lab.monitor(9 * DAY, more_may_come=True)) == [("freshness", "a", "dag.stops")]
    assert lab.feed(task("COMPLETE", "load", 3 * DAY, "b")).monitor(9 * DAY, more_may_come=True) == []
    assert [to_datetime(late.at) for late in lab.monitor(9 * DAY)] == [at(4 * DAY + 360)]


def test_a_write_that_both_spark_and_the_log_report_is_one_update(lab):
    lab.feed(*captured("fleet/spark.jsonl"), *fleet_commits())
    assert lab.backtest("telematics.vehicles").updates == 5


def test_deleting_from_a_delta_table_does_not_make_it_fresh(lab):
    lab.feed(commit("/lake", 0, 0), commit("/lake", 1, DAY, operation="DELETE"))
    settings = MonitorSettings(tables=(MonitorRule("/lake", schedule="@daily"),))
    assert [to_datetime(late.since) for late in lab.monitor(DAY + 400, settings)] == [at(0)]


def test_settings_match_a_table_under_any_of_its_names(lab):
    symlinks = {"identifiers": [{"namespace": "hive://meta:9083", "name": "sales.orders", "type": "TABLE"}]}
    lab.feed(done("load", 0, (), [table("orders", namespace="s3://lake", symlinks=symlinks)]))
    settings = MonitorSettings(tables=(MonitorRule("sales.*", schedule="1h"),))
    assert said(lab.monitor(100, settings)) == [("freshness", "orders", "load")]


@pytest.mark.parametrize(
    ("namespace", "columns", "rows"),
    [("snowflake://a", "id int", None), ("snowflake://a", None, 500), ("postgres://db:5432", "id int", 500)],
)
def test_dbts_count_is_left_out_where_it_is_the_catalogues_total(lab, namespace, columns, rows):
    model = {"jobType": {"integration": "DBT", "jobType": "MODEL"}}
    lab.feed(done("model", 0, (), [counted("d.s.t", 500, columns=columns, namespace=namespace)], facets=model))
    assert lab.rows("MATCH ()-[w:WROTE]->() RETURN w.rows") == [rows]
