"""Who gets into the dashboard, and by which ways."""

import os
import re
import sys
import time

from playwright.sync_api import expect

from tests.browser import dashboard, url
from tests.builders import ROOT, write
from tests.pages import needs_chromium

pytestmark = needs_chromium


def test_only_the_owner_gets_in(browser, page, tmp_path):
    root, log = write(tmp_path / "private", {"a.jpg": 0}), tmp_path / "log"
    command = (sys.executable, "-m", "streamlit", "run", "app.py", "--server.headless=true", "--server.port")
    with (
        log.open("w") as output,
        dashboard(command, cwd=ROOT, stdout=output, env=os.environ) as at,
    ):
        for name, token in (("", ""), ("Export", "guess")):
            page.goto(url(at, name, dataset=root, token=token))
            expect(page.get_by_text("This dashboard is private")).to_be_visible()
            assert "private" not in page.locator("body").inner_text().replace("is private", "")
        page.goto(re.search(r"http://\S+token=\S+", log.read_text())[0])
        expect(page.get_by_role("button", name="Try the demo")).to_be_visible()
        assert "token" not in page.url
        owner, stranger = page.context.new_page(), browser.new_page()
        for one, words in ((owner, "No dataset is open yet"), (stranger, "This dashboard is private")):
            one.goto(f"{at}/Tune")
            expect(one.get_by_text(words)).to_be_visible()
        stranger.close()


def test_the_launcher_opens_a_browser_straight_in_without_showing_the_secret(page, tmp_path):
    opener = write(tmp_path, {"browser": f'#!/bin/sh\necho "$1" > {tmp_path}/opened\n'}) / "browser"
    opener.chmod(0o755)
    with dashboard((sys.executable, "-m", "sasp_core", "app", "--port"), env=os.environ | {"BROWSER": str(opener)}):
        while not (tmp_path / "opened").exists() or not (opened := (tmp_path / "opened").read_text().strip()):
            time.sleep(0.1)
        page.goto(opened)
        expect(page.get_by_role("button", name="Try the demo")).to_be_visible()
    assert "token" not in opened
