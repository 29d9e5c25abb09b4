"""One team's real migrations and dbt pull request, each judged on the day before it was merged."""

import json
import random

import pytest

from tests.events import captured, done, table
from tests.graphs import Lab, names
from tests.support import DATA
from wakeline.cli.reviews import review_markdown
from wakeline.queries.dbt_import import event_of, importing
from wakeline.queries.store.states import States
from wakeline.schemas.dbt_manifest import parse_manifest
from wakeline.schemas.errors import UsageError

BREWLY = DATA / "brewly"
BASE, PR = ((BREWLY / f"manifest_{name}.json").read_text() for name in ("base", "pr"))


@pytest.fixture(scope="module")
def week(neo4j_server):
    """The graph on the 24th, and the review of each migration."""
    events, reviews = captured("brewly/events.jsonl"), {}
    files = sorted(BREWLY.glob("migrations/00[1-4]*.sql"))
    with Lab(neo4j_server) as lab:
        for day, file in zip(range(19, 25), [*files, None, None], strict=True):
            lab.feed(*(event for event in events if event["eventTime"].startswith(f"2026-12-{day}")))
            if file:
                reviews[file.name[:3]] = lab.check_sql({file.name: file.read_text()})
        yield lab, reviews


@pytest.fixture
def graph(week):
    return week[0]


def failing(review):
    jobs = (job.name for verdict in review.verdicts for job in verdict.impact.jobs if job.effect == "fails")
    return sorted({name.removesuffix(".build.run").rpartition(".brewly.")[2] for name in jobs})


def exposures(review):
    return [exposure.name for verdict in review.verdicts for exposure in verdict.impact.exposures]


def edited(manifest, **sql):
    """The manifest with these models' SQL changed by (old, new), or with the model removed by None."""
    document = json.loads(manifest)
    for model, change in sql.items():
        node = document["nodes"].pop(f"model.brewly.{model}")
        if change:
            assert change[0] in node["compiled_code"]
            changed = {"compiled_code": node["compiled_code"].replace(*change), "checksum": {"checksum": "new"}}
            document["nodes"][node["unique_id"]] = node | changed
    return document


def test_each_migration_names_what_it_broke(week):
    assert {number: (r.severity, failing(r), r.unchecked) for number, r in week[1].items()} == {
        "001": ("warning", [], ()),
        "002": ("breaking", ["dim_customers"], ()),
        "003": ("breaking", ["ingest.orders"], ()),
        "004": ("breaking", ["ingest.products"], ()),
    }


@pytest.mark.parametrize("base", [BASE, None], ids=["base", "what last ran"])
@pytest.mark.parametrize("target", ["production", "ci", "ci database"])
def test_the_pull_request_names_what_it_broke_and_nothing_that_it_mends(graph, base, target):
    manifest = json.loads(PR)
    for node in (manifest["nodes"] | manifest["sources"]).values() if target == "ci database" else ():
        node["database"] = "ci"
        node["compiled_code"] = node.get("compiled_code", "").replace('"brewly".', '"ci".')
    for node in manifest["nodes"].values() if target == "ci" else ():
        node["schema"] = f"ci_7_{node['schema']}"
        node["compiled_code"] = node["compiled_code"].replace('."marts', '."ci_7_marts').replace('."sta', '."ci_7_sta')
    review = graph.check_dbt(manifest, base=base)
    assert [(v.file, [str(change) for change in v.changes]) for v in review.verdicts] == [
        ("models/marts/daily_revenue.sql", ["revenue removed", "net_revenue added"]),
        ("models/marts/fct_orders.sql", ["net_amount removed", "net_revenue added"]),
    ]
    assert {job.name for v in review.verdicts for job in v.impact.jobs} == {"finance.daily", "finance.export_delta"}
    assert (review.severity, exposures(review), review.unchecked) == ("breaking", ["ceo_dashboard"], ())
    assert "dim_customers" not in repr(review)


