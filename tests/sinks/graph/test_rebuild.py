"""A rebuild gives the graph that all the events would give under the new rules, although some have expired."""

import random

import pytest
from msgspec import convert

from tests.events import NS, captured, done, table
from tests.graphs import names
from tests.sinks.graph.test_convergence import spark_story, sql_story, story
from tests.stages import Stream
from tests.support import ROOT
from wakeline.schemas import ids
from wakeline.sinks.graph.retention import history
from wakeline.stream_app.settings import Rules

MOVED = {
    "naming": {"namespaces": {"postgres://*": "postgres://main:5432", "file": "s3://lake"}},
    "owners": {"jobs": {"*": "everyone"}, "datasets": {"*": "nobody"}},
}


def rules(settings):
    return Rules(**{name: convert(value, type(getattr(Rules(), name))) for name, value in settings.items()})


def rebuild(lab, settings, remaining):
    lab.rules, lab.stream = rules(settings), Stream(rules(settings))
    lab.restart()
    history.empty(lab.writer, save=True)
    lab.feed(*remaining)
    sum(history.write_back(lab.database, lab.writer))
    history.discard(lab.writer)
    assert lab.rows(f"MATCH (n:{ids.SAVED}) RETURN count(n)") == [0]


def assert_as_if_fed_anew(lab, items, expired, old, new):
    lab.reset(rules(new))
    expected = list(lab.feed(*items).export())
    lab.reset(rules(old))
    rebuild(lab.feed(*items), new, items[expired:])
    assert list(lab.export()) == expected


@pytest.mark.parametrize(("old", "new"), [({}, MOVED), (MOVED, {})], ids=["added", "removed"])
@pytest.mark.parametrize("make", [story, sql_story, spark_story])
def test_made_up_stories(lab, make, old, new):
    items = list(make(random.Random(1)))
    assert_as_if_fed_anew(lab, items, len(items) * 2 // 3, old, new)


@pytest.mark.parametrize(
    "file",
    [
        "shop/airflow3.jsonl",
        "fleet/spark.jsonl",
        "brewly/events.jsonl",
        f"{ROOT}/app/demo/captured/contact_sheet.jsonl",
    ],
    ids=["airflow", "spark", "dbt", "python"],
)
def test_captured_events(lab, file):
    items = list(captured(file))
    assert_as_if_fed_anew(lab, items, len(items) * 9 // 10, {}, MOVED)


def test_two_names_are_joined_folded_or_excluded(lab):
    other = "postgres://replica:5432"
    items = [
        done("fill", 1, "secret", [table("Orders", "Id, Total")]),
        done("sum", 2, [table("ORDERS", "Id, Total", namespace=other)], "revenue"),
        done("scratch", 3, "revenue", "copy"),
    ]
    new = {
        "naming": {"namespaces": {other: NS}, "fold_case": [NS]},
        "exclude": {"datasets": ["secret"], "jobs": ["scratch"]},
    }
    rebuild(lab.feed(*items), new, [])
    assert (lab.feeds(), names(lab.jobs())) == (["orders>revenue"], ["fill", "sum"])
    assert lab.rows("MATCH (:Dataset {name: 'orders'})--(c:Column) RETURN c.name") == ["id", "total"]


def test_an_interrupted_rebuild_loses_nothing(lab):
    items = [done("quarterly", 1, "a", "b"), done("daily", 2, "b", "c")]
    before = list(lab.feed(*items).export())
    history.empty(lab.writer, save=True)
    lab.stream = Stream()
    rebuild(lab.feed(items[1]), {}, items[1:])
    assert list(lab.export()) == before
