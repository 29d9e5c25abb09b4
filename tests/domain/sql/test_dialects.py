import pytest

from tests.domain.sql.notation import assert_lineage, names, pairs, resolved, words
from wakeline.domain.sql import dialect_of, outline, resolve


@pytest.mark.parametrize(
    ("facet", "namespace", "dialect"),
    [
        ("Snowflake", "postgres://db:5432", "snowflake"),
        ("postgresql", "", "postgres"),
        ("default", "redshift://cluster.eu:5439", "redshift"),
        ("", "bigquery", "bigquery"),
        ("", "mssql://db:1433", "tsql"),
        ("", "awsathena://athena.example", "athena"),
        ("", "jdbc:mariadb://db", "mysql"),
        ("", "s3://bucket", ""),
    ],
)
def test_the_dialect_is_the_facets_and_else_the_namespaces(facet, namespace, dialect):
    assert dialect_of(facet, namespace) == dialect


@pytest.mark.parametrize(
    ("dialect", "spelt", "name"),
    [
        ("postgres", 'Shop."Raw".ORDERS', ("shop", "Raw", "orders")),
        ("redshift", '"Raw".Orders', ("raw", "orders")),
        ("snowflake", 'shop."Raw".orders', ("SHOP", "Raw", "ORDERS")),
        ("snowflake", "identifier('raw.orders')", ("RAW", "ORDERS")),
        ("bigquery", "`shop-1.Raw.Orders`", ("shop-1", "Raw", "Orders")),
        ("bigquery", "shop-42.Raw.Orders_2026", ("shop-42", "Raw", "Orders_2026")),
        ("spark", "Raw.`Order Items`", ("raw", "order items")),
        ("databricks", "delta.`/Lake/orders.v2`", ("/Lake/orders.v2",)),
        ("trino", 'Hive."Raw".Orders', ("hive", "raw", "orders")),
        ("mysql", "Raw.`Orders`", ("Raw", "Orders")),
        ("tsql", "Shop.[Raw].[Order 66]", ("shop", "raw", "order 66")),
        ("duckdb", '"Raw".Orders', ("raw", "orders")),
        ("", 'Raw."Orders"', ("raw", "Orders")),
        ("", "`shop-1.raw.orders`", ("shop-1", "raw", "orders")),
        ("", "[raw].[order 66]", ("raw", "order 66")),
        ("no such dialect", "Orders", ("orders",)),
    ],
)
def test_a_tables_name_follows_the_dialects_case_and_quoting(dialect, spelt, name):
    assert outline(f"select 1 from {spelt}", dialect).reads == (name,)


@pytest.mark.parametrize(
    ("dialect", "column", "unlisted"),
    [
        ("postgres", "Email", "email"),
        ("postgres", '"Email"', "Email"),
        ("snowflake", "Email", "EMAIL"),
        ("bigquery", "`Email`", "Email"),
        ("spark", "Email", "Email"),
        ("trino", '"Email"', "Email"),
        ("mysql", "`Email`", "Email"),
        ("tsql", "[Email]", "Email"),
    ],
)
def test_a_column_is_spelt_as_its_schema_has_it_and_else_as_the_dialect_folds_it(dialect, column, unlisted):
    sql = f"select {column} from t"
    assert pairs(resolved(sql, dialect, {"t": "eMail"}).needs) == ["t.eMail"]
    assert pairs(resolved(sql, dialect, {}).needs) == [f"t.{unlisted}"]


def test_columns_that_differ_only_in_case_are_told_apart():
    assert resolve('select "A" from t', "postgres", {("t",): ["a", "A"]}).needs == ((("t",), "A"),)


def test_a_quoted_cte_hides_a_table_only_where_case_is_ignored():
    sql = 'with "T" as (select 1) select * from t'
    assert (outline(sql, "postgres").reads, outline(sql, "trino").reads) == ((("t",),), ())


