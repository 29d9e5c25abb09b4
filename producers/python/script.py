"""The process in which `wakeline python` runs a script. It leaves a report in a file, and sends nothing itself."""

from __future__ import annotations

import atexit
import os
import sys
import traceback
from contextlib import suppress
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType

from msgspec import json, structs

from wakeline.producers.python import observer
from wakeline.producers.python.stack import CodeRole, role_of


def main() -> None:
    """The arguments are the report's file, the script, and the script's own."""
    _, report, *sys.argv = sys.argv
    file, errors = os.path.abspath(sys.argv[0]), list[str]()
    module = ModuleType("__main__")
    vars(module).update(__file__=file, __cached__=None, __loader__=SourceFileLoader("__main__", file))
    vars(module).update(__builtins__=sys.modules["builtins"], __annotations__={})
    sys.modules["__main__"] = module
    if not getattr(sys.flags, "safe_path", False):
        sys.path.insert(0, os.path.dirname(os.path.realpath(file)))
    atexit.register(_leave_report, Path(report), errors)  # so after the script's threads, and its own handlers
    source = Path(file).read_bytes()
    observer.start(file)
    try:
        exec(compile(source, file, "exec", dont_inherit=True), vars(module))
    except Exception as error:
        error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next
        errors.append(_describe(error))
        sys.excepthook(type(error), error, error.__traceback__)
        sys.exit(1)


def _describe(error: Exception) -> str:
    """The error's class and its place in the script. Its message is left out, since that may hold data."""
    own = [(frame, line) for frame, line in traceback.walk_tb(error.__traceback__) if role_of(frame) is CodeRole.OWN]
    return type(error).__name__ + (f" at {Path(own[-1][0].f_code.co_filename).name}:{own[-1][1]}" if own else "")


def _leave_report(path: Path, errors: list[str]) -> None:
    if report := observer.stop():
        with suppress(OSError):
            path.write_bytes(json.encode(structs.replace(report, error="".join(errors))))
