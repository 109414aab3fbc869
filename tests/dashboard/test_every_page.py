"""The whole job in a real Chromium, with every page drawn to its end."""

import pytest
from playwright.sync_api import expect

from tests.browser import url
from tests.pages import SLOW, adopt, enter, go, needs_chromium

pytestmark = needs_chromium


def ends_with(page, words):
    """Waits for the last thing on a page. A traceback, or a job that failed, ends the wait early."""
    fault = page.get_by_test_id("stException").or_(page.get_by_text("This is a fault in SASP"))
    last = page.get_by_text(words).last
    expect(last.or_(fault).first).to_be_visible(timeout=SLOW)
    expect(page.get_by_test_id("stApp")).to_have_attribute("data-test-script-state", "notRunning")
    assert fault.all_inner_texts() == []
    last.scroll_into_view_if_needed()


def open_tab(page, title, words):
    page.get_by_role("tab", name=title).click()
    ends_with(page, words)


@pytest.mark.parametrize("name", ["demo", "bccd"])
def test_every_page_is_drawn_to_its_end(request, page, address, name):
    page.goto(url(address))
    if name == "demo":
        page.get_by_role("button", name="Try the demo").click()
    else:
        enter(page, "Dataset folder", request.getfixturevalue("data") / "bccd")
    ends_with(page, "Use another model, or your own embeddings")
    page.goto(f"{page.url}&map=PCA&preset=Quick&quick_epochs=2&quick_imgsz=64")
    ends_with(page, "Next: does its split leak?")

    go(page, "Audit")
    ends_with(page, "19 of 159 held-out images leak" if name == "bccd" else "held-out images leak")
    ends_with(page, "How strict should the split be?")
    ends_with(page, "No patient, site or video ids are known")
    ends_with(page, "A model is never scored on what its held-out folds lack")
    open_tab(page, "Labels that disagree", "opies")
    open_tab(page, "Another dataset", "Is this dataset in that training set?")

    go(page, "Tune")
    ends_with(page, "Just below τ")
    ends_with(page, "The folds on this page: no leak found.")
    ends_with(page, "How strict should the split be?")
    open_tab(page, "Inside a cluster", "The chain that holds it together")
    open_tab(page, "Domains against your columns", "Purity" if name == "demo" else "Add groups on the Dataset page")

    adopt(page)
    ends_with(page, "Or add this dataset's new images")
    page.get_by_role("button", name="Write").click()
    ends_with(page, "ready-to-train datasets")

    go(page, "Train")
    ends_with(page, "No run yet")
    ends_with(page, "Press the button above to train")
    page.get_by_role("button", name="Start training").click()
    ends_with(page, "Next: where does it fail?")
    ends_with(page, "And how often was it?")
    open_tab(page, "Compare random, SASP and CDRO", "Start the comparison")

    go(page, "Results")
    ends_with(page, "No scored image has a proven link")
    ends_with(page, "How did the score grow in training?" if name == "demo" else "Does validation track the test set?")
    ends_with(page, "Train another model")
    open_tab(page, "Your own model", "Checkpoint or saved predictions")
