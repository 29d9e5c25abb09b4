"""The routes behind the web page, asked without a browser."""

import pytest

from tests.events import JOBS, NS, at, done, event, table
from wakeline.api.page import ROUTERS
from wakeline.schemas.times import to_datetime

PATHS = [route.path for router in ROUTERS for route in router.routes if "GET" in route.methods]


@pytest.mark.parametrize("past", [False, True], ids=["now", "past"])
def test_every_route_answers(api, story, past):
    (alert, *_) = api.get("/wakeline/v1/alerts?severity=breaking").json()
    job = alert["impact"]["jobs"][0]
    usual = alert["dataset"] | {"id": alert["id"], "q": "raw", "check": "not_null", "label": "Dataset", "of": "dataset"}
    own = {
        "/page/job": {"namespace": job["namespace"], "name": job["name"]},
        "/page/incident": {"id": alert["incident"]},
    }
    when = {"at": story.failed_at.isoformat()} if past else {}
    statuses = {path: api.get(path, params=usual | own.get(path, {}) | when).status_code for path in PATHS}
    assert statuses == dict.fromkeys(PATHS, 200) | {"/page/exposure": 404, "/page/time": 200 if past else 400}


def test_a_job_was_first_seen_when_its_earliest_run_began(api, feed):
    feed(
        event("START", "long", "overlapping", 10), done("overlapping", 20), event("COMPLETE", "long", "overlapping", 30)
    )
    panel = api.get("/page/job", params={"namespace": JOBS, "name": "overlapping", "at": at(5).isoformat()}).json()
    assert to_datetime(panel["first_seen"] * 1000) == at(10)


def test_a_job_stays_mended_however_often_it_fails_later(api, feed):
    feed(done("narrowing", 1, (), [table("narrowed", "a int, b int")]), done("retrying", 2, "narrowed", "retried"))
    feed(done("narrowing", 3, (), [table("narrowed", "a int")]))
    (alert,) = api.get("/page/alerts", params={"namespace": NS, "name": "narrowed"}).json()["items"]

    def mended():
        return [run["mended"] for run in api.get("/page/alert", params={"id": alert["id"]}).json()["runs"]]

    assert mended() == [False]
    later = (event("ABORT", f"retry{n}", "retrying", n, "narrowed", "retried") for n in range(5, 20))
    feed(done("retrying", 4, "narrowed", "retried"), *later)
    assert mended() == [True]
