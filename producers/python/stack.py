"""Tells the task's code from the libraries', and keeps a tree of the task's function calls that led to a hook."""

from __future__ import annotations

import ast
import os
import sys
from enum import Enum
from types import FrameType, FunctionType, ModuleType
from typing import Any, NamedTuple

from wakeline.producers.python.data import Data
from wakeline.producers.python.source import TaskFile, task_file

STAND_IN = "<wakeline>"

_FOLLOWED = {"pandas", "polars", "pyarrow", "deltalake", "arro3", "duckdb", "wakeline"}
_BETWEEN = {"sqlalchemy", "psycopg", "psycopg2", "psycopg_pool", "pymysql", "wrapt", "tenacity", "pluggy"}
_STANDARD_LIBRARY = os.path.dirname(os.__file__)
_DEEPEST = 40


class CodeRole(Enum):
    OWN = "the task's own files"
    INSTALLED = "a package that we don't know, which may be the task's"
    FOLLOWED = "a library whose inner calls say nothing about the task"
    BETWEEN = "code that makes calls on its caller's behalf"
    RUNNER = "what started the task"


_TASK = (CodeRole.OWN, CodeRole.INSTALLED)
_roles: dict[object, CodeRole] = {}


def role_of(frame: FrameType) -> CodeRole:
    if frame.f_code.co_name == STAND_IN:
        return CodeRole.FOLLOWED
    name = frame.f_globals.get("__name__")
    return _roles.get(name) or _roles.setdefault(name, _role(str(name), str(frame.f_globals.get("__file__"))))


def _role(module: str, path: str) -> CodeRole:
    package = module.partition(".")[0]
    installed = "site-packages" in path or "dist-packages" in path
    if module == "__main__" or module.startswith("pandas.tests."):
        return CodeRole.OWN
    if module.startswith("airflow.providers.standard.") or module == "wakeline.producers.python.script":
        return CodeRole.RUNNER
    if package in _BETWEEN or module.startswith("airflow.providers."):
        return CodeRole.BETWEEN
    if package in _FOLLOWED:
        return CodeRole.FOLLOWED
    if package == "airflow":
        return CodeRole.RUNNER
    if not installed and (
        path.startswith(_STANDARD_LIBRARY) or (path == "None" and package in sys.stdlib_module_names)
    ):
        return CodeRole.BETWEEN
    return CodeRole.INSTALLED if installed else CodeRole.OWN


def is_task_module(module: object) -> bool:
    """Whether it may be the task's, or may call a library for it as Airflow's hooks do."""
    if type(module) is not ModuleType or "__file__" not in (variables := vars(module)):
        return False
    name = str(variables.get("__name__"))
    return name.startswith("airflow.providers.") or _role(name, str(variables["__file__"])) in _TASK


def caller_of(frame: FrameType, through_libraries: bool) -> tuple[FrameType, CodeRole]:
    """The code on whose behalf a call was made. In a pool's thread there may be none but the pool's."""
    skipped = (CodeRole.BETWEEN, CodeRole.FOLLOWED) if through_libraries else (CodeRole.BETWEEN,)
    while (role := role_of(frame)) in skipped and frame.f_back:
        frame = frame.f_back
    return frame, role


class Invocation:
    """One of the task's functions, as called from one place. It remembers what each hooked expression last gave."""

    def __init__(
        self, file: TaskFile, scope: ast.AST, variables: dict[str, Any], parent: Invocation | None, call: ast.AST | None
    ) -> None:
        self.file, self.scope, self.globals, self.parent, self.call = file, scope, variables, parent, call
        self.depth: int = parent.depth + 1 if parent else 0
        self.children: dict[ast.AST | None, dict[ast.AST, Invocation]] = {}
        self.results: dict[ast.AST, Data] = {}
        self.given: Data | None = None  # its argument, if a library calls it

    def enter(self, call: ast.AST | None, file: TaskFile, scope: ast.AST, variables: dict[str, Any]) -> Invocation:
        outer: Invocation | None = self
        while outer:  # recursion adds nothing new, and must not make the tree grow
            if outer.scope is scope and outer.call is call:
                return outer
            outer = outer.parent
        known = self.children.setdefault(call, {})
        return known.get(scope) or known.setdefault(scope, Invocation(file, scope, variables, self, call))

    def is_guarded(self, node: ast.AST | None) -> bool:
        """Whether this function, or one that called it, swallows the error of a missing column."""
        if node and self.file.swallows_errors(node):
            return True
        return bool(self.parent and self.parent.is_guarded(self.call))

    def place(self, line: int) -> str:
        return f"{self.file.name}:{line}"


class CallSite(NamedTuple):
    invocation: Invocation
    node: ast.AST | None = None  # None if the source can't be read
    at: str = ""
    own_at: str = ""  # the same, or the line that called an installed package


class CallTree:
    def __init__(self) -> None:
        self.files: dict[str, TaskFile] = {}
        empty = task_file("")
        self._root = Invocation(empty, empty.module, {}, None, None)

    def file(self, path: str) -> TaskFile:
        return self.files.get(path) or self.files.setdefault(path, task_file(path))

    def is_own(self, function: FunctionType) -> bool:
        path = function.__code__.co_filename
        return path in self.files or _role(str(function.__globals__.get("__name__")), path) is CodeRole.OWN

    def site(self, frame: FrameType) -> CallSite:
        site = CallSite(self._root)
        for each in reversed(_task_frames(frame)):
            code, outer = each.f_code, site.invocation
            file = self.file(code.co_filename)
            node = file.running(code, each.f_lasti, each.f_lineno)
            scope = file.scopes[node] if node else file.module
            is_inline = scope is outer.scope and code.co_name.endswith(("comp>", "<genexpr>"))
            invocation = outer if is_inline else outer.enter(site.node, file, scope, each.f_globals)
            at = invocation.place(each.f_lineno)
            own_at = at if role_of(each) is CodeRole.OWN else site.own_at or at
            site = CallSite(invocation, node, at, own_at)
        return site


def _task_frames(frame: FrameType | None) -> list[FrameType]:
    """Innermost first. An installed package counts only if it made the call: further out it is a framework."""
    frames: list[FrameType] = []
    while frame and len(frames) < _DEEPEST and (role := role_of(frame)) is not CodeRole.RUNNER:
        if role is CodeRole.OWN or (
            role is CodeRole.INSTALLED and (not frames or _package(frame) == _package(frames[0]))
        ):
            frames.append(frame)
        frame = frame.f_back
    return frames


def _package(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]
