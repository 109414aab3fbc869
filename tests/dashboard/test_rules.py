"""Rules on the Tune page."""

import json

from playwright.sync_api import expect

from tests.browser import url
from tests.pages import downloaded, enter, go, needs_chromium, stat
from tests.splits.test_rules import grow, pin_file

pytestmark = needs_chromium


def test_rules_chosen_on_tune_reach_the_saved_split(page, address, tmp_path):
    options = grow(tmp_path / "set", 80)
    page.goto(url(address, "Tune", dataset=tmp_path / "set", map="PCA", **options))
    page.get_by_role("button", name="Rules").click()
    for count, (label, value) in enumerate((("Hold these out", "origin=Leeds"), ("Balance these", "origin")), 1):
        page.get_by_role("combobox", name=label).click()
        page.get_by_role("option", name=value, exact=True).click()
        expect(page.get_by_role("button", name=f"{count} rule")).to_be_visible()
    expect(page.get_by_text("in 5 folds, and 20 to test")).to_be_visible()
    expect(page.locator(".xtick").get_by_text("York")).to_be_attached()
    enter(page, "Pin images: a CSV of image and fold", pin_file(tmp_path, {"p004x.png": "fold1"}))
    expect(page.get_by_text("Images of the test set are pinned to other folds: ./p004x.png")).to_be_visible()
    pin_file(tmp_path, {"p005x.png": "fold4"})
    go(page, "Export")
    expect(page.get_by_text("is not in use. This page is about")).to_be_visible()
    page.get_by_role("button", name="Use the draft").click()
    expect(stat(page, "Images per fold")).to_contain_text("/ 20")
    saved = json.loads(downloaded(page, "split.json"))
    assert (saved["settings"]["test_where"], saved["settings"]["balance"]) == (["origin=Leeds"], ["origin"])
    assert saved["pins"] == {"./p005x.png": "fold4"} and saved["folds"]["test"] == 20
