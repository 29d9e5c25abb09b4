"""The standard part of what is reported: datasets, schemas, row counts and Delta versions."""

import os
import tempfile
from types import SimpleNamespace

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sqlalchemy as sa
from deltalake import DeltaTable, write_deltalake

from tests.producers.python.shop import TABLES, observe
from wakeline.producers.airflow import declare
from wakeline.producers.python.places import SqlServer, csv_header, file_named
from wakeline.schemas.python_facet import Escape, Field, Frame, Need, Read, Write


def facts(dataset):
    """Its facets, without the fields that every facet has."""
    facets = dataset["facets"] | dataset.get("inputFacets", {}) | dataset.get("outputFacets", {})
    return {name: {k: v for k, v in facet.items() if k[0] != "_"} for name, facet in facets.items()}


def engine(shop):
    return sa.create_engine(shop.url.replace("postgresql", "postgresql+psycopg2"), poolclass=sa.pool.NullPool)


@pytest.mark.parametrize(
    ("place", "filesystem", "dataset"),
    [
        ("s3a://key:secret@bucket/lake/a.csv?X-Amz-Signature=abc&x=1", None, ("s3://bucket", "lake/a.csv")),
        ("bucket/lake/a/", SimpleNamespace(type_name="s3"), ("s3://bucket", "lake/a")),
        ("bucket/a", SimpleNamespace(protocol=("gs", "gcs")), ("gs://bucket", "a")),
        ("abfss://raw@acme.dfs.core.windows.net/fx", None, ("abfss://raw@acme.dfs.core.windows.net", "fx")),
        ("file:///lake/a%20b/", None, ("file", "/lake/a b")),
        ("/lake/a/day=*/*.parquet", None, ("file", "/lake/a")),
        ("/lake/a/**/*.csv.gz", None, ("file", "/lake/a")),
        ("here.csv", None, ("file", os.path.abspath("here.csv"))),
        ("https://example.org/a.csv?token=abc", None, None),
        ('{"a": 1}', None, None),
        ("a", SimpleNamespace(type_name="subtree"), None),
    ],
)
def test_a_file_is_named_as_spark_names_it(place, filesystem, dataset):
    assert file_named(place, filesystem) == dataset


def test_a_table_is_named_as_the_catalogue_names_it():
    assert SqlServer.at("postgres", "DB", None, "shop").table("a") == ("postgres://db:5432", "shop.public.a")
    assert SqlServer.at("postgres", "::1", 1, "shop", "-c search_path=raw,x").table("a") == (
        "postgres://[::1]:1",
        "shop.raw.a",
    )
    assert SqlServer.at("mysql", "db", 3306, b"shop").table("a") == ("mysql://db:3306", "shop.a")


def test_files_have_their_columns_rows_and_column_lineage(shop):
    def task():
        df = pd.read_csv(shop.csv)
        df.assign(total=df["amount"] * 2)[["total"]].head(3).to_parquet(shop.out)

    report, _ = observe(task)
    assert [facts(each) for each in report.inputs] == [
        {"schema": {"fields": [{"name": name} for name in TABLES["orders"]]}, "inputStatistics": {"rowCount": 4}}
    ]
    source = {"namespace": "file", "name": shop.csv, "field": "amount"}
    assert [facts(each) for each in report.outputs] == [
        {
            "schema": {"fields": [{"name": "total"}]},
            "lifecycleStateChange": {"lifecycleStateChange": "OVERWRITE"},
            "columnLineage": {"fields": {"total": {"inputFields": [source]}}},
            "outputStatistics": {"rowCount": 3},
        }
    ]


def test_part_of_a_file_is_not_taken_for_its_schema(shop):
    report, _ = observe(lambda: (pd.read_csv(shop.csv, usecols=["id"]), pd.read_parquet(shop.parquet, columns=["id"])))
    whole = {"schema": {"fields": [{"name": name} for name in TABLES["orders"]]}}
    assert [facts(each) for each in report.inputs] == [whole, {}]


@pytest.mark.parametrize(
    "text", ["First Buyer,de\nSecond Buyer,fr", "10,First Buyer\n20,Second Buyer", "a@b.org\n1", ""]
)
def test_a_first_line_of_data_is_not_taken_for_a_header(tmp_path, text):
    (tmp_path / "a.csv").write_text(text)
    assert csv_header(("file", str(tmp_path / "a.csv")), {"id"}) is None


