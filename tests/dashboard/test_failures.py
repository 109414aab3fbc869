"""A table of predictions on the Results page."""

import re

from playwright.sync_api import expect

from tests.browser import url
from tests.builders import write
from tests.pages import downloaded, enter, needs_chromium, point_on_map
from tests.scores.test_scores import IS_YORK, predicted, project  # noqa: F401

pytestmark = needs_chromium


def test_a_slice_opens_all_its_failures(page, address, project, tmp_path):  # noqa: F811
    table, is_wrong = predicted(0.1 + 0.5 * IS_YORK)
    table.assign(confidence=0.9 - 0.3 * is_wrong).to_csv(tmp_path / "said.csv", index=False)
    asked = {"whose": "Your own model", "scored_fold": "All held out", "map": "PCA", **project[2]}
    page.goto(url(address, "Results", dataset=project[0].dataset.root, **asked))
    enter(page, "Checkpoint or saved predictions", tmp_path / "said.csv")
    expect(page.get_by_text(f"Accuracy is {1 - is_wrong.mean():.1%} (")).to_be_visible()
    expect(page.get_by_text(f"Its {is_wrong[IS_YORK].sum()} failures").first).to_be_visible()
    expect(page.locator(".sasp-gallery figcaption").first).to_contain_text(", called ")
    assert downloaded(page, "These failures").count(b".png") == is_wrong[IS_YORK].sum()
    expect(page.locator(".st-key-own-0 .scatterlayer .trace")).to_have_count(1)
    expect(page.get_by_text("etection")).to_have_count(0)
    page.mouse.click(*point_on_map(page, int(IS_YORK.argmax())))
    expect(dialog := page.get_by_role("dialog")).to_contain_text(
        f"origin = YorkAccuracy is {1 - is_wrong[IS_YORK].mean():.1%}"
    )
    (picture := dialog.locator("img").first).click()
    assert picture.bounding_box()["height"] > 700
    page.keyboard.press("Escape")
    page.get_by_role("radio", name="Domain").click()
    expect(page.locator("figcaption").filter(has_text="domain 1: ")).to_be_visible()
    assert downloaded(page, "Save as a group for training").count(b"origin = York") == IS_YORK.sum()


def test_uploaded_predictions_outlast_a_reload_and_no_link_loads_a_checkpoint(page, address, project, tmp_path):  # noqa: F811
    table, is_wrong = predicted(0.2)
    table.to_csv(tmp_path / "said.csv", index=False)
    checkpoint = write(tmp_path, {"best.pt": b"junk"}) / "best.pt"
    (disguised := tmp_path / "linked.csv").symlink_to(checkpoint)
    asked = {"dataset": project[0].dataset.root, "whose": "Your own model", "map": "PCA", **project[2]}
    field = page.get_by_label("Checkpoint or saved predictions")
    for path in (checkpoint, disguised):
        page.goto(url(address, "Results", predictions=path, **asked))
        expect(page.get_by_text("Type the path of your model's predictions")).to_be_visible()
        expect(field).to_have_value("")

    page.get_by_role("button", name="Upload").click()
    page.locator("input[type=file]").set_input_files(tmp_path / "said.csv")
    expect(headline := page.get_by_text(f"Accuracy is {1 - is_wrong.mean():.1%} (").first).to_be_visible()
    page.reload()
    expect(headline).to_be_visible()

    enter(page, "Checkpoint or saved predictions", checkpoint)
    expect(page.get_by_text("Which fold was the model not trained on")).to_be_visible()
    expect(page).not_to_have_url(re.compile("predictions="))
