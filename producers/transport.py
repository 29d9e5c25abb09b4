"""The OpenLineage transport: `emit` puts the event on disk, and a relay takes it to Kafka.

Airflow imports and builds this anew in a fork for each event, so it loads only what the client has loaded already.
"""

from __future__ import annotations

import json
import logging
import math
import os
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from openlineage.client.serde import Serde
from openlineage.client.transport.transport import Config, Transport

from wakeline.common import topics
from wakeline.producers.keys import message_key
from wakeline.producers.launcher import ensure_relay
from wakeline.producers.spool import EVENTS, REJECTED, REQUESTS, Destination, Spool
from wakeline.schemas.errors import UnreachableError, UsageError

log = logging.getLogger(__name__)

# Airflow's provider kills the fork after ten seconds, and there must be time left to say what happened.
_BOUNDED_WAIT = 5
_MORE_TO_COME = ("START", "RUNNING", "OTHER")
# Variables that are set in a pod, an ECS task or a CI job. Most CI services set the first.
DISPOSABLE_MARKS = (
    *("CI", "TF_BUILD", "JENKINS_URL", "TEAMCITY_VERSION", "CODEBUILD_BUILD_ID", "GITHUB_ACTIONS", "GITLAB_CI"),
    *("KUBERNETES_SERVICE_HOST", "ECS_CONTAINER_METADATA_URI", "ECS_CONTAINER_METADATA_URI_V4", "CLOUD_RUN_JOB"),
)


class KafkaConfig(Config):
    """The stock Kafka transport's settings, and the spool's. Raises UsageError, naming the one that is wrong."""

    def __init__(self, params: dict[str, Any]) -> None:
        topic = str(params.get("topic") or "")
        if not topic:
            raise UsageError(f"wakeline's transport needs `topic`, such as {topics.EVENTS}")
        prefix = topic.removesuffix(topics.EVENTS) if topic.endswith(topics.EVENTS) else ""
        commits_topic = str(params.get("commits_topic") or prefix + topics.COMMITS)
        self.destination = Destination(topic, commits_topic, _portable(params.get("config")))
        if not self.destination.servers:
            raise UsageError("wakeline's transport needs `bootstrap.servers` in its `config`")

        keys = [params[name] for name in ("messageKey", "message_key") if params.get(name) is not None]
        self.message_key = str(keys[0]) if keys else None
        home = os.environ.get("WAKELINE_HOME") or "~/.wakeline"
        self.spool = Path(os.path.abspath(os.path.expanduser(str(params.get("spool") or f"{home}/spool"))))
        self.spool_max_bytes = int(_number(params, "spool_max_bytes", 2**30))
        self.wait_seconds = _number(params, "wait_seconds", _BOUNDED_WAIT if _is_disposable() else 0)

    @classmethod
    def from_dict(cls, params: dict[str, Any]) -> KafkaConfig:
        return cls(params)


