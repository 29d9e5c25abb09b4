import pytest

from tests.domain.sql.notation import assert_lineage, indirect, names, pairs, resolved, words

# Each case is the SQL, its direct edges, the columns that choose its rows, and the columns that it needs.
CASES = [
    ("create table m as select a from t where b with no data", "t.a>a", "t.b", "t.a t.b"),
    ("create or replace view m (p) as select a, b from t", "t.a>p t.b>b", "", "t.a t.b"),
    ("create materialized view m as select * from t", "t.id>id* t.a>a* t.b>b*", "", ""),
    ("select a into m from t", "t.a>a", "", "t.a"),
    ("insert into o (z, x) select a, b from t", "t.a>z t.b>x", "", "o.z o.x t.a t.b"),
    ("insert into o select * from t", "t.id>x t.a>y t.b>z", "", "o.x o.y o.z t.id t.a t.b"),
    ("insert into o values (1, default, (select a from t))", "t.a>z", "", "o.x o.y o.z t.a"),
    ("insert into o (x, y) values %s", "", "", "o.x o.y"),
    ("insert into o default values", "", "", ""),
    (
        "insert into o as v (x, y) select id, a from t on conflict (x) do update set z = excluded.y + v.z",
        "t.id>x t.a>y t.a>z o.z>z",
        "o.x",
        "o.x o.y o.z t.id t.a",
    ),
    ("update o set x = y where z", "o.y>x", "o.z", "o.x o.y o.z"),
    ("update o v set x = a from t where v.y = id", "t.a>x", "o.y t.id", "o.x o.y t.a t.id"),
    ("update o set (x, y) = (select a, b from t)", "t.a>x t.b>y", "", "o.x o.y t.a t.b"),
    ("update o set (x, y) = (z, 1)", "o.z>x", "", "o.x o.y o.z"),
    ("update n set s.p = a from t", "t.a>s.p", "", "n.s n.s.p t.a"),
    ("delete from o using t where x = id returning y", "", "o.x t.id", "o.x o.y t.id"),
    ("with d as (delete from t returning a) insert into o (x) select a from d", "t.a>x", "", "o.x t.a"),
    (
        "merge into t using u on t.id = u.id when matched and c > 1 then update set a = d"
        " when matched then delete when not matched then insert (id, b) values (id, c)",
        "u.d>a u.id>id u.c>b",
        "t.id u.id u.c",
        "t.id t.a t.b u.id u.c u.d",
    ),
    ("merge into o using t on true when not matched then insert values (1, a, 2)", "t.a>y", "", "o.x o.y o.z t.a"),
    ("copy t from stdin with csv header", "", "", "t.id t.a t.b"),
    ("copy t (a) from program 'cat'", "", "", "t.a"),
    ("copy t (a) to stdout", "", "", "t.a"),
    ("copy (select a from t where b) to stdout", "", "", "t.a t.b"),
]


@pytest.mark.parametrize(("sql", "edges", "filters", "needs"), CASES)
def test_a_write_gives_its_edges_and_needs(sql, edges, filters, needs):
    assert_lineage(resolved(sql), edges, filters, needs)


@pytest.mark.parametrize(
    ("sql", "reads", "writes"),
    [
        ("insert into o select * from t", "t", "o"),
        ("update o set x = 1 where y", "", "o"),
        ("update o set x = y", "o", "o"),
        ("truncate t, u", "", "t u"),
        ("copy t from stdin", "", "t"),
        ("copy t to stdout", "t", ""),
        ("with d as (delete from t returning *) insert into o select * from d", "t", "o t"),
    ],
)
def test_a_write_reads_and_writes_its_tables(sql, reads, writes):
    result = resolved(sql)
    assert (names(result.reads), names(result.writes), result.created) == (words(reads), words(writes), {})


@pytest.mark.parametrize(
    ("dialect", "sql", "tables"),
    [
        ("postgres", "insert into o select * from t", "t"),
        ("postgres", "insert into o select * from (select id, a, b from t) s", ""),
        ("postgres", "insert into o (x, y, z) select * from t", "t"),
        ("postgres", "insert into o values (1, 2, 3)", ""),
        ("mysql", "insert into o values (1, 2, 3)", "o"),
        ("snowflake", "insert into o select * from t", "O T"),
        ("postgres", "copy t from stdin", "t"),
        ("postgres", "copy t (a) from stdin", ""),
        ("postgres", "select * from t union select id, c, d from u", "t"),
        ("postgres", "select * from t union select * from t", ""),
        ("postgres", "create table m (like t); insert into m select * from t", ""),
    ],
)
def test_matching_by_position_breaks_on_any_added_column(dialect, sql, tables):
    assert names(resolved(sql, dialect).breaks_on_any_addition) == words(tables)


@pytest.mark.parametrize(
    ("sql", "additions"),
    [
        ("select a, u.c from t join u using (id)", "u.a"),
        ("select *, a + 1 as k from t", "t.k"),
        ("select t.a from t, u", ""),
    ],
)
def test_an_added_name_breaks_a_query_if_it_would_be_ambiguous_or_a_duplicate(sql, additions):
    assert pairs(resolved(sql).breaks_on_addition) == words(additions)


def test_writing_by_position_to_an_unknown_schema_doubts_only_that_table():
    result = resolved("insert into m select a, b from t")
    assert (pairs(result.doubts), pairs(result.needs), indirect(result)) == (["m."], ["t.a", "t.b"], ["t.a", "t.b"])


def test_a_listed_column_is_needed_whatever_the_schema_says():
    assert pairs(resolved("insert into m (p) select a from t").needs) == ["m.p", "t.a"]
    assert pairs(resolved("insert into o (p) select a from t").missing) == ["o.p"]


def test_more_values_than_columns_is_a_doubt():
    [doubt] = resolved("insert into o select *, 1 from t").doubts
    assert doubt == (("o",), "", "A statement writes 4 values to 3 columns.")
