"""`catalog scan` and the watcher, with real databases and the whole pipeline."""

import subprocess

import psutil
import pytest

from tests.databases import PASSWORD
from tests.events import done, table
from tests.pipeline import running_pipeline
from tests.receiver import Receiver
from tests.support import CLI, cli_environ, wait_until

pytestmark = pytest.mark.slow


def test_an_alter_reaches_a_webhook_with_its_impact(
    postgres_server, mariadb_server, database, kafka_server, neo4j_server, tmp_path
):
    tables = {postgres_server: f"{database}.public.orders", mariadb_server: f"{database}.orders"}
    for server in tables:
        server.run(f"CREATE DATABASE {database}", None)
        server.run("CREATE TABLE orders (id int, note text, total int)", database)
    mariadb_server.run(f"GRANT REFERENCES ON {database}.* TO watcher@'127.0.0.1'", None)
    urls = [server.url(database) for server in tables]
    with Receiver() as receiver:
        settings = f'alerts.webhook_url = "{receiver.url}/hook"\ncatalog.urls = {urls}'
        with running_pipeline(tmp_path, kafka_server, neo4j_server, settings=settings) as pipeline:
            log = tmp_path / "logs/catalog-watch.log"
            wait_until(lambda: log.read_text().count("Watching 1 ") == 2, "the first readings")
            sql = {"sql": {"query": "SELECT note, total FROM orders"}}
            pipeline.send(
                *(done(s.platform, 0, [table(name, None, s.namespace)], facets=sql) for s, name in tables.items())
            )

            def alerts(count):
                wait_until(lambda: len(receiver.taken("/hook")) >= count, f"{count} alerts")
                return sorted(
                    (alert["summary"], alert["severity"], job["name"], job["effect"])
                    for alert in receiver.taken("/hook")
                    for job in alert["impact"]["jobs"]
                )

            for server in tables:
                server.run("ALTER TABLE orders DROP COLUMN note", database)
            assert alerts(2) == [("note removed", "breaking", job, "fails") for job in ("mysql", "postgres")]

            postgres_server.stop()
            wait_until(lambda: "can't be read" in log.read_text(), "the watcher to lose its connection")
            postgres_server.start()
            postgres_server.run("ALTER TABLE orders RENAME COLUMN total TO amount", database)
            assert alerts(3)[2:] == [("total renamed to amount", "breaking", "postgres", "fails")]

            assert [row["tables"] for row in pipeline.json("catalog", "scan", "--wait")] == [1, 1]
            assert len(receiver.taken("/hook")) == 3

            command = [*CLI, "catalog", "watch", urls[0], "--as", "postgres://warehouse:5432"]
            with subprocess.Popen(command, env=cli_environ(pipeline.env), stderr=subprocess.PIPE, text=True) as watcher:
                try:
                    assert "Watching 1 " in watcher.stderr.readline()
                    assert "watcher" not in " ".join(psutil.Process(watcher.pid).cmdline())
                finally:
                    watcher.terminate()
            assert watcher.returncode == 0
            pipeline.run("wait")
            graph = pipeline.run("export").stdout
            assert "postgres://warehouse:5432" in graph
            assert PASSWORD[:9] not in graph + pipeline.logs()


def test_the_watcher_finds_an_application_and_an_alert_names_it(
    postgres_server, database, kafka_server, neo4j_server, tmp_path
):
    postgres_server.run(f"CREATE DATABASE {database}", None)
    setup = "CREATE EXTENSION pg_stat_statements; GRANT pg_read_all_stats TO watcher"
    postgres_server.run(f"{setup}; CREATE TABLE members (id int, tier text, fax text)", database)
    with Receiver() as receiver:
        settings = f'alerts.webhook_url = "{receiver.url}/hook"\ncatalog.query_log_seconds = 0.5\n'
        settings += f'catalog.urls = ["{postgres_server.url(database)}"]'
        with running_pipeline(tmp_path, kafka_server, neo4j_server, settings=settings) as pipeline:

            def is_counted():
                postgres_server.run("SELECT tier FROM members WHERE id = 7", database)
                return pipeline.query("MATCH (j:Job)-[:NEEDS]->() RETURN j.name")

            wait_until(is_counted, "the application's needs")
            assert [row["status"] for row in pipeline.json("doctor") if row["check"] == "clients"] == ["ok"]
            url = pipeline.json("status")["http"]
            assert [each["column"] for each in pipeline.json("unused", "members", "--url", url)["columns"]] == ["fax"]
            postgres_server.run("ALTER TABLE members DROP tier", database)
            [alert] = wait_until(lambda: receiver.taken("/hook"), "the alert")
            assert [(job["name"], job["effect"]) for job in alert["impact"]["jobs"]] == [
                (f"role postgres in {database}", "fails")
            ]
