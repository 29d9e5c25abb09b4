"""`recover` and `gate`, case by case."""

import pytest

from tests.events import at, commit, declaration, done, event, table
from tests.queries.recovery.lake import Job, Lake
from tests.sinks.alerts.incidents.story import sql
from wakeline import UsageError
from wakeline.cli.verdicts import describe_plan

LOAD = Job("a.load", (), {"/raw": "append"})
PRICE = Job("b.price", ("/raw",), {"/prices": "overwrite"})
HISTORY = Job("b.history", ("/prices",), {"/history": "append"})
PAY = Job("c.pay", ("/history",), {"payouts": "overwrite"})


def steps(plan):
    return [(rerun.step, rerun.job.name, rerun.task and rerun.task.dag_run_id) for rerun in plan.rerun]


def restores(plan):
    return [(restore.name, restore.version) for restore in plan.restore]


def waiting(lab, **options):
    return [job.name for job in (LOAD, PRICE, HISTORY, PAY) if lab.gate(job.name, **options).wait]


@pytest.fixture
def lake():
    lake = Lake(LOAD, PRICE, HISTORY, PAY)
    lake.run_all(0)
    lake.run_all(1)
    return lake


def play(story, lake):
    return story.play(lake.minutes, *lake.news())


def test_a_restore_holds_the_jobs_behind_it_until_their_inputs_are_mended(story, lab, lake):
    lake.spoil("/raw")
    for job in (PRICE, HISTORY, PAY) * 2:
        lake.run(job.name, 2 + (lake.minutes > 30))
    assert play(story, lake) == waiting(lab) == []
    lake.restore("/raw", 1)
    assert play(story, lake) == ["chat opened /raw was restored after runs had read it"]
    [incident], [alert] = lab.incidents(), lab.alerts()
    assert alert.summary.startswith("Version 3, a RESTORE by no known job, took back version 2, which 2 runs had read.")
    plan = lab.recover(incident.id)
    assert restores(plan) == [("/history", 1)]
    assert steps(plan) == [
        (1, "b.price", "day3"),
        (2, "b.history", "day2"),
        (2, "b.history", "day3"),
        (3, "c.pay", "day3"),
    ]
    assert waiting(lab) == [job.name for job in plan.held] == ["b.history", "c.pay"]
    assert "RESTORE TABLE delta.`/history` TO VERSION AS OF 1;" in describe_plan(plan)

    lake.follow(plan, steps=2)
    assert (play(story, lake), waiting(lab)) == ([], ["c.pay"])  # /history is restored, and still lacks a day
    plan = lab.recover(incident.id)
    assert steps(plan) == [(1, "b.history", "day3"), (2, "c.pay", "day3")]
    lake.follow(plan)
    assert play(story, lake) == ["chat resolved /raw was restored after runs had read it"]
    assert describe_plan(lab.recover(incident.id)).count("Nothing is known to need") == 1
    assert len(lab.incidents()) == 1


def test_an_old_run_that_overwrites_a_newer_one_leaves_only_the_newer_to_repeat(story, lab, lake):
    version = lake.spoil("/raw")
    lake.run("b.price", 2)
    lake.restore("/raw", 1)
    lake.run("b.price", 3)
    lake.run("b.price", 2)
    play(story, lake)
    assert steps(lab.recover("/raw", version=version)) == [(1, "b.price", "day3")]


def test_resolving_the_incident_releases_a_job(story, lab, lake):
    lake.spoil("/raw")
    lake.run("b.price", 2)
    lake.restore("/raw", 1)
    play(story, lake)
    [reason] = lab.gate("b.history").reasons
    assert reason.reason == "/prices is spoiled: /raw was restored after runs had read it"
    lab.resolve(reason.incident)
    assert waiting(lab) == []


def test_a_restore_of_what_nobody_read_is_no_alert(story, lake):
    lake.spoil("/raw")
    lake.restore("/raw", 1)
    lake.run_all(2)
    assert play(story, lake) == []


def test_after_a_failure_the_plan_is_the_stale_jobs_in_order(story, lab, lake):
    failed = lake.run("b.price", 2, fails=True)
    play(story, lake)
    plan = lab.recover(lab.incidents()[0].id)
    assert steps(plan) == [(1, "b.price", "day2"), (2, "b.history", "day2"), (3, "c.pay", "day1")]
    assert [rerun.run_id for rerun in plan.rerun[:2]] == [failed, None]
    assert (waiting(lab), waiting(lab, hold=["stale"])) == ([], ["b.history", "c.pay"])
    lake.run("b.price", 2)
    play(story, lake)
    # Clearing the last run of a job that appends would double its rows.
    assert steps(lab.recover(lab.incidents()[0].id)) == [(1, "b.history", None), (2, "c.pay", "day1")]


