"""Which alerts make one incident, when it is over, and what each route hears of it."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from tests.events import AIRFLOW_TASK, NS, at, commit, done, event, table
from tests.sinks.alerts.incidents.story import CHAT, DAY, copy, scheduled
from wakeline.domain.monitors.settings import MonitorRule, MonitorSettings
from wakeline.queries.store.database import cypher
from wakeline.schemas.errors import UsageError
from wakeline.schemas.events import COLUMN_ID
from wakeline.schemas.ids import dataset_id
from wakeline.sinks.alerts.delivery import chat
from wakeline.sinks.alerts.settings import AlertSettings, Route
from wakeline.sinks.graph.upgrade.migration import give_incidents

SLOW_SOURCE = MonitorSettings(tables=(MonitorRule("raw", grace="12h"),))


def test_a_change_through_ten_tables_and_the_failure_at_the_end_are_one_incident_and_two_messages(story):
    def night(start, columns, last_phase, last_query):
        steps = [copy(f"copy{n}", start + n, f"t{n - 1}", f"t{n}", columns) for n in range(1, 11)]
        last = copy("mart", start + 11, "t10", "mart", "id int", last_phase, last_query, "growth")
        return [done("load", start, (), [table("t0", columns)]), *steps, last]

    assert story.play(20, *night(0, "id int, phone text", "COMPLETE", "id, phone")) == []
    load, *rest = night(100, "id int", "FAIL", "id, phone")
    assert story.play(101, load) == ["chat opened phone removed from t0"]
    assert story.play(120, *rest) == []
    assert story.incidents() == [("phone removed from t0", "open", 12)]
    assert story.play(220, *night(200, "id int", "COMPLETE", "id")) == ["chat resolved phone removed from t0"]
    (incident,) = story.lab.incidents()
    assert (incident.resolved_at, incident.owners) == (at(211), ("data", "growth"))


@pytest.mark.parametrize("latest_first", [False, True])
def test_the_cause_of_a_column_that_a_run_passes_on_is_its_source_whichever_alert_comes_first(lab, latest_first):
    def run(minutes, columns):
        task = partial(event, run=str(minutes), job="stage", facets=AIRFLOW_TASK)
        yield task("START", minutes=minutes, inputs=[table("src", columns)])
        yield task("COMPLETE", minutes=minutes + 1, outputs=[table("staged", columns)])

    pending = lab.feed(*run(0, "id int"), *run(10, "id int, coupon text")).stream.pending_alerts
    for one in sorted(pending, key=lambda one: one.at, reverse=latest_first):
        lab.raise_alerts([one])
    assert [(one.title, len(one.alerts)) for one in lab.incidents()] == [("coupon added (text) to src", 2)]


def test_the_last_line_of_a_traceback_ties_a_failure_to_a_change_that_is_seen_long_after(story):
    frames = '  File "/dags/mail.py", line 7, in send\n    return build(rows)\n' * 20
    error = {"errorMessage": {"message": f"Traceback (most recent call last):\n{frames}KeyError: 'fax'"}}
    story.play(
        2, copy("load", 0, "app", "src", "id int, fax text"), copy("mail", 1, "src", "out", "fax text", query="fax")
    )
    story.play(61, copy("mail", 60, "src", "out", "fax text", "FAIL", "fax") | {"run": {"runId": "r", "facets": error}})
    story.play(181, copy("load", 180, "app", "src", "id int"))
    assert [(title, alerts) for title, _, alerts in story.incidents()] == [("fax removed from src", 2)]


def test_a_failure_downstream_of_another_is_a_cause_of_its_own(story):
    story.play(2, done("a", 0, (), "t"), done("b", 1, "t", "u"))
    heard = story.play(12, event("FAIL", "1", "a", 10), event("FAIL", "2", "b", 11))
    assert heard == ["chat opened a failed", "chat opened b failed"]
    assert story.play(21, done("a", 20, (), "t")) == ["chat resolved a failed"]


def test_a_table_that_flips_back_and_forth_is_one_incident_and_is_soon_quiet(story):
    story.play(0, done("read", 0, "src", "mart"))
    flips = [
        done(f"write{n % 2}", n + 1, (), [table("src", "id int" if n % 2 else "id int, fax text")]) for n in range(9)
    ]
    heard = [line.split()[1] for n, flip in enumerate(flips) for line in story.play(n + 1, flip)]
    assert heard == ["opened", "resolved", "reopened"]
    assert story.incidents() == [("fax removed from src", "resolved", 8)]
    assert story.play(70) == ["chat resolved fax removed from src"]


def test_a_job_that_fails_again_after_a_good_day_is_a_new_incident(story):
    runs = [event("FAIL" if day % 2 else "COMPLETE", str(day), "a", day * DAY, (), "t") for day in range(5)]
    assert story.play(4 * DAY, *runs) == []  # history that is over pages nobody
    assert [(i.opened_at, i.resolved_at) for i in story.lab.incidents()] == [
        (at(DAY), at(2 * DAY)),
        (at(3 * DAY), at(4 * DAY)),
    ]


def test_a_job_on_its_own_clock_that_never_started_is_its_own_cause_and_one_that_waits_is_not(story):
    def others(minutes):
        return done("other", minutes, (), ())

    story.play(
        9,
        scheduled("ingest", "load", 1, (), "raw"),
        scheduled("ingest", "clean", 2, "raw", "clean"),
        scheduled("export", "send", 3, "clean", "sent"),
    )
    assert story.play(DAY + 9, scheduled("ingest", "load", DAY + 1, phase="FAIL")) == ["chat opened ingest.load failed"]
    assert story.play(DAY + 600, others(DAY + 599)) == ["chat opened sent is late"]
    assert story.incidents() == [("ingest.load failed", "open", 3), ("sent is late", "open", 1)]
    story.lab.feed(scheduled("ingest", "load", DAY + 700, (), "raw"))
    assert story.play(DAY + 701) == []
    assert story.play(DAY + 703, scheduled("ingest", "clean", DAY + 702, "raw", "clean")) == [
        "chat resolved ingest.load failed"
    ]


def test_tables_whose_deadlines_pass_before_their_sources_join_it(story):
    hourly = [done(job, day * DAY + 10, "raw", job) for day in range(10) for job in ("x", "y")]
    story.play(
        9 * DAY + 20,
        *(scheduled("ingest", "load", day * DAY, (), "raw", cron="0 0 * * *") for day in range(10)),
        *hourly,
    )
    story.lab.monitor = lambda minutes, run=story.lab.monitor: run(minutes, SLOW_SOURCE)
    story.play(10 * DAY + 420, done("other", 10 * DAY + 400))
    assert [count for *_, count in story.incidents()] == [2]
    assert story.play(10 * DAY + 800) == ["chat opened raw is late"]  # the others were learned judgements
    assert story.incidents() == [("raw is late", "open", 3)]


def test_silence_from_everything_is_one_incident(story):
    story.play(9, *(scheduled(f"dag{n}", "load", n, (), f"t{n}") for n in range(1, 4)))
    assert story.play(2 * DAY) == ["chat opened no run or commit has been reported since 2026-06-01 00:03 UTC"]
    assert [count for *_, count in story.incidents()] == [3]


def test_notes_add_up_and_change_nothing_and_a_resolution_can_be_undone(story):
    story.play(2, done("a", 0, (), "t"), event("FAIL", "bad", "a", 1, (), "t"))
    (incident,) = story.lab.incidents()
    for note in "first", "second":
        assert story.lab.add_note(incident.id, note=note).status == "open"
    with pytest.raises(UsageError, match="only an incident that a person has resolved"):
        story.lab.reopen(incident.id)
    assert story.play(3) == []
    for minutes in 4, 6:
        assert story.lab.resolve(incident.id).status == "resolved"
        assert [line.split()[1] for line in story.play(minutes)] == ["resolved"]
        assert story.lab.reopen(incident.id).status == "open"
        assert [line.split()[1] for line in story.play(minutes + 1)] == ["reopened"]
    assert [action.note for action in story.lab.incident(incident.id).actions][:2] == ["first", "second"]
    assert [line.split()[1] for line in story.play(9, done("a", 8, (), "t"))] == ["resolved"]


def test_routes_hear_when_it_gets_worse_reaches_their_team_or_is_acknowledged(story):
    story.routes = (
        CHAT,
        Route("growth", "slack", CHAT.url, owners=("growth",)),
        Route("pager", "pagerduty", routing_key="key", severity="breaking"),
        Route("hook", "webhook", CHAT.url),
    )
    both = "id int, fax text"
    story.play(2, done("load", 0, (), [table("src", both)]), copy("stage", 1, "src", "staged", both))
    assert story.play(10, done("load", 10, (), [table("src", "id int")])) == ["chat opened fax removed from src"]
    story.play(12, copy("new", 11, "staged", "mart", "fax text", query="fax", owner="growth"))
    assert story.play(20, copy("stage", 20, "src", "staged", "id int")) == [
        "chat worsened fax removed from src",
        "growth opened fax removed from src",
        "pager opened fax removed from src",
    ]
    (incident,) = story.lab.incidents()
    assert story.lab.acknowledge(incident.id, note="on it").status == "acknowledged"
    assert story.play(21) == ["pager acknowledged fax removed from src"]
    assert story.lab.resolve(incident.id).resolved_at == at(21)
    assert [line.rsplit(" ", 4)[0] for line in story.play(22)] == ["chat resolved", "growth resolved", "pager resolved"]
    assert [(action.kind, action.note) for action in story.lab.incident(incident.id).actions] == [
        ("ack", "on it"),
        ("resolve", ""),
    ]
    with pytest.raises(UsageError, match="there is no incident 'nope'"):
        story.lab.resolve("nope")


def test_incidents_whose_cause_is_seen_later_are_merged_and_keep_their_ids(story):
    story.routes = (Route("pager", "pagerduty", routing_key="key"),)
    readers = [copy(job, 1, "src", job, "fax text", query="fax") for job in ("a", "b")]
    story.play(2, done("load", 0, (), [table("src", "id int, fax text")]), *readers)
    story.play(12, *(copy(job, 10 + n, "src", job, "", "FAIL", "fax") for n, job in enumerate("ab")))
    first, second = (incident.id for incident in story.lab.incidents())
    (heard,) = story.play(14, done("load", 13, (), [table("src", "id int")]))
    assert heard == f"pager merged part of the incident {first}: fax removed from src"
    assert story.incidents() == [("fax removed from src", "open", 3)]
    assert story.lab.incident(second).id == first
    assert {alert.incident for alert in story.lab.alerts()} == {first}


def test_an_empty_load_is_a_fact_and_what_is_expected_is_not_reported_again(story):
    def load(day, rows, job="load", inputs=()):
        return done(
            job,
            day * DAY + len(inputs),
            inputs,
            [table(job) | {"outputFacets": {"outputStatistics": {"rowCount": rows}}}],
        )

    story.play(19 * DAY + 5, *(one for day in range(20) for one in (load(day, 1000), load(day, 500, "mart", ["load"]))))
    assert story.play(20 * DAY + 5, load(20, 0), load(20, 0, "mart", ["load"])) == [
        "chat opened load had an empty load"
    ]
    assert story.play(21 * DAY + 5, load(21, 1000), load(21, 500, "mart", ["load"])) == [
        "chat resolved load had an empty load"
    ]
    assert story.play(22 * DAY + 5, load(22, 5000), load(22, 500, "mart", ["load"])) == []
    incident = story.lab.incidents("open")[0]
    assert (incident.title, incident.severity) == ("load had too large a load", "warning")
    assert story.lab.mark_expected(incident.id).status == "resolved"
    story.play(23 * DAY + 5, load(23, 5000), load(23, 500, "mart", ["load"]))
    assert [count for *_, count in story.incidents()] == [2, 1]


def test_a_failed_check_is_over_when_it_passes(story):
    def checked(minutes, passed):
        facet = {"assertions": [{"assertion": "not_null", "column": "id", "success": passed}]}
        return done("test", minutes, [table("t", "id int") | {"inputFacets": {"dataQualityAssertions": facet}}])

    assert story.play(1, checked(1, False)) == ["chat opened t: check not_null failed on id"]
    assert story.play(2, checked(2, False)) == []
    assert story.play(3, checked(3, True)) == ["chat resolved t: check not_null failed on id"]


def test_stored_alerts_get_their_incidents_and_nobody_is_told(story):
    both = "id int, fax text"
    story.play(2, done("load", 0, (), [table("src", both)]), copy("stage", 1, "src", "staged", both))
    story.play(12, done("load", 10, (), [table("src", "id int")]), copy("stage", 11, "src", "staged", "id int"))
    before = story.lab.incidents()
    story.lab.database.write(lambda tx: tx.value("MATCH (a:Alert), (i:Incident) REMOVE a.incident DELETE i"))
    while story.lab.database.write(give_incidents):
        pass
    assert (story.play(13), story.lab.incidents()) == ([], before)


def test_late_tables_that_no_job_writes_are_separate_incidents_whatever_their_dates(story):
    daily = MonitorSettings(tables=(MonitorRule("/lake/*", schedule="@daily"),))
    story.lab.feed(commit("/lake/a", 0, 0), commit("/lake/b", 0, 1), done("other", 3 * DAY))
    story.lab.feed(scheduled("old", "load", 0, (), "old") | {"eventTime": "0026-06-01T00:00:00Z"})
    story.lab.raise_alerts(story.lab.monitor(3 * DAY, daily))
    assert [title for title, *_ in story.incidents()] == ["old is late", "/lake/a is late", "/lake/b is late"]


def test_an_incident_whose_table_is_forgotten_is_still_closed(story):
    assert story.play(1, event("FAIL", "1", "a", 1, (), "t")) == ["chat opened a failed"]
    delete = cypher("sinks/graph/delete_datasets")
    story.lab.database.write(lambda tx: tx.value(delete, datasets=[dataset_id(NS, "t")], definitions=[]))
    story.lab.database.write(lambda tx: tx.value("MATCH (n:Job|Run) DETACH DELETE n"))
    assert [news.events for news in story.lab.announce(61, AlertSettings(routes=story.routes))] == [
        {"chat": "resolved"}
    ]


def test_threads_that_join_and_store_at_once_never_deadlock(lab):
    lab.feed(*(event("FAIL", str(n), f"job{n}", n, (), f"t{n}") for n in range(24)))
    with ThreadPoolExecutor(8) as threads:
        raised = list(threads.map(lambda pending: lab.raise_alerts([pending]), lab.monitor(30)))
    assert len(raised) == len(lab.incidents()) == 24


def test_a_late_table_belongs_first_to_its_own_jobs_failure(story):
    story.play(9, scheduled("a", "load", 1, (), "raw"), scheduled("b", "build", 2, "raw", "first second"))
    story.play(DAY + 3, scheduled("b", "build", DAY + 2, phase="FAIL"))
    story.play(DAY + 9, scheduled("a", "load", DAY + 8, phase="FAIL"))
    story.play(DAY + 600, done("other", DAY + 599))
    assert story.incidents() == [("b.build failed", "open", 3), ("a.load failed", "open", 2)]


def test_a_rename_that_is_undone_is_over(story):
    def columns(minutes, name):
        fields = [{"name": name, "type": "text", COLUMN_ID: 1}]
        return done("load", minutes, (), [table("src", schema={"fields": fields})])

    story.play(2, columns(0, "email"), done("read", 1, "src", "mart"))
    assert story.play(3, columns(3, "mail")) == ["chat opened email renamed to mail in src"]
    assert story.play(5, columns(5, "email")) == ["chat resolved email renamed to mail in src"]
    assert story.incidents() == [("email renamed to mail in src", "resolved", 2)]


def test_a_run_that_is_cleared_and_succeeds_again_is_a_recovery(story):
    def attempt(minutes, end):
        return event("START", "same", "a", minutes, (), "t"), event(end, "same", "a", minutes + 1, (), "t")

    story.play(2, *attempt(0, "COMPLETE"))
    assert story.play(12, *attempt(10, "FAIL")) == ["chat opened a failed"]
    assert story.play(22, *attempt(20, "COMPLETE")) == ["chat resolved a failed"]


def test_the_end_of_an_incident_says_what_is_still_stale(story):
    story.play(3, done("a", 0, (), "t"), done("b", 1, "t", "u"), done("c", 2, "t", "v"))
    story.play(11, event("FAIL", "1", "a", 10))
    story.play(22, done("a", 20, (), "t"), done("b", 21, "t", "u"))
    message = chat.message_of([story.news[0].news_for("chat")], "")
    assert message.sections[0][1][0] == "Its cause is over."
    assert message.sections[1] == ("Stale until these have run again", ["c"])


def test_a_dated_table_is_not_late_for_ever(story):
    def load(day):
        return scheduled("dag", "load", day * DAY, (), f"events_2026060{day + 1}")

    assert story.play(DAY + 600, load(0), load(1)) == []
    assert story.play(2 * DAY + 600, done("other", 2 * DAY + 599)) == ["chat opened events_* is late"]
    assert story.play(3 * DAY + 1, load(3)) == ["chat resolved events_* is late"]


def test_an_incident_that_a_later_alert_finds_over_is_stored_so(lab):
    runs = [event("FAIL" if day % 2 else "COMPLETE", str(day), "a", day * DAY, (), "t") for day in range(6)]
    lab.raise_alerts(lab.feed(*runs).monitor(5 * DAY))
    assert [incident.status for incident in lab.incidents()] == ["resolved", "resolved", "open"]
