"""What one event costs a task, with the stock Kafka transport and with wakeline's, and what each loses in an outage.

Airflow's provider forks for each event, builds the transport anew in the child, and kills the child after ten seconds.
This does the same, with a captured event and a real broker, taking turns between the transports.
`wakeline` is as in Airflow, where the plugin has imported the transport before the fork. `wakeline-cold` has no
plugin, so each child imports it.

    python -m benchmarks.transport [--events 500] [--folder DIR]
"""

from __future__ import annotations

import argparse
import json
import multiprocessing
import os
import select
import signal
import statistics
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

from openlineage.client.event_v2 import InputDataset, Job, OutputDataset, Run, RunEvent, RunState
from openlineage.client.facet_v2 import parent_run
from openlineage.client.transport import get_default_factory

OURS = "wakeline.producers.KafkaTransport"
KINDS = {"stock": "kafka", "wakeline": OURS, "wakeline-cold": OURS}
CAPTURE = Path(__file__).parent.parent / "tests/data/shop/airflow3.jsonl"
PROVIDER_TIMEOUT = 10
OUTAGE_EVENTS = 2

Settings = dict[str, dict[str, Any]]


@cache
def typical_event() -> tuple[RunEvent, int]:
    """The captured task event of median size."""
    lines = sorted((line for line in CAPTURE.read_bytes().splitlines() if b'"jobType": "TASK"' in line), key=len)
    line = lines[len(lines) // 2]
    raw = json.loads(line)
    parent = raw["run"]["facets"]["parent"]  # the stock transport takes its key from this, and needs the real class
    raw["run"]["facets"]["parent"] = parent_run.ParentRunFacet(
        parent_run.Run(parent["run"]["runId"]), parent_run.Job(parent["job"]["namespace"], parent["job"]["name"])
    )
    event = RunEvent(
        eventType=RunState(raw["eventType"]),
        eventTime=raw["eventTime"],
        producer=raw["producer"],
        run=Run(**raw["run"]),
        job=Job(**raw["job"]),
        inputs=[InputDataset(**dataset) for dataset in raw["inputs"]],
        outputs=[OutputDataset(**dataset) for dataset in raw["outputs"]],
    )
    return event, len(line)


def emit_in_fork(settings: dict[str, Any], event: RunEvent) -> float:
    """Milliseconds in the child: imports, construction and `emit`."""
    reader, writer = os.pipe()
    child = os.fork()
    if child == 0:
        try:
            os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
            started = time.perf_counter()
            get_default_factory().create(settings).emit(event)
            os.write(writer, repr(time.perf_counter() - started).encode())
        finally:
            os._exit(0)
    os.close(writer)
    with open(reader, "rb", buffering=0) as pipe:
        finished = select.select([pipe], [], [], PROVIDER_TIMEOUT)[0]
        seconds = float(pipe.read(64)) if finished else PROVIDER_TIMEOUT
    os.kill(child, signal.SIGKILL)
    os.waitpid(child, 0)
    return seconds * 1000


def _be_a_task(preload: bool) -> None:
    """Like a task's process, this has the OpenLineage client loaded. wakeline's plugin loads its transport too."""
    if preload:
        import_module("wakeline.producers.transport")
    assert "confluent_kafka" not in sys.modules
    assert ("wakeline" in sys.modules) == preload


def _emit_typical(settings: dict[str, Any]) -> float:
    return emit_in_fork(settings, typical_event()[0])


def measure(settings: Settings, count: int) -> dict[str, list[float]]:
    """Each transport forks from a fresh interpreter of its own, and they take turns."""
    times: dict[str, list[float]] = {name: [] for name in settings}
    with ExitStack() as stack:
        spawn = multiprocessing.get_context("spawn")
        tasks = {
            name: stack.enter_context(ProcessPoolExecutor(1, spawn, _be_a_task, (name == "wakeline",)))
            for name in settings
        }
        for _ in range(count):
            for name, task in tasks.items():
                times[name].append(task.submit(_emit_typical, settings[name]).result())
    return times


def main() -> None:
    from tests.producers.spooling import Topic, drained, kill_relays
    from tests.servers import LocalKafka

    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--events", type=int, default=500, help="for each transport")
    parser.add_argument("--folder", help="on the disk to measure; the default may be in memory, where fsync is free")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory(dir=options.folder) as folder, LocalKafka(Path(folder)) as broker:
        spool, servers = Path(folder, "spool"), broker.bootstrap_servers
        topics = {name: Topic(servers, name).create() for name in KINDS}
        settings = {
            name: {"type": kind, "topic": name, "config": {"bootstrap.servers": servers}, "spool": str(spool)}
            for name, kind in KINDS.items()
        }
        # Both get compiled bytecode, as pip would have left it.
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        os.environ["PYTHONPYCACHEPREFIX"] = f"{folder}/bytecode"
        try:
            measure(settings, 20)  # warms the broker and writes the bytecode
            kill_relays(spool)  # so that starting a relay is among the times
            healthy = measure(settings, options.events)
            drained(spool)
            before = {name: len(topic.messages()) for name, topic in topics.items()}
            assert min(before.values()) >= 20 + options.events, f"events were lost with the broker up: {before}"
            broker.stop()
            outage = measure(settings, OUTAGE_EVENTS)
            broker.restart()
            drained(spool)
            arrived = {name: len(topic.messages()) - before[name] for name, topic in topics.items()}
        finally:
            kill_relays(spool)

    median = {name: statistics.median(times) for name, times in healthy.items()}
    p99 = {name: statistics.quantiles(times, n=100, method="inclusive")[98] for name, times in healthy.items()}
    print(f"{options.events} events of {typical_event()[1]:,} bytes each; times in ms")
    print(f"{'':14}{'median':>8}{'p99':>8}{'median/stock':>14}{'p99/stock median':>18}{'broker down':>13}{'lost':>8}")
    for name in KINDS:
        ratios = f"{median[name] / median['stock']:14.3f}{p99[name] / median['stock']:18.3f}"
        down, lost = statistics.median(outage[name]), f"{max(0, OUTAGE_EVENTS - arrived[name])} of {OUTAGE_EVENTS}"
        print(f"{name:14}{median[name]:8.2f}{p99[name]:8.2f}{ratios}{down:13.2f}{lost:>8}")


if __name__ == "__main__":
    main()
