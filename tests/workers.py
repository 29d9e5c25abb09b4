"""Roles as an orchestrator runs them: any number of each, started again whenever they exit."""

import itertools
import os
import secrets
import signal
import threading
from contextlib import contextmanager, suppress

from tests.pipeline import Pipeline, wipe
from tests.support import CLI, cli_environ, kafka_environ, neo4j_environ, wait_until
from wakeline.common.admin import Admin
from wakeline.common.kafka import KafkaSettings
from wakeline.local import pidfile
from wakeline.local.child import Child, Program

ROLES = "stream", "graph-sink", "alert-sink"


class Workers(Pipeline):
    def __init__(self, home, kafka, env):
        super().__init__(home, kafka, env)
        self.admin = Admin(kafka)
        self._children, self._numbers = [], itertools.count(1)
        self._lock, self._closed = threading.Lock(), threading.Event()
        threading.Thread(target=self._restart_the_dead, daemon=True).start()

    def add(self, *roles, env=None):
        environ = cli_environ(self.env | (env or {}))
        added = [Child(Program(f"{r}-{next(self._numbers)}", [*CLI, "run", r], environ), self.home) for r in roles]
        with self._lock:
            for child in added:
                child.start()
            self._children += added
        return added

    def of(self, *roles):
        return [child for child in self._children if child.program.command[-1] in roles]

    def remove(self, *children, patience=15):
        with self._lock:
            self._children = [child for child in self._children if child not in children]
        pidfile.end([child.pidfile for child in children], patience)
        for child in children:
            child.stop()

    def signal(self, number, *children):
        with self._lock:
            for child in children:
                with suppress(ProcessLookupError):
                    os.kill(child._process.pid, number)
                if number == signal.SIGKILL:
                    child._process.wait()

    def until_ready(self):
        wait_until(lambda: all(child.ready for child in self._children), "every worker to be ready", 240)

    def until_logged(self, text, role):
        return wait_until(lambda: self.logged(text, role), f"{role} to log {text!r}", 120)

    def logged(self, text, role):
        logs = self.home.glob(f"logs/{role}-*.log")
        return [line for log in logs for line in log.read_text().splitlines() if text in line]

    def close(self):
        self._closed.set()
        self.remove(*self._children, patience=0)

    def _restart_the_dead(self):
        while not self._closed.wait(0.25):
            with self._lock:
                for child in self._children:
                    if child.exit_status is not None:
                        child.start()


@contextmanager
def running_workers(home, kafka, neo4j, roles=ROLES, env=None):
    """Empties the graph first. `kafka` is an address, or KafkaSettings."""
    if isinstance(kafka, str):
        kafka = KafkaSettings(bootstrap_servers=kafka, prefix=f"test-{secrets.token_hex(4)}.", partitions=2)
    wipe(neo4j)
    own = {"WAKELINE_HOME": home, "WAKELINE_KAFKA__PARTITIONS": kafka.partitions, "WAKELINE_ALERTS__MAX_AGE": 0}
    workers = Workers(home, kafka, kafka_environ(kafka) | neo4j_environ(neo4j) | own | (env or {}))
    try:
        workers.add(*roles)
        workers.until_ready()
        yield workers
    except BaseException:
        print(workers.logs())
        raise
    finally:
        workers.close()
