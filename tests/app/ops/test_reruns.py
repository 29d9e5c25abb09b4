"""`recover --apply` and the paused DAG, against a stand-in for Airflow 2. tests/producers/airflow has the real ones."""

import json
from datetime import datetime, timedelta, timezone

import httpx
import pytest

from wakeline.common.airflow_api import AirflowSettings
from wakeline.ops import reruns
from wakeline.schemas.alerts import Name
from wakeline.schemas.errors import UnreachableError, WakelineError
from wakeline.schemas.observations import PendingAlert
from wakeline.schemas.plans import Plan, Rerun, TaskInstance
from wakeline.sinks.alerts.monitors.paused import with_pauses

SETTINGS = AirflowSettings("http://airflow.example", "user", "secret")
THEN = datetime(2026, 1, 1, tzinfo=timezone.utc)


class Airflow:
    """Its tasks end as soon as they are cleared. The plan is a chain of those that have not run well again."""

    def __init__(self, *chain):
        self.chain, self.failing, self.paused, self.cleared = chain, set(), set(), []
        self.states = dict.fromkeys(chain, ("success", THEN))

    def request(self, method, url, json, auth, **_):
        parts, request = url.split("/")[3:], httpx.Request(method, url)
        if parts[1] == "v2" or auth != ("user", "secret"):
            return httpx.Response(404 if parts[1] == "v2" else 401, request=request)
        if method == "POST":
            assert (json["dry_run"], json["only_failed"], json["dag_run_id"]) == (False, False, "run")
            self.cleared += (task := json["task_ids"])
            self.states[task[0]] = (
                "failed" if task[0] in self.failing else "success",
                THEN + timedelta(len(self.cleared)),
            )
        state, start = self.states.get(parts[-1], (None, THEN))
        answer = {"is_paused": parts[-1] in self.paused, "state": state, "start_date": start.isoformat()}
        return httpx.Response(200, json=answer, request=request)

    def plan(self):
        left = [
            task for task in self.chain if self.states[task] == ("success", THEN) or self.states[task][0] == "failed"
        ]
        tasks = [TaskInstance("prod", "dag", "run", task, -1, THEN) if task != "cron" else None for task in left]
        return Plan(
            rerun=tuple(Rerun(n, Name("prod", left[n - 1]), "r", (), "", task=t) for n, t in enumerate(tasks, 1))
        )


@pytest.fixture
def airflow(monkeypatch):
    found = Airflow("a", "b", "c", "cron", "d")
    monkeypatch.setattr(httpx, "request", found.request)
    monkeypatch.setattr(reruns, "_POLL_SECONDS", 0)
    return found


def test_it_stops_at_a_failure_goes_on_from_there_and_leaves_the_rest_to_people(airflow):
    airflow.failing = {"b"}
    with pytest.raises(WakelineError, match=r"dag\.b of run ended as failed"):
        reruns.Reruns(SETTINGS, airflow.plan, print).apply()
    airflow.failing = set()
    left = reruns.Reruns(SETTINGS, airflow.plan, print).apply()
    assert (airflow.cleared, [rerun.job.name for rerun in left.rerun]) == (["a", "b", "b", "c"], ["cron", "d"])


def test_a_task_that_has_run_again_unheard_is_not_cleared_twice(airflow):
    plans = iter([airflow.plan()] * 2)
    airflow.states["a"] = "success", THEN + timedelta(hours=1)
    reruns.Reruns(SETTINGS, lambda: next(plans, None) or airflow.plan(), print).apply()
    assert airflow.cleared == ["b", "c"]


def test_a_paused_dag_and_a_wrong_password_are_named(airflow):
    airflow.paused = {"dag"}
    with pytest.raises(WakelineError, match="unpause dag"):
        reruns.Reruns(SETTINGS, airflow.plan, print).apply()
    with pytest.raises(UnreachableError, match=r"check airflow\.user"):
        reruns.Reruns(AirflowSettings(SETTINGS.url), airflow.plan, print).apply()
    assert airflow.cleared == []


def test_a_late_alert_says_that_its_dag_is_paused(airflow):
    airflow.paused = {"dag"}
    late = [
        PendingAlert(dag, "freshness", "n", "t", 0, 0, summary="Late.", details=json.dumps({"dag": dag}))
        for dag in ("dag", "other")
    ]
    assert [alert.summary for alert in with_pauses(SETTINGS, late)] == ["Late. That DAG is paused.", "Late."]
    assert list(with_pauses(AirflowSettings(SETTINGS.url), late)) == late
