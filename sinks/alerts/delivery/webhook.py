"""Posts messages to a route's URL: a webhook, PagerDuty, Teams, or Slack's incoming webhook."""

from __future__ import annotations

import asyncio
import hashlib
import hmac
import re
from collections.abc import Sequence

import httpx
import msgspec

from wakeline.schemas.incidents import Message, News
from wakeline.sinks.alerts.delivery import chat, pagerduty
from wakeline.sinks.alerts.delivery.result import DEADLINE_SECONDS, PostResult, seconds_to_wait, with_reason
from wakeline.sinks.alerts.settings import Route

_REFUSED_FOR_GOOD = (400, 413, 415, 422)
_ROUTE_AT_FAULT = re.compile(r"(?i)WorkflowTriggerIsNotEnabled|routing.key")  # these come with 400 too
_REPLY_BYTES = 4096


class Webhook:
    def __init__(self, route: Route, page_url: str) -> None:
        self._route = route
        self._page_url = page_url
        self._tls = httpx.create_ssl_context()

    def post(self, messages: Sequence[Message]) -> PostResult:
        route, first, headers = self._route, messages[0], {"Content-Type": "application/json", "User-Agent": "wakeline"}
        bodies: Sequence[object]
        if route.is_for_people:
            bodies = [(chat.slack if route.kind == "slack" else chat.teams)(chat.message_of(messages, self._page_url))]
        elif route.kind == "pagerduty":
            bodies = pagerduty.events_of(first, self._page_url, route.routing_key)
        elif isinstance(first, News):
            bodies = [first.incident]
            headers |= {"X-Wakeline-Incident": first.incident.id, "X-Wakeline-Event": first.event}
        else:
            bodies = [first]
            headers["X-Wakeline-Alert"] = first.id
        results = (self._send(msgspec.json.encode(body), headers) for body in bodies)
        return next((result for result in results if result.problem), PostResult())

    def _send(self, body: bytes, headers: dict[str, str]) -> PostResult:
        if secret := self._route.secret:
            headers["X-Wakeline-Signature"] = "sha256=" + hmac.new(secret.encode(), body, hashlib.sha256).hexdigest()
        try:
            # httpx's own timeouts start again with each byte, and only a coroutine can be ended from outside.
            return asyncio.run(asyncio.wait_for(self._exchange(body, headers), DEADLINE_SECONDS))
        except (httpx.HTTPError, httpx.InvalidURL, asyncio.TimeoutError) as error:
            return PostResult(f"no answer ({type(error).__name__})")

    async def _exchange(self, body: bytes, headers: dict[str, str]) -> PostResult:
        async with (
            httpx.AsyncClient(verify=self._tls, timeout=None) as client,
            client.stream("POST", self._route.address, content=body, headers=headers) as response,
        ):
            if response.is_success:
                return PostResult()
            status, reason = response.status_code, await _reason(response)
        permanent = status in _REFUSED_FOR_GOOD and not _ROUTE_AT_FAULT.search(reason)
        retry_after = seconds_to_wait(response.headers.get("Retry-After", ""))
        return PostResult(with_reason(self._route, f"HTTP {status}", reason), permanent, retry_after)


async def _reason(response: httpx.Response) -> str:
    """The texts in a reply of JSON, or a reply of plain text. A page of HTML says too much else."""
    reply = b""
    async for chunk in response.aiter_bytes():
        if len(reply := reply + chunk) >= _REPLY_BYTES:
            break
    try:
        return ": ".join(_texts(msgspec.json.decode(reply)))
    except (msgspec.DecodeError, RecursionError):
        return "" if reply.lstrip().startswith(b"<") else reply.decode(errors="replace")


def _texts(value: object) -> list[str]:
    if isinstance(value, dict | list):
        return [text for part in (value.values() if isinstance(value, dict) else value) for text in _texts(part)]
    return [value] if isinstance(value, str) else []