# For each dialect: the SQL, its direct edges, the columns that choose its rows, and the columns that it needs.
CASES = {
    "snowflake": [
        ("select * exclude (a) replace (b + 1 as b) rename (id as k) from t", "t.id>K t.b>B", "", "t.id t.a t.b"),
        ("select a + 1 as k, k * 2 as m from t where m > 1", "t.a>K t.a>M", "t.a", "t.a"),
        ("select a:x.y::int as k from t qualify rank() over (order by b) = 1 // why", "t.a>K", "t.b", "t.a t.b"),
        ("select f.value as k from t, lateral flatten(input => a) f", "t.a>K", "t.a", "t.a"),
        ("select p from t pivot (sum(a) for b in ('p', 'q')) v (id, p, q)", "t.a>P", "t.b", "t.id t.a t.b"),
        ("select * from t unpivot (v for k in (a, b))", "t.id>id* t.a>V t.b>V", "", "t.a t.b"),
        ("with r as (select a from t union all select a from r) select a from r", "t.a>A", "", "t.a"),
        ("create table m clone t", "t.id>id* t.a>a* t.b>b*", "", ""),
        ("insert all when a then into o (x) values (b) select * from t", "t.b>x", "t.a", "o.x t.a t.b"),
        ("copy into t (a) from (select $1:a from @stage/day)", "", "", "t.a"),
        ("copy into t from @stage match_by_column_name = case_insensitive", "", "", ""),
    ],
    "bigquery": [
        ('select * except (a) from t where b = "it\'s" # why', "t.id>id* t.b>b", "t.b", "t.a t.b"),
        ("select s.p, v.s.q.r from p.d.n v", "n.s.p>p n.s.q.r>r", "", "n.s n.s.p n.s.q n.s.q.r"),
        ("select i.sku from n, unnest(items) i", "n.items.sku>sku", "n.items", "n.items n.items.sku"),
        ("select qty from n, unnest(items)", "n.items.qty>qty", "n.items", "n.items n.items.qty"),
        ("select s.q.* from n", "n.s.q.r>r*", "", "n.s n.s.q"),
        ("select date_trunc(a, month), count(*) from t group by all", "t.a>f0_", "t.a", "t.a"),
        (
            "merge o using t on false when not matched then insert row",
            "t.id>x t.a>y t.b>z",
            "",
            "o.x o.y o.z t.id t.a t.b",
        ),
        ("merge o using t on false when not matched by source and x then delete", "", "o.x", "o.x"),
        ("declare d, e date default '2026-01-01'; select a, e from t where b > d", "t.a>a", "t.b", "t.a t.b"),
        ("begin insert into o (x) select a from t; end", "t.a>x", "", "o.x t.a"),
    ],
    "spark": [
        ("select i.sku from n lateral view explode(items) e as i", "n.items.sku>sku", "n.items", "n.items n.items.sku"),
        ("select transform(a, v -> v.p + b) as k from t", "t.a>k t.b>k", "", "t.a t.b"),
        ("insert overwrite table o partition (x = '1') select a, b from t", "t.a>y t.b>z", "", "o.x o.y o.z t.a t.b"),
        ("select * from t left semi join u on a = c", "t.id>id* t.a>a t.b>b*", "t.a u.c", "t.a u.c"),
        (
            "create temporary view w as select a from t; cache table v as select * from w; select a from v",
            "t.a>a",
            "",
            "t.a",
        ),
    ],
    "databricks": [
        (
            "merge into t using (select id, c as a, d as b from u) s on t.id = s.id"
            " when matched then update set * when not matched then insert *",
            "u.id>id u.c>a u.d>b",
            "t.id u.id",
            "t.id u.id u.c u.d",
        ),
        ("insert into o by name select a as z from t", "t.a>z", "", "o.z t.a"),
        ("copy into t from '/landing' fileformat = csv", "", "", ""),
    ],
    "trino": [
        ("select k from t cross join unnest(a) with ordinality as v (k, i)", "t.a>k", "t.a", "t.a"),
        ("select s.p, id + 1 from n", "n.s.p>p n.id>_col1", "", "n.id n.s n.s.p"),
    ],
    "mysql": [
        ('select a as \'k1\' from t where b = "it\\"s" # why', "t.a>k1", "t.b", "t.a t.b"),
        ("update t join u on t.id = u.id set t.a = c, d = b", "u.c>a t.b>d", "t.id u.id", "t.id t.a t.b u.id u.c u.d"),
        ("delete v from t v join u on a = c", "", "t.a u.c", "t.a u.c"),
        ("replace into o (x) select a from t", "t.a>x", "", "o.x t.a"),
        (
            "insert into o (x) select a from t on duplicate key update y = values(x) + t.b",
            "t.a>x t.a>y t.b>y",
            "",
            "o.x o.y t.a t.b",
        ),
    ],
    "tsql": [
        ("select top 5 k = [a] from dbo.t with (nolock)", "t.a>k", "", "t.a"),
        ("select k from t cross apply (select a + c as k from u) v", "t.a>k u.c>k", "", "t.a u.c"),
        ("update v set x = a from o v join t on y = id", "t.a>x", "o.y t.id", "o.x o.y t.a t.id"),
        ("select * from t pivot (sum(a) for b in ([p], [q])) v", "t.id>id* t.a>p t.a>q", "t.b", "t.a t.b"),
        ("declare @w table (k int); insert @w select a from t; select k from @w", "t.a>k", "", "t.a"),
        (
            """set nocount on
            if object_id('tempdb..#w') is not null drop table #w
            select case when a = 1 then b else 0 end as k into #w from t
            GO
            if @full = 1 begin
                with s as (select k from #w) insert into o (x) select k from s union all select c from u
            end else update o set y = 1""",
            "t.a>x t.b>x u.c>x",
            "",
            "o.x o.y t.a t.b u.c",
        ),
    ],
    "duckdb": [
        ("select a from t union by name select c, d as a from u", "t.a>a u.d>a u.c>c", "", "t.a u.c u.d"),
        ("select [v + b for v in a] as k from t", "t.a>k t.b>k", "", "t.a t.b"),
    ],
}


