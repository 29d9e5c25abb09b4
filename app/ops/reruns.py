"""Has Airflow run a plan's tasks again, a step at a time.

It keeps no state. The plan is asked for anew after each step, so a second call goes on where the first one stopped.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from datetime import datetime

from wakeline.common.airflow_api import AirflowApi, AirflowSettings, TaskState
from wakeline.schemas.errors import UnreachableError, UsageError, WakelineError
from wakeline.schemas.plans import Plan, Rerun, TaskInstance

_POLL_SECONDS = 2
_LINEAGE_SECONDS = 600
_FAILED = ("failed", "upstream_failed", "skipped", "removed")


class RerunFailedError(WakelineError):
    exit_status = 1


class Reruns:
    def __init__(self, settings: AirflowSettings, plan: Callable[[], Plan], report: Callable[[str], None]) -> None:
        if not settings.url:
            raise UsageError("--apply needs Airflow's API: set airflow.url, and airflow.user and airflow.password")
        self._settings, self._airflow, self._plan, self._report = settings, AirflowApi(settings), plan, report
        self._done: set[tuple[str, str, str, int]] = set()

    def check(self, plan: Plan) -> list[TaskInstance]:
        """The tasks that Airflow can run. Raises WakelineError if the plan can't be started."""
        if plan.restore:
            raise RerunFailedError("restore the tables first, with the statements above, and then try again")
        tasks = [task for rerun in plan.rerun if (task := self._task_of(rerun))]
        if len(namespaces := sorted({task.namespace for task in tasks})) > 1:
            raise UsageError(f"the plan has tasks of {' and '.join(namespaces)}: set airflow.namespace to one")
        if paused := sorted(filter(self._airflow.is_paused, {task.dag_id for task in tasks})):
            raise RerunFailedError(f"a paused DAG runs no tasks: unpause {', '.join(paused)}, and then try again")
        return tasks

    def apply(self) -> Plan:
        """Blocks until all that Airflow can run has run. Gives what is left for people. Raises WakelineError."""
        step = 0
        while queues := self._next_tasks(plan := self._plan()):
            self.check(plan)
            step += 1
            while queues:  # one job's runs go in their order, and different jobs side by side
                self._run({_key(queue[0]): queue[0] for queue in queues}, step)
                queues = [queue[1:] for queue in queues if queue[1:]]
            self._await_lineage(plan)
        return plan

    def _task_of(self, rerun: Rerun) -> TaskInstance | None:
        task = rerun.task
        return task if task and self._settings.serves(task.namespace) and self._airflow.can_clear(task) else None

    def _next_tasks(self, plan: Plan) -> list[list[TaskInstance]]:
        """For each job of the first step. A job's runs stop at one that a person has to run."""
        queues: dict[object, list[TaskInstance | None]] = {}
        for rerun in (rerun for rerun in plan.rerun if rerun.step == 1):
            queues.setdefault(rerun.job, []).append(task := self._task_of(rerun))
            if task and _key(task) in self._done:
                raise RerunFailedError(f"{_label(task)} has run again, and is still in the plan: {rerun.reason}")
        runnable = ([*queue, None] for queue in queues.values())
        return [tasks for queue in runnable if (tasks := list(filter(None, queue[: queue.index(None)])))]

    def _run(self, tasks: dict[tuple[str, str, str, int], TaskInstance], step: int) -> None:
        earlier = {task: self._start(task) for key, task in tasks.items() if key not in self._done}
        self._done.update(tasks)
        shown: dict[TaskInstance, str] = {}
        for _ in _polls():
            for task in [task for task in earlier if shown.get(task) != "success"]:
                found = self._airflow.state_of(task)
                is_old = found.state == "success" and found.start_date == earlier[task]
                state = "waiting" if is_old else found.state or "waiting"
                if state != shown.get(task):
                    self._report(f"step {step}  {_label(task)}  {state}")
                shown[task] = state
                if state in _FAILED:
                    raise RerunFailedError(f"{_label(task)} ended as {state}: mend it, and then try again")
            if all(state == "success" for state in shown.values()):
                return

    def _start(self, task: TaskInstance) -> datetime | None:
        """Gives when the try that was cleared began. One that wakeline has yet to hear of is waited for instead."""
        found = self._airflow.state_of(task)
        if _is_newer(found, task) or found.state not in (*_FAILED, "success"):
            return None
        self._airflow.clear(task)
        return found.start_date

    def _await_lineage(self, before: Plan) -> None:
        """Wait until wakeline has heard of the runs, which takes them out of the plan."""
        first = (rerun for rerun in before.rerun if rerun.step == 1)
        done = {(r.job, r.run_id, r.task) for r in first if r.task and _key(r.task) in self._done}
        for _ in _polls(_LINEAGE_SECONDS):
            if done.isdisjoint((rerun.job, rerun.run_id, rerun.task) for rerun in self._plan().rerun):
                return
        raise UnreachableError("the tasks have run, but their lineage has not arrived: see `wakeline status`")


def _is_newer(found: TaskState, task: TaskInstance) -> bool:
    return found.state == "success" and found.start_date is not None and found.start_date > task.seen_until


def _polls(seconds: float = float("inf")) -> Iterator[None]:
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        yield
        time.sleep(_POLL_SECONDS)


def _key(task: TaskInstance) -> tuple[str, str, str, int]:
    return task.dag_id, task.dag_run_id, task.task_id, task.map_index


def _label(task: TaskInstance) -> str:
    return f"{task.dag_id}.{task.task_id}{f'[{task.map_index}]' * (task.map_index >= 0)} of {task.dag_run_id}"
