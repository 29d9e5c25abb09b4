"""A Delta Lake commit, as it travels on `delta.commits`."""

from __future__ import annotations

import msgspec

from wakeline.schemas.codec import Codec
from wakeline.schemas.columns import Column

IMPERSONAL_PARAMETERS = frozenset(
    {"mode", "outputMode", "partitionBy", "clusterBy", "zOrderBy", "source", "sourceVersion", "isShallow", "version"}
    | {"timestamp", "datetime", "status", "name", "oldColumnPath", "newColumnPath", "queryId", "epochId"}
)
"""The parameters that are known to hold no value of a row. Any engine may invent another name for a predicate."""


class TableState(msgspec.Struct, frozen=True):
    """A table's definition at one version."""

    table_id: str
    columns: tuple[Column, ...] | None  # None where the log has no schema
    partition_columns: tuple[str, ...] = ()
    constraints: dict[str, str] = {}


class FileStatistics(msgspec.Struct, frozen=True):
    """What the log says of the files that a commit adds. It holds no value of any row.

    A magnitude is the base-10 logarithm of a number's size, in thirds and rounded down. Zero has none.
    """

    rows: int
    nulls: dict[str, int]  # by column
    minimums: dict[str, int]  # the magnitude of each number column's least value
    maximums: dict[str, int]
    fingerprint: str  # equal for two loads of the same rows
    ranges: str  # a hash of the least and greatest values alone
    sampled: bool = False  # it is of the largest files only


MAGNITUDES_IN_TEN = 3


class Commit(msgspec.Struct, frozen=True):
    """One commit. Its identity is its dataset, table id and version. Times are microseconds since the epoch."""

    namespace: str
    name: str
    version: int
    committed_at: int
    time_source: str  # inCommitTimestamp, commitInfo.timestamp or file_mtime
    state: TableState | None  # after this commit; None where no surviving file says
    has_metadata: bool = False
    operation: str | None = None
    parameters: dict[str, str] = {}
    read_version: int | None = None
    isolation_level: str | None = None
    data_changed: bool = False
    files_added: int = 0
    files_removed: int = 0
    bytes_added: int = 0
    bytes_removed: int = 0
    rows_inserted: int | None = None
    rows_updated: int | None = None
    rows_deleted: int | None = None
    metrics: dict[str, str] = {}
    engine: str | None = None
    user: str | None = None
    min_reader_version: int | None = None
    min_writer_version: int | None = None
    features: tuple[str, ...] = ()
    stamp: str | None = None  # the run id that the writer stamped the commit with
    query_id: str | None = None  # Trino's query id, or Databricks' job run id
    listener_run_id: str | None = None  # the task that declared this table and ran when the commit was made
    statistics: FileStatistics | None = None
    exact_types: bool = False  # if not, its reader may have given `string` for a CHAR(n) or a VARCHAR(n)

    @property
    def table_id(self) -> str:
        return self.state.table_id if self.state else ""


COMMIT = Codec("commit", Commit)
