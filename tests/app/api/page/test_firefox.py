"""The main tasks, in Firefox. Playwright can't drive Debian's, so Mozilla's own client does."""

import socket

import pytest
from marionette_driver import By, Wait
from marionette_driver.keys import Keys
from marionette_driver.marionette import Marionette

from tests.app.api.page.driving import copied, losing
from tests.app.api.serving import TOKEN
from tests.events import done
from tests.support import program

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore")]


class Firefox(Marionette):
    def shown(self, selector, text=""):
        """Waits for an element with this text in it, in a view that is not being replaced."""
        script = """const [selector, text] = arguments;
            if (document.querySelector("main[aria-busy=true]")) return null;
            return [...document.querySelectorAll(selector)].find((one) => one.textContent.includes(text));"""
        return Wait(self, 60).until(
            lambda _: self.execute_script(script, [selector, text]), message=f"{selector} {text}"
        )

    def press(self, keys):
        self.actions.sequence("key", "keyboard").send_keys(keys).perform()

    def focus(self, selector):
        self.execute_script("arguments[0].focus()", [self.shown(selector)])


@pytest.fixture(scope="module")
def firefox(filled, url, tmp_path_factory):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    folder = str(tmp_path_factory.mktemp("firefox"))
    browser = Firefox(bin=program("firefox-esr"), headless=True, port=port, workspace=folder, gecko_log=folder)
    try:
        browser.start_session()
        browser.navigate(url)
        browser.shown("input[type=password]").send_keys(TOKEN, Keys.ENTER)
        browser.shown("h1", "Incidents")
        yield browser
    finally:
        browser.cleanup()


@pytest.mark.parametrize("width", [1440, 500], ids=["desk", "narrow"])
def test_finding_a_column_filtering_and_acting_while_events_arrive(firefox, url, api, feed, width):
    name = f"gecko_{width}"
    feed(copied(f"read_{name}", 1, name, f"{name}_copy"), *losing(name))
    firefox.set_window_rect(width=width, height=900)
    firefox.navigate(f"{url}/#/")
    firefox.focus("[name=since]")
    firefox.press("060120")
    firefox.execute_script("arguments[0].dataset.old = 'true'", [firefox.shown("h1")])
    api.post("/api/v1/lineage", json=done(f"news_{name}", 50)).raise_for_status()
    firefox.shown("h1:not([data-old])")
    firefox.press("26")
    Wait(firefox, 60).until(lambda _: firefox.get_url().endswith("since=2026-06-01"))

    firefox.navigate(f"{url}/#/?dataset={name}")
    firefox.shown("[data-list=incidents] .entry:only-child", name).click()
    firefox.focus("[name=note]")
    firefox.press(f"on it{Keys.ENTER}")
    firefox.shown("[data-list=actions]", "on it")

    firefox.focus("main")
    firefox.press("/new_source id")
    firefox.shown("[role=option]", "new_source")
    firefox.press(Keys.ENTER)
    firefox.shown("a", "What if I drop this?").click()
    firefox.shown("[data-list=jobs]", "fails")
    assert firefox.find_element(By.CSS_SELECTOR, ".card.root .lit").text == "id"
    assert firefox.execute_script(
        "const main = document.querySelector('main'); return main.scrollWidth <= main.clientWidth"
    )
