"""Turns the names of datasets into table names, and back."""

from __future__ import annotations

from collections.abc import Sequence

from wakeline.domain.names.datasets import is_path
from wakeline.domain.sql.results import TableName

_FORMATS = frozenset({"delta", "parquet", "csv", "json", "orc", "avro", "text", "binaryfile", "iceberg", "hudi"})
_QUOTES = str.maketrans("", "", '"`[]')


def parts_of(dataset_name: str) -> TableName:
    """A path is one part."""
    if "/" in dataset_name:
        return (dataset_name,)
    return tuple(part for part in dataset_name.translate(_QUOTES).split(".") if part) or (dataset_name,)


def name_in(namespace: str, name: str) -> TableName:
    """A dataset as a table name of four parts."""
    parts = (name,) if is_path(namespace) or len(parts_of(name)) > 3 else parts_of(name)
    return (namespace, *("", "", *parts)[-3:])


def namespace_of(table: TableName) -> str:
    """Empty unless the name says."""
    return table[0] if len(table) == 4 else ""


def spelt(table: TableName) -> str:
    return ".".join(filter(None, table[-3:]))


def path_in(parts: Sequence[str]) -> str:
    """The path of a name such as delta.`/lake/orders`, or an empty string for a table of a catalogue."""
    has_only_format = len(parts) == 1 or (len(parts) == 2 and parts[0].lower() in _FORMATS)
    return parts[-1] if has_only_format and "/" in parts[-1] else ""
