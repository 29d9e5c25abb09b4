"""Routing, and what Slack and Teams are sent."""

import json
from datetime import datetime, timedelta, timezone

import msgspec
import pytest
from msgspec.structs import replace

from tests.receiver import Receiver
from wakeline.common.kafka import KafkaSettings
from wakeline.common.records import KafkaRecord
from wakeline.schemas.alerts import AffectedJob, Alert, ColumnName, Impact, Name, SchemaChange, SeenBy
from wakeline.schemas.incidents import Action, Incident, News
from wakeline.sinks.alerts.delivery import chat, pagerduty
from wakeline.sinks.alerts.delivery.endpoint import endpoint_of
from wakeline.sinks.alerts.delivery.routing import takes
from wakeline.sinks.alerts.delivery.worker import BURST, Delivery
from wakeline.sinks.alerts.settings import AlertSettings, Route


def alert(text="fax", count=1, name="db.t"):
    jobs = tuple(AffectedJob("ns", f"{text}{n}", (text,)) for n in range(count))
    impact = Impact(True, (ColumnName("ns", text, text),) * count, (), (Name("ns", text),) * count, jobs)
    changes = (SchemaChange(kind="removed", column=text, before="text", after=None),) * count
    seen_by = SeenBy("airflow", Name("ns", text), "r", None)
    return Alert(
        "1",
        "schema_drift",
        "breaking",
        datetime.now(timezone.utc),
        Name(text, name),
        changes,
        seen_by,
        impact,
        text,
        ("finance",),
    )


def news(text="fax", count=1, name="db.t", event="opened"):
    cause = alert(text, count, name)
    ended, actions = (cause.at, (Action("resolve", cause.at, text, text),)) if event == "resolved" else (None, ())
    incident = Incident("9", "open", "breaking", cause.at, ended, "1", ("1",), f"{text} title", (), False, actions)
    return News(event, incident, cause, (f"{text} followed",) * count)


def parts(value):
    if isinstance(value, dict):
        yield value
    for child in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from parts(child)


def test_a_message_names_the_column_the_job_its_owner_and_the_page():
    message = chat.message_of([alert()], "https://lineage.example/")
    for payload in (chat.slack(message), chat.teams(message)):
        assert all(
            text in json.dumps(payload) for text in ("fax removed", "fax0 (fax)", "https://lineage.example/#/alerts/1")
        )


def test_an_incidents_messages_say_what_followed_and_how_it_ended():
    opened, resolved = (json.dumps(chat.slack(chat.message_of([news(event=e)], ""))) for e in ("opened", "resolved"))
    assert all(text in opened for text in ("Breaking: fax title", "fax removed", "fax followed", "fax0 (fax)"))
    assert all(text in resolved for text in ("Resolved: fax title", "Resolved by fax: fax"))
    assert chat.message_of([news(), news(event="resolved"), alert()], "").title == "2 incidents: 1 breaking, 1 resolved"


def test_news_of_an_incident_links_to_the_incident():
    assert chat.message_of([news()], "https://lineage.example").link == "https://lineage.example/#/incidents/9"
    assert chat.message_of([news()] * 2, "https://lineage.example").link == "https://lineage.example/#/incidents"


def test_pagerduty_gets_the_fields_that_it_requires():
    sent = pagerduty.event_of(news("x" * 4000), "https://lineage.example", "key")
    assert (sent["routing_key"], sent["event_action"], sent["dedup_key"]) == ("key", "trigger", "9")
    assert (len(sent["payload"]["summary"]), sent["payload"]["severity"]) == (1024, "critical")
    assert sent["payload"]["source"]
    with pytest.raises(ValueError, match="routing_key"):
        Route("pager", "pagerduty")


@pytest.mark.parametrize("kind", ["alert", "opened", "resolved"])
@pytest.mark.parametrize("count", [1, 3])
def test_names_are_never_markup(count, kind):
    hostile = "<!channel> @here [x](http://a.example) <at>all</at>"
    message = chat.message_of(
        [alert(hostile, name=hostile) if kind == "alert" else news(hostile, event=kind)] * count, ""
    )
    slack, teams = chat.slack(message), chat.teams(message)
    assert "<" not in json.dumps(slack)
    assert {
        part["type"]
        for part in parts(slack["blocks"])
        if "@here" in str(part.get("text")) and isinstance(part["text"], str)
    } == {"plain_text"}
    assert {part["type"] for part in parts(teams) if "@here" in part.get("text", "")} == {"TextRun"}


