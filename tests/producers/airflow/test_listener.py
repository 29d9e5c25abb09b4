"""The listener's decisions, without Airflow. test_real_airflow.py shows that Airflow calls it as these tests do."""

import logging
import sys
from datetime import datetime, timedelta, timezone
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest
from deltalake import write_deltalake

from wakeline.producers.airflow import declare
from wakeline.producers.airflow.hook_lineage import hook_statements
from wakeline.producers.airflow.listener import WakelineListener, usable_hooks
from wakeline.producers.airflow.row_counts import CountedStatement, rows_loaded
from wakeline.producers.airflow.task_run import ListenerSettings, TaskRun
from wakeline.producers.python import observer


class Recorder:
    run_id = "run-1"

    def __init__(self):
        self.events, self.requests, self.closed = [], [], 0
        self.counts, self.reports = [], []

    def emit(self, event_type, reads, writes, facets):
        self.events.append((event_type, *([(d.namespace, d.name) for d in side] for side in (reads, writes))))
        self.counts += [(d.name, d.rows) for d in writes if d.rows is not None]

    def emit_observed(self, report):
        self.reports.append(report)

    def request(self, request):
        self.requests.append(request)

    def close(self):
        self.closed += 1


def asset(uri, **extra):
    return SimpleNamespace(uri=uri, extra=extra)


def task_instance(task_id="task", outlets=()):
    return SimpleNamespace(
        dag_id="dag",
        task_id=task_id,
        run_id="manual",
        map_index=-1,
        state="running",
        start_date=datetime(2026, 1, 1, tzinfo=timezone.utc),
        task=SimpleNamespace(inlets=[], outlets=outlets),
    )


@pytest.fixture
def sent(monkeypatch):
    monkeypatch.setattr(TaskRun, "current", None)
    yield Recorder()
    observer.stop()


def start(sent, instance, aliased=(), **settings):
    listener = WakelineListener(lambda _: sent, lambda _: list(aliased), ListenerSettings(**settings))
    listener.on_task_instance_running(instance)
    return listener


@pytest.mark.parametrize(
    ("given", "datasets"),
    [
        ("s3a://bucket/a/", [("s3://bucket", "a")]),
        ("s3://key:secret@bucket/a", [("s3://bucket", "a")]),
        ("delta:/lake/a", [("file", "/lake/a")]),
        ("delta://s3://bucket/a", [("s3://bucket", "a")]),
        (Path("/lake/a"), [("file", "/lake/a")]),
        ("here.csv", [("file", str(Path("here.csv").absolute()))]),
        (asset("gs://bucket/a"), [("gs://bucket", "a")]),
        (("bigquery", "p.d.t"), [("bigquery", "p.d.t")]),
        (("s3://bucket", "a/b"), [("s3://bucket", "a/b")]),
        (("/a", "/b"), [("file", "/a"), ("file", "/b")]),
        (["/a", "/a", ("kafka://broker:9092", "clicks")], [("file", "/a"), ("kafka://broker:9092", "clicks")]),
    ],
)
def test_declare_takes_what_people_write(sent, given, datasets):
    start(sent, task_instance())
    declare(reads=given)
    declare(reads=given)
    assert sent.events == [("OTHER", datasets, [])]


@pytest.mark.parametrize("wrong", [42, "", "postgres://me:hunter2@db/shop/orders", asset("signal"), "s3://[oops"])
def test_declare_names_what_it_cannot_use_and_sends_the_rest(sent, wrong, caplog):
    start(sent, task_instance())
    declare(writes=[wrong, "/a"])
    assert sent.events == [("OTHER", [], [("file", "/a")])]
    assert "is left out of the lineage" in caplog.text
    assert "hunter2" not in caplog.text


def test_declared_row_counts_add_up(sent):
    start(sent, task_instance())
    for path, rows in ("/a", 0), ("/a", 5), ("/b", 1), ("/a", -1), ("/a", 2):
        declare(writes=path, rows=rows)
    assert sent.counts == [("/a", 0), ("/a", 5), ("/b", 1), ("/a", 7)]


@pytest.mark.parametrize(("writes", "rows"), [(["/a", "/b"], 1), (["/a", 42], 1), ("/a", "many"), ("/a", 1.5)])
def test_a_doubtful_row_count_is_logged_and_the_lineage_is_still_sent(sent, writes, rows, caplog):
    start(sent, task_instance())
    declare(writes=writes, rows=rows)
    assert (sent.events[0][2][0], sent.counts) == (("file", "/a"), [])
    assert caplog.records[-1].levelname == "WARNING"


ORDERS = ("postgres://db:5432", "shop.raw.orders")


