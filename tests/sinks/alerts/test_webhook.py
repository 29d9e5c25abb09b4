import json
import socket
import threading
from contextlib import suppress

import pytest

from tests.receiver import Receiver
from tests.sinks.alerts.test_chat import alert, news
from wakeline.sinks.alerts.delivery import webhook
from wakeline.sinks.alerts.settings import Route

TEAMS_SAYS = "Could not execute workflow '***'"


def teams_error(code):
    return json.dumps({"error": {"code": code, "message": "Could not execute workflow 'hook_secret'"}}).encode()


@pytest.mark.parametrize(
    ("kind", "reply", "problem", "permanent"),
    [
        (
            "teams",
            teams_error("WorkflowTriggerIsNotEnabled"),
            f"HTTP 400 (WorkflowTriggerIsNotEnabled: {TEAMS_SAYS})",
            False,
        ),
        ("teams", teams_error("InvalidRequestContent"), f"HTTP 400 (InvalidRequestContent: {TEAMS_SAYS})", True),
        ("slack", b"invalid_blocks", "HTTP 400 (invalid_blocks)", True),
        ("webhook", b"<p>/hook_secret takes no alerts</p>", "HTTP 400", True),
        ("webhook", b"no hook_secret here", "HTTP 400 (no *** here)", True),
        (
            "webhook",
            b'{"status": "invalid event", "errors": ["no summary"]}',
            "HTTP 400 (invalid event: no summary)",
            True,
        ),
        ("webhook", b"Invalid routing key", "HTTP 400 (Invalid routing key)", False),
    ],
)
def test_a_refusal_gives_the_services_reason_and_none_of_the_url(kind, reply, problem, permanent):
    with Receiver() as receiver:
        receiver.answers["/hook_secret"] = lambda: (400, {}, reply)
        result = webhook.Webhook(Route("r", kind, f"{receiver.url}/hook_secret"), "").post([alert()])
    assert (result.problem, result.permanent) == (problem, permanent)


@pytest.mark.parametrize("start", [b"HTTP/1.1 200 OK\r\nX: ", b"HTTP/1.1 500 No\r\nContent-Length: 4000\r\n\r\n"])
def test_a_reply_that_trickles_is_given_up(start, monkeypatch):
    monkeypatch.setattr(webhook, "DEADLINE_SECONDS", 0.2)
    over = threading.Event()

    def trickle():
        with suppress(OSError), server.accept()[0] as connection:
            connection.sendall(start)
            while not over.wait(0.05):
                connection.sendall(b"x")

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=trickle, daemon=True).start()
        route = Route("r", "webhook", f"http://127.0.0.1:{server.getsockname()[1]}")
        result = webhook.Webhook(route, "").post([alert()])
        over.set()
    assert (result.problem, result.permanent) == ("no answer (TimeoutError)", False)


def test_pagerduty_is_paged_anew_when_an_incident_turns_breaking():
    with Receiver() as receiver:
        route = Route("r", "pagerduty", f"{receiver.url}/enqueue", routing_key="key")
        for event in ("opened", "worsened"):
            assert not webhook.Webhook(route, "").post([news(event=event)]).problem
        assert [sent["event_action"] for sent in receiver.taken("/enqueue")] == ["trigger", "resolve", "trigger"]
