"""What a change will break: in alerts, and in `check`."""

from contextlib import closing
from datetime import date

import msgspec
import pytest

from tests.events import NS, captured, dataset_event, done, lifecycle, table
from tests.graphs import names
from wakeline.domain.mutes import Mute
from wakeline.queries.graph import Graph
from wakeline.queries.store.database import Database, Transaction
from wakeline.schemas.columns import Column
from wakeline.schemas.errors import UsageError
from wakeline.sinks.alerts import plans
from wakeline.sinks.alerts.build import encode_within

BASE = done("load", 0, (), [table("t", "id int, fax text")])
SHOP = "postgres://127.0.0.1:15432"


def sql(query):
    return {"sql": {"query": query}}


def having(verdict, effect):
    return [job.name for job in verdict.impact.jobs if job.effect == effect]


def reach(verdict):
    impact = verdict.impact
    return verdict.severity, names(impact.jobs), names(impact.columns), names(impact.possibly)


def test_the_fax_alert_names_what_will_break_although_later_events_remove_that_edge(lab):
    events = captured("shop/airflow3.jsonl")
    (timely,) = lab.feed(*events[:40]).raise_alerts()
    lab.reset()
    (replayed,) = [alert for alert in lab.feed(*events).raise_alerts() if alert.id == timely.id]
    assert replayed == timely
    document = msgspec.json.decode(msgspec.json.encode(replayed))
    assert (document["severity"], document["at"][:19]) == ("breaking", events[39]["eventTime"][:19])
    assert document["changes"] == [{"kind": "removed", "column": "fax", "before": "text", "after": None}]
    assert document["seen_by"] == {
        "source": "airflow",
        "job": {"namespace": "airflow-prod", "name": "shop_ingest.staging.customers"},
        "run_id": events[39]["run"]["runId"],
        "version": None,
    }
    assert document["impact"] == {
        "complete": True,
        "columns": [{"namespace": SHOP, "name": "shop.public.invoice_contacts", "column": "contact"}],
        "datasets": [{"namespace": SHOP, "name": f"shop.public.{name}"} for name in ("invoice_contacts", "ledger")],
        "possibly": [],
        "jobs": [
            {"namespace": "airflow-prod", "name": name, "owners": ["shop-data"], "effect": effect, "reason": reason}
            for name, effect, reason in [
                ("shop_finance.invoice_contacts", "fails", "its SQL names shop.public.raw_customers.fax"),
                ("shop_finance.ledger", "stale", "it reads shop.public.invoice_contacts, which will not be updated"),
            ]
        ],
        "exposures": [],
        "unseen": {
            "total": 2,
            "jobs": [
                {"namespace": "airflow-prod", "name": name, "owners": ["shop-data"]}
                for name in ("shop_finance.notify", "shop_marts.month_end_close")
            ],
        },
    }
    assert lab.raise_alerts() == []
    assert [
        len(lab.alerts(**f))
        for f in ({}, {"severity": "breaking"}, {"dataset": "raw_orders"}, {"limit": 1}, {"owner": "x"})
    ] == [6, 1, 1, 1, 0]


def test_the_alert_sink_keeps_a_plan_for_all_that_an_alert_runs(lab, monkeypatch):
    lab.feed(*captured("shop/airflow3.jsonl"))
    with closing(Database(lab.database.settings, kept_plans=plans.STATEMENTS)) as lab.database:
        lab.database.write(lambda tx: list(map(tx.plan, plans.STATEMENTS)))
        ran, run = set(), Transaction._run
        monkeypatch.setattr(Transaction, "_run", lambda tx, text, values: ran.add(text) or run(tx, text, values))
        assert any(alert.severity == "breaking" for alert in lab.raise_alerts())
    assert ran <= plans.STATEMENTS


def test_check_finds_a_join_key_and_a_select_star(lab):
    lab.feed(*captured("shop/airflow3.jsonl"))
    assert having(lab.check("raw_products", drop=["product_id"]), "fails") == ["shop_ingest.order_lines"]
    starred = lab.check("raw_orders", drop=["coupon_code"])
    assert (starred.severity, having(starred, "changes")) == ("warning", ["shop_ingest.staging.orders"])


