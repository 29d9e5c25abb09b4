"""Model-written charts: each one's dataset, its settings, and the queries that Superset's front end makes of those."""

from typing import NamedTuple

TABLES = {
    "orders": "id int, member_id int, placed timestamp, shipped timestamp, status text, channel text, country text,"
    ' total numeric, discount numeric, items int, coupon text, "Gift Note" text',
    "members": "id int, tier text, city text, joined timestamp, age int, email text",
}
VIRTUAL = {
    "sales": "SELECT o.placed, o.total, m.tier, m.city FROM orders o JOIN members m ON m.id = o.member_id -- all",
    "everything": "WITH recent AS (SELECT * FROM members WHERE joined > '2000-01-01') SELECT * FROM recent",
}
CALCULATED = {"net": "total - discount", "wait": "extract(epoch FROM shipped - placed)"}
METRICS = {"count": "COUNT(*)", "revenue": "SUM(total)", "buyers": "COUNT(DISTINCT member_id)"}


class Chart(NamedTuple):
    dataset: str
    params: dict
    queries: list


def simple(aggregate, column):
    return {
        "expressionType": "SIMPLE",
        "aggregate": aggregate,
        "column": {"column_name": column},
        "label": f"m_{column}",
    }


def sql(text):
    return {"expressionType": "SQL", "sqlExpression": text, "label": f"e{len(text)}"}


def where(column, operator, value):
    return {"expressionType": "SIMPLE", "clause": "WHERE", "subject": column, "operator": operator, "comparator": value}


def clause(kind, text):
    return {"expressionType": "SQL", "clause": kind, "sqlExpression": text}


def axis(column):
    return {
        "expressionType": "SQL",
        "sqlExpression": column,
        "label": column,
        "columnType": "BASE_AXIS",
        "timeGrain": "P1D",
    }


def query(columns=(), metrics=(), filters=(), **more):
    plain = [{"col": f["subject"], "op": f["operator"], "val": f["comparator"]} for f in filters if "subject" in f]
    extras = {f["clause"].lower(): f["sqlExpression"] for f in filters if "sqlExpression" in f}
    return {
        "columns": list(columns),
        "metrics": list(metrics) or None,
        "filters": plain,
        "extras": extras,
        "row_limit": 10,
    } | more


def chart(viz_type, params, columns=(), metrics=(), filters=(), dataset="orders", second=(), **more):
    params = params | {"viz_type": viz_type, "adhoc_filters": list(filters)}
    return Chart(dataset, params, [query(columns, metrics, filters, **more), *second])


ANY_TIME, LAST_YEAR = where("placed", "TEMPORAL_RANGE", "No filter"), where("shipped", "TEMPORAL_RANGE", "Last year")
ITEMS, NET, AGE = simple("SUM", "items"), simple("AVG", "net"), simple("MAX", "age")
SHARE, UPPER = sql("SUM(discount) / NULLIF(SUM(total), 0)"), sql("upper(coupon)")
CHARTS = [
    chart("big_number_total", {"metric": "revenue", "groupby": ["status"]}, [], ["revenue"], [ANY_TIME]),
    chart("big_number_total", {"metric": "count"}, [], ["count"], [LAST_YEAR, where("channel", "IN", ["web"])]),
    chart("big_number", {"metric": NET, "x_axis": "placed"}, [axis("placed")], [NET]),
    chart("pie", {"groupby": ["status"], "metric": "buyers", "label_type": "total"}, ["status"], ["buyers"]),
    chart("funnel", {"groupby": [UPPER], "metric": SHARE}, [UPPER], [SHARE], [clause("WHERE", "items > 1 -- some")]),
    chart("gauge_chart", {"groupby": ["country"], "metric": ITEMS}, ["country"], [ITEMS]),
    chart("treemap_v2", {"groupby": ["country", "Gift Note"], "metric": "count"}, ["country", "Gift Note"], ["count"]),
    chart(
        "table",
        {
            "query_mode": "raw",
            "all_columns": ["id", "wait"],
            "order_by_cols": ['["total", false]'],
            "groupby": ["coupon"],
        },
        ["id", "wait"],
        orderby=[["total", False]],
    ),
    chart(
        "table",
        {"query_mode": "aggregate", "groupby": ["channel"], "metrics": ["revenue"], "percent_metrics": [ITEMS]}
        | {"all_columns": ["coupon"], "timeseries_limit_metric": "buyers", "temporal_columns_lookup": {"placed": True}},
        ["channel"],
        ["revenue", ITEMS],
        [clause("HAVING", "SUM(discount) > 0")],
        orderby=[["buyers", False]],
    ),
    chart(
        "pivot_table_v2",
        {"groupbyRows": ["country"], "groupbyColumns": ["status"], "metrics": [NET]},
        ["country", "status"],
        [NET],
    ),
    chart(
        "echarts_timeseries_line",
        {"x_axis": "placed", "groupby": ["channel"], "metrics": ["revenue"], "timeseries_limit_metric": ITEMS},
        [axis("placed"), "channel"],
        ["revenue"],
        [ANY_TIME],
        series_columns=["channel"],
        series_limit=3,
        series_limit_metric=ITEMS,
    ),
    chart(
        "echarts_timeseries_bar",
        {"x_axis": "country", "metrics": [SHARE], "x_axis_title": "status", "granularity_sqla": "placed"},
        ["country"],
        [SHARE],
        [where("net", ">", 0)],
    ),
    chart(
        "echarts_area",
        {"granularity_sqla": "shipped", "metrics": ["count"]},
        metrics=["count"],
        granularity="shipped",
        is_timeseries=True,
    ),
    chart(
        "mixed_timeseries",
        {"x_axis": "placed", "metrics": ["revenue"], "metrics_b": [ITEMS], "groupby_b": ["status"]}
        | {"adhoc_filters_b": [where("coupon", "IS NOT NULL", None)]},
        [axis("placed")],
        ["revenue"],
        second=[query([axis("placed"), "status"], [ITEMS], [where("coupon", "IS NOT NULL", None)])],
    ),
    chart(
        "heatmap_v2", {"x_axis": "status", "groupby": "country", "metric": "count"}, ["status", "country"], ["count"]
    ),
    chart("histogram_v2", {"column": "age", "groupby": ["tier"]}, ["age", "tier"], dataset="members"),
    chart(
        "bubble_v2",
        {"entity": "country", "series": "channel", "x": ITEMS, "y": "revenue", "size": "buyers"},
        ["country", "channel"],
        [ITEMS, "revenue", "buyers"],
    ),
    chart("sankey_v2", {"source": "channel", "target": "status", "metric": "count"}, ["channel", "status"], ["count"]),
    chart("sunburst_v2", {"columns": ["tier", "city"], "metric": AGE}, ["tier", "city"], [AGE], dataset="members"),
    chart("word_cloud", {"series": "city", "metric": "count"}, ["city"], ["count"], dataset="members"),
    chart("world_map", {"entity": "country", "metric": "revenue"}, ["country"], ["revenue"]),
    chart("pie", {"groupby": ["tier"], "metric": "count"}, ["tier"], ["count"], dataset="sales"),
    chart("pie", {"groupby": ["city"], "metric": AGE}, ["city"], [AGE], dataset="everything"),
    chart(
        "someones_plugin",
        {"cols": ["email"], "size": {"type": "metric", "value": AGE}},
        ["email"],
        [AGE],
        dataset="members",
    ),
]
