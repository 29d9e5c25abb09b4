"""A job's resolved SQL is kept between runs, so whatever else changes its meaning must have it resolved again."""

from tests.events import JOBS, NS, dataset_event, done, table
from wakeline.schemas import ids
from wakeline.sinks.graph.retention import forget
from wakeline.stream_app.settings import ExcludeSettings, Rules

COPY = "insert into db.s.out (x) select x from t"
ROOT = {"job": {"namespace": JOBS, "name": "dag"}, "run": {"runId": "d"}}
UNDER_ROOT = {"parent": ROOT | {"root": ROOT}}


def task(job, minute, query, inputs=(), outputs=(), **more):
    facets = {"sql": {"query": query}, "jobType": {"integration": "AIRFLOW"}}
    return done(job, minute, inputs, outputs, facets=facets, **more)


def forget_node(lab, node):
    what = lab.database.read(lambda tx: forget.plan_deletion(tx, node, None))
    forget.forget(lab.writer, what, lab.database.read(lambda tx: forget.as_decisions(tx, what)))


def test_forgetting_another_job_settles_which_table_a_name_means(lab):
    lab.feed(
        *(done(schema, 0, (), [table(f"db.{schema}.t", "x int")], run_facets=UNDER_ROOT) for schema in ("s1", "s2"))
    )
    lab.feed(task("j", 1, COPY, (), "db.s.out", run_facets=UNDER_ROOT))
    assert lab.feeds() == []
    forget_node(lab, ids.job_id(JOBS, "s1"))
    assert lab.feeds() == ["db.s2.t>db.s.out"]


def test_forgetting_a_tables_other_name_unbinds_the_sql_that_has_that_name(lab):
    links = {"identifiers": [{"namespace": NS, "name": "db.s1.t"}]}
    lab.feed(dataset_event(table("/lake/t", "x int", namespace="file", symlinks=links), 0))
    lab.feed(task("j", 1, COPY, [table("/lake/t", namespace="file")], "db.s.out"))
    assert lab.column_feeds() == ["/lake/t.x>db.s.out.x"]
    forget_node(lab, ids.dataset_id(NS, "db.s1.t"))
    assert "/lake/t.x>db.s.out.x" not in lab.column_feeds()


def test_new_rules_reach_a_job_at_its_next_run(lab):
    lab.feed(task("j", 1, COPY, (), "db.s.out"))
    assert lab.feeds() == ["db.public.t>db.s.out"]
    lab.rules = Rules(exclude=ExcludeSettings(datasets=("db.public.t",)))
    lab.restart()
    assert lab.feed(task("j", 2, COPY, (), "db.s.out")).feeds() == []


def test_order_does_not_matter_where_a_job_reads_and_then_recreates_a_table_that_another_creates(lab):
    tables = [dataset_event(table(f"db.s.{name}", "x int"), 0) for name in ("a", "t", "out")]
    recreate = "drop table db.s.t; create table db.s.t as select x from db.s.a"
    runs = [
        task("j", 5, f"insert into db.s.out select * from db.s.t; {recreate}"),
        task("k", 9, "create table db.s.t as select x, x as q from db.s.a"),
    ]
    lab.feed(*tables).feed_each(runs)
    expected = list(lab.export())
    lab.reset()
    lab.feed(*tables).feed_each(runs[::-1])
    assert list(lab.export()) == expected
