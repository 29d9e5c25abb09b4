"""The story in tests/data/parlo/TRUTH.md. Its events lack what `declare` adds, so that is taken from the truth."""

import json
from datetime import datetime

import pytest

from tests.events import at, captured, fleet_commits, logged, table
from tests.support import DATA
from wakeline.schemas.commits import Commit
from wakeline.schemas.times import parse_time, to_micros

LAKE, DATABASE = "/opt/parlo/lake/", "postgres://127.0.0.1:25511"


def minutes(time):
    return (datetime.fromisoformat(f"2026-12-30T{time}+00:00") - at(0)).total_seconds() / 60


def time_of(item):
    return item.committed_at if isinstance(item, Commit) else parse_time(item["eventTime"])


def dataset(name):
    return table(name, namespace=DATABASE) if name.startswith("parlo.") else table(LAKE + name, namespace="file")


@pytest.fixture
def until(story):
    """Plays the story up to a time."""
    edges = json.loads((DATA / "parlo/truth.json").read_text())["table_edges"]
    events = captured("parlo/declared.jsonl.gz")
    for one in events:
        own = [
            edge
            for edge in edges
            if edge["job"] == one["job"]["name"] and one["job"]["name"].split(".")[1] != "payouts"
        ]
        one["inputs"] += [dataset(edge["source"]) for edge in own]
        one["outputs"] += [dataset(edge["target"]) for edge in own]
    tables = [str(log.parent.relative_to(DATA / "parlo/lake")) for log in (DATA / "parlo/lake").glob("*/*/_delta_log")]
    items = [*events, *(commit for name in tables for commit in logged(f"parlo/lake/{name}", LAKE + name))]

    def play(time):
        due = [item for item in items if to_micros(at(story.minutes)) <= time_of(item) < to_micros(at(minutes(time)))]
        return story.play(minutes(time), *due)

    return play


def bad_data(lab):
    found = [alert for alert in lab.alerts() if alert.kind in ("quality", "integrity")]
    return {(a.rule, a.dataset.name.removeprefix(LAKE), a.seen_by.version): a for a in found}


def steps(plan):
    return [(rerun.step, rerun.job.name) for rerun in plan.rerun]


FOUR = [
    (1, "parlo_learning.lessons"),
    (2, "parlo_finance.tutor_hours"),
    (2, "parlo_learning.engagement"),
    (3, "parlo_finance.payouts"),
]


def test_the_story_as_it_happens(lab, until):
    assert until("02:49") == []
    until("02:53:50")
    alerts = bad_data(lab)
    nulls, lessons, payments = alerts
    assert (nulls, {lessons, payments}) == (
        ("nulls", "bronze/payments", 2),
        {("repeated_load", "bronze/lessons", 3), ("repeated_load", "bronze/payments", 3)},
    )
    assert alerts[lessons].incident == alerts[payments].incident != alerts[nulls].incident
    assert alerts[nulls].summary.startswith(
        "Version 2, a WRITE by parlo_bronze.payments, left amount_cents null in all 25 new rows"
    )
    assert LAKE + "silver/payments" in [
        d.name for d in (*alerts[nulls].impact.datasets, *alerts[nulls].impact.possibly)
    ]
    plan = lab.recover(alerts[lessons].incident)
    assert [(r.name.removeprefix(LAKE), r.version) for r in plan.restore] == [
        ("bronze/lessons", 2),
        ("bronze/payments", 2),
    ]
    assert (steps(plan), [job.name for job in plan.held]) == ([], ["parlo_finance.payments", "parlo_learning.lessons"])

    until("02:55:30")
    scale = bad_data(lab)["scale", "bronze/tutors", 4]
    assert scale.summary == (
        "Version 4, an UPDATE by no known job, multiplied hourly_rate by about 100,"
        " going by its range in earlier loads. 4 runs are spoiled so far."
    )
    assert bad_data(lab)["scale", "silver/lessons", 3].incident == scale.incident
    plan = lab.recover(scale.incident)
    assert [(r.name, r.version, r.statement) for r in plan.restore] == [
        (LAKE + "bronze/tutors", 3, f"RESTORE TABLE delta.`{LAKE}bronze/tutors` TO VERSION AS OF 3")
    ]
    assert steps(plan) == FOUR
    causes = lab.why("reporting.payouts", at=at(minutes("02:55:30")))
    assert {(c.kind, c.dataset.name.removeprefix(LAKE)) for c in causes} == {
        ("finding", "bronze/tutors"),
        ("finding", "bronze/lessons"),
        ("finding", "silver/lessons"),
    }

    until("02:56")
    assert bad_data(lab)["restored", "bronze/tutors", 5].incident == scale.incident
    assert lab.gate("parlo_finance.payouts").wait

    until("03:03")
    restored = bad_data(lab)["restored", "silver/lessons", 5]
    assert "Version 3, which it restored, is itself spoiled" in restored.summary
    for plan in (lab.recover(scale.incident), lab.recover("bronze/tutors", version=4)):
        assert (plan.restore, steps(plan)) == ((), FOUR)
    assert lab.incident(scale.incident).status == "open"
    assert len(bad_data(lab)) == 7

    [outage] = [incident for incident in lab.incidents() if incident.title.startswith("can't connect")]
    others = [(1, "parlo_finance.payments"), (1, "parlo_learning.learners")]
    others += [(2, "parlo_finance.revenue"), (2, "parlo_learning.scorecard")]
    assert steps(lab.recover(outage.id)) == sorted([*others, *FOUR])


def test_the_story_loaded_as_history_gives_the_same(lab, until):
    until("03:03")
    alerts = bad_data(lab)
    assert sorted(alerts) == [
        ("nulls", "bronze/payments", 2),
        ("repeated_load", "bronze/lessons", 3),
        ("repeated_load", "bronze/payments", 3),
        ("restored", "bronze/tutors", 5),
        ("restored", "silver/lessons", 5),
        ("scale", "bronze/tutors", 4),
        ("scale", "silver/lessons", 3),
    ]
    assert steps(lab.recover(alerts["restored", "bronze/tutors", 5].incident)) == FOUR


def test_fleet_has_no_bad_data(lab, story):
    story.play(400_000, *captured("fleet/spark.jsonl"), *fleet_commits())
    assert bad_data(lab) == {}
