"""What the steps of a Python task give in the graph, and in an impact."""

import pytest
from msgspec import to_builtins

from tests.events import AIRFLOW_TASK, NS, done, table
from tests.sinks.graph.test_sql import effects, hook, needs, seen
from tests.stages import Stream
from wakeline.schemas.python_facet import Escape, Field, Frame, Need, PythonFacet, Query, Read, Write
from wakeline.stream_app.settings import ExcludeSettings, Rules

ORDERS = seen(0, "shop.public.orders", "id int, amount int, note text, email text")


def query(text, **more):
    return Query(text, "postgres", NS, "shop", **more)


def copied(step, names, inputs=None):
    return Frame(tuple(Field(name, ((step, name),)) for name in names.split()), inputs or (step,))


def task(minutes, *steps, name="dag.task", code="v1"):
    """A run that lists the tables and files of its reads and writes, as the observer's do."""
    inputs, outputs = (
        [table(step.name, namespace=step.namespace) for step in steps if isinstance(step, kind)]
        for kind in (Read, Write)
    )
    facet = to_builtins(PythonFacet(1, steps, {"task.py": code}))
    return done(name, minutes, inputs, outputs, facets=AIRFLOW_TASK | {"wakeline_python": facet})


def reasons(verdict):
    return {job.name: (job.effect, job.reason) for job in verdict.impact.jobs}


LOAD = task(
    1,
    query("SELECT * FROM orders"),
    copied(0, "id amount note email"),
    Write("file", "/lake/bronze", 1, "replace"),
    name="load",
)
CLEAN = task(
    2,
    Read("file", "/lake/bronze", ("id", "amount", "note", "email")),
    Need(0, ("email",), at="clean.py:11"),
    Frame((Field("id", ((0, "id"),)), Field("domain", made_from=((0, "email"),))), (0,)),
    Write("file", "/lake/silver", 2, "replace"),
    name="clean",
)


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 1, 0)])
def test_a_drop_is_followed_through_a_task_to_the_line_that_needs_it(lab, order):
    lab.feed_each([ORDERS, LOAD, CLEAN][n] for n in order)
    assert reasons(lab.check("orders", drop=["email"])) == {
        "clean": ("fails", "it uses /lake/bronze.email at clean.py:11"),
        "load": ("changes", "it passes shop.public.orders.email on"),
    }
    assert effects(lab.check("orders", drop=["note"])) == ("warning", {"load": "changes"})
    assert lab.feeds() == ["/lake/bronze>/lake/silver", "shop.public.orders>/lake/bronze"]
    assert "/lake/bronze.email>/lake/silver.domain" in lab.column_feeds()
    assert needs(lab) == ["clean:/lake/bronze.email"]


def test_only_the_columns_that_escape_are_unknown(lab):
    escape = Escape("it hands columns to a library", 0, ("note",), at="t.py:3")
    lab.feed(ORDERS, task(1, query("SELECT * FROM orders"), escape))
    assert reasons(lab.check("orders", drop=["note"])) == {
        "dag.task": ("unknown", "it hands columns to a library at t.py:3")
    }
    assert effects(lab.check("orders", drop=["email"])) == ("warning", {})


def test_sql_over_frames_and_files_is_resolved(lab):
    text = "SELECT f.id, sum(r.rate) AS total FROM frame f JOIN read_csv('rates.csv') r USING (id) GROUP BY 1"
    steps = (
        Read("file", "/lake/a", ("id", "x")),
        copied(0, "id x"),
        Read("file", "/in/rates.csv", ("id", "rate", "unused")),
        Query(text, "duckdb", tables={"frame": 1, "rates.csv": 2}, columns=("id", "total")),
        Write("file", "/lake/b", 3, "replace"),
    )
    lab.feed(task(1, *steps))
    assert lab.column_feeds() == ["/in/rates.csv.rate>/lake/b.total", "/lake/a.id>/lake/b.id"]
    assert needs(lab) == ["dag.task:/in/rates.csv.id", "dag.task:/in/rates.csv.rate", "dag.task:/lake/a.id"]


@pytest.mark.parametrize(
    "statement",
    [
        "INSERT INTO orders (id, note) VALUES (%s, %s)",
        "INSERT INTO public.orders (id, note) VALUES %s",
        "COPY orders (id, note) FROM STDIN",
    ],
)
def test_rows_that_are_bound_to_a_statement_keep_their_origins(lab, statement):
    lab.feed(ORDERS, task(1, Read("file", "/in/a.csv", ("a", "b")), copied(0, "a b"), query(statement, rows=1)))
    assert lab.column_feeds() == ["/in/a.csv.a>shop.public.orders.id", "/in/a.csv.b>shop.public.orders.note"]
    assert lab.feeds() == ["/in/a.csv>shop.public.orders"]
    assert effects(lab.check("/in/a.csv", drop=["b"])) == ("breaking", {"dag.task": "fails"})


