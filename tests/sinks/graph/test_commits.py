"""Delta commits in the graph, and the runs that made them."""

import pytest

from tests.events import SHOP_DELTA, captured, commit, done, event, fleet_commits, logged, scanned, table
from tests.graphs import names

T = "/lake/t"


def lake(name=T, **facets):
    return [table(name, namespace="file", **facets)]


def run(name, start, end, outputs=(), inputs=(), **more):
    return [event("START", name, name, start, inputs, outputs, **more), event("COMPLETE", name, name, end, **more)]


def ties(lab):
    return lab.rows("MATCH (r)-[e:COMMITTED]->(c) RETURN c.version, r.run_id, e.method")


@pytest.fixture(params=["commits first", "runs first"])
def tie(request, lab):
    def tie(commits, *runs):
        events = [item for events in runs for item in events]
        return ties(
            lab.feed_each([*commits, *events] if request.param == "commits first" else [*reversed(events), *commits])
        )

    return tie


def test_the_strongest_evidence_wins(tie):
    commits = [
        commit(T, 0, 2, stamp="stamped", listener_run_id="task", query_id="q"),
        commit(T, 1, 3, listener_run_id="task", query_id="q"),
        commit(T, 2, 4, query_id="q"),
        commit(T, 3, 5),
        commit(T, 4, 12),
    ]
    found = tie(
        commits,
        run("stamped", 1, 9),
        run("task", 1, 9, lake()),
        run("trino", 1, 9, run_facets={"trino_metadata": {"query_id": "q"}}),
        run("claimer", 1, 9, lake(version={"datasetVersion": "3"})),
        run("alone", 11, 13, lake()),
    )
    assert found == [
        (0, "stamped", "stamp"),
        (1, "task", "listener"),
        (2, "trino", "query_id"),
        (3, "claimer", "version"),
        (4, "alone", "window"),
    ]


def test_a_version_claim_from_outside_the_runs_time_counts_for_nothing(tie):
    assert tie([commit(T, 7, 5)], run("early", 1, 2, lake(version={"datasetVersion": "7"}))) == []


def test_two_runs_that_fit_equally_get_nothing(tie):
    claimed_twice = [commit(T, 1, 6, listener_run_id=name) for name in "ab"]
    assert tie([commit(T, 0, 5), *claimed_twice], run("a", 1, 9, lake()), run("b", 2, 8, lake())) == []


def test_a_stamp_goes_to_the_deepest_descendant_of_its_time_that_lists_the_table(tie):
    found = tie(
        [commit(T, version, minute, stamp="task") for version, minute in enumerate((3, 6, 8.5, 20))],
        run("task", 0, 10),
        run("app", 1, 9, parent=("task", "task")),
        run("write", 2, 4, lake(), parent=("app", "app")),
        run("scan", 2.5, 3.5, parent=("write", "write")),
        run("delete", 5, 7, parent=("app", "app")),
    )
    assert [name for _, name, _ in found] == ["write", "delete", "app", "task"]


def test_a_stamp_of_an_unknown_run_rules_out_the_window(tie):
    assert tie([commit(T, 0, 5, stamp="elsewhere")], run("a", 1, 9, lake())) == []


def test_a_read_names_the_version_that_it_says_or_else_the_one_of_its_time(tie, lab):
    travel = lake(version={"datasetVersion": "0"})
    tie(
        [commit(T, 0, 2), commit(T, 1, 6)],
        run("before", 0, 1, (), lake()),
        run("between", 3, 7, (), lake()),
        run("travel", 8, 9, (), travel),
    )
    statement = "MATCH (r)-[e:READ]->() RETURN r.run_id, e.version, e.version_implied"
    assert lab.rows(statement) == [("before", None, None), ("between", 0, True), ("travel", 0, False)]
    assert [[r.run_id for r in c.readers] for c in lab.history(T, readers=True).commits] == [["between", "travel"], []]


def test_tables_are_keyed_by_their_whole_location_and_a_clone_feeds_from_its_source(lab):
    lab.feed(commit("/a/t", 0, 1), commit("/b/t", 0, 2, operation="CLONE", parameters={"source": "delta.`file:/a/t`"}))
    assert lab.rows("MATCH (a:Dataset)-[e:FEEDS]->(b) RETURN a.name, b.name, e.job, e.current") == [
        ("/a/t", "/b/t", None, True)
    ]
    assert names(lab.downstream("/a/t", column="id").columns) == ["/b/t.id"]


def test_a_commit_revives_a_dropped_table_and_a_dated_root_is_not_cut(lab):
    dropping = lake(lifecycleStateChange={"lifecycleStateChange": "DROP"})
    lab.feed(commit(T, 0, 1), done("drop", 2, (), dropping), commit("/snapshots/2026-01-01", 0, 1))
    assert lab.rows("MATCH (d:Dataset) RETURN d.name, d.dropped") == [(T, True), ("/snapshots/2026-01-01", False)]
    assert lab.feed(commit(T, 0, 3, table_id="t2")).rows("MATCH (d:Dataset {dropped: true}) RETURN d") == []


