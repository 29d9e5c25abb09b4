"""Migrations, judged against jobs whose SQL is known."""

import pytest

from tests.events import AIRFLOW_TASK, dataset_event, done, table
from tests.graphs import Lab
from wakeline.schemas.errors import UsageError

MYSQL = "mysql://crm:3306"
COLUMNS = "id int4, note text, total numeric(10,2), fax text"


def job(name, query, inputs, outputs=()):
    return done(name, 0, inputs, outputs, facets=AIRFLOW_TASK | {"sql": {"query": query}})


@pytest.fixture(scope="module")
def graph(neo4j_server):
    orders, copy = table("shop.app.orders", COLUMNS), table("shop.raw.copy", COLUMNS)
    users, log = table("shop.app.users", "id int4, email text"), table("shop.app.log", "id int4, note text")
    view = table("shop.app.emails", "email text")
    edge = {"namespace": users["namespace"], "name": users["name"], "field": "email"}
    view["facets"]["columnLineage"] = {"fields": {"email": {"inputFields": [edge]}}}
    with Lab(neo4j_server) as lab:
        yield lab.feed(
            job("report", "SELECT note, total FROM app.orders", [orders]),
            job("copy", "INSERT INTO raw.copy SELECT * FROM app.orders", [orders], [copy]),
            job("append", "INSERT INTO app.log (id) VALUES (1)", [], [log]),
            job("tidy", "UPDATE app.log SET note = 'x'", [], [log]),
            job("mail", "SELECT email FROM app.emails", [table(view["name"], "email text")]),
            dataset_event(users, 0),
            dataset_event(view, 0),
            dataset_event(table("shop.raw.users", "id int4"), 0),
            dataset_event(table("shop.app.twice", "id int4"), 0),
            dataset_event(table("shop.app.twice", "id int4", "postgres://other:5432"), 0),
            job("load", "SELECT day FROM delta.`/lake/v1.2/visits`", [table("/lake/v1.2/visits", "day date", "file")]),
            job("scan", "SELECT day FROM delta.`s3://lake/hits`", [table("hits", "day date", "s3://lake")]),
            job("other", "SELECT id FROM delta.`s3://raw/hits`", [table("hits", "id int", "s3://raw")]),
            job("call", "SELECT phone FROM leads", [table("crm.leads", "id int(11), phone varchar(20)", MYSQL)]),
        )


def summary(review):
    """Each table's changes, and the jobs that fail or may."""
    return {
        v.dataset.name.rpartition(".")[2]: (
            ", ".join(map(str, v.changes)),
            " ".join(job.name + "?" * (job.effect == "unknown") for job in v.impact.jobs if job.effect != "changes"),
        )
        for v in review.verdicts
    }


