"""One call of a library's function, as a rule sees it once the call has ended."""

from __future__ import annotations

import ast
import inspect
import logging
import signal
import threading
import traceback
from collections.abc import Callable, Hashable, Iterable, Iterator, KeysView, Sequence, ValuesView
from contextlib import contextmanager
from functools import cache, cached_property
from types import FrameType
from typing import Any

from wakeline.producers.python.data import NOTHING, Data, computed, dependencies, fit, record_in, unhooked
from wakeline.producers.python.flow import SourceReader
from wakeline.producers.python.source import name_of
from wakeline.producers.python.stack import CodeRole
from wakeline.producers.python.trace import TooManyStepsError, Trace

log = logging.getLogger(__name__)

_MOST_ITEMS = 2000

Columns = tuple[Sequence[Hashable], Sequence[Hashable]]
COLUMNS_OF: dict[type, Callable[[Any], Columns]] = {}
"""For each class of frame, how to get the names of its columns and of its index. The libraries' files fill it."""


class _InProgress(threading.local):
    def __init__(self) -> None:
        self.calls: list[LibraryCall] = []


in_progress = _InProgress()


@contextmanager
def never_failing(trace: Trace, what: str) -> Iterator[None]:
    """Turn a fault of ours into `unknown`. The error's text may hold data, so only its class is logged."""
    try:
        yield
    except TooManyStepsError:
        trace.escape([None], "it takes more steps than wakeline keeps", "")
    except BaseException as error:
        if _is_from_a_signal(error) or not (isinstance(error, Exception) or type(error).__name__ == "PanicException"):
            raise
        if None not in trace.escapes:
            log.warning("wakeline could not follow `%s` (%s). The task is not affected.", what, type(error).__name__)
        log.debug("Where it failed:\n%s", "".join(traceback.format_tb(error.__traceback__)))
        trace.escape([None], f"wakeline could not follow `{what}`", "")


def _is_from_a_signal(error: BaseException) -> bool:
    """A signal's handler, such as Airflow's timeout, raises in whichever code is running."""
    handlers = [getattr(each, "func", each) for each in map(signal.getsignal, signal.valid_signals())]
    codes = [getattr(handler, "__code__", None) for handler in handlers]
    return any(frame.f_code in codes for frame, _ in traceback.walk_tb(error.__traceback__))


def shape_of(thing: object) -> Columns | None:
    columns_of = next(filter(None, map(COLUMNS_OF.get, type(thing).__mro__)), None)
    return columns_of(thing) if columns_of else None


