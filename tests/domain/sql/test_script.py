import pytest

from tests.domain.sql.notation import assert_lineage, direct, names, pairs, resolved, words
from wakeline.domain.sql import Outline, outline

SWAP = """create table raw.m_new as select id, a from app.t; alter table raw.m rename to m_old;
    alter table raw.m_new rename to m; drop table raw.m_old"""


@pytest.mark.parametrize(
    ("sql", "edges", "filters", "needs"),
    [
        (SWAP, "t.id>id t.a>a", "", "t.id t.a"),
        (
            "create temp table w as select * from t where b; insert into o (x) select a from w",
            "t.a>x",
            "t.b",
            "t.a t.b o.x",
        ),
        (
            "create temp table w on commit drop as select * from t; create table m as select * from pg_temp.w",
            "t.id>id* t.a>a* t.b>b*",
            "",
            "",
        ),
        (
            "create table w (p int); insert into w select a from t where b; update w set p = c from u;"
            " insert into o (x) select p from w; drop table w",
            "t.a>x u.c>x",
            "t.b",
            "t.a t.b u.c o.x",
        ),
        (
            "create temp table w as select a from t; insert into o (x) table w;"
            " truncate w; insert into w select c from u; insert into o (y) table w",
            "t.a>x u.c>y",
            "",
            "t.a u.c o.x o.y",
        ),
        (
            "create temp table w as select a, b from t; alter table w rename column a to p;"
            " alter table w drop column b; alter table w add column q int; create table m as select * from w",
            "t.a>p",
            "",
            "t.a t.b",
        ),
        ("create temp table t as select c as a from u; create table m as select a from t", "u.c>a", "", "u.c"),
        ("create table m as select * from o; select x from m", "o.x>x o.y>y* o.z>z*", "", "o.x"),
        ("create table m as select a from t; create table k as select a from m", "t.a>a m.a>a", "", "t.a"),
        ("create table if not exists m (p int); insert into m select a from t", "t.a>p", "", "m.p t.a"),
        ("alter table o add column k int; update o set k = x", "o.x>k", "", "o.x"),
        ("create temp table w as select s from n; create table m as select (s).p from w", "n.s.p>p", "", "n.s n.s.p"),
    ],
)
def test_lineage_is_followed_through_the_tables_that_a_script_makes(sql, edges, filters, needs):
    assert_lineage(resolved(sql, target=None), edges, filters, needs)


def test_a_build_and_swap_writes_the_final_name():
    assert outline(SWAP, "") == Outline((("app", "t"),), (("raw", "m"),), ("m_new", "m_old"), (), (), False, (), ())
    assert resolved(SWAP).created == {("raw", "m"): ("id", "a")}


@pytest.mark.parametrize(
    ("sql", "writes", "drops", "renames"),
    [
        ("drop table s.a, b", "", "s.a b", ""),
        ("drop table if exists a cascade; create table a (p int)", "a", "", ""),
        ("drop table if exists w; create table w (p int); drop table w", "", "", ""),
        ("drop table s.w; create table db.s.w (p int)", "s.w", "", ""),
        ("alter table s.a rename to b; alter table s.b rename to c", "", "", "s.a>s.c"),
        ("alter table a rename to b; alter table b rename to a", "", "", ""),
        ("alter table s.a set schema old", "", "", "s.a>old.a"),
        ("alter materialized view a rename to b", "", "", "a>b"),
        ("alter table a rename to b; drop table b", "", "a", ""),
        ("alter table a rename to a_backup; create table a (p int)", "a", "", ""),
        ("truncate b; alter table a rename to c; alter table b rename to a", "a", "", "a>c b>a"),
    ],
)
def test_drops_and_renames_are_those_left_at_the_end(sql, writes, drops, renames):
    found = outline(sql, "postgres")
    assert (names(found.writes), names(found.drops)) == (words(writes), words(drops))
    assert [f"{'.'.join(old)}>{'.'.join(new)}" for old, new in found.renames] == words(renames)


def test_local_names_leave_out_those_of_real_tables():
    sql = "create temp table W as with Paid as (select 1), t as (select * from s.t) select * from t, Paid p, s.u u"
    found = outline(sql, "postgres")
    assert (found.local_names, names(found.reads), found.writes) == (("p", "paid", "w"), ["s.t", "s.u"], ())


@pytest.mark.parametrize(
    ("sql", "is_query"),
    [
        ("/* a model */ with s as (select 1) select * from s;", True),
        ("(select 1) union (select 2)", True),
        ("select from where", True),
        ("select 1; select 2", True),
        ("select 1 into m", False),
        ("with s as (select 1) insert into m table s", False),
        ("", False),
    ],
)
def test_a_single_bare_query_is_told_from_a_script(sql, is_query):
    assert outline(sql, "postgres").is_query is is_query


