"""Private servers for tests, on wakeline's own launchers.

Each is a context manager. Inside it, `server.stop()`, `server.stop(patience=0)` (kill -9) and `server.restart()` keep
the port and the data.
"""

import secrets
from contextlib import ExitStack, contextmanager

from tests.support import ROOT, wait_until
from wakeline.local.child import Child
from wakeline.local.downloads import NEO4J_JARS
from wakeline.local.servers import kafka_program, neo4j_program
from wakeline.local_state import free_port
from wakeline.queries.store.settings import Neo4jSettings
from wakeline.settings.local import LocalSettings

NEO4J_2026 = ROOT / "tests/app/local/neo4j-2026.txt"
# Tests are too short for the optimising compiler to pay.
QUICK = LocalSettings(kafka_fsync=False, neo4j_java_options=("-XX:+UseParallelGC", "-XX:TieredStopAtLevel=1"))


class Process(Child):
    """As a context manager, it starts the program, blocks until it is ready, and stops it at the end."""

    def __enter__(self):
        self.start()
        try:
            self.wait_until_ready()
        except BaseException:
            self.stop(patience=0)
            raise
        return self

    def __exit__(self, *_error):
        self.stop()

    def wait_until_ready(self):
        wait_until(lambda: self.ready or self.exit_status is not None, self.program.name, timeout=180)
        assert self.ready, f"{self.program.name} did not start: {self.last_log_line()}"

    def restart(self):
        self.stop()
        self.start()
        self.wait_until_ready()


class LocalKafka(Process):
    """`listeners` maps a name to a security protocol; `addresses` then has each one's address by that name."""

    def __init__(self, folder, listeners=None, properties=None, settings=QUICK, port=0, controller_port=0):
        port = port or free_port()
        self.bootstrap_servers = f"127.0.0.1:{port}"
        taken = [port]
        for _ in listeners or ():
            taken.append(free_port(taken))
        self.addresses = {name: f"127.0.0.1:{own}" for name, own in zip(listeners or (), taken[1:], strict=True)}
        extra = {name: (listeners[name], address, address) for name, address in self.addresses.items()}
        program = kafka_program(
            folder / "kafka",
            port,
            settings,
            controller_port=controller_port,
            listeners=extra,
            properties=properties or {},
        )
        super().__init__(program, folder)


class LocalNeo4j(Process):
    def __init__(self, folder, manifest=NEO4J_JARS, settings=QUICK):
        port, password = free_port(), secrets.token_hex(16)
        self.settings = Neo4jSettings(uri=f"bolt://127.0.0.1:{port}", password=password)
        super().__init__(neo4j_program(folder / "neo4j", port, password, settings, manifest=manifest), folder)


@contextmanager
def kafka_cluster(folder, size=3, listeners=None, properties=None):
    """A list of brokers that replicate everything, and go on when any one stops."""
    controllers = {node: free_port() for node in range(1, size + 1)}
    shared = {
        "controller.quorum.voters": ",".join(f"{node}@127.0.0.1:{port}" for node, port in controllers.items()),
        "default.replication.factor": size,
        "offsets.topic.replication.factor": size,
        "min.insync.replicas": size // 2 + 1,
        **(properties or {}),
    }
    brokers = [
        LocalKafka(folder / str(node), listeners, properties=shared | {"node.id": node}, controller_port=port)
        for node, port in controllers.items()
    ]
    with ExitStack() as stack:
        for broker in brokers:  # none is ready until most are up
            broker.start()
            stack.callback(broker.stop, patience=0)
        for broker in brokers:
            broker.wait_until_ready()
        yield brokers
