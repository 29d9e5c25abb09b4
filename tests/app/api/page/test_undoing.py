"""Mutes, notes and resolutions can be seen and undone."""

from datetime import datetime, timedelta, timezone

import pytest
from playwright.sync_api import expect

from tests.app.api.page.driving import button, card, copied, link, listed, losing, open_alert

pytestmark = pytest.mark.slow


def test_each_mute_shows_where_it_applies_and_ends_alone(pages, api, feed):
    feed(copied("read_hushed_up", 1, "hushed_up", "hushed_copy"), *losing("hushed_up"))
    desk, phone = pages
    open_alert(desk, api, "hushed_up", "incidents")
    phone.goto("/#/dataset?name=hushed_up")
    for mute in {"name": "hushed_up", "column": "id", "kind": "schema_drift"}, {"name": "hushed_*", "kind": "volume"}:
        api.post("/wakeline/v1/mute", json=mute | {"reason": "someone else's"}).raise_for_status()
    expect(listed(phone, "mutes").locator(".item")).to_contain_text(["on id, by", "hushed_*"])
    expect(card(phone, "hushed_copy")).to_contain_text("muted")

    button(desk, "Mute for a day").click()
    button(listed(desk, "mutes").locator(".item", has_text="until"), "Unmute").click()
    expect(button(desk, "Mute for a day")).to_be_visible()
    soon = (datetime.now(timezone.utc) + timedelta(seconds=8)).isoformat()
    link(phone, "Mutes").tap()
    api.post("/wakeline/v1/mute", json={"name": "read_hushed_up", "until": soon}).raise_for_status()
    rows = listed(phone, "mutes").locator(".item")
    expect(rows).to_contain_text(["someone else's", "hushed_*", "read_hushed_up"])
    for left in 2, 1:  # first the job's ends by itself
        expect(rows).to_have_count(left)
        button(rows.first, "Unmute").tap()
    expect(phone.get_by_text("Nothing is muted")).to_be_visible()


def test_a_note_needs_no_change_of_status_and_resolve_can_be_undone(pages, api, feed):
    feed(copied("read_undone", 1, "undone", "undone_copy"), *losing("undone"))
    desk, phone = pages
    open_alert(desk, api, "undone", "incidents")
    phone.goto("/#/?dataset=undone")
    phone.get_by_label("Status").select_option(label="not resolved")
    for note in "asked the vendor", "no answer yet":
        desk.get_by_label("Note").press_sequentially(note)
        desk.keyboard.press("Enter")
        expect(listed(desk, "actions")).to_contain_text(note)
    expect(listed(desk, "actions").locator(".item")).to_have_count(2)
    expect(desk.get_by_label("Note")).to_have_value("")
    expect(desk.locator(".kind")).to_contain_text("open")

    button(desk, "Acknowledge").click()
    expect(listed(phone, "incidents")).to_contain_text("acknowledged")
    unresolved = [i for i in api.get("/wakeline/v1/incidents").json() if i["status"] != "resolved" and not i["muted"]]
    expect(phone.locator("#open")).to_have_text(str(len(unresolved)))
    button(desk, "Resolve").click()
    expect(phone.get_by_text("No incident fits")).to_be_visible()
    button(desk, "Reopen").click()
    expect(listed(phone, "incidents").locator(".entry")).to_have_count(1)