def test_history_notes_concurrent_commits_restores_and_gaps(lab):
    lab.feed(
        commit(T, 0, 0),
        commit(T, 1, 1, read_version=0),
        commit(T, 2, 2, read_version=0, isolation_level="WriteSerializable"),
        commit(T, 3, 3, operation="RESTORE", parameters={"version": "1"}),
        commit(T, 6, 4),
    )
    assert [c.notes for c in lab.history(T).commits] == [
        [],
        [],
        ["read version 0; version 1 landed under it (WriteSerializable)", "taken back by version 3"],
        ["restored version 1"],
        ["versions 4 to 5 not known"],
    ]


@pytest.mark.parametrize("version", [3, 2])
def test_each_of_the_shops_commits_is_tied_by_its_stamp(lab, version):
    commits = logged(f"shop/delta/airflow{version}/customer_revenue", SHOP_DELTA)
    lab.feed(*commits).feed(*captured(f"shop/airflow{version}.jsonl"))
    assert ties(lab) == [(c.version, c.stamp, "stamp") for c in commits]
    assert {c.run.job.name for c in lab.history(SHOP_DELTA).commits} == {"shop_marts.export_delta"}


def test_the_fleets_commits_go_to_the_right_runs_in_either_order(lab):
    events, commits = captured("fleet/spark.jsonl"), fleet_commits()
    one_way = list(lab.feed(*events).feed_each(commits).export())
    lab.reset()
    assert list(lab.feed(*commits).feed_each(events).export()) == one_way

    # From TRUTH.md: the line of each enclosing run that lists the table or is stamped.
    lines = {
        "gps_pings": [2, 10, 14, None],
        "speed_samples": [26, 48],
        "vehicle_updates": [None],
        "odometer_baseline": [58],
        "depot_usage": [24, None],
        "vehicles": [6, 28, 30, 32, 36, 38, 40, 42, None, None, 60],
    }
    for name, expected in lines.items():
        history = lab.history(name)
        assert [c.run and c.run.run_id for c in history.commits] == [
            n and events[n - 1]["run"]["runId"] for n in expected
        ]
        rejected = [events[61]["run"]["runId"]] if name == "vehicles" else []
        assert [r.run_id for r in history.uncommitted] == rejected
    assert [c.version for c in lab.history("depot_usage").commits] == [0, 0]


def test_after_one_scan_the_tables_schema_and_history_follow_its_jobs(lab):
    def seen():
        history = lab.history(T)
        changes = [(c.kind, c.column, step.seen_by.source == "delta") for step in history.steps for c in step.changes]
        return [(field.name, field.type) for field in history.columns], changes

    lab.feed(*scanned(10, commit(T, 0, 1, "id long"), commit(T, 1, 2, "id long, fax string")))
    lab.feed_each(done("w", minute, (), lake(columns="id bigint, fax text")) for minute in (3, 11))
    assert seen() == ([("id", "long"), ("fax", "string")], [("added", "fax", True)])
    lab.feed(done("w", 13, (), lake(columns="id bigint")))
    assert seen() == ([("id", "bigint")], [("added", "fax", True), ("removed", "fax", False)])
    lab.feed(*scanned(20, commit(T, 2, 12, "id long")))
    assert seen() == ([("id", "long")], [("added", "fax", True), ("removed", "fax", True)])


@pytest.mark.parametrize("log_first", [False, True])
def test_a_write_that_the_log_shows_was_rejected_is_not_current(lab, log_first):
    for part in (fleet_commits(), captured("fleet/spark.jsonl"))[:: 1 if log_first else -1]:
        lab.feed(*part)
    into = (
        "MATCH (a)-[f:FEEDS]->(b:Dataset) WHERE b.name ENDS WITH '/vehicles' RETURN split(a.name, '/')[-1], f.current"
    )
    assert lab.rows(into) == [("odometer_baseline", False), ("vehicle_updates", True), ("vehicles.csv", True)]


def test_the_sql_of_an_update_or_delete_counts_although_spark_lists_no_table(lab):
    lab.feed(*captured("fleet/spark.jsonl"))
    for column, command in ("odometer_km", "delete"), ("depot", "update"):
        jobs = lab.check("/opt/lake/fleet/warehouse/telematics.db/vehicles", drop=[column]).impact.jobs
        failing = [job.name for job in jobs if job.effect == "fails" and job.name.endswith("_command")]
        assert failing == [f"daily_vehicle_usage.execute_{command}_command"]


def test_history_shows_a_string_that_gained_a_length_whichever_reader_reported_it_first(lab):
    older = commit("/t", 0, 1, "code string", user="someone with a long name")
    newer = [
        commit("/t", n, n + 1, f"code {kind}", exact_types=True) for n, kind in enumerate(["string", "varchar(9)"])
    ]
    lab.feed(older).feed(newer[1])
    assert lab.history("/t").steps == []
    assert [str(step.changes[0]) for step in lab.feed(newer[0]).history("/t").steps] == [
        "code changed from string to varchar(9)"
    ]
