"""One suite of behaviours for every catalogue, and then what is particular to each warehouse."""

import json
import socket
import sys
from contextlib import closing

import pytest

from tests.events import AIRFLOW_TASK, done, table
from tests.producers.catalog import warehouses
from tests.stages import Stream
from wakeline.producers.catalog.address import parse_address
from wakeline.producers.catalog.scanner import CatalogScanner
from wakeline.producers.catalog.settings import CatalogSettings
from wakeline.schemas.errors import UnreachableError, UsageError
from wakeline.schemas.times import HOUR, now

JUDGED, SLOW = pytest.mark.judge, pytest.mark.slow
MOCKS = ["databricks", "bigquery"]
WITH_HISTORY = [*MOCKS, pytest.param("snowflake", marks=SLOW)]
EVERY = [*WITH_HISTORY, "postgres", "mariadb", pytest.param("trino", marks=JUDGED)]


def on(kinds):
    return pytest.mark.parametrize("watched", kinds, indirect=True)


@pytest.fixture(autouse=True)
def _only_loopback(monkeypatch):
    """The vendors' clients look for credentials at clouds' metadata addresses unless they are given some."""
    resolve = socket.getaddrinfo

    def checked(host, *rest, **options):
        if host not in ("127.0.0.1", "localhost"):
            pytest.fail(f"a client tried to reach {host}")
        return resolve(host, *rest, **options)

    monkeypatch.setattr(socket, "getaddrinfo", checked)
    monkeypatch.setenv("no_proxy", "*")


@pytest.fixture(scope="module")
def trino_server():
    with warehouses.trino() as server:
        yield server


@pytest.fixture(scope="module")
def snowflake_server():
    with warehouses.snowflake() as server:
        yield server


@pytest.fixture
def watched(request, database, tmp_path, monkeypatch):
    if (kind := request.param) in MOCKS:
        with {"databricks": warehouses.Databricks, "bigquery": warehouses.BigQuery}[kind]() as mock:
            mock.log_in(monkeypatch, tmp_path)
            yield Watched(mock, tmp_path)
        return
    server = request.getfixturevalue(f"{kind}_server")
    if kind in ("postgres", "mariadb"):
        server.run(f"CREATE DATABASE {database}", None)
        server.run(f"GRANT SELECT, SHOW VIEW ON {database}.* TO watcher@'127.0.0.1'" if kind == "mariadb" else "", None)
        run = server.run
        server = warehouses.SqlWarehouse(server.url(database), server.namespace, lambda text: run(text, database))
        server.prefix = f"{database}.public." if kind == "postgres" else f"{database}."
    server.reset()
    yield Watched(server, tmp_path)


class Watched:
    """A catalogue with the tables `orders` and `members`. Its events go to the stream app's stages, or to a graph."""

    def __init__(self, server, folder):
        self.server, self.folder, self.sink = server, folder, Stream()
        server.put("orders", ["id", "total", "note"])
        server.put("members", ["id", "tier"])

    def scan(self, history_at=None, **settings):
        """Gives what happened to each table."""
        self.events = []
        settings = CatalogSettings(**settings, query_history=bool(history_at))
        scanner = CatalogScanner(parse_address(self.server.url), None, settings, self.folder)
        with closing(scanner.connect()) as reader:
            scanner.publish(scanner.read(reader), self)
            changes = {e["dataset"]["name"]: e["dataset"]["facets"].get("lifecycleStateChange") for e in self.events}
            if history_at:
                scanner.log.scan(reader.query_log(), scanner.tables, self, history_at)
        return {self.short(name): how["lifecycleStateChange"] for name, how in changes.items() if how}

    def short(self, name):
        return name.removeprefix(self.server.prefix).lower()

    def full(self, name):
        return self.server.prefix + self.server.name(name)

    def changes(self):
        return [tuple(map(str.lower, change)) for change in self.sink.changes]

    def add(self, payload):
        self.events.append(json.loads(payload))

    def flush(self):
        self.sink.feed(*self.events)


@on(EVERY)
def test_the_first_scan_is_silent_and_changes_are_found(watched):
    server = watched.server
    assert watched.scan() == {"orders": "CREATE", "members": "CREATE"}
    names = {(event["dataset"]["namespace"], event["dataset"]["name"]) for event in watched.events}
    assert names == {(server.namespace, watched.full(name)) for name in ("orders", "members")}
    assert watched.scan() == {}
    server.put("orders", ["id", "total", "note"])
    assert watched.scan() == {}
    assert watched.changes() == []
    server.put("orders", ["id", "total", "paid"])
    server.put("orders__dbt_tmp", ["id"])
    server.drop("members")
    assert watched.scan() == {"orders": "ALTER", "members": "DROP"}
    assert {change[1:] for change in watched.changes()} >= {("added", "paid"), ("removed", "note")}


@on(EVERY)
def test_views_have_column_lineage_and_patterns_leave_tables_out(watched, lab):
    watched.server.put_view("totals", "total", "orders")
    watched.sink = lab
    assert watched.scan(exclude=(watched.server.name("memb*"),)) == {"orders": "CREATE", "totals": "CREATE"}
    assert lab.column_feeds() == [f"{watched.full('orders.total')}>{watched.full('totals.total')}"]
    assert not any(b"> 41" in file.read_bytes() for file in watched.folder.iterdir())


