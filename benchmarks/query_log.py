"""What reading PostgreSQL's query log costs: at first, when nothing is new, and in the graph as calls grow.

python -m benchmarks.query_log [--shapes 5000] [--calls 1000000] [--seconds 90]
"""

import argparse
import random
import subprocess
import time
from contextlib import ExitStack, closing

import psutil

from benchmarks.rig import cpu_of, rig
from tests.databases import Postgres
from tests.support import CLI, cli_environ, kafka_environ, neo4j_environ, wait_until
from wakeline.queries.graph import Graph
from wakeline.queries.store.database import Database

TABLES, COLUMNS, ROLES = 200, 20, 5


def shapes_of(count):
    """Distinct queries, a third of them joins."""
    choose, found = random.Random(1), set()
    while len(found) < count:
        one, other = choose.sample(range(TABLES), 2)
        a, b, c, d = (f"c{number}" for number in choose.sample(range(COLUMNS), 4))
        joined = f"SELECT x.{a}, sum(y.{b}) FROM t{one} x JOIN t{other} y USING ({c}) WHERE x.{d} > 5 GROUP BY 1"
        found.add(choose.choice([joined, *[f"SELECT {a}, {b} FROM t{one} WHERE {c} = 7 ORDER BY {d} LIMIT 10"] * 2]))
    return sorted(found)


def fill(server):
    server.run("CREATE DATABASE shop", None)
    columns = ", ".join(f"c{number} int" for number in range(COLUMNS))
    script = ["CREATE EXTENSION pg_stat_statements", "GRANT pg_read_all_stats TO watcher"]
    script += [f"CREATE TABLE t{number} ({columns})" for number in range(TABLES)]
    script += [f"CREATE ROLE app{number} IN ROLE pg_read_all_data" for number in range(ROLES)]
    server.run("; ".join(script), "shop")


def call(server, shapes, calls):
    """Make so many calls, going round the shapes. Each shape is one role's."""
    with closing(server.connect("shop")) as connection:
        for role in range(ROLES):
            own = shapes[role::ROLES]
            connection.execute(f"SET ROLE app{role}")
            for start in range(0, calls // ROLES, 500):
                connection.execute(
                    ";".join(own[at % len(own)] for at in range(start, min(start + 500, calls // ROLES)))
                )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--shapes", type=int, default=5000)
    parser.add_argument("--calls", type=int, default=1_000_000)
    parser.add_argument(
        "--seconds", type=float, default=90, help="of the measurement of cost; a reading is due every 30"
    )
    options = parser.parse_args()
    with ExitStack() as stack:
        server = stack.enter_context(Postgres(f"pg_stat_statements.max={2 * options.shapes + 100}"))
        servers = stack.enter_context(rig())
        stack.enter_context(servers.roles())
        graph = stack.enter_context(Graph(Database(servers.neo4j)))
        environ = kafka_environ(servers.kafka) | neo4j_environ(servers.neo4j) | {"WAKELINE_HOME": servers.folder}
        shapes = shapes_of(options.shapes)
        fill(server)

        def timed(work):
            started = time.monotonic()
            work()
            return time.monotonic() - started

        def scan(calls):
            call(server, shapes, calls)
            command = [*CLI, "catalog", "scan", server.url("shop")]
            reading = timed(lambda: subprocess.run(command, env=cli_environ(environ), check=True, capture_output=True))
            return reading, timed(servers.drain)

        def size():
            """Every scan declares each table again, whatever the log holds, so those nodes are left out."""
            [row] = graph.query(
                "MATCH (n:!Declaration) RETURN count(n) AS nodes, sum(COUNT { (n)-->() }) AS edges"
            ).rows
            return row["nodes"], row["edges"]

        first, _ = scan(len(shapes))
        reading, loading = scan(len(shapes))
        [found] = graph.query(
            "MATCH (j:Job {type: 'CLIENT'})-[n:NEEDS]->() RETURN count(DISTINCT j) AS jobs, count(n) AS needs"
        ).rows
        assert found["jobs"] == ROLES, found
        print(
            f"{len(shapes):,} shapes: a scan that parses them takes {reading:.1f} s, and one that doesn't {first:.1f} s"
        )
        print(f"{loading:.1f} s later the graph has {found['jobs']} clients with {found['needs']:,} needs")
        checks = [timed(lambda n=n: graph.check(f"shop.public.t{n}", drop=["c1"])) for n in range(5)]
        print(f"check: median {sorted(checks)[2]:.2f} s; unused: {timed(graph.unused):.1f} s")
        for calls in (10, options.calls):
            before = size()
            scan(calls)
            nodes, edges = (new - old for new, old in zip(size(), before, strict=True))
            print(f"{calls:,} more calls add {nodes} nodes and {edges} edges")

        log = servers.folder / "watcher.log"
        with log.open("w") as out:
            watcher = psutil.Popen([*CLI, "catalog", "watch", server.url("shop")], env=cli_environ(environ), stderr=out)
        stack.callback(watcher.wait)
        stack.callback(watcher.terminate)
        wait_until(lambda: "Watching" in log.read_text(), "the watcher's first reading")
        time.sleep(5)
        processes = {"watcher": watcher, "database": psutil.Process(server.process.pid)}
        for label, calls in (("no calls", 0), ("every shape called again between readings", len(shapes))):
            used = dict.fromkeys(processes, 0)
            for _ in range(rounds := max(1, round(options.seconds / 30))):
                call(server, shapes, calls)
                time.sleep(0.5)  # for the caller's backend to end
                before = cpu_of(processes)
                time.sleep(30)
                used = {
                    name: used[name] + 100 * spent / 30 / rounds for name, spent in cpu_of(processes, before).items()
                }
            shares = ", ".join(f"{name} {share:.2f}" for name, share in used.items())
            print(f"watching, with {label}: {sum(used.values()):.2f}% of a core ({shares})")


if __name__ == "__main__":
    main()
