"""Converts what a DAG's author wrote (an asset, a URI, a path or a pair) to an OpenLineage dataset."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from wakeline.domain.names.datasets import dataset_of_location
from wakeline.producers.python.places import location_of

_AZURE = {"abfs", "abfss", "wasb", "wasbs"}
_STORES = {"", "file", "s3", "s3a", "s3n", "gs", "gcs", "hdfs", "dbfs", "delta", *_AZURE}
_NO_LOG_READER = ("hdfs", "dbfs", "wasb", "delta")
_PLAIN_FILES = (".avro", ".csv", ".gz", ".json", ".jsonl", ".orc", ".parquet", ".tsv", ".txt", ".xlsx", ".xml", ".zip")


@dataclass(frozen=True)
class DeclaredDataset:
    namespace: str
    name: str
    location: str = ""  # where it is stored, if it is files
    is_delta: bool = False
    rows: int | None = None  # written so far in this run

    @property
    def may_be_delta(self) -> bool:
        if not self.location or self.namespace.startswith(_NO_LOG_READER):
            return False
        return self.is_delta or not self.name.lower().endswith(_PLAIN_FILES)


def of_asset(asset: Any) -> DeclaredDataset | None:
    """Convert an inlet or outlet that is stored as files.

    Returns None for others: the provider reports tables, and an asset with only a name just triggers DAGs. Raises
    ValueError for an incomplete URI.
    """
    uri = getattr(asset, "uri", None)
    if not isinstance(uri, str) or not (uri.startswith("/") or (":/" in uri and urlsplit(uri).scheme in _STORES)):
        return None
    extra = getattr(asset, "extra", None) or {}
    return _of_location(uri, str(extra.get("format", "")).lower() == "delta")


def of_argument(argument: Any) -> DeclaredDataset:
    """Convert what a task passed to `declare`. Raises ValueError if it names no dataset."""
    match argument:
        case (str(namespace), str(name)) if namespace and name:
            return DeclaredDataset(namespace, name)
        case _ if declared := of_asset(argument):
            return declared
        case str() | os.PathLike() if not hasattr(argument, "uri"):
            location = str(argument)
            scheme = urlsplit(location).scheme
            if location and scheme in _STORES:
                return _of_location(location if scheme else os.path.abspath(location), False)
    raise ValueError("give a path, an object store's URI, or a (namespace, name) pair")


def _of_location(location: str, is_delta: bool) -> DeclaredDataset:
    location = re.sub("^delta:/(?!/)", "delta:///", location)  # Airflow drops an empty host's slashes
    parts = urlsplit(location)
    if parts.scheme in _AZURE and "@" not in parts.netloc and "." in parts.netloc:
        raise ValueError("it has no container, which Airflow 2 drops from such URIs: pass the text to `declare`")
    namespace, name = dataset_of_location(location)
    return DeclaredDataset(namespace, name, location_of(namespace, name), is_delta or parts.scheme == "delta")
