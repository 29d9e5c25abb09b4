"""What an idle catalogue watcher costs, the database's share included, and how soon an ALTER reaches a webhook.

python -m benchmarks.catalog [--tables 10000] [--seconds 10] [--alters 3] [--database postgres|mariadb]
"""

import argparse
import json
import random
import statistics
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import psutil

from benchmarks.rig import cpu_of, rig
from tests.databases import MariaDb, Postgres
from tests.events import done, table
from tests.receiver import Receiver
from tests.support import CLI, cli_environ, kafka_environ, wait_until
from wakeline.producers.catalog.address import parse_address
from wakeline.producers.catalog.scanner import CatalogScanner
from wakeline.producers.catalog.settings import CatalogSettings
from wakeline.producers.catalog.tables import CatalogSnapshot

COLUMNS = ", ".join(f"c{number} int" for number in range(20))
SERVERS = {"postgres": Postgres, "mariadb": MariaDb}


def fill(server, tables):
    server.run("CREATE DATABASE shop", None)
    if server.platform == "mysql":
        server.run("GRANT REFERENCES ON shop.* TO watcher@'127.0.0.1'", None)
    for start in range(0, tables, 500):
        names = range(start, min(start + 500, tables))
        server.run("; ".join(f"CREATE TABLE t{number} ({COLUMNS})" for number in names), "shop")
    if server.platform == "postgres":
        server.run("VACUUM ANALYZE pg_attribute, pg_class", "shop")  # or autovacuum would, during the measurement


class Discarded:
    """Takes the first scan, since loading it into the graph is not what is measured."""

    def add(self, _payload):
        pass

    def flush(self):
        pass


def skip_first_scan(server, folder):
    scanner = CatalogScanner(parse_address(server.url("shop")), None, CatalogSettings(), folder / "catalog")
    with closing(scanner.connect()) as reader:
        started = time.monotonic()
        first = scanner.read(reader)
        print(f"a full reading: {time.monotonic() - started:.2f} s")
    # The table that is altered is left out, so that the watcher publishes it.
    others = {name: found for name, found in first.tables.items() if name[-1] != "t0"}
    scanner.publish(CatalogSnapshot(first.read_at, others), Discarded())


def keep_writing(server, stop):
    """Other work on the database, which denies PostgreSQL's watcher its cheapest check."""
    with closing(server.connect("shop")) as connection, connection.cursor() as cursor:
        while not stop.wait(0.5):
            cursor.execute("INSERT INTO t0 (c0) VALUES (1)")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--tables", type=int, default=10_000)
    parser.add_argument("--seconds", type=float, default=10, help="of each measurement of cost")
    parser.add_argument("--alters", type=int, choices=range(1, 19), default=3, metavar="N")
    parser.add_argument("--database", choices=SERVERS, default="postgres")
    options = parser.parse_args()
    with ExitStack() as stack:
        server = stack.enter_context(SERVERS[options.database]())
        filled = stack.enter_context(ThreadPoolExecutor()).submit(fill, server, options.tables)
        servers, receiver = stack.enter_context(rig()), stack.enter_context(Receiver())
        stack.enter_context(servers.roles(WAKELINE_ALERTS__WEBHOOK_URL=f"{receiver.url}/hook"))
        name = "shop.public.t0" if server.platform == "postgres" else "shop.t0"
        query = {"sql": {"query": f"SELECT {COLUMNS.replace(' int', '')} FROM t0"}}
        servers.load([json.dumps(done("report", 0, [table(name, COLUMNS, server.namespace)], facets=query))])
        filled.result()
        skip_first_scan(server, servers.folder)
        environ = kafka_environ(servers.kafka) | {"WAKELINE_HOME": servers.folder}
        log = servers.folder / "watcher.log"
        with log.open("w") as out:
            watcher = psutil.Popen([*CLI, "catalog", "watch", server.url("shop")], env=cli_environ(environ), stderr=out)
        stack.callback(watcher.wait)
        stack.callback(watcher.terminate)
        wait_until(lambda: "Watching" in log.read_text(), "the watcher's first reading")
        servers.drain()

        def seconds_to_alert(number):
            time.sleep(random.random())  # so as not to keep step with the polls
            server.run(f"ALTER TABLE t0 DROP COLUMN c{number + 1}", "shop")
            altered = time.time()
            wait_until(lambda: len(receiver.requests) > number, "the alert")
            assert receiver.taken("/hook")[number]["impact"]["jobs"][0]["effect"] == "fails"
            return receiver.requests[number].at - altered

        first, *delays = map(seconds_to_alert, range(options.alters + 1))
        print(f"ALTER to webhook: median {statistics.median(delays):.1f} s, worst {max(delays):.1f} s", end="")
        print(f"; the first, while Neo4j plans its queries, {first:.1f} s")

        def print_cost(label):
            processes = {"watcher": watcher, "database": psutil.Process(server.process.pid)}
            before = cpu_of(processes)
            time.sleep(options.seconds)
            used = {name: 100 * seconds / options.seconds for name, seconds in cpu_of(processes, before).items()}
            shares = ", ".join(f"{name} {share:.2f}" for name, share in used.items())
            print(f"{options.tables:,} tables, {label}: {sum(used.values()):.2f}% of a core ({shares})")

        print_cost("idle")
        stack.callback((stop := threading.Event()).set)
        threading.Thread(target=keep_writing, args=(server, stop), daemon=True).start()
        print_cost("with two inserts a second")


if __name__ == "__main__":
    main()