@pytest.mark.parametrize("text", ["x" * 4000, "<&" * 2000, "😀" * 1000, '"\x00' * 2000], ids=range(4))
@pytest.mark.parametrize("count", [1, 500])
@pytest.mark.parametrize("make", [alert, news])
def test_the_largest_messages_fit_each_services_limits(text, count, make):
    message = chat.message_of([make(text, 50, text)] * count, "https://lineage.example")
    header, *blocks = chat.slack(message)["blocks"]
    assert len(header["text"]["text"]) <= 150
    assert len(blocks) < 50
    assert all(0 < len(part["text"]) <= 3000 for part in parts(blocks) if isinstance(part.get("text"), str))
    assert len(msgspec.json.encode(chat.teams(message))) <= 28_000


def test_routes_choose_by_severity_dataset_and_owner_with_a_fallback():
    routes = [
        Route("all", "webhook", "http://127.0.0.1/"),
        Route("pager", "webhook", "http://127.0.0.1/", severity="breaking"),
        Route("finance", "slack", "http://127.0.0.1/", owners=("fin*",)),
        Route("raw", "slack", "http://127.0.0.1/", datasets=("raw_*",)),
        Route("rest", "slack", "http://127.0.0.1/", fallback=True),
    ]

    def takers(**changes):
        return [route.name for route in routes if takes(route, routes, replace(alert(), **changes))]

    assert takers() == ["all", "pager", "finance"]
    assert takers(severity="info") == ["all"]
    assert takers(severity="warning", owners=()) == ["all", "rest"]
    assert takers(severity="warning", owners=(), dataset=Name("ns", "db.raw_orders")) == ["all", "raw"]
    assert takers(muted=True) == []
    assert takers(details={"learned": True}) == ["all", "pager"]
    routes[2] = replace(routes[2], learned=True)
    assert takers(details={"learned": True}) == ["all", "pager", "finance"]


class Clock:
    """Stands in for the stop event, and notes each pause."""

    def __init__(self):
        self.pauses = []

    def wait(self, seconds):
        self.pauses.append(seconds)


def delivery(receiver, kind, muted=lambda due: [False] * len(due), **settings):
    clock, route = Clock(), Route("r", kind, f"{receiver.url}/hook", send="alerts")
    settings = AlertSettings(routes=(route,), **settings)
    sender = Delivery(KafkaSettings(), settings, route, endpoint_of(route, ""), clock, muted)

    def deliver(*alerts):
        list(sender.deliver([KafkaRecord("alerts", 0, n, None, msgspec.json.encode(a)) for n, a in enumerate(alerts)]))
        sender.wait_for_allowance()

    return deliver, clock


def test_a_migration_is_a_digest_in_chat_and_every_alert_on_a_webhook():
    with Receiver() as receiver:
        deliver, clock = delivery(receiver, "slack")
        deliver(*[alert()] * 500)
        assert ["500 alerts: 500 breaking" in message["text"] for message in receiver.taken("/hook")] == [True]
        assert len(clock.pauses) == 1
        deliver, clock = delivery(receiver, "slack")
        for _ in range(BURST):  # a trickle is held back too, once it is no longer a few
            assert clock.pauses == []
            deliver(alert())
        assert len(clock.pauses) == 1
        receiver.requests.clear()
        delivery(receiver, "webhook")[0](*[alert()] * 20)
        assert len(receiver.taken("/hook")) == 20


def test_what_has_been_muted_while_it_waited_is_left_out_of_a_digest():
    with Receiver() as receiver:
        deliver, clock = delivery(receiver, "slack", lambda due: [one.dataset.name == "planned" for one in due])
        deliver(*[alert(name="planned")] * 20)
        assert clock.pauses == []
        deliver(*[alert(), alert(name="planned")] * 20)
        assert ["20 alerts: 20 breaking" in message["text"] for message in receiver.taken("/hook")] == [True]


def test_history_pages_nobody_unless_there_is_no_age_limit():
    old = replace(alert(), at=datetime.now(timezone.utc) - timedelta(days=8))
    with Receiver() as receiver:
        delivery(receiver, "webhook")[0](old)
        assert receiver.requests == []
        delivery(receiver, "webhook", max_age="0")[0](old)
        assert len(receiver.requests) == 1


def test_delivery_backs_off_and_obeys_retry_after():
    answers = iter([(500, {}), (404, {}), (429, {"Retry-After": "17"}), (503, {"Retry-After": "soon"}), (200, {})])
    with Receiver() as receiver:
        receiver.answers["/hook"] = answers.__next__
        deliver, clock = delivery(receiver, "webhook")
        deliver(alert())
        assert (clock.pauses, len(receiver.taken("/hook"))) == ([0.5, 1, 17, 4], 1)
