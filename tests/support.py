"""Helpers that many tests share."""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
DATA = ROOT / "tests/data"
SHARED = ROOT.parent / "shared/data"
"""Other people's captures, which are not ours to ship."""

needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="other people's captures are not in ../shared/data")

CLI = [sys.executable, "-m", "wakeline"]


def wait_until(condition, what, timeout=60):
    """Return the first true result of `condition()`, or fail the test, saying `what` never happened."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        if time.monotonic() > deadline:
            pytest.fail(f"waited {timeout} s for {what}")
        time.sleep(0.05)
    return result


def program(name):
    """The path of a program that a test needs. Without it the test skips, or in CI fails."""
    if path := shutil.which(name):
        return path
    return (pytest.fail if os.environ.get("WAKELINE_TEST_STRICT") else pytest.skip)(f"{name} is not on PATH")


def cli_environ(env=None):
    """This process's variables, with `env` added."""
    return os.environ | {name: str(value) for name, value in (env or {}).items()}


def run_cli(*args, env=None, input=None, timeout=300, cwd=None):
    """Run wakeline as a user would. `input` is text or bytes; the output is text. A traceback fails the test."""
    done = subprocess.run(
        [*CLI, *map(str, args)],
        env=cli_environ(env),
        input=input.encode() if isinstance(input, str) else input or b"",
        capture_output=True,
        timeout=timeout,
        cwd=cwd,
    )
    done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
    assert "Traceback (most recent call last)" not in done.stderr, done.stderr
    return done


def kafka_environ(kafka):
    """The variables that point a command at these KafkaSettings."""
    return {"WAKELINE_KAFKA__BOOTSTRAP_SERVERS": kafka.bootstrap_servers, "WAKELINE_KAFKA__PREFIX": kafka.prefix}


def neo4j_environ(neo4j):
    """The variables that point a command at these Neo4jSettings."""
    return {f"WAKELINE_NEO4J__{key.upper()}": getattr(neo4j, key) for key in ("uri", "user", "password", "database")}
