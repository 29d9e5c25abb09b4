"""Real databases, read by the scanner, whose events go through the stream app's stages."""

import json
from contextlib import closing
from datetime import datetime, timezone

import pytest

from tests.events import AIRFLOW_TASK, done, table
from tests.stages import Stream
from wakeline.producers.catalog.address import parse_address
from wakeline.producers.catalog.scanner import CatalogScanner
from wakeline.producers.catalog.settings import CatalogSettings
from wakeline.schemas.errors import UnreachableError, UsageError
from wakeline.sinks.alerts.monitors.searches import find_candidates
from wakeline.sinks.alerts.settings import AlertSettings

ORDERS = "CREATE TABLE orders (id int PRIMARY KEY, total numeric(10,2), note text)"


class Watched:
    """A database with a table `orders`, and a scanner that stands in for the watcher's loop and its publisher."""

    def __init__(self, server, database, folder):
        self.server, self.database, self.folder = server, database, folder
        self.prefix = f"{database}.public." if server.platform == "postgres" else f"{database}."
        self.stream, self.events, self.reader = Stream(), [], None
        self.graph = None
        server.run(f"CREATE DATABASE {database}", None)
        if server.platform == "mysql":
            server.run(f"GRANT REFERENCES ON {database}.* TO watcher@'127.0.0.1'", None)
        server.run(ORDERS, database)

    def start(self, **settings):
        self.stop()
        address = parse_address(self.server.url(self.database))
        self.scanner = CatalogScanner(address, None, CatalogSettings(**settings), self.folder)
        self.reader = self.scanner.connect()
        return self.after()

    def stop(self):
        if self.reader:
            self.reader.close()

    def after(self, script=None):
        """Run a script and poll. Gives what happened to each table."""
        if script:
            self.server.run(script, self.database)
        self.events = []
        if self.reader.has_changed():
            self.scanner.publish(self.scanner.read(self.reader), self)
        changes = ((e["dataset"]["name"], e["dataset"]["facets"].get("lifecycleStateChange")) for e in self.events)
        return {name.removeprefix(self.prefix): how["lifecycleStateChange"] for name, how in changes if how}

    def add(self, payload):
        self.events.append(json.loads(payload))

    def flush(self):
        (self.graph or self.stream).feed(*self.events)

    def table(self, name, columns=None):
        return table(self.prefix + name, columns, self.server.namespace)


@pytest.fixture(params=["postgres", "mariadb"])
def watched(request, database, tmp_path):
    watched = Watched(request.getfixturevalue(f"{request.param}_server"), database, tmp_path)
    yield watched
    watched.stop()


postgres = pytest.mark.parametrize("watched", ["postgres"], indirect=True)
mariadb = pytest.mark.parametrize("watched", ["mariadb"], indirect=True)


def just_now(event):
    return event | {"eventTime": datetime.now(timezone.utc).isoformat()}


def test_the_first_scan_is_silent_and_an_alter_is_a_change(watched):
    watched.stream.feed(done("load", 0, [], [watched.table("orders", "id int4, total numeric, note text")]))
    assert watched.start() == {"orders": "CREATE"}
    assert watched.events[0]["dataset"]["namespace"] == watched.server.namespace
    assert watched.after("INSERT INTO orders VALUES (1, 2, 'x')") == {}
    assert watched.stream.changes == []
    assert watched.after("ALTER TABLE orders DROP COLUMN note, ADD COLUMN paid date") == {"orders": "ALTER"}
    assert watched.stream.changes == [("orders", "added", "paid"), ("orders", "removed", "note")]
    assert watched.stream.pending_alerts[0].source == "catalog"


def test_a_change_made_while_it_was_stopped_is_found(watched):
    watched.server.run("CREATE TABLE refunds (id int)", watched.database)
    watched.start()
    watched.server.run("ALTER TABLE orders DROP COLUMN note; DROP TABLE refunds", watched.database)
    assert watched.start() == {"orders": "ALTER", "refunds": "DROP"}
    assert watched.start() == {}


