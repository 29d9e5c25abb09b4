"""The entry point by which Airflow finds the listener."""

from __future__ import annotations

import inspect
import logging
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from importlib.util import find_spec
from itertools import product
from typing import Any

from airflow.configuration import conf
from airflow.listeners import hookimpl
from airflow.plugins_manager import AirflowPlugin

import wakeline.producers.transport  # noqa: F401 (loaded once here, and not again in each of the provider's forks)
from wakeline.producers.airflow.listener import WakelineListener, usable_hooks
from wakeline.producers.airflow.task_run import ListenerSettings, RunEmitter

log = logging.getLogger(__name__)


def _hook_specs() -> dict[str, Callable[..., Any]]:
    specs: dict[str, Callable[..., Any]] = {}
    for package, name in product(("airflow", "airflow._shared"), ("lifecycle", "taskinstance", "dagrun")):
        with suppress(ImportError):
            specs.update(inspect.getmembers(import_module(f"{package}.listeners.spec.{name}"), inspect.isfunction))
    return specs


def _setting(name: str, *choices: str) -> str:
    """Read a key of airflow.cfg's [wakeline] section. The first choice is the default."""
    value = str(conf.get("wakeline", name, fallback=choices[0])).strip().lower()
    if value not in choices:
        log.warning("[wakeline] %s must be one of %s, so %r is taken as %s", name, choices, value, choices[0])
    return value if value in choices else choices[0]


# The provider is imported when a task runs: it is slow to load, and may not be installed.
def _open_run(task_instance: Any) -> RunEmitter | None:
    if not find_spec("airflow.providers.openlineage"):
        log.warning("wakeline has no lineage to send: install apache-airflow-providers-openlineage")
        return None
    from wakeline.producers.airflow.provider import open_run

    return open_run(task_instance)


def _runtime_outlets(task_instance: Any) -> list[object]:
    from wakeline.producers.airflow.provider import runtime_outlets

    return runtime_outlets(task_instance)


def _listener() -> WakelineListener:
    for hook in usable_hooks(_hook_specs()):
        hookimpl(hook)
    settings = ListenerSettings(
        audit=_setting("audit", "true", "false") == "true",
        delta_commits=_setting("delta_commits", "all", "marked", "none"),
        omit_personal_data=_setting("omit_personal_data", "false", "true") == "true",
        python=_setting("python", "true", "false") == "true",
    )
    return WakelineListener(_open_run, _runtime_outlets, settings)


class WakelinePlugin(AirflowPlugin):  # type: ignore[misc]
    name = "wakeline"
    listeners = [_listener()]
