"""The envelope of an OpenLineage event: what the specification requires, and no more."""

from __future__ import annotations

import json
import math
import uuid
from collections.abc import Sized
from typing import Any, NamedTuple

import orjson

from wakeline.schemas import limits
from wakeline.schemas.facts import PHASES
from wakeline.schemas.limits import RejectedError
from wakeline.schemas.times import parse_time, to_datetime

Json = dict[str, Any]

WATCHER, CLIENT, CHART = "WATCHER", "CLIENT", "CHART"  # job types
QUERY_LOG = "wakeline-query-log"  # an integration
RETIRE_FACET = "wakeline_retired"
DBT_FACET, DBT_FACET_VERSION = "wakeline_dbt", 1
EXPOSURES_FACET = "wakeline_exposures"  # of a job: the dashboards that show it
CONSTRAINTS_FACET = "wakeline_constraints"  # of a dataset: what its database requires of the rows that are written
COLUMN_ID = "wakeline_id"  # in a field of the schema facet: a number that the column keeps when it is renamed

_SPEC = "https://openlineage.io/spec/2-0-2/OpenLineage.json#/$defs/"


class Envelope(NamedTuple):
    """An event's parts. Its kind is told from its shape, since producers get `eventType` and `schemaURL` wrong."""

    at: int
    phase: str
    run: Json | None
    job: Json | None
    inputs: list[Json]
    outputs: list[Json]  # a DatasetEvent's dataset is its one output
    producer: str


def load(data: bytes) -> Any:
    """Parse JSON, or raise RejectedError. NaN becomes null and a lone surrogate `?`: Python producers send both."""
    limits.check_json(data)
    try:
        return orjson.loads(data)
    except orjson.JSONDecodeError:
        pass
    try:
        value = json.loads(data, parse_constant=lambda _: None, parse_float=_finite)
        return orjson.loads(json.dumps(value, ensure_ascii=False).encode(errors="replace"))
    except RecursionError:
        raise RejectedError(limits.TOO_DEEP) from None
    except ValueError as error:
        raise RejectedError(f"not JSON: {getattr(error, 'msg', error)}") from None


def canonical_json(value: object) -> bytes:
    """Encode a value so that spacing, key order and escapes make no difference to the bytes."""
    try:
        return orjson.dumps(value, option=orjson.OPT_SORT_KEYS)
    except orjson.JSONEncodeError:
        raise RejectedError(limits.TOO_DEEP) from None


def open_envelope(event: object) -> Envelope:
    """Check an event's required fields. Raises RejectedError, naming the field that is wrong."""
    if not isinstance(event, dict):
        raise RejectedError("an event must be a JSON object")
    run, job, dataset = event.get("run"), event.get("job"), event.get("dataset")
    if job is None and (dataset is None or run is not None):
        raise RejectedError("not an OpenLineage event: it has no job" + (" and no dataset" if run is None else ""))
    at, producer = parse_time(event.get("eventTime")), str(event.get("producer") or "")
    if job is None:
        return Envelope(at, "COMPLETE", None, None, [], [require_name(dataset, "dataset")], producer)
    phase = "COMPLETE"
    if run is not None:
        if not (isinstance(run, dict) and isinstance(run.get("runId"), str) and run["runId"]):
            raise RejectedError("run.runId must be a string")
        phase = str(event.get("eventType") or "OTHER").upper()
        if phase not in PHASES:
            raise RejectedError(f"eventType {phase[:40]!r} is not one of {', '.join(PHASES)}")
    inputs, outputs = _datasets(event, "inputs"), _datasets(event, "outputs")
    return Envelope(at, phase, run, require_name(job, "job"), inputs, outputs, producer)


def job_event(producer: str, at: int, namespace: str, name: str, facets: Json) -> Json:
    """Build a JobEvent. Each facet is given the fields that OpenLineage requires."""
    return {
        "eventTime": to_datetime(at).isoformat(),
        "producer": producer,
        "schemaURL": _SPEC + "JobEvent",
        "job": {"namespace": namespace, "name": name, "facets": _facets(producer, "JobFacet", facets)},
    }


def with_run(event: Json, phase: str, run_id: str, facets: Json | None = None) -> Json:
    """Make a RunEvent of a JobEvent."""
    run = {"runId": run_id, "facets": _facets(event["producer"], "RunFacet", facets or {})}
    return event | {"eventType": phase, "schemaURL": _SPEC + "RunEvent", "run": run}


def job_type(producer: str, kind: str, processing: str = "BATCH") -> Json:
    return {"integration": producer.removeprefix("urn:"), "jobType": kind, "processingType": processing}


def query_log_name(database: str) -> str:
    """The name of the job that stands for the reading of a database's query log, or of a whole server's."""
    return f"query log {database}".strip()


def retirement(namespace: str, name: str, at: int) -> Json:
    """Build the JobEvent that `wakeline retire` sends."""
    return job_event("urn:wakeline", at, namespace, name, {RETIRE_FACET: {}})


def watcher_event(producer: str, at: int, namespace: str, name: str, error: str) -> Json:
    """Build the RunEvent by which a watcher says that it has lost its connection or, with no error, has it again."""
    event = job_event(producer, at, namespace, name, {"jobType": job_type(producer, WATCHER)})
    run_id = str(uuid.uuid5(uuid.NAMESPACE_URL, f"{namespace} {name} {at}"))
    facets = {"errorMessage": {"message": error, "programmingLanguage": "python"}} if error else {}
    return with_run(event, "FAIL" if error else "COMPLETE", run_id, facets)


def dataset_event(producer: str, at: int, namespace: str, name: str, facets: Json) -> Json:
    """Build a DatasetEvent. Each facet is given the fields that OpenLineage requires."""
    return {
        "eventTime": to_datetime(at).isoformat(),
        "producer": producer,
        "schemaURL": _SPEC + "DatasetEvent",
        "dataset": {"namespace": namespace, "name": name, "facets": _facets(producer, "DatasetFacet", facets)},
    }


def _facets(producer: str, kind: str, facets: Json) -> Json:
    return {name: {"_producer": producer, "_schemaURL": _SPEC + kind} | facet for name, facet in facets.items()}


def _finite(text: str) -> float | None:
    return number if math.isfinite(number := float(text)) else None


def require_name(value: Any, where: str) -> Json:
    if isinstance(value, dict) and isinstance(value.get("namespace"), str) and isinstance(value.get("name"), str):
        return value
    raise RejectedError(f"{where} must have a namespace and a name, both strings")


def _datasets(event: Json, side: str) -> list[Json]:
    if not (datasets := event.get(side)):
        return []
    if not isinstance(datasets, list):
        raise RejectedError(f"{side} must be a list")
    check_count(datasets, side)
    return [require_name(dataset, f"each of {side}") for dataset in datasets if dataset is not None]


def check_count(datasets: Sized, side: str) -> None:
    limits.check(len(datasets), limits.DATASETS, f"{side} in an event")