@on(WITH_HISTORY)
def test_the_query_history_gives_clients(watched, lab):
    watched.sink, start = lab, now()
    for hour in (-2, -1):
        at = start + hour * HOUR - HOUR // 2
        watched.server.log("mailer", f"SELECT tier FROM members WHERE id = {-hour}", at - HOUR // 3)
        watched.server.log(
            "mailer", f"DECLARE n INT64; SELECT note FROM sales.orders WHERE id = {-hour}", at - HOUR // 3
        )
        watched.server.log("broken", "SELECT tier FROM members", at - HOUR // 3, failed=True)
    watched.server.log("analyst", "SELECT id, tier FROM members", start - 2 * HOUR + HOUR // 10)
    watched.scan(history_at=start - 2 * HOUR)
    assert lab.check(watched.full("members"), drop=["tier"]).impact.jobs == ()
    watched.scan(history_at=start)
    for name, column in (("members", "tier"), ("orders", "note")):
        [job] = lab.check(watched.full(name), drop=[column]).impact.jobs
        assert (job.name.split()[1], job.effect) == ("mailer", "fails")
    assert lab.check(watched.full("orders"), drop=["total"]).impact.jobs == ()


@on(MOCKS)
def test_a_cut_or_forbidden_or_failed_listing_is_no_change(watched, caplog):
    server = watched.server
    watched.scan()
    server.unlisted, server.forbidden = {"orders"}, {"members"}
    assert watched.scan() == {}
    assert "members stays as it was last read" in caplog.text
    server.unlisted, server.forbidden, server.is_second_page_failing = set(), set(), True
    with pytest.raises(UnreachableError, match="can't be read"):
        watched.scan()
    server.is_second_page_failing = False
    server.put("orders", [])
    assert watched.scan() == {}
    assert watched.changes() == []


@on(MOCKS)
def test_throttling_and_expired_tokens_are_survived(watched):
    scanner = CatalogScanner(parse_address(watched.server.url), None, CatalogSettings(), watched.folder)
    with closing(scanner.connect()) as reader:
        first = scanner.read(reader).tables
        watched.server.tokens.clear()
        watched.server.throttles = 1
        assert len(first) == 2
        assert scanner.read(reader).tables == first
        assert (watched.server.throttles, bool(watched.server.tokens)) == (0, True)


@on(["databricks"])
def test_unity_joins_a_table_to_its_path_and_knows_a_rename(watched, lab):
    watched.sink = lab
    watched.scan()
    path = table("sales/orders", namespace="s3a://lake")
    lab.feed(done("spark", 0, [path], facets={"sql": {"query": "SELECT note FROM delta.`s3://lake/sales/orders`"}}))
    assert [job.effect for job in lab.check("shop.sales.orders", drop=["note"]).impact.jobs] == ["fails"]
    watched.server.tables["people"] = watched.server.tables.pop("members") | {"name": "people"}
    assert watched.scan() == {"people": "RENAME"}


@on(["bigquery"])
def test_bigquery_has_nested_fields_and_dated_tables(watched):
    def device(*fields):
        return {"name": "device", "type": "RECORD", "fields": [{"name": name, "type": "STRING"} for name in fields]}

    watched.server.put("events_20260101", [device("os", "model")])
    assert watched.scan()["events_*"] == "CREATE"
    watched.server.put("events_20260102", [device("os")])
    assert watched.scan() == {"events_*": "ALTER"}
    assert [change[1:] for change in watched.changes()] == [("removed", "device.model")]
    watched.server.drop("events_20260101")
    assert watched.scan() == {}


@SLOW
@on(["snowflake"])
def test_snowflake_is_asked_by_table_where_show_stops(watched, monkeypatch):
    from wakeline.producers.catalog.warehouses import snowflake

    show = snowflake.Reader._show
    watched.server.run('CREATE TABLE shop.sales."lower" (price number(10, 2) NOT NULL, label text, seen timestamp)')
    watched.server.made['"lower"'] = "TABLE"
    airflow = table('SHOP.SALES."lower"', "PRICE NUMBER, LABEL TEXT, SEEN TIMESTAMP_NTZ", watched.server.namespace)
    watched.sink.feed(done("load", 0, [], [airflow], facets=AIRFLOW_TASK))
    assert watched.scan()['"lower"'] == "CREATE"
    assert watched.changes() == []
    monkeypatch.setattr(snowflake, "MOST_ROWS", 4)
    monkeypatch.setattr(snowflake.Reader, "_show", lambda *given: show(*given)[:4])
    watched.server.put("orders", ["id", "total"])
    assert watched.scan() == {"orders": "ALTER"}
    assert [change[1:] for change in watched.changes()] == [("removed", "note")]


@pytest.mark.parametrize(
    ("url", "namespace", "database"),
    [
        ("snowflake://me@ACME-main.snowflakecomputing.com/shop?role=r", "snowflake://acme-main", "SHOP"),
        ("databricks://token:t0ken@dbc-1.example.com:443?catalog=Shop", "databricks://dbc-1.example.com", "shop"),
        ("bigquery://acme-shop", "bigquery", "acme-shop"),
        ("trino://me@trino.example.com:443/hive", "trino://trino.example.com:443", "hive"),
    ],
)
def test_names_are_those_of_airflow_and_dbt_and_a_missing_extra_is_named(
    url, namespace, database, tmp_path, monkeypatch
):
    address = parse_address(url)
    assert (address.namespace, address.database) == (namespace, database)
    monkeypatch.setitem(sys.modules, f"wakeline.producers.catalog.warehouses.{address.platform}", None)
    with pytest.raises(UsageError, match=rf"the extra wakeline\[{address.platform}\]"):
        CatalogScanner(address, None, CatalogSettings(), tmp_path).connect()
