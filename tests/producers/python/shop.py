"""Two small tables, in every form that a task can read, and a way to observe a function."""

import csv
import secrets
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import write_deltalake
from msgspec import convert

from wakeline.producers.python import observer
from wakeline.schemas.python_facet import PYTHON_FACET, PythonFacet

TABLES = {
    "orders": {
        "id": [1, 2, 3, 4],
        "customer_id": [10, 10, 20, 30],
        "amount": [5.5, 7.25, 11.0, 2.0],
        "status": ["paid", "open", "paid", "void"],
        "day": ["2026-01-01", "2026-01-02", "2026-01-02", "2026-02-03"],
        "note": ["gift wrap", "call first", "left outside", "too late"],
    },
    "customers": {
        "customer_id": [10, 20, 30],
        "name": ["First Buyer", "Second Buyer", "Third Buyer"],
        "country": ["de", "fr", "de"],
        "email": ["first@example.org", "second@example.org", "third@example.org"],
    },
}
_TYPES = {int: "int", float: "double precision", str: "text"}


@dataclass(frozen=True)
class Shop:
    folder: Path
    database: str
    postgres: object
    mariadb: object
    results: Path | None = None

    csv = property(lambda self: f"{self.folder}/orders.csv")
    parquet = property(lambda self: f"{self.folder}/orders.parquet")
    delta = property(lambda self: f"{self.folder}/orders")
    customers = property(lambda self: f"{self.folder}/customers.parquet")
    out = property(lambda self: f"{self.results}/out.parquet")
    out_csv = property(lambda self: f"{self.results}/out.csv")
    out_delta = property(lambda self: f"{self.results}/out")
    url = property(lambda self: f"postgresql://postgres@127.0.0.1:{self.postgres.port}/{self.database}")

    def mysql(self):
        return closing(self.mariadb.connect(self.database))

    def writing_to(self, results):
        results.mkdir(exist_ok=True)
        return replace(self, results=results)


def make_shop(folder, postgres, mariadb, without=None):
    """`without` is a table and the column that it lacks."""
    shop = Shop(folder, f"shop_{secrets.token_hex(3)}", postgres, mariadb)
    script = "CREATE TABLE report (id int, total double precision, label text);"
    for name, whole in TABLES.items():
        columns = {column: values for column, values in whole.items() if (name, column) != without}
        rows = list(zip(*columns.values(), strict=True))
        pq.write_table(pa.table(columns), folder / f"{name}.parquet")
        write_deltalake(folder / name, pa.table(columns))
        with open(folder / f"{name}.csv", "w", newline="") as file:
            csv.writer(file).writerows([list(columns), *rows])
        script += f"CREATE TABLE {name} ({', '.join(f'{c} {_TYPES[type(v[0])]}' for c, v in columns.items())});"
        script += f"INSERT INTO {name} VALUES {', '.join(map(repr, rows))};"
    for server in filter(None, (postgres, mariadb)):
        server.run(f"CREATE DATABASE {shop.database}", None)
        server.run(script, shop.database)
    return shop


def observe(task, *arguments, **options):
    """The task's report, and its steps."""
    observer.start(namespaces=[task.__globals__], **options)
    try:
        task(*arguments)
    finally:
        report = observer.stop()
    return report, steps_of(report.job_facets)


def steps_of(job_facets):
    return convert(job_facets[PYTHON_FACET], PythonFacet).steps if PYTHON_FACET in job_facets else ()
