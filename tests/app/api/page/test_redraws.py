"""A redraw never takes away what someone is doing, and what matters is in view."""

from datetime import datetime, timedelta, timezone

import pytest
from playwright.sync_api import expect

from tests.app.api.page.driving import button, card, copied, link, listed, losing, open_alert
from tests.app.api.serving import SENDER, TOKEN, VIEWER
from tests.events import START

pytestmark = pytest.mark.slow


def test_a_date_and_an_open_dropdown_last_through_events(page, redraw):
    page.goto("/")
    since = page.get_by_label("From")
    since.focus()
    for keys in "1224", "20":
        page.keyboard.type(keys, delay=120)
        redraw(page)
    page.keyboard.type("26", delay=120)
    expect(since).to_have_value("2026-12-24")
    page.wait_for_url("**since=2026-12-24")

    kind = page.get_by_label("Kind")
    kind.click()
    kind.evaluate("select => select.dataset.opened = 'true'")
    redraw(page)
    expect(kind).to_have_attribute("data-opened", "true")
    expect(kind).to_be_focused()


def test_a_mistyped_time_and_a_refused_action_are_told_of_in_place_and_last_through_events(page, api, redraw):
    page.goto("/#/dataset?name=remarked&tab=runs")
    redraw(page, dataset="remarked")
    field = page.get_by_label("Time, in UTC")
    field.press_sequentially("yesterdya")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("not a time")
    redraw(page, dataset="remarked")
    expect(page.get_by_role("alert")).to_contain_text("not a time")
    expect(field).to_have_value("yesterdya")
    expect(listed(page, "runs")).to_be_visible()

    page.evaluate("token => localStorage.setItem('wakeline.token', token)", VIEWER)
    open_alert(page, api, "popular", "incidents")
    button(page, "Resolve").click()
    expect(page.get_by_role("alert")).to_contain_text("allowed to look, but not to change anything")
    incident, said = page.url.rpartition("/")[2], f"meanwhile on {page.viewport_size['width']}"
    api.post(f"/wakeline/v1/incidents/{incident}/note", json={"note": said}).raise_for_status()
    expect(listed(page, "actions")).to_contain_text(said)
    expect(page.get_by_role("alert")).to_contain_text("allowed to look")


def test_a_filter_stays_with_its_list_and_the_owner_and_the_clock_go_along(page):
    page.goto("/#/dataset?name=popular&column=id&drop=1&owner=team-3&find.jobs=zzz&from.datasets=10")
    link(listed(page, "columns"), "fax").click()
    page.wait_for_url("**name=popular&column=fax")
    page.goto("/#/dataset?name=chain_0&column=fax&drop=1")
    link(listed(page, "datasets"), "Next").click()
    expect(listed(page, "datasets")).to_contain_text("20 of")
    link(page, "Links").click()
    expect(listed(page, "datasets")).to_contain_text("25 of 61")

    page.goto("/#/?owner=team-3")
    listed(page, "incidents").locator(".entry").click()
    expect(listed(page, "jobs").locator(".owner")).to_have_text(["team-3"] * 9)

    page.goto("/#/dataset?name=hub&at=2026-06-02T00:00:00Z")
    page.get_by_label("Search").press_sequentially("spoke_")
    page.get_by_role("option", name="Show all").click()
    link(listed(page, "matches"), "Next").click()
    first = listed(page, "matches").locator(".entry").first
    expect(first).to_contain_text("spoke_050")
    expect(first).to_be_in_viewport()
    first.click()
    expect(page.get_by_label("Time, in UTC")).to_have_value("2026-06-02 00:00:00")


def test_a_what_if_a_reason_and_a_long_chain_are_in_view(page, redraw):
    page.goto("/#/dataset?name=many_columns&from.columns=240")
    link(listed(page, "columns"), "m279").click()
    expect(link(page, "What if I drop this?")).to_be_in_viewport(ratio=1)
    link(page, "What if I drop this?").click()
    expect(page.get_by_text("Dropping it would be")).to_be_in_viewport()

    page.goto("/#/?dataset=deep_out")
    expect(listed(page, "incidents").locator(".entry")).to_have_count(1)
    page.goto("/#/alerts?dataset=deep_out")
    expect(listed(page, "alerts")).to_contain_text("deep failed: ZeroDivisionError: division by zero")
    page.goto("/#/dataset?name=deep_out&tab=runs")
    page.locator("summary", has_text="ZeroDivisionError: division by zero").press("Enter")
    redraw(page, dataset="deep_out")
    assert page.locator("pre.error").bounding_box()["height"] > 400

    page.goto("/#/dataset?name=chain_0&column=fax&more=all")
    expect(card(page, "chain_60")).to_be_attached()
    button(page, "Fit the graph").click()
    for end in "chain_0", "chain_60":
        expect(card(page, end)).to_be_in_viewport(ratio=1)
    assert card(page, "chain_60").bounding_box()["width"] > page.locator(".viewport").bounding_box()["width"] / 14


def test_something_shows_while_the_first_view_loads(page):
    page.route("**/page/*", lambda route: None)
    page.goto("/")
    expect(page.get_by_text("Loading")).to_be_visible()


def test_the_toast_covers_no_tab_and_escape_closes_it(pages, feed):
    now = (datetime.now(timezone.utc) - START) / timedelta(minutes=1)
    for page in pages:
        page.goto("/#/dataset?name=merged")
        expect(link(page, "Why")).to_be_visible()
    feed(copied("read_toasted", 1, "toasted", "toasted_copy"), *losing("toasted", minutes=now - 60))
    for page in pages:
        expect(page.locator("#toast")).to_be_visible()
        toast, panel = page.locator("#toast").bounding_box(), page.locator(".panel").bounding_box()
        view = page.locator("main").bounding_box()
        assert toast["x"] + toast["width"] <= panel["x"] or toast["y"] >= view["y"] + view["height"] - 1
        page.keyboard.press("Escape")
        expect(page.locator("#toast")).to_be_hidden()


def test_only_a_token_that_can_read_is_kept(page):
    page.goto("/")
    page.evaluate("token => localStorage.setItem('wakeline.token', token)", SENDER)
    expect(page.get_by_role("alert")).to_contain_text("isn't allowed to look")
    button(page, "Sign out").click()
    for token, said in ("mistyped", "is wrong"), (SENDER, "isn't allowed to look"):
        page.get_by_label("Token").press_sequentially(token)
        page.keyboard.press("Enter")
        expect(page.get_by_role("alert")).to_contain_text(said)
        assert page.evaluate("localStorage.length") == 0
    page.get_by_label("Token").press_sequentially(TOKEN)
    page.keyboard.press("Enter")
    expect(listed(page, "incidents")).to_be_visible()
