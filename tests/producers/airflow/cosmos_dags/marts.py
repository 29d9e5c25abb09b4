"""Airflow looks for DAGs only in a file that has its name in it."""

import os
from datetime import datetime, timezone

from cosmos import DbtDag, ExecutionConfig, ProfileConfig, ProjectConfig

project = os.environ["DBT_PROJECT"]

marts = DbtDag(
    dag_id="marts",
    start_date=datetime(2026, 1, 1, tzinfo=timezone.utc),
    schedule=None,
    default_args={"owner": "platform"},
    project_config=ProjectConfig(project, install_dbt_deps=False),
    profile_config=ProfileConfig("marts", "prod", profiles_yml_filepath=f"{project}/profiles.yml"),
    execution_config=ExecutionConfig(dbt_executable_path=os.environ["DBT_PROGRAM"]),
)
