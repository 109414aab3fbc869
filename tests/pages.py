"""What the tests of the dashboard share."""

import inspect
import time
from functools import wraps
from pathlib import Path
from urllib.parse import urlparse

import pytest
from playwright.sync_api import Error, Locator, LocatorAssertions, expect

from tests.browser import CHROMIUM, chromium, dashboard

needs_chromium = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not on PATH, and SASP_CHROMIUM does not name it")
SLOW = 240_000  # for whatever embeds or trains
expect.set_options(timeout=60_000)


def _outlasting_a_redraw(method):
    """While Streamlit redraws, an element stands beside its stale twin. Playwright would fail at once on the two."""

    @wraps(method)
    def patient(*arguments, **options):
        for _ in range(50):
            try:
                return method(*arguments, **options)
            except (AssertionError, Error) as error:
                if "strict mode violation" not in str(error):
                    raise
            time.sleep(0.1)
        return method(*arguments, **options)

    return patient


for _owner in (Locator, LocatorAssertions):
    for _name, _method in inspect.getmembers(_owner, inspect.isfunction):
        if not _name.startswith("_"):
            setattr(_owner, _name, _outlasting_a_redraw(_method))


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def address(own_home, tmp_path):
    """A fresh server for each test, so that every first visit is a deep link."""
    with dashboard(cwd=tmp_path) as address:
        yield address


@pytest.fixture
def page(browser):
    context, strays = browser.new_context(viewport={"width": 1440, "height": 900}), []
    context.set_default_timeout(SLOW)
    context.on(
        "request", lambda request: urlparse(request.url).hostname in ("127.0.0.1", None) or strays.append(request.url)
    )
    yield (page := context.new_page())
    assert not page.get_by_test_id("stException").count() and not strays
    context.close()


def stat(page, label):
    """While a page is redrawn, the stale one can stand below it."""
    return page.locator(".sasp-stats div").filter(has=page.get_by_text(label, exact=True)).locator("b").first


def downloaded(page, name):
    with page.expect_download() as download:
        page.get_by_role("button", name=name).first.click()
    return Path(download.value.path()).read_bytes()


def go(page, name):
    page.locator(".st-key-steps").get_by_role("link", name=name).click()


def enter(page, label, text):
    page.get_by_label(label, exact=True).fill(str(text))
    page.keyboard.press("Enter")


def choose(page, label, option):
    page.get_by_role("combobox", name=label).click()
    page.get_by_role("option", name=option).click()


def adopt(page):
    """From Tune to Export, with the draft."""
    page.get_by_role("button", name="Use these folds").click()
    page.get_by_role("link", name="Next: export").click()


def header(page):
    """The current split, and all else that is in force."""
    return page.locator(":is(.st-key-current, .st-key-in-force) button [data-testid=stMarkdownContainer]:visible")


def point_on_map(page, point):
    """Where it lies in the window, once the map is in view."""
    canvas = page.locator(".map canvas").first
    expect(page.get_by_test_id("stApp")).to_have_attribute("data-test-script-state", "notRunning")
    canvas.scroll_into_view_if_needed()
    page.wait_for_timeout(400)  # while the page scrolls, the wheel does not zoom
    box = canvas.bounding_box()
    x, y = canvas.evaluate("(one, at) => [...one.getRootNode().map.panels[0].places.slice(2 * at, 2 * at + 2)]", point)
    return box["x"] + x, box["y"] + y
