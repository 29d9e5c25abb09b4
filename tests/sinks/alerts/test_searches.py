"""Dropped tables and torn writes: what only the graph as a whole can show."""

import json
import threading
from types import SimpleNamespace

from tests.events import captured, commit, done, event, fleet_commits, lifecycle, table
from tests.graphs import names
from wakeline.sinks.alerts.monitors import searches
from wakeline.sinks.alerts.monitors.candidate import QUIET_SECONDS
from wakeline.sinks.alerts.monitors.searches import find_candidates
from wakeline.sinks.alerts.settings import AlertSettings

BOTH = [table(name, namespace="file") for name in ("/flights", "/airports")]


def patrol(lab):
    return lab.database.read(lambda tx: find_candidates(tx, AlertSettings(drop_grace=900, commit_grace=120)))


def test_a_table_dropped_while_something_reads_it_is_an_alert_unless_it_comes_back(lab):
    lab.feed(done("load", 0, (), "t unread"), done("report", 1, "t", "out"))
    lab.feed(done("drop", 2, (), [lifecycle("t", "DROP"), lifecycle("unread", "DROP")]))
    (candidate,) = patrol(lab)
    assert candidate.grace == 900
    (alert,) = lab.raise_alerts([candidate.pending])
    assert (alert.severity, alert.summary, alert.seen_by.job.name, names(alert.impact.jobs)) == (
        "breaking",
        "table dropped",
        "drop",
        ["report"],
    )
    assert patrol(lab) == []
    assert len(patrol(lab.feed(done("load", 3, (), "t"), done("drop", 4, (), [lifecycle("t", "DROP")])))) == 1
    assert patrol(lab.feed(done("load", 5, (), "t"))) == []


def test_a_scratch_table_that_its_own_dag_run_drops_is_no_alert(lab):
    dag = {"parent": ("dag", "d")}
    lab.feed(
        done("make", 0, (), "tmp", **dag),
        done("use", 1, "tmp", "out", **dag),
        done("drop", 2, (), [lifecycle("tmp", "DROP")], **dag),
    )
    assert patrol(lab) == []


def load(run, start, end):
    return [event("START", run, "load", start, (), BOTH), event(end, run, "load", start + 5)]


def test_a_run_that_fails_between_two_tables_is_a_torn_write(lab):
    lab.feed(
        *load("good", 0, "COMPLETE"),
        commit("/flights", 0, 1),
        commit("/airports", 0, 2),
        done("report", 6, BOTH[:1], "out"),
    )
    lab.feed(*load("nothing_written", 10, "FAIL"))
    lab.feed(*load("all_written", 20, "FAIL"), commit("/flights", 1, 21), commit("/airports", 1, 22))
    lab.feed(*load("only_compacted", 26, "FAIL"), commit("/flights", 2, 27, operation="OPTIMIZE", data_changed=False))
    assert patrol(lab) == []
    (candidate,) = patrol(lab.feed(*load("torn", 40, "FAIL"), commit("/flights", 3, 41)))
    assert candidate.grace == QUIET_SECONDS
    assert json.loads(candidate.pending.details) == {
        "written": [{"namespace": "file", "name": "/flights", "committed": 3, "restore_to": 2}],
        "not_written": [{"namespace": "file", "name": "/airports"}],
    }
    (alert,) = lab.raise_alerts([candidate.pending])
    assert (alert.kind, alert.seen_by.run_id, names(alert.impact.jobs)) == ("integrity", "torn", ["report"])
    assert alert.summary == "load failed before it wrote /airports; to undo it, restore /flights to version 2"


def test_where_the_other_log_has_not_been_read_that_far_the_alert_waits(lab):
    by_listener = [commit(name, 0, 1, listener_run_id="good") for name in ("/flights", "/airports")]
    lab.feed(
        *load("good", 0, "COMPLETE"),
        *by_listener,
        *load("bad", 10, "FAIL"),
        commit("/flights", 1, 11, listener_run_id="bad"),
    )
    assert [candidate.grace for candidate in patrol(lab)] == [120]
    assert patrol(lab.feed(commit("/airports", 1, 12, listener_run_id="bad"))) == []


def test_the_fleet_has_neither(lab):
    assert patrol(lab.feed(*captured("fleet/spark.jsonl"))) == []
    assert patrol(lab.feed(*fleet_commits())) == []


def test_a_failing_check_is_in_the_graph_and_its_alert_spares_the_job_that_ran_it(lab):
    checks = [{"assertion": "unique", "column": "id", "success": False}, {"assertion": "fresh", "success": True}]
    lab.feed(
        done("model", 1, "t", [table("out", lineage={"id": "t.id"})]),
        done("test", 2, [table("t", dataQualityAssertions={"assertions": checks})]),
    )
    assert lab.rows("MATCH (r)-[e:CHECKED]->(n) RETURN r.run_id, e.name, e.status, labels(n)[0]") == [
        ("test@2", "fresh", "pass", "Dataset"),
        ("test@2", "unique", "fail", "Column"),
    ]
    (alert,) = lab.raise_alerts()
    assert (alert.kind, alert.rule, names(alert.impact.jobs), names(alert.impact.columns)) == (
        "quality",
        "unique",
        ["model"],
        ["out.id"],
    )


def test_a_slow_search_is_made_less_often_but_at_once_for_wait(lab, monkeypatch):
    clock, searched_at = [0], []

    def search_for_a_second(*_):
        searched_at.append(clock[0])
        clock[0] += 1
        return []

    monkeypatch.setattr(searches, "time", SimpleNamespace(monotonic=lambda: clock[0]))
    monkeypatch.setattr(searches, "find_candidates", search_for_a_second)
    searching = searches.GraphSearches(lab.database, print, AlertSettings(), lambda: True)
    for clock[0] in (0, 2, 4, 21, 22, 24):
        lab.feed(done("load", clock[0], (), "t"))
        searching.run()
    searching.run_to_the_end(threading.Event())
    assert searched_at == [0, 2, 22, 24]
