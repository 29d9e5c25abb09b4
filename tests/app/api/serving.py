"""One role in a process of its own."""

import socket
import subprocess
from contextlib import contextmanager

from tests.support import CLI, cli_environ, wait_until
from wakeline.common.ready import READY_FILE
from wakeline.local_state import free_port

TOKEN = "a-token-for-tests"
VIEWER, SENDER = "a-token-that-only-reads", "a-token-that-only-sends"


@contextmanager
def running_role(role, home, env):
    """Its output goes to `home / "log"`."""
    ready = home / "ready"
    ready.unlink(missing_ok=True)
    with (home / "log").open("a") as log:
        env = cli_environ(env | {"WAKELINE_HOME": home, READY_FILE: ready})
        process = subprocess.Popen([*CLI, "run", role], env=env, stdout=log, stderr=log)
    try:
        wait_until(lambda: ready.exists() or process.poll() is not None, f"{role} to start")
        assert ready.exists(), (home / "log").read_text()
        yield process
    finally:
        process.terminate()
        process.wait()


@contextmanager
def dead_address():
    """An address that is ours, and refuses connections."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{held.getsockname()[1]}"


@contextmanager
def running_api(home, env):
    port = free_port()
    with running_role("api", home, env | {"WAKELINE_HTTP__PORT": port}):
        yield f"http://127.0.0.1:{port}"
