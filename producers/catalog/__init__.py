"""Reads the catalogues of databases and warehouses, and publishes what changes as OpenLineage events."""
