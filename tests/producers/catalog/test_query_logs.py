"""Real query logs, read by the scanner into the graph. The databases judge which clients a drop breaks."""

import json
import subprocess
from contextlib import closing

import psycopg
import pymysql
import pytest

from tests.databases import MariaDb, Postgres
from tests.events import AIRFLOW_TASK, START, done, table
from wakeline.ops.doctor import examine_logs
from wakeline.producers.catalog.address import parse_address
from wakeline.producers.catalog.scanner import CatalogScanner
from wakeline.producers.catalog.settings import CatalogSettings
from wakeline.queries.sql.known_statements import known_statements
from wakeline.queries.store.states import States
from wakeline.schemas.times import DAY, now

COLUMNS = {
    "members": {"id": "int", "email": "text", "tier": "text", "joined": "date", "nickname": "text", "phone": "text"},
    "orders": {"id": "int", "member_id": "int", "total": "int", "placed": "date", "note": "text", "coupon": "text"},
    "visits": {"member_id": "int", "page": "text", "seconds": "int"},
}
TABLES = "; ".join(f"CREATE TABLE {t} ({', '.join(map(' '.join, c.items()))})" for t, c in COLUMNS.items())
# {s} is the schema, where the client's own is another.
QUERIES = {
    "mailer": [
        "SELECT email FROM {s}members WHERE tier IN ('gold', 'secret-tier') ORDER BY id LIMIT 5, 10",
        "SELECT DISTINCT m.email FROM {s}members m WHERE NOT EXISTS (SELECT 1 FROM {s}orders o WHERE member_id = m.id)",
    ],
    "checkout": [
        "INSERT INTO {s}orders (id, member_id, total) VALUES (1, 2, 3), (4, 5, 6)",
        "UPDATE {s}orders SET note = 'secret-note' WHERE placed < '2020-01-01'",
        "SELECT count(*) FROM {s}members",
    ],
    "reports": [
        "WITH spent AS (SELECT * FROM {s}orders) SELECT joined, sum(total) FROM spent JOIN {s}members"
        " ON members.id = member_id GROUP BY 1 HAVING max(placed) > current_date - INTERVAL '7' DAY",
        "SELECT page, rank() OVER (ORDER BY member_id) FROM {s}visits UNION ALL SELECT 'x', 1",
    ],
    "cleaner": ["DELETE FROM {s}visits WHERE seconds < 2", "SELECT 1", "SELECT version()"],
    "tracker": ["INSERT INTO {s}visits VALUES (1, 'secret-page', 3)"],
}