BOTH = "ALTER TABLE app.orders {0}; ALTER TABLE raw.copy {0}"
CASES = {
    "ALTER TABLE delta.`/lake/v1.2/visits` DROP COLUMN day": {"2/visits": ("day removed", "load")},
    "USE app; ALTER TABLE delta.`s3a://lake/hits/` RENAME COLUMN day TO d": {"hits": ("day renamed to d", "scan")},
    "ALTER TABLE app.log ADD x int; ALTER TABLE app.log DROP x": {},
    "ALTER TABLE app.log RENAME note TO x; ALTER TABLE app.log RENAME COLUMN x TO note": {},
    "CREATE TABLE app.new (LIKE app.orders INCLUDING ALL); ALTER TABLE app.orders RENAME TO old;"
    " ALTER TABLE app.new RENAME TO orders; DROP TABLE app.old": {},
    "DROP TABLE app.log; CREATE TABLE app.log (id integer, note text, CONSTRAINT c UNIQUE (id, note))": {},
    "CREATE TABLE orders (a int); ALTER TABLE orders DROP a; CREATE TEMP TABLE log (b int); DROP TABLE log": {},
    "CREATE TABLE IF NOT EXISTS app.log (x int); ALTER TABLE app.log DROP COLUMN IF EXISTS x": {},
    "CREATE UNIQUE INDEX i ON nowhere (a); ALTER TABLE app.log VALIDATE CONSTRAINT c, OWNER TO me": {},
    "ALTER TABLE app.log ADD CONSTRAINT c CHECK (id < 3)": {"log": ("constraint added (check c)", "append? tidy?")},
    "CREATE FUNCTION f() RETURNS void AS $f$ BEGIN DROP TABLE app.log; END $f$ LANGUAGE plpgsql": {},
    "CREATE TABLE app.new AS SELECT id, total FROM app.orders; DROP TABLE app.orders;"
    " ALTER TABLE app.new RENAME TO orders": {"orders": ("note removed, fax removed", "copy report")},
    "ALTER TABLE app.orders RENAME TO sales; CREATE VIEW app.orders AS SELECT * FROM app.sales": {},
    "ALTER TABLE app.orders SET SCHEMA old": {"orders": ("table renamed to shop.old.orders", "copy report")},
    'ALTER TABLE ONLY "app"."orders" RENAME COLUMN "note" TO "remark"': {
        "orders": ("note renamed to remark", "report")
    },
    "ALTER TABLE app.orders ALTER total TYPE numeric(12, 2), ALTER COLUMN id SET DATA TYPE integer": {
        "orders": ("total changed from numeric(10,2) to numeric(12, 2)", "")
    },
    "SET search_path TO raw; ALTER TABLE users ADD age int": {"users": ("age added (int)", "")},
    "ALTER TABLE app.orders ADD COLUMN x int": {"orders": ("x added (int)", "copy")},
    BOTH.format("ADD COLUMN x int"): {"copy": ("x added (int)", ""), "orders": ("x added (int)", "")},
    BOTH.format("DROP fax"): {"copy": ("fax removed", ""), "orders": ("fax removed", "")},
    "ALTER TABLE app.log ADD x int NOT NULL DEFAULT 0": {"log": ("x added (int)", "")},
    "ALTER TABLE app.log ADD x int DEFAULT 0 NOT NULL; ALTER TABLE app.log ALTER COLUMN x DROP DEFAULT": {
        "log": ("x added (int)", "append")
    },
    "ALTER TABLE app.log ALTER note SET NOT NULL": {"log": ("note is now not null", "append?")},
    "ALTER TABLE app.log ALTER id SET NOT NULL": {"log": ("id is now not null", "")},
    "ALTER TABLE app.users DROP email": {"users": ("email removed", "mail")},
    "ALTER TABLE app.users RENAME email TO mail": {"users": ("email renamed to mail", "")},
    "CREATE OR REPLACE VIEW app.emails AS SELECT ''::text AS email; ALTER TABLE app.users DROP email": {
        "users": ("email removed", "")
    },
    "DROP VIEW app.emails; CREATE VIEW app.emails AS SELECT email AS address FROM app.users": {
        "emails": ("email removed, address added", "mail")
    },
    "DROP SCHEMA raw CASCADE": {"copy": ("table dropped", "copy"), "users": ("table dropped", "")},
    "ALTER TABLE app.log DROP id;\n-- migrate:down\nALTER TABLE app.log ADD id int": {"log": ("id removed", "append")},
    "# it's MySQL\nALTER TABLE `leads` CHANGE phone mobile varchar(20) COMMENT 'a, b\\'s', ADD KEY k (id), ENGINE=x": {
        "leads": ("phone renamed to mobile", "call")
    },
    "ALTER TABLE leads MODIFY id int NOT NULL AUTO_INCREMENT;\nDELIMITER //\n"
    "CREATE PROCEDURE p() BEGIN SELECT 1; DROP TABLE leads; END //\nDELIMITER ;": {},
    "ALTER TABLE leads ADD twice int AS (id * 2) NOT NULL": {"leads": ("twice added (int)", "")},
    "CREATE TABLE leads2 LIKE leads; RENAME TABLE leads TO old, leads2 TO leads": {},
}


@pytest.mark.parametrize("script", CASES)
def test_the_net_change_is_judged(graph, script):
    review = graph.check_sql({"m.sql": script})
    assert (summary(review), review.unchecked) == (CASES[script], ())


