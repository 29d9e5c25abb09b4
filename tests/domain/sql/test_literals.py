import pytest
from hypothesis import given
from hypothesis import strategies as st

from wakeline.domain.sql import mask_credentials, mask_literals, strip_literals


@pytest.mark.parametrize(
    ("dialect", "sql", "stripped"),
    [
        ("", "select t1.a2, 'it''s', 1.5e3, .5, 0xff -- why", "select t1.a2, '', 0, 0, 0"),
        ("", "where a in (1, 2, 3) and b in ('x', 'y')", "where a in (0) and b in ('')"),
        ("", "insert into t values (1, 'x'), (2, 'y')", "insert into t values (0, '')"),
        ("", "f(%(day)s, %s, ?, :name, $1, {{ ds }}, ${day})", "f('', '', '', '', '', '', '')"),
        ("", "where a in %s and b > date :day", "where a in ('') and b > date ''"),
        ("", "from t_{{ ds }} join {{ this }}", "from t___template__ join __template__"),
        (
            "",
            "group by 1, /* why */ 2 order by round(a, 2), 3 limit 4",
            "group by 1,   2 order by round(a, 0), 3 limit 0",
        ),
        ("", 'group by "limit", rollup (1, 2) having f(a, 3)', 'group by "limit", rollup (1, 2) having f(a, 0)'),
        ("", "interval '7' day + interval '3 hours' x", "interval '1' day + interval '1 day' x"),
        ("", r"select 'C:\', 'D:\' from t", "select '', '' from t"),
        ("", r"select 'it\'s', 'a\'b\'c' from t", "select '', '' from t"),
        ("postgres", r"select E'a\'b', 'c\', $x$ 'd $x$, x'ff' /* a /* b */ c */", "select '', '', '', ''"),
        ("mysql", 'select "a", `b 1` /* a /* b */ from t # why', "select '', `b 1`   from t"),
        ("bigquery", "select '''a'b''', r'c' from t", "select '', '' from t"),
        ("oracle", "select q'[it's]' from t", "select '' from t"),
    ],
)
def test_comments_literals_and_placeholders_are_replaced(dialect, sql, stripped):
    assert strip_literals(sql, dialect) == stripped
    assert strip_literals(stripped, dialect) == stripped


@pytest.mark.parametrize(
    ("dialect", "sql"),
    [
        ("postgres", 'select a::numeric(10, 2), "it\'s -- 1", b[i:j], c % d, e ? f from t'),
        ("postgres", "select distinct on (1) a from t"),
        ("snowflake", "select a:b, $1 from identifier('s.t') pivot (sum(a) for b in ('x', 2))"),
        ("mysql", "select a as 'total' from t"),
        ("tsql", "select [it's 1], cast(a as nvarchar(50)) from #t"),
        ("bigquery", "select a from shop-42-eu.raw.t"),
        ("duckdb", "select * from read_parquet('s3://b/d=1/*.parquet') join 'x.csv' using (a), delta_scan('/lake/t')"),
        ("duckdb", "select * from read_csv(['a.csv', 'b?.csv'], header = true) a, read_json_auto('c.json') b"),
        ("duckdb", "copy (select columns('a.*') from t) to 'out/x.parquet' (format parquet)"),
        ("postgres", "copy t (a, b) from '/data/t.csv'; select nextval('t_id_seq'), 'public.t'::regclass"),
        ("snowflake", "copy into 's3://b/k/' from t; create stage s url = 'azure://a.blob.core.windows.net/c'"),
        ("spark", "create table t using delta location 'abfss://c@a.dfs.core.windows.net/t'"),
        ("bigquery", "load data into t from files (uris = ['gs://b/1.csv', 'gs://b/2.csv'])"),
        ("mysql", "load data infile 'x.txt' into table t"),
        ("tsql", "exec sp_rename 'dbo.t.a', 'b'"),
    ],
)
def test_what_gives_a_statement_its_shape_stays(dialect, sql):
    assert strip_literals(sql, dialect) == mask_literals(sql, dialect) == sql


@pytest.mark.parametrize("dialect", ["", "postgres", "redshift", "snowflake", "mysql", "spark", "tsql"])
@pytest.mark.parametrize(
    "sql",
    [
        "copy t from 's3://b/k' credentials 'aws_secret_access_key=hunter2'",
        "copy (select a from t) to 's3://b/k' credentials as 'hunter2'",
        "copy into t from @s credentials = (aws_secret_key = 'hunter2')",
        "create user u identified with plugin as 'hunter2'",
        "select * from dblink('password=hunter2', $$ select 'hunter2' $$) -- hunter2",
        "select 1 from t where substring(a for 7) in ('hunter2')",
        "select 'hunter2",
        "select a from t where b is distinct from 'hunter2.csv' or c similar to 'hunter2/x'",
        "select trim('x' from 'hunter2.csv'), substring(a from 'hunter2') from t",
        "select a from t where location = '/hunter2' and url = 'https://h/hunter2'",
        "create table u as select a from t where (path = '/hunter2')",
        "select * from read_csv('x.csv', nullstr = 'hunter2')",
        "alter table t add check (url = 'https://h/hunter2')",
        "update t set note = 'select hunter2 from the list'",
    ],
)
def test_no_value_survives(dialect, sql):
    assert "hunter2" not in strip_literals(sql, dialect) + mask_literals(sql, dialect)