class Logged:
    """A database, its clients, and a scanner whose events go to the graph."""

    def __init__(self, server, database, lab, folder):
        self.server, self.database, self.lab, self.folder = server, database, lab, folder
        self.is_postgres = server.platform == "postgres"
        self.prefix = f"{database}.public." if self.is_postgres else f"{database}."
        self.events, self.sent, self.clients = [], [], set()
        server.run(f"CREATE DATABASE {database}", None)
        server.run(TABLES, database)
        if self.is_postgres:
            server.run("CREATE EXTENSION pg_stat_statements; GRANT pg_read_all_stats TO watcher", database)
        else:
            server.run(f"GRANT REFERENCES ON {database}.* TO watcher@'127.0.0.1'", None)
            server.run("GRANT SELECT ON performance_schema.* TO watcher@'127.0.0.1'", None)

    def session(self, client):
        """A client is a role in PostgreSQL, and a default schema in MariaDB."""
        name = f"{client}_{self.database}"
        if client not in self.clients:
            self.clients.add(client)
            make = f"CREATE ROLE {name} IN ROLE pg_read_all_data, pg_write_all_data"
            self.server.run(make if self.is_postgres else f"CREATE DATABASE {name}", None)
        connection = self.server.connect(self.database if self.is_postgres else name)
        if self.is_postgres:
            connection.execute(f"SET ROLE {name}")
        return closing(connection)

    def call(self, client, *queries):
        """Gives whether they all succeeded."""
        with self.session(client) as connection:
            try:
                for query in queries:
                    query = query.format(s="" if self.is_postgres else f"{self.database}.")
                    connection.cursor().execute(query.replace("LIMIT 5,", "LIMIT") if self.is_postgres else query)
            except (psycopg.DatabaseError, pymysql.DatabaseError):
                return False
        return True

    def scan(self, days_later=0):
        """Each scan starts from the stored state, as the command does."""
        address = parse_address(self.server.url(self.database))
        scanner = CatalogScanner(address, None, CatalogSettings(), self.folder, self._known)
        with closing(scanner.connect()) as reader:
            scanner.publish(scanner.read(reader), self)
            scanner.log.scan(reader.query_log(), scanner.tables, self, now() + days_later * DAY, unchanged_too=True)

    def keep_calling(self, **queries):
        for _ in range(2):
            assert all([self.call(client, *its) for client, its in queries.items()])  # noqa: C419
            self.scan()

    def effects(self, name, **change):
        jobs = self.lab.check(self.prefix + name, **change).impact.jobs
        return {(job.name.split() * 2)[1].removesuffix(f"_{self.database}"): job.effect for job in jobs}

    def add(self, payload):
        self.events.append(json.loads(payload))

    def flush(self):
        self.sent += self.events
        self.events, events = [], self.events
        if events:
            self.lab.feed(*events)

    def _known(self, namespace):
        return self.lab.database.read(lambda tx: known_statements(States(tx), namespace))


@pytest.fixture(params=["postgres", "mariadb"])
def logged(request, database, lab, tmp_path):
    return Logged(request.getfixturevalue(f"{request.param}_server"), database, lab, tmp_path)


postgres = pytest.mark.parametrize("logged", ["postgres"], indirect=True)
mariadb = pytest.mark.parametrize("logged", ["mariadb"], indirect=True)


def test_check_names_exactly_the_clients_that_a_real_drop_breaks(logged):
    assert logged.call("analyst", "SELECT nickname, phone FROM {s}members")
    logged.keep_calling(**QUERIES)
    assert logged.call("analyst", "SELECT coupon FROM {s}orders")
    logged.scan()
    said, real = {}, {}
    for name, column in ((name, column) for name, columns in COLUMNS.items() for column in columns):
        said[name, column] = logged.effects(name, drop=[column])
        logged.server.run(f"ALTER TABLE {name} DROP COLUMN {column}", logged.database)
        real[name, column] = {client: "fails" for client, its in QUERIES.items() if not logged.call(client, *its)}
        logged.server.run(f"DROP TABLE {', '.join(COLUMNS)}; {TABLES}", logged.database)
    assert said == real
    assert sum(map(bool, real.values())) == 12
    assert logged.lab.check(logged.prefix + "members", drop=["phone"]).severity == "warning"
    [job] = logged.lab.check(logged.prefix + "members", drop=["tier"]).impact.jobs
    assert job.activity.startswith("2 queries since 20")
    assert logged.lab.feeds() == []
    unused = logged.lab.unused()
    assert {(c.name.removeprefix(logged.prefix), c.column) for c in unused.columns} == {c for c in real if not real[c]}
    assert unused.limits == ("A logged query that has run only once doesn't count.",)
    assert logged.lab.rows("MATCH (j)-[:NEEDS {current: true}]->({name: 'tier'}) RETURN j.name") == [job.name]
    assert "secret" not in json.dumps(logged.sent)
    assert not any(b"secret" in file.read_bytes() for file in logged.folder.iterdir())


def test_stars_and_unreadable_queries_are_unknown_for_their_own_tables(logged):
    unreadable = "SELECT id FROM {s}orders WHERE " + "(" * 40 + "total > 1 " + "AND id > 0)" * 40
    logged.keep_calling(star=["SELECT * FROM {s}members"], odd=[unreadable, "SELECT email FROM {s}members"])
    assert logged.effects("members", drop=["phone"]) == {"star": "unknown"}
    assert logged.effects("members", drop=["email"]) == {"star": "unknown", "odd": "fails"}
    assert logged.effects("orders", drop=["total"]) == {"odd": "unknown"}


