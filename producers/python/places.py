"""Names the files and tables that a task hands to a library, as Spark and the catalogue name them."""

from __future__ import annotations

import csv
import os
import re
from collections.abc import Collection
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import quote

from wakeline.domain.lazy_pattern import lazy_pattern
from wakeline.domain.names.datasets import canonical_namespace, dataset_of_location, is_path

DatasetKey = tuple[str, str]

_STORES = {"s3": "s3", "gcs": "gs", "hdfs": "hdfs"}  # by the `type_name` of a pyarrow filesystem
_ALL_OF_A_FOLDER = lazy_pattern(r"(?:/(?:\*\*?|[^/=]+=\*))*/\*\*?(?:\.\w+)*$")
_LONGEST_HEADER = 65_536
_NAME = lazy_pattern(r"[^\W\d][\w .%()/-]{0,99}")
_NUMBER = lazy_pattern(r"-?\d[\d.:-]*")


class SqlServer(NamedTuple):
    """Where a connection leads. It never holds a user or a password."""

    dialect: str
    namespace: str = ""
    database: str = ""
    schema: str = ""

    @classmethod
    def at(cls, platform: str, host: object, port: object, database: object, options: str = "") -> SqlServer:
        host = "localhost" if not host or str(host).startswith("/") else f"[{host}]" if ":" in str(host) else host
        namespace = canonical_namespace(f"{platform}://{host}" + (f":{port}" if port else ""))
        path = re.search(r"search_path=\"?(\w+)", options)
        name = database.decode() if isinstance(database, bytes) else str(database or "")
        return cls(platform, namespace, name, path[1] if path else "")

    def table(self, name: str, schema: str | None = None) -> DatasetKey:
        if self.dialect == "mysql":
            return self.namespace, f"{schema or self.database}.{name}"
        return self.namespace, f"{self.database}.{schema or self.schema or 'public'}.{name}"


def file_named(place: object, filesystem: object = None) -> DatasetKey | None:
    """The dataset of a path, a URI or an open file. None for a buffer, a web address or a standard stream."""
    if not isinstance(place, str | os.PathLike):
        place = getattr(place, "full_name", None) or getattr(place, "name", None)
    if not isinstance(place, str | os.PathLike):
        return None
    path = str(place) if "://" in str(place) else os.fsdecode(place)
    if not path or len(path) > 2000 or "\n" in path or path.startswith(("<", "{", "[", "/dev/")):
        return None
    if "://" not in path:
        store = _store_of(filesystem)
        if store is None:
            return None
        path = f"{store}://{path}" if store else os.path.abspath(os.path.expanduser(path))
    elif not path.startswith("file:"):
        path = re.sub(r"\?\w[^/]*=.*", "", path.rpartition("::")[2])  # a query may be a signature
    namespace, name = dataset_of_location(_ALL_OF_A_FOLDER.sub("", path))
    return (namespace, name) if is_path(namespace) else None


def location_of(namespace: str, name: str) -> str:
    """The path or URI of a dataset that is files. Its name has no credentials, so neither has this."""
    return name if namespace == "file" else f"{namespace}/{quote(name.lstrip('/'), safe='/=')}"


def csv_header(file: DatasetKey | None, known: Collection[object], delimiter: str = ",") -> list[str] | None:
    """The columns of a local CSV file, from a handle of our own, since to ask the task's reader would move it on.

    A first line that isn't a header is data, so it must have a name that is `known`, or differ in kind from the rest.
    """
    if not file or file[0] != "file" or not file[1].endswith((".csv", ".tsv")) or not os.path.isfile(file[1]):
        return None
    with suppress(OSError, csv.Error), open(file[1], encoding="utf-8-sig", errors="replace", newline="") as text:
        rows = csv.reader(text.read(_LONGEST_HEADER).splitlines()[:20], delimiter=delimiter)
        names = next(rows, None)
        over_numbers = any(_NUMBER.fullmatch(value) for row in rows for value in row)
        if names and all(map(_NAME.fullmatch, names)) and (over_numbers or any(name in known for name in names)):
            return names
    return None


def _store_of(filesystem: object) -> str | None:
    """The scheme of a pyarrow or fsspec filesystem, which is empty for the local one. None if it isn't known."""
    kind = getattr(filesystem, "type_name", None) or getattr(filesystem, "protocol", "local")
    kinds = {kind} if isinstance(kind, str) else set(kind or ())
    return "" if "local" in kinds else next((store for name, store in _STORES.items() if name in kinds), None)