def test_swaps_and_scratch_tables_are_no_change(watched):
    watched.server.run(
        "DROP TABLE orders; CREATE TABLE orders (id int, total numeric(10,2), note text)", watched.database
    )
    watched.start()
    assert watched.after("CREATE TABLE orders__dbt_tmp AS SELECT note, id, total FROM orders") == {}
    watched.after("ALTER TABLE orders RENAME TO orders__dbt_backup; ALTER TABLE orders__dbt_tmp RENAME TO orders")
    assert watched.after("DROP TABLE orders__dbt_backup") == {}
    with closing(watched.server.connect(watched.database)) as session:
        session.cursor().execute("CREATE TEMPORARY TABLE changed (id int)")
        assert watched.after() == {}
    assert watched.stream.changes == []


def test_patterns_choose_tables_and_a_new_pattern_drops_nothing(watched):
    watched.server.run("CREATE TABLE order_log (id int); CREATE TABLE users (id int)", watched.database)
    assert len(watched.start()) == 3
    assert watched.start(include=("order*",), exclude=(f"{watched.prefix}*_log",)) == {"orders": "CREATE"}
    assert watched.after("DROP TABLE users, order_log") == {}


def test_a_locked_table_holds_up_nothing(watched):
    watched.server.run("CREATE VIEW big AS SELECT id FROM orders; CREATE TABLE users (id int)", watched.database)
    watched.start()
    with closing(watched.server.connect(watched.database)) as session:
        is_postgres = watched.server.platform == "postgres"
        session.cursor().execute("BEGIN; LOCK TABLE orders" if is_postgres else "LOCK TABLES orders WRITE")
        watched.server.run("ALTER TABLE users ADD COLUMN age int", watched.database)
        assert watched.start() == {"users": "ALTER"}
    assert watched.after() == {}


@postgres
def test_a_view_that_was_locked_gets_its_lineage_afterwards(watched):
    watched.server.run("CREATE VIEW big AS SELECT id FROM orders", watched.database)
    with closing(watched.server.connect(watched.database)) as session:
        session.execute("BEGIN; LOCK TABLE orders")
        watched.start()
        assert not any("lineage" in event["dataset"]["facets"] for event in watched.events)
        session.execute("ROLLBACK")
    assert watched.after() == {"big": "ALTER"}
    assert list(watched.events[0]["dataset"]["facets"]["columnLineage"]["fields"]) == ["id"]


@postgres
def test_only_ids_within_one_table_prove_a_rename(watched):
    watched.start()
    watched.after("ALTER TABLE orders RENAME TO old; CREATE TABLE orders AS TABLE old; DROP TABLE old")
    watched.after("ALTER TABLE orders ADD PRIMARY KEY (id)")
    watched.after("ALTER TABLE orders DROP COLUMN total, ADD COLUMN total numeric(10,2)")
    watched.after("ALTER TABLE orders RENAME COLUMN note TO remark")
    assert [(c.kind, c.column, c.to) for p in watched.stream.pending_alerts for c in p.changes] == [
        ("renamed", "note", "remark")
    ]
    watched.after(
        "DROP TABLE orders; CREATE TABLE orders (id int PRIMARY KEY, x int, comment text, total numeric(10,2))"
    )
    assert {c.kind for c in watched.stream.pending_alerts[-1].changes} == {"removed", "added"}


@postgres
def test_partitions_come_and_go(watched):
    watched.server.run("CREATE TABLE log (day int) PARTITION BY LIST (day); CREATE TABLE b (day int)", watched.database)
    watched.start()
    assert watched.after("CREATE TABLE a PARTITION OF log FOR VALUES IN (1)") == {}
    assert watched.after("ALTER TABLE log ATTACH PARTITION b FOR VALUES IN (2)") == {}
    assert watched.after("DROP TABLE a, b") == {}


