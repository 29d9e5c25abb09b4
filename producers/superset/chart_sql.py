"""Writes a query that needs what a chart does, from its settings. Superset itself can do so only for some charts."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Any

from wakeline.domain.sql import strip_literals
from wakeline.domain.sql.dialects import quoted
from wakeline.schemas.events import Json

_SERIES = "x_axis groupby metrics timeseries_limit_metric"
# The settings that each type of chart puts in its query. It may keep others from a type that it had before.
_SETTINGS = {
    viz_type: tuple(settings.split())
    for viz_types, settings in {
        "big_number_total": "metric",
        "gauge_chart pie funnel treemap_v2": "groupby metric",
        "big_number": "x_axis metric",
        "echarts_timeseries echarts_timeseries_bar echarts_timeseries_line echarts_timeseries_scatter"
        " echarts_timeseries_smooth echarts_timeseries_step echarts_area": _SERIES,
        "mixed_timeseries": f"{_SERIES} groupby_b metrics_b timeseries_limit_metric_b",
        "pivot_table_v2": "groupbyColumns groupbyRows metrics series_limit_metric",
        "heatmap_v2 waterfall": "x_axis groupby metric",
        "histogram_v2": "column groupby",
        "box_plot": "columns groupby metrics series_limit_metric",
        "bubble_v2": "entity series x y size orderby",
        "radar": "groupby metrics timeseries_limit_metric series_limit_metric",
        "sankey_v2": "source target metric",
        "graph_chart": "source target source_category target_category metric",
        "sunburst_v2": "columns metric secondary_metric",
        "tree_chart": "id parent name metric",
        "word_cloud": "series metric",
        "world_map country_map": "entity metric secondary_metric",
    }.items()
    for viz_type in viz_types.split()
}
_TABLES = ("table", "ag-grid-table", "handlebars")
_RAW, _AGGREGATE = (
    ("all_columns", "order_by_cols"),
    ("groupby", "metrics", "percent_metrics", "timeseries_limit_metric"),
)
_NEVER_QUERIED = re.compile(r"adhoc_filters.*|temporal_columns_lookup|column_config|conditional_formatting|viz_type")
_ORDERING = re.compile(r'\["(.*)",\s*(?:true|false)\]')
_NO_FILTER = (None, "", "No filter")


def chart_sql(params: Json, dataset: Json, dialect: str) -> str:
    """`params` and `dataset` are as Superset's API gives them."""
    chart = _Chart(dataset, dialect)
    named = [expression for value in _queried(params) for expression in chart.expressions(value)]
    named += chart.filters(params)
    if dataset.get("sql"):
        source = f"(\n{strip_literals(dataset['sql'], dialect).rstrip('; ')}\n) AS virtual_table"
    else:
        source = quoted(filter(None, map(dataset.get, ("catalog", "schema", "table_name"))), dialect)
    return f"SELECT {', '.join(dict.fromkeys(named)) or 'count(*)'} FROM {source}"


def _queried(params: Json) -> list[Any]:
    """Of a type that is not known, any setting that names a column or a metric counts."""
    viz_type = params.get("viz_type")
    if viz_type in _TABLES:
        is_raw = params.get("query_mode") == "raw" or (not params.get("query_mode") and params.get("all_columns"))
        settings: tuple[str, ...] = _RAW if is_raw else _AGGREGATE
    else:
        settings = _SETTINGS.get(str(viz_type)) or tuple(key for key in params if not _NEVER_QUERIED.fullmatch(key))
    has_time_axis = "x_axis" in settings and not params.get("x_axis")  # it was saved before charts had an x_axis
    if has_time_axis or params.get("include_time") or params.get("time_range") not in _NO_FILTER:
        settings = (*settings, "granularity_sqla")
    return [params.get(setting) for setting in settings]


class _Chart:
    def __init__(self, dataset: Json, dialect: str) -> None:
        self._dialect = dialect
        self._columns = {c["column_name"]: c.get("expression") for c in dataset.get("columns") or ()}
        self._metrics = {m["metric_name"]: m.get("expression") for m in dataset.get("metrics") or ()}

    def expressions(self, value: Any) -> Iterator[str]:
        if isinstance(value, list):
            yield from (expression for item in value for expression in self.expressions(item))
        elif isinstance(value, Mapping):
            if value.get("sqlExpression") and value.get("expressionType") != "SIMPLE":
                text = str(value["sqlExpression"])
                yield self._column(text) if text in self._columns else self._sql(text)
            elif isinstance(column := value.get("column"), Mapping) and column.get("column_name"):
                yield self._column(str(column["column_name"]))
            else:
                yield from self.expressions(list(value.values()))
        elif isinstance(value, str):
            if value in self._metrics:
                yield self._sql(self._metrics[value] or "0")
            if value in self._columns:
                yield self._column(value)
            elif ordering := _ORDERING.fullmatch(value):
                yield from self.expressions(ordering[1])

    def filters(self, params: Json) -> Iterator[str]:
        lists = (params.get(key) for key in ("adhoc_filters", "adhoc_filters_b"))
        for each in (each for listed in lists if isinstance(listed, list) for each in listed if isinstance(each, dict)):
            if each.get("expressionType") == "SQL":
                yield self._sql(str(each.get("sqlExpression") or 0))
            elif each.get("operator") != "TEMPORAL_RANGE" or each.get("comparator") not in _NO_FILTER:
                yield from self.expressions(each.get("subject"))

    def _column(self, name: str) -> str:
        return self._sql(text) if (text := self._columns.get(name)) else quoted([name], self._dialect)

    def _sql(self, text: str) -> str:
        return f"({strip_literals(text, self._dialect).rstrip('; ')})"
