"""Calls a library from a frame that stands in for the task's, so that it can't tell that a hook came between.

Libraries look at their caller's frame: warnings take its file and line, and DuckDB and pandas read its variables.
"""

from __future__ import annotations

import threading
from collections.abc import Callable
from functools import lru_cache
from types import CodeType, FrameType
from typing import Any

from wakeline.producers.python.stack import STAND_IN


class _Waiting(threading.local):
    def __init__(self) -> None:
        self.calls: list[Callable[[], Any]] = []


_waiting = _Waiting()
_TEMPLATE = compile("'next call'.__call__()()", "", "eval")


def _next_call() -> Callable[[], Any]:
    return _waiting.calls.pop()


@lru_cache(maxsize=1024)
def _code(path: str, line: int) -> CodeType:
    """The call is reached through a constant, since a name would have to be put among the task's variables."""
    return _TEMPLATE.replace(co_consts=(_next_call,), co_filename=path, co_firstlineno=line, co_name=STAND_IN)


def call_from(frame: FrameType, function: Callable[[], Any], with_variables: bool) -> Any:
    """`function` must be native, as a `partial` is, to add no frame of its own.

    To read a frame's variables keeps their values alive, so that is done only for calls that would do it anyway.
    """
    code = _code(frame.f_code.co_filename, frame.f_lineno or 1)
    _waiting.calls.append(function)
    return eval(code, frame.f_globals, frame.f_locals if with_variables else {})


def hide_from_traceback(error: BaseException) -> None:
    """Take off the frames from the hook to the stand-in."""
    entry = error.__traceback__
    while entry and entry.tb_frame.f_code.co_name != STAND_IN:
        entry = entry.tb_next
    if entry:
        error.__traceback__ = entry.tb_next
