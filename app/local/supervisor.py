"""Starts an installation's servers and then its roles, restarts what dies, and stops them in the opposite order."""

from __future__ import annotations

import logging
import os
import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from wakeline import disk
from wakeline.common.admin import Admin
from wakeline.installation import Installation
from wakeline.local import pidfile
from wakeline.local.child import Child, Program, trim_log
from wakeline.local.flushing import flush_progress_lazily
from wakeline.local.plan import role_programs, server_programs
from wakeline.schemas.errors import UnreachableError, UsageError

log = logging.getLogger("wakeline.supervisor")

SERVERS = "kafka", "neo4j"
ROLE_STOP_SECONDS = 15
SERVER_STOP_SECONDS = 60
_TRIES_AT_START = 2
_STEADY_SECONDS = 60


def supervisor_file(home: Path) -> Path:
    return home / "run/supervisor.lock"


def child_files(home: Path) -> list[Path]:
    return sorted(home.glob("run/*.pid"), key=lambda file: (file.stem not in SERVERS, file.stem))


def end_children(home: Path) -> None:
    """Stop the roles, so that they can finish their batch, and then the servers.

    Blocks until all have ended, including those that a killed supervisor left.
    """
    pidfile.end([file for file in child_files(home) if file.stem not in SERVERS], ROLE_STOP_SECONDS)
    pidfile.end(child_files(home), SERVER_STOP_SECONDS)


def back_off(failures: int) -> float:
    """Seconds to wait after that many failures in a row."""
    return min(0.5 * 2.0 ** min(failures - 1, 10), 15)


class _RestartingChild(Child):
    """A child that is started again when it dies."""

    def __init__(self, program: Program, home: Path) -> None:
        super().__init__(program, home)
        self.failures = 0
        self._started_at: float | None = None
        self._due_at = 0.0

    def poll(self, may_start: bool) -> None:
        now = time.monotonic()
        if self._started_at is None:
            if may_start and now >= self._due_at:
                self._started_at = now
                self.start()
        elif self.exit_status is not None:
            self.failures = 1 if now - self._started_at > _STEADY_SECONDS else self.failures + 1
            self._started_at, self._due_at = None, now + back_off(self.failures)
            log.info("%s ended with status %s: %s", self.program.name, self.exit_status, self.last_log_line())
        else:
            trim_log(self.log)


class Supervisor:
    """Call `bring_up`, `keep_up` and `stop`. All three block; the first two return once `stopping` is set."""

    def __init__(self, home: Path, roles: list[Program], servers: list[Program]) -> None:
        self.home = home
        self.roles = [_RestartingChild(program, home) for program in roles]
        self.servers = [_RestartingChild(program, home) for program in servers]
        self.stopping = False
        self._disk_ran_out = False

    def bring_up(self, timeout: float) -> None:
        deadline = time.monotonic() + timeout
        for stage in filter(None, [self.servers, self.roles]):
            if not self.stopping:
                print(f"Starting {', '.join(child.program.name for child in stage)}", file=sys.stderr)
            while not self.stopping and (waiting := [child for child in stage if not child.ready]):
                for child in self.servers + self.roles * (stage is self.roles):
                    child.poll(may_start=True)
                    wrong_settings = child in self.roles and child.exit_status == UsageError.exit_status
                    if wrong_settings or child.failures >= _TRIES_AT_START:
                        kind = UsageError if wrong_settings else UnreachableError
                        raise kind(f"{child.program.name} did not start: {child.last_log_line()}")
                if time.monotonic() > deadline:
                    late = f"{waiting[0].program.name} was not ready within local.start_timeout ({timeout} s)"
                    raise UnreachableError(f"{late}: {waiting[0].last_log_line()}")
                time.sleep(0.05)

    def keep_up(self) -> None:
        while not self.stopping:
            with suppress(OSError):
                self._follow_disk()
            served = all(server.ready for server in self.servers)  # else a role would only fail and back off further
            for child in self.servers + self.roles:
                try:
                    child.poll(may_start=not self._disk_ran_out and (served or child in self.servers))
                except (OSError, UsageError) as error:  # a full disk, say: the others carry on
                    log.error("%s: %s", child.program.name, error)
            with suppress(OSError):
                trim_log(self.home / "logs/supervisor.log")
            time.sleep(0.25)

    def _follow_disk(self) -> None:
        """Kill the servers when the disk runs out, and let them start again once it has room.

        Neo4j recovers from a half-written transaction, but not if it lives to write the same bytes again after it.
        """
        if not self.servers:
            return
        free = disk.free_bytes(self.home)
        if free < disk.EXHAUSTED_BYTES and not self._disk_ran_out:
            self._disk_ran_out = True
            pidfile.end([server.pidfile for server in self.servers], 0)
            log.error("the disk is full: the servers are stopped until it has room")
        elif free >= disk.FULL_BYTES and self._disk_ran_out:
            self._disk_ran_out = False
            log.info("the disk has room again: starting the servers")

    def stop(self) -> None:
        end_children(self.home)
        for child in self.roles + self.servers:
            child.stop()


def supervise(installation: Installation, on_ready: Callable[[], None]) -> None:
    """Run everything until SIGINT, SIGTERM or SIGHUP. A failed start raises, and leaves nothing running."""
    try:
        with _sole_supervisor(installation.home), suppress(KeyboardInterrupt):
            _on_signals(signal.default_int_handler)  # nothing runs yet, so a download can just be dropped
            end_children(installation.home)
            supervisor = Supervisor(installation.home, role_programs(installation), server_programs(installation))
            _on_signals(lambda *_: setattr(supervisor, "stopping", True))
            level = log.level
            try:
                log.setLevel(logging.WARNING)  # a failed start is reported once, by its exception
                supervisor.bring_up(installation.settings.local.start_timeout)
                log.setLevel(level)
                if not supervisor.stopping:
                    _tune_kafka(installation)
                    on_ready()
                supervisor.keep_up()
            finally:
                supervisor.stop()
    except OSError as error:
        raise UsageError(f"{installation.home} can't be started: {error}") from None


def _tune_kafka(installation: Installation) -> None:
    settings = installation.settings
    if settings.local.kafka_fsync and not settings.kafka.bootstrap_servers:
        try:
            flush_progress_lazily(Admin(installation.kafka))
        except UnreachableError as error:
            log.warning("Kafka will flush its offsets too, so alerts will be slower: %s", error)


@contextmanager
def _sole_supervisor(home: Path) -> Iterator[None]:
    for folder in home, home / "run":
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    if (lock := pidfile.claim(supervisor_file(home))) is None:
        pid = pidfile.holder(supervisor_file(home))
        raise UsageError(f"{home} is already up (process {pid}): see `wakeline status`, or run `wakeline down`")
    try:
        os.write(lock, b"%d" % os.getpid())
        yield
    finally:
        os.close(lock)


def _on_signals(handler: Callable[..., object]) -> None:
    signal.signal(signal.SIGINT, handler)
    signal.signal(signal.SIGTERM, handler)
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # nohup
        signal.signal(signal.SIGHUP, handler)