@pytest.mark.parametrize(
    ("ran", "rows"),
    [
        ([("INSERT INTO raw.orders SELECT * FROM app.orders;", 0)], 0),
        ([('-- nightly; insert into x\ninsert into "RAW"."orders"(a) values (\';\')', 1)], 1),
        ([("DELETE FROM raw.orders", 9), ("MERGE INTO raw.orders USING s ON true", 4), ("SELECT 1", 1)], 4),
        ([("CREATE TABLE orders (a int)", None), ("COPY orders (a) FROM STDIN", 3), ("INSERT INTO orders", 2)], 5),
        ([("CREATE TABLE raw.orders AS SELECT 1", 1), ("COPY raw.orders TO STDOUT", 8)], 1),
        ([("UPDATE raw.orders SET a = 1", 9)], None),
        ([("INSERT INTO app.orders VALUES (1)", 1)], None),
        ([("INSERT INTO raw.orders VALUES (1)", 1), ("INSERT INTO raw.orders VALUES (2)", -1)], None),
        ([("INSERT INTO raw.orders VALUES (1)", 1), ("INSERT INTO orders VALUES (2)", 1)], None),
        ([("DELETE FROM raw.orders; INSERT INTO raw.orders VALUES (1)", 9)], None),
        ([("INSERT INTO raw.orders VALUES (1); SELECT 1", 1)], None),
        ([("WITH new AS (INSERT INTO raw.orders SELECT 1 RETURNING a) SELECT count(*) FROM new", 1)], None),
        ([("CREATE TEMP TABLE orders (a int)", None), ("INSERT INTO orders VALUES (1)", 1)], None),
    ],
)
def test_a_table_has_a_count_only_if_all_its_loads_have_one(ran, rows):
    assert rows_loaded([CountedStatement("shop", *each) for each in ran], [ORDERS]) == [rows]


def test_a_count_that_may_be_another_tables_or_not_of_rows_is_left_out():
    insert = CountedStatement("shop", "INSERT INTO orders VALUES (1)", 1)
    assert rows_loaded([insert], [ORDERS, (ORDERS[0], "shop.app.orders")]) == [None, None]
    assert rows_loaded([insert, CountedStatement("other", insert.sql, 1)], [ORDERS]) == [None]
    create = CountedStatement("shop", "CREATE TABLE orders AS SELECT * FROM big", 1)
    assert rows_loaded([create], [("snowflake://acme", "SHOP.RAW.ORDERS")]) == [None]


def test_of_the_statements_events_the_last_load_has_the_total():
    ran = [
        CountedStatement("shop", sql, 2) for sql in ("INSERT INTO orders", "INSERT INTO orders", "DELETE FROM orders")
    ]
    assert [rows_loaded(ran, [ORDERS], number) for number in (1, 2, 3)] == [[None], [4], [None]]


def test_hooks_counts_include_repeats_and_are_dropped_once_the_collector_is_full(monkeypatch):
    hook = SimpleNamespace(conn_name_attr="conn_id", conn_id="shop")
    values = [("sql_job", {"sql": "a", "row_count": 2}), ("other", "text"), ("sql_job", {"sql": "b"})]
    extras = [SimpleNamespace(key=key, value=value, count=3, context=hook) for key, value in values]
    collector = SimpleNamespace(collected_assets=SimpleNamespace(extra=extras))
    module = SimpleNamespace(get_hook_lineage_collector=lambda: collector)
    monkeypatch.setitem(sys.modules, "airflow.sdk.lineage", module)
    assert hook_statements() == [CountedStatement("shop", "a", 6), CountedStatement("shop", "b", None)]
    module.MAX_COLLECTED_EXTRA = 3
    assert hook_statements() == []


def test_declare_does_nothing_after_the_task(sent):
    instance = task_instance()
    start(sent, instance).on_task_instance_success(instance)
    declare(reads="/a")
    assert sent.events == []


@pytest.mark.parametrize(
    ("setting", "locations"),
    [
        ("all", ["/aliased", "/declared", "/marked.csv", "s3://b/100%25", "s3://b/marked"]),
        ("marked", ["/marked.csv", "s3://b/marked"]),
        ("none", []),
    ],
)
def test_commits_are_asked_for_where_a_delta_table_may_be(sent, setting, locations):
    outlets = [asset(uri) for uri in ("s3://b/100%25", "s3://b/a.csv", "hdfs://n/a", "delta:///marked.csv", "signal")]
    instance = task_instance(outlets=[*outlets, asset("s3a://b/marked", format="Delta"), object()])
    listener = start(sent, instance, aliased=[asset("/aliased")], delta_commits=setting)
    declare(reads="/read", writes="/declared")
    listener.on_task_instance_failed(instance)
    assert [request.location for request in sent.requests] == locations
    assert all(request.start_us == instance.start_date.timestamp() * 1e6 for request in sent.requests)


@pytest.mark.parametrize("end", ["on_task_instance_success", "on_task_instance_failed"])
def test_what_a_task_was_seen_to_write_is_sent_and_only_its_own_commits_are_asked_for(sent, tmp_path, end):
    instance = task_instance(outlets=[asset(str(tmp_path))])
    instance.task.python_callable = lambda: write_deltalake(tmp_path, pd.DataFrame({"id": [1]}))
    listener = start(sent, instance)
    instance.task.python_callable()
    getattr(listener, end)(instance)
    assert [[output["name"] for output in report.outputs] for report in sent.reports] == [[str(tmp_path)]]
    assert [(request.location, request.versions) for request in sent.requests] == [(str(tmp_path), (0,))]


