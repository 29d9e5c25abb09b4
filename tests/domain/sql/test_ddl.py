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
    ],
)
def test_a_statement(dialect, script, steps):
    assert "; ".join(shown(step) for _, step in read_steps(script, dialect)) == steps
