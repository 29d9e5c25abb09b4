"""Resolves the SQL and Python steps of stored runs against the graph."""
