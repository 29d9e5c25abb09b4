"""Reads a database's query log, and publishes each client that keeps running queries as a job."""
