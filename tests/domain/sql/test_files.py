"""Files that SQL reads and writes, and the schema in which it looks for its tables."""

import pytest

from tests.domain.sql.notation import TABLES, direct, names, pairs, resolved
from wakeline.domain.sql import outline

FILES = TABLES | {"/in/a.parquet": "id x", "/in/b.parquet": "id x", "s3://lake/t": "id y"}


@pytest.mark.parametrize(
    ("sql", "edges"),
    [
        ("select x from read_parquet('/in/a.parquet', hive_partitioning = true)", "/in/a.parquet.x>x"),
        ("select x from '/in/a.parquet'", "/in/a.parquet.x>x"),
        ("select x from read_parquet(['/in/a.parquet', '/in/b.parquet'])", "/in/a.parquet.x>x /in/b.parquet.x>x"),
        ("select d.y from delta_scan('s3://lake/t') d join t using (id)", "s3://lake/t.y>y"),
        ("copy t (a, b) from '/in/a.parquet'", "/in/a.parquet.id>a /in/a.parquet.x>b"),
        ("copy (select a from t) to '/out/t.csv' (header)", "t.a>a"),
    ],
)
def test_a_file_is_a_table(sql, edges):
    found = resolved(sql, "duckdb", FILES)
    assert (direct(found), found.doubts) == (edges.split(), ())


def test_a_file_whose_columns_are_named_by_position_needs_them_all():
    found = resolved("select p from read_csv('/in/a.parquet', names = ['p', 'q'])", "duckdb", FILES)
    assert pairs(found.needs) == ["/in/a.parquet.id", "/in/a.parquet.x"]


def test_spark_writes_a_directory():
    found = resolved("insert overwrite directory '/out/t' select a from t", "spark")
    assert (names(found.writes), direct(found)) == (["/out/t"], ["t.a>a"])


@pytest.mark.parametrize(
    ("dialect", "sql", "reads"),
    [
        ("postgres", "set search_path to app; select 1 from t, other.u", "app.t other.u"),
        ("postgres", "set search_path = app, public; select 1 from t", "t"),
        ("postgres", "set search_path to app; create temp table w as select 1 from t; select 1 from w", "app.t"),
        ("mysql", "use shop; select 1 from t", "shop.t"),
        ("snowflake", "use warehouse w; use database d; use schema s; select 1 from t, x.u", "D.S.T D.X.U"),
        ("tsql", "USE bank\nGO\nSELECT 1 FROM dbo.t", "bank.dbo.t"),
        ("databricks", "use catalog c; use s; select 1 from t", "c.s.t"),
        ("trino", "use hive.web; select 1 from t", "hive.web.t"),
    ],
)
def test_use_and_the_search_path_are_followed(dialect, sql, reads):
    assert names(outline(sql, dialect).reads) == reads.split()
