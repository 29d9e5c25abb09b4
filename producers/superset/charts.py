"""Finds each chart's query, and the tables that it reads."""

from __future__ import annotations

import json
from collections.abc import Mapping
from functools import cache

from msgspec import Struct

from wakeline.domain import sql
from wakeline.domain.lineage.table_names import is_system_table
from wakeline.domain.sql.dialects import rules_of
from wakeline.producers.catalog.address import DatabaseAddress, parse_address
from wakeline.producers.superset.api import SupersetApi
from wakeline.producers.superset.chart_sql import chart_sql
from wakeline.schemas.alerts import Name
from wakeline.schemas.events import Json


class ChartQuery(Struct, frozen=True):
    """With no text, the chart's dataset can't be seen. With no namespace, its tables are looked up by name."""

    text: str = ""
    dialect: str = ""
    database: str = ""  # as Superset calls it
    namespace: str = ""
    tables: tuple[Name, ...] = ()


class ChartQueries:
    """Serves one reading. Its methods ask Superset, and raise UnreachableError."""

    def __init__(self, api: SupersetApi, databases: Mapping[str, str]) -> None:
        self._api, self._databases = api, databases
        self._get = cache(api.get)

    def of(self, chart: Json) -> ChartQuery:
        is_on_dataset = chart.get("datasource_type") == "table" and chart.get("datasource_id")
        if not (is_on_dataset and (dataset := self._get(f"dataset/{chart['datasource_id']}"))):
            return ChartQuery()
        database = dataset["database"]
        address = self._address(database)
        dialect = sql.dialect_of(database.get("backend") or "", address.namespace if address else "")
        params = _object(chart.get("params")) | {"viz_type": chart.get("viz_type")}
        text = sql.strip_literals(self._exact_sql(chart) or chart_sql(params, dataset, dialect), dialect)
        if address is None:
            return ChartQuery(text, dialect, database["database_name"])
        schema = dataset.get("schema") or address.schema or rules_of(dialect).default_schema
        above = (
            (schema or address.database,)
            if dialect == "mysql"
            else (dataset.get("catalog") or address.database, schema)
        )
        reads = (table for table in sql.outline(text, dialect).reads if not is_system_table(table))
        names = {(*above[: len(above) + 1 - len(table)], *table) for table in reads if len(table) <= len(above) + 1}
        tables = tuple(Name(address.namespace, ".".join(name)) for name in sorted(names) if all(name))
        return ChartQuery(text, dialect, database["database_name"], address.namespace, tables)

    def _exact_sql(self, chart: Json) -> str:
        """What Superset would run, given a saved query context. An imported one may be of another dataset."""
        context = _object((self._api.get(f"chart/{chart['id']}") or {}).get("query_context"))
        if str(_object(context.get("datasource")).get("id")) != str(chart["datasource_id"]):
            return ""
        queries = [each.get("query") for each in self._api.get(f"chart/{chart['id']}/data/", type="query") or ()]
        return "\n;\n".join(queries) if all(queries) else ""

    def _address(self, database: Json) -> DatabaseAddress | None:
        if url := self._databases.get(database["database_name"]):
            return parse_address(url)
        try:  # only a user who may edit a database is shown where it is
            return parse_address((self._get(f"database/{database['id']}/connection") or {}).get("sqlalchemy_uri") or "")
        except ValueError:
            return None


def _object(value: object) -> Json:
    try:
        parsed = json.loads(value) if isinstance(value, str) else value
    except ValueError:
        return {}
    return parsed if isinstance(parsed, dict) else {}
