"""Builds the events of a query log's clients.

A client is a service with a run that lasts while its needs stay the same, so more calls add nothing to the graph.
"""

from __future__ import annotations

import uuid
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from wakeline.producers.catalog.events import dataset_reference
from wakeline.producers.catalog.logs.state import Published, Shape
from wakeline.producers.catalog.logs.summary import Part
from wakeline.schemas.events import (
    CLIENT,
    QUERY_LOG,
    WATCHER,
    Json,
    job_event,
    job_type,
    query_log_name,
    retirement,
    with_run,
)
from wakeline.schemas.times import to_datetime

PRODUCER = f"urn:{QUERY_LOG}"


class LogEvents(NamedTuple):
    namespace: str
    database: str
    dialect: str

    @property
    def log_name(self) -> str:
        return query_log_name(self.database)

    def of_log(self, at: int, began_at: int, problem: str) -> Json:
        """The event of the job that reads the log. It has a run only once reading has begun, at `began_at`."""
        facets = {"jobType": job_type(PRODUCER, WATCHER, "SERVICE"), "documentation": {"description": problem}}
        event = job_event(PRODUCER, at, self.namespace, self.log_name, facets)
        return with_run(event, "RUNNING", self._run_id(self.log_name, began_at)) if began_at else event

    def of_client(self, client: str, now: Published, parts: Sequence[Part], shapes: Sequence[Shape]) -> Iterator[Json]:
        calls, since, last = sum(s.calls for s in shapes), min(s.since for s in shapes), max(s.seen_at for s in shapes)
        activity = f"{calls:,} {'query' if calls == 1 else 'queries'} since {to_datetime(since):%Y-%m-%d}"
        activity += f", last seen {to_datetime(last):%Y-%m-%d %H:%M}Z"
        for number, part in enumerate(parts):
            # A client's queries are independent, so what it reads doesn't feed what it writes.
            facets: dict[str, Json] = {"documentation": {"description": activity}, "lineage": {"entries": []}}
            facets |= {"sql": {"query": part.sql, "dialect": self.dialect}} if part.sql else {}
            inputs = [dataset_reference(self.namespace, self.dialect, table) for table in part.inputs]
            yield self._of_part(client, now.since, number, "RUNNING", now.at, facets) | {"inputs": inputs}

    def ending(self, client: str, was: Published, at: int) -> Iterator[Json]:
        return (self._of_part(client, was.since, number, "COMPLETE", at, {}) for number in range(was.parts))

    def retirement(self, client: str, at: int) -> Json:
        return retirement(self.namespace, self._job_name(client), at)

    def _of_part(self, client: str, since: int, number: int, phase: str, at: int, facets: dict[str, Json]) -> Json:
        """The event of one part of a client's SQL. The parts share a parent run, so that all are current at once."""
        name, facets = self._job_name(client), facets | {"jobType": job_type(PRODUCER, CLIENT, "SERVICE")}
        log = {"namespace": self.namespace, "name": self.log_name}
        parent = {"job": log, "run": {"runId": self._run_id(name, since)}}
        event = job_event(PRODUCER, at, self.namespace, name, facets)
        return with_run(event, phase, self._run_id(name, since, number), {"parent": parent})

    def _job_name(self, client: str) -> str:
        return client if not self.database or client == f"schema {self.database}" else f"{client} in {self.database}"

    def _run_id(self, *parts: object) -> str:
        return str(uuid.uuid5(uuid.NAMESPACE_URL, repr((self.namespace, *parts))))
