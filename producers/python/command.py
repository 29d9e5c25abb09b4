"""Runs a script for `wakeline python`, in a process of its own, and reports the run from this one."""

from __future__ import annotations

import os
import signal
import subprocess
import sys
import tempfile
import uuid
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from msgspec import DecodeError, json

from wakeline.producers.commit_request import CommitRequest
from wakeline.producers.facets import standard_facet
from wakeline.producers.python.events import ParentTask, TaskReport, run_event
from wakeline.schemas.times import now

# `-c` puts the working folder first in the path, where `python SCRIPT` would not.
_PROGRAM = (
    "import sys; sys.path[:1] = filter(None, sys.path[:1]); import wakeline.producers.python.script as s; s.main()"
)
_PASSED_ON = (signal.SIGTERM, signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGUSR1, signal.SIGUSR2)
_FROM_THE_KEYBOARD = (signal.SIGINT, signal.SIGQUIT)


class EventOutlet(Protocol):
    """Its methods may block, and may raise anything."""

    def emit(self, event: dict[str, Any]) -> None: ...
    def request(self, request: CommitRequest) -> None: ...
    def close(self) -> None: ...


class ScriptRun(NamedTuple):
    namespace: str
    job: str
    parent: ParentTask | None
    run_id: str

    def event(self, event_type: str, at: int, report: TaskReport) -> dict[str, Any]:
        facets = {"parent": self.parent.facet()} if self.parent else {}
        if report.error:
            facets["errorMessage"] = standard_facet(
                "ErrorMessageRunFacet", message=report.error, programmingLanguage="python"
            )
        return run_event(event_type, at, self.run_id, facets, self.namespace, self.job, report)


def run_of(script: str, job: str | None, namespace: str | None) -> ScriptRun:
    parent, stem = ParentTask.from_environment(), Path(script).stem
    namespace = namespace or (parent.namespace if parent else os.environ.get("OPENLINEAGE_NAMESPACE")) or "default"
    return ScriptRun(namespace, job or (f"{parent.job}.{stem}" if parent else stem), parent, str(uuid.uuid4()))


def run_and_report(
    command: Sequence[str], run: ScriptRun, open_outlet: Callable[[], EventOutlet], warn: Callable[[Exception], None]
) -> int:
    """Returns the script's exit status, which is negative if a signal ended it. Lineage never changes that."""
    with tempfile.NamedTemporaryFile(prefix="wakeline-") as report_file:
        started, outlet = now(), None
        process = subprocess.Popen([sys.executable, "-c", _PROGRAM, report_file.name, *command], close_fds=False)
        handlers = {number: signal.signal(number, _passing_to(process)) for number in _PASSED_ON}
        try:
            outlet = open_outlet()
            outlet.emit(run.event("START", started, TaskReport()))
        except Exception as error:
            warn(error)
        status = process.wait()
        for number, handler in handlers.items():
            signal.signal(number, handler)
        report = TaskReport()
        with suppress(DecodeError):  # it was killed, or left by `os._exit`
            report = json.decode(report_file.read(), type=TaskReport)
    try:
        if outlet:
            _report_end(outlet, run, started, report, status)
    except Exception as error:
        warn(error)
    return status


def _report_end(outlet: EventOutlet, run: ScriptRun, started: int, report: TaskReport, status: int) -> None:
    ended = now()
    if status and not report.error:
        report.error = f"exit status {status}" if status > 0 else f"ended by signal {-status}"
    outlet.emit(run.event("FAIL" if status else "COMPLETE", ended, report))
    for location, versions in report.commits.items():
        outlet.request(CommitRequest(location, run.run_id, started, ended, True, versions=versions))
    outlet.close()


def _passing_to(process: subprocess.Popen[bytes]) -> Callable[[int, object], None]:
    def handler(number: int, _frame: object) -> None:
        if not (number in _FROM_THE_KEYBOARD and os.isatty(0)):  # the terminal has sent it to both
            process.send_signal(number)

    return handler