@postgres
def test_a_burst_between_two_readings_counts_and_one_before_the_first_does_not(logged):
    logged.call("former", *QUERIES["mailer"] * 3)
    logged.scan()
    logged.call("monthly", *QUERIES["mailer"] * 3)
    logged.scan()
    assert logged.effects("members", drop=["tier"]) == {"monthly": "fails"}


def test_a_backup_is_no_client(logged):
    for _ in range(2):
        if logged.is_postgres:
            dump = [logged.server._program("pg_dump"), "-h127.0.0.1", f"-p{logged.server.port}", "-Upostgres"]
            subprocess.run([*dump, logged.database], check=True, capture_output=True)
        else:  # as mysqldump has it, in its older and newer versions
            for columns in ("*", "`member_id`, `page`, `seconds`"):
                logged.server.run(f"SELECT /*!40001 SQL_NO_CACHE */ {columns} FROM `visits`", logged.database)
        logged.scan()
    assert logged.effects("visits", drop=["page"]) == {}


@mariadb
def test_a_digest_that_was_cut_is_unknown(logged):
    logged.keep_calling(long=["SELECT id FROM {s}orders WHERE " + "total > 1 AND " * 200 + "note = ''"])
    assert logged.effects("orders", drop=["note"]) == {"long": "unknown"}


@postgres
def test_additions_and_new_demands_are_judged_too(logged):
    union = "SELECT 1 FROM (SELECT * FROM visits UNION ALL SELECT 1, 'a', 2) AS both_kinds"
    logged.keep_calling(reports=QUERIES["reports"], checkout=QUERIES["checkout"], united=[union])

    def failing(migration):
        [verdict] = logged.lab.check_sql({"1.sql": migration}).verdicts
        return [job.name.split()[1].partition("_")[0] for job in verdict.impact.jobs if job.effect == "fails"]

    assert failing("ALTER TABLE members ADD total int") == ["reports"]
    assert failing("ALTER TABLE members ADD city int") == []
    assert failing("ALTER TABLE visits ADD city int") == ["united"]
    assert failing("ALTER TABLE orders ALTER coupon SET NOT NULL") == ["checkout"]


@postgres
def test_calls_add_nothing_to_the_graph_and_quiet_clients_end(logged):
    def size():
        return logged.lab.rows("MATCH (n:!Outbox) RETURN labels(n)[0], count(n), sum(COUNT { (n)-->() })")

    logged.keep_calling(mailer=QUERIES["mailer"], cleaner=QUERIES["cleaner"])
    before = size()
    logged.call("mailer", *QUERIES["mailer"] * 50)
    logged.scan(days_later=20)
    assert size() == before
    assert logged.lab.check(logged.prefix + "members", drop=["tier"]).impact.jobs[0].activity.startswith("102 queries")
    logged.call("mailer", QUERIES["mailer"][1])
    logged.scan(days_later=40)
    assert logged.effects("visits", drop=["seconds"]) == {}
    assert logged.effects("members", drop=["tier"]) == {"mailer": "fails"}
    logged.scan(days_later=60)
    assert logged.effects("members", drop=["tier"]) == {}
    assert logged.effects("members", drop=["email"]) == {"mailer": "fails"}
    graph = list(logged.lab.export())
    logged.lab.reset()
    assert list(logged.lab.feed_each(logged.sent[::-1]).export()) == graph


