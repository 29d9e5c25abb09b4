"""`mute` and `unmute`."""

import json
from datetime import datetime, timedelta, timezone

import pytest
from msgspec.structs import replace

from tests.events import JOBS, NS, at, done, table
from wakeline.common import topics
from wakeline.common.admin import Admin
from wakeline.common.decisions import send_decisions
from wakeline.common.parse_time import parse_user_end
from wakeline.common.reading import read_between
from wakeline.schemas.errors import UsageError
from wakeline.sinks.alerts.build import build_alert
from wakeline.sinks.alerts.publisher import AlertPublisher
from wakeline.sinks.alerts.settings import AlertSettings


@pytest.fixture
def lab(lab):
    lab._send_decisions = lambda _: None
    return lab.feed(
        done("dag", 1),
        done("dag.load", 1, (), [table("x.orders", "id int, fax int"), table("y.orders"), "dag"], parent=("dag", "r")),
        done("dag.load", 2, (), [table("x.orders", "id int")], parent=("dag", "r2")),
        done("other", 2, (), "another"),
    )


def test_a_mute_covers_its_name_column_and_kind_and_a_jobs_mute_its_tasks_work(lab):
    (drift,) = lab.stream.pending_alerts
    pending = {"schema_drift": drift} | {kind: replace(drift, kind=kind, changes=()) for kind in ("quality", "failure")}

    def muted_by(name, **options):
        lab.mute(name, **options)
        found = lab.database.read(lambda tx: [k for k, p in pending.items() if build_alert(tx, p, ()).alert.muted])
        lab.unmute(name, namespace=options.get("namespace"))
        return found

    assert muted_by("x.orders") == muted_by("x.*") == ["schema_drift", "quality", "failure"]
    assert muted_by("x.orders", column="FAX") == muted_by("x.orders", column="f*") == ["schema_drift"]
    assert muted_by("x.orders", kind="quality") == ["quality"]
    assert muted_by("load") == muted_by("dag", namespace=JOBS) == ["failure"]
    assert muted_by("y.orders") == muted_by("other") == muted_by("dag") == []
    assert lab.mutes() == []


def test_mutes_are_listed_until_they_end_and_a_wrong_one_is_refused(lab, monkeypatch):
    assert lab.mute("other").subject == "job"  # a whole name outranks the ending of "another"
    lab.mute("x.orders", column="id", until=parse_user_end("3d"), reason="planned")
    lab.mute("x.orders", kind="volume")
    assert (lab.check("x.orders", drop=["id"]).muted, lab.check("x.orders", drop_table=True).muted) == (True, False)
    assert [(m.namespace, m.kind) for m in lab.unmute("x.orders", kind="volume")] == [(NS, "volume")]
    assert [mute.name for mute in lab.mutes()] == ["other", "x.orders"]
    monkeypatch.setattr("wakeline.queries.mutes.now", lambda: 2**61)
    assert [mute.name for mute in lab.mutes()] == ["other"]
    monkeypatch.undo()

    for name, options, words in [
        ("orders", {}, "fits 2 datasets"),
        ("lod", {}, "no job is called"),
        ("other", {"column": "id"}, "a job has no columns"),
        ("x.orders", {"column": "fx"}, "has no column 'fx'; it has fax"),
        ("other", {"kind": "quality"}, "failure, freshness, volume"),
        ("x.orders", {"until": at(0)}, "ended already"),
    ]:
        with pytest.raises(UsageError, match=words):
            lab.mute(name, **options)
    with pytest.raises(UsageError, match="no mute to end"):
        lab.unmute("y.orders")


def test_an_end_is_in_the_future_and_includes_its_day():
    assert parse_user_end("2030-01-31").isoformat() == "2030-01-31T23:59:59.999999+00:00"
    assert parse_user_end("2030-01-31T06:00+01:00").isoformat() == "2030-01-31T05:00:00+00:00"
    assert parse_user_end("2h") > datetime.now(timezone.utc) + timedelta(hours=1)


def test_a_mute_holds_without_the_graph(lab, kafka):
    lab._send_decisions = lambda decided: send_decisions(kafka, decided)
    publisher, admin = AlertPublisher(kafka, None, AlertSettings()), Admin(kafka)
    (pending,) = lab.stream.pending_alerts
    for decide, alert_id in ((lab.mute, "a" * 24), (lab.unmute, "b" * 24)):
        decide("x.orders")
        publisher.publish([replace(pending, id=alert_id)], ask_graph=False)
    sent = read_between(kafka, *admin.unread(topics.ALERTS, {}))
    assert [json.loads(record.value)["muted"] for record in sent] == [True, False]
