"""Lineage that comes from a job's SQL: what it adds, what it overrules, and when it is worked out again."""

from itertools import permutations

import pytest

from tests.events import AIRFLOW_TASK, JOBS, NS, at, done, event, lifecycle, table
from tests.graphs import names
from tests.sinks.graph.test_retention import forgets
from wakeline.sinks.alerts.monitors.searches import find_candidates
from wakeline.sinks.alerts.settings import AlertSettings

DBT = {"jobType": {"integration": "DBT", "jobType": "MODEL", "processingType": "BATCH"}}
SPARK = {"jobType": {"integration": "SPARK", "jobType": "SQL_JOB", "processingType": "BATCH"}}


def sql(query, kind=AIRFLOW_TASK):
    return kind | {"sql": {"query": query}}


def seen(minutes, name, columns, **more):
    """Another job shows a table's schema."""
    return done(f"load_{name}", minutes, (), [table(name, columns, **more)], facets=AIRFLOW_TASK)


def hook(task, minutes, *queries, root="dag"):
    """A Python task, and the statements that it ran through a hook."""

    def under(job, run):
        ids = {"job": {"namespace": JOBS, "name": job}, "run": {"runId": run}}
        return {"parent": ids | {"root": {"job": {"namespace": JOBS, "name": root}, "run": {"runId": f"d{minutes}"}}}}

    children = [
        done(f"{task}.query.{n}", minutes, facets=sql(query), run_facets=under(task, f"{task}@{minutes}"))
        for n, query in enumerate(queries, 1)
    ]
    return [*children, done(task, minutes, facets=AIRFLOW_TASK, run_facets=under(root, f"d{minutes}"))]


def needs(lab):
    return lab.rows(
        "MATCH (j)-[:NEEDS {current: true}]->(c)-[:COLUMN_OF]->(d) RETURN j.name + ':' + d.name + '.' + c.name"
    )


def columns(lab):
    return lab.rows("MATCH (c:Column)-[:COLUMN_OF]->(d) RETURN d.name + '.' + c.name")


def effects(verdict):
    return verdict.severity, {job.name: job.effect for job in verdict.impact.jobs}


def test_a_complete_parse_overrules_airflows_column_lineage_and_invents_nothing(lab):
    query = "WITH c AS (SELECT id, amount FROM a WHERE ok) INSERT INTO b (id, balance) SELECT id, amount FROM c"
    guessed = table("b", "id int, balance int, note text", lineage={"amount": "c.amount", "id": "a.nothing"})
    lab.feed(done("j", 1, [table("a", "id int, amount int, ok bool, fax text"), "c"], [guessed], facets=sql(query)))
    assert lab.column_feeds() == ["a.amount>b.balance", "a.id>b.id"]
    assert lab.rows("MATCH (c)-[:AFFECTS {current: true}]->(d) RETURN c.name, d.name") == [("ok", "b")]
    assert needs(lab) == ["j:a.amount", "j:a.id", "j:a.ok", "j:b.balance", "j:b.id"]
    assert columns(lab) == ["a.amount", "a.fax", "a.id", "a.ok", "b.balance", "b.id", "b.note"]
    assert effects(lab.check("b", drop=["balance"])) == ("breaking", {"j": "fails"})
    assert effects(lab.check("b", drop=["note"])) == effects(lab.check("a", drop=["fax"])) == ("warning", {})


def test_sparks_own_lineage_outranks_ours(lab):
    planned = table("b", "x int", lineage={"x": "a.y"})
    lab.feed(done("j", 1, [table("a", "x int, y int")], [planned], facets=sql("insert into b select x from v", SPARK)))
    assert (lab.column_feeds(), lab.feeds()) == (["a.y>b.x"], ["a>b"])


def test_sql_that_failed_proves_no_column_or_table(lab):
    query = sql("create table d.s.b as select typo as x from d.s.a join d.s.tpyo using (id)")
    lab.feed_each(
        event(phase, "r", "j", n, "d.s.a", "d.s.b", facets=query) for n, phase in enumerate(["START", "FAIL"])
    )
    assert (columns(lab), lab.rows("MATCH (d:Dataset) RETURN d.name")) == ([], ["d.s.a", "d.s.b"])


