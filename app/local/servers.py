"""Writes the settings of the local Kafka and Neo4j, prepares their folders, and builds their command lines."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Mapping
from pathlib import Path

from wakeline.local.child import Program
from wakeline.local.downloads import KAFKA_JARS, NEO4J_JARS, fetch_jars
from wakeline.local.java import find_java
from wakeline.local_state import LOOPBACK, address, free_port, write_private
from wakeline.schemas.errors import UnreachableError
from wakeline.settings.local import LocalSettings

# Kafka's storage needs some cluster id. A lone broker on its own port has no other cluster to be mistaken for.
_CLUSTER_ID = "d2FrZWxpbmUtbG9jYWwtMQ"
_KAFKA_LOGGING = {
    "defaultLogLevel": "warn",
    "log.kafka.server.KafkaRaftServer": "info",
    "showDateTime": "true",
    "dateTimeFormat": "yyyy-MM-dd'T'HH:mm:ss.SSSXXX",
    "showThreadName": "false",
}
_NEO4J_LOGGING = """<Configuration status="ERROR" packages="org.neo4j.logging.log4j">
  <Appenders>
    <Console name="out"><PatternLayout pattern="%d{ISO8601_OFFSET_DATE_TIME_HHCMM} %p %m%n"/></Console>
  </Appenders>
  <Loggers><Root level="INFO"><AppenderRef ref="out"/></Root></Loggers>
