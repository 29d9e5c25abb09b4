"""Three teams' DAGs, with no wakeline code. Rates are loaded, costs are worked out and kept, and a total is paid."""

import os
from datetime import datetime

import pyarrow as pa
from airflow.decorators import dag, task
from deltalake import DeltaTable, write_deltalake

LAKE = os.environ["LAKE"]
OPTIONS = {"schedule": None, "start_date": datetime(2026, 1, 1)}  # noqa: DTZ001


def column(table, name):
    return DeltaTable(f"{LAKE}/{table}").to_pyarrow_table(columns=[name])[name].to_pylist()


@dag(**OPTIONS)
def costs():
    @task
    def work_out():
        write_deltalake(f"{LAKE}/costs", pa.table({"cost": [2 * r for r in column("rates", "rate")]}), mode="overwrite")

    work_out()


@dag(**OPTIONS)
def ledger():
    @task
    def keep():
        write_deltalake(f"{LAKE}/ledger", pa.table({"owed": [sum(column("costs", "cost"))]}), mode="append")

    keep()


@dag(**OPTIONS)
def payouts():
    @task
    def pay():
        write_deltalake(f"{LAKE}/payouts", pa.table({"total": [sum(column("ledger", "owed"))]}), mode="overwrite")

    pay()


costs(), ledger(), payouts()
