"""Every route, tried with each scope, with no token, and with a proxy's header."""

import asyncio
import re

import httpx
import pytest
from msgspec import convert

from tests.events import event
from wakeline.api.guard import Guard
from wakeline.api.replies import reply
from wakeline.api.server import ROUTERS
from wakeline.settings.http import SCOPES, HttpSettings

PROXY, STRANGER, HEADER = "10.0.0.7", "10.0.1.7", "X-Forwarded-Email"
SETTINGS = {
    "token": "all",
    "tokens": [{"name": f"{scope}er", "token": scope, "scopes": [scope]} for scope in SCOPES],
    "user_header": HEADER,
    "trusted_proxies": ["10.0.0.0/24"],
}
SENDING = r"/api/v1/lineage(/batch)?|.*/dbt/import"
ACTING = r".*/(ack|note|resolve|reopen|expected|mute|unmute|tags/(add|stop|remove))"


def ask(method, path, headers, address=STRANGER):
    """Through the guard, to an app that answers with the caller's name."""

    async def named(scope, receive, send):
        await reply(scope.get("state", {}).get("caller"))(scope, receive, send)

    async def request():
        transport = httpx.ASGITransport(Guard(named, convert(SETTINGS, HttpSettings)), client=(address, 1))
        async with httpx.AsyncClient(transport=transport, base_url="http://localhost") as client:
            return await client.request(method, path, headers=headers)

    return asyncio.run(request())


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def routes():

    found = [(method, route.path) for router in ROUTERS for route in router.routes for method in route.methods]
    return [(method, re.sub(r"{.*?}", "x", path)) for method, path in found]


@pytest.mark.parametrize(("method", "path"), routes())
def test_a_route_takes_only_its_own_scope(method, path):
    changes = method != "GET" and ("send" if re.fullmatch(SENDING, path) else "act" * bool(re.fullmatch(ACTING, path)))
    needed = changes or "read"
    statuses = {token: ask(method, path, bearer(token)).status_code for token in (*SCOPES, "all", "wrong")}
    assert statuses == dict.fromkeys(SCOPES, 403) | {needed: 200, "all": 200, "wrong": 401}
    assert ask(method, path, {}).status_code == ask(method, path, {}, PROXY).status_code == 401
    assert ask(method, path, {HEADER: "someone"}).status_code == 401
    assert ask(method, path, {HEADER: "someone"}, PROXY).status_code == (403 if needed == "send" else 200)


def test_only_a_trusted_proxy_names_the_person():
    person = {HEADER: "someone"}
    assert ask("GET", "/x", person | bearer("the proxy's own"), f"::ffff:{PROXY}").json() == "someone"
    assert ask("GET", "/x", person | bearer("read")).json() == "reader"
    assert ask("GET", "/x", [(HEADER, "forged"), (HEADER, "someone")], PROXY).status_code == 401


@pytest.mark.parametrize(
    "wrong", [{"user_header": ""}, {"trusted_proxies": ["proxy.example"]}, {"token": "read"}], ids=str
)
def test_settings_that_would_let_the_wrong_caller_in_are_refused(wrong):
    with pytest.raises(ValueError, match=r"together|network|same"):
        convert(SETTINGS | wrong, HttpSettings)


def test_an_incident_records_who_acted(api, feed):
    feed(event("FAIL", "1", "access.load", 1, (), "access.table"))
    (incident,) = api.get("/wakeline/v1/incidents", params={"dataset": "access.table"}).json()
    acted = api.post(f"/wakeline/v1/incidents/{incident['id']}/resolve", json={"note": "rerun"}).json()
    assert (acted["status"], acted["actions"][0]["by"], acted["actions"][0]["note"]) == (
        "resolved",
        "http.token",
        "rerun",
    )
    assert api.post("/wakeline/v1/incidents/nope/ack").status_code == 404
