"""What routes hear under a mute and after it, and which routes a failure is for."""

from functools import partial

from msgspec.structs import replace

from tests.events import AIRFLOW_TASK, done, event, table
from tests.sinks.alerts.incidents.story import CHAT, DAY, copy
from wakeline.sinks.alerts.delivery import chat
from wakeline.sinks.alerts.delivery.muting import muted_now
from wakeline.sinks.alerts.settings import Route


def failed(minutes):
    return event("FAIL", str(minutes), "a", minutes, (), "t")


def test_a_muted_failure_reopens_its_incident_in_silence_and_is_told_when_the_mute_ends(story):
    story.routes = (CHAT, Route("hook", "webhook", CHAT.url))
    assert story.play(1, failed(1)) == ["chat opened a failed"]
    story.lab.mute("a")
    assert story.play(3, done("a", 3, (), "t")) == ["chat resolved a failed"]
    assert story.play(5, failed(5)) == story.play(9 * DAY) == []
    assert [(incident.status, incident.muted) for incident in story.lab.incidents()] == [("open", True)]
    story.lab.unmute("a")
    assert story.lab.rows("MATCH (i:Incident) RETURN i._review_at") == [0]
    assert story.play(9 * DAY + 1) == ["chat reopened a failed", "hook unmuted a failed"]
    assert story.news[0].news_for("hook").muted is False
    assert story.play(9 * DAY + 2) == []


def test_what_recovers_under_a_mute_is_never_told(story):
    story.play(0, done("a", 0, (), "t"))
    story.lab.mute("t")
    assert story.play(1, failed(1)) == story.play(2, done("a", 2, (), "t")) == []
    story.lab.unmute("t")
    assert (story.play(3), story.incidents()) == ([], [("a failed", "resolved", 1)])


def test_a_failure_goes_to_the_routes_and_owners_of_every_name_of_every_table_that_its_job_writes(story):
    story.routes = (
        Route("sales", "slack", CHAT.url, datasets=("sales.*",)),
        Route("owner", "slack", CHAT.url, owners=("finance",)),
        Route("rest", "slack", CHAT.url, fallback=True),
    )
    symlinks = {"identifiers": [{"namespace": "hive://meta:9083", "name": "sales.orders", "type": "TABLE"}]}
    outputs = [
        "audit",
        table("orders", namespace="s3://lake", symlinks=symlinks, ownership={"owners": [{"name": "finance"}]}),
    ]
    story.play(0, done("a", 0, (), outputs))
    assert story.play(1, event("FAIL", "1", "a", 1)) == ["owner opened a failed", "sales opened a failed"]


def test_an_acknowledged_incident_that_turns_breaking_is_open_again(story):
    story.routes, both = (Route("pager", "pagerduty", routing_key="key"),), "id int, fax text"
    story.play(2, done("load", 0, (), [table("src", both)]), copy("stage", 1, "src", "staged", both))
    story.play(10, done("load", 10, (), [table("src", "id int")]))
    story.lab.acknowledge(story.lab.incidents()[0].id)
    assert story.play(11) == ["pager acknowledged fax removed from src"]
    story.play(12, copy("new", 11, "staged", "mart", "fax text", query="fax"))
    assert story.play(20, copy("stage", 20, "src", "staged", "id int")) == ["pager worsened fax removed from src"]
    assert (story.play(21), story.lab.incidents()[0].status) == ([], "open")


def test_chat_names_the_task_and_not_its_inner_job(story):
    def spark(task, minutes, phase, inputs, outputs):
        above, kind = (task, f"{task}@{minutes}"), {"jobType": {"integration": "SPARK", "jobType": "SQL_JOB"}}
        yield event(phase, above[1], task, minutes, facets=AIRFLOW_TASK)
        yield event(phase, f"inner@{task}{minutes}", f"inner_{outputs}", minutes, inputs, outputs, above, kind)

    story.play(2, *spark("dag.clean", 0, "COMPLETE", "raw", "clean"), *spark("dag.sum", 1, "COMPLETE", "clean", "sum"))
    assert story.play(5, *spark("dag.clean", 5, "FAIL", "raw", "clean")) == ["chat opened dag.clean failed"]
    text = chat.plain_text(chat.message_of([story.news[0].news_for("chat")], ""))[1]
    assert "dag.sum (no owner)" in text
    assert "inner" not in text


def test_a_mute_stops_what_still_waits_for_a_route_and_its_end_has_that_sent(story):
    story.routes = (CHAT, Route("hook", "webhook", CHAT.url))
    story.play(0, done("a", 0, (), "t"), done("b", 0, (), "u"))
    story.play(1, failed(1), event("FAIL", "b1", "b", 1, (), "u"))
    news = sorted((one.news_for("chat") for one in story.news), key=lambda one: one.incident.title)
    to_chat, to_hook = (partial(muted_now, story.lab.database, (), route.name) for route in story.routes)
    assert to_chat(news) == [False, False]
    story.lab.mute("a")
    assert story.play(2) == []
    assert to_chat(news) == to_hook([one.cause for one in news]) == [True, False]
    assert to_chat([replace(news[0], event=event) for event in ("worsened", "resolved")]) == [True, False]
    story.lab.unmute("a")
    assert story.play(3) == ["chat opened a failed", "hook unmuted a failed"]
    assert (to_chat([story.news[0].news_for("chat")]), story.play(4)) == ([False], [])


def test_a_route_that_may_have_heard_of_an_incident_hears_its_end_under_a_mute(story):
    story.play(1, failed(1))
    story.lab.mute("t")
    assert muted_now(story.lab.database, (), "chat", [story.news[0].news_for("chat")]) == [True]
    story.play(2, done("a", 2, (), "t"))
    (news,) = (one.news_for("chat") for one in story.news)
    assert (news.event, muted_now(story.lab.database, (), "chat", [news])) == ("resolved", [False])
