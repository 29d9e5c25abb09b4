"""What is shown is what happened."""

import pytest
from playwright.sync_api import expect

from tests.app.api.page.driving import card, link, listed, open_alert

pytestmark = pytest.mark.slow


def test_hidden_values_look_hidden_now_and_in_the_past(page):
    page.goto("/#/job?name=with_values")
    expect(page.locator(".sql")).to_contain_text("status = '***' AND amount > 25 LIMIT 7")
    page.goto("/#/job?name=with_values&at=2026-06-02T00:00:00Z")
    expect(page.locator(".sql")).to_contain_text("status = '***' AND amount > *** LIMIT ***")
    expect(page.locator(".sql mark")).to_have_count(3)


def test_a_table_is_one_thing_under_all_its_names_and_two_of_one_name_are_told_apart(page):
    for name, other in ("fleet.vans", "/lake/vans"), ("/lake/vans", "fleet.vans"):
        page.goto(f"/#/dataset?name={name}&tab=links")
        expect(page.locator(".heading")).to_contain_text(f"Also {other}")
        expect(listed(page, "links").locator("a")).to_have_text(["load_vans", "van_feed", "van_counts", "count_vans"])
        expect(page.locator(".card")).to_have_count(3)
        expect(page.locator(".card.root")).to_have_attribute("data-name", "fleet.vans")
    page.goto("/#/search?q=vans")
    expect(listed(page, "matches").locator(".entry", has_text="dataset")).to_have_count(1)

    page.goto("/#/dataset?name=all_stock&tab=links")
    expect(listed(page, "links").locator(".where")).to_have_text(["eu:5432", "us:5432"])
    expect(page.locator('.card[data-name="stock"] .where')).to_have_text(["eu:5432", "us:5432"])


def test_updates_name_their_versions_and_jobs_and_a_quiet_tables_plot_can_be_read(page):
    page.goto("/#/dataset?name=/lake/busy&tab=updates")
    expect(listed(page, "updates").locator(".item").first).to_contain_text("v149")
    ticks = page.locator(".plot .tick")
    assert ticks.first.bounding_box()["x"] - ticks.last.bounding_box()["x"] > 150
    page.goto("/#/dataset?name=counted&tab=updates")
    expect(link(listed(page, "updates"), "daily")).to_have_count(60)
    page.goto("/#/dataset?name=fleet.vans&tab=updates")
    expect(page.locator(".plot text")).to_contain_text(["0", "2", "4", "times"])


def test_no_list_hides_its_rest_and_nothing_past_looks_present(page, api):
    page.goto("/#/dataset?name=opaque_copy&tab=links")
    expect(listed(page, "links").locator("a", has_text=".csv")).to_have_count(3)
    page.goto("/#/dataset?name=tested&tab=quality")
    link(page, "12 of 15 results").click()
    expect(listed(page, "results").locator(".item")).to_have_count(15)
    expect(listed(page, "results").locator(".item").last).to_contain_text("pass")

    open_alert(page, api, "restored")
    expect(listed(page, "jobs").locator(".badge").first).to_have_text("has succeeded since")
    page.goto("/#/search?q=wide c07")
    expect(listed(page, "matches").locator(".entry")).to_have_text(["columnc07wide · postgres://db:5432removed"])


def test_a_tag_can_be_found_and_followed_and_a_table_says_that_it_may_hold_its_data(page, api):
    tagged = {"name": "opaque_source", "column": "fax", "tag": "secret=fax"}
    api.post("/wakeline/v1/tags/add", json=tagged).raise_for_status()
    page.goto("/")
    page.get_by_label("Search").press_sequentially("secret")
    expect(page.get_by_role("option").first).to_have_text("tagsecret")
    page.keyboard.press("Enter")
    expect(listed(page, "columns").locator(".item")).to_contain_text(["From opaque_source.fax"])
    expect(listed(page, "columns")).to_contain_text("Tagged by tags add")
    expect(card(page, "opaque_copy")).to_contain_class("maybe")
    link(listed(page, "possibly"), "opaque_copy").click()
    expect(page.locator(".heading")).to_contain_text("It may hold data tagged")
    link(page.locator(".heading"), "secret=fax").click()
    link(listed(page, "columns"), "clear_copy.fax").click()
    link(listed(page, "columns"), "secret=fax, from opaque_source.fax").click()
    expect(page.locator("h1")).to_have_text("secret=fax")
