"""Reads one catalogue of Trino from its information schema."""

from __future__ import annotations

import os
from collections import defaultdict
from typing import Any

from msgspec.structs import replace
from trino import auth, dbapi, exceptions

from wakeline.common.logs import keep_secret
from wakeline.domain.sql import TableName, strip_literals
from wakeline.domain.sql.dialects import quoted
from wakeline.producers.catalog.tables import CatalogColumn, CatalogTable, CatalogTables
from wakeline.producers.catalog.warehouses.reader import HiddenError, WarehouseReader

_OWN = "table_schema <> 'information_schema'"


class Reader(WarehouseReader):
    errors = (exceptions.Error, exceptions.HttpError, exceptions.TrinoAuthError)
    options = ("protocol", "verify")

    def _connect(self) -> None:
        address = self._address
        keep_secret([password := address.password or os.environ.get("TRINO_PASSWORD", "")])
        self._connection = dbapi.connect(  # type: ignore[no-untyped-call]
            host=address.host,
            port=address.port,
            user=address.user or "wakeline",
            source="wakeline",
            http_scheme=address.options.get("protocol", "https" if password or address.port == 443 else "http"),
            auth=auth.BasicAuthentication(address.user, password) if password else None,
            verify=address.options.get("verify", True),
        )

    def _list(self) -> CatalogTables:
        catalog, columns = self._address.database, defaultdict(list)
        source = quoted([catalog, "information_schema"], "trino")
        fields = "table_schema, table_name, column_name, data_type"
        for schema, table, *column in self._rows(
            f"SELECT {fields} FROM {source}.columns WHERE {_OWN} ORDER BY ordinal_position"
        ):
            columns[catalog, schema, table].append(CatalogColumn(*column))
        listed = self._rows(f"SELECT table_schema, table_name, view_definition FROM {source}.views WHERE {_OWN}")
        views = {(catalog, schema, view): strip_literals(text or "", "trino") for schema, view, text in listed}
        # Most connectors don't say which columns have defaults, so nothing shows what a table requires.
        return {name: CatalogTable(0, tuple(its), views.get(name), has_rules=False) for name, its in columns.items()}

    def _describe(self, name: TableName, like: CatalogTable) -> CatalogTable | None:
        try:
            rows = self._rows(f"SHOW COLUMNS FROM {quoted(name, 'trino')}")
        except exceptions.TrinoQueryError as error:
            # A view whose table is gone fails too, under another name.
            if error.error_name in ("TABLE_NOT_FOUND", "SCHEMA_NOT_FOUND"):
                return None
            raise HiddenError(error.message) from None
        return replace(like, columns=tuple(CatalogColumn(column, kind) for column, kind, *_ in rows))

    def _rows(self, statement: str) -> list[list[Any]]:
        return list(self._connection.cursor().execute(statement).fetchall())
