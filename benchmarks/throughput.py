"""Events a second from a loaded topic to a queryable store, with SQL lineage, drift, monitors and incidents on.

    python -m benchmarks.throughput [--runs 3] [--peer python3.12] [--baseline PYTHON] [--tenfold events|datasets]
                                    [--dags 200] [--rounds 10]

Each side takes `--rounds` rounds into an empty store, then as many again of the jobs that it now knows. wakeline takes
the plain, the harder and the dbt workload, and the others the plain one. Ratios are of the medians of `--runs` runs.
"""

import argparse
import sys
import time
from contextlib import closing
from itertools import islice
from statistics import median

import psutil

from benchmarks import rentgen
from benchmarks.rig import cpu_of, rig, workload
from tests.pipeline import wipe
from wakeline.queries.graph import Graph
from wakeline.queries.store.database import Database

PHASES = ("from empty", "jobs known")
CHANGES = 100


def halves(file, count):
    with file.open("rb") as lines:
        yield from zip(PHASES, (islice(lines, count), lines), strict=True)


def peak_megabytes(process):
    try:
        with open(f"/proc/{process.pid}/status") as status:
            return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) // 1024
    except OSError:
        return process.memory_info().rss >> 20


def measure(bench, file, truth, python=sys.executable):
    """Each phase's seconds and CPU, from a new installation on the same servers."""
    wipe(bench.neo4j)
    bench.new_topics()
    with bench.roles(python) as roles:
        processes = bench.servers | roles
        for phase, lines in halves(file, truth["events"] // 2):
            bench.load(lines, frozen=[roles["stream"]])
            start, cpu = time.monotonic(), cpu_of(processes)
            bench.drain()
            seconds = time.monotonic() - start
            used = cpu_of(processes, cpu)
            yield phase, seconds, used, {name: peak_megabytes(process) for name, process in roles.items()}
    check(bench, truth)


def report(side, truth, phase, seconds, cpu, memory=None):
    """Print one phase's figures. Returns the events a second, and the CPU seconds of one event."""
    count = truth["events"] // 2
    each = ", ".join(f"{name} {used / count * 1e6:.0f}" for name, used in cpu.items())
    print(f"{side}, {phase}: {count / seconds:,.0f} events/s ({count:,} events, {truth['datasets']:,} datasets)")
    print(f"  CPU µs/event: {each}; in all {sum(cpu.values()) / count * 1e6:.0f}", flush=True)
    if memory:
        print("  peak MB: " + ", ".join(f"{name} {size}" for name, size in memory.items()), flush=True)
    return count / seconds, sum(cpu.values()) / count


def check(bench, truth):
    with closing(Database(bench.neo4j)) as database:
        graph = Graph(database)
        flows = "MATCH (a:Dataset)-[e:FEEDS {current: true}]->(b), (j:Job {id: e.job})"
        flows += " RETURN [a.name, j.name, b.name] AS flow"
        assert sorted(row["flow"] for row in graph.query(flows, limit=10**7).rows) == sorted(truth["flows"])
        assert graph.query("MATCH (r:Run {state: 'COMPLETE'}) RETURN count(r) AS n").rows == [{"n": truth["runs"]}]
        alerts = graph.alerts()
        assert sum(alert.kind == "failure" for alert in alerts) == truth["failures"]
        reported = [
            (a.dataset.name, c.column, [[x.name, x.column] for x in a.impact.columns])
            for a in alerts
            for c in a.changes
        ]
        assert sorted(reported) == sorted(
            (c["dataset"], c["column"], c["downstream_columns"]) for c in truth["changes"]
        )


def figures(side, bench, file, truth, python=sys.executable):
    return [report(side, truth, *phase) for phase in measure(bench, file, truth, python)]


def peer_figures(bench, python, file, truth):
    with rentgen.peer(python, bench.bootstrap_servers) as peer, peer.consumers() as processes:
        processes["kafka"] = bench.servers["kafka"]
        warm_up, warm = workload(bench.folder, "warm", dags=20)
        with warm_up.open("rb") as lines:
            peer.measure(processes, lines, warm["runs"])
        found = [
            report("Data.Rentgen", truth, phase, *peer.measure(processes, lines, truth["runs"] // 2))
            for phase, lines in halves(file, truth["events"] // 2)
        ]
        assert peer.count("dataset") == warm["datasets"] + truth["datasets"]
        pairs = "(select distinct source_dataset_id, target_dataset_id from column_lineage) as pairs"
        assert 0.9 < peer.count(pairs) / len(warm["flows"] + truth["flows"]) <= 1  # a source may give no column
    return found


def compare(name, runs, other, other_runs):
    """Print the ratios of two sides' medians. Each run has the figures of each phase."""
    for number, phase in enumerate(PHASES):
        (rate, cpu), (other_rate, other_cpu) = (
            map(median, zip(*(run[number] for run in side), strict=True)) for side in (runs, other_runs)
        )
        print(f"{name} against {other}, {phase}: {rate:,.0f} and {other_rate:,.0f} events/s")
        print(f"  {name} is {rate / other_rate:.2f} times as fast", flush=True)
        print(f"  and takes {cpu / other_cpu:.2f} times the CPU an event", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--runs", type=int, default=1)
    parser.add_argument("--baseline", metavar="PYTHON", help="also run the wakeline that this Python imports, in turns")
    parser.add_argument("--peer", metavar="PYTHON", help="also run Data.Rentgen, on this Python (3.12 or later)")
    parser.add_argument("--tenfold", choices=("events", "datasets"), help="also run ten times as many of these")
    parser.add_argument("--dags", type=int, default=200)
    parser.add_argument("--rounds", type=int, default=10)
    options = parser.parse_args()

    def made(name, dags=options.dags, rounds=options.rounds, hard=0, dbt=0):
        changes = 0 if dbt else min(CHANGES, options.dags)
        return workload(bench.folder, name, dags=dags, rounds=2 * rounds, changes=changes, hard=hard, dbt=dbt)

    with rig() as bench:
        print(f"{psutil.cpu_count()} cores", flush=True)
        for hard in (1, 0):  # until then, Neo4j's compiler takes more CPU than its queries do
            list(measure(bench, *made("warm", rounds=5, hard=hard)))
        plain = made("bench")
        sides = {"wakeline": plain, "the harder workload": made("hard", hard=1), "dbt": made("dbt", dbt=1)}
        if options.baseline:
            sides["the baseline"] = *plain, options.baseline
        if options.tenfold:
            size = {"dags": 10 * options.dags} if options.tenfold == "datasets" else {"rounds": 10 * options.rounds}
            sides[f"tenfold {options.tenfold}"] = made("large", **size)
        runs = {side: [] for side in sides}
        for turn in range(options.runs):
            for side in reversed(sides) if turn % 2 else sides:
                runs[side].append(figures(side, bench, *sides[side]))
        ours = runs.pop("wakeline")
        for side, theirs in runs.items():
            compare(side, theirs, "the plain run", ours)
        if options.peer:
            bench.servers["neo4j"].terminate()  # which leaves the peer the whole machine
            bench.servers["neo4j"].wait()
            theirs = [peer_figures(bench, options.peer, *plain) for _ in range(options.runs)]
            compare("wakeline", ours, "Data.Rentgen", theirs)


if __name__ == "__main__":
    main()
