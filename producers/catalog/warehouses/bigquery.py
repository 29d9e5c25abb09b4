"""Reads one project of BigQuery from its REST API, which is not billed as its information schema is."""

from __future__ import annotations

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from google.api_core.exceptions import Forbidden, GoogleAPIError, NotFound
from google.auth.exceptions import GoogleAuthError
from google.cloud import bigquery

from wakeline.domain.names.spellings import without_day
from wakeline.domain.sql import TableName, strip_literals
from wakeline.producers.catalog.query_log import LoggedQuery, UnreadableLogError
from wakeline.producers.catalog.tables import CatalogColumn, CatalogTable, CatalogTables
from wakeline.producers.catalog.warehouses.history import HistoryLog
from wakeline.producers.catalog.warehouses.reader import HiddenError, WarehouseReader
from wakeline.schemas.times import SECOND, to_datetime

_AT_ONCE, _SECONDS, _DELAY = 4, 60, 600 * SECOND
_RETRY = bigquery.DEFAULT_RETRY.with_timeout(_SECONDS)


class Reader(WarehouseReader):
    """Tables whose names differ only in a date are one table, which is as the latest of them."""

    errors = (GoogleAPIError, GoogleAuthError)
    options = ("endpoint",)

    def query_log(self) -> HistoryLog:
        return HistoryLog(self._executions, "bigquery", _DELAY, self._explained)

    def close(self) -> None:
        self._client.close()  # type: ignore[no-untyped-call]

    def _connect(self) -> None:
        endpoint = {"api_endpoint": self._address.options.get("endpoint")}
        self._client = bigquery.Client(self._address.database, client_options=endpoint)

    def _list(self) -> CatalogTables:
        latest: dict[TableName, str] = {}
        for dataset in list(self._client.list_datasets(retry=_RETRY, timeout=_SECONDS)):
            with suppress(NotFound, Forbidden):
                latest |= self._latest(dataset.dataset_id)

        def visible(name: TableName) -> CatalogTable | None:
            with suppress(NotFound, Forbidden):
                return self._get((*name[:2], latest[name]))
            return None

        wanted = list(filter(self._is_wanted, latest))
        with ThreadPoolExecutor(_AT_ONCE) as pool:
            return {name: table for name, table in zip(wanted, pool.map(visible, wanted), strict=True) if table}

    def _describe(self, name: TableName, like: CatalogTable) -> CatalogTable | None:
        try:
            table = self._latest(name[1]).get(name) if name[2].endswith("*") else name[2]
            return self._get((*name[:2], table)) if table else None
        except NotFound:
            return None
        except Forbidden as error:
            raise HiddenError(error.message) from None

    def _latest(self, dataset: str) -> dict[TableName, str]:
        reference = bigquery.DatasetReference(self._address.database, dataset)
        listed = self._client.list_tables(reference, page_size=1000, retry=_RETRY, timeout=_SECONDS)
        return {(reference.project, dataset, without_day(t)): t for t in sorted(each.table_id for each in listed)}

    def _get(self, name: TableName) -> CatalogTable:
        reference = bigquery.DatasetReference(name[0], name[1]).table(name[2])
        table = self._client.get_table(reference, retry=_RETRY, timeout=_SECONDS)
        text = table.view_query or table.mview_query
        return CatalogTable(0, tuple(map(_column, table.schema)), text and strip_literals(text, "bigquery"))

    def _executions(self, first: int, last: int) -> Iterator[tuple[str, LoggedQuery, int]]:
        jobs = self._client.list_jobs(
            all_users=True,
            min_creation_time=to_datetime(first),
            max_creation_time=to_datetime(last - 1000),  # both ends are included, to the millisecond
            page_size=1000,
            retry=_RETRY,
            timeout=_SECONDS,
        )
        try:
            for job in jobs:
                if job.job_type == "query" and not job.error_result:
                    if not job.query:
                        raise UnreadableLogError("other users' queries are hidden: grant bigquery.jobs.listAll")
                    default = job.default_dataset
                    path = (default.project, default.dataset_id) if default else (job.project, "")
                    yield f"user {job.user_email}", LoggedQuery(job.query, (path,)), 1
        except Forbidden as error:
            raise UnreadableLogError(f"the jobs are hidden: grant bigquery.jobs.listAll: {error.message}") from None


def _column(field: bigquery.SchemaField) -> CatalogColumn:
    """The type is spelt as Airflow reports it."""
    required, has_default = field.mode == "REQUIRED", bool(field.default_value_expression)
    return CatalogColumn(field.name, field.field_type, 0, required, has_default, tuple(map(_column, field.fields)))
