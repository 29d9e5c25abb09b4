"""Reads the commits in Delta Lake logs, and stamps a commit with its run's id. Importing this loads little."""

from wakeline.producers.delta.stamps import delta_rs_stamp, spark_stamp

__all__ = ["delta_rs_stamp", "spark_stamp"]
