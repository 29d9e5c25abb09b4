"""A seeded run of faults. WAKELINE_TEST_FAULT_ROUNDS makes it longer, and WAKELINE_TEST_FAULT_SEED another."""

import json
import os
import random
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http.client import HTTPException
from itertools import islice
from urllib.request import Request, urlopen

import pytest

from tests.events import event
from tests.producers.delta import logs
from tests.receiver import Receiver
from tests.support import ROOT, wait_until
from tests.workers import ROLES, running_workers
from wakeline.common import barrier, topics
from wakeline.local_state import free_port
from wakeline.producers.publish import Publisher

ROUNDS = int(os.environ.get("WAKELINE_TEST_FAULT_ROUNDS", "1"))
SEED = int(os.environ.get("WAKELINE_TEST_FAULT_SEED", "1"))
INPUT_OF = {
    "stream": topics.EVENTS,
    "graph-sink": topics.FACTS,
    "alert-sink": topics.SCHEMAS,
    "forward": topics.EVENTS,
}
COMMITS_A_ROUND = 200

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900 * ROUNDS)]


class Faults:
    """Each fault strikes just as a fresh part of the load reaches its victim."""

    def __init__(self, workers, kafka, neo4j, events, table):
        self.workers, self.random = workers, random.Random(SEED)
        self.table, self.versions = table, iter(range(1, 1 + COMMITS_A_ROUND * ROUNDS))
        self.ports = [port := free_port(), free_port([port])]
        for port in self.ports:
            workers.add("api", env={"WAKELINE_HTTP__PORT": port})
        workers.until_ready()
        self.plan = []
        for number in range(ROUNDS):
            frozen = self.random.sample(ROLES, self.random.randint(1, 2)) if number else ROLES
            faults = [partial(self.kill_role, role) for role in INPUT_OF]
            faults += [partial(self.kill_intake), partial(self.kill_watchers)]
            faults += [partial(self.kill_server, kafka), partial(self.kill_server, neo4j), partial(self.freeze, frozen)]
            self.plan += self.random.sample(faults, len(faults))
        self.events, self.part = events, len(events) // (len(self.plan) + 2 * ROUNDS + 2)

    def run(self):
        self.start_on_history()
        for fault in self.plan:
            print(fault.func.__name__, *(getattr(victim, "log", victim) for victim in fault.args), flush=True)
            fault()
            self.workers.until_ready()
        self.send(len(self.events))

    def send(self, count):
        publisher = Publisher(self.workers.kafka)
        for line in self.events[:count]:
            publisher.add(line)
        publisher.flush()
        del self.events[:count]

    def load(self, role):
        ends = partial(self.workers.admin.ends, [INPUT_OF[role]])
        before = ends()
        self.send(self.part)
        wait_until(lambda: ends() != before, f"input for {role}", 240)

    def start_on_history(self):
        """The stream workers first start on topics that hold events, and one is killed before it has committed."""
        self.send(self.part)
        first, _ = self.workers.add("stream", "stream")
        wait_until(lambda: self.workers.admin.active_groups(topics.STREAM_GROUP), "a stream worker to join", 240)
        self.workers.signal(signal.SIGKILL, first)
        self.workers.until_ready()

    def kill_role(self, role):
        self.load(role)
        victims = self.workers.of(role)  # of a sink's workers only one is at work, so all must go
        self.workers.signal(signal.SIGKILL, *([self.random.choice(victims)] if role == "stream" else victims))

    def kill_intake(self):
        """The client sends again, to either server, what was not acknowledged."""

        def post(event):
            url = f"http://127.0.0.1:{self.random.choice(self.ports)}/api/v1/lineage"
            try:
                with urlopen(Request(url, event, {"Content-Type": "application/json"}), timeout=60):
                    return True
            except (OSError, HTTPException):
                return False

        before, part = self.workers.admin.ends([topics.EVENTS]), self.events[: self.part]
        del self.events[: self.part]
        with ThreadPoolExecutor(1) as client:
            sending = client.map(lambda event: wait_until(partial(post, event), "the intake", 240), part)
            wait_until(lambda: self.workers.admin.ends([topics.EVENTS]) != before, "input over HTTP", 240)
            self.workers.signal(signal.SIGKILL, *self.workers.of("api"))
            list(sending)

    def kill_watchers(self):
        before = self.workers.admin.ends([topics.COMMITS])
        commit(self.table, islice(self.versions, COMMITS_A_ROUND // 2))
        wait_until(lambda: self.workers.admin.ends([topics.COMMITS]) != before, "commits", 240)
        self.workers.signal(signal.SIGKILL, *self.workers.of("delta-watch"))
        commit(self.table, islice(self.versions, COMMITS_A_ROUND // 2))

    def kill_server(self, server):
        self.load("graph-sink")
        server.stop(patience=0)
        server.restart()

    def freeze(self, roles):
        """New workers take over from frozen ones, which wake in the middle of what they did. Then some leave."""
        self.load(self.random.choice(roles))
        frozen = self.workers.of(*roles)
        self.workers.signal(signal.SIGSTOP, *frozen)
        self.workers.add(*roles)
        self.send(self.part)
        barrier.drain(self.workers.admin, barrier.PIPELINE, 300)
        self.workers.signal(signal.SIGCONT, *frozen)
        self.load("stream")
        self.workers.remove(*(self.random.choice(self.workers.of(role)) for role in roles))


def commit(table, versions):
    for version in versions:
        logs.write(table, version, logs.info(timestamp=1_700_000_000_000 + version))


def told(alerts):
    return sorted(
        (
            alert["dataset"]["name"],
            [(change["kind"], change["column"]) for change in alert["changes"]],
            sorted([column["name"], column["column"]] for column in alert["impact"]["columns"]),
        )
        for alert in alerts
        if alert["changes"]
    )


def with_failures(lines, count=60):
    """Spread among the events the failures of jobs that never recover, so that each is one incident."""
    mixed = list(lines)
    for number in range(count):
        failed = event("FAIL", str(number), f"broken{number}", number, (), f"unwritten{number}")
        mixed.insert(number * len(lines) // count, json.dumps(failed).encode())
    return mixed


def identity(sent):
    return sent["run"]["runId"], sent["eventType"], sent["eventTime"]


def failures(incidents):
    return sorted((i["id"], i["title"], len(i["alerts"])) for i in incidents if i["title"].endswith(" failed"))


def test_faults_change_neither_the_graph_nor_the_alerts(servers, tmp_path):
    kafka, neo4j = servers
    events, truth = tmp_path / "events.jsonl", tmp_path / "truth.json"
    size = f"--dags 20 --tasks 5 --rounds {12 * ROUNDS} --changes 50 --seed {SEED} --start 2026-01-01T00:00:00+00:00"
    subprocess.run(
        [sys.executable, ROOT / "benchmarks/workload.py", events, "--truth", truth, *size.split()], check=True
    )
    changes = json.loads(truth.read_text())["changes"]
    planted = sorted((c["dataset"], [(c["kind"], c["column"])], c["downstream_columns"]) for c in changes)

    table, lines = tmp_path / "table", with_failures(events.read_bytes().splitlines())
    events.write_bytes(b"\n".join(lines))
    logs.create(table, 1)

    with Receiver() as receiver:
        target = {"name": "other", "transport": {"type": "http", "url": receiver.url, "endpoint": "forwarded"}}
        route = {"name": "incidents", "kind": "webhook", "url": receiver.url + "/incidents", "send": "incidents"}
        env = {
            "WAKELINE_ALERTS__WEBHOOK_URL": receiver.url + "/hook",
            "WAKELINE_ALERTS__ROUTES": json.dumps([route]),
            "WAKELINE_FORWARD__TARGETS": json.dumps([target]),
            "WAKELINE_DELTA__WATCH": json.dumps([str(table)]),
            "WAKELINE_DELTA__POLL_SECONDS": 0.5,
        }
        roles = [role for role in (*INPUT_OF, "delta-watch") if role != "stream"] * 2
        with running_workers(tmp_path / "storm", kafka.bootstrap_servers, neo4j.settings, roles, env) as storm:
            Faults(storm, kafka, neo4j, list(lines), table).run()
            newest = "MATCH (c:Commit) RETURN max(c.version) AS version"
            wait_until(lambda: storm.query(newest) == [{"version": COMMITS_A_ROUND * ROUNDS}], "the last commit", 240)
            storm.run("wait", "--timeout", 280)
            forwarded = barrier.Stage("forward", f"{topics.FORWARD_GROUP}.other", (topics.EVENTS,))
            barrier.drain(storm.admin, [forwarded], 240)
            disturbed, alerts, status = storm.run("export").stdout, storm.json("alerts"), storm.json("status")
            incidents = storm.json("incidents")

    with running_workers(tmp_path / "calm", kafka.bootstrap_servers, neo4j.settings) as calm:
        calm.run("delta", "scan", table)
        calm.send(events)
        undisturbed, calm_alerts, calm_incidents = (
            calm.run("export").stdout,
            calm.json("alerts"),
            calm.json("incidents"),
        )

    assert disturbed.splitlines() == undisturbed.splitlines()
    assert status["dead_letters"] == 0
    assert {alert["id"] for alert in receiver.taken("/hook")} == {alert["id"] for alert in alerts}
    assert set(map(identity, receiver.taken("/forwarded"))) == {identity(json.loads(line)) for line in lines}
    assert told(calm_alerts) == planted
    assert told(alerts) == planted
    assert sorted(alert for incident in incidents for alert in incident["alerts"]) == sorted(a["id"] for a in alerts)
    assert failures(incidents) == failures(calm_incidents) == sorted(set(failures(receiver.taken("/incidents"))))
    assert len(failures(incidents)) == 60
