"""`check --sql`, `check --dbt` and `dbt import`, on the whole pipeline."""

import json

import pytest

from tests.events import captured
from tests.pipeline import expire, running_pipeline
from tests.support import DATA, run_cli
from wakeline.common import topics

pytestmark = pytest.mark.slow

BREWLY = DATA / "brewly"
BASE, PR = BREWLY / "manifest_base.json", BREWLY / "manifest_pr.json"
MIGRATIONS = sorted(BREWLY.glob("migrations/00[12]*.sql"))


@pytest.fixture(scope="module")
def pipeline(tmp_path_factory, kafka_server, neo4j_server):
    with running_pipeline(tmp_path_factory.mktemp("home"), kafka_server, neo4j_server) as running:
        running.send(*(event for event in captured("brewly/events.jsonl") if event["eventTime"] < "2026-12-20"))
        yield running


@pytest.fixture(scope="module")
def remote(pipeline):
    url = pipeline.json("status")["http"]
    return lambda *args, **options: run_cli(*args, "--url", url, **options)


@pytest.mark.parametrize("change", [["--sql", *MIGRATIONS], ["--dbt", PR, "--base", BASE]], ids=["sql", "dbt"])
def test_a_url_gives_the_same_answer(pipeline, remote, change):
    done = remote("check", *change, "--format", "json")
    assert (done.returncode, json.loads(done.stdout)) == (1, pipeline.json("check", *change, status=1))


def test_fail_on_chooses_the_exit_status(remote):
    fax = MIGRATIONS[0].read_text().encode("utf-16")
    passed = remote("check", "--sql", "-", input=fax)
    assert (passed.returncode, passed.stdout.split()[:2]) == (0, ["WARNING", "brewly.app.customers"])
    assert remote("check", "--sql", "-", "--fail-on", "warning", input=fax).returncode == 1
    annotated = remote(
        "check", "--sql", MIGRATIONS[1].name, "--fail-on=never", "--format=github", cwd=MIGRATIONS[1].parent
    )
    assert annotated.returncode == 0
    assert annotated.stdout.startswith(f"::error file={MIGRATIONS[1].name},line=2,")


def test_a_manifest_given_as_a_schema_points_to_the_right_option(remote):
    done = remote("check", "fct_orders", "--schema", PR)
    assert (done.returncode, "check --dbt" in done.stderr) == (2, True)


def test_an_import_survives_a_rebuild_after_its_events_have_expired(pipeline, remote):
    exposures = "MATCH (e:Exposure)-[:DEPENDS_ON]->(d) RETURN e.name AS name, d.owners AS owners"
    assert "1 exposure from brewly" in remote("dbt", "import", BASE, "--wait").stderr
    assert pipeline.query(exposures) == [{"name": "ceo_dashboard", "owners": ["finance-analytics"]}]
    expire(pipeline.kafka, topics.EVENTS)
    pipeline.run("rebuild", "--yes", "--lose-history")
    pipeline.run("wait")
    assert pipeline.query(exposures) == [{"name": "ceo_dashboard", "owners": ["finance-analytics"]}]
