"""A statement that changes no shape is never read as one that does, nor the reverse."""

import pytest

from wakeline.domain.sql.ddl import read_steps


def shown(step):
    said = [step.kind, ".".join(step.other), step.column, str(step.rule or "")]
    for name, kind, not_null, has_default in step.definitions:
        said += [name * (name != step.column), kind, {True: "not-null", False: "null"}.get(not_null, "")]
        said += [{True: "default", False: "no-default"}.get(has_default, "")]
    return " ".join(filter(None, said))


@pytest.mark.parametrize(
    ("dialect", "clause", "steps"),
    [
        ("postgres", "RENAME key TO k", "alter key k"),
        ("postgres", "ALTER key TYPE bigint", "alter key bigint"),
        ("postgres", "ADD CONSTRAINT c NOT NULL a", "alter a not-null"),
        ("postgres", "ADD NOT NULL a NOT VALID", "alter a not-null"),
        ("postgres", "ADD PRIMARY KEY (a, b)", "add_rule unique (a, b)"),
        ("postgres", "DROP CONSTRAINT IF EXISTS t_pkey CASCADE", "drop_rule t_pkey"),
        ("postgres", "ADD CONSTRAINT e EXCLUDE USING gist (a WITH =)", ""),
        ("postgres", "ADD feature text, DROP projection", "add feature text null no-default; remove projection"),
        ("mysql", "DROP PRIMARY KEY, ADD UNIQUE KEY k (a)", "drop_rule unique PRIMARY; add_rule unique (a)"),
        ("mysql", "RENAME INDEX i TO j, ADD INDEX k (a), ALTER COLUMN a SET INVISIBLE", "alter a"),
        ("snowflake", "MODIFY COLUMN c SET MASKING POLICY p", "alter C"),
        ("snowflake", "MODIFY c DROP NOT NULL", "alter C null"),
        ("snowflake", "ALTER COLUMN c VARCHAR(20)", "alter C VARCHAR(20)"),
        ("snowflake", "ALTER c UNSET TAG pii", "alter C"),
        ("snowflake", "ADD ROW ACCESS POLICY p ON (a)", ""),
        ("snowflake", "DROP CLUSTERING KEY", ""),
        ("databricks", "CHANGE COLUMN c COMMENT 'x'", "alter c"),
        ("databricks", "ALTER COLUMN c AFTER d", "alter c"),
        ("databricks", "ADD IF NOT EXISTS PARTITION (d = 1)", ""),
        ("oracle", "MODIFY (c NOT NULL)", "alter C not-null"),
        ("oracle", "MODIFY c VARCHAR2(9)", "alter C VARCHAR2(9)"),
        ("oracle", "SET UNUSED (a, b)", "remove A; remove B"),
        ("oracle", "DROP COLUMN a CASCADE CONSTRAINTS", "remove A"),
        ("tsql", "ADD CONSTRAINT df DEFAULT (0) FOR a", "alter a default"),
        ("tsql", "WITH CHECK ADD CONSTRAINT f FOREIGN KEY (a) REFERENCES u (id)", "add_rule foreign key f (a)"),
        ("postgres", "ALTER a SET DEFAULT NULL", "alter a no-default"),
        ("postgres", "DROP partition", "remove partition"),
        ("postgres", "ADD a int NOT NULL REFERENCES identity ON DELETE SET DEFAULT", "add a int not-null no-default"),
        ("postgres", "ADD a int CHECK (f(a) > 0 OR b IS NOT NULL)", "add a int null no-default"),
        ("postgres", "ADD a int NOT NULL GENERATED ALWAYS AS (b) STORED", "add a int not-null default"),
        ("mysql", "CHANGE note comment text", "alter note comment text null no-default"),
        ("mysql", "CHANGE kind type text", "alter kind type text null no-default"),
        ("mysql", "MODIFY a SET('x', 'a default') NOT NULL", "alter a SET('x', 'a default') not-null no-default"),
        ("mysql", "ADD CONSTRAINT UNIQUE (a), KEY_BLOCK_SIZE=8", "add_rule unique (a)"),
        ("snowflake", "DROP COLUMN a, comment, owner", "remove A; remove COMMENT; remove OWNER"),
        ("snowflake", "ALTER (COLUMN a SET NOT NULL, b DROP DEFAULT)", "alter A not-null; alter B no-default"),
        ("snowflake", "MODIFY a TYPE text, COLUMN b DROP NOT NULL", "alter A text; alter B null"),
        ("snowflake", "ALTER a SET TAG x = '1', y = '2'", "alter A"),
        ("snowflake", "ADD a text WITH MASKING POLICY p", "add A text null no-default"),
        ("databricks", "DROP COLUMNS IF EXISTS (a, b)", "remove a; remove b"),
        ("databricks", "DROP COLUMNS a, b", "remove a; remove b"),
        ("databricks", "CHANGE COLUMN a TYPE bigint", "alter a bigint"),
        ("bigquery", "ADD COLUMN a STRUCT<x INT64 NOT NULL>", "add a STRUCT<x INT64 NOT NULL> null no-default"),
        ("bigquery", 'ADD COLUMN a DATE OPTIONS(description="not null")', "add a DATE null no-default"),
        ("clickhouse", "MODIFY TTL d + INTERVAL 1 DAY", ""),
    ],
)
def test_a_clause(dialect, clause, steps):
    assert "; ".join(shown(step) for _, step in read_steps(f"ALTER TABLE t {clause}", dialect)) == steps


