"""Reads key columns at any version: deltalake streams them, and DuckDB counts within a memory limit."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any, NamedTuple
from urllib.parse import quote

import duckdb
from deltalake import DeltaTable

from wakeline.producers.delta.definition import columns_of
from wakeline.producers.delta.log import Log
from wakeline.producers.delta.storage import Folder, one_line, storage_options
from wakeline.schemas.columns import Column
from wakeline.schemas.errors import UnreachableError, UsageError, WakelineError


class Snapshot:
    """A table at one version, by default its latest. Raises WakelineError if it can't be read."""

    def __init__(self, folder: Folder, version: int | None = None) -> None:
        if version is None and not Log(folder).exists():
            raise UsageError(f"there is no Delta table at {folder}")
        self.folder = folder
        uri = f"{'file://' if folder.is_local else folder.namespace}/{quote(folder.path)}"
        with _reading(str(folder)):
            options = None if folder.is_local else storage_options(folder.settings, folder.namespace)
            self._table = DeltaTable(uri, version, options)
            self.version: int = self._table.version()
            self.table_id = str(self._table.metadata().id)

    @cached_property
    def columns(self) -> tuple[Column, ...]:
        return columns_of(self._table.schema().to_json()) or ()

    def column(self, name: str) -> Column:
        """Find a column by name, in any case, and dotted if it is inside a struct. Raises UsageError."""
        for column in self.columns:
            if column.name.lower() == name.lower():
                return column
        known = ", ".join(column.name for column in self.columns if len(column.path) == 1)
        raise UsageError(f"{self.folder} has no column {name!r}: it has {known}")

    def same_column(self, later: Column) -> Column | None:
        """Find a later version's column in this version. Where the name is new, its id shows a rename."""
        by_id = [old for old in self.columns if old.mapping_id is not None and old.mapping_id == later.mapping_id]
        by_name = [old for old in self.columns if old.name.lower() == later.name.lower()]
        return next(iter(by_name + by_id), None)

    def stream(self, columns: Sequence[Column]) -> Any:
        return self._table.scan(list(dict.fromkeys(column.path[0] for column in columns)))


class KeyColumns(NamedTuple):
    snapshot: Snapshot
    columns: Sequence[Column]


def query(sql: str, sources: Sequence[KeyColumns], memory_mb: int) -> list[tuple[Any, ...]]:
    """Run a rule's SQL, which may read each view only once. Blocks, and raises WakelineError."""
    with (
        _reading(" or ".join(str(source.snapshot.folder) for source in sources)),
        tempfile.TemporaryDirectory(prefix="wakeline-") as spill,
        duckdb.connect(config=_limits(memory_mb, spill)) as database,
    ):
        database.execute("SET enable_progress_bar = false")
        for n, (snapshot, columns) in enumerate(sources):
            database.register(f"stream{n}", snapshot.stream(columns))
            selected = ", ".join(f"s.{_quoted(column)} AS k{k}" for k, column in enumerate(columns))
            database.execute(f"CREATE TEMP VIEW t{n} AS SELECT {selected} FROM stream{n} s")
        return database.execute(sql).fetchall()


def _limits(memory_mb: int, spill: str) -> dict[str, Any]:
    return {
        "memory_limit": f"{memory_mb}MiB",
        "temp_directory": spill,
        "threads": max(1, min(memory_mb // 128, os.cpu_count() or 1)),  # each needs its share of the memory
        "preserve_insertion_order": False,
        "autoinstall_known_extensions": False,
    }


def _quoted(column: Column) -> str:
    return ".".join('"' + part.replace('"', '""') + '"' for part in column.path)


@contextmanager
def _reading(what: str) -> Iterator[None]:
    try:
        yield
    except (WakelineError, KeyboardInterrupt, SystemExit):
        raise
    except duckdb.ConversionException:  # its text quotes a key
        raise UsageError(f"the keys of {what} have types that can't be compared") from None
    except duckdb.OutOfMemoryException:
        raise UsageError(f"checking {what} needs more integrity.memory_mb, or more room in TMPDIR") from None
    except BaseException as error:  # deltalake raises bare Exceptions, and a Rust panic is not even one of those
        raise UnreachableError(f"{what} can't be read: {one_line(error)}") from None
