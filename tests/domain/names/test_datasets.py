import pytest

from wakeline.domain.names.datasets import canonical, dataset_of_location, without_credentials, without_dates


@pytest.mark.parametrize(
    ("raw", "expected"),
    [
        (("POSTGRESQL://DB/", "a.B"), ("postgres://db:5432", "a.B")),
        (("postgres://db:None", "t"), ("postgres://db:5432", "t")),
        (("postgres://me:p@ss@db:6000", "t"), ("postgres://db:6000", "t")),
        (("mysql://[::1]", "t"), ("mysql://[::1]:3306", "t")),
        (("oracle://a,b", "t"), ("oracle://a,b", "t")),
        (("s3a://Bucket/", "/Key/"), ("s3://bucket", "Key")),
        (("abfs://Data@acct.dfs.core.windows.net", "p"), ("abfss://Data@acct.dfs.core.windows.net", "p")),
        (("file://", "/tmp/x/"), ("file", "/tmp/x")),
        (("snowflake://Org-Acct.snowflakecomputing.com", "DB.s.t"), ("snowflake://org-acct", "DB.s.t")),
        (("kafka://b:9092", "Topic"), ("kafka://b:9092", "Topic")),
        (("hdfs://nn", "/t"), ("hdfs://nn", "/t")),
        (("arn:aws:glue:eu-west-1:1", "table/db/t"), ("arn:aws:glue:eu-west-1:1", "table/db/t")),
    ],
)
def test_safe_rules(raw, expected):
    assert canonical(*raw) == canonical(*expected) == expected


@pytest.mark.parametrize(
    ("uri", "expected"),
    [
        ("jdbc:postgresql://db/x?user=me&password=pw&ssl=true", "jdbc:postgresql://db/x?ssl=true"),
        ("sqlserver://db;database=x;password=pw", "sqlserver://db;database=x"),
        ("https://token@git.example/repo", "https://git.example/repo"),
        ("mysql://me:a/b@db/x", "mysql://db/x"),
        ("wasbs://box@acct/p?sig=abc", "wasbs://box@acct/p"),
        ("s3://bucket/people/a@b.example", "s3://bucket/people/a@b.example"),
        ("hdfs://nn:8020/people/a@b.example", "hdfs://nn:8020/people/a@b.example"),
        ("could not reach postgres://me:pw@db, giving up", "could not reach postgres://db, giving up"),
    ],
)
def test_credentials_are_stripped_and_nothing_else(uri, expected):
    assert without_credentials(uri) == expected


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("orders/dt=2026-06-29", "orders"),
        ("/lake/orders/year=2026/month=06/day=29/hour=04", "/lake/orders"),
        ("orders/2026-06-29/hour=3/region=eu", "orders"),
        ("orders/dt=20260629/000000_0", "orders"),
        ("orders/dt=2026-06-29/part-0001.parquet", "orders"),
        ("raw/2024/01/01/orders.csv", "raw/orders.csv"),
        ("raw/orders_2026-06-29.csv", None),
        ("raw/2026-06-29.csv", None),
        ("raw/20260629/x", None),
        ("raw/2026/x", None),
        ("raw/dt=2026-13-01", None),
        ("raw/hour=04", None),
        ("raw/part-0001.parquet", None),
        ("2026-06-29", None),
    ],
)
def test_dated_partitions(path, expected):
    assert without_dates(path)[0] == (expected or path)


@pytest.mark.parametrize(
    "location", ["/lake/a b", "/lake/a b/", "file:/lake/a%20b", "file:///lake/a%20b/", "delta:///lake/a b"]
)
def test_every_spelling_of_a_local_table_is_one_dataset(location):
    assert dataset_of_location(location) == ("file", "/lake/a b")
