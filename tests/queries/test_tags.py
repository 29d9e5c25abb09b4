"""Where tags come from, what carries one and what stops it, and `show`."""

import pytest

from tests.events import NS, at, done, event, table
from tests.graphs import names
from wakeline.schemas.errors import UsageError


def tagged(name, columns, *tags):
    return table(name, columns, tags={"tags": [{"key": key, "value": value, "field": f} for f, key, value in tags]})


@pytest.fixture
def graph(lab):
    lab._send_decisions = lambda _: None
    masked = table("masked", lineage={"email": "people.email"})
    masked["facets"]["columnLineage"]["fields"]["email"]["inputFields"][0]["transformations"] = [
        {"type": "DIRECT", "masking": True}
    ]
    return lab.feed(
        done("load", 0, (), [tagged("people", "id int, email text", ("email", "pii", "true"), ("id", "pii", "false"))]),
        done("hash", 1, "people", [table("hashed", lineage={"key": "people.email", "id": "people.id ~people.email"})]),
        done("copy", 2, "hashed", [table("copied", lineage={"key": "hashed.key"})]),
        done("mask", 3, "people", [masked]),
        done("script", 4, "copied", "exported"),
        done("mail", 5, "exported", [table("mailed", lineage={"to": "exported.a"})]),
    )


def test_a_tag_follows_data_but_not_joins_or_masking_and_is_unsure_without_column_lineage(graph):
    found = graph.trace_tag("PII")
    assert names(found.columns) == ["copied.key", "hashed.key", "people.email"]
    assert names(found.columns[0].path) == ["people.email", "hashed.key", "copied.key"]
    assert names(found.possibly) == ["exported", "mailed"]


def test_people_add_and_stop_tags_and_undo_that(graph):
    graph.stop_tag("hashed", "KEY", "pii")
    graph.add_tag("hashed", "id", "pii")
    found = graph.trace_tag("pii")
    assert (names(found.columns), found.possibly) == (["hashed.id", "people.email"], ())
    assert [column.tags for column in graph.show("copied").columns] == [()]
    graph.remove_tag("hashed", "key", "pii")
    graph.remove_tag("hashed", "id", "pii")
    assert names(graph.trace_tag("pii").columns) == ["copied.key", "hashed.key", "people.email"]
    with pytest.raises(UsageError, match="it is from test, so remove it there"):
        graph.remove_tag("people", "email", "pii")
    with pytest.raises(UsageError, match="has no column 'emial'"):
        graph.add_tag("people", "emial", "pii")


def test_one_producers_tags_never_wipe_out_anothers(graph):
    def tags():
        return graph.rows("MATCH (:Dataset {name: 'people'})<-[:COLUMN_OF]-(c {name: 'email'}) RETURN c.tags")[0]

    graph.feed(done("other", 6, (), [tagged("people", None, ("email", "gold", ""))], producer="other"))
    assert tags() == ["gold", "pii=true"]
    graph.feed(done("load", 7, (), [tagged("people", "id int, email text")]))
    assert tags() == ["gold"]


def test_show_sums_up_a_table_or_a_job(graph):
    counted = table("copied", lineage={"key": "hashed.key"}) | {"outputFacets": {"outputStatistics": {"rowCount": 7}}}
    failed = {"dataQualityAssertions": {"assertions": [{"assertion": "unique", "column": "key", "success": False}]}}
    graph.feed(
        done("copy", 6, "hashed", [counted]),
        done("test", 7, [table("copied") | {"inputFacets": failed}]),
        event("FAIL", "r", "copy", 8, "hashed"),
    ).raise_alerts(graph.monitor(9))
    shown, job = graph.show("copied", namespace=NS), graph.show("copy")
    assert (shown.last_update, shown.rows, names(shown.readers)) == (at(6), 7, ["script", "test"])
    assert [(check.name, check.column) for check in shown.failing_checks] == [("unique", "key")]
    assert [incident.title for incident in (*shown.incidents, *job.incidents)] == ["copy failed"] * 2
    assert (names(job.reads), names(job.writes), job.latest_runs[0].state) == (["hashed"], ["copied"], "FAIL")