@pytest.mark.parametrize(
    ("rules", "said"), [({"notNull": ["id"], "defaults": []}, ["fails", "changes"]), (None, ["unknown"] * 2)]
)
def test_a_column_that_is_appended_by_name_is_needed_if_its_table_requires_it(lab, rules, said):
    target = seen(0, "shop.public.orders", "id int, note text", **({"wakeline_constraints": rules} if rules else {}))
    steps = (
        Read("file", "/in/a.csv", ("id", "note")),
        copied(0, "id note"),
        Write(NS, "shop.public.orders", 1, "insert"),
    )
    lab.feed(target, task(1, *steps))
    assert [effects(lab.check("/in/a.csv", drop=[column]))[1]["dag.task"] for column in ("id", "note")] == said


def test_each_output_has_its_own_inputs_and_a_dropped_staging_table_is_none(lab):
    steps = (
        *(Read("file", f"/in/{name}", ("id",)) for name in "abc"),
        Write("file", "/out/a", 0, "replace"),
        Write(NS, "shop.public.staged", 1, "replace"),
        query("INSERT INTO orders (id) SELECT id FROM staged; DROP TABLE staged"),
    )
    lab.feed(ORDERS, task(1, *steps))
    assert (lab.feeds(), lab.feeds(current=False)) == (["/in/a>/out/a", "/in/b>shop.public.orders"], [])
    assert lab.rows("MATCH (d:Dataset) WHERE d.name ENDS WITH 'staged' RETURN d.name") == []


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 1, 0)])
def test_a_branch_counts_for_as_long_as_the_code_is_the_same(lab, order):
    star = query("SELECT * FROM orders")
    runs = [ORDERS, task(1, star, Need(0, ("note",), at="t.py:9")), task(2, star, Need(0, ("id",), at="t.py:5"))]
    lab.feed_each(runs[n] for n in order)
    assert needs(lab) == ["dag.task:shop.public.orders.id", "dag.task:shop.public.orders.note"]
    assert effects(lab.check("orders", drop=["note"])) == ("breaking", {"dag.task": "fails"})
    lab.feed(task(3, star, Need(0, ("id",), at="t.py:5"), code="v2"))
    assert needs(lab) == ["dag.task:shop.public.orders.id"]


def test_a_statement_that_a_hook_reported_too_counts_once(lab):
    statement, _ = hook("dag.task", 1, "SELECT * FROM orders WHERE id > 5;")
    lab.feed(ORDERS, statement, task(1, query("SELECT * FROM orders WHERE id > %s")))
    assert effects(lab.check("orders", drop=["note"])) == ("warning", {})


def test_a_table_is_sought_on_the_tasks_own_server_and_in_the_default_schema(lab):
    others = (
        seen(0, "shop.public.orders", "id int", namespace="postgres://other:5432"),
        seen(0, "shop.old.orders", "id int"),
    )
    lab.feed(ORDERS, *others, task(1, query("SELECT id FROM orders"), query("SELECT x FROM app.new")))
    assert lab.rows("MATCH (:Job {name: 'dag.task'})-[:READS]->(d) RETURN d.namespace, d.name") == [
        (NS, "shop.app.new"),
        (NS, "shop.public.orders"),
    ]


def test_an_excluded_dataset_stays_out(lab):
    lab.reset(Rules(exclude=ExcludeSettings(datasets=("*secret*",))))
    steps = (
        Read("file", "/in/secret"),
        Need(0, ("x",)),
        query("SELECT y FROM secrets"),
        Write("file", "/out", 0, "replace"),
    )
    assert lab.feed(task(1, *steps)).rows("MATCH (d:Dataset) RETURN d.name") == ["/out"]


@pytest.mark.parametrize(
    ("facet", "reason"),
    [({"version": 2}, "has version 2: upgrade"), ({"version": 1, "steps": [{"step": "need"}]}, "facet is not valid")],
)
def test_a_facet_that_cannot_be_used_is_refused_with_the_reason(facet, reason):
    stream = Stream()
    stream.feed(done("j", 1, facets={"wakeline_python": facet}))
    assert reason in stream.dead[0].reason


def test_a_step_that_refers_to_a_later_one_leaves_the_task_unknown(lab):
    lab.feed(ORDERS, task(1, query("SELECT * FROM orders"), Need(7, ("id",))))
    assert effects(lab.check("orders", drop=["note"])) == ("breaking", {"dag.task": "unknown"})