</Configuration>"""
_NEO4J_OPENS = "java.nio", "java.io", "sun.nio.ch", "java.lang", "java.util.concurrent"


def kafka_program(
    folder: Path,
    port: int,
    settings: LocalSettings,
    *,
    controller_port: int = 0,
    listeners: Mapping[str, tuple[str, str, str]] = {},
    properties: Mapping[str, object] = {},
) -> Program:
    """A KRaft broker with its data in `folder`, which is prepared if it is new.

    `listeners` adds to the plain one on `port`: by name, each one's protocol, bound address and advertised address.
    """
    controller = address(LOOPBACK, controller_port or free_port([port]))
    served = {"LOCAL": ("PLAINTEXT", address(LOOPBACK, port), address(LOOPBACK, port)), **listeners}
    served["CONTROLLER"] = "PLAINTEXT", controller, controller
    defaults = {
        "process.roles": "broker,controller",
        "node.id": 1,
        "controller.quorum.voters": f"1@{controller}",
        "controller.listener.names": "CONTROLLER",
        "inter.broker.listener.name": "LOCAL",
        "listener.security.protocol.map": ",".join(f"{name}:{protocol}" for name, (protocol, _, _) in served.items()),
        "listeners": ",".join(f"{name}://{bound}" for name, (_, bound, _) in served.items()),
        "advertised.listeners": ",".join(f"{name}://{advertised}" for name, (_, _, advertised) in served.items()),
        "log.dirs": "data",
        # A topic made by a stray producer would have neither our partition count nor our retention.
        "auto.create.topics.enable": "false",
        "offsets.topic.num.partitions": 1,
        "offsets.topic.replication.factor": 1,
        # A home that was down for a week must not forget how far it has read.
        "offsets.retention.minutes": 10 * 365 * 24 * 60,
        "transaction.state.log.replication.factor": 1,
        "transaction.state.log.min.isr": 1,
        "share.coordinator.state.topic.replication.factor": 1,
        "share.coordinator.state.topic.min.isr": 1,
        "group.initial.rebalance.delay.ms": 0,
        # After a kill, the broker waits this long for its previous session to expire.
        "broker.session.timeout.ms": 4000,
        "broker.heartbeat.interval.ms": 1000,
        # The rest reduce the broker's memory, and its CPU when idle.
        "metadata.max.idle.interval.ms": 0,
        "log.cleaner.dedupe.buffer.size": 16 * 2**20,
        "log.segment.bytes": 128 * 2**20,
        "num.network.threads": 2,
        "num.io.threads": 4,
    }
    if settings.kafka_fsync:  # there is no replica to survive a power cut
        defaults["log.flush.interval.messages"] = 1
        defaults["log.flush.scheduler.interval.ms"] = 1000  # for the topics of flushing.py
    _write_properties(folder / "server.properties", {**defaults, **properties})
    options = [f"-Dorg.slf4j.simpleLogger.{key}={value}" for key, value in _KAFKA_LOGGING.items()]
    java = _java(folder, KAFKA_JARS, settings, 17, settings.kafka_heap_mb, [*options, *settings.kafka_java_options])
    if not (folder / "data/meta.properties").exists():
        _prepare("kafka", folder, java, f"kafka.tools.StorageTool format -t {_CLUSTER_ID} -c server.properties")
    return Program("kafka", [*java, "kafka.Kafka", "server.properties"], _environ(folder), folder, "Server started")


def neo4j_program(
    folder: Path, port: int, password: str, settings: LocalSettings, *, manifest: Path = NEO4J_JARS
) -> Program:
    """Neo4j Community with its data in `folder`. `password`, of letters and digits, is set if the folder is new."""
    calendar_version = "\norg.neo4j:neo4j:5." not in manifest.read_text()
    properties = {
        "server.default_listen_address": LOOPBACK,
        "server.bolt.listen_address": address(LOOPBACK, port),
        "server.bolt.advertised_address": address(LOOPBACK, port),
        "server.http.enabled": "false",
        "server.https.enabled": "false",
        "server.memory.pagecache.size": f"{settings.neo4j_page_cache_mb}m",
        "db.tx_log.preallocate": "false",
        "db.relationship_grouping_threshold": 10,  # or a walk steps over the edges of a dataset's first 50 runs
        "internal.vm_pause_monitor.enabled": "false",  # wakes ten times a second
        "internal.dbms.bolt.netty_server_shutdown_quiet_period": 0,  # or every stop idles for 10 s
        "db.tx_log.rotation.retention_policy": "256M size",
        # Nothing is reported to anyone, and LOAD CSV reaches neither files nor the network.
        "dbms.usage_report.enabled": "false",
        "client.allow_telemetry": "false",
        "server.bolt.telemetry.enabled": "false",
        "dbms.security.allow_csv_import_from_file_urls": "false",
        "internal.dbms.cypher_ip_blocklist": "0.0.0.0/0,::/0",
    }
    if calendar_version:
        properties["dbms.fleet_manager.enabled"] = "false"
    _write_properties(folder / "conf/neo4j.conf", properties)
    (folder / "conf/user-logs.xml").write_text(_NEO4J_LOGGING)
    options = [f"--add-opens=java.base/{package}=ALL-UNNAMED" for package in _NEO4J_OPENS]
    options += settings.neo4j_java_options
    java = _java(folder, manifest, settings, 21 if calendar_version else 17, settings.neo4j_heap_mb, options)
    if not (folder / "data/dbms/auth.ini").exists():
        _prepare("neo4j", folder, java, f"org.neo4j.cli.AdminTool dbms set-initial-password {password}")
    main = "org.neo4j.server.Neo4jCommunity" if calendar_version else "org.neo4j.server.CommunityEntryPoint"
    command = [*java, main, "--console-mode", f"--home-dir={folder}", f"--config-dir={folder / 'conf'}"]
    return Program("neo4j", command, _environ(folder), folder, " Started.")


def _write_properties(file: Path, properties: Mapping[str, object]) -> None:
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    lines = ["# Written by wakeline at every start.", *(f"{key}={value}" for key, value in properties.items())]
    write_private(file, "\n".join([*lines, ""]).encode())


def _java(
    folder: Path, manifest: Path, settings: LocalSettings, version: int, heap: int, options: list[str]
) -> list[str]:
    class_path = os.pathsep.join(map(str, fetch_jars(manifest, settings)))
    quoted = class_path.replace("\\", "\\\\").replace('"', '\\"')
    (folder / "jars.args").write_bytes(os.fsencode(f'-cp "{quoted}"'))  # hundreds of paths would swamp `ps`
    memory = [f"-Xms{heap // 4}m", f"-Xmx{heap}m", "-XX:+ExitOnOutOfMemoryError", "-XX:-UsePerfData"]
    return [find_java(settings, version), *memory, *options, "@jars.args"]


def _environ(folder: Path) -> dict[str, str]:
    kept = {name: value for name, value in os.environ.items() if not name.startswith(("WAKELINE_", "NEO4J_"))}
    # glibc's arena for each thread costs a JVM hundreds of megabytes.
    return kept | {"NEO4J_HOME": str(folder), "NEO4J_CONF": str(folder / "conf"), "MALLOC_ARENA_MAX": "2"}


def _prepare(name: str, folder: Path, java: list[str], arguments: str) -> None:
    file = folder / "prepare.args"  # on a command line, every user of the machine could read a password
    write_private(file, arguments.encode())
    try:
        done = subprocess.run(
            [*java, "-XX:TieredStopAtLevel=1", f"@{file.name}"], cwd=folder, env=_environ(folder), capture_output=True
        )
    finally:
        file.unlink()
    if done.returncode:
        said = " ".join((done.stderr + done.stdout).decode(errors="replace").split())
        raise UnreachableError(f"{name}'s folder {folder} could not be prepared: {said[:500]}")
