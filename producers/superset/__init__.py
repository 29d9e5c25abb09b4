"""Reads Superset's charts and dashboards, and publishes each chart as a job."""