@mariadb
def test_a_revoked_grant_is_not_a_drop(watched):
    watched.start()
    user = "watcher@'127.0.0.1'"
    watched.server.run(f"REVOKE REFERENCES ON {watched.database}.* FROM {user}", None)
    assert watched.start() == {}
    assert watched.after(f"GRANT SELECT (id) ON orders TO {user}") == {}
    assert watched.start() == {}
    assert watched.after(f"GRANT REFERENCES ON {watched.database}.* TO {user}; DROP TABLE orders") == {"orders": "DROP"}


def test_views_are_lineage_and_a_renamed_table_is_reported_soon(watched, lab):
    if watched.server.platform == "mysql":
        grants = f"GRANT SELECT, SHOW VIEW ON {watched.database}.* TO {{0}}; GRANT PROCESS ON *.* TO {{0}}"
        watched.server.run(grants.format("watcher@'127.0.0.1'"), None)
    watched.graph = lab.feed(done("report", 0, [watched.table("users"), watched.table("shops")]))
    view = "CREATE VIEW big AS SELECT id AS order_id FROM orders WHERE total > 100 AND note <> 'a-secret'"
    watched.server.run(f"{view}; CREATE TABLE users (id int); CREATE TABLE shops (id int)", watched.database)
    watched.start()
    assert lab.column_feeds() == [f"{watched.prefix}orders.id>{watched.prefix}big.order_id"]
    lab.feed(
        done("chart", 0, [watched.table("big")], facets=AIRFLOW_TASK | {"sql": {"query": "SELECT order_id FROM big"}})
    )
    [job] = lab.check("orders", drop=["total"]).impact.jobs  # the whole view goes with a column that it filters on
    assert (job.name, job.effect) == ("chart", "fails")
    refused = lab.check("orders", retype={"total": "numeric(12,2)"})
    assert refused.severity == ("breaking" if watched.server.platform == "postgres" else "warning")
    assert not any(b"a-secret" in file.read_bytes() for file in watched.folder.iterdir())

    renames = "ALTER TABLE users RENAME TO people; ALTER TABLE shops RENAME TO shops_old"
    assert watched.after(renames) == {"people": "RENAME", "shops_old": "RENAME"}
    found = lab.database.read(lambda tx: find_candidates(tx, AlertSettings()))
    assert {c.pending.changes[0].to: (c.pending.source, c.grace) for c in found} == {
        f"{watched.prefix}people": ("catalog", 2),
        f"{watched.prefix}shops_old": ("catalog", 900),
    }
    watched.after("CREATE TABLE shops (id int); CREATE TABLE users (id int)")
    assert lab.database.read(lambda tx: find_candidates(tx, AlertSettings())) == []
    watched.after("DROP VIEW big; CREATE TABLE big (order_id int)")
    assert lab.feeds() == []


@postgres
def test_airflow_and_dbt_neither_repeat_a_change_nor_undo_it(watched, lab):
    old, new = (watched.table("orders", f"id int4, total numeric{more}") for more in (", note text", ""))
    watched.graph = lab.feed(done("read", 0, [old], facets=AIRFLOW_TASK), done("model", 0, [], [old], producer="dbt"))
    watched.start()
    watched.after("ALTER TABLE orders DROP COLUMN note")
    lab.feed(just_now(done("model", 1, [], [old], producer="dbt")))
    assert lab.rows("MATCH (c:Column {name: 'note'}) RETURN c.dropped") == [True]
    lab.feed(just_now(done("read", 2, [new], facets=AIRFLOW_TASK)))
    lab.feed(just_now(done("model", 3, [], [new], producer="dbt")))
    assert [(alert.seen_by.source, alert.summary) for alert in lab.raise_alerts()] == [("catalog", "note removed")]


def test_a_wrong_password_is_named_and_not_shown(watched):
    url = watched.server.url(watched.database).replace("watcher-p", "mistaken-p")
    with pytest.raises(UnreachableError, match=r"can't be read.*(password authentication|Access denied)") as error:
        CatalogScanner(parse_address(url), None, CatalogSettings(), watched.folder).connect()
    assert "mistaken" not in str(error.value)


