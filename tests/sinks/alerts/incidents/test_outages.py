"""Jobs that can't connect to one system are one incident, and each team hears of it once."""

import json
from datetime import datetime

from tests.events import NS, at, captured, done, event, table
from tests.sinks.alerts.incidents.story import CHAT, DAY, copy
from tests.support import DATA
from wakeline.producers.catalog.events import PRODUCER
from wakeline.schemas.events import watcher_event
from wakeline.schemas.times import to_micros
from wakeline.sinks.alerts.settings import Route

DOWN = "can't connect to db:5432"
ERRORS = [
    'connection to server at "db" (10.0.0.5), port 5432 failed: Connection refused',
    "org.postgresql.util.PSQLException: Connection to db:5432 refused. Check that the hostname and port are correct",
    "FATAL:  the database system is shutting down",
    "dial tcp 10.0.0.5:5432: connect: connection refused",
]


def failed(job, minutes, error, owner="data"):
    facets, run_facets = {"ownership": {"owners": [{"name": owner}]}}, {"errorMessage": {"message": error}}
    return event("FAIL", f"{job}@{minutes}", job, minutes, (), f"{job}_out", None, facets, run_facets)


def test_each_team_gets_one_message_and_one_at_the_end(story):
    teams = [Route(f"team{n}", "slack", CHAT.url, owners=(f"team{n}",)) for n in range(2)]
    story.routes = (Route("pager", "pagerduty", routing_key="key"), *teams)
    heard = [line for n in range(8) for line in story.play(n, failed(f"job{n}", n, ERRORS[n % 4], f"team{n // 4}"))]
    assert heard == [f"pager opened {DOWN}", f"team0 opened {DOWN}", f"team1 opened {DOWN}"]
    assert story.play(20, *(done(f"job{n}", 20, (), f"job{n}_out") for n in range(8))) == [
        f"{route} resolved {DOWN}" for route in ("pager", "team0", "team1")
    ]
    assert story.incidents() == [(DOWN, "resolved", 8)]


def test_a_teams_own_jobs_are_listed_first(story):
    story.routes = (Route("bi", "slack", CHAT.url, owners=("bi",)),)
    story.play(20, *(failed(f"job{n}", n, ERRORS[0], "bi" if n == 11 else "data") for n in range(12)))
    assert story.news[0].news_for("bi").followed_by[0] == "job11 failed"


def test_other_errors_and_other_systems_stay_apart(story):
    elsewhere = "HTTPSConnectionPool(host='api.example', port=443): Failed to establish a new connection"
    story.play(2, failed("a", 0, "KeyError: 'id'"), failed("b", 1, "KeyError: 'id'"), failed("c", 2, elsewhere))
    story.play(5, failed("a", 4, ERRORS[0]), failed("d", 5, ERRORS[1]))
    assert [(title, count) for title, _, count in story.incidents()] == [
        ("a failed", 1),
        ("b failed", 1),
        ("can't connect to api.example:443", 1),
        (DOWN, 2),
    ]


def test_a_job_that_was_predicted_to_fail_on_a_change_belongs_to_the_outage_if_that_is_its_error(story):
    story.play(2, copy("load", 0, "app", "src", "id int, fax text"), copy("a", 1, "src", "a", "fax text", query="fax"))
    story.play(4, copy("load", 3, "app", "src", "id int"))
    assert story.play(6, failed("a", 5, ERRORS[0])) == [f"chat opened {DOWN}"]


def test_a_job_that_is_never_run_again_does_not_hide_the_next_outage(story):
    story.play(2, failed("a", 0, ERRORS[0]), failed("b", 1, ERRORS[0]))
    story.play(11, done("a", 10, (), "a_out"))
    assert story.play(DAY // 2, failed("c", DAY // 2, ERRORS[0])) == [f"chat opened {DOWN}"]


def test_the_catalogue_watchers_lost_connection_joins_it(story):
    def watcher(minutes, error):
        return watcher_event(PRODUCER, to_micros(at(minutes)), NS, "catalog watch shop", error)

    assert story.play(1, watcher(1, "the catalogue can't be read")) == [f"chat opened {DOWN}"]
    assert story.play(2, failed("a", 2, ERRORS[2])) == [f"chat worsened {DOWN}"]
    assert story.play(4, watcher(3, ""), done("a", 4, (), "a_out")) == [f"chat resolved {DOWN}"]
    assert story.lab.rows("MATCH (j:Job) WHERE j._unseen RETURN j.name") == []


def test_parlos_five_tasks_that_lose_their_database_are_one_incident(story):
    edges = json.loads((DATA / "parlo/truth.json").read_text())["table_edges"]
    events = [one for one in captured("parlo/declared.jsonl.gz") if one["job"]["name"].startswith("parlo_bronze")]
    for one in events:  # what `declare` adds
        one["outputs"] += [
            table(edge["target"], namespace="file") for edge in edges if edge["job"] == one["job"]["name"]
        ]
    minutes, title = (
        (datetime.fromisoformat("2026-12-30T02:59+00:00") - at(0)).total_seconds() / 60,
        "can't connect to 127.0.0.1:25511",
    )
    assert story.play(minutes, *(one for one in events if one["eventTime"] < "2026-12-30T02:59")) == [
        f"chat opened {title}"
    ]
    assert story.play(minutes + 3, *events) == [f"chat resolved {title}"]
    assert story.incidents() == [(title, "resolved", 5)]
