"""`unused`, on a real graph."""

import pytest

from tests.events import AIRFLOW_TASK, NS, at, dataset_event, declaration, done, lifecycle, table
from tests.graphs import names
from wakeline.queries.impact.unused import unused as unused_at
from wakeline.queries.store.states import States
from wakeline.schemas.errors import UsageError
from wakeline.schemas.times import to_micros

DAY = 24 * 60
OWNED = {"ownership": {"owners": [{"name": "crm"}]}}


def existing(name, columns, **facets):
    typed = ", ".join(f"{column} int" for column in columns.split())
    return dataset_event(table(f"shop.public.{name}", typed, **facets), 0) | {"producer": "urn:wakeline-catalog"}


def ran(job, minutes, query, **facets):
    made = [f"shop.public.{query.split()[2]}"] if query.startswith("CREATE") else []
    return done(job, minutes, [], made, facets=AIRFLOW_TASK | {"sql": {"query": query, "dialect": "postgres"}} | facets)


def unused(lab, *name, since=0):
    found = lab.unused(*name, since=at(since))
    return [each.removeprefix("shop.public.") for each in names([*found.datasets, *found.columns])]


def test_what_only_passes_through_stars_into_unused_columns_is_unused(lab):
    lab.feed(existing("members", "id tier email fax", **OWNED), existing("old", "id"))
    lab.feed(
        ran("stage", 1, "CREATE TABLE staged AS SELECT * FROM members WHERE id > 0", **OWNED),
        ran("mart", 2, "CREATE TABLE mart AS SELECT * FROM staged"),
        ran("report", 3, "SELECT tier FROM mart"),
        ran("leaf", 3, "CREATE TABLE leaf AS SELECT email FROM staged", **OWNED),
    )
    assert unused(lab) == [
        *("leaf", "old", "mart.id", "mart.email", "mart.fax", "members.fax", "staged.id", "staged.fax")
    ]
    found = lab.unused(since=at(0))
    assert [each.owners for each in found.datasets] == [("crm",), ()]
    assert found.limits == (f"No query log is read for {NS}, so only readers that send events are seen there.",)
    assert unused(lab, "members") == ["members.fax"]
    assert names(lab.unused(namespace="postgresql://db", since=at(0)).datasets) == names(found.datasets)

    lab.feed(done("notebook", 4, "shop.public.mart"), done("blind", 4, facets=AIRFLOW_TASK))
    assert unused(lab) == ["leaf", "old"]
    assert lab.unused(since=at(0)).unseen.total == 1


def test_it_looks_back_as_far_as_it_is_asked_and_can(lab):
    lab.feed(existing("members", "id tier email"), existing("yearly", "id"), existing("charted", "id other"))
    lab.feed(
        ran("report", 1, "SELECT id, tier FROM members"),
        ran("report", 10 * DAY, "SELECT id FROM members"),
        ran("close", 2, "SELECT id FROM yearly"),
        declaration("chart", 3, facets={"sql": {"query": "SELECT id FROM charted"}}),
    )
    assert unused(lab) == ["charted.other", "members.email"]
    assert unused(lab, since=DAY) == ["yearly", "charted.other", "members.tier", "members.email"]
    assert lab.unused(since=at(-DAY)).since == at(1)
    assert lab.database.read(lambda tx: unused_at(States(tx), None, None, None, to_micros(at(95 * DAY)))).since == at(
        5 * DAY
    )
    with pytest.raises(UsageError, match="future"):
        lab.unused(since=at(10**8))


def test_views_aliases_tests_and_dropped_tables(lab):
    def view(name, column):
        reference = {"namespace": NS, "name": "shop.public.members"}
        lineage = {"fields": {column: {"inputFields": [reference | {"field": column}]}}}
        kind = {"datasetType": "VIEW"}
        return existing(name, column, datasetType=kind, columnLineage=lineage)

    path = {"identifiers": [{"namespace": "s3://lake", "name": "events", "type": "LOCATION"}]}
    lab.feed(existing("members", "id tier fax"), view("tiers", "tier"), view("faxes", "fax"))
    lab.feed(existing("events", "id kind", symlinks=path), existing("gone", "id"), existing("tested", "id"))
    copy = table("copy", "id int")
    lab.feed(
        ran("report", 1, "SELECT count(*) FROM tiers"),
        ran("test", 1, "SELECT id FROM tested", jobType={"integration": "DBT", "jobType": "TEST"}),
        ran("dedupe", 1, "INSERT INTO tested SELECT id FROM tested"),
        done("spark", 1, [table("events", namespace="s3://lake")], [copy]),
        dataset_event(lifecycle("shop.public.gone", "DROP"), 2),
    )
    assert unused(lab) == ["copy", "faxes", "tested", "members.id", "members.fax", "tiers.tier"]
