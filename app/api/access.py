"""Decides who a request is from, and which scope its route needs."""

from __future__ import annotations

import hmac
from ipaddress import IPv6Address, ip_address, ip_network
from typing import NamedTuple

from starlette.datastructures import Headers

from wakeline.api.operations import OPERATIONS
from wakeline.settings.http import SCOPES, HttpSettings, Scope

_OPEN = ("/", "/health", "/docs", "/openapi.json")  # these and /static/ show no lineage
_SCOPES: dict[str, Scope] = {operation.path: operation.scope for operation in OPERATIONS.values()}
_SCOPES |= {"/api/v1/lineage": "send", "/api/v1/lineage/batch": "send"}
_SCOPES |= {"/page/neighbours": "read", "/page/trail": "read"}


class Caller(NamedTuple):
    name: str
    scopes: tuple[Scope, ...]


def scope_needed(method: str, path: str) -> Scope | None:
    """A route that may change something needs `act`, unless it is listed here."""
    if path in _OPEN or path.startswith("/static/"):
        return None
    return "read" if method in ("GET", "HEAD") else _SCOPES.get(path, "act")


def bearer_token(headers: Headers) -> bytes:
    scheme, _, token = headers.get("authorization", "").partition(" ")
    return token.strip().encode("latin-1") if scheme.lower() == "bearer" else b""


def caller_of(settings: HttpSettings, headers: Headers, address: str) -> Caller | None:
    """A token decides the scopes, and a trusted proxy the name. None for a stranger."""
    if not settings.is_protected:
        return Caller("", SCOPES)
    person, given = _person(settings, headers, address), bearer_token(headers)
    for token in settings.all_tokens:
        if hmac.compare_digest(given, token.token.strip().encode()):
            return Caller(person or token.name, token.scopes)
    # A proxy may pass on a bearer token of its own, so one that is not ours doesn't count against the person.
    return Caller(person, settings.user_scopes) if person else None


def _person(settings: HttpSettings, headers: Headers, address: str) -> str:
    named = headers.getlist(settings.user_header) if settings.user_header and address else []
    if len(named) != 1:  # a second one is the client's own, which the proxy failed to remove
        return ""
    peer = ip_address(address)
    peer = peer.ipv4_mapped or peer if isinstance(peer, IPv6Address) else peer
    is_trusted = any(peer in ip_network(proxy, strict=False) for proxy in settings.trusted_proxies)
    return named[0].encode("latin-1").decode(errors="replace").strip()[:200] if is_trusted else ""
