"""Alerts are published side by side, and committed in order."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from tests.events import done, table
from tests.support import wait_until
from wakeline.common import topics
from wakeline.common.admin import Admin
from wakeline.common.airflow_api import AirflowSettings
from wakeline.common.producer import ConfirmedProducer
from wakeline.common.reading import read_between
from wakeline.domain.monitors.settings import MonitorSettings
from wakeline.schemas.observations import PENDING_ALERT
from wakeline.sinks.alerts import build
from wakeline.sinks.alerts.loop import AlertLoop
from wakeline.sinks.alerts.monitors.finding import Monitors
from wakeline.sinks.alerts.settings import AlertSettings
from wakeline.sinks.consumer import consume


def test_a_slow_impact_holds_up_only_its_own_table_and_the_commit(lab, kafka, monkeypatch):
    before = [("first", "a int, b int"), ("slow", "a int, b int, c int"), ("other", "a int, b int")]
    after = [("first", "a int"), ("slow", "a int, b int"), ("slow", "a int"), ("other", "a int")]
    for minute, (name, columns) in enumerate(before + after):
        lab.feed(done(name, minute, (), [table(name, columns)]))
    admin, producer = Admin(kafka), ConfirmedProducer(kafka)
    admin.ensure_topics()
    for pending in lab.stream.pending_alerts:
        producer.send(topics.CHANGES, PENDING_ALERT.encode(pending))
    producer.flush()
    release, stop, build_alert = threading.Event(), threading.Event(), build.build_alert

    def held_back(tx, pending, mutes):
        if pending.name == "slow":
            release.wait()
        return build_alert(tx, pending, mutes)

    def published():
        records = read_between(kafka, admin.starts([topics.ALERTS]), admin.ends([topics.ALERTS]))
        return [(alert["dataset"]["name"], alert["summary"]) for alert in (json.loads(r.value) for r in records)]

    def uncommitted():
        return admin.behind(topics.ALERT_GROUP, admin.ends([topics.CHANGES]))

    monkeypatch.setattr(build, "build_alert", held_back)
    monitors = Monitors(kafka, lab.database, AlertSettings(), MonitorSettings(), AirflowSettings())
    loop = AlertLoop(kafka, lab.database, AlertSettings(), monitors, stop)
    with ThreadPoolExecutor() as pool:
        running = pool.submit(
            consume, kafka, topics.ALERT_GROUP, topics.CHANGES, loop.deliver, stop, idle=loop.turn, background=loop
        )
        try:
            wait_until(lambda: len(published()) == 2 and uncommitted() == 3, "the other tables' alerts")
            assert sorted(published()) == [("first", "b removed"), ("other", "b removed")]
            release.set()
            wait_until(lambda: not uncommitted(), "everything to be committed")
        finally:
            release.set()
            stop.set()
        running.result()
    assert published()[2:] == [("slow", "c removed"), ("slow", "b removed")]


def test_a_worker_that_stands_by_waits_for_records(kafka):
    class Overdue:
        poll_seconds, turns = 0, 0

        def finished(self):
            self.turns += 1
            return []

        def release(self):
            pass

    Admin(kafka).ensure_topics()
    stop, workers, assigned = threading.Event(), [Overdue(), Overdue()], []
    reading = partial(
        consume, kafka, topics.ALERT_GROUP, topics.CHANGES, list, stop, assigned=lambda: assigned.append(1)
    )
    with ThreadPoolExecutor() as pool:
        try:
            pool.submit(reading, background=workers[0])
            wait_until(lambda: assigned, "the first worker to have the partition")
            pool.submit(reading, background=workers[1])
            wait_until(lambda: len(assigned) >= 3, "the group to settle")
            before = [worker.turns for worker in workers]
            wait_until(lambda: max(w.turns - n for w, n in zip(workers, before, strict=True)) > 5000, "many turns")
            assert min(w.turns - n for w, n in zip(workers, before, strict=True)) < 100
        finally:
            stop.set()
