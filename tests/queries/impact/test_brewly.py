"""One team's real week, against what PostgreSQL said would break."""

import csv
import re

import click
import pytest

from tests.events import captured
from tests.graphs import Lab
from tests.support import DATA
from wakeline.cli import drawing
from wakeline.domain.impact.text import dataset_lines

EVENTS = captured("brewly/events.jsonl")
CUSTOMERS = "id email full_name country marketing_opt_in created_at"
ORDERS = "order_id customer_id status coupon_code order_date updated_at"
AUDIENCE = "customer_id contact_address full_name lifetime_value"

# TRUTH.md's direct edges between database tables on the 24th, as "source>target" or, for equal names, one name.
EDGES = {
    ("app.customers", "raw.customers"): CUSTOMERS,
    ("raw.customers", "staging.stg_customers"): CUSTOMERS,
    ("app.orders", "raw.orders"): "id customer_id status promo_code>coupon_code ordered_at updated_at",
    ("app.order_items", "raw.order_items"): "order_id product_id qty unit_price",
    ("app.catalog_items", "raw.products"): "id sku name category cost",
    ("raw.payments", "staging.stg_payments"): "payment_id order_id payer_email amount paid_on",
    ("raw.orders", "staging.stg_orders"): "id>order_id customer_id status coupon_code ordered_at>order_date updated_at",
    ("raw.order_items", "staging.stg_order_items"): "order_id product_id qty unit_price qty>line_amount"
    " unit_price>line_amount",
    ("raw.products", "staging.stg_products"): "id>product_id sku name>product_name category cost",
    ("staging.stg_orders", "marts.fct_orders"): ORDERS,
    ("staging.stg_customers", "marts.fct_orders"): "email>customer_email",
    ("staging.stg_order_items", "marts.fct_orders"): "line_amount>net_amount qty>cost_amount",
    ("staging.stg_products", "marts.fct_orders"): "cost>cost_amount",
    ("staging.stg_payments", "marts.fct_orders"): "amount>paid_amount",
    ("staging.stg_customers", "marts.dim_customers"): "id>customer_id email email>email_hash full_name country"
    " marketing_opt_in",
    ("marts.fct_orders", "marts.dim_customers"): "net_amount>lifetime_value",
    ("marts.fct_orders", "marts.daily_revenue"): "order_date net_amount>revenue net_amount>margin cost_amount>margin",
    ("marts.dim_customers", "marts.marketing_audience"): "customer_id email>contact_address full_name lifetime_value",
    ("marts.marketing_audience", "reporting.crm_contacts"): AUDIENCE,
    ("marts.fct_orders", "reporting.finance_daily"): "order_date>day net_amount>revenue paid_amount>paid",
    ("marts.dim_customers", "reporting.finance_daily"): "country",
}


def short(job):
    return re.sub(r"^brewly\.\w+\.brewly\.(\w+)\.build\.run$", r"\1", job.name)


def effects(impact):
    return {short(job): job.effect for job in impact.jobs if not job.test}


@pytest.fixture(scope="module")
def until_the_24th(neo4j_server):
    with Lab(neo4j_server) as lab:
        yield lab.feed(*(event for event in EVENTS if event["eventTime"] < "2026-12-25"))


def test_dropping_any_column_fails_exactly_the_jobs_that_postgresql_failed(until_the_24th):
    said, true = {}, {}
    for row in csv.DictReader((DATA / "brewly/drops.csv").read_text().splitlines()):
        verdict = until_the_24th.check(f"brewly.{row['table']}", drop=[row["column"]])
        found = {job: effect for job, effect in effects(verdict.impact).items() if effect in ("fails", "unknown")}
        said[row["table"], row["column"]] = verdict.severity, found
        failing = dict.fromkeys(row["postgres_fails"].split(), "fails")
        if row["table"] in ("reporting.crm_contacts", "marts.marketing_audience"):  # all goes to a task's own code
            failing["crm_sync.to_vendor"] = "unknown"
        true[row["table"], row["column"]] = "breaking" if failing else "warning", failing
    assert (len(said), said) == (108, true)


def test_the_current_column_edges_are_the_true_ones(until_the_24th):
    found = until_the_24th.rows(
        "MATCH (x)<-[:COLUMN_OF]-(a)-[:FEEDS {current: true, direct: true}]->(b)-[:COLUMN_OF]->(y)"
        " RETURN substring(x.name, 7), substring(y.name, 7), a.name, b.name"
    )
    pairs = ((tables, edge.split(">")) for tables, edges in EDGES.items() for edge in edges.split())
    assert set(found) == {(*tables, edge[0], edge[-1]) for tables, edge in pairs}