def test_a_reader_counts_unless_it_is_shown_not_to_use_the_column(lab):
    lab.feed(
        BASE,
        done("edge", 1, "t", [table("a", lineage={"contact": "t.FAX"})], facets=sql("select fax from t")),
        done("python", 1, "t", "b"),
        done("next", 2, "b", "c", facets=sql("select 1")),
        done("report", 1, "t"),
        done("filter", 1, "t", "d", facets=sql("select id from t where Fax is null")),
        done("other_columns", 1, "t", "e", facets=sql("select count(*), id * 2, fax_no, 'fax' from t")),
        done("thorough", 1, "t u", [table("f", lineage={"id": "t.id ~u.id"})]),
        done("former", 1, "t", "g"),
        done("former", 2, "u", "g"),
        done("second_hand", 2, "a", "h", facets=sql("select contact from a")),
        dataset_event(
            {"namespace": NS, "name": "view", "facets": {"lineage": {"inputs": [{"namespace": NS, "name": "t"}]}}}, 1
        ),
    )
    verdict = lab.check("t", drop=["fax"])
    assert [having(verdict, effect) for effect in ("fails", "unknown", "stale")] == [
        ["edge", "filter"],
        ["next", "python", "report"],
        ["second_hand"],
    ]
    assert (names(verdict.impact.datasets), names(verdict.impact.possibly)) == (["a", "d", "h"], ["b", "c", "view"])
    dropped = lab.check("t", drop_table=True).impact
    assert {"other_columns", "thorough"} < set(names(dropped.jobs))
    assert (names(dropped.datasets), names(dropped.possibly)) == ([*"abcdefh", "view"], [])


def test_severity_follows_the_kind_of_change_and_who_uses_that_column(lab):
    lab.feed(BASE, done("j", 1, "t", [table("a", lineage={"id": "t.id"})], facets=sql("select id from t")))
    proposals = {
        "breaking": [
            {"drop": ["ID"]},
            {"rename": {"id": "key"}},
            {"retype": {"id": "text"}},
            {"schema": [Column(("fax",), "text")]},
        ],
        "warning": [{"drop": ["fax"]}, {"retype": {"id": "bigint"}}, {"drop": ["fax"], "retype": {"id": "bigint"}}],
        "info": [{"retype": {"id": "int4"}}, {"schema": [Column(("id",)), Column(("fax",)), Column(("new",))]}],
    }
    for severity, cases in proposals.items():
        assert [lab.check("t", **case).severity for case in cases] == [severity] * len(cases)
    lab.feed(done("load", 2, (), [table("u", "code varchar")]))
    assert lab.check("u", retype={"code": "varchar(2)"}).severity == "warning"  # its size is not known
    with pytest.raises(UsageError, match="no column 'fix'; it has fax, id"):
        lab.check("t", drop=["fix"])


def test_impact_goes_through_aliases_and_a_change_seen_under_two_names_is_told_once(lab):
    link = {"identifiers": [{"namespace": NS, "name": "same"}]}
    lab.feed(
        done("load", 0, (), [table("t", "id int, fax text", symlinks=link)]),
        done("other", 1, (), [table("same", "ID int, FAX text")]),
        done("j", 2, "same", [table("a", lineage={"contact": "same.FAX"})]),
        done("python", 2, "same", "b"),
        done("load", 3, (), [table("t", "id int")]),
    )
    (alert,) = lab.raise_alerts()
    assert reach(alert) == ("breaking", ["j", "python"], ["a.contact"], ["b"])
    assert lab.feed(done("other", 5, (), [table("same", "ID int")])).raise_alerts() == []
    assert [[str(change).lower() for change in step.changes] for step in lab.history("same").steps] == [["fax removed"]]


def test_a_nested_field_reaches_what_its_top_level_column_feeds(lab):
    nested = {"fields": [{"name": "p", "type": "struct", "fields": [{"name": "lat"}, {"name": "lon"}]}]}
    lineage = {"whole": "t.p", "lat": "t.p.lat", "lon": "t.p.lon"}
    lab.feed(done("load", 0, (), [table("t", schema=nested)]), done("j", 1, "t", [table("a", lineage=lineage)]))
    assert names(lab.check("t", drop=["p.lat"]).impact.columns) == ["a.lat", "a.whole"]


def test_a_mute_covers_its_column_until_its_date(lab):
    lab.feed(BASE, done("python", 1, "t", "b"))

    def verdict(*mutes, drop=("fax",)):
        found = Graph(lab.database, mutes).check("t", drop=drop)
        return found.severity, found.muted

    assert verdict(Mute("t", "fax", date(2999, 1, 1))) == verdict(Mute("*")) == ("breaking", True)
    assert (
        verdict(Mute("t", "fax", "2020-01-01")) == verdict(Mute("t", "fax"), drop=["fax", "id"]) == ("breaking", False)
    )


def test_an_alert_too_large_for_kafka_is_cut_and_says_so(lab):
    lab.feed(
        BASE,
        *(
            done(f"reader{n}", 1, "t", f"out{n}", facets={"ownership": {"owners": [{"name": f"team{n}"}]}})
            for n in range(50)
        ),
        done("load", 2, (), [lifecycle("t", "ALTER", "id int")]),
    )
    (alert,) = lab.raise_alerts()
    document = msgspec.json.decode(encode_within(alert, 3000))
    cut = document["impact"]
    assert (cut["totals"]["jobs"], cut["totals"]["possibly"], len(document["owners"])) == (50, 50, 50)
    assert (len(alert.impact.jobs), alert.impact.complete, cut["complete"]) == (50, True, False)
    assert 0 < len(cut["jobs"]) < 50