@pytest.mark.parametrize("order", [(0, 1, 2, 3), (3, 2, 1, 0), (2, 1, 3, 0)])
def test_stars_take_the_schema_of_their_time_whenever_it_arrives(lab, order):
    story = [
        seen(0, "a", "x int, y int"),
        done("b", 1, "a", "b", facets=sql("select * from a", DBT)),
        done("c", 2, "b", "c", facets=sql("select * from b", DBT)),
        seen(3, "a", "x int, y int, later int"),
    ]
    lab.feed_each(story[n] for n in order)
    assert lab.column_feeds() == ["a.x>b.x", "a.y>b.y", "b.x>c.x", "b.y>c.y"]
    assert columns(lab) == ["a.later", "a.x", "a.y", "b.x", "b.y", "c.x", "c.y"]
    assert effects(lab.check("a", drop=["y"])) == ("warning", {"b": "changes", "c": "changes"})


@pytest.mark.parametrize("order", list(permutations(range(4)))[::3])
def test_a_star_keeps_a_models_new_column_when_the_model_is_later_read(lab, order):
    story = [
        done("early", 0, [table("a", "x int")], facets=AIRFLOW_TASK),
        done("a", 1, "raw", "a", facets=sql("select x, y from raw", DBT)),
        done("b", 2, "a", "b", facets=sql("select * from a", DBT)),
        done("late", 3, [table("a", "x int, y int")], facets=AIRFLOW_TASK),
    ]
    lab.feed_each(story[n] for n in order)
    assert lab.column_feeds() == ["a.x>b.x", "a.y>b.y", "raw.x>a.x", "raw.y>a.y"]


def test_a_change_after_a_rebuild_is_not_dated_back_to_it(lab):
    lab.feed_each(
        [
            done("early", 0, [table("a", "x int, y int")], facets=AIRFLOW_TASK),
            done("a", 1, "raw", "a", facets=sql("select x, y from raw", DBT)),
            done("b", 2, "a", "b", facets=sql("select * from a", DBT)),
            done("late", 3, [table("a", "x int, z int")], facets=AIRFLOW_TASK),
        ]
    )
    assert lab.column_feeds()[:2] == ["a.x>b.x", "a.y>b.y"]


def test_a_hooks_table_is_sought_under_its_root_first_and_is_in_doubt_among_several(lab):
    lab.feed(*hook("dag.task", 5, "create temp table t as select x from s.a", "insert into s.b select x from t"))
    assert lab.rows("MATCH (j:Job {name: 'dag.task'}) RETURN size(j.sql_problems) > 0") == [True]
    lab.feed(seen(0, "one.s.a", "x int, y int"), seen(0, "one.s.b", "z int"))
    assert (lab.column_feeds(), lab.feeds()) == (["one.s.a.x>one.s.b.z"], ["one.s.a>one.s.b"])
    assert effects(lab.check("one.s.a", drop=["x"])) == ("breaking", {"dag.task": "fails"})

    lab.feed(seen(0, "two.s.a", "x int"))
    assert (lab.feeds(), lab.feeds(current=False)) == ([], [])
    for name in ("one.s.a", "two.s.a"):
        (job,) = lab.check(name, drop=["x"]).impact.jobs
        assert (job.effect, job.reason) == ("unknown", "its SQL names s.a, which could be any of 2 datasets")

    sibling = hook("dag.other", 1)[0] | {"inputs": [table("two.s.a")]}
    assert lab.feed(sibling).feeds() == ["two.s.a>one.s.b"]


def test_a_scripts_independent_statements_are_not_paired(lab):
    script = sql("insert into c select x from a; insert into d select x from b")
    lab.feed(done("j", 1, *([table(name, "x int") for name in side] for side in ("ab", "cd")), facets=script))
    assert lab.feeds() == ["a>c", "b>d"]


def test_one_statement_that_cannot_be_read_leaves_only_its_own_names_in_doubt(lab):
    script = sql("insert into b select x from a; frobnicate a with y")
    lab.feed(done("j", 1, [table("a", "x int, y int, z int")], [table("b", "x int")], facets=script))
    found = [effects(lab.check("a", drop=[column])) for column in "xyz"]
    assert found == [("breaking", {"j": "fails"}), ("breaking", {"j": "unknown"}), ("warning", {})]


def test_an_added_column_breaks_a_positional_insert_beyond_a_star(lab):
    a, b, c = (table(name, "x int") for name in "abc")
    lab.feed(
        done("copy", 1, [a], [b], facets=sql("create table b as select * from a")),
        done("append", 2, [b], [c], facets=sql("insert into c select * from b")),
        done("report", 3, "c", "d"),
        seen(4, "a", "x int, y int"),
    )
    (alert,) = lab.raise_alerts()
    assert (alert.summary, *effects(alert)) == ("y added (int)", "breaking", {"append": "fails", "report": "stale"})


