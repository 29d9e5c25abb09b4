"""Runs the commands that take `--url` over HTTP. The client needs only the bare install."""

from __future__ import annotations

from datetime import datetime
from http.client import HTTPException
from typing import Any, TypeVar
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import HTTPRedirectHandler, Request, build_opener

import msgspec

from wakeline.common.errors import UnreachableError, UsageError
from wakeline.schemas.alerts import Verdict
from wakeline.schemas.decisions import MuteInForce
from wakeline.schemas.reviews import DbtImport, Review
from wakeline.schemas.unused import Unused

T = TypeVar("T")

PREFIX = "/wakeline/v1"


class CheckRequest(msgspec.Struct, forbid_unknown_fields=True):
    """A change to a table. `schema` is the whole new schema, in any JSON form that `wakeline check --schema` takes."""

    name: str
    namespace: str | None = None
    drop: tuple[str, ...] = ()
    rename: dict[str, str] = {}
    retype: dict[str, str] = {}
    drop_table: bool = False
    schema: Any = None


class SqlCheckRequest(msgspec.Struct, forbid_unknown_fields=True):
    """Each migration's SQL by its file's name, in the order that they run."""

    files: dict[str, str]
    namespace: str | None = None


class DbtCheckRequest(msgspec.Struct, forbid_unknown_fields=True):
    """dbt's manifest.json with the change and, as `base`, without it."""

    manifest: Any
    base: Any = None
    namespace: str | None = None


class DbtImportRequest(msgspec.Struct, forbid_unknown_fields=True):
    """dbt's manifest.json. With `wait`, the answer comes once the graph has it, or after `timeout` seconds."""

    manifest: Any
    namespace: str | None = None
    wait: bool = False
    timeout: float = 600


class UnmuteRequest(msgspec.Struct, forbid_unknown_fields=True):
    """A dataset, a pattern of datasets or a job, and perhaps one column and one kind of alert."""

    name: str
    namespace: str | None = None
    column: str | None = None
    kind: str | None = None


class MuteRequest(UnmuteRequest):
    """What to mute. `until` is a date, which is included, a time, or a duration such as `3d`."""

    until: str | None = None
    reason: str = ""


class _NoRedirects(HTTPRedirectHandler):
    def redirect_request(self, *_: Any, **__: Any) -> None:
        """Follow no redirect, since the token would be sent to the new address."""


def check_at(url: str, token: str, proposal: CheckRequest) -> Verdict:
    """Ask the server at `url` for a verdict. Blocks, and raises UsageError or UnreachableError."""
    return _request(url, token, "check", proposal, Verdict, 90)


def review_at(url: str, token: str, request: SqlCheckRequest | DbtCheckRequest) -> Review:
    """Ask the server at `url` to judge a pull request. Blocks, and raises UsageError or UnreachableError."""
    return _request(
        url, token, "check/sql" if isinstance(request, SqlCheckRequest) else "check/dbt", request, Review, 630
    )


def import_dbt_at(url: str, token: str, request: DbtImportRequest) -> DbtImport:
    """Send a manifest to the server at `url`. Blocks, and raises UsageError or UnreachableError."""
    return _request(url, token, "dbt/import", request, DbtImport, 90 + request.timeout * request.wait)


def mute_at(url: str, token: str, request: MuteRequest) -> MuteInForce:
    """Blocks, and raises UsageError or UnreachableError."""
    return _request(url, token, "mute", request, MuteInForce, 90)


def unmute_at(url: str, token: str, request: UnmuteRequest) -> list[MuteInForce]:
    """Blocks, and raises UsageError or UnreachableError."""
    return _request(url, token, "unmute", request, list[MuteInForce], 90)


def unused_at(url: str, token: str, name: str | None, namespace: str | None, since: datetime | None) -> Unused:
    """Blocks, and raises UsageError or UnreachableError."""
    given = {"name": name, "namespace": namespace, "since": since and since.isoformat()}
    return _request(url, token, f"unused?{urlencode({k: v for k, v in given.items() if v})}", None, Unused, 630)


def ask_at(url: str, token: str, method: str, arguments: dict[str, Any]) -> Any:
    """Ask a question by its method of `Graph`, and give the JSON. Blocks, and raises UsageError or UnreachableError."""
    route = {"trace_tag": "tags/trace"}.get(method, method.replace("_", "/"))
    if method.startswith("check"):
        return _request(url, token, route, arguments, object, 600)
    query = urlencode(
        {"q" if name == "text" else name: value for name, value in msgspec.to_builtins(arguments).items()}, True
    )
    return _request(url, token, f"{route}?{query}", None, object, 630 if method == "unused" else 90)


def _request(url: str, token: str, route: str, body: object, answer: type[T], timeout: float) -> T:
    if not url.startswith(("http://", "https://")):
        raise UsageError(f"--url {url!r} must start with https:// or http://")
    headers = {"Content-Type": "application/json"} | ({"Authorization": f"Bearer {token.strip()}"} if token else {})
    try:
        request = Request(
            f"{url.rstrip('/')}{PREFIX}/{route}", None if body is None else msgspec.json.encode(body), headers
        )
        with build_opener(_NoRedirects).open(request, timeout=timeout) as response:
            return msgspec.json.decode(response.read(), type=answer)
    except HTTPError as error:
        raise _explained(url, error) from None
    except msgspec.DecodeError:
        raise UnreachableError(f"{url} did not answer as wakeline does") from None
    except (OSError, HTTPException, ValueError) as error:
        raise UnreachableError(f"{url} can't be reached: {getattr(error, 'reason', error)}") from None


def _explained(url: str, error: HTTPError) -> Exception:
    if error.code == 401:
        return UnreachableError(f"{url} needs its token: set WAKELINE_HTTP__TOKEN to one of the server's tokens")
    try:
        message = str(msgspec.json.decode(error.read())["message"])
    except (msgspec.DecodeError, OSError, KeyError, TypeError):
        return UnreachableError(f"{url} answered {error.code} {error.reason}")
    return UsageError(message) if error.code in (400, 404, 413) else UnreachableError(f"{url} answered: {message}")