class KafkaTransport(Transport):
    """Sends the stock transport's keys and bytes, through a spool. Safe across forks, threads and `os._exit`."""

    kind = "wakeline"
    config_class = KafkaConfig

    def __init__(self, config: KafkaConfig) -> None:
        self._config = config
        self._spool = Spool.of(config.spool, config.destination)
        self._overdue: str | None = None

    def emit(self, event: Any) -> None:
        """Return once the event is on disk. Raises UnreachableError if neither the disk nor Kafka would take it."""
        payload = Serde.to_json(event).encode()
        fields = json.loads(payload)
        key = self._config.message_key or message_key(fields)
        try:
            self._add(EVENTS, key, payload)
        except OSError as error:
            log.error("The spool %s can't take this event, so it goes straight to Kafka: %s", self._spool.folder, error)
            self._send_directly(key, payload)
            return
        if self._config.wait_seconds and fields.get("eventType") not in _MORE_TO_COME:
            # While an earlier wait's event is still stuck, more waiting would only multiply the delay.
            stuck = self._overdue and self._spool.holds(EVENTS, self._overdue)
            self._wait(0 if stuck else self._config.wait_seconds, EVENTS)
        else:
            self._warn_if_stuck()

    def close(self, timeout: float = -1) -> bool:
        """Wait up to `timeout` seconds for delivery, and say whether it happened.

        With no timeout, wait for `wait_seconds`. If that is 0, the spool is assumed to outlive this process: a call
        without a timeout returns True at once, and a call with one ends as soon as the relay finds Kafka down.
        """
        if timeout < 0:
            return not self._config.wait_seconds or self._wait(self._config.wait_seconds, EVENTS, REQUESTS)
        return self._wait(timeout, EVENTS, REQUESTS)

    def wait_for_completion(self, timeout: float = -1) -> bool:
        """The stock transport's other name for `close`."""
        return self.close(timeout)

    def _add(self, queue: str, key: str | None, payload: bytes) -> None:
        try:
            self._spool.add(self._config.destination, queue, key, payload, self._config.spool_max_bytes)
        except OSError:
            with suppress(OSError):
                ensure_relay(self._spool)  # only a relay can make room
            raise
        try:
            ensure_relay(self._spool)
        except OSError as error:
            log.error("No relay could be started for %s, so run `wakeline relay`: %s", self._spool.folder, error)

    def _send_directly(self, key: str | None, payload: bytes) -> None:
        from wakeline.producers.sender import send_now

        if failure := send_now(self._config.destination, key, payload, self._config.wait_seconds or _BOUNDED_WAIT):
            log.error("A lineage event is lost: %s", failure)
            raise UnreachableError(f"neither the spool nor Kafka took the event: {failure}")

    def _warn_if_stuck(self) -> bool:
        error = self._spool.last_error()
        if error.get("ongoing"):
            log.warning("Lineage is waiting in %s: %s", self._spool.folder, error.get("message"))
        return bool(error.get("ongoing"))

    def _wait(self, seconds: float, *queues: str) -> bool:
        """Block until the spool's present entries are delivered, including those from the task's other forks."""
        deadline = time.monotonic() + seconds
        entries = [(queue, name) for queue in queues for name in self._spool.entries(queue)]
        for queue, name in entries:
            while self._spool.holds(queue, name):
                if not self._config.wait_seconds and self._warn_if_stuck():
                    return False
                if time.monotonic() >= deadline:
                    self._overdue = name
                    log.error(
                        "Lineage was not delivered within %g s, and is lost if %s is deleted with this machine: %s",
                        seconds,
                        self._spool.folder,
                        self._spool.last_error().get("message", "the relay has had no answer yet"),
                    )
                    return False
                time.sleep(0.01)
        refused = [name for _, name in entries if self._spool.holds(REJECTED, name)]
        if refused:
            log.error("Lineage could not be delivered: see %s.why", self._spool.folder / REJECTED / refused[0])
        return not refused


def request_commits(transport: KafkaTransport, request: bytes) -> None:
    """Ask the transport's relay for a table's Delta commits. For the listener only. Raises OSError."""
    transport._add(REQUESTS, None, request)


def _is_disposable() -> bool:
    """Whether the relay will end with this process. Nothing shows if a named spool is on a disk that lasts."""
    return any(os.environ.get(name, "").lower() not in ("", "0", "false") for name in DISPOSABLE_MARKS)


def spool_of(transport: KafkaTransport) -> Path:
    """For the listener only."""
    return transport._spool.folder


def _portable(config: object) -> dict[str, Any]:
    """Check librdkafka's settings and make their paths absolute, for the relay's process. Raises UsageError."""
    if not isinstance(config, dict):
        raise UsageError('wakeline\'s transport needs `config`, such as {"bootstrap.servers": "kafka:9092"}')
    portable = {}
    for name, value in config.items():
        if not isinstance(value, str | int | float | None):
            hint = ": name the function, as 'module:function'" if name == "oauth_cb" else ""
            raise UsageError(f"`config.{name}` of wakeline's transport must be text or a number{hint}")
        is_file = str(name).endswith((".location", ".keytab")) and isinstance(value, str) and os.path.exists(value)
        portable[str(name)] = os.path.abspath(str(value)) if is_file else value
    return portable


def _number(params: dict[str, Any], name: str, default: float) -> float:
    value = default if params.get(name) is None else params[name]
    with suppress(TypeError, ValueError):
        if 0 <= float(value) < math.inf:
            return float(value)
    raise UsageError(f"`{name}` of wakeline's transport must be a number, 0 or more, and is {value!r}")