def test_a_star_passes_through_a_temporary_table_when_no_schema_is_known():
    result = resolved("create temp table w as select * from t; create table m as select *, a as k from w", tables={})
    assert (result.star_tables, direct(result), result.doubts) == (((("t",), ("m",)),), ["t.a>k"], ())


def test_statements_with_no_bearing_on_lineage_are_no_doubt():
    sql = """begin; set search_path = a, b; lock table t; create index i on t (a); analyze t; vacuum;
        grant select on t to someone; comment on table t is 'a; b'; alter table t owner to someone;
        alter table t add primary key (a); create schema s; explain select b from t;
        create function f() returns int as $$ select b from t; $$ language sql; commit"""
    result = resolved(sql)
    assert (result.doubts, result.needs, result.reads, result.writes) == ((), (), (), ())


def test_a_statement_that_cannot_be_parsed_doubts_only_its_own_words():
    sql = "create table m as select * from u; insert into o (x) select a, id from t where )("
    result = resolved(f"select b from t; {sql}")
    assert pairs(result.doubts) == ["o.x", "t.a", "t.id"]
    assert (pairs(result.needs), direct(result)) == (["t.b"], words("u.id>id* u.c>c* u.d>d*"))
    assert outline(sql, "postgres").problems == ("A statement that starts with INSERT could not be parsed.",)
    assert names(result.writes) == ["m", "o"]


@pytest.mark.parametrize(
    ("sql", "doubts"),
    [
        ("select a from t )(", ".a .from .select .t"),
        ("select b from t; select * from t )(", "t."),
        ("call load_orders(1)", "."),
        ("do $$ begin delete from t; end $$", "."),
        ("select load_orders()", "."),
        ("refresh materialized view m", "."),
        ("select a from {{ ref('t') }}", "."),
        ("select a from t_{{ ds_nodash }}", "."),
    ],
)
def test_what_cannot_be_seen_is_a_doubt(sql, doubts):
    assert pairs(resolved(sql).doubts) == words(doubts)
    assert outline(sql, "postgres").problems


def test_a_temporary_table_stays_local_when_its_query_cannot_be_parsed():
    found = outline("create temp table w as select )(; insert into o (x) select p from w", "postgres")
    assert (found.reads, names(found.writes), found.local_names) == ((), ["o"], ("w",))


BREWLY = {
    "orders": "id customer_id status updated_at",
    "customers": "id email phone fax",
    "stg_customers": "id email phone fax",
    "fct_orders": "order_id customer_id order_date status net_amount",
    "dim_customers": "customer_id country",
    "finance_daily": "day country revenue",
}


def test_brewlys_incremental_load_copies_each_column_through_its_temporary_table():
    sql = """CREATE TEMP TABLE changed AS SELECT id, customer_id, status, updated_at FROM app.orders
        WHERE updated_at > (SELECT coalesce(max(updated_at), '1970-01-01') FROM raw.orders);
        DELETE FROM raw.orders USING changed WHERE raw.orders.id = changed.id;
        INSERT INTO raw.orders SELECT * FROM changed"""
    result, columns = resolved(sql, "", BREWLY), words(BREWLY["orders"])
    app, raw = ("app", "orders"), ("raw", "orders")
    assert [edge[:4] for edge in result.edges if edge.direct] == [(app, column, raw, column) for column in columns]
    assert list(result.needs) == [(table, column) for table in (app, raw) for column in columns]
    assert (result.doubts, outline(sql, "").local_names) == ((), ("changed",))


def test_brewlys_full_load_needs_no_column():
    sql = "DROP TABLE IF EXISTS raw.customers CASCADE; CREATE TABLE raw.customers AS SELECT * FROM app.customers"
    edges = " ".join(f"customers.{column}>{column}*" for column in BREWLY["customers"].split())
    assert_lineage(resolved(sql, "", BREWLY), edges, "", "")


def test_brewlys_dimension_needs_phone_and_not_fax():
    sql = """with customers as (select * from "brewly"."staging"."stg_customers"),
        final as (select customers.id as customer_id, customers.phone from customers) select * from final"""
    assert pairs(resolved(sql, "postgres", BREWLY).needs) == ["stg_customers.id", "stg_customers.phone"]


def test_brewlys_report_is_fed_through_its_temporary_table():
    sql = """CREATE TEMP TABLE changed AS SELECT o.order_date, c.country, o.net_amount FROM marts.fct_orders o
        JOIN marts.dim_customers c ON c.customer_id = o.customer_id WHERE o.status <> 'cancelled';
        TRUNCATE reporting.finance_daily; INSERT INTO reporting.finance_daily (day, country, revenue)
        SELECT order_date, country, sum(net_amount) FROM changed GROUP BY 1, 2"""
    edges = "fct_orders.order_date>day dim_customers.country>country fct_orders.net_amount>revenue"
    assert direct(resolved(sql, "", BREWLY)) == words(edges)
