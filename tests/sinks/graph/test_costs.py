"""The work that Neo4j does for one more run, or for a question, doesn't grow with history. It is counted, not timed."""

from collections import Counter
from functools import partial

import pytest

from tests import shapes
from tests.events import AIRFLOW_TASK, JOBS, at, done, event, table
from wakeline.queries.latest_runs import latest_runs
from wakeline.queries.sql.run_sql import RunSqlResolver
from wakeline.queries.store.database import Transaction
from wakeline.schemas import ids
from wakeline.schemas.times import to_micros
from wakeline.sinks.graph.retention import prune, removal

SHORT, LONG = 30, 300


def db_hits(monkeypatch, work):
    hits, run = Counter(), Transaction._run

    def total(plan):
        return plan["dbHits"] + sum(map(total, plan.get("children", ())))

    def profiled(tx, statement, parameters):
        result = run(tx, f"PROFILE {statement}", parameters)
        rows = list(result)
        hits[statement.splitlines()[1]] += total(result.consume().profile)
        return rows

    with monkeypatch.context() as patch:
        patch.setattr(Transaction, "_run", profiled)
        work()
    return hits


@pytest.mark.parametrize("shape", [shapes.commits, shapes.late_failures, shapes.tenants], ids=lambda s: s.__name__)
def test_ten_times_the_history_costs_no_more(lab, monkeypatch, shape):
    def two_more_runs_and_some_questions(n):
        lab.feed(*shape(n)).feed(*shape(n + 1))
        if shape is shapes.commits:
            assert lab.downstream("src", at=at(n - 2)).jobs
            assert lab.show("/lake/t").last_update
            assert lab.show("reader").latest_runs
            assert lab.recover("/lake/t", since=at(n)).rerun

    costs = []
    for first, last in ((0, SHORT), (SHORT + 2, LONG)):
        lab.feed(*(each for n in range(first, last) for each in shape(n)))
        costs.append(db_hits(monkeypatch, lambda: two_more_runs_and_some_questions(last)))  # noqa: B023
    assert costs[1].total() < 1.5 * costs[0].total(), (costs[1] - costs[0]).most_common(5)


def test_a_repeated_day_resolves_no_sql_even_after_a_restart(lab, monkeypatch):
    def a_day(day, columns="x"):
        def model(job, minute, source, target, query):
            facets = {"jobType": {"integration": "DBT"}, "sql": {"query": f"{query} from {source} where x > {day}"}}
            return done(job, day * 1440 + minute, source, target, facets=facets)

        lab.feed(model("first", 0, "raw", "a", f"select {columns}"))
        lab.feed(model("second", 1, "a", "b", "select *"))
        read = table("a", ", ".join(f"{column} int" for column in columns.split(", ")))
        lab.feed(done("task", day * 1440 + 2, [read], facets=AIRFLOW_TASK))

    a_day(0)
    a_day(1)
    lab.restart()
    with monkeypatch.context() as patch:
        patch.delattr(RunSqlResolver, "resolve")
        a_day(2)
    for day in (3, 4):
        a_day(day, "x, y")
    assert "a.y>b.y" in lab.column_feeds()


@pytest.mark.parametrize("shape", [shapes.scratch, shapes.dated_files], ids=lambda s: s.__name__)
def test_pruning_costs_the_same_for_each_dataset(lab, monkeypatch, shape):
    monkeypatch.setattr(removal, "DATASETS_AT_ONCE", 5)
    monkeypatch.setattr(prune, "_PER_TRANSACTION", 20)
    costs = []
    for count in (20, 100):
        lab.reset()
        lab.feed(*(each for n in range(count + 1) for each in shape(n)))
        costs.append(db_hits(monkeypatch, partial(lab.prune, count - 0.5)))
        assert len(lab.rows("MATCH (d:Dataset) RETURN d.name")) <= 3
    assert costs[1].total() < 1.2 * 5 * costs[0].total(), costs[1].most_common(5)


def test_a_jobs_latest_run_is_found_without_its_earlier_ones(lab, monkeypatch):
    def ask(n):
        assert [cause.kind for cause in lab.why("dst", at=at(n + 1))] == ["failure"]
        found = lab.database.read(lambda tx: latest_runs(tx, [ids.job_id(JOBS, "load")], 1, to_micros(at(n - 1))))
        assert [runs[0]["run_id"] for runs in found.values()] == [f"load@{n - 2}"]

    costs = []
    for first, last in ((0, SHORT), (SHORT, LONG)):
        lab.feed(*(done("load", n, "src", "dst") for n in range(first, last)))
        lab.feed(event("FAIL", f"failed@{last}", "load", last, "src", "dst"))
        costs.append(db_hits(monkeypatch, partial(ask, last)))
    assert costs[1].total() < 1.5 * costs[0].total(), (costs[1] - costs[0]).most_common(5)


def test_the_run_that_began_last_is_found_although_many_others_ended_after_it(lab):
    for n in range(5):
        lab.feed(event("START", f"r{n}", "load", n), event("COMPLETE", f"r{n}", "load", 20 - n))
    (runs,) = lab.database.read(lambda tx: latest_runs(tx, [ids.job_id(JOBS, "load")], 1)).values()
    assert [run["run_id"] for run in runs] == ["r4"]
