"""An Airflow sensor that holds tasks while wakeline's gate says so. It needs only the bare install."""

from __future__ import annotations

import asyncio
import time
from collections.abc import AsyncIterator, Sequence
from datetime import timedelta
from typing import Any

from airflow import __version__ as airflow_version
from airflow.configuration import conf
from airflow.triggers.base import BaseTrigger, TriggerEvent

from wakeline.api.client import remote_graph
from wakeline.schemas.errors import UnreachableError, UsageError
from wakeline.schemas.plans import HOLDS, Hold

if airflow_version.startswith("2."):
    from airflow.models.baseoperator import BaseOperator
else:
    from airflow.sdk import BaseOperator

__all__ = ["GateSensor", "guard"]

# With another trigger rule, one more task upstream would change when a task runs.
_RULES = ("all_success", "all_done", "none_failed", "none_skipped")


class GateSensor(BaseOperator):  # type: ignore[misc]
    """Waits, in the triggerer, until the tasks right after it may run. It never fails because of wakeline.

    `hold` adds `learned` findings and `stale` inputs to the facts that hold a task. It ends at `give_up_after`.
    """

    ui_color = "#e6f1f2"

    def __init__(
        self,
        *,
        hold: Sequence[Hold] = (),
        give_up_after: timedelta = timedelta(hours=6),
        poll_interval: float = 60,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        if not set(hold) <= set(HOLDS):
            raise ValueError(f"hold must be a list of some of {HOLDS}, and is {hold!r}")
        self.hold, self.give_up_after, self.poll_interval = list(hold), give_up_after, poll_interval

    def execute(self, context: Any) -> None:
        jobs = [f"{self.dag_id}.{task}" for task in sorted(self.downstream_task_ids)]
        wait, why = _ask(jobs, self.hold)
        self.log.info("%s", why)
        if wait:
            deadline = time.time() + self.give_up_after.total_seconds()
            self.defer(trigger=GateTrigger(jobs, self.hold, deadline, self.poll_interval), method_name="go_ahead")

    def go_ahead(self, context: Any, event: str) -> None:
        self.log.info("%s", event)


class GateTrigger(BaseTrigger):  # type: ignore[misc]
    """Airflow stores its arguments, so the token is not among them."""

    def __init__(self, jobs: list[str], hold: list[Hold], deadline: float, poll_interval: float) -> None:
        super().__init__()
        self.jobs, self.hold, self.deadline, self.poll_interval = jobs, hold, deadline, poll_interval

    def serialize(self) -> tuple[str, dict[str, Any]]:
        arguments = {name: getattr(self, name) for name in ("jobs", "hold", "deadline", "poll_interval")}
        return f"{__name__}.GateTrigger", arguments

    async def run(self) -> AsyncIterator[TriggerEvent]:
        wait, why = True, ""
        while wait and time.time() < self.deadline:
            await asyncio.sleep(min(self.poll_interval, self.deadline - time.time()))
            wait, why = await asyncio.to_thread(_ask, self.jobs, self.hold)
        yield TriggerEvent(f"Going ahead, since the time to wait is up. {why}" if wait else why)


def guard(dag: Any, **options: Any) -> None:
    """Put a GateSensor, with these options, before each of a DAG's tasks. Call it from a cluster's `dag_policy`."""
    for task in list(dag.tasks):
        gate_id, upstream = f"{task.task_id}__gate", task.upstream_list
        is_special = isinstance(task, GateSensor) or task.is_setup or task.is_teardown
        if is_special or task.trigger_rule not in _RULES or any(isinstance(each, GateSensor) for each in upstream):
            continue
        sensor = GateSensor(task_id=gate_id, dag=dag, trigger_rule=task.trigger_rule, depends_on_past=False, **options)
        # A branch skips each task after it that it doesn't name, and a mapped group's instances run one by one.
        is_apart = next(task.iter_mapped_task_groups(), None)
        sensor.set_upstream([each for each in upstream if not (is_apart or _may_skip(each) or each.is_setup)])
        sensor.set_downstream(task)


def _may_skip(task: Any) -> bool:
    return hasattr(getattr(task, "operator_class", task), "skip_all_except")


def _ask(jobs: Sequence[str], hold: Sequence[Hold]) -> tuple[bool, str]:
    """Whether to wait, and why or why not. Blocks."""
    url, token = (str(conf.get("wakeline", name, fallback="")) for name in ("url", "token"))
    if not url:
        return False, "Going ahead, since [wakeline] url is not set."
    from airflow.providers.openlineage.conf import namespace

    reasons, notes = [], []
    for job in jobs:
        try:
            answer = remote_graph(url, token).gate(job, namespace=namespace(), hold=hold)
        except UsageError as error:  # as for a task that has never run
            notes.append(f"wakeline says: {error}")
        except UnreachableError as error:
            return False, f"Going ahead, since wakeline gave no answer: {error}"
        else:  # a name that only ends like this one is another task's
            reasons += [f"{one.reason} (incident {one.incident})" for one in answer.reasons if answer.job.name == job]
    if reasons:
        return True, f"Waiting: {'; '.join(reasons)}"
    return False, " ".join(["Going ahead: nothing is known to be wrong with the inputs.", *notes])
