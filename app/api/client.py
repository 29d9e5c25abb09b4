"""Asks a wakeline over HTTP, as the commands do with `--url`. It needs only the bare install."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from functools import partial
from http.client import HTTPException
from typing import TYPE_CHECKING, Any, cast
from urllib.error import HTTPError
from urllib.parse import quote, urlencode
from urllib.request import HTTPRedirectHandler, Request, build_opener

import msgspec

from wakeline.api.operations import MOST_LISTED, OPERATIONS, Operation
from wakeline.schemas.alerts import Alert
from wakeline.schemas.errors import UnreachableError, UsageError

if TYPE_CHECKING:
    from wakeline.queries.graph import Graph


def remote_graph(url: str, token: str) -> Graph:
    """It has those of `Graph`'s methods that are operations. They block, and raise UsageError or UnreachableError."""
    if not url.startswith(("http://", "https://")):
        raise UsageError(f"--url {url!r} must start with https:// or http://")
    return cast("Graph", _RemoteGraph(url, token))


class _RemoteGraph(AbstractContextManager["_RemoteGraph"]):
    def __init__(self, url: str, token: str) -> None:
        self._url, self._token = url, token

    def __exit__(self, *_: object) -> None:
        """No connection is kept open."""

    def __getattr__(self, name: str) -> Callable[..., Any]:
        return partial(self._call, OPERATIONS[name])

    def follow_alerts(self, **filters: Any) -> Iterator[Alert]:
        seen, limit = set[str](), MOST_LISTED
        while True:
            new = [alert for alert in self.alerts(limit=limit, **filters) if alert.id not in seen]
            seen.update(alert.id for alert in new)
            yield from new
            limit = 200
            time.sleep(2)

    def _call(self, operation: Operation, *values: object, **named: Any) -> Any:
        """The server takes the caller's name from the token, so `by` isn't sent."""
        named |= dict(zip(operation.positional.split(), values, strict=False)) | {"by": None}
        named |= {"limit": MOST_LISTED} if named.get("limit", 0) is None else {}
        given = {operation.renamed.get(key, key): value for key, value in named.items() if value is not None}
        path = operation.path.format(id=quote(str(given.pop("id", "")), safe=""))
        query = f"?{urlencode(msgspec.to_builtins(given), doseq=True)}" if operation.method == "GET" else ""
        headers = {"Content-Type": "application/json"}
        headers |= {"Authorization": f"Bearer {self._token.strip()}"} if self._token else {}
        url, seconds = self._url, operation.seconds + named.get("timeout", 0) * named.get("wait", False)
        try:
            request = Request(url.rstrip("/") + path + query, None if query else msgspec.json.encode(given), headers)
            with build_opener(_NoRedirects).open(request, timeout=seconds) as response:
                return msgspec.json.decode(response.read(), type=operation.result)
        except HTTPError as error:
            raise _explained(url, error) from None
        except msgspec.DecodeError:
            raise UnreachableError(f"{url} did not answer as wakeline does") from None
        except (OSError, HTTPException, ValueError) as error:
            raise UnreachableError(f"{url} can't be reached: {getattr(error, 'reason', error)}") from None


class _NoRedirects(HTTPRedirectHandler):
    def redirect_request(self, *_: Any, **__: Any) -> None:
        """Follow no redirect, since the token would be sent to the new address."""


def _explained(url: str, error: HTTPError) -> Exception:
    if error.code == 401:
        return UnreachableError(f"{url} needs its token: set WAKELINE_HTTP__TOKEN to one of the server's tokens")
    try:
        message = str(msgspec.json.decode(error.read())["message"])
    except (msgspec.DecodeError, OSError, KeyError, TypeError):
        return UnreachableError(f"{url} answered {error.code} {error.reason}")
    return UsageError(message) if error.code in (400, 404, 413) else UnreachableError(f"{url} answered: {message}")