@pytest.mark.parametrize(("dialect", "case"), [(dialect, case) for dialect in CASES for case in CASES[dialect]])
def test_each_dialects_own_syntax_is_understood(dialect, case):
    sql, *expected = case
    assert_lineage(resolved(sql, dialect), *expected)


@pytest.mark.parametrize(
    ("dialect", "sql"),
    [
        ("snowflake", "create table w as select a from t; alter table m swap with w; drop table w"),
        ("mysql", "create table w as select a from t; rename table m to old, w to m; drop table old"),
        ("tsql", "select a into w from t; exec sp_rename 'm', 'old'; exec sp_rename N'w', N'm'; drop table old"),
    ],
)
def test_each_dialects_swap_writes_the_final_name(dialect, sql):
    found = outline(sql, dialect)
    assert ([name.lower() for name in names(found.writes)], found.drops, found.renames) == (["m"], (), ())


@pytest.mark.parametrize(
    ("dialect", "sql", "doubts"),
    [
        ("duckdb", "select columns('a.*') from t", "t."),
        ("databricks", "merge into m using t on true when matched then update set *", "m."),
        ("redshift", "unload ('select a from t') to 's3://bucket'", "."),
        ("tsql", "exec dbo.load_orders @day = '2026-01-01'", "."),
    ],
)
def test_columns_that_the_text_does_not_give_are_in_doubt(dialect, sql, doubts):
    assert pairs(resolved(sql, dialect).doubts) == words(doubts)


def test_the_body_of_a_procedure_is_not_taken_to_run():
    found = outline("create procedure p() begin delete from t; delete from u; end", "mysql")
    assert (found.writes, len(found.problems)) == ((), 1)


@pytest.mark.parametrize(
    "sql",
    [
        "select as value array_agg(t limit 1)[offset(0)] from t",
        "select v.* from u join (select as value t from t) v on true",
        "select v.* from (select (select as value t) v from t)",
    ],
)
def test_a_row_that_is_selected_as_a_value_keeps_its_columns(sql):
    edges = resolved(sql, "bigquery").edges
    assert sorted((e.source_column, e.target_column) for e in edges) == [("a", "a"), ("b", "b"), ("id", "id")]