@pytest.mark.parametrize("dialect", ["", "postgres", "oracle", "snowflake", "mysql", "spark", "tsql"])
@pytest.mark.parametrize(
    "sql",
    [
        "create user u with password 'hunter2'",
        "alter role u set unheard_of to 'hunter2'",
        "create user u identified by hunter2",
        'alter user u identified by "hunter2" replace hunter2',
        "create login u with password = hunter2",
        "select 1; set fs.azure.account.key.a.dfs.core.windows.net=ab/hunter2+c==;",
        "set hivevar:db_password=hunter2",
        "copy (select a from t) to 's3://b/k' secret_access_key as 'hunter2'",
        "copy t from 's3://id:hunter2@b/k?unheard_of=hunter2' credentials = (unheard_of = 'hunter2')",
        "copy t from program 'curl -u u:hunter2 h'",
        "create table t using jdbc options (url 'jdbc:x://h/d?password=hunter2', unheard_of 'hunter2')",
        "select * from dblink('host=h password=hunter2', 'select 1'), postgres_scan('hunter2', 'a', 'b')",
        "select * from s3('https://b/k', 'id', 'hunter2') where u = 'postgres://u:hunter2@h/d' -- password: hunter2",
        "select pgp_sym_encrypt(a, 'hunter2') from t where api_key = 'hunter2' or token in ('a', 'hunter2')",
        "insert into users (name, password) values ('a', 'hunter2')",
        "execute immediate 'create user u password ''hunter2'''",
    ],
)
def test_no_credential_survives_even_where_values_are_kept(dialect, sql):
    for cleaned in strip_literals, mask_literals, mask_credentials:
        assert "hunter2" not in cleaned(sql, dialect)


def test_a_value_in_double_quotes_goes_when_the_dialect_is_not_known():
    assert strip_literals('select "a b" from t where c = "x@example.org"', "") == "select \"a b\" from t where c = ''"
    assert strip_literals('create user u identified by "hunter2"', "") == "create user u identified by ''"


@pytest.mark.parametrize(
    ("dialect", "sql", "masked"),
    [
        ("", "where a = 'x' and b > 1.5 and c in ('y', 2)", "where a = '***' and b > 1.5 and c in ('***', 2)"),
        ("", "f(:a, {{ ref('t') }}, {{ g('x') }}) -- why", "f(:a, {{ ref('t') }}, {{ g('***') }}) -- ***"),
        ("", 'where "t"."a" = "u"."b" and c = "x" /* why */', 'where "t"."a" = "u"."b" and c = "***" /* *** */'),
        ("postgres", """where "a" = "b" and c = E'x'""", """where "a" = "b" and c = '***'"""),
        ("duckdb", "read_csv('https://u:p@h/x.csv?a=b', delim = ';')", "read_csv('https://h/x.csv', delim = '***')"),
        (
            "redshift",
            "unload ('select a from t where b = ''x''') to 's3://b/k' iam_role 'r'",
            "unload ('select a from t where b = ''***''') to 's3://b/k' iam_role '***'",
        ),
        ("duckdb", "read_csv(['x.csv'], nullstr = ['a', 'b'])", "read_csv(['x.csv'], nullstr = ['***', '***'])"),
        ("", 'select f(`a`, "x"), "y@example.org"', 'select f(`a`, "***"), "***"'),
        ("", 'select "x" as k, if(a, "y", "z") from t', 'select "***" as k, if(a, "***", "***") from t'),
        ("", 'where a between 1 and "x" or b in unnest(["y"])', 'where a between 1 and "***" or b in unnest(["***"])'),
        ("", 'select sum("Net") from "Orders"', 'select sum("Net") from "Orders"'),
        ("", "select a, # it's odd\n'x'", "select a, # ***\n'***'"),
        ("postgres", "do $x$ begin call f('x'); end $x$", "do $x$ begin call f('***'); end $x$"),
        ("bigquery", 'execute immediate """select "x", 1"""', 'execute immediate """select \'***\', 1"""'),
        ("postgres", "insert into notes values ('select a plan')", "insert into notes values ('***')"),
    ],
)
def test_people_see_the_text_as_it_was_written_with_its_strings_hidden(dialect, sql, masked):
    assert mask_literals(sql, dialect) == masked
    assert mask_literals(masked, dialect) == masked


def test_a_query_that_is_run_from_a_string_is_stripped_in_turn():
    stripped = strip_literals("do $$ begin delete from t where a = 'x' or b = 5; end $$", "postgres")
    assert stripped == "do 'begin delete from t where a = '''' or b = 0; end'"
    assert strip_literals(stripped, "postgres") == stripped


def test_the_values_of_stripped_text_look_hidden():
    stripped = strip_literals("select a::numeric(9, 2) from t where b = 'paid' and c > 5 order by 1 limit 10", "")
    assert mask_literals(stripped, "", numbers=True) == (
        "select a::numeric(9, 2) from t where b = '***' and c > *** order by 1 limit ***"
    )


def test_the_values_of_rows_can_be_kept():
    sql = "copy into @s from (select f('a') from t where b in ('x', 'y') -- why\n) credentials = (id = '{}')"
    assert mask_credentials(sql.format("hunter2"), "snowflake") == sql.format("***")


TOKENS = ["select", "as", "a", "group by", "in", "interval", "values", "(", ")", ",", ";", "=", "1", "2.5", "%s", "?"]
TOKENS += [":a", "'x'", "'1 day'", '"b"', "/* c */", "-- d\n", "{{ e }}", "varchar", "for", "from", "$$f$$"]
TOKENS += ["execute", "'select ''g'''", "read_csv", "'h.csv'", "copy", "to"]


@given(st.lists(st.sampled_from(TOKENS), max_size=15), st.sampled_from(["", "postgres", "mysql", "tsql"]))
def test_stripping_twice_changes_nothing_more(tokens, dialect):
    once = strip_literals(" ".join(tokens), dialect)
    assert strip_literals(once, dialect) == once