@pytest.mark.parametrize(
    ("saved", "line"),
    [
        ("\ufeff-- don't; DROP TABLE app.log;\r\n\r\nalter table app.orders\r\n  drop /* a; 'b */ column note", 3),
        ("\\set ON_ERROR_STOP on\n\\echo it's running\nBEGIN;\nALTER TABLE app.orders DROP note;\nCOMMIT;", 4),
        ("COPY app.log FROM stdin;\n1\tit's; DROP TABLE app.log\n\\.\nALTER TABLE ${schema}.orders DROP note;", 4),
        (
            "DO $$\nDECLARE a int; b text;\nBEGIN\n  IF EXISTS (SELECT 1 FROM pg_class) THEN\n"
            "    ALTER TABLE app.orders DROP COLUMN note;\n  ELSE RAISE NOTICE 'no; more';\n  END IF;\n"
            "EXCEPTION WHEN others THEN NULL;\nEND $$;",
            5,
        ),
        ("DO $x$ BEGIN EXECUTE 'ALTER TABLE app.orders DROP note'; END $x$ LANGUAGE plpgsql", 1),
    ],
)
def test_files_as_people_save_them(graph, saved, line):
    review = graph.check_sql({"m.sql": saved})
    [verdict] = review.verdicts
    assert (verdict.line, review.severity, review.unchecked) == (line, "breaking", ())
    assert verdict.impact == graph.check("app.orders", drop=["note"]).impact


@pytest.mark.parametrize(
    ("statement", "reason"),
    [
        ("ALTER TABLE app.nothing DROP a", "app.nothing is not a known table"),
        ("ALTER TABLE app.log DROP nothing", "has no column nothing"),
        ("ALTER TABLE app.log FROB 'a-secret'", "not understood: ALTER TABLE app.log FROB…"),
        ("CALL migrate()", "not understood: CALL migrate()"),
        ("DO $$ BEGIN EXECUTE format('DROP TABLE %I', t); END $$", "not understood: EXECUTE format("),
        ("DO $$ BEGIN EXECUTE 'ALTER TABLE app.log DROP ' || c; END $$", "not understood: EXECUTE"),
        ("DROP TYPE mood CASCADE", "not understood"),
        ("\\i other.sql", "not understood"),
        ("UPDATE app.log SET note = 'open;\nDROP TABLE app.log", "never closed"),
        ("UPDATE app.log SET id = 1\nDROP TABLE app.log", "not understood"),
        ("DROP TABLE app.log; CREATE TABLE app.log AS SELECT * FROM nothing", "its new columns are not known"),
    ],
)
def test_what_is_not_judged_is_listed_and_fails_the_check_if_it_names_a_table_in_use(graph, statement, reason):
    review = graph.check_sql({"m.sql": f"SELECT 1;\n{statement}"})
    [unchecked] = review.unchecked
    assert (review.verdicts, unchecked.file, unchecked.line) == ((), "m.sql", 2)
    in_use = "app.log" in statement
    assert (review.severity, len(unchecked.tables)) == (("breaking", 1) if in_use else ("warning", 0))
    assert reason in unchecked.reason


def test_an_empty_file_is_listed_since_the_command_that_prints_it_may_have_failed(graph):
    assert graph.check_sql({"-": "\n"}).unchecked[0].reason == "It is empty."


def test_flyway_files_go_by_version_and_undo_files_are_left_out(graph):
    files = {"V10__b.sql": "ALTER TABLE app.log DROP x", "V2__a.sql": "ALTER TABLE app.log ADD x int"}
    review = graph.check_sql(files | {"U2__a.sql": "DROP TABLE app.log"})
    assert (review.verdicts, [each.file for each in review.unchecked]) == ((), ["U2__a.sql"])


def test_an_ambiguous_name_is_an_error_that_says_what_to_do(graph):
    with pytest.raises(UsageError, match=r"m.sql:1: app.twice fits 2 tables; give --namespace"):
        graph.check_sql({"m.sql": "DROP TABLE app.twice"})
    with pytest.raises(UsageError, match="qualify it"):
        graph.check_sql({"m.sql": "DROP TABLE users"})
    assert graph.check_sql({"m.sql": "DROP TABLE app.twice"}, namespace="postgresql://other").severity == "warning"


def test_one_path_in_two_buckets_is_two_tables(graph):
    script = "ALTER TABLE delta.`s3://raw/hits` DROP COLUMN id; ALTER TABLE delta.`s3://lake/hits` DROP COLUMN day"
    verdicts = graph.check_sql({"m.sql": script}).verdicts
    failing = {verdict.dataset.namespace: [job.name for job in verdict.impact.jobs] for verdict in verdicts}
    assert failing == {"s3://raw": ["other"], "s3://lake": ["scan"]}