def test_an_unchanged_project_has_no_verdict(graph):
    assert graph.check_dbt(BASE, base=BASE) == graph.check_dbt(BASE)
    assert graph.check_dbt(BASE).severity == "info"


def test_a_model_that_is_not_mended_fails(graph):
    review = graph.check_dbt(edited(PR, dim_customers=("net_revenue", "net_amount")), base=BASE)
    assert (failing(review), review.unchecked) == (["dim_customers", "finance.daily", "finance.export_delta"], ())


@pytest.mark.parametrize("base", [BASE, None], ids=["base", "what last ran"])
def test_a_removed_model_breaks_its_readers_outside_dbt(graph, base):
    review = graph.check_dbt(edited(BASE, marketing_audience=None), base=base)
    assert ([str(c) for v in review.verdicts for c in v.changes], failing(review)) == (
        ["table dropped"],
        ["crm_sync.contacts"],
    )


def test_another_targets_tables_are_not_taken_for_removed_models(graph):
    dbt = {"jobType": {"integration": "DBT", "jobType": "MODEL"}}
    copy = table("brewly.alice.dim_customers", namespace="postgres://127.0.0.1:25433")
    graph.feed(done("brewly.alice.brewly.dim_customers", 0, [], [copy], facets=dbt), done("notebook", 1, [copy]))
    assert graph.check_dbt(BASE).verdicts == ()


def test_a_model_that_cant_be_read_is_listed(graph):
    review = graph.check_dbt(edited(BASE, daily_revenue=("select", "select select")), base=BASE)
    assert (review.severity, [each.file for each in review.unchecked]) == (
        "warning",
        ["models/marts/daily_revenue.sql"],
    )


def test_a_wrong_manifest_is_refused(graph):
    with pytest.raises(UsageError, match="run `dbt compile`"):
        graph.check_dbt(PR.replace('"compiled_code"', '"other"'))
    with pytest.raises(UsageError, match="the base is not dbt's manifest"):
        graph.check_dbt(PR, base={"results": []})


def test_a_column_that_is_already_gone_is_said_to_be(graph):
    assert graph.check("app.customers", drop=["fax"]).impact.note == "Already gone from brewly.app.customers: fax."
    assert not graph.check("app.customers", drop=["email"]).impact.note


def imported(graph, manifest, namespace=None):
    _, decided = graph.database.read(lambda tx: importing(States(tx), parse_manifest(manifest), namespace))
    return list(map(event_of, decided))


def test_a_table_of_the_same_name_in_another_database_is_another_table(graph):
    place = {"package_name": "marketing", "database": "marketing", "description": "Ours."}
    model = place | {
        "name": "stg_customers",
        "schema": "staging",
        "resource_type": "model",
        "compiled_code": "select 1 a",
    }
    source = place | {"name": "customers", "schema": "app", "resource_type": "source"}
    manifest = {"metadata": {"project_name": "marketing"}, "nodes": {"model": model}, "sources": {"source": source}}
    assert graph.check_dbt(manifest).verdicts == ()
    assert {event["dataset"]["name"] for event in imported(graph, manifest, "postgres://other:5432")} == {
        "marketing.app.customers",
        "marketing.staging.stg_customers",
    }
    with pytest.raises(UsageError, match=r"no event has named marketing\.app\.customers"):
        imported(graph, manifest)


@pytest.mark.parametrize("nodes", [{}, {"model.a.b": {"metadata": {"name": "b"}, "columns": {}}}])
def test_a_catalog_is_not_taken_for_a_manifest(nodes):
    catalog = {"metadata": {"dbt_schema_version": "https://schemas.getdbt.com/dbt/catalog/v1.json"}, "nodes": nodes}
    with pytest.raises(UsageError, match=r"is dbt's catalog\.json: give the manifest"):
        parse_manifest(json.dumps(catalog))


