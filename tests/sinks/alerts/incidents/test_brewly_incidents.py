"""One team's real week gives the nine incidents of its TRUTH.md, in whatever order the alerts come."""

import random
from datetime import datetime, timedelta

import pytest

from tests.events import START, captured
from tests.graphs import Lab
from wakeline.sinks.alerts import build

EVENTS = captured("brewly/events.jsonl")
END = (datetime.fromisoformat(EVENTS[-1]["eventTime"].replace("Z", "+00:00")) - START) / timedelta(minutes=1)

# Each one's title, severity, and the kinds and tables of its alerts. A failed table is late a few hours after.
NINE = [
    ("fax removed from brewly.app.customers", "warning", "schema_drift:customers schema_drift:stg_customers"),
    (
        "phone removed from brewly.app.customers",
        "breaking",
        "failure:dim_customers freshness:dim_customers freshness:marketing_audience"
        " schema_drift:customers schema_drift:dim_customers schema_drift:stg_customers",
    ),
    ("unit_price changed from numeric to int4 in brewly.app.order_items", "breaking", "schema_drift:order_items"),
    (
        "coupon_code removed from brewly.app.orders, and 1 more change",
        "breaking",
        "failure:orders freshness:orders schema_drift:orders volume:fct_orders",
    ),
    ("ingest.products failed", "breaking", "failure:products freshness:products"),
    (
        "brewly.marts.fct_orders: check not_null_fct_orders_paid_amount failed on paid_amount",
        "warning",
        "quality:fct_orders",
    ),
    ("brewly.reporting.crm_contacts is late", "breaking", "freshness:crm_contacts freshness:csv"),
    (
        "finance.export_delta failed",
        "breaking",
        "failure:/opt/brewly/data/lake/orders freshness:/opt/brewly/data/lake/orders",
    ),
    (
        "net_amount removed from brewly.marts.fct_orders, and 1 more change",
        "breaking",
        "failure:finance_daily schema_drift:fct_orders",
    ),
]


@pytest.fixture(scope="module")
def week(neo4j_server):
    with Lab(neo4j_server) as lab:
        pending = lab.feed(*EVENTS).stream.pending_alerts + lab.monitor(END)
        yield (
            lab,
            lab.database.read(lambda tx: [build.build_alert(tx, one, ()) for one in build.unreported(tx, pending)]),
        )


@pytest.mark.parametrize("order", ["by time", "backwards", 1, 2])
def test_the_week_has_nine_incidents(week, order):
    lab, built = week
    built = sorted(built, key=lambda one: one.pending.at, reverse=order == "backwards")
    if isinstance(order, int):
        random.Random(order).shuffle(built)

    def raise_all(tx):
        tx.value("MATCH (n:Alert|Incident) DELETE n")
        for one in built:
            build.store(tx, [build.with_incident(tx, one)])

    lab.database.write(raise_all)
    lab.announce(END)
    alerts, incidents = {alert.id: alert for alert in lab.alerts()}, lab.incidents(severity="warning")
    found = [
        (i.title, i.severity, {f"{alerts[a].kind}:{alerts[a].dataset.name.rpartition('.')[2]}" for a in i.alerts})
        for i in incidents
    ]
    found[-1][2].discard("failure:/opt/brewly/data/lake/orders")  # its second failure may be in either incident
    assert found == [(title, severity, set(members.split())) for title, severity, members in NINE]
    assert all(alerts[a].incident == incident.id for incident in incidents for a in incident.alerts)
    resolved_on = [incident.resolved_at and incident.resolved_at.day for incident in incidents]
    assert resolved_on[1:2] + resolved_on[3:] == [22, 23, 24, None, None, None, None]
