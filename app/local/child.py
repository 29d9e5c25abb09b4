"""Runs one program as a child process, and keeps its log."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from wakeline.common.ready import READY_FILE
from wakeline.local import pidfile
from wakeline.schemas.errors import UsageError

LOG_BYTES = 10_000_000


@dataclass(frozen=True)
class Program:
    name: str
    command: list[str]
    environ: Mapping[str, str] = field(repr=False)
    folder: Path | None = None
    ready_text: str = ""
    """What the program prints once it is ready. If this is empty, the program must call `announce_ready`."""


class Child:
    """Runs `program`, again and again if need be, with its files in the `logs` and `run` folders of `home`."""

    def __init__(self, program: Program, home: Path) -> None:
        self.program = program
        self.log = home / "logs" / f"{program.name}.log"
        self.pidfile = home / "run" / f"{program.name}.pid"
        self._ready_file = self.pidfile.with_suffix(".ready")
        self._process: subprocess.Popen[bytes] | None = None
        self._log_start = 0
        self._ready = False

    def start(self) -> None:
        for folder in self.log.parent, self.pidfile.parent:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if (lock := pidfile.claim(self.pidfile)) is None:
            raise UsageError(f"{self.program.name} is already running, as process {pidfile.holder(self.pidfile)}")
        try:
            self._ready = False
            self._ready_file.unlink(missing_ok=True)
            trim_log(self.log)
            with self.log.open("ab") as log:
                self._log_start = log.tell()
                self._process = subprocess.Popen(
                    self.program.command,
                    cwd=self.program.folder,
                    env={**self.program.environ, READY_FILE: str(self._ready_file)},
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    pass_fds=[lock],
                    start_new_session=True,  # Ctrl-C goes to the supervisor alone, which stops us in order
                )
            try:
                os.write(lock, b"%d" % self._process.pid)
            except OSError:  # a full disk; without its id on file, nothing could stop it later
                self._process.kill()
                self._process.wait()
                raise
        finally:
            os.close(lock)

    @property
    def exit_status(self) -> int | None:
        return self._process.poll() if self._process else None

    @property
    def ready(self) -> bool:
        if not self._ready and self._process:
            text = self.program.ready_text
            self._ready = text in self._output() if text else self._ready_file.exists()
        return self._ready and self.exit_status is None

    def stop(self, patience: float = 30) -> None:
        """Send SIGTERM, and SIGKILL after `patience` seconds. Blocks until the program has ended."""
        if self._process:
            pidfile.end([self.pidfile], patience)
            self._process.wait()

    def last_log_line(self) -> str:
        """The last line that this run printed, stack frames aside, and where to read the rest."""
        lines = [line for line in self._output().splitlines() if line[:1].strip()]
        if self.program.ready_text:  # a server reports its shutdown after the reason for it
            lines = [line for line in lines if "Error" in line or "Exception" in line or "ERROR" in line] or lines
        last = lines[-1].removeprefix("wakeline: ") if lines else "it printed nothing"
        with suppress(ValueError, KeyError, TypeError):
            last = json.loads(last)["message"]
        return f"{last[:1000]} (see {self.log})"

    def _output(self) -> str:
        try:
            with self.log.open("rb") as log:
                log.seek(self._log_start if self._log_start <= log.seek(0, os.SEEK_END) else 0)
                return log.read().decode(errors="replace")
        except FileNotFoundError:
            return ""


def trim_log(log: Path) -> None:
    """Move a full log's text to `<log>.1`.

    The text is copied because the child keeps the file open. A pipe instead would break if the supervisor died.
    """
    if log.exists() and log.stat().st_size > LOG_BYTES:
        try:
            shutil.copyfile(log, f"{log}.1")
        finally:
            os.truncate(log, 0)
