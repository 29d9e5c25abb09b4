"""Slack's own client, against a mock of its Web API."""

import json

import pytest

from tests.events import done
from tests.receiver import Receiver
from tests.sinks.alerts.incidents.test_outages import DOWN, ERRORS, failed
from tests.sinks.alerts.test_chat import news
from wakeline.sinks.alerts.delivery.endpoint import endpoint_of
from wakeline.sinks.alerts.settings import Route


def answer(status=200, headers=None, **reply):
    return lambda: (status, {"Content-Type": "application/json"} | (headers or {}), json.dumps(reply).encode())


@pytest.fixture
def slack():
    with Receiver() as receiver:
        receiver.answers["/chat.postMessage"] = receiver.answers["/chat.update"] = answer(
            ok=True, channel="C1", ts="1.5"
        )
        receiver.route = Route("bot", "slack", receiver.url, token="xoxb-secret", channel="#data")
        yield receiver


def test_an_incident_is_one_message_that_is_kept_up_to_date_with_its_news_in_a_thread(story, slack):
    story.routes = (slack.route,)

    def calls(*play):
        slack.requests.clear()
        story.play(*play)
        for announcement in story.news:  # a new bot each time, as after a restart
            assert not endpoint_of(slack.route, "", story.lab.database).post([announcement.news_for("bot")]).problem
        sent = [(request.path, json.loads(request.body)) for request in slack.requests]
        return [(path[6:], body["channel"], body.get("ts") or body.get("thread_ts")) for path, body in sent]

    assert calls(1, failed("a", 1, ERRORS[0])) == [("postMessage", "#data", None)]
    assert slack.requests[0].headers["Authorization"] == "Bearer xoxb-secret"
    assert calls(2, failed("b", 2, ERRORS[0])) == [("update", "C1", "1.5")]
    assert b"b failed" in slack.requests[0].body
    story.lab.acknowledge(story.lab.incidents()[0].id)
    assert calls(3) == [("update", "C1", "1.5"), ("postMessage", "C1", "1.5")]
    slack.answers["/chat.update"] = answer(ok=False, error="message_not_found")
    assert calls(5, done("a", 4, (), "a_out"), done("b", 4, (), "b_out"))[1:] == [("postMessage", "#data", None)]
    assert f"Resolved: {DOWN}" in slack.taken("/chat.postMessage")[0]["text"]


@pytest.mark.parametrize(
    ("reply", "result"),
    [
        (answer(ok=False, error="not_in_channel"), ("HTTP 200 (not_in_channel)", False, 0)),
        (answer(ok=False, error="invalid_blocks"), ("HTTP 200 (invalid_blocks)", True, 0)),
        (answer(429, {"Retry-After": "7"}, ok=False, error="ratelimited"), ("HTTP 429 (ratelimited)", False, 7)),
    ],
)
def test_a_refusal_gives_slacks_reason(slack, reply, result):
    slack.answers["/chat.postMessage"] = reply
    assert endpoint_of(slack.route, "").post([news()]) == result