def test_no_temporary_table_cte_or_ephemeral_model_is_a_dataset(until_the_24th):
    tables = until_the_24th.rows("MATCH (d:Dataset) WHERE d.namespace <> 'file' RETURN substring(d.name, 7)")
    assert set(tables) == {table for pair in EDGES for table in pair} | {"app.products"}
    assert until_the_24th.rows("MATCH (j:Job) WHERE j.sql_problems <> [] RETURN j.name") == ["crm_sync.to_vendor"]


def test_a_test_is_listed_for_the_column_that_it_names_and_breaks_nothing(until_the_24th):
    impact = until_the_24th.check("fct_orders", drop=["paid_amount"]).impact
    assert [job.reason for job in impact.jobs if job.test] == [
        "its test not_null_fct_orders_paid_amount names brewly.marts.fct_orders.paid_amount"
    ]
    assert not until_the_24th.check("fct_orders", drop=["coupon_code"]).impact.jobs


def test_a_dated_series_of_files_is_drawn_once(until_the_24th):
    lineage = until_the_24th.upstream("raw.payments", all=True)
    label = f"/opt/brewly/data/psp/payments_*.csv ({len(lineage.datasets)} files)"
    assert [click.unstyle(line) for line in drawing.tree(lineage, downstream=False)][1:] == [
        f"└── {label}  file, by ingest.payments"
    ]
    assert sum(label in line for line in drawing.dot(lineage)) == 1
    assert dataset_lines(lineage.datasets) == [label]


def test_the_weeks_alerts_name_the_jobs_that_failed(lab):
    alerts = lab.feed(*EVENTS).raise_alerts()
    assert {alert.severity for alert in alerts if alert.summary == "fax removed"} == {"warning"}
    phone = min((alert for alert in alerts if alert.summary == "phone removed"), key=lambda alert: alert.at)
    assert (phone.dataset.name, phone.severity) == ("brewly.app.customers", "breaking")
    assert effects(phone.impact) == {
        "dim_customers": "fails",
        **dict.fromkeys(["marketing_audience", "finance.daily", "crm_sync.contacts", "crm_sync.to_vendor"], "stale"),
        **dict.fromkeys(["ingest.customers", "stg_customers"], "changes"),
    }
    assert [job.owners for job in phone.impact.jobs if job.effect == "fails"] == [("growth-analytics",)]
    # dbt's catalogue shows the loss two days late, when the model that needed the column has been mended.
    (late,) = (a for a in alerts if (a.dataset.name, a.summary) == ("brewly.staging.stg_customers", "phone removed"))
    assert late.severity == "warning"
    assert lab.rows(
        "MATCH (c {dropped: false})-[:COLUMN_OF]->({name: 'brewly.marts.daily_revenue'}) RETURN c.name"
    ) == [
        "margin",
        "net_revenue",
        "order_date",
        "orders",
    ]
    assert lab.rows("MATCH (j:Job) WHERE j.name CONTAINS 'daily_revenue' RETURN j.owners") == [["finance_analytics"]]


def test_a_skipped_dbt_test_has_not_failed(lab):
    alerts = lab.feed(*EVENTS).raise_alerts()
    failed = [alert.summary for alert in alerts if alert.kind == "quality"]
    assert failed == ["check not_null_fct_orders_paid_amount failed on paid_amount"]


def test_hook_sql_that_a_task_inherits_gives_its_output_no_source(lab):
    lab.feed(*captured("brewly/dags-test.jsonl.gz"))
    assert [source.name for source in lab.upstream("raw.payments").datasets] == [
        "/opt/brewly/data/psp/payments_2026-12-19.csv"
    ]


def test_structured_logs_give_the_models_error_and_list_no_statements(lab):
    lab.feed(*captured("brewly/structured-logs.jsonl"))
    (cause,) = lab.why("dim_customers")
    assert (cause.summary, cause.run) == ("model.brewly.dim_customers failed", lab.runs(state="FAIL")[1])
    assert "column customers.phone does not exist" in cause.run.error
    assert lab.rows("MATCH (j:Job) WHERE j.name CONTAINS '.sql.' RETURN count(j) > 0") == [True]
    assert not [row for row in [*lab.jobs(), *(run.job for run in lab.runs(limit=1000))] if ".sql." in row.name]
