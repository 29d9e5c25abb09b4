"""Implements the listener hooks of Airflow 2.7 to 3.x.

Each hook takes only the arguments that all those versions pass, and never raises.
"""

from __future__ import annotations

import inspect
import logging
from collections.abc import Callable, Mapping
from typing import Any

from wakeline.producers.airflow.hook_lineage import forget_hook_lineage
from wakeline.producers.airflow.observing import observe
from wakeline.producers.airflow.start_time import keep_start, started_us
from wakeline.producers.airflow.task_run import ListenerSettings, RunEmitter, TaskRun, logging_errors
from wakeline.producers.python import observer

log = logging.getLogger(__name__)
audit_log = logging.getLogger("wakeline.audit")

_NEWER_HOOKS = {"on_task_instance_skipped"}


class WakelineListener:
    def __init__(
        self,
        open_run: Callable[[Any], RunEmitter | None],
        runtime_outlets: Callable[[Any], list[object]],
        settings: ListenerSettings,
    ) -> None:
        self._open_run = open_run
        self._runtime_outlets = runtime_outlets
        self._settings = settings
        self._running: Any = None
        self._last_task = ""
        self._emitter: RunEmitter | None = None

    def on_task_instance_running(self, task_instance: Any) -> None:
        self._detect_skip()
        self._running, self._emitter, TaskRun.current = task_instance, None, None
        with logging_errors("listener"):
            # Ids are taken now, since before Airflow 2.10 the try number moves on when the task ends.
            self._emitter = self._open_run(task_instance) if getattr(task_instance, "task", None) else None
            if self._emitter:
                TaskRun.current = TaskRun(self._emitter, started_us(task_instance), self._settings)
                TaskRun.current.add_assets(task_instance.task.inlets or (), task_instance.task.outlets or ())
        with logging_errors("clearing of earlier tasks' hook lineage"):
            earlier, self._last_task = self._last_task, _describe(task_instance)
            if self._emitter and earlier not in ("", self._last_task):
                forget_hook_lineage()
        self._audit_task(task_instance, "running")
        with logging_errors("observer"):
            observer.stop()  # of a task that was deferred or killed in this process
            if TaskRun.current:
                observe(task_instance.task, self._settings.python)

    def on_task_instance_success(self, task_instance: Any) -> None:
        self._end(task_instance, "success")

    def on_task_instance_failed(self, task_instance: Any) -> None:
        self._end(task_instance, "failed")

    def on_task_instance_skipped(self, task_instance: Any) -> None:
        self._end(task_instance, "skipped")

    def on_dag_run_running(self, dag_run: Any) -> None:
        self._audit_dag(dag_run, "running")

    def on_dag_run_success(self, dag_run: Any) -> None:
        self._audit_dag(dag_run, "success")

    def on_dag_run_failed(self, dag_run: Any) -> None:
        self._audit_dag(dag_run, "failed")

    def before_stopping(self) -> None:
        self._detect_skip()
        emitter, self._emitter = self._emitter, None
        if emitter and TaskRun.current:
            with logging_errors("note of a deferred task's start"):
                TaskRun.current.send_observed()
                keep_start(self._running, TaskRun.current.started_us)
        if emitter:
            with logging_errors("listener"):
                # A deferred task ends here too. This blocks only if the spool's disk is deleted with the task.
                emitter.close()

    def _detect_skip(self) -> None:
        """Older Airflow has no hook for a task that skips itself, but leaves the state on the object that we hold."""
        with logging_errors("listener"):
            if getattr(self._running, "state", None) == "skipped":
                self._end(self._running, "skipped")

    def _end(self, task_instance: Any, state: str) -> None:
        self._audit_task(task_instance, state)
        with logging_errors("listener"):
            # These hooks also fire in the scheduler and the API server, for tasks that ran elsewhere.
            if not self._is_running(task_instance):
                return
            run, TaskRun.current, self._running = TaskRun.current, None, None
            if run:
                with logging_errors("search for aliased outlets"):
                    run.add_assets((), self._runtime_outlets(task_instance))
                run.end(skipped=state == "skipped")

    def _is_running(self, task_instance: Any) -> bool:
        return self._running is not None and _describe(task_instance) == _describe(self._running)

    def _audit_task(self, task_instance: Any, state: str) -> None:
        if self._settings.audit:
            with logging_errors("audit line"):
                emitter = self._emitter if self._is_running(task_instance) else None
                lineage = f" lineage_run_id={emitter.run_id}" if emitter else ""
                audit_log.info("task %s: %s%s", state, _describe(task_instance), lineage)

    def _audit_dag(self, dag_run: Any, state: str) -> None:
        self._detect_skip()  # `airflow dags test` runs every task in one process, and never says that it is stopping
        if self._settings.audit:
            with logging_errors("audit line"):
                audit_log.info("dag %s: dag_id=%s run_id=%s", state, dag_run.dag_id, dag_run.run_id)


def usable_hooks(specs: Mapping[str, Callable[..., Any]]) -> list[Callable[..., None]]:
    """Return the hooks that this Airflow supports. Any other would stop Airflow, so it is logged and left out."""
    usable = []
    for name, hook in vars(WakelineListener).items():
        if name.startswith("_") or (name in _NEWER_HOOKS and name not in specs):
            continue
        offered = inspect.signature(specs[name]).parameters if name in specs else None
        if offered is None:
            log.warning("This Airflow has no listener hook %s, so wakeline skips that hook", name)
        elif missing := sorted({*inspect.signature(hook).parameters} - {"self", *offered}):
            log.warning("This Airflow's hook %s passes no %s, so wakeline skips that hook", name, ", ".join(missing))
        else:
            usable.append(hook)
    return usable


def _describe(task_instance: Any) -> str:
    fields = ("dag_id", "task_id", "run_id", "map_index")
    return " ".join(f"{field}={getattr(task_instance, field)}" for field in fields)
