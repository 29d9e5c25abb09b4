"""Starts and stops observing. A library's hooks go in when the task imports it, or at once if it has."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Collection, Iterable, Mapping
from functools import cache, partial
from importlib import import_module
from types import FunctionType, ModuleType
from typing import Any

import wrapt

from wakeline.producers.python.calls import COLUMNS_OF, never_failing
from wakeline.producers.python.events import TaskReport
from wakeline.producers.python.hooks import Hook, Watch
from wakeline.producers.python.libraries import LIBRARIES
from wakeline.producers.python.report import report_of
from wakeline.producers.python.stack import is_task_module
from wakeline.producers.python.trace import Trace

_hooks: list[Hook] = []
_problems: list[str] = []  # why a library has no hooks


def start(
    entry: str = "",
    ignored: Collection[tuple[str, str]] = (),
    namespaces: Iterable[dict[str, Any]] = (),
    with_hooks: bool = True,
) -> None:
    """Observe this process until `stop`. It never raises.

    `entry` is the task's first file, and `ignored` are databases that are not lineage. `namespaces` are the globals of
    task code that isn't in `sys.modules`.
    """
    Trace.current = trace = Trace(entry, ignored)
    with never_failing(trace, "the task's imports"):
        if with_hooks:
            for hook in _hooks:
                hook.install()
            _watch_imports()
            _rebind([*namespaces, *(vars(each) for each in list(sys.modules.values()) if is_task_module(each))])


def stop() -> TaskReport | None:
    """What was seen, or None if nothing was being observed. It never raises."""
    trace, Trace.current = Trace.current, None
    if trace is None:
        return None
    with never_failing(trace, "the task's end"):
        for hook in _hooks:
            hook.remove()
    for problem in _problems:
        trace.escape([None], problem, "")
    with never_failing(trace, "the task's source"), trace.lock:
        trace.read_source(list(trace.unread))
    with never_failing(trace, "the task's steps"), trace.lock:
        return report_of(trace)
    return None


@cache
def _watch_imports() -> None:
    os.register_at_fork(before=_note_fork, after_in_child=_stop_in_child)
    for name in LIBRARIES:
        wrapt.register_post_import_hook(partial(_safely, _add_library, name), name)


def _note_fork() -> None:
    if (trace := Trace.current) and trace.steps and (frame := sys._getframe().f_back):
        with never_failing(trace, "fork"):
            if at := trace.tree.site(frame).own_at:  # Airflow's own forks only send events
                trace.escape([None], "it forks a process", at)


def _stop_in_child() -> None:
    Trace.current = None


def _safely(add: Any, name: str, *arguments: Any) -> None:
    """Call `add`, and record a failure instead of raising it from the task's `import`."""
    try:
        add(name, *arguments)
    except Exception:
        _problems.append(f"wakeline could not follow this version of {name.partition(':')[0].partition('.')[0]}")


def _add_library(name: str, module: ModuleType) -> None:
    library = LIBRARIES[name]
    version = tuple(map(int, re.findall(r"\d+", str(getattr(module, "__version__", "")))[:2]))
    if version < library.oldest or (library.newest and version[0] > library.newest):
        _problems.append(f"wakeline can't follow {name} {'.'.join(map(str, version))}")
        return
    rules = import_module(f"{__package__}.libraries.{library.file}")
    for add, targets in ((_add_frame, getattr(rules, "FRAMES", {})), (_add_hooks, rules.HOOKS)):
        for target, given in targets.items():
            wrapt.register_post_import_hook(partial(_safely, add, target, given), target.partition(":")[0])


def _owner(target: str, module: ModuleType) -> Any:
    return getattr(module, target.partition(":")[2], None) if ":" in target else module


def _add_frame(target: str, columns_of: Any, module: ModuleType) -> None:
    COLUMNS_OF[_owner(target, module)] = columns_of


def _add_hooks(target: str, rules: Mapping[str, Any], module: ModuleType) -> None:
    if (owner := _owner(target, module)) is None:
        return
    members: dict[str, Any] = {}
    for part in reversed(getattr(owner, "__mro__", [owner])):
        members.update(vars(part).copy())
    watches = {names: rule if isinstance(rule, Watch | None) else Watch(rule) for names, rule in rules.items()}
    by_name = {name: watch for names, watch in watches.items() for name in names.split()}
    if others := by_name.pop("*", None):
        methods = [name for name, each in members.items() if name[0] != "_" and _is_method(each)]
        by_name = dict.fromkeys(methods, others) | by_name
    for name, watch in by_name.items():
        if watch and members.get(name) is not None:
            _hooks.append(hook := Hook(owner, name, members[name], watch))
            if Trace.current:
                hook.install()


def _is_method(member: object) -> bool:
    if type(member) is FunctionType:
        return True
    is_routine = callable(member) or type(member).__name__ == "instancemethod"
    return is_routine and not isinstance(member, type | staticmethod)


def _rebind(namespaces: Iterable[dict[str, Any]]) -> None:
    """Put hooks in place of the functions that `from library import function` copied before the task began."""
    swaps = {id(swap[0]): swap[1] for hook in _hooks if (swap := hook.swap())}
    for variables in namespaces:
        if not swaps.keys().isdisjoint(map(id, variables.values())):
            variables.update({name: swaps[id(each)] for name, each in list(variables.items()) if id(each) in swaps})
