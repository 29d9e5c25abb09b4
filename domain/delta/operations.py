"""Says what a Delta commit did to the rows that its table already had."""

from __future__ import annotations

from contextlib import suppress

from wakeline.schemas.commits import Commit
from wakeline.schemas.times import parse_time

REWRITES = frozenset({"MERGE", "UPDATE", "DELETE", "OPTIMIZE", "RESTORE", "REORG"})
"""The files that these write may hold old rows, copied along unchanged."""
_REPLACING = ("CREATE OR REPLACE", "CREATE TABLE AS", "REPLACE", "CLONE", "CONVERT", "TRUNCATE")
_NO_PREDICATE = ("", "[]", "true", '["true"]')


def is_overwrite(commit: Commit) -> bool:
    """Whether it put other rows in place of the table's, or of those in some partitions."""
    mode = commit.parameters.get("mode") or commit.parameters.get("outputMode") or ""
    empties = commit.operation == "DELETE" and not (commit.files_added or has_predicate(commit))
    return mode.lower() in ("overwrite", "complete") or empties or (commit.operation or "").startswith(_REPLACING)


def has_predicate(commit: Commit) -> bool:
    """A DELETE that shows none may have lost it as personal data."""
    unknown = "?" if commit.operation == "DELETE" else ""
    return commit.parameters.get("predicate", unknown).lower() not in _NO_PREDICATE


def restored_version(commit: Commit) -> int | None:
    """The version that a RESTORE names."""
    version = commit.parameters.get("version", "") if commit.operation == "RESTORE" else ""
    return int(version) if version.isdecimal() and len(version) < 19 else None


def restored_time(commit: Commit) -> int | None:
    """The time that a RESTORE names. Spark's is in its session's zone, which the log lacks, and is taken as UTC."""
    text = commit.parameters.get("timestamp") or commit.parameters.get("datetime") or ""
    with suppress(ValueError):
        return int(text) * 1000 if text.isdecimal() and len(text) < 16 else parse_time(text)
    return None
