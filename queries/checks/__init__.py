"""Answers `check`: what a proposed change to a table, a migration or a dbt project would break."""