def test_a_job_that_was_mended_in_the_same_deployment_is_not_said_to_fail(lab):
    lab.feed(
        done("j", 1, [table("a", "x int, fax text")], facets=sql("select x, fax from a")),
        event("START", "next", "j", 2, [table("a", "x int")], facets=sql("select x from a")),
    )
    assert [effects(alert) for alert in lab.raise_alerts()] == [("warning", {})]


def test_the_job_that_first_sees_a_removal_is_named_as_it_starts(lab):
    query = sql("select x, fax from a")
    lab.feed(
        done("j", 1, [table("a", "x int, fax text")], facets=query),
        event("START", "next", "j", 2, [table("a", "x int")], facets=query),
    )
    assert [effects(alert) for alert in lab.raise_alerts()] == [("breaking", {"j": "fails"})]


def test_a_new_type_is_breaking_for_whatever_uses_the_column(lab):
    lab.feed(
        done("j", 1, [table("a", "x int, y int")], [table("b", "x int")], facets=sql("insert into b select x from a"))
    )
    assert effects(lab.check("a", retype={"x": "text"})) == ("breaking", {"j": "changes"})
    assert effects(lab.check("a", retype={"y": "text"})) == ("warning", {})


def found_gone(lab):
    candidates = lab.database.read(lambda tx: find_candidates(tx, AlertSettings()))
    return lab.raise_alerts([candidate.pending for candidate in candidates])


@pytest.mark.parametrize("by_sql", [True, False])
def test_a_rename_alerts_the_readers_of_the_old_name(lab, by_sql):
    if by_sql:
        rename = done("migrate", 3, "d.s.a", "d.s.z", facets=sql("alter table s.a rename to z"))
    else:
        rename = done(
            "migrate", 3, (), [lifecycle("d.s.z", "RENAME", previousIdentifier={"namespace": NS, "name": "d.s.a"})]
        )
    lab.feed(done("load", 1, "src", "d.s.a"), done("report", 2, "d.s.a", "out"), rename)
    assert lab.rows("MATCH (a)-[e:RENAMED_TO]->(b) RETURN a.name, a.dropped, b.name, e.at") == [
        ("d.s.a", True, "d.s.z", at(3).isoformat().replace("+00:00", "Z"))
    ]
    assert names(lab.upstream("d.s.z").datasets) == ["d.s.a", "src"]
    (alert,) = found_gone(lab)
    assert (alert.summary, *effects(alert)) == ("table renamed to d.s.z", "breaking", {"report": "fails"})


def test_a_swap_says_nothing_and_a_drop_in_sql_is_reported(lab):
    swap = "create table s.new as select x from s.src; alter table s.a rename to old; alter table s.new rename to a;"
    listed = [table("d.s.src", "x int"), table("d.s.a", "x int")]
    lab.feed(done("report", 1, "d.s.a", "out"), done("swap", 2, listed, facets=sql(swap + "drop table s.old")))
    assert (found_gone(lab), lab.raise_alerts(), lab.feeds()) == ([], [], ["d.s.a>out", "d.s.src>d.s.a"])
    lab.feed(done("clean", 3, (), "d.s.a", facets=sql("drop table s.a")))
    assert [(alert.summary, *effects(alert)) for alert in found_gone(lab)] == [
        ("table dropped", "breaking", {"report": "fails"})
    ]


def test_an_exposure_makes_a_removal_breaking(lab):
    lab.feed(seen(0, "a", "x int"), done("b", 1, "a", "b", facets=sql("select * from a", DBT)))
    declare = "MATCH (d:Dataset {name: 'b'}) CREATE (:Exposure {name: 'kpis', type: 'dashboard', owners: ['cfo']})"
    lab.database.write(lambda tx: tx.value(declare + "-[:DEPENDS_ON]->(d)"))
    verdict = lab.check("a", drop=["x"])
    assert (verdict.severity, [(e.name, e.owners) for e in verdict.impact.exposures]) == (
        "breaking",
        [("kpis", ("cfo",))],
    )


def test_a_forgotten_dataset_leaves_no_trace_in_resolved_sql(lab):
    query = sql("insert into c select x, y from a, b")
    lab.feed(done("j", 1, [table("a", "x int"), table("b", "y int")], [table("c", "x int, y int")], facets=query))
    (dataset,) = lab.rows("MATCH (d:Dataset {name: 'b'}) RETURN d.id")
    forgets(lab, dataset)
    assert (needs(lab), lab.column_feeds()) == (["j:a.x", "j:c.x", "j:c.y"], ["a.x>c.x"])