@pytest.mark.parametrize(
    ("dialect", "script", "steps"),
    [
        ("tsql", "EXEC sp_rename N'dbo.t.a', N'b', N'COLUMN'", "alter a b"),
        ("tsql", "EXECUTE sys.sp_rename @objname = 'dbo.t', @newname = 'u'", "rename u"),
        ("tsql", "EXEC sp_rename 't.ix', 'ix2', 'INDEX'", ""),
        ("tsql", "ALTER SCHEMA old TRANSFER dbo.t", "rename old.t"),
        ("tsql", "IF OBJECT_ID('t') IS NOT NULL\n  DROP TABLE t\nALTER TABLE u DROP COLUMN a", "drop; remove a"),
        ("tsql", "EXEC sp_addextendedproperty 'MS_Description', 'x'", ""),
        ("oracle", "RENAME t TO u", "rename U"),
        ("postgres", "DROP INDEX CONCURRENTLY app.t_a_key", "drop_rule t_a_key"),
        ("postgres", "CREATE UNIQUE INDEX i ON t USING btree (a DESC) WHERE b", "add_rule unique i (a)"),
        ("postgres", "CREATE INDEX i ON t (a)", ""),
        ("postgres", "DROP INDEX i, j", "drop_rule i; drop_rule j"),
        ("postgres", "ALTER TYPE address DROP ATTRIBUTE zip", "unread"),
        ("mysql", "/*!50001 DROP VIEW v */; /*!40101 SET NAMES utf8 */;", "drop"),
        ("oracle", "BEGIN EXECUTE IMMEDIATE 'DROP TABLE t'; END;", "drop"),
        ("oracle", "BEGIN EXECUTE IMMEDIATE 'DROP TABLE ' || name; END;", "unread"),
        ("tsql", "BEGIN TRY ALTER TABLE t DROP COLUMN a; END TRY", "remove a"),
        ("bigquery", "BEGIN IF x THEN DROP TABLE d.t; END IF; END;", "drop"),
        ("bigquery", "CREATE OR REPLACE TABLE FUNCTION d.f() AS SELECT 1; DROP TABLE FUNCTION d.f", ""),
        ("snowflake", "USE ROLE r; CREATE STREAM s ON TABLE t; ALTER TASK k RESUME", ""),
        ("snowflake", "ALTER SCHEMA a SWAP WITH b; DROP DYNAMIC TABLE t", "unread; drop"),
        ("databricks", "REPLACE TABLE t (a int)", "create t a int null no-default"),
        ("hive", "CREATE TABLE t (a X) PARTITIONED BY (d Y)", "create a X null no-default d Y null no-default"),
    ],
)
def test_a_statement(dialect, script, steps):
    assert "; ".join(shown(step) for _, step in read_steps(script, dialect)) == steps
