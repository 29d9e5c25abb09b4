"""Controls access: checks the caller, and the Host and Origin that keep other sites' pages from a loopback server."""

from __future__ import annotations

from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from wakeline.api.access import bearer_token, caller_of, scope_needed
from wakeline.api.replies import problem
from wakeline.settings.http import HttpSettings

_POLICY = (
    b"default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; "
    b"base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
_HEADERS = [
    (b"content-security-policy", _POLICY),
    (b"x-content-type-options", b"nosniff"),
    (b"referrer-policy", b"same-origin"),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"cache-control", b"no-cache"),
]


class Guard:
    def __init__(self, app: ASGIApp, settings: HttpSettings) -> None:
        self._app = app
        self._settings = settings
        self._on_loopback = is_loopback(settings.host)
        self._public = urlsplit(settings.public_url.lower())

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_HEADERS]
            await send(message)

        headers = Headers(scope=scope)
        answer = self._wrong_site(headers) or self._not_allowed(scope, headers) or self._app
        await answer(scope, receive, send_with_headers)

    def _wrong_site(self, headers: Headers) -> Response | None:
        host, origin = headers.get("host", "").lower(), headers.get("origin")
        name = host.partition("]")[0][1:] if host.startswith("[") else host.partition(":")[0]
        if self._on_loopback and not (is_loopback(name) or name == self._public.hostname):
            return problem(403, f"the Host {host[:100]!r} is not this server's: behind a proxy, set http.public_url")
        if origin is not None and origin.lower().partition("://")[2] not in {host, self._public.netloc} - {""}:
            return problem(403, f"pages from {origin[:100]!r} may not use this server")
        return None

    def _not_allowed(self, scope: Scope, headers: Headers) -> Response | None:
        """Notes the caller's name for the routes, as `request.state.caller`."""
        if (needed := scope_needed(scope["method"], scope["path"])) is None:
            return None
        caller = caller_of(self._settings, headers, (scope.get("client") or [""])[0])
        if caller is None:
            what = "the token is wrong" if bearer_token(headers) else "a token is needed"
            return problem(401, f"{what}: send it as a Bearer token", {"WWW-Authenticate": "Bearer"})
        if needed not in caller.scopes:
            challenge = {"WWW-Authenticate": f'Bearer error="insufficient_scope", scope="{needed}"'}
            has = ", ".join(caller.scopes) or "none"
            return problem(403, f"this needs the scope {needed}, and {caller.name} has {has}", challenge)
        scope["state"] = {"caller": caller.name}
        return None


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False
