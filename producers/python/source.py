"""Reads a file of the task's code: which expression is running, and where a variable got its value."""

from __future__ import annotations

import ast
import hashlib
import os
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import islice
from pathlib import Path
from types import CodeType
from typing import Any

SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.Module)
COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_LOOPS = (ast.For, ast.AsyncFor, ast.While)
_ERRORS_OF_A_MISSING_COLUMN = ("Exception", "Key", "Lookup", "Attribute", "Column", "Polars", "Value", "Arrow")


class TaskFile:
    """A file that can't be read or parsed is taken as empty, so nothing is found in it."""

    def __init__(self, path: str) -> None:
        try:
            content = Path(path).read_bytes()
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # Python gave any warnings when it compiled the file
                self.module = ast.parse(content)
        except (OSError, SyntaxError, ValueError):
            content, self.module = b"", ast.Module([], [])
        self.path, self.name = path, Path(path).name
        self.digest = hashlib.sha256(content).hexdigest()[:16]
        self.parents: dict[ast.AST, ast.AST] = {}
        self.scopes: dict[ast.AST, ast.AST] = {self.module: self.module}
        self.nodes: dict[ast.AST, list[ast.AST]] = defaultdict(list)  # of each scope
        self.names: dict[tuple[ast.AST, str], list[ast.Name]] = defaultdict(list)  # by scope and name
        self._ends: dict[object, list[ast.expr | ast.stmt]] = defaultdict(list)
        self._found: dict[object, ast.AST | None] = {}
        self._index()

    def _index(self) -> None:
        waiting: list[ast.AST] = [self.module]
        while waiting:
            parent = waiting.pop()
            scope = parent if isinstance(parent, SCOPES) else self.scopes[parent]
            for node in ast.iter_child_nodes(parent):
                if not node._fields:  # an operator or a context, which all nodes share
                    continue
                self.parents[node], self.scopes[node] = parent, scope
                self.nodes[scope].append(node)
                if isinstance(node, ast.expr | ast.stmt) and not isinstance(node, ast.Expr):
                    self._ends[node.end_lineno, node.end_col_offset].append(node)
                if isinstance(node, ast.Name):
                    self.names[scope, node.id].append(node)
                else:
                    waiting.append(node)

    def running(self, code: CodeType, offset: int, line: int) -> ast.AST | None:
        """The node of an instruction. Python 3.10 records only lines, so there it is a statement."""
        key = code.co_firstlineno, code.co_name, offset, line, len(code.co_code), code.co_names
        if key not in self._found or code.co_name == "<lambda>":  # two on one line can be alike in all of that
            self._found[key] = self._find(code, offset, line)
        return self._found[key]

    def _find(self, code: CodeType, offset: int, line: int) -> ast.AST | None:
        positions: Iterable[Any] = getattr(code, "co_positions", tuple)()
        _, end_line, column, end_column = next(islice(positions, offset // 2, None), (None,) * 4)
        ending = self._ends.get((end_line, end_column), [])
        exact = [node for node in ending if node.col_offset == column]
        # In a chain of methods over several lines, an instruction starts at the method's name.
        chained = [node for node in ending if isinstance(node, ast.Call | ast.Attribute)]
        if found := exact or chained:
            return found[-1]
        statements = (node for node in self.parents if isinstance(node, ast.stmt))
        around = [node for node in statements if node.lineno <= line <= (node.end_lineno or 0)]
        return max(around, key=start_of, default=None)

    def function(self, code: CodeType) -> ast.AST | None:
        for node in self.nodes:
            if isinstance(node, ast.FunctionDef) and node.name == code.co_name:
                first = min([node.lineno, *(each.lineno for each in node.decorator_list)])
                if first == code.co_firstlineno:
                    return node
        return None

    def ancestors(self, node: ast.AST) -> Iterator[ast.AST]:
        """Those inside its function, innermost first."""
        while (parent := self.parents.get(node)) and not isinstance(parent, SCOPES):
            yield parent
            node = parent

    def statement(self, node: ast.AST) -> ast.AST:
        return next((each for each in (node, *self.ancestors(node)) if isinstance(each, ast.stmt)), node)

    def loop_variable(self, use: ast.Name) -> ast.Name | None:
        """The target of a comprehension that binds this name."""
        around = list(self.ancestors(use))
        for node in around:
            for loop in reversed(node.generators) if isinstance(node, COMPREHENSIONS) else ():
                for target in () if loop.iter is use or loop.iter in around else ast.walk(loop.target):
                    if isinstance(target, ast.Name) and target.id == use.id:
                        return target
        return None

    def reaching(self, use: ast.AST, replacing: list[ast.Name], adding: list[ast.Name]) -> tuple[list[ast.Name], bool]:
        """The assignments and changes that may have run before a use, and whether one assignment surely has."""
        around = {use, *self.ancestors(use)}
        earlier = [name for name in replacing if self._done_at(name) <= start_of(use)]
        sure = max((name for name in earlier if self._always_precedes(name, around)), key=self._done_at, default=None)
        since = self._done_at(sure) if sure else (0, 0)
        loops = [loop for loop in around if isinstance(loop, _LOOPS) and not (sure and loop in self.ancestors(sure))]
        until = max([start_of(use), *map(end_of, loops)])
        return [name for name in (*replacing, *adding) if since <= self._done_at(name) <= until], sure is not None

    def _done_at(self, name: ast.Name) -> tuple[int, int]:
        for node in self.ancestors(name):
            if isinstance(node, ast.For | ast.AsyncFor):
                return end_of(node.iter)
            if isinstance(node, ast.withitem):
                return end_of(name)
            if isinstance(node, ast.stmt | ast.NamedExpr):
                return end_of(node)
        return end_of(name)

    def _always_precedes(self, name: ast.Name, around: set[ast.AST]) -> bool:
        statement = self.statement(name)
        if isinstance(statement, _LOOPS):
            return statement in around
        while isinstance(block := self.parents[statement], ast.With) and block not in around:
            statement = block
        return isinstance(block, SCOPES) or any(
            statement in part and not around.isdisjoint(part) for part in _blocks(block)
        )

    def swallows_errors(self, node: ast.AST) -> bool:
        """Whether the task would go on if this raised for a missing column."""
        for parent in self.ancestors(node):
            if isinstance(parent, ast.Try) and node in parent.body:
                catching = (each for each in parent.handlers if not each.type or _may_catch(each.type))
                if (handler := next(catching, None)) and not _stops(handler.body):
                    return True
            if isinstance(parent, ast.With) and node in parent.body:
                managers = [item.context_expr for item in parent.items]
                if any(name_of(manager) == "suppress" and _may_catch(manager) for manager in managers):
                    return True
            node = parent
        return False

    def is_demand(self, test: ast.AST) -> bool:
        """Whether this test of a frame's names stops the task if it fails, at once or in the next statement."""
        statement = self.statement(test)
        if isinstance(statement, ast.Assign) and isinstance(target := statement.targets[0], ast.Name):
            later = [use for use in self.names[self.scopes[target], target.id] if start_of(use) > end_of(statement)]
            statement = self.statement(min(later, key=start_of)) if later else statement
        if not isinstance(statement, ast.If):
            return isinstance(statement, ast.Assert)
        is_present = isinstance(test, ast.Compare) and isinstance(test.ops[0], ast.In) and test is statement.test
        return _stops(statement.orelse if is_present else statement.body)


def task_file(path: str) -> TaskFile:
    """One process may run many tasks from the same files."""
    try:
        return _parsed(path, os.stat(path).st_mtime_ns)
    except (OSError, ValueError):
        return _parsed(path, 0)


@lru_cache(maxsize=64)
def _parsed(path: str, _modified: int) -> TaskFile:
    return TaskFile(path)


def start_of(node: ast.AST) -> tuple[int, int]:
    return getattr(node, "lineno", 0), getattr(node, "col_offset", 0)


def end_of(node: ast.AST) -> tuple[int, int]:
    return getattr(node, "end_lineno", 0), getattr(node, "end_col_offset", 0)


def name_of(node: ast.AST | None) -> str:
    """The last word of a name, an attribute, or the function that a call names."""
    node = node.func if isinstance(node, ast.Call) else node
    return str(getattr(node, "attr", None) or getattr(node, "id", ""))


def _blocks(node: ast.AST) -> list[list[ast.AST]]:
    return [getattr(node, part, []) for part in ("body", "orelse", "finalbody")]


def _may_catch(errors: ast.AST) -> bool:
    return any(word in name_of(node) for node in ast.walk(errors) for word in _ERRORS_OF_A_MISSING_COLUMN)


def _stops(block: list[ast.stmt]) -> bool:
    last = block[-1] if block else None
    if isinstance(last, ast.Raise):
        return "Skip" not in name_of(last.exc)
    if isinstance(last, ast.Expr) and isinstance(call := last.value, ast.Call) and name_of(call) == "exit":
        return any(getattr(status, "value", True) for status in call.args)
    return False
