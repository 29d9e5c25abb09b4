"""Start, stop and list an installation's processes, from outside them."""

from __future__ import annotations

import json
import subprocess
import sys
import threading

from wakeline.installation import Installation
from wakeline.local import pidfile
from wakeline.local.supervisor import ROLE_STOP_SECONDS, SERVER_STOP_SECONDS, child_files, end_children, supervisor_file
from wakeline.schemas.errors import UnreachableError, UsageError


def start(installation: Installation) -> None:
    """Start everything in the background, and block until it is ready.

    Progress goes to standard error. Raises UsageError or UnreachableError if it doesn't start.
    """
    supervisor = subprocess.Popen(
        [sys.executable, "-m", "wakeline.local", str(installation.home)],
        env=installation.environ,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        start_new_session=True,
    )
    assert supervisor.stdout
    try:
        with supervisor.stdout:
            answer = supervisor.stdout.readline()
    except BaseException:
        supervisor.terminate()
        supervisor.wait()
        raise
    status, message = json.loads(answer) if answer else (3, f"{installation.home} was stopped before it was ready")
    if status:
        supervisor.wait()
        raise (UsageError if status == UsageError.exit_status else UnreachableError)(message)
    threading.Thread(target=supervisor.wait, daemon=True).start()  # no zombie, should we outlive it


def stop(installation: Installation) -> None:
    """Stop every process of this installation, even if its supervisor was killed. Blocks until they have ended."""
    pidfile.end([supervisor_file(installation.home)], ROLE_STOP_SECONDS + SERVER_STOP_SECONDS + 10)
    end_children(installation.home)


def is_up(installation: Installation) -> bool:
    """Whether a supervisor runs. If it was killed, `processes` may still list its children."""
    return pidfile.holder(supervisor_file(installation.home)) is not None


def is_unsupervised(installation: Installation) -> bool:
    """Whether processes that `up` started have outlived their supervisor."""
    return supervisor_file(installation.home).exists() and not is_up(installation) and bool(processes(installation))


def processes(installation: Installation) -> list[tuple[str, int]]:
    """Each living server and role, with its process id."""
    return [(file.stem, pid) for file in child_files(installation.home) if (pid := pidfile.holder(file))]
