"""The Airflow plugin, and `declare` for Python tasks. Importing this needs no Airflow."""

from wakeline.producers.airflow.task_run import declare

__all__ = ["declare"]