def test_a_change_holds_only_the_job_that_it_makes_fail(story, lab):
    def copy(job, minutes, source, target, columns, query):
        facets = sql(f"CREATE TABLE {target} AS SELECT {query} FROM {source}")
        return done(job, minutes, [source], [table(target, columns)], facets=facets)

    story.play(
        2, copy("load", 0, "app", "src", "id int, fax text", "*"), copy("faxes", 1, "src", "f", "fax text", "fax")
    )
    story.play(4, copy("ids", 2, "src", "i", "id int", "id"), copy("load", 3, "app", "src", "id int", "*"))
    assert [job for job in ("load", "faxes", "ids") if lab.gate(job).wait] == ["faxes"]
    assert lab.recover(lab.incidents()[0].id).notes == (
        "Undo the schema change first, or mend the jobs that it may break: faxes.",
    )


@pytest.mark.parametrize(
    ("statement", "runs", "note"),
    [
        ("TRUNCATE t; INSERT INTO t SELECT id FROM src", [4], ""),
        ("DELETE FROM t; INSERT INTO t SELECT id FROM src", [4], ""),
        ("DELETE FROM t WHERE day = 1; INSERT INTO t SELECT id FROM src", [3, 4], ""),
        ("INSERT INTO t SELECT id FROM src ON CONFLICT (id) DO NOTHING", [3, 4], ""),
        ("INSERT INTO t SELECT id FROM src", [3, 4], "t can't be restored"),
        (None, [4], "Nothing says whether job overwrites t"),
    ],
)
def test_sql_tells_how_a_table_outside_delta_is_written(lab, statement, runs, note):
    for day in (1, 3, 4):
        nominal = {"nominalTime": {"nominalStartTime": str(day)}}
        lab.feed(
            done("job", day, [table("src", "id int")], "t", facets=statement and sql(statement), run_facets=nominal)
        )
    plan = lab.recover("src", since=at(2), until=at(5))
    assert [rerun.run_id for rerun in plan.rerun] == [f"job@{day}" for day in runs]
    assert plan.complete == (not note)
    assert note in "".join(plan.notes)
    for day in runs:
        nominal = {"nominalTime": {"nominalStartTime": str(day)}}
        lab.feed(
            done("job", 5 + day, [table("src", "id int")], "t", facets=statement and sql(statement), run_facets=nominal)
        )
    left = lab.recover("src", since=at(2), until=at(5))
    assert (left.rerun, left.complete) == ((), not note)


def test_a_view_passes_bad_rows_on_and_what_cannot_be_seen_is_said(lab):
    lab.feed(
        done("view", 0, "src", "v", facets=sql("CREATE VIEW v AS SELECT id FROM src")),
        done("reader", 3, "v", "out", facets=sql("CREATE TABLE out AS SELECT id FROM v")),
        done("mailer", 4, "out"),
        declaration("silent", 0, "out", "elsewhere"),
    )
    plan = lab.recover("src", since=at(2), until=at(5))
    assert steps(plan) == [(1, "reader", None), (2, "mailer", None)]
    assert plan.notes == ("silent reads one of these tables and reports no runs, so it may have used it.",)


def test_a_run_that_was_going_on_may_have_read_the_bad_version(lab):
    raw, out = table("/raw", namespace="file"), table("out", lifecycleStateChange={"lifecycleStateChange": "OVERWRITE"})
    lab.feed(commit("/raw", 0, 0), commit("/raw", 1, 2, operation="UPDATE"))
    lab.feed(event("START", "r", "job", 1, [raw]), event("COMPLETE", "r", "job", 3, [raw], [out]))
    plan = lab.recover("/raw", version=1)
    assert ([rerun.reason for rerun in plan.rerun], plan.complete) == (
        ["it may have read version 1 of /raw, which is bad"],
        False,
    )

    # It is cleared, and runs again under the same id.
    lab.feed(commit("/raw", 2, 4, operation="RESTORE", parameters={"timestamp": f"{at(1):%Y-%m-%d %H:%M:%S}"}))
    assert (restores(plan := lab.recover("/raw", version=1)), len(plan.rerun)) == ([], 1)
    lab.feed(event("START", "r", "job", 5, [raw]), event("COMPLETE", "r", "job", 6, [raw], [out]))
    assert lab.recover("/raw", version=1).rerun == ()


def test_wrong_questions_say_what_is_wrong(lab, lake):
    lab.feed(*lake.news())
    with pytest.raises(UsageError, match="For a table, give --version or --since"):
        lab.recover("/raw")
    with pytest.raises(UsageError, match="version 9 of /raw is not known"):
        lab.recover("/raw", version=9)
    with pytest.raises(UsageError, match="only one of version and since"):
        lab.recover("/raw", version=1, since=at(0))
