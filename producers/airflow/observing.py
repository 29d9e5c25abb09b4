"""Starts observing the Python code of the task that this process is about to run."""

from __future__ import annotations

import inspect
import sys
from contextlib import suppress
from typing import Any

from wakeline.producers.catalog.address import parse_address
from wakeline.producers.python import observer


def observe(task: Any, with_hooks: bool) -> None:
    """Without hooks, only what the task declares is recorded."""
    function = inspect.unwrap(getattr(task, "python_callable", None) or getattr(task, "execute", None) or observe)
    variables = getattr(function, "__globals__", {})  # a DAG's file isn't always in `sys.modules`
    observer.start(str(variables.get("__file__", "")), _own_database(), [variables], with_hooks)


def _own_database() -> list[tuple[str, str]]:
    with suppress(ValueError):
        address = parse_address(str(getattr(sys.modules.get("airflow.settings"), "SQL_ALCHEMY_CONN", "")))
        return [(address.namespace, address.database)]
    return []
