"""Calls the REST API of Airflow 2 or 3: is a DAG paused, how is a task doing, and run it again."""

from __future__ import annotations

from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar
from urllib.parse import quote

import msgspec

from wakeline.schemas.config import Secret, Section
from wakeline.schemas.errors import UnreachableError, UsageError
from wakeline.schemas.plans import TaskInstance

if TYPE_CHECKING:
    import httpx

T = TypeVar("T")


class AirflowSettings(Section, frozen=True):
    url: str = ""
    user: str = ""
    password: Secret = ""
    token: Secret = ""  # in place of those two, where the sign-in is another's
    namespace: str = ""  # of this Airflow's jobs, if wakeline hears from several

    def __post_init__(self) -> None:
        if self.url and (not self.url.startswith(("http://", "https://")) or "@" in self.url):
            raise ValueError("url must start with https:// or http://, and hold no user or password")

    def serves(self, namespace: str) -> bool:
        return bool(self.url) and self.namespace in ("", namespace)


class TaskState(msgspec.Struct, frozen=True):
    state: str | None = None
    start_date: datetime | None = None


class _Dag(msgspec.Struct):
    is_paused: bool | None = None


class _Token(msgspec.Struct):
    access_token: str


class AirflowApi:
    """Its methods block, and raise UnreachableError, or UsageError for what Airflow doesn't have."""

    def __init__(self, settings: AirflowSettings, timeout: float = 60) -> None:
        self._settings, self._timeout, self._token = settings, timeout, settings.token

    @cached_property
    def is_version_3(self) -> bool:
        return self._send("GET", "/api/v2/version").status_code in (200, 401, 403)

    def is_paused(self, dag_id: str) -> bool:
        return bool(self._call("GET", _Dag, ["dags", dag_id]).is_paused)

    def state_of(self, task: TaskInstance) -> TaskState:
        path = ["dags", task.dag_id, "dagRuns", task.dag_run_id, "taskInstances", task.task_id]
        return self._call("GET", TaskState, [*path, str(task.map_index)] if task.map_index >= 0 else path)

    def can_clear(self, task: TaskInstance) -> bool:
        """Airflow 2 clears a mapped task only whole."""
        return task.map_index < 0 or self.is_version_3

    def clear(self, task: TaskInstance) -> None:
        """Have this one task run again, and none downstream."""
        which = [task.task_id, task.map_index] if task.map_index >= 0 else task.task_id
        body = {"dag_run_id": task.dag_run_id, "task_ids": [which], "reset_dag_runs": True}
        body |= {"dry_run": False, "only_failed": False}  # both are true unless given
        self._call("POST", object, ["dags", task.dag_id, "clearTaskInstances"], body)

    def _call(self, method: str, answer: type[T], parts: list[str], body: Any = None) -> T:
        path = f"/api/v{1 + self.is_version_3}/" + "/".join(quote(part, safe="") for part in parts)
        response = self._send(method, path, body)
        if response.status_code in (401, 403) and self.is_version_3 and not self._settings.token:
            login = {"username": self._settings.user, "password": self._settings.password}
            self._token = ""  # there is none yet, or it has expired
            self._token = self._decoded(self._send("POST", "/auth/token", login), _Token).access_token
            response = self._send(method, path, body)
        return self._decoded(response, answer)

    def _send(self, method: str, path: str, body: Any = None) -> httpx.Response:
        import httpx  # the bare install reads the settings too

        settings = self._settings
        login = (settings.user, settings.password) if settings.user and path.startswith("/api/v1/") else None
        headers = {"Authorization": f"Bearer {self._token}"} if self._token else {}
        try:
            url = settings.url.rstrip("/") + path
            return httpx.request(method, url, json=body, auth=login, headers=headers, timeout=self._timeout)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise UnreachableError(f"Airflow at {settings.url} can't be reached: {error!r}") from None

    def _decoded(self, response: httpx.Response, answer: type[T]) -> T:
        url, status = self._settings.url, response.status_code
        if status in (401, 403):
            raise UnreachableError(f"Airflow at {url} refused: check airflow.user and airflow.password, or the token")
        if status == 404:
            raise UsageError(f"Airflow at {url} has no {response.url.path}: check airflow.url and airflow.namespace")
        if not response.is_success:
            raise UnreachableError(f"Airflow at {url} answered {status}: {response.text[:300]}")
        try:
            return msgspec.json.decode(response.content, type=answer)
        except msgspec.DecodeError:
            raise UnreachableError(f"{url} did not answer as Airflow does") from None
