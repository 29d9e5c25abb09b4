"""The parts of OpenLineage events that report a Python task."""

from __future__ import annotations

import os
from importlib import import_module
from importlib.util import find_spec
from typing import Any, NamedTuple

from msgspec import Struct

from wakeline.producers.facets import standard_facet
from wakeline.schemas.times import to_datetime

PRODUCER = "urn:wakeline-python"

PARENT_VARIABLE = "_WAKELINE_PARENT_ID"
SPOOL_VARIABLE = "_WAKELINE_SPOOL"
"""The listener sets these two while a task runs, for `wakeline python` in the task's own processes."""


class TaskReport(Struct):
    job_facets: dict[str, Any] = {}
    inputs: list[dict[str, Any]] = []
    outputs: list[dict[str, Any]] = []
    commits: dict[str, tuple[int, ...]] = {}  # the versions that the task wrote, by the location of each Delta table
    error: str = ""


class ParentTask(NamedTuple):
    namespace: str
    job: str
    run_id: str

    @classmethod
    def from_environment(cls) -> ParentTask | None:
        """`OPENLINEAGE_PARENT_ID` is as Airflow's macro `lineage_parent_id` writes it."""
        parts = (os.environ.get("OPENLINEAGE_PARENT_ID") or os.environ.get(PARENT_VARIABLE, "")).rsplit("/", 2)
        return cls(*parts) if len(parts) == 3 and all(parts) else None

    def facet(self) -> dict[str, Any]:
        job = {"namespace": self.namespace, "name": self.job}
        return standard_facet("ParentRunFacet", run={"runId": self.run_id}, job=job)


def run_event(
    event_type: str, at: int, run_id: str, run_facets: dict[str, Any], namespace: str, job: str, report: TaskReport
) -> dict[str, Any]:
    return {
        "eventType": event_type,
        "eventTime": to_datetime(at).isoformat(),
        "producer": PRODUCER,
        "schemaURL": "https://openlineage.io/spec/2-0-2/OpenLineage.json#/$defs/RunEvent",
        "run": {"runId": run_id, "facets": run_facets},
        "job": {"namespace": namespace, "name": job, "facets": report.job_facets},
        "inputs": report.inputs,
        "outputs": report.outputs,
    }


def client_event(event: dict[str, Any]) -> Any:
    """Convert an event to the classes of OpenLineage's client, which doesn't take a dict."""
    classes = import_module(f"openlineage.client.{'event_v2' if find_spec('openlineage.client.event_v2') else 'run'}")
    return classes.RunEvent(
        eventType=classes.RunState(event["eventType"]),
        eventTime=event["eventTime"],
        producer=event["producer"],
        run=classes.Run(**event["run"]),
        job=classes.Job(**event["job"]),
        inputs=[classes.InputDataset(**each) for each in event["inputs"]],
        outputs=[classes.OutputDataset(**each) for each in event["outputs"]],
    )
