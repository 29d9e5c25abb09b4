"""Reads and writes local.json, in which a home keeps its ports and its Neo4j password across restarts."""

from __future__ import annotations

import fcntl
import os
import secrets
import socket
from collections.abc import Container, Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from wakeline.common.durability import sync
from wakeline.common.logs import keep_secret
from wakeline.schemas.errors import UnreachableError, UsageError

FORMAT = 1
LOOPBACK = "127.0.0.1"
# These are below the ephemeral range, where an outgoing connection could take a port while its server is down.
_PORTS = range(20_000, 32_000)


class LocalState(msgspec.Struct):
    version: int = FORMAT
    ports: dict[str, int] = {}
    neo4j_password: str = ""

    def port(self, name: str, wanted: int = 0) -> int:
        """The port called `name`: `wanted` if there is one, else the same as last time, else a free one."""
        self.ports[name] = wanted or self.ports.get(name) or free_port(self.ports.values())
        return self.ports[name]


def read_state(home: Path) -> LocalState:
    """Raises UsageError if the file is damaged, or a newer wakeline wrote it."""
    file = home / "local.json"
    try:
        state = msgspec.json.decode(file.read_bytes(), type=LocalState)
    except FileNotFoundError:
        return LocalState()
    except (OSError, ValueError, msgspec.DecodeError) as error:
        raise UsageError(f"{file} can't be read: {error}") from None
    if state.version > FORMAT:
        raise UsageError(f"{file} has format {state.version}, and this wakeline reads {FORMAT}: upgrade wakeline")
    keep_secret([state.neo4j_password])
    return state


@contextmanager
def edit_state(home: Path) -> Iterator[LocalState]:
    """Yield the state to change, and then save it atomically, readable only by its owner.

    Blocks while another process edits it.
    """
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder = os.open(home, os.O_RDONLY)
    try:
        fcntl.flock(folder, fcntl.LOCK_EX)
        state = read_state(home)
        yield state
        write_private(home / "local.json.new", msgspec.json.format(msgspec.json.encode(state)))
        os.replace(home / "local.json.new", home / "local.json")
        sync(folder)
    finally:
        os.close(folder)


def write_private(file: Path, data: bytes) -> None:
    with open(os.open(file, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as out:
        out.write(data)
        out.flush()
        sync(out.fileno())


def address(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def bind_error(port: int, host: str = LOOPBACK) -> OSError | None:
    """Return the error that a server would get if it listened there, or None."""
    try:
        socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except OSError as error:
        return error
    return None


def free_port(reserved: Container[int] = ()) -> int:
    for _ in range(1000):
        if (port := secrets.choice(_PORTS)) not in reserved and bind_error(port) is None:
            return port
    raise UnreachableError(f"no port from {_PORTS.start} to {_PORTS.stop} is free on {LOOPBACK}")
