"""Runs the demo's Python task three times on PostgreSQL, and keeps its events in app/demo/captured/.

The events are given the address and the times of the captured Airflow story, in which `fax` is dropped after one run.

    python -m scripts.capture_demo_task
"""

import json
import os
import subprocess
import tempfile
from pathlib import Path

from tests.databases import Postgres
from tests.support import CLI, ROOT

TABLE = """CREATE TABLE raw_customers (customer_id int, email varchar(120), full_name text, country char(2), fax text);
INSERT INTO raw_customers VALUES (1, 'a@example.com', 'A', 'DE', '1')"""
TASK = """import os

import pandas as pd

customers = pd.read_sql("SELECT * FROM raw_customers", os.environ["SHOP"])
customers["reach"] = customers["{column}"].fillna("none")
customers[["customer_id", "reach"]].to_csv("contact_sheet.csv", index=False)
"""
RUNS = [  # when it starts and ends, what is done to the table first, and the column that the task uses
    (("05:46:28", "05:46:29"), TABLE, "fax"),
    (("05:47:50", "05:47:51"), "ALTER TABLE raw_customers DROP COLUMN fax", "fax"),
    (("05:49:00", "05:49:01"), "SELECT", "email"),
]


def main() -> None:
    with Postgres() as postgres, tempfile.TemporaryDirectory() as folder:
        postgres.run("CREATE DATABASE shop", None)
        settings = {"TYPE": "file", "LOG_FILE_PATH": f"{folder}/events", "APPEND": "true"}
        variables = os.environ | {f"OPENLINEAGE__TRANSPORT__{name}": value for name, value in settings.items()}
        variables["SHOP"] = f"postgresql+psycopg2://postgres@127.0.0.1:{postgres.port}/shop"
        for _, change, column in RUNS:
            postgres.run(change, "shop")
            Path(folder, "contact_sheet.py").write_text(TASK.format(column=column))
            subprocess.run([*CLI, "python", "--namespace", "cron", "contact_sheet.py"], env=variables, cwd=folder)
        text = Path(folder, "events").read_text().replace(postgres.namespace, "postgres://127.0.0.1:15432")
        lines = text.replace(os.path.realpath(folder), "/opt/airflow/data/shop").splitlines()
    times = [f"2026-12-25T{time}+00:00" for run in RUNS for time in run[0]]
    events = [json.loads(line) | {"eventTime": time} for line, time in zip(lines, times, strict=True)]
    (ROOT / "app/demo/captured/contact_sheet.jsonl").write_text("".join(f"{json.dumps(event)}\n" for event in events))


if __name__ == "__main__":
    main()
