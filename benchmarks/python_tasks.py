"""What observing costs a Python task: a small one from start to report, and loops of 100,000 rows or statements.

Each trial is a new process that has imported the libraries, and the two sides take turns. A small task's time includes
importing the observer and installing its hooks. Memory is what the observer holds after a loop and after a tenth of it.

    python -m benchmarks.python_tasks [--trials 7] [--rounds 100000] [--only NAME]
"""

from __future__ import annotations

import argparse
import gc
import multiprocessing
import statistics
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module

import duckdb
import pandas as pd
import polars as pl
import psycopg
from deltalake import write_deltalake

Task = Callable[[str, str, int], object]


def small_pandas(folder: str, url: str, rounds: int) -> None:
    df = pd.read_parquet(f"{folder}/small.parquet")
    df["total"] = df["amount"] * 2
    out = df[df["status"] == "paid"].groupby("status", as_index=False).agg(total=("total", "sum"))
    write_deltalake(tempfile.mkdtemp(dir=folder), out.merge(df[["status", "id"]], on="status"))


def small_polars(folder: str, url: str, rounds: int) -> None:
    plan = pl.scan_parquet(f"{folder}/small.parquet").filter(pl.col("id") > 1).with_columns(total=pl.col("amount") * 2)
    plan.group_by("status").agg(pl.col("total").sum()).collect().write_parquet(f"{folder}/out.parquet")


def small_duckdb(folder: str, url: str, rounds: int) -> None:
    duckdb.sql(f"SELECT status, sum(amount) FROM '{folder}/small.parquet' GROUP BY 1").to_csv(f"{folder}/out.csv")


def itertuples(folder: str, url: str, rounds: int) -> object:
    return sum(row.amount for row in pd.read_parquet(f"{folder}/large.parquet").head(rounds).itertuples())


def apply_to_rows(folder: str, url: str, rounds: int) -> object:
    return pd.read_parquet(f"{folder}/large.parquet").head(rounds).apply(lambda row: row["amount"] * 2, axis=1).sum()


def pandas_cells(folder: str, url: str, rounds: int) -> object:
    df = pd.read_parquet(f"{folder}/large.parquet")
    return sum(df.at[row, "amount"] for row in range(rounds))


def polars_cells(folder: str, url: str, rounds: int) -> object:
    df = pl.read_parquet(f"{folder}/large.parquet")
    return sum(df[row, "amount"] for row in range(rounds))


def bound_statements(folder: str, url: str, rounds: int) -> None:
    with psycopg.connect(url) as connection, connection.cursor() as cursor:
        for number in range(rounds):
            cursor.execute("INSERT INTO numbers VALUES (%s)", [number])


def literal_statements(folder: str, url: str, rounds: int) -> None:
    with psycopg.connect(url) as connection, connection.cursor() as cursor:
        for number in range(rounds):
            cursor.execute(f"INSERT INTO numbers VALUES ({number})")


SMALL: list[Task] = [small_pandas, small_polars, small_duckdb]
LOOPS: list[Task] = [itertuples, apply_to_rows, pandas_cells, polars_cells, bound_statements, literal_statements]


def seconds(task: Task, is_observed: bool, folder: str, url: str, rounds: int) -> float:
    task(folder, url, 10)  # the libraries' own first-use costs
    sys.dont_write_bytecode, sys.pycache_prefix = False, f"{folder}/bytecode"  # as if installed, and so compiled
    gc.collect()
    began = time.perf_counter()
    if is_observed:
        observer = import_module("wakeline.producers.python.observer")
        observer.start(namespaces=[globals()])
    if task in LOOPS:  # the cost of starting is the small tasks' figure
        task(folder, url, 10)
        began = time.perf_counter()
    task(folder, url, rounds)
    if is_observed and not observer.stop().job_facets:
        raise RuntimeError(f"nothing was seen of {task.__name__}")
    return time.perf_counter() - began


def kilobytes_held(task: Task, folder: str, url: str, rounds: int) -> float:
    observer = import_module("wakeline.producers.python.observer")
    observer.start()
    tracemalloc.start()
    task(folder, url, rounds)
    gc.collect()
    ours = tracemalloc.take_snapshot().filter_traces([tracemalloc.Filter(True, "*/producers/python/*")])
    return sum(each.size for each in ours.statistics("filename")) / 1000


def in_a_new_process(function: Callable[..., float], *arguments: object) -> float:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def measure(task: Task, trials: int, folder: str, url: str, rounds: int) -> str:
    pairs = [[in_a_new_process(seconds, task, on, folder, url, rounds) for on in (False, True)] for _ in range(trials)]
    plain, observed = (1000 * statistics.median(side) for side in zip(*pairs, strict=True))
    line = f"{task.__name__:20} {plain:9.0f} {observed - plain:+9.0f}"
    if task in SMALL:
        return line
    held = [in_a_new_process(kilobytes_held, task, folder, url, count) for count in (rounds // 10, rounds)]
    return f"{line} {observed / plain - 1:+8.1%} {held[0]:9.0f} {held[1]:9.0f}"


def main() -> None:
    from tests.databases import Postgres  # here, so that the trials' processes have imported none of wakeline

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--trials", type=int, default=7)
    parser.add_argument("--rounds", type=int, default=100_000)
    parser.add_argument("--only", default="", help="the tasks whose names have this in them")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, Postgres() as postgres:
        postgres.run("CREATE UNLOGGED TABLE numbers (n int)", None)
        url = f"postgresql://postgres@127.0.0.1:{postgres.port}/postgres"
        for name, rows in (("small", 1000), ("large", options.rounds)):
            pd.DataFrame({"id": range(rows), "amount": 1.5, "status": "paid"}).to_parquet(f"{folder}/{name}.parquet")
        in_a_new_process(seconds, small_duckdb, True, folder, url, 1)
        print(f"{'task':20} {'plain ms':>9} {'added ms':>9} {'added':>8} {'KB, 1/10':>9} {'KB, all':>9}")
        for task in (*SMALL, *LOOPS):
            if options.only in task.__name__:
                print(measure(task, options.trials, folder, url, options.rounds), flush=True)


if __name__ == "__main__":
    main()
