"""The observer never changes what a task does, never fails it, and lets no data out."""

import gc
import json
import os
import pickle
import signal
import subprocess
import sys
import textwrap
import traceback
import warnings
import weakref
from contextlib import closing

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import psycopg
import psycopg2
import pyarrow as pa
import pytest

from tests.producers.python.shop import observe
from wakeline.producers.python import calls
from wakeline.producers.python.trace import Trace
from wakeline.schemas.python_facet import Escape, Need, Query


def reasons(steps):
    return [step.reason for step in steps if isinstance(step, Escape) and step.of is None]


def in_a_new_process(program):
    start = "import sys\nfrom wakeline.producers.python import observer\nobserver.start()\n"
    return subprocess.check_output([sys.executable, "-c", start + textwrap.dedent(program)], text=True).strip()


def test_a_warning_names_the_tasks_line(shop):
    def task():
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            df = pd.read_parquet(shop.parquet)
            df[df["id"].sort_values(ascending=False) > 1]
            df["amount"][0] = 1
        return [(each.category, each.filename, each.lineno) for each in caught]

    plain, seen = task(), []
    observe(lambda: seen.extend(task()))
    assert seen == plain
    assert {file for _, file, _ in plain} == {__file__}


def test_an_error_has_its_own_traceback_and_the_reads_before_it_are_kept(shop):
    def frames():
        try:
            pd.read_parquet(shop.parquet)["gone"]
        except KeyError as error:
            return [(each.filename, each.lineno) for each in traceback.extract_tb(error.__traceback__)]

    seen = []
    report, _ = observe(lambda: seen.extend(frames()))
    assert seen == frames()
    assert [each["name"] for each in report.inputs] == [shop.parquet]


def test_hooked_functions_can_be_pickled_and_held_by_a_class(shop):
    def task():
        class Reader:
            opener = open

        df = pd.DataFrame({"a": [1]})
        for function in (pd.read_csv, pd.DataFrame.sum, pa.table, open, os.replace):
            assert pickle.loads(pickle.dumps(function)) is function
        assert pickle.loads(pickle.dumps(df.sum))().tolist() == [1]
        with Reader().opener(shop.csv) as file:
            assert file.readline().startswith("id,")

    assert observe(task)[0].inputs


def test_a_function_that_was_taken_before_the_task_can_be_pickled():
    readers = [pd.read_csv, pd.concat]
    copies = []
    observe(lambda: copies.extend(pickle.loads(pickle.dumps(readers))))
    assert copies == readers


def test_numpy_treats_a_frame_and_a_series_as_it_did():
    def task():
        with pytest.raises(NotImplementedError):
            np.logaddexp(pd.DataFrame({"a": [1]}), pd.Series([1]))

    task()
    observe(task)


def test_psycopg2_keeps_its_own_classes(shop):
    def task():
        with closing(psycopg2.connect(shop.url)) as connection:
            cursor = connection.cursor()
            assert (type(connection), type(cursor)) == (
                psycopg2.extensions.connection,
                psycopg2.extensions.cursor,
            )
            cursor.execute("SELECT id FROM orders")

    assert [step.text for step in observe(task)[1]] == ["SELECT id FROM orders"]


def test_a_lazy_frame_reads_its_file_as_it_is_when_it_runs(shop):
    def task():
        pl.DataFrame({"a": [1]}).write_parquet(shop.out)
        plan = pl.scan_parquet(shop.out).head()
        pl.DataFrame({"b": ["x"]}).write_parquet(shop.out)
        assert plan.collect().to_dicts() == [{"b": "x"}]

    assert not reasons(observe(task)[1])


def test_no_frame_is_kept_alive(shop):
    def task():
        eager = pl.read_parquet(shop.parquet)
        frames = [pd.read_parquet(shop.parquet)[["id"]], eager, eager.lazy().select("id"), pa.table({"a": [1]})]
        references = [weakref.ref(frame) for frame in frames]
        del frames, eager
        assert [reference() for reference in references] == [None] * 4

    gc.disable()
    try:
        assert observe(task)[1]
    finally:
        gc.enable()


def test_the_libraries_are_as_they_were_after_the_task(shop):
    def members():
        return [dict(vars(each)) for each in (pd.DataFrame, pa.Table, psycopg2.extensions.cursor, duckdb)]

    observe(lambda: pd.read_parquet(shop.parquet))
    before = members()
    observe(lambda: pd.read_parquet(shop.parquet))
    assert members() == before
    assert type(vars(pd.DataFrame)["merge"]).__name__ == "function"