def test_the_queries_of_a_known_job_are_not_counted_twice(logged):
    query = "SELECT DISTINCT tier FROM {s}members WHERE joined > '2020-01-01' AND id IN (1, 2, 3) AND true"
    sql = {"sql": {"query": query.format(s="" if logged.is_postgres else logged.prefix) + "; SELECT 1"}}
    members = table(logged.prefix + "members", None, logged.server.namespace)
    logged.lab.feed(done("segments", 0, [members], facets=AIRFLOW_TASK | sql))
    logged.keep_calling(airflow=[query], web=[query, "SELECT email FROM {s}members"])
    assert logged.effects("members", drop=["tier"]) == {"segments": "fails", "web": "fails"}


@postgres
def test_a_query_counted_under_its_old_text_follows_a_rename(logged):
    logged.keep_calling(mailer=["SELECT tier FROM members"])
    logged.server.run("ALTER TABLE members RENAME tier TO level", logged.database)
    assert logged.call("mailer", "SELECT level FROM members")
    logged.scan()
    assert logged.effects("members", drop=["level"]) == {"mailer": "fails"}
    assert logged.effects("members", drop=["email"]) == {}


@postgres
def test_an_alter_alerts_with_its_clients_and_its_incident_does_not_wait_for_them(logged):
    logged.keep_calling(mailer=QUERIES["mailer"])
    logged.server.run("ALTER TABLE members DROP tier", logged.database)
    logged.scan()
    [alert] = logged.lab.raise_alerts()
    assert (alert.severity, [(job.type, job.effect) for job in alert.impact.jobs]) == (
        "breaking",
        [("client", "fails")],
    )
    minutes = (alert.at - START).total_seconds() / 60
    for days, status in ((1, "open"), (8, "resolved")):
        logged.lab.announce(minutes + days * 24 * 60)
        assert logged.lab.incident(alert.incident).status == status


@postgres
def test_a_table_is_looked_for_on_the_roles_search_path(logged):
    logged.server.run('CREATE SCHEMA "EU"; CREATE TABLE "EU".members (id int, tier text)', logged.database)
    logged.call("europe")
    logged.server.run(f'ALTER ROLE europe_{logged.database} SET search_path = "EU", public', None)
    query = "SELECT tier FROM members"
    logged.server.run("CREATE SCHEMA old; CREATE TABLE old.plans (id int)", logged.database)
    strayed = ["SET search_path = old", "SELECT id FROM plans"]
    logged.keep_calling(europe=['SET search_path = "EU"', query, *strayed], anywhere=[query])
    assert logged.effects("members", drop=["tier"]) == {"anywhere": "fails"}
    logged.prefix = f"{logged.database}.EU."
    assert logged.effects("members", drop=["tier"]) == {"europe": "fails", "anywhere": "unknown"}
    logged.prefix = f"{logged.database}.old."
    assert logged.effects("plans", drop=["id"]) == {"europe": "unknown"}


def test_a_log_that_may_not_be_read_shows_in_doctor_and_ends_no_client(logged):
    logged.keep_calling(mailer=QUERIES["mailer"])
    assert [found.status for found in logged.lab.database.read(examine_logs)] == ["ok"]
    revoke = "SELECT ON performance_schema.* FROM watcher@'127.0.0.1'"
    logged.server.run("REVOKE " + ("pg_read_all_stats FROM watcher" if logged.is_postgres else revoke), None)
    logged.scan(days_later=100)
    [found] = logged.lab.database.read(examine_logs)
    assert (found.status, "hidden: grant" in found.detail) == ("hint", True)
    assert logged.effects("members", drop=["tier"]) == {"mailer": "fails"}


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["postgres", "mariadb"])
def test_a_log_that_has_overflowed_shows_in_doctor(kind, database, lab, tmp_path):
    small = (
        Postgres("pg_stat_statements.max=100") if kind == "postgres" else MariaDb("performance-schema-digests-size=50")
    )
    with small as server:
        logged = Logged(server, database, lab, tmp_path)
        assert logged.call("busy", *(f"SELECT {'id, ' * count} id FROM {{s}}members" for count in range(150)))
        logged.scan()
    [found] = lab.database.read(examine_logs)
    assert (found.status, ": raise p" in found.detail) == ("hint", True)