@postgres
def test_a_snapshot_of_a_newer_format_is_refused_and_a_damaged_one_replaced(watched):
    watched.start()
    [file] = watched.folder.iterdir()
    file.write_bytes(b"\x03")
    with pytest.raises(UsageError, match="has format 3"):
        watched.start()
    file.write_bytes(b"\x01junk")
    assert watched.start() == {"orders": "CREATE"}


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://u:hunter/2@db/shop",
        "postgresql://u:12#hunter@db/shop",
        "mysql://u:hunter[2@db",
        "oracle://u:hunter2@db/shop",
        "postgresql://u:hunter2@db",
        "host=db password=hunter2",
    ],
)
def test_a_wrong_url_is_refused_without_being_quoted(url):
    with pytest.raises(ValueError, match="a database URL") as error:
        parse_address(url)
    assert "hunter" not in str(error.value)


def test_urls_give_the_namespaces_that_airflow_uses():
    assert parse_address("postgresql+psycopg2://u@DB.example/shop").namespace == "postgres://db.example:5432"
    assert parse_address("jdbc:mariadb://db/shop?user=u").namespace == "mysql://db:3306"


@pytest.mark.parametrize(
    ("change", "failing"),
    [
        ("ALTER TABLE stock ALTER COLUMN units DROP DEFAULT", "insert upsert"),
        ("ALTER TABLE stock ADD COLUMN shelf int NOT NULL", "insert upsert"),
        ("ALTER TABLE stock ADD COLUMN shelf int NOT NULL DEFAULT 0", ""),
        ("ALTER TABLE stock DROP CONSTRAINT stock_sku", "upsert"),
        ("ALTER TABLE stock DROP CONSTRAINT stock_sku; CREATE UNIQUE INDEX again ON stock (sku)", ""),
    ],
)
def test_a_migration_and_its_alert_name_the_writers_that_the_database_then_refuses(watched, lab, change, failing):
    server, database = watched.server, watched.database
    server.run(
        "CREATE TABLE stock (sku int, units int NOT NULL DEFAULT 0, CONSTRAINT stock_sku UNIQUE (sku))", database
    )
    jobs = {"insert": "INSERT INTO stock (sku) VALUES (1)", "update": "UPDATE stock SET units = 2"}
    if server.platform == "postgres":
        jobs["upsert"] = "INSERT INTO stock (sku) VALUES (2) ON CONFLICT (sku) DO NOTHING"
    watched.graph = lab
    for name, statement in jobs.items():
        lab.feed(done(name, 0, (), [watched.table("stock")], facets=AIRFLOW_TASK | {"sql": {"query": statement}}))
    watched.start()
    foreseen = [job for verdict in lab.check_sql({"m.sql": change}).verdicts for job in verdict.impact.jobs]
    watched.after(change)
    told = [job for alert in lab.raise_alerts() for job in alert.impact.jobs]
    refused = [name for name, statement in jobs.items() if server.refuses(statement, database)]
    assert refused == [name for name in failing.split() if name in jobs]
    assert [(job.name, job.effect) for job in told] == [(name, "fails") for name in refused]
    assert foreseen == told


@postgres
def test_a_table_that_inherits_is_watched_and_a_narrowed_size_is_a_change(watched):
    watched.server.run("CREATE TABLE returns (amount numeric) INHERITS (orders)", watched.database)
    watched.start()
    assert watched.after("ALTER TABLE returns ALTER amount TYPE numeric(5,2)") == {"returns": "ALTER"}
    assert [(c.kind, c.worst) for c in watched.stream.pending_alerts[0].changes] == [("retyped", "breaking")]


@mariadb
@pytest.mark.parametrize("how", ["`a-b` (id int)", "`parts` (id int) PARTITION BY HASH (id) PARTITIONS 2"])
def test_innodbs_own_spelling_of_a_table_does_not_hide_its_rename(watched, how):
    watched.server.run("GRANT PROCESS ON *.* TO watcher@'127.0.0.1'", None)
    watched.server.run(f"CREATE TABLE {how}", watched.database)
    watched.start()
    assert watched.after(f"RENAME TABLE {how.split()[0]} TO moved") == {"moved": "RENAME"}
