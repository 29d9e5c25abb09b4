"""Converts the graph's rows to Marquez's JSON. An unknown value is left out, since its schemas allow no null.

Its Java client throws without `createdAt` and `updatedAt`, so those are the start of 1970 when they are unknown.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from datetime import datetime
from hashlib import blake2b
from typing import Any
from uuid import UUID

from wakeline.domain.names.datasets import platform_of
from wakeline.schemas.times import to_datetime

Json = dict[str, Any]

_STATES = {"RUNNING": "RUNNING", "COMPLETE": "COMPLETED", "FAIL": "FAILED", "ABORT": "ABORTED", "SKIPPED": "ABORTED"}
_JOB_TYPES = {"STREAMING": "STREAM", "SERVICE": "SERVICE"}
_STREAMS = ("kafka", "kinesis", "pubsub", "pulsar")


def namespace(name: str) -> Json:
    return {"name": name, "ownerName": "anonymous", "isHidden": False} | _dates(None, None)


def dataset(row: Json) -> Json:
    times = row["times"] or {}
    written_at, writer = times.get("written") or (None, "")
    return _known(
        _identity(row) | _dates(times.get("first"), times.get("last")),
        lastModifiedAt=time(written_at),
        lastLifecycleState="DROP" if row["dropped"] else None,
        fields=fields(row["columns"]),
        tags=row["tags"] or [],
        description=row["description"],
        currentVersion=_version_id(row["id"], writer) if times else None,
        deleted=bool(row["dropped"]),
    )


def version(row: Json, writer: Json | None, columns: Iterable[Sequence[Any]]) -> Json:
    """Describe the version that a run wrote. A dataset that no run has written has one, with no `writer`."""
    number = _version_id(row["id"], writer["id"] if writer else "")
    return _known(
        _identity(row) | {"id": {"namespace": row["namespace"], "name": row["name"], "version": number}},
        version=number,
        createdAt=time((writer["_last"] if writer else (row["times"] or {}).get("first")) or 0),
        fields=fields(columns),
        description=row["description"] or "",
        createdByRun=writer and run(writer),
    )


def fields(columns: Iterable[Sequence[Any]]) -> list[Json]:
    return [{"name": name, "type": kind or "UNKNOWN", "tags": tags or []} for name, kind, tags in columns]


def job(row: Json) -> Json:
    name = {"namespace": row["namespace"], "name": row["name"]}
    runs = [run(each) for each in row["runs"]]
    return _known(
        name | _dates(row["first"], row["runs"][0]["_last"] if runs else None),
        id=name,
        type=_JOB_TYPES.get(row["processing"], "BATCH"),
        simpleName=row["name"].removeprefix(f"{row['parent']}.") if row["parent"] else row["name"],
        parentJobName=row["parent"],
        inputs=[{"namespace": space, "name": table} for space, table, _ in sorted(row["inputs"])],
        outputs=[{"namespace": space, "name": table} for space, table, _ in sorted(row["outputs"])],
        location=row["source_url"],
        description=row["description"],
        tags=row["tags"] or [],
        latestRun=runs[0] if runs else None,
        latestRuns=runs,
        facets=_facet("sql", "1-1-0/SQLJobFacet", query=row["sql"]) if row["sql"] else {},
    )


def run(row: Json) -> Json:
    first, ended, error = row["_first"], row["_ended"], row["error"]
    failure = _facet("errorMessage", "1-0-1/ErrorMessageRunFacet", message=error, programmingLanguage="")
    return _known(
        {"id": row["run_id"], "state": _STATES.get(row["state"], "NEW"), "args": {}} | _dates(first, row["_last"]),
        nominalStartTime=row["nominal_time"],
        startedAt=time(first),
        endedAt=time(ended),
        durationMs=max(0, ended - first) // 1000 if first and ended else None,
        facets=failure if error else {},
    )


def time(micros: int | None) -> datetime | None:
    return None if micros is None else to_datetime(micros)


def _dates(first: int | None, last: int | None) -> Json:
    return {"createdAt": time(first or 0), "updatedAt": time(last or 0)}


def _identity(row: Json) -> Json:
    name = {"namespace": row["namespace"], "name": row["name"]}
    kind = "STREAM" if platform_of(row["namespace"]) in _STREAMS else "DB_TABLE"
    return name | {"id": name, "type": kind, "physicalName": row["name"], "sourceName": row["namespace"], "facets": {}}


def _version_id(dataset: str, run: str) -> str:
    return str(UUID(bytes=blake2b((dataset + run).encode(), digest_size=16).digest(), version=4))


def _facet(name: str, schema: str, **values: Any) -> Json:
    return {
        name: {"_producer": "urn:wakeline", "_schemaURL": f"https://openlineage.io/spec/facets/{schema}.json"} | values
    }


def _known(base: Json, **values: Any) -> Json:
    return base | {key: value for key, value in values.items() if value is not None}