def test_each_delta_version_that_the_task_writes_is_known_and_no_others(shop):
    rows = pa.table({"id": [1]})
    for _ in range(2):
        write_deltalake(shop.out_delta, rows, mode="append")
    others = pl.DataFrame({"id": [2]})

    def task():
        DeltaTable(shop.delta).to_pandas()
        write_deltalake(shop.out_delta, rows, mode="append")
        DeltaTable(shop.out_delta).alter.set_table_properties({"delta.appendOnly": "false"})
        others.write_delta(shop.out_delta, mode="append")
        DeltaTable(shop.out_delta).delete("id = 2")
        DeltaTable(shop.out_delta).delete("id = 99")
        write_deltalake(f"{shop.out_delta}_new", rows)

    report, _ = observe(task)
    assert report.commits == {shop.out_delta: (2, 4, 5), f"{shop.out_delta}_new": (0,)}
    assert facts(next(each for each in report.inputs if each["name"] == shop.delta))["version"] == {
        "datasetVersion": "0"
    }
    assert [facts(each)["version"]["datasetVersion"] for each in report.outputs] == ["5", "0"]


def test_a_frame_that_is_loaded_into_a_table_is_one_step_with_no_housekeeping(shop):
    def task():
        for _ in range(2):
            pd.read_parquet(shop.parquet)[["id"]].to_sql("report", engine(shop), if_exists="append", index=False)

    report, steps = observe(task)
    assert [type(step) for step in steps] == [Read, Frame, Write, Need]
    [output] = report.outputs
    assert (output["namespace"], output["name"]) == (shop.postgres.namespace, f"{shop.database}.public.report")
    assert facts(output)["outputStatistics"] == {"rowCount": 8}


def test_an_ignored_database_and_configuration_and_temporary_files_are_not_lineage(shop, tmp_path):
    def task():
        (tmp_path / "settings.json").write_text("{}")
        df = pd.read_sql("SELECT * FROM orders", engine(shop))
        with tempfile.NamedTemporaryFile(suffix=".csv") as file:
            df.to_csv(file.name)
        df.to_parquet(shop.out)
        os.remove(shop.out)

    report, steps = observe(task, ignored=[(shop.postgres.namespace, shop.database)])
    assert (report.inputs, report.outputs, steps) == ([], [], ())


def test_declared_columns_add_to_what_was_seen(shop):
    def task():
        pd.read_parquet(shop.parquet).to_numpy().tolist().clear()
        declare(reads=("bigquery", "p.d.t"), needs="day", writes="gs://out/a", columns={"total": ["net", "tax"]})
        declare(reads="s3://raw/b.csv")

    report, steps = observe(task)
    assert [each["name"] for each in report.inputs] == ["p.d.t", shop.parquet, "b.csv"]
    assert steps[2] == Frame((Field("total", made_from=((1, "net"), (1, "tax"))),), (1,))
    assert [(step.of, step.columns) for step in steps if isinstance(step, Need)] == [(1, ("day", "net", "tax"))]
    assert [step.of for step in steps if isinstance(step, Escape)] == [0]


@pytest.mark.parametrize(
    "wrong", [{"reads": ["/a", "/b"], "needs": "id"}, {"reads": "/a", "needs": [1]}, {"reads": "/a", "needs": 1}]
)
def test_columns_that_cannot_be_used_are_logged(wrong, caplog):
    assert observe(lambda: declare(**wrong))[1] == ()
    assert "The columns are left out" in caplog.text


def test_a_file_that_duckdb_reads_after_many_statements_is_still_seen(tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.csv").write_text("id\n1\n")

    def task():
        with duckdb.connect() as connection:
            for _ in range(250):
                connection.execute("SELECT 1")
            for name in "ab":
                connection.execute(f"SELECT id FROM '{tmp_path}/{name}.csv'").fetchall()

    assert [dataset["name"][-5:] for dataset in observe(task)[0].inputs] == ["a.csv", "b.csv"]


def test_a_file_that_duckdb_is_given_as_a_parameter_is_found_by_its_position(tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.csv").write_text("id\n1\n")

    def task():
        with duckdb.connect() as connection:
            text = "SELECT ? AS day, 'why?' AS note, id FROM read_csv(?) a JOIN read_csv(?) b USING (id)"
            connection.execute(text, ["monday", f"{tmp_path}/a.csv", f"{tmp_path}/b.csv"]).fetchall()

    assert [dataset["name"] for dataset in observe(task)[0].inputs] == [f"{tmp_path}/a.csv", f"{tmp_path}/b.csv"]