def test_a_change_that_takes_tagged_data_somewhere_new_says_so(graph):
    leaky = edited(BASE, daily_revenue=("order_date,", "order_date, max(md5(customer_email)) as best_customer,"))
    for base in (BASE, None):
        assert graph.check_dbt(BASE, base=base).tags == ()
        review = graph.check_dbt(leaky, base=base)
        assert (review.severity, list(map(str, review.tags))) == (
            "warning",
            ["daily_revenue.best_customer would hold pii data, from fct_orders.customer_email"],
        )
    assert "best_customer would hold pii data" in review_markdown(review)


def test_the_e_mail_address_is_traced_to_every_column_that_holds_it(graph):
    later = [event | {"eventTime": "2027-01-01T00:00:00Z"} for event in imported(graph, BASE)]
    found = graph.feed(*later).trace_tag("pii")
    assert {column.name.rpartition(".")[2] + "." + column.column for column in found.columns} == {
        *("customers.email", "stg_customers.email", "fct_orders.customer_email", "dim_customers.email"),
        *("dim_customers.email_hash", "marketing_audience.contact_address", "crm_contacts.contact_address"),
        *("payments.payer_email", "stg_payments.payer_email"),
    }
    assert {table.name.partition("_2026")[0] for table in found.possibly} == {
        "/opt/brewly/data/crm/contacts",
        "/opt/brewly/data/lake/orders",
    }
    shown = graph.show("crm_contacts")
    (tag,) = (tag for column in shown.columns for tag in column.tags)
    assert (tag.tag, tag.sources, tag.inherited_from.name) == ("pii", ("dbt import",), "brewly.marts.dim_customers")
    assert (shown.owners, names(shown.writers), names(shown.readers)) == (
        ("growth",),
        ["crm_sync.contacts"],
        ["crm_sync.to_vendor"],
    )


def test_an_import_replaces_the_one_before_in_any_order(graph):
    """It empties the graph, so it comes last."""
    described = "MATCH (d:Dataset {name: $name}) RETURN d.owners, d.group, d.tags, d.description"
    tagged = "MATCH (c:Column)-[:COLUMN_OF]->(d) WHERE 'pii' IN c.tags AND d.name CONTAINS 'raw' RETURN c.name"
    first = imported(graph, BASE)
    graph.feed(*first)
    assert graph.rows(described, name="brewly.marts.daily_revenue") == [
        (["finance-analytics"], "finance_analytics", [], None)
    ]
    assert graph.rows(tagged) == ["email", "payer_email"]
    assert [(e.name, e.owners) for e in graph.check("daily_revenue", drop=["margin"]).impact.exposures] == [
        ("ceo_dashboard", ("finance-analytics",))
    ]

    manifest = json.loads(BASE) | {"sources": {}, "groups": {}}
    manifest["nodes"]["model.brewly.fct_orders"] |= {"meta": {"owner": ["sales"]}, "description": "Orders."}
    [exposure] = manifest["exposures"].values()
    exposure |= {"name": "board", "url": "https://bi/1", "depends_on": {"nodes": ["model.brewly.int_order_totals"]}}
    second = imported(graph, manifest)
    graph.feed(*second)
    assert graph.rows(described, name="brewly.marts.fct_orders")[0][::3] == (["sales"], "Orders.")
    assert graph.rows(described, name="brewly.marts.daily_revenue") == [([], "finance_analytics", [], None)]
    assert graph.rows(tagged) == []
    assert graph.rows("MATCH (e:Exposure) OPTIONAL MATCH (e)-[:DEPENDS_ON]->(d) RETURN e.name, e.url, d.name") == [
        ("board", "https://bi/1", f"brewly.staging.{name}") for name in ("stg_order_items", "stg_products")
    ]

    events = (
        first
        + second
        + [event for event in captured("brewly/events.jsonl") if "fct_orders" in event["job"]["name"]][:2]
    )
    graph.reset()
    expected = list(graph.feed(*events).export())
    random.Random(1).shuffle(events)
    graph.reset()
    assert list(graph.feed_each(events).export()) == expected

    graph.reset()
    with pytest.raises(UsageError, match="give its --namespace"):
        imported(graph, BASE)
