"""Small inputs made after public bug reports. Each folder's `case.json` has the situation and the right answer."""

import json

import pytest
from click.testing import CliRunner
from msgspec import convert

from tests.events import logged
from tests.graphs import Lab
from tests.support import DATA, neo4j_environ
from wakeline.cli import cli
from wakeline.stream_app.settings import NamingSettings, Rules

CASES = {path.parent.name: json.loads(path.read_text()) for path in sorted(DATA.glob("cases/*/case.json"))}
ABOUT_INCIDENTS = {name for name, case in CASES.items() if any("incidents" in check for check in case["checks"])}
END = 200 * 24 * 60


def is_within(time, start, end):
    return start <= time.isoformat() < end


def events_of(case):
    path = DATA / "cases" / case / "events.jsonl"
    return list(map(json.loads, path.read_text().splitlines())) if path.exists() else []


@pytest.fixture(scope="module")
def played(neo4j_server):
    """The graph and the alerts of all cases. Each case has names of its own."""
    settings = (setting for case in CASES.values() for setting in case.get("settings", {}).items())
    naming = {key.removeprefix("naming."): value for key, value in settings}
    with Lab(neo4j_server) as lab:
        lab.reset(Rules(naming=convert(naming, NamingSettings)))
        for name, case in CASES.items():
            (lab.feed_each if case.get("one_at_a_time") else lambda events: lab.feed(*events))(events_of(name))
            if (DATA / "cases" / name / "_delta_log").exists():
                lab.feed(*logged(f"cases/{name}", f"/bugs/{name}"))
        alerts = lab.raise_alerts()
        for pending in sorted(lab.monitor(END), key=lambda pending: pending.at):
            if pending.job_namespace in ABOUT_INCIDENTS:
                lab.raise_alerts([pending])
        yield lab, alerts


@pytest.mark.parametrize("name", CASES)
def test_a_case_has_the_right_answer(name, played, neo4j_server):
    lab, alerts = played
    for check in CASES[name]["checks"]:
        if "query" in check:
            assert [list(row.values()) for row in lab.query(check["query"]).rows] == check["rows"]
        elif "alerts" in check:
            listed = (
                d for e in events_of(name) for d in [*e.get("inputs", []), *e.get("outputs", []), e.get("dataset")]
            )
            own = {f"bugs/{name}", *(dataset["name"].strip("/").lower() for dataset in listed if dataset)}
            mine = [alert for alert in alerts if alert.dataset.name.strip("/").lower() in own]
            told = [[alert.dataset.name, change.column, change.kind] for alert in mine for change in alert.changes]
            assert sorted(told, key=str) == sorted(check["alerts"], key=str)
        elif "backtest" in check:
            found = [f for f in lab.backtest(check["backtest"]).findings if is_within(f.at, *check["during"])]
            assert [finding.monitor for finding in found] == [monitor for monitor, *_ in check["findings"]]
            assert all(is_within(f.at, *times) for f, (_, *times) in zip(found, check["findings"], strict=True))
        elif "incidents" in check:
            mine = [a for a in lab.alerts() if a.seen_by.job and a.seen_by.job.namespace == name]
            mine = [alert for alert in mine if is_within(alert.at, *check["during"])]
            grouped = [
                sorted({a.dataset.name for a in mine if a.incident == one}) for one in {a.incident for a in mine}
            ]
            assert sorted(grouped) == sorted(map(sorted, check["incidents"]))
        else:
            words = [word.replace("{case}", str(DATA / "cases" / name)) for word in check["command"]]
            done = CliRunner().invoke(cli, words, env=neo4j_environ(neo4j_server), catch_exceptions=False)
            assert done.exit_code in ([0, 1] if check["exit"] is None else [check["exit"]]), done.output
            assert [word for word in check["has"] + check["lacks"] if word.lower() in done.output.lower()] == check[
                "has"
            ]
