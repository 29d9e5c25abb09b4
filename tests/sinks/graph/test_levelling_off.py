"""With a retention, nothing in the graph grows for ever."""

import pytest

from tests import events
from tests.events import at, dataset_event, done, lifecycle, table
from tests.graphs import names

DAY = 24 * 60
SIZE = "MATCH (n) WHERE NOT n:Wakeline RETURN labels(n)[0], count(*), sum(COUNT { (n)-->() })"


def file(folder, day):
    return {"namespace": "s3://lake", "name": f"{folder}/orders_{at(day * DAY):%Y%m%d}.csv"}


def a_day(day):
    """Dated files, one made from the day before's, a scratch table, new SQL, and a check that fails and passes."""
    now, scratch = day * DAY, f"tmp_{day}"

    def checked(minute, passed):
        facet = {"assertions": [{"assertion": "not_null", "column": "id", "success": passed}]}
        return done(
            "test", now + minute, [table("total", "id int") | {"inputFacets": {"dataQualityAssertions": facet}}]
        )

    sql = {"sql": {"query": f"INSERT INTO total SELECT id FROM {scratch}"}}
    return [
        done("clean", now, [file("raw", day), "rates"], [file("clean", day)]),
        done("snapshot", now + 1, [file("all", day), file("clean", day)], [file("all", day + 1)]),
        done("stage", now + 2, [file("clean", day)], [table(scratch, "id int")]),
        done("sum", now + 3, [table(scratch, "id int")], [table("total", "id int")], facets=sql),
        done("tidy", now + 4, (), [lifecycle(scratch, "DROP")]),
        checked(5, False),
        checked(6, True),
    ]


@pytest.mark.slow
def test_a_year_of_daily_work_levels_off_and_leaves_todays_lineage(lab, monkeypatch):
    monkeypatch.setattr(events, "START", events.START.replace(year=2025))  # nothing in the future can have recovered
    lab.feed(done("quarterly", 0, [file("board", 0)], "report"))
    sizes = []
    for week in range(52):
        for day in range(7 * week, 7 * week + 7):
            lab.feed(*a_day(day))
        lab.raise_alerts()
        lab.stream.pending_alerts.clear()
        lab.database.write(lambda tx: tx.value("MATCH (n:Outbox) DELETE n"))
        lab.announce((day + 1) * DAY)
        upstream = lab.upstream("total"), lab.upstream("report")
        while lab.prune((day - 3) * DAY).more:
            pass
        assert (lab.upstream("total"), lab.upstream("report")) == upstream
        sizes.append(lab.rows(SIZE))
    assert sizes[4:] == [sizes[4]] * 48
    assert {"Alert", "Incident", "Definition", "Use"} <= {label for label, _, _ in sizes[-1]}
    assert names(lab.upstream("report").datasets) == [file("board", 0)["name"]]
    assert len(lab.runs("clean")) < 7


def test_a_pruned_dataset_loses_its_drift_state_and_one_that_is_used_meanwhile_stays(lab):
    lab.feed(*(done("load", day * DAY, (), [file("raw", day)]) for day in range(3)))
    plan = lab.prune(9 * DAY, meanwhile=[done("late", 10 * DAY, [file("raw", 1)])])
    assert (len(plan.datasets), names(lab.without_drift_state)) == (2, [file("raw", 0)["name"]])
    assert lab.rows("MATCH (d:Dataset) RETURN d.name") == [file("raw", day)["name"] for day in (1, 2)]


def test_a_definition_that_is_used_again_between_two_prunes_stays(lab):
    def run(minute, column):
        return done("j", minute, "a", "t", facets={"sql": {"query": f"INSERT INTO t SELECT {column} FROM a"}})

    definitions = "MATCH (n:Definition) RETURN count(n)"
    lab.feed_each([run(1, "x"), run(2, "y")])
    before = lab.rows(definitions)
    lab.prune(9)
    assert lab.rows(definitions) == before
    lab.feed(run(10, "x"))
    lab.prune(0)
    assert [job.effect for job in lab.check("a", drop=["x"]).impact.jobs] == ["fails"]
    for _ in range(2):
        lab.prune(20)
    assert lab.rows(definitions) < before
    assert [job.effect for job in lab.check("a", drop=["x"]).impact.jobs] == ["fails"]


def test_a_dropped_table_that_comes_back_after_the_plan_stays(lab):
    lab.feed(done("make", 0, (), "t"), done("drop", 1, (), [lifecycle("t", "DROP")]))
    lab.feed(done("make", 2, (), "other"), done("drop", 3, (), "another"))
    plan = lab.prune(9, meanwhile=[dataset_event(lifecycle("t", "CREATE"), 10)])
    assert (len(plan.datasets), lab.without_drift_state) == (1, [])
    assert lab.rows("MATCH (d:Dataset {name: 't'}) RETURN d.dropped") == [False]
