"""What a large company's jobs cost, beside a tenth as many: their first load, later runs, memory and `check`.

    python -m benchmarks.estate [--jobs 12000]

`large_company.py` makes the events. The servers have the settings of `wakeline up`.
"""

import argparse
import json
import random
import statistics
import time
from contextlib import closing

import httpx

from benchmarks import large_company
from benchmarks.rig import cpu_of, rig
from benchmarks.throughput import peak_megabytes
from tests.app.api.serving import running_api
from tests.pipeline import wipe
from tests.support import kafka_environ, neo4j_environ
from wakeline.queries.graph import Graph
from wakeline.queries.store.database import Database

DAYS = ("first load", "second run", "repeated run", "run after a restart")
CHECKS = 150


def load(bench, company):
    """Gives the CPU seconds that a job takes on each day, and the peak memory of the largest role."""
    wipe(bench.neo4j)
    bench.new_topics()
    jobs, costs, largest = len(company) * large_company.JOBS_PER_DEPARTMENT, [], 0
    for days in (range(3), range(3, 4)):
        with bench.roles() as roles:
            for day in days:
                events = large_company.a_day(company, day, len(DAYS))
                bench.load((json.dumps(event).encode() for event in events), frozen=[roles["stream"]])
                start, before = time.monotonic(), cpu_of(bench.servers | roles)
                bench.drain()
                cpu = cpu_of(bench.servers | roles, before)
                costs.append(sum(cpu.values()) / jobs)
                each = ", ".join(f"{name} {seconds / jobs * 1000:.1f}" for name, seconds in cpu.items())
                print(f"{jobs:,} jobs, {DAYS[day]}: {time.monotonic() - start:.0f} s", end="; ")
                print(f"CPU ms a job: {each}; in all {costs[-1] * 1000:.1f}", flush=True)
            peaks = {name: peak_megabytes(process) for name, process in roles.items()}
            print(f"  peak MB: {peaks}", flush=True)
            largest = max(largest, *peaks.values())
    with closing(Database(bench.neo4j)) as database:
        needing = "MATCH (j:Job) WHERE (j)-[:NEEDS {current: true}]->() AND j.sql_problems = [] RETURN count(j) AS n"
        assert Graph(database).query(needing).rows == [{"n": jobs + len(company)}]
        assert not Graph(database).alerts()
    return costs, largest


def check_times(bench, company):
    """Drops a column that some job needs. The first third warms Neo4j up, and doesn't count."""
    rng, times = random.Random(1), []
    with running_api(bench.folder, kafka_environ(bench.kafka) | neo4j_environ(bench.neo4j)) as url:
        for _ in range(CHECKS):
            reader = rng.choice(rng.choice(company)[large_company.SOURCES :])
            source, column = rng.choice(list(reader.sources().values()))
            request = {"name": reader.inputs[source].name, "drop": [column]}
            with httpx.Client(base_url=url, timeout=120) as client:
                start = time.perf_counter()
                answer = client.post("/wakeline/v1/check", json=request)
                times.append((time.perf_counter() - start) * 1000)
            assert "fails" in [job["effect"] for job in answer.raise_for_status().json()["impact"]["jobs"]]
    return times[CHECKS // 3 :]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--jobs", type=int, default=12_000)
    jobs = parser.parse_args().jobs
    with rig(fsync=True) as bench:
        load(bench, large_company.departments(min(jobs // 10, 600)))  # warms the servers
        small, _ = load(bench, large_company.departments(jobs // 10))
        large, memory = load(bench, company := large_company.departments(jobs))
        for day, few, many in zip(DAYS, small, large, strict=True):
            print(f"{day}: {many / few:.2f} times the CPU a job among {jobs:,} as among {jobs // 10:,}")
        print(f"the largest role peaks at {memory} MB", flush=True)
        times = check_times(bench, company)
        slowest = statistics.quantiles(times, n=20, method="inclusive")[-1]
        print(f"check --drop: median {statistics.median(times):.0f} ms, 95th percentile {slowest:.0f} ms")


if __name__ == "__main__":
    main()
