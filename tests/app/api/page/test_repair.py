"""From an incident to its repair, and the readers that no scheduler runs."""

import pytest
from playwright.sync_api import expect

from tests.app.api.page.driving import card, link, listed
from tests.events import NS, declaration, done, table
from tests.queries.recovery.lake import Job, Lake
from wakeline.schemas.commits import Commit

pytestmark = pytest.mark.slow


def test_an_incident_shows_its_plan_and_the_gate_and_follows_the_repair(pages, api, feed, send_commits):
    def report():
        news = lake.news()
        send_commits(*(each for each in news if isinstance(each, Commit)))
        feed(*(each for each in news if not isinstance(each, Commit)))

    lake = Lake(
        Job("rates.load", (), {"/rates": "overwrite"}),
        Job("costs.work_out", ("/rates",), {"/costs": "overwrite"}),
        Job("ledger.keep", ("/costs",), {"/ledger": "append"}),
    )
    lake.run_all(0)
    lake.spoil("/rates")
    for job in "costs.work_out", "ledger.keep":
        lake.run(job, 1)
    lake.restore("/rates", 0)
    report()
    for page in pages:
        page.goto("/#/?dataset=/rates&kind=integrity")
        listed(page, "incidents").locator(".entry").click()
        expect(listed(page, "restores")).to_contain_text("RESTORE TABLE delta.`/ledger` TO VERSION AS OF 0")
        expect(listed(page, "reruns").locator(".row")).to_have_text(
            ["Step 1 costs.work_outwaiting", "Step 2 ledger.keepwaiting"]
        )
        expect(listed(page, "held").locator("a")).to_have_text(["ledger.keep"])
    lake.restore("/ledger", 0)
    lake.run("costs.work_out", 1)
    report()
    for page in pages:
        expect(listed(page, "reruns").locator(".row")).to_have_text(["Step 1 ledger.keepready"])
        expect(listed(page, "held")).to_have_count(0)


def test_dashboards_and_applications_are_found_and_drawn_and_unused_columns_are_marked(pages, feed):
    def reader(name, kind, column, **facets):
        facets |= {"jobType": {"jobType": kind}, "sql": {"query": f"SELECT {column} FROM members"}}
        return declaration(name, 2, "members", facets=facets)

    board = {"name": "Weekly members", "type": "dashboard", "url": "https://bi.example/7", "owners": ["growth"]}
    shown_in = {"version": 1, "exposures": [board]}
    feed(
        done("load_members", 1, (), [table("members", "tier text, email text, shoe_size int")]),
        reader("role mailer in shop", "CLIENT", "email"),
        *(reader(f"By tier (chart {n})", "CHART", "tier", wakeline_exposures=shown_in) for n in (1, 2)),
    )
    for page in pages:
        page.goto("/")
        page.get_by_label("Search").press_sequentially("mailer")
        expect(page.get_by_role("option").first).to_contain_text("application")
        page.get_by_label("Search").fill("weekly")
        page.get_by_role("option", name="Weekly members").click()
        expect(listed(page, "charts").locator("a")).to_have_count(2)
        expect(page.locator(".reader.root")).to_have_text("dashboardWeekly members")
        card(page, "members").locator(".head").press("Enter")
        expect(page.locator(".reader")).to_have_text(["dashboardWeekly members", "applicationrole mailer in shop"])
        expect(listed(page, "columns").locator(".row", has_text="unused")).to_have_text(["shoe_sizeunusedint"])
        link(listed(page, "columns"), "tier").click()
        link(page, "What if I drop this?").click()
        expect(listed(page, "exposures")).to_contain_text("Through By tier (chart 1), By tier (chart 2)")
        page.locator(".what-if .unseen summary").press("Enter")
        expect(page.locator(".what-if .unseen a").first).to_be_visible()


def test_a_python_task_shows_what_it_was_seen_to_need(pages, feed):
    steps = [
        {"step": "read", "namespace": NS, "name": "learners", "columns": ["email", "age"], "at": "learning.py:9"},
        {"step": "need", "of": 0, "columns": ["email"], "at": "learning.py:11"},
        {
            "step": "escape",
            "of": 0,
            "columns": ["age"],
            "reason": "it picks columns by position",
            "at": "learning.py:14",
        },
    ]
    seen = {"wakeline_python": {"version": 1, "steps": steps}}
    feed(done("learning", 1, [table("learners", "email text, age int")], facets=seen))
    for page in pages:
        page.goto("/#/job?name=learning")
        expect(listed(page, "tables")).to_contain_text("It was seen to read and need")
        expect(listed(page, "tables").locator(".need")).to_have_text(["emaillearning.py:11"])
        expect(listed(page, "problems")).to_contain_text("learning.py:14")


def test_a_slow_answer_holds_up_no_view_and_shows_when_it_comes(page):
    held = []
    page.route("**/unused?*", lambda route: held.append(route), times=1)
    page.goto("/#/dataset?name=many_columns")
    expect(listed(page, "columns")).to_be_visible()
    held[0].continue_()
    expect(page.get_by_text("Nothing is known to have read this table")).to_be_visible()
