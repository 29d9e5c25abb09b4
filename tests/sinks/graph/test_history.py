"""A job's history leaves its state small, and what has been taken over or spent stops being current."""

import pytest

from tests import shapes
from tests.events import AIRFLOW_TASK, at, done, event, lifecycle, table
from tests.graphs import names
from wakeline.schemas.times import to_micros
from wakeline.sinks.graph.retention import prune

TRINO = {"jobType": {"integration": "TRINO"}}


def largest_state(lab):
    rows = lab.database.read(lambda tx: tx.value("MATCH (n) WHERE n._state IS NOT NULL RETURN collect(n._state)"))
    return max(map(len, rows))


@pytest.mark.parametrize("shape", [*shapes.GROWING, shapes.sliding])
def test_no_state_grows_with_history(lab, shape):
    sizes = [largest_state(lab.feed(*(e for n in runs for e in shape(n)))) for runs in (range(110), range(110, 330))]
    assert sizes[1] < 1.25 * sizes[0]


def test_lineage_runs_through_the_latest_scratch_table_only(lab):
    lab.feed_each(event for n in range(3) for event in shapes.scratch(n))
    assert lab.feeds() == ["src>tmp_2", "tmp_2>target"]
    assert "target.fax" in names(lab.check("src", drop=["fax"]).impact.columns)
    lab.feed(done("load", 5, (), [table("src", "id int, a int, b int, c int, fax int")]))
    (alert,) = lab.feed(done("load", 6, (), [table("src", "id int, a int, b int, c int")])).raise_alerts()
    assert names(alert.impact.datasets) == ["target", "tmp_2"]
    assert names(lab.upstream("target", at=at(1.5)).datasets) == ["src", "tmp_1"]


def test_prune_removes_what_spent_tables_and_past_lineage_leave_behind(lab):
    lab.feed_each(event for n in range(6) for event in (*shapes.scratch(n), *shapes.imports(n)))
    before, edges = lab.rows("MATCH (n:PastLineage) RETURN count(n)"), (lab.feeds(), lab.feeds(current=False))
    plan = prune.plan(lab.database, to_micros(at(100)))._replace(datasets=[])
    sum(prune.carry_out(lab.database, lab.writer, plan, list))
    assert lab.rows("MATCH (n:PastLineage) RETURN count(n)")[0] < before[0] / 2
    lab.feed(done("imports", 0, "in_0", "imported"), done("scratch.clean", -1, (), [lifecycle("tmp_0", "DROP")]))
    assert (lab.feeds(), lab.feeds(current=False)) == edges
    assert lab.rows("MATCH (d:Dataset {name: 'tmp_1'}) RETURN d.dropped") == [True]


def test_an_overwrite_ends_the_lineage_of_jobs_that_it_took_over_from_but_not_of_an_appender(lab):
    overwritten = [lifecycle("t", "OVERWRITE")]
    lab.feed_each(
        [
            done("v1", 1, [table("old", "id int")], overwritten),
            done("query_1", 2, "once", "t", facets=TRINO),
            done("appender", 3, "extra", "t"),
            done("v2", 4, "new", overwritten),
            done("compaction", 5, "t", overwritten),
        ]
    )
    assert lab.feeds() == ["extra>t", "new>t"]
    assert lab.check("old", drop=["id"]).severity == "warning"
    assert lab.feed(event("FAIL", "v2@4", "v2", 6)).feeds() == ["extra>t", "old>t", "once>t"]


def test_a_cleared_task_that_runs_again_under_its_old_id_is_a_new_attempt(lab):
    def attempt(phase, minutes):
        lab.feed(event(phase, "r", "dag.load", minutes, "a", "b", facets=AIRFLOW_TASK))
        return lab.states()["r"], lab.feeds()

    found = [attempt(phase, minutes) for minutes, phase in enumerate(["START", "COMPLETE", "START", "FAIL"])]
    assert found == [(state, ["a>b"]) for state in ("RUNNING", "COMPLETE", "RUNNING", "FAIL")]


def test_only_the_staging_folder_in_use_is_current(lab):
    for day in range(3):
        staging = table(f".spark-bigquery-app-{day}", namespace="gs://temp")
        lab.feed(done("stage", day * 10, "source", [staging])).feed(done("load", day * 10 + 1, [staging], "target"))
    assert lab.feeds() == [".spark-bigquery-app-2>target", "source>.spark-bigquery-app-2"]
