"""Asks Superset's REST API, and only reads."""

from __future__ import annotations

from itertools import count
from typing import Any

import httpx
from tenacity import retry, retry_if_result, stop_after_attempt, wait_exponential

from wakeline.common.logs import keep_secret
from wakeline.producers.superset.address import SupersetAddress
from wakeline.schemas.errors import UnreachableError, UsageError
from wakeline.schemas.events import Json

_PAGE = 100  # the most that Superset gives by default
_BUSY = (429, 502, 503, 504)


class SupersetApi:
    """Its methods block, and raise UnreachableError."""

    def __init__(self, address: SupersetAddress, password: str) -> None:
        """With no user, it sees what Superset shows to the public. Raises UsageError too."""
        self._address, self._password = address, address.password or password
        if address.user and not self._password:
            raise UsageError(
                f"give the password of {address.user} in superset.password, or WAKELINE_SUPERSET__PASSWORD"
            )
        self._client = httpx.Client(base_url=f"{address.url}/api/v1/", timeout=120)

    def close(self) -> None:
        self._client.close()

    def listing(self, kind: str) -> list[Json]:
        """All charts, datasets or dashboards. A list that changes between its pages is an error, and never short."""
        found: dict[int, Json] = {}
        totals = set()
        for page in count():
            answer = self._answer(f"{kind}/", {"q": f"(page:{page},page_size:{_PAGE})"}, refusals=())
            known = len(found)
            found |= {row["id"]: row for row in answer["result"]}
            totals.add(answer["count"])
            if len(found) == known or len(found) >= answer["count"]:
                break
        if totals != {len(found)}:
            raise UnreachableError(f"the {kind}s of {self._address.url} changed while they were listed: try again")
        return list(found.values())

    def get(self, path: str, **parameters: str) -> Any:
        """None if Superset doesn't have it, or won't show it to this user."""
        return self._answer(path, parameters, refusals=(400, 403, 404, 422, 500))["result"]

    def _answer(self, path: str, parameters: dict[str, str], refusals: tuple[int, ...]) -> Json:
        if self._address.user and "Authorization" not in self._client.headers:
            self._log_in()
        response = self._send("GET", path, params=parameters)
        if response.status_code == 401 and self._address.user:  # a token lasts 15 minutes
            self._log_in()
            response = self._send("GET", path, params=parameters)
        return {"result": None} if response.status_code in refusals else self._json(response, "result")

    def _log_in(self) -> None:
        login = {"username": self._address.user, "password": self._password, "provider": self._address.provider}
        self._client.headers.pop("Authorization", None)
        token = self._json(self._send("POST", "security/login", json=login), "access_token")["access_token"]
        self._client.headers["Authorization"] = f"Bearer {token}"
        keep_secret([self._password])

    @retry(
        retry=retry_if_result(lambda response: response.status_code in _BUSY),
        wait=wait_exponential(0.25),
        stop=stop_after_attempt(7),
        retry_error_callback=lambda state: state.outcome and state.outcome.result(),
    )
    def _send(self, method: str, path: str, **request: Any) -> httpx.Response:
        try:
            return self._client.request(method, path, **request)
        except httpx.HTTPError as error:
            raise UnreachableError(f"{self._address.url} can't be reached: {error or type(error).__name__}") from None

    def _json(self, response: httpx.Response, key: str) -> Json:
        url, status = self._address.url, response.status_code
        if status in (401, 403):
            who = f"the user {self._address.user}" if self._address.user else "a URL with no user"
            raise UnreachableError(f"{url} refuses {who} at {response.url.path}: check the password and the roles")
        try:
            answer = response.json() if status == 200 else None
        except ValueError:
            answer = None
        if not (isinstance(answer, dict) and key in answer):
            raise UnreachableError(f"{url} did not answer as Superset does: {status} for {response.url.path}")
        return answer
