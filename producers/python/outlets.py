"""Where `wakeline python` sends a run: through OpenLineage's client, or straight to an installation's Kafka."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from msgspec import json

from wakeline.common import topics
from wakeline.common.kafka import KafkaSettings
from wakeline.common.producer import ConfirmedProducer
from wakeline.producers.commit_request import CommitRequest
from wakeline.producers.delta.settings import DeltaSettings
from wakeline.producers.keys import message_key
from wakeline.producers.python.events import SPOOL_VARIABLE, client_event
from wakeline.producers.spool import Spool

_SETTINGS = ("OPENLINEAGE_URL", "OPENLINEAGE_CONFIG", "OPENLINEAGE_DISABLED", "OPENLINEAGE__TRANSPORT", SPOOL_VARIABLE)
_FILES = ("openlineage.yml", "~/.openlineage/openlineage.yml")
_PATIENCE = 10


def has_transport() -> bool:
    """Whether OpenLineage's client has a transport configured. Without one, it would print each event."""
    is_set = any(
        name.startswith(_SETTINGS) and value.lower() not in ("", "false") for name, value in os.environ.items()
    )
    return is_set or any(os.path.exists(os.path.expanduser(file)) for file in _FILES)


class TransportOutlet:
    """Under Airflow this is the task's own spool. Only wakeline's transport can fetch Delta commits."""

    def __init__(self) -> None:
        from openlineage.client.client import OpenLineageClient

        from wakeline.producers.transport import KafkaConfig, KafkaTransport

        transport = None
        if folder := os.environ.get(SPOOL_VARIABLE):
            destination = Spool(Path(folder)).destination()
            transport = KafkaTransport(KafkaConfig({**vars(destination), "spool": Path(folder).parent}))
        self._client = OpenLineageClient(transport=transport)

    def emit(self, event: dict[str, Any]) -> None:
        self._client.emit(client_event(event))

    def request(self, request: CommitRequest) -> None:
        from wakeline.producers.transport import KafkaTransport, request_commits

        if isinstance(transport := self._client.transport, KafkaTransport):
            request_commits(transport, request.encode())

    def close(self) -> None:
        if close := getattr(self._client.transport, "close", None):
            close()


class KafkaOutlet:
    """Each method returns once Kafka has acknowledged. Raises WakelineError."""

    def __init__(self, kafka: KafkaSettings, delta: DeltaSettings) -> None:
        self._kafka, self._delta = kafka, delta
        self._producer = ConfirmedProducer(kafka, _PATIENCE)

    def emit(self, event: dict[str, Any]) -> None:
        self._producer.send(topics.EVENTS, json.encode(event), str(message_key(event)).encode())
        self._producer.flush()

    def request(self, request: CommitRequest) -> None:
        from wakeline.producers.commit_fetcher import requested_records

        for key, value in requested_records(request, self._delta, self._kafka.max_message_bytes):
            self._producer.send(topics.COMMITS, value, key)
        self._producer.flush()

    def close(self) -> None:
        pass
