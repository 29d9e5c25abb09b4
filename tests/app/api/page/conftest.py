"""The web page, in real Chromium. A script error, a breach of the CSP or a request to another site fails a test."""

import uuid
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.app.api.page.driving import DESK, HOSTILE, PHONE, copied, failed, losing, owned
from tests.app.api.serving import TOKEN
from tests.events import commit, done, table
from tests.support import program
from wakeline.common import topics
from wakeline.common.producer import ConfirmedProducer
from wakeline.schemas.commits import COMMIT

LONG = "a_name_that_is_far_too_long_to_fit_on_any_card_of_the_graph"


def _events():
    def checked(minutes, success):
        results = {"assertions": [{"assertion": "not_null", "column": "id", "success": success}]}
        return done("tests", minutes, [table("tested", "id int") | {"inputFacets": {"dataQualityAssertions": results}}])

    def moved(minutes, source):
        sql = {"sql": {"query": f"INSERT INTO moved_table SELECT id FROM {source}"}}
        return done("moved", minutes, [table(source, "id int")], [table("moved_table", "id int")], facets=sql)

    def counted(day):
        rows = {"outputFacets": {"outputStatistics": {"rowCount": 5 if day == 64 else 1000}}}
        return done("daily", 1440 * day, (), [table("counted") | rows])

    def hook(minutes):
        sql = {"sql": {"query": "SELECT id FROM paid_orders WHERE status = 'paid' AND amount > 25 LIMIT 7"}}
        return done("with_values", minutes, "paid_orders", facets=sql)

    link = {"identifiers": [{"namespace": "hive://metastore:9083", "name": "fleet.vans", "type": "TABLE"}]}
    vans = table("/lake/vans", "plate text", namespace="file", symlinks=link)
    frames = '  File "/dags/load.py", line 7, in load\n    return transform(rows_of_the_day, settings, retries)\n' * 40
    wide = ", ".join(f"c{n:02} int" for n in range(40))
    owners = owned("first.person@a-long-domain.example", "second.person@a-long-domain.example")
    return [
        *(copied(f"chain.{n}", 1, f"chain_{n}", f"chain_{n + 1}") for n in range(60)),
        done("fan", 1, "hub", [f"spoke_{n:03}" for n in range(120)]),
        *(copied(f"copy_{n:02}", 1, "popular", f"copy_{n:02}", facets=owned(f"team-{n % 5}")) for n in range(45)),
        *losing("popular"),
        copied("needs_c39", 1, "wide", "narrow", "c39", facets=owners),
        *losing("wide", f"id int, {wide}"),
        failed("needs_c39", 30, "wide", "narrow", "column c39 does not exist"),
        copied("clear", 1, "opaque_source", "clear_copy"),
        done("opaque", 1, "clear_copy", "opaque_copy"),
        done("export", 1, "opaque_copy", [table(f"/out/day_2026-06-0{n}.csv", namespace="file") for n in (1, 2, 3)]),
        done("unrelated", 1, "clear_copy", [table("other", "id int", lineage={"id": "clear_copy.id"})]),
        done(HOSTILE, 1, "hub_of_none", [table(HOSTILE, "<b>bold</b> text")]),
        done("db.shop.model.build.run", 1, "merged", [table("merged", "zebra int, apple int")]),
        done("twins", 1, "twin_source", f"{LONG}_v1 {LONG}_v2 east.twin west.twin"),
        moved(1, "old_source"),
        moved(9, "new_source"),
        checked(1, True),
        checked(9, False),
        *map(counted, range(65)),
        *(checked(10 + n, False) for n in range(13)),
        hook(1),
        done("load_vans", 1, "van_feed", [vans | {"outputFacets": {"outputStatistics": {"rowCount": 3}}}]),
        done("count_vans", 2, [table("fleet.vans", namespace="hive://metastore:9083")], "van_counts"),
        done(
            "both_regions",
            1,
            [table("stock", namespace=f"postgres://{host}:5432") for host in ("eu", "us")],
            "all_stock",
        ),
        done("load_300", 1, (), [table("many_columns", ", ".join(f"m{n:03} int" for n in range(300)))]),
        failed(
            "deep",
            1,
            (),
            "deep_out",
            f"Traceback (most recent call last):\n{frames}ZeroDivisionError: division by zero",
        ),
        copied("mended", 1, "restored", "mended_copy"),
        *losing("restored"),
        copied("mended", 30, "restored", "mended_copy", "id"),
    ]


@pytest.fixture(scope="package")
def filled(feed, send_commits):
    send_commits(*(commit("/lake/busy", version, version) for version in range(150)))
    feed(*sorted(_events(), key=lambda event: event["eventTime"]))


@pytest.fixture(scope="package")
def send_commits(pipeline):
    def send(*commits):
        producer = ConfirmedProducer(pipeline.kafka)
        for each in commits:
            producer.send(topics.COMMITS, COMMIT.encode(each), each.name.encode())
        producer.flush()

    return send


@pytest.fixture(scope="package")
def browser(filled):
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"))


@pytest.fixture
def new_page(browser, url):
    problems = []
    signed_in = {"origins": [{"origin": url, "localStorage": [{"name": "wakeline.token", "value": TOKEN}]}]}

    def open_page(screen):
        context = contexts.enter_context(browser.new_context(base_url=url, storage_state=signed_in, **screen))
        page = context.new_page()
        page.on("pageerror", lambda error: problems.append(error))
        page.on("console", lambda message: "Content Security Policy" in message.text and problems.append(message))
        page.on("request", lambda request: request.url.startswith((url, "data:")) or problems.append(request))
        return page

    with ExitStack() as contexts:
        yield open_page
    assert not problems


@pytest.fixture(params=[DESK, PHONE], ids=["desk", "phone"])
def page(request, new_page):
    return new_page(request.param)


@pytest.fixture
def redraw(api):
    """Sends an event that changes the home page's figures or a table's runs, and waits until the pages show it."""

    def send(*pages, dataset="elsewhere"):
        job = f"news_{uuid.uuid4().hex}"
        for page in pages:
            page.locator("h1").evaluate("heading => heading.dataset.old = 'true'")
        api.post("/api/v1/lineage", json=done(job, 50, dataset, job)).raise_for_status()
        for page in pages:
            expect(page.locator("h1[data-old]")).to_have_count(0)

    return send


@pytest.fixture
def pages(new_page):
    """Both screens at once, for a test that changes the server."""
    return new_page(DESK), new_page(PHONE)