def test_with_python_off_only_declared_columns_are_sent(sent, tmp_path):
    listener = start(sent, instance := task_instance(), python=False)
    pd.DataFrame({"id": [1]}).to_csv(tmp_path / "a.csv")
    declare(reads="s3://raw/a.csv", needs=["id"])
    listener.on_task_instance_success(instance)
    assert [([each["name"] for each in report.inputs], report.outputs) for report in sent.reports] == [(["a.csv"], [])]


def test_a_skip_is_reported_once_with_a_hook_or_without(sent):
    for has_hook in True, False:
        instance = task_instance()
        listener = start(sent, instance)
        instance.state = "skipped"
        if has_hook:
            listener.on_task_instance_skipped(instance)
        listener.before_stopping()
        listener.before_stopping()
    assert (sent.events, sent.closed) == ([("COMPLETE", [], [])] * 2, 2)


def test_a_deferred_task_gives_its_events_time_to_leave_and_has_no_end(sent):
    start(sent, task_instance(outlets=[asset("/a")])).before_stopping()
    assert ([each[0] for each in sent.events], sent.requests, sent.closed) == (["OTHER"], [], 1)


@pytest.mark.parametrize("airflow_remembers", [False, True])
def test_a_deferred_tasks_commits_are_asked_for_from_its_first_start(sent, airflow_remembers):
    xcoms, first = {}, task_instance().start_date
    for resumed in range(3):
        instance = task_instance(outlets=[asset("/a")])
        instance._ti_context_from_server = SimpleNamespace(next_method="execute_complete" if resumed else None)
        instance.xcom_push, instance.xcom_pull = xcoms.__setitem__, lambda key, task_ids, map_indexes: xcoms.get(key)
        if airflow_remembers:
            instance._ti_context_from_server.start_date = first
        else:
            instance.start_date += timedelta(hours=resumed)
        listener = start(sent, instance)
        if resumed == 2:
            listener.on_task_instance_success(instance)
        listener.before_stopping()
    assert [request.start_us for request in sent.requests] == [first.timestamp() * 1e6]
    assert len(xcoms) == (0 if airflow_remembers else 1)


@pytest.mark.parametrize("module", ["airflow.lineage.hook", "airflow.sdk.lineage"])
def test_a_task_inherits_no_hook_lineage_from_another_in_its_process(sent, monkeypatch, module):
    collector = SimpleNamespace(_inputs={}, _extra={"sql": "from its own pre_execute"})
    monkeypatch.setitem(sys.modules, module, SimpleNamespace(get_hook_lineage_collector=lambda: collector))
    listener = start(sent, task_instance("first"))
    collector._inputs["orders"] = "read before it deferred"
    listener.on_task_instance_running(task_instance("first"))
    assert (len(collector._inputs), len(collector._extra)) == (1, 1)
    listener.on_task_instance_running(task_instance("second"))
    assert (collector._inputs, collector._extra) == ({}, {})


@pytest.mark.parametrize("audit", [True, False])
def test_the_end_of_a_task_that_ran_elsewhere_is_only_audited(sent, caplog, audit):
    caplog.set_level(logging.INFO, "wakeline.audit")
    start(sent, task_instance(), audit=audit).on_task_instance_skipped(task_instance("other"))
    lines = [
        "task running: dag_id=dag task_id=task run_id=manual map_index=-1 lineage_run_id=run-1",
        "task skipped: dag_id=dag task_id=other run_id=manual map_index=-1",
    ]
    assert (caplog.messages, sent.events) == (lines if audit else [], [])


def test_no_hook_raises(sent, caplog):
    sent.emit = sent.request = sent.close = None
    instance = task_instance(outlets=[asset("/a")])
    listener = start(sent, instance)
    for name in vars(WakelineListener):
        if name.startswith("on_") and name != "on_task_instance_running":
            getattr(listener, name)(instance)
            getattr(listener, name)(object())
    listener.before_stopping()
    listener.on_task_instance_running(object())
    assert "doesn't affect the task" in caplog.text


def test_a_hook_that_does_not_fit_this_airflow_is_logged_and_left_out(caplog):
    specs = {f"on_task_instance_{state}": lambda previous, task_instance: None for state in ("running", "success")}
    specs |= {f"on_dag_run_{state}": lambda dag_run, msg: None for state in ("running", "success", "failed")}
    specs["on_task_instance_failed"] = lambda ti: None
    assert {hook.__name__ for hook in usable_hooks(specs)} == set(specs) - {"on_task_instance_failed"}
    assert caplog.messages == [
        "This Airflow's hook on_task_instance_failed passes no task_instance, so wakeline skips that hook",
        "This Airflow has no listener hook before_stopping, so wakeline skips that hook",
    ]