class LibraryCall:
    def __init__(
        self,
        trace: Trace,
        name: str,
        function: Callable[..., Any],
        has_target: bool,
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        frame: FrameType,
        role: CodeRole,
        is_direct: bool,
    ) -> None:
        self.trace, self.name, self.kwargs, self.role = trace, name, kwargs, role
        self.target: Any = args[0] if has_target else None
        self.args = args[has_target:]
        self.result: Any = None
        self.failed = self.covers_inner = self.reads_variables = False
        self.outer = in_progress.calls[-1] if in_progress.calls else None
        self.inner: list[Any] = []  # what the rules of the calls that it made have left for it
        self.variables: dict[str, Any] = {}
        self._function, self._has_target, self._is_direct = function, has_target, is_direct
        self._frame: FrameType | None = frame

    def show(self, rule: Callable[[LibraryCall], None], result: object, failed: bool) -> None:
        frame, self._frame = self._frame, None
        if frame is None:
            return
        if self.role is CodeRole.RUNNER:
            for data in self.frames_given(known_only=True):
                self.trace.escape_all_of(data, "it hands the data to Airflow, as for XCom", "")
            return
        self.result, self.failed, self.site = result, failed, self.trace.tree.site(frame)
        self.variables = {**frame.f_globals, **frame.f_locals} if self.reads_variables else {}
        try:
            rule(self)
        finally:
            self.variables, self.outer = {}, None

    # Its arguments

    def arg(self, names: str, position: int | None = None, default: Any = None) -> Any:
        """The first of these parameters that was given. A native function has no signature, so it needs `position`."""
        parameters = _parameters(getattr(self._function, "__func__", self._function))[self._has_target :]
        for name in names.split():
            at = parameters.index(name) if name in parameters else len(self.args)
            if name in self.kwargs or at < len(self.args):
                return self.kwargs[name] if name in self.kwargs else self.args[at]
        return self.args[position] if position is not None and position < len(self.args) else default

    def each_arg(self, names: str) -> list[Any]:
        return [value for name in names.split() if (value := self.arg(name)) is not None]

    @cached_property
    def reader(self) -> SourceReader:
        return SourceReader(self.trace.tree)

    def node_of(self, thing: object) -> ast.AST | None:
        """The expression that gave the target or an argument."""
        node, positional = self.site.node, []
        named: dict[str | None, ast.expr] = {}
        target = getattr(node.func if isinstance(node, ast.Call) else node, "value", None)
        if isinstance(node, ast.Call) and not any(isinstance(each, ast.Starred) for each in node.args):
            named = {word.arg: word.value for word in node.keywords}
            positional = node.args if self._is_direct and len(node.args) == len(self.args) else []
        elif isinstance(node, ast.Subscript | ast.Attribute):
            positional = [getattr(node, "slice", node), node]
        if thing is self.target and self._is_direct and not isinstance(node, ast.stmt):
            return node.args[0] if isinstance(node, ast.Call) and self.name.startswith("__") and node.args else target
        pairs = [*zip(self.args, positional, strict=False), *((v, named.get(k)) for k, v in self.kwargs.items())]
        return next((each for value, each in pairs if value is thing), None)

    def value(self, thing: object) -> Data:
        """What is known of the target or an argument: from its tag, or else from the source."""
        if (known := self.known(thing)) is not None:
            shape = None if known.rest is None else shape_of(thing)
            return self.build(known, shape[0])._replace(note=known.note) if shape and shape[0] else known
        if self.role is CodeRole.RUNNER:
            return NOTHING
        return self._adopt(thing, shape) if (shape := shape_of(thing)) else self.written_as(thing)

    def known(self, thing: object) -> Data | None:
        if callable(tag := self.trace.tag_of(thing)):  # a lazy frame's rule waits until the frame is used
            self.trace.tag(thing, None)
            tag = tag(thing)
        return tag if isinstance(tag, Data) else None

    def written_as(self, thing: object) -> Data:
        if thing is None or isinstance(thing, bool):
            return NOTHING
        return self.reader.value(self.node_of(thing), self.site.invocation)

    def written_arguments(self) -> list[Data]:
        """The arguments of the task's own call, which may be another function's that led to this one."""
        node = self.site.node
        nodes = [*node.args, *(word.value for word in node.keywords)] if isinstance(node, ast.Call) else []
        return [self.reader.value(each, self.site.invocation) for each in nodes]

    def called_back(self, function: object, argument: Data) -> Data | None:
        if (node := self.node_of(function)) and self.site.node:
            return self.reader.called_back(node, argument, self.site.node, self.site.invocation)
        return None

    def _adopt(self, frame: object, shape: Columns) -> Data:
        """Work out where a frame came from, when no hook saw it being made, and tag it."""
        names = [*shape[0], *shape[1]]
        lender = next(filter(None, (each.known(each.target) for each in reversed(in_progress.calls))), None)
        is_lent = lender and any(lender.column(name) for name in names)  # a copy or a group, for the task's function
        data = self.adopt(lender if lender and is_lent else self.written_as(frame), names)
        data = data._replace(fields={n: data.fields[n] for n in shape[0]}, keys={n: data.fields[n] for n in shape[1]})
        self.trace.tag(frame, data)
        return data

    def adopt(self, source: Data, names: Sequence[Hashable]) -> Data:
        """As `build`. If the value's history was lost, its columns may be any input's that have these names."""
        if not computed(source).inputs:
            source = Data("dict", fields={name: self.trace.columns_named(name) for name in names})
            self.escape(source, "it uses a frame whose origin can't be seen")
            source = source._replace(inputs=frozenset(step for step, _ in dependencies(source)))
            source = source.having({name: computed(each) for name, each in source.fields.items()})
        return self.build(source, names)

    def build(self, source: Data, names: Sequence[Hashable], by_position: bool = False) -> Data:
        """The frame with these columns that was built from a value."""
        data, by_place = fit(source, names, by_position)
        self.need_origins(by_place)
        if not by_place and record_in(source).kind == "row":
            self.trace.escape(unhooked(source) - dependencies(data), "it builds a frame from rows", self.site.own_at)
        return data

    def frames_given(self, known_only: bool = False) -> list[Data]:
        """The frames among the target and the arguments, also inside lists and dicts."""
        things = list(flattened([self.target, *self.args, *self.kwargs.values()]))
        found = [
            self.known(each) or (self.value(each) if not known_only and shape_of(each) else None) for each in things
        ]
        return [data for data in found if data and data.is_frame]

    # What it did

    def need(self, data: Data, *arguments: object) -> None:
        """The call fails without the columns that these arguments name, unless the names came from the frame."""
        for argument in arguments:
            self.need_names(
                data, [each for each in flattened([argument], keys=True) if isinstance(each, str)], argument
            )

    def need_names(self, data: Data, names: Iterable[Hashable], argument: object) -> None:
        columns = {name: column for name in names if (column := data.column(name)) and column.depends}
        if columns and self.trace.has_listed_names:
            written = computed(
                self.written_as(argument) if self.node_of(argument) else computed(*self.written_arguments())
            )
            columns = {name: each for name, each in columns.items() if not written.listed or name in written.words}
        self.need_origins(origin for column in columns.values() for origin in column.depends)

    def need_origins(self, origins: Iterable[Any]) -> None:
        self.trace.need(origins, self.site.at, self.site.invocation.is_guarded(self.site.node))

    def escape(self, data: Data, reason: str) -> None:
        self.trace.escape_all_of(data, reason, self.site.own_at)

    def gives(self, data: Data, thing: object = None) -> None:
        """Say what the call returned, or what it made of `thing`."""
        if data.is_frame and (subject := self.result if thing is None else thing) is not None:
            self.trace.tag(subject, data)
        if thing is not None and self.name != "__init__":
            data = data if self.result is thing else NOTHING
        invocation, node = self.site.invocation, self.site.node
        in_source = data.kind == "names" or bool(unhooked(data))
        if not isinstance(node, ast.Call | ast.Subscript | ast.Attribute):
            if in_source:
                self.escape(data, "it uses rows in code whose source can't be followed")
        elif not isinstance(getattr(node, "ctx", None), ast.Store):
            if (earlier := invocation.results.get(node, data)) != data and (
                unhooked(earlier) or earlier.kind == "names"
            ):
                self.trace.read_source([invocation])
            invocation.results[node] = data
            self.trace.unread |= {invocation: None} if in_source else {}

    def is_written_as(self, *names: str) -> bool:
        """False if the source shows that native code, and not the task, asked for this."""
        return not isinstance(self.site.node, ast.expr) or name_of(self.site.node) in (*names, "getattr")


@cache
def _parameters(function: Callable[..., Any]) -> list[str]:
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return []
    return [each.name for each in parameters if each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD)]


def flattened(things: Iterable[object], keys: bool = False, depth: int = 0) -> Iterator[Any]:
    """Only plain containers are opened: to run through an iterator would take its items from the task."""
    for thing in things:
        if depth > 2 or not isinstance(thing, list | tuple | set | frozenset | dict | KeysView | ValuesView):
            yield thing
        elif len(thing) <= _MOST_ITEMS:
            yield from flattened(thing.values() if isinstance(thing, dict) and not keys else thing, keys, depth + 1)
