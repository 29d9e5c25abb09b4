import pytest
from playwright.sync_api import expect

from tests.app.api.page.driving import DESK, PHONE, open_alert
from tests.support import ROOT

pytestmark = pytest.mark.slow

AXE = ROOT / "node_modules/axe-core/axe.min.js"  # `make test-slow` installs it
VIOLATIONS = """async () => (await axe.run({resultTypes: ["violations"]})).violations
  .flatMap(({id, nodes}) => nodes.map(({html, failureSummary}) => `${id}: ${html} ${failureSummary}`))"""
VIEWS = {
    "?kind=schema_drift&until=2026-06-02": ".figures",
    "alerts?dataset=wide": "[name=severity]",
    "dataset?name=clear_copy&column=fax&drop=1": ".what-if",
    "dataset?name=counted&tab=updates&at=2026-06-20T09:00Z": ".plot",
    "job?name=moved": ".sql",
    "mutes": "[data-list=mutes]",
    "dataset?name=deep_out&tab=runs": "summary",
    "dataset?name=twin": ".notice",
}


@pytest.mark.parametrize(("screen", "theme"), [(DESK, "light"), (PHONE, "dark")], ids=["desk-light", "phone-dark"])
def test_axe_finds_nothing_and_nothing_is_wider_than_the_screen(new_page, api, screen, theme):
    page = new_page(screen | {"color_scheme": theme})

    def problems(ready):
        expect(page.locator(f"main[aria-busy=false] {ready}").first).to_be_visible()
        assert page.locator("main").evaluate("main => main.scrollWidth") <= screen["viewport"]["width"], page.url
        return page.evaluate(VIOLATIONS)

    open_alert(page, api, "wide", "incidents")
    page.evaluate(AXE.read_text())
    found = problems(".actions")
    for view, ready in VIEWS.items():
        page.goto(f"/#/{view}")
        found += problems(ready)
    page.get_by_label("Search").fill("twin")
    expect(page.get_by_role("option").first).to_be_visible()
    found += problems("h1")
    page.get_by_role("button", name="Sign out").click()
    assert found + problems("form") == []
