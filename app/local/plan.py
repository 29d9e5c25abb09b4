"""Lists the programs that an installation runs, after checking that their ports are free and memory suffices."""

from __future__ import annotations

import os
import secrets
import sys
from contextlib import suppress
from pathlib import Path

import psutil

from wakeline.installation import ROLES, Installation
from wakeline.local.child import Program
from wakeline.local.servers import kafka_program, neo4j_program
from wakeline.local_state import LOOPBACK, address, bind_error, edit_state
from wakeline.schemas.errors import UsageError

# What each takes beside its heap and page cache.
_JVM_MB = 200
_ROLE_MB = 80
_CGROUP_LIMITS = "/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"


def role_programs(installation: Installation) -> list[Program]:
    roles = installation.roles
    if "api" in roles:
        _check_port(installation.settings.http.host, installation.http_port, "http.port")
    command = [sys.executable, "-m", "wakeline", "--home", str(installation.home), "run"]
    programs, metrics = [], installation.settings.metrics
    for role in roles:
        environ = dict(installation.environ)
        if metrics.port:  # a role keeps its port whichever others run
            port = metrics.port + ROLES.index(role)
            _check_port(metrics.host, port, "metrics.port")
            environ["WAKELINE_METRICS__PORT"] = str(port)
        programs.append(Program(role, [*command, role], environ))
    return programs


def server_programs(installation: Installation) -> list[Program]:
    """List the local servers that are needed.

    The first call blocks while it downloads them and prepares their folders. Raises UsageError or UnreachableError.
    """
    home, settings, local = installation.home, installation.settings, installation.settings.local
    has_kafka, has_neo4j = not settings.kafka.bootstrap_servers, not settings.neo4j.uri
    needed = _ROLE_MB * len(installation.roles)
    needed += has_kafka * (_JVM_MB + local.kafka_heap_mb)
    needed += has_neo4j * (_JVM_MB + local.neo4j_heap_mb + local.neo4j_page_cache_mb)
    if needed > (memory := _memory_mb()):
        raise UsageError(
            f"too little memory: wakeline may need {needed} MB, and there are {memory}. "
            "Lower local.neo4j_heap_mb, local.neo4j_page_cache_mb or local.kafka_heap_mb, or use outside servers"
        )
    listeners = {}
    with edit_state(home) as state:
        if has_kafka:
            _check_port(LOOPBACK, state.port("kafka", local.kafka_port), "local.kafka_port")
        if has_kafka and local.kafka_advertised_host:
            port = state.port("kafka-advertised", local.kafka_advertised_port)
            _check_port(local.kafka_listen_host, port, "local.kafka_advertised_port")
            advertised = address(local.kafka_advertised_host, port)
            listeners["CONTAINERS"] = "PLAINTEXT", address(local.kafka_listen_host, port), advertised
        else:
            state.ports.pop("kafka-advertised", None)
        if has_neo4j:
            _check_port(LOOPBACK, state.port("neo4j", local.neo4j_port), "local.neo4j_port")
            if not state.neo4j_password and (home / "neo4j/data/dbms").exists():
                raise UsageError(f"{home}/local.json has lost Neo4j's password: restore it, or delete {home}/neo4j")
            state.neo4j_password = state.neo4j_password or secrets.token_hex(16)
    programs = []
    if has_kafka:
        programs.append(kafka_program(home / "kafka", state.ports["kafka"], local, listeners=listeners))
    if has_neo4j:
        programs.append(neo4j_program(home / "neo4j", state.ports["neo4j"], state.neo4j_password, local))
    return programs


def _check_port(host: str, port: int, setting: str) -> None:
    if error := bind_error(port, host):
        reason = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
        raise UsageError(
            f"can't listen on {address(host, port)}: {reason}. Free that port, or set {setting} to another"
        )


def _memory_mb() -> int:
    """The machine's memory, or its container's limit. Not what is free just now, which caches and swap blur."""
    limits = [psutil.virtual_memory().total]
    for file in _CGROUP_LIMITS:
        with suppress(OSError, ValueError):
            limits.append(int(Path(file).read_text()))
    return int(min(limits)) // 2**20
