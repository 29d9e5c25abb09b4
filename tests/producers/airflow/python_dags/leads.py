"""Python tasks with no wakeline code in them."""

import os
from datetime import datetime, timezone
from pathlib import Path

from airflow import DAG
from airflow.decorators import task
from airflow.models import Variable
from airflow.operators.bash import BashOperator
from airflow.providers.postgres.hooks.postgres import PostgresHook
from pandas import read_csv

LAKE = os.environ["LAKE"]

with DAG("leads", start_date=datetime(2026, 1, 1, tzinfo=timezone.utc), schedule=None):

    @task
    def export():
        df = PostgresHook("crm").get_df("SELECT * FROM leads", df_type="pandas")
        df["email"] = df["email"].str.lower()
        df.to_csv(f"{LAKE}/{Variable.get('file', 'leads.csv')}", index=False)

    @task
    def sources():
        return read_csv(f"{LAKE}/leads.csv").filter(["source"]).to_dict("records")

    script = Path(__file__).with_name("scores.script")
    export() >> [sources(), BashOperator(task_id="rank", bash_command=f"wakeline python {script} {LAKE}")]
