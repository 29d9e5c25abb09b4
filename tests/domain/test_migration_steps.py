from wakeline.domain.migrations.apply import Migration
from wakeline.domain.migrations.tables import KnownTable
from wakeline.domain.sql.ddl import read_steps
from wakeline.schemas.columns import Column


def changes(script, dialect, names, kind="int"):
    """Each of the tables has the one column `a`."""
    tables = [KnownTable(name, f"{dialect}://db", name, (Column(("a",), kind),), True) for name in names]
    migration = Migration(dialect, lambda name: [t for t in tables if t.name.endswith(".".join(name))], lambda _: [])
    for line, step in read_steps(script, dialect):
        migration.apply("V1__x.sql", line, step)
    assert not migration.unchecked
    return [(net.table.name, c.kind, c.worst) for net in migration.net_changes() for c in net.changes]


def test_a_name_means_the_first_table_on_the_search_path():
    script = 'SET search_path TO "$user", app, public; ALTER TABLE t DROP a'
    assert changes(script, "postgres", ["shop.public.t", "shop.app.t"]) == [("shop.app.t", "removed", "breaking")]


def test_a_catalog_can_be_chosen():
    script = "USE CATALOG prod; USE SCHEMA s; ALTER TABLE t DROP COLUMN a"
    assert changes(script, "databricks", ["dev.s.t", "prod.s.t"]) == [("prod.s.t", "removed", "breaking")]


def test_a_new_type_with_no_size_has_the_default_size():
    script = "ALTER TABLE t ALTER COLUMN a TYPE varchar"
    assert changes(script, "redshift", ["d.s.t"], "varchar(4000)") == [("d.s.t", "retyped", "breaking")]