def test_a_fault_of_ours_gives_unknown_and_logs_no_data(shop, monkeypatch, caplog):
    def broken(frame):
        raise ValueError("first@example.org")

    def task():
        monkeypatch.setitem(calls.COLUMNS_OF, pa.Table, broken)
        assert pa.Table.from_pandas(pd.read_parquet(shop.parquet)).num_rows == 4

    assert reasons(observe(task)[1]) == ["wakeline could not follow `from_pandas`"]
    assert "ValueError" in caplog.text
    assert "example.org" not in caplog.text


def test_a_timeout_that_strikes_inside_a_rule_still_ends_the_task(shop, monkeypatch):
    def time_out(number, frame):
        raise TimeoutError

    def task():
        monkeypatch.setattr(Trace, "frame", staticmethod(lambda _: signal.raise_signal(signal.SIGUSR1)))
        pd.read_parquet(shop.parquet).to_csv(shop.out_csv)

    before = signal.signal(signal.SIGUSR1, time_out)
    try:
        with pytest.raises(TimeoutError):
            observe(task)
    finally:
        signal.signal(signal.SIGUSR1, before)


def test_no_library_is_imported_for_the_observers_sake():
    heavy = "{'pandas', 'polars', 'pyarrow', 'duckdb', 'deltalake', 'sqlalchemy', 'sqlglot', 'psycopg', 'numpy'}"
    assert in_a_new_process(f"import pymysql; observer.stop(); print({heavy} & set(sys.modules))") == "set()"


def test_a_version_that_cannot_be_followed_gives_unknown(tmp_path):
    (tmp_path / "polars.py").write_text("__version__ = '9.0.0'")
    (tmp_path / "orders.csv").write_text("id\n")
    program = f"""
        sys.path.insert(0, {str(tmp_path)!r})
        import polars
        open({str(tmp_path / "orders.csv")!r}).close()
        print(observer.stop().job_facets)"""
    assert "wakeline can't follow polars 9.0" in in_a_new_process(program)


def test_a_forked_child_is_not_observed_and_its_parent_cannot_say_what_it_used(shop):
    def task():
        pd.read_parquet(shop.parquet)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            if not (child := os.fork()):
                os._exit(Trace.current is not None)
        assert os.waitpid(child, 0)[1] == 0

    assert reasons(observe(task)[1]) == ["it forks a process"]


def test_a_long_loop_loses_its_hook_and_gives_unknown(shop):
    def task():
        df = pd.read_parquet(shop.parquet)
        assert sum(df.at[0, "id"] for _ in range(600)) == 600
        assert type(vars(type(df.at))["__getitem__"]).__name__ == "function"

    _, steps = observe(task)
    assert reasons(steps) == ["it calls `__getitem__` too often to be followed"]
    assert [step.columns for step in steps if isinstance(step, Need)] == [("id",)]


def test_the_facet_is_the_same_however_many_statements_run(shop):
    def task(count):
        with psycopg.connect(shop.url) as connection:
            for number in range(count):
                connection.execute(f"INSERT INTO report (id, label) VALUES ({number}, 'row {number}')")
            connection.execute("DELETE FROM report")
            assert len(Trace.current.statement_shapes) < 5

    few, many = (observe(task, count)[0].job_facets for count in (2, 1000))
    assert few == many
    assert len(few["wakeline_python"]["steps"]) == 2


def test_past_its_bound_the_facet_says_unknown(shop):
    def task():
        with psycopg.connect(shop.url) as connection:
            for number in range(500):
                connection.execute(f"SELECT id AS id_{number} FROM orders")

    _, steps = observe(task)
    assert len(steps) == 401
    assert reasons(steps) == ["it takes more steps than wakeline keeps"]


def test_no_value_or_credential_is_reported(shop, tmp_path):
    def task():
        with psycopg.connect(shop.url, password="hunter2") as connection:
            connection.execute(
                "SELECT * FROM customers WHERE email = 'first@example.org' /* hunter2 */ OR 4711 = %s", [1]
            )
        df = pd.read_parquet(shop.customers).query("name == 'First Buyer'")
        df[df["email"] != "hunter2"].fillna("hunter2").to_csv(shop.out_csv, header=False, index=False)
        pd.read_csv(shop.out_csv, header=None)
        duckdb.sql("SELECT * FROM df WHERE name <> 'First Buyer'").filter("email <> 'hunter2'").fetchall()

    report, steps = observe(task)
    text = json.dumps([report.job_facets, report.inputs, report.outputs]).replace(str(tmp_path), "")
    assert [secret for secret in ("hunter2", "example.org", "Buyer", " 4711") if secret in text] == []
    assert sum(isinstance(step, Query) for step in steps) == 3
