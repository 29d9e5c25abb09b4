"""Reads one catalogue of Databricks' Unity Catalog from its REST API, which needs no compute."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress

from databricks.sdk import WorkspaceClient
from databricks.sdk.config import Config
from databricks.sdk.errors import NotFound, PermissionDenied
from databricks.sdk.errors.base import DatabricksError
from databricks.sdk.service.catalog import ColumnInfo, TableInfo, TableType
from databricks.sdk.service.sql import QueryFilter, QueryStatus, TimeRange
from xxhash import xxh3_64_intdigest

from wakeline.domain.sql import TableName, strip_literals
from wakeline.producers.catalog.query_log import LoggedQuery, UnreadableLogError
from wakeline.producers.catalog.tables import CatalogColumn, CatalogTable, CatalogTables
from wakeline.producers.catalog.warehouses.history import HistoryLog
from wakeline.producers.catalog.warehouses.reader import HiddenError, WarehouseReader
from wakeline.schemas.times import SECOND

_DELAY = 600 * SECOND
_FILLS_ITSELF = re.compile(r'"(?:CURRENT_DEFAULT|delta\.generationExpression|delta\.identity\.start)"')


class Reader(WarehouseReader):
    errors = (DatabricksError, ValueError, RuntimeError)  # the last two for credentials and for retries that ran out
    options = ("protocol", "profile")

    def query_log(self) -> HistoryLog:
        return HistoryLog(self._executions, "databricks", _DELAY, self._explained)

    def close(self) -> None:
        """The client has nothing to close."""

    def _connect(self) -> None:
        address = self._address
        host = f"{address.options.get('protocol', 'https')}://{address.namespace.partition('://')[2]}"
        given = {"token": address.password or None, "profile": address.options.get("profile")}
        self._client = WorkspaceClient(config=Config(host=host, retry_timeout_seconds=60, **given))  # type: ignore[arg-type]

    def _list(self) -> CatalogTables:
        catalog, tables = self._address.database, dict[TableName, CatalogTable]()
        for schema in [each.name for each in self._client.schemas.list(catalog, max_results=0)]:
            if schema and schema != "information_schema":
                with suppress(NotFound, PermissionDenied):
                    for table in self._client.tables.list(catalog, schema, max_results=0, omit_properties=True):
                        tables[catalog, schema, str(table.name)] = _table(table)
        return tables

    def _describe(self, name: TableName, like: CatalogTable) -> CatalogTable | None:
        try:
            return _table(self._client.tables.get(".".join(name)))
        except NotFound:
            return None
        except PermissionDenied as error:
            raise HiddenError(str(error)) from None

    def _executions(self, first: int, last: int) -> Iterator[tuple[str, LoggedQuery, int]]:
        """The history doesn't say which schema a session had chosen."""
        period = TimeRange(start_time_ms=first // 1000, end_time_ms=last // 1000)
        token, within = None, QueryFilter(query_start_time_range=period)
        while True:
            try:
                page = self._client.query_history.list(
                    filter_by=None if token else within, max_results=1000, page_token=token
                )
            except PermissionDenied as error:
                raise UnreadableLogError(f"the query history is hidden: {error}") from None
            for query in page.res or ():
                is_in_time = first // 1000 <= (query.query_start_time_ms or 0) < last // 1000
                if is_in_time and query.status not in (QueryStatus.FAILED, QueryStatus.CANCELED):
                    yield f"user {query.user_name or query.user_id}", LoggedQuery(query.query_text or "", (), None), 1
            if not (page.has_next_page and (token := page.next_page_token)):
                return


def _table(table: TableInfo) -> CatalogTable:
    columns = tuple(map(_column, sorted(table.columns or (), key=lambda column: column.position or 0)))
    is_view = table.view_definition or table.table_type in (TableType.VIEW, TableType.MATERIALIZED_VIEW)
    return CatalogTable(
        xxh3_64_intdigest(table.table_id.encode()) if table.table_id else 0,
        columns,
        strip_literals(table.view_definition or "", "databricks") if is_view else None,
        location=table.storage_location or "",
    )


def _column(column: ColumnInfo) -> CatalogColumn:
    has_default = _FILLS_ITSELF.search(column.type_json or "") is not None
    return CatalogColumn(str(column.name), column.type_text or "", 0, column.nullable is False, has_default)
