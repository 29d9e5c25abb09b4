"""Events a second from a loaded topic to a queryable store, with drift and column lineage on.

    python -m benchmarks.throughput [--peer python3.12] [--dags 200] [--rounds 10]

Each side takes `--rounds` rounds into an empty store, then as many again of the jobs that it now knows.
"""

import argparse
import time
from contextlib import closing
from itertools import islice

import psutil

from benchmarks import rentgen
from benchmarks.rig import cpu_of, rig, workload
from tests.pipeline import wipe
from wakeline.queries.database import Database
from wakeline.queries.graph import Graph

PHASES = ("from empty", "jobs known")


def halves(file, count):
    with file.open("rb") as lines:
        for _ in PHASES:
            yield islice(lines, count)


def peak_megabytes(process):
    try:
        with open(f"/proc/{process.pid}/status") as status:
            return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) // 1024
    except OSError:
        return process.memory_info().rss >> 20


def measure(bench, lines):
    bench.load(lines)
    with bench.roles() as roles:
        processes = bench.servers | roles
        start, cpu = time.monotonic(), cpu_of(processes)
        bench.drain()
        seconds = time.monotonic() - start
        used = {name: after - cpu[name] for name, after in cpu_of(processes).items()}
        return seconds, used, {name: peak_megabytes(process) for name, process in roles.items()}


def report(side, phase, count, seconds, cpu, memory=None):
    each = ", ".join(f"{name} {used / count * 1e6:.0f}" for name, used in cpu.items())
    print(f"{side}, {phase}: {count / seconds:,.0f} events/s\n  CPU µs/event: {each}")
    if memory:
        print("  peak MB: " + ", ".join(f"{name} {size}" for name, size in memory.items()), flush=True)
    return count / seconds


def check(bench, truth):
    with closing(Database(bench.neo4j)) as database:
        graph = Graph(database)
        flows = "MATCH (a:Dataset)-[e:FEEDS {current: true}]->(b), (j:Job {id: e.job})"
        flows += " RETURN [a.name, j.name, b.name] AS flow"
        assert sorted(row["flow"] for row in graph.query(flows, limit=10**7).rows) == sorted(truth["flows"])
        assert graph.query("MATCH (r:Run {state: 'COMPLETE'}) RETURN count(r) AS n").rows == [{"n": truth["runs"]}]
        told = [
            (a.dataset.name, c.column, [[x.name, x.column] for x in a.impact.columns])
            for a in graph.alerts()
            for c in a.changes
        ]
        assert sorted(told) == sorted((c["dataset"], c["column"], c["downstream_columns"]) for c in truth["changes"])


def stored_bytes(bench):
    """Of Neo4j's store and indexes, which a checkpoint may not yet have caught up with."""
    return sum(file.stat().st_blocks * 512 for file in (bench.folder / "neo4j/data/databases/neo4j").rglob("*"))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--peer", metavar="PYTHON", help="also run Data.Rentgen, on this Python (3.12 or later)")
    parser.add_argument("--dags", type=int, default=200)
    parser.add_argument("--rounds", type=int, default=10)
    options = parser.parse_args()
    with rig() as bench:
        warm_up, _ = workload(bench.folder, "warm", dags=min(100, options.dags), rounds=16, changes=10)
        file, truth = workload(
            bench.folder, "bench", dags=options.dags, rounds=2 * options.rounds, changes=min(100, options.dags)
        )
        count = truth["events"] // 2
        print(f"{count:,} events a phase, {truth['datasets']:,} datasets, {psutil.cpu_count()} cores", flush=True)
        with warm_up.open("rb") as lines:
            measure(bench, lines)
        wipe(bench.neo4j)
        bench.new_topics()
        ours = [
            report("wakeline", phase, count, *measure(bench, half))
            for phase, half in zip(PHASES, halves(file, count), strict=False)
        ]
        check(bench, truth)
        bench.servers["neo4j"].terminate()  # which checkpoints, and leaves the peer the whole machine
        bench.servers["neo4j"].wait()
        print(f"Neo4j's files: {stored_bytes(bench) / truth['runs']:,.0f} bytes a run", flush=True)
        if options.peer:
            with rentgen.peer(options.peer, bench.bootstrap_servers) as peer:
                with warm_up.open("rb") as lines:
                    peer.measure(islice(lines, 2200), bench.servers["kafka"])
                datasets = peer.count("dataset")
                for phase, half, rate in zip(PHASES, halves(file, count), ours, strict=False):
                    theirs = report("Data.Rentgen", phase, count, *peer.measure(half, bench.servers["kafka"]))
                    print(f"  wakeline is {rate / theirs:.1f} times as fast", flush=True)
                assert peer.count("dataset") - datasets == truth["datasets"]


if __name__ == "__main__":
    main()
