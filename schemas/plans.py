"""A recovery plan and the gate's answer, in the shape of their JSON. Other programs read them, so change no field."""

from __future__ import annotations

from datetime import datetime
from typing import Literal

from msgspec import Struct

from wakeline.schemas.alerts import Exposure, Name, Unseen

Hold = Literal["learned", "stale"]
"""What else may hold a job at the gate, beside facts."""
HOLDS: tuple[Hold, ...] = ("learned", "stale")


class TableRestore(Struct, frozen=True):
    namespace: str
    name: str
    version: int  # the last good one
    reason: str
    statement: str


class TaskInstance(Struct, frozen=True):
    """A task's run, as Airflow's API knows it."""

    namespace: str
    dag_id: str
    dag_run_id: str
    task_id: str
    map_index: int
    seen_until: datetime  # a try that began after this is not in the plan yet


RerunState = Literal["ready", "waiting", "running", "failed"]


class Rerun(Struct, frozen=True):
    step: int
    job: Name
    run_id: str | None  # None where the job needs a new run
    owners: tuple[str, ...]
    reason: str
    state: RerunState = "ready"
    task: TaskInstance | None = None  # None unless clearing that would mend it


class Plan(Struct, frozen=True):
    """What remains to be done. `datasets` are the tables that are spoiled or stale until then."""

    restore: tuple[TableRestore, ...] = ()
    rerun: tuple[Rerun, ...] = ()
    datasets: tuple[Name, ...] = ()
    exposures: tuple[Exposure, ...] = ()
    complete: bool = True
    notes: tuple[str, ...] = ()  # why it is not complete
    held: tuple[Name, ...] = ()  # the jobs that the gate holds by default, because of this incident
    unseen: Unseen = Unseen()


class GateReason(Struct, frozen=True):
    incident: str
    dataset: Name
    reason: str


class GateAnswer(Struct, frozen=True):
    job: Name
    wait: bool
    reasons: tuple[GateReason, ...] = ()
