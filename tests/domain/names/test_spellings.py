"""Spellings are joined only where the platform's own rules make them one thing."""

import pytest

from wakeline.domain.mutes import fits
from wakeline.domain.names.spellings import column_spelling, namespace_spellings
from wakeline.schemas.alerts import Name
from wakeline.stream_app.extract.naming import Namer
from wakeline.stream_app.settings import Rules

SNOWFLAKE = "snowflake://org-account"


@pytest.mark.parametrize(
    ("namespace", "given", "stored"),
    [
        (SNOWFLAKE, "db.public.orders", "DB.PUBLIC.ORDERS"),
        (SNOWFLAKE, '"DB"."PUBLIC".orders', "DB.PUBLIC.ORDERS"),
        (SNOWFLAKE, 'db.public."orders.v2"', 'DB.PUBLIC."orders.v2"'),
        ("oracle://db:1521", "erp.hr.staff", "ERP.HR.STAFF"),
        ("postgres://db:5432", "shop.public.Orders", "shop.public.Orders"),
        ("bigquery", "p.d.Visits$20261221", "p.d.Visits"),
        ("bigquery", "p.d.visits_20261221", "p.d.visits_*"),
        ("trino://t:8080", "c.s.visits$20261221", "c.s.visits$20261221"),
        ("s3://lake", "logs/dt=20261220/*/*.snappy.parquet", "logs"),
        ("s3://lake", "logs/part-00003-c000.parquet", "logs"),
        ("s3://lake", "logs/part-time.csv", "logs/part-time.csv"),
        ("s3://lake", "logs/eu_*.csv", "logs/eu_*.csv"),
        ("s3://lake", "logs/*/clicks", "logs/*/clicks"),
        ("file", "/*.csv", "/*.csv"),
    ],
)
def test_a_name_is_stored_as_its_platform_spells_it(namespace, given, stored):
    assert Namer(Rules()).dataset(namespace, given).name == stored


@pytest.mark.parametrize(
    ("given", "stored"),
    [
        ("vertica://v:5433/prod?LoginTimeout=30&Label=etl", "vertica://v:5433/prod"),
        ("sqlserver://s:1433;encrypt=true;databaseName=erp;", "sqlserver://s:1433;databaseName=erp"),
        ("teradata://t?tmode=ANSI&database=erp", "teradata://t?database=erp"),
    ],
)
def test_only_the_options_that_name_a_database_stay_in_a_namespace(given, stored):
    assert Namer(Rules()).dataset(given, "s.t").namespace == stored


@pytest.mark.parametrize(
    ("given", "stored"),
    [("id", "ID"), ("address.zip", "ADDRESS.ZIP"), ('"ID"', "ID"), ('"id"', "id"), ("Due Date", "Due Date")],
)
def test_a_snowflake_column_is_in_capitals_unless_it_is_quoted(given, stored):
    assert column_spelling(SNOWFLAKE, given) == stored


@pytest.mark.parametrize(
    ("pattern", "namespace", "name", "expected"),
    [
        ("public.ord*", SNOWFLAKE, "DB.PUBLIC.ORDERS", True),
        ('"DB"."PUBLIC".*', SNOWFLAKE, "DB.PUBLIC.ORDERS", True),
        ("public.ord*", "postgres://db:5432", "DB.PUBLIC.ORDERS", False),
        ("d.visits$*", "bigquery", "p.d.visits", True),
        ("*$*", "bigquery", "p.d.visits", False),
        ("logs/*.parquet", "s3://lake", "logs", True),
        ("*/*.tmp", "s3://lake", "logs", False),
        ("vertica://v:5433/prod?Label=etl/s.*", "vertica://v:5433/prod", "s.t", True),
    ],
)
def test_a_pattern_for_an_older_spelling_still_fits_and_is_no_wider(pattern, namespace, name, expected):
    assert fits([pattern], Name(namespace, name)) is expected


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("hdfs://namenode:8020", "hdfs://namenode"),
        ("redshift://dwh.abc123.eu-west-1.redshift.amazonaws.com:5439", "redshift://dwh.eu-west-1:5439"),
        (
            "redshift://dwh.123456789012.eu-west-1.redshift-serverless.amazonaws.com:5439",
            "redshift://dwh.eu-west-1:5439",
        ),
        ("unitycatalog://adb-1.azuredatabricks.net", "databricks://adb-1.azuredatabricks.net"),
    ],
)
def test_two_producers_spellings_of_one_server_are_joined(one, other):
    assert namespace_spellings(one)[-1] == namespace_spellings(other)[-1] == other
