"""A table of predictions on the Results page."""

from playwright.sync_api import expect

from tests.browser import url
from tests.pages import downloaded, enter, needs_chromium
from tests.scores.test_scores import IS_YORK, predicted, project  # noqa: F401

pytestmark = needs_chromium


def test_a_slice_opens_all_its_failures(page, address, project, tmp_path):  # noqa: F811
    table, is_wrong = predicted(0.1 + 0.5 * IS_YORK)
    table.to_csv(tmp_path / "said.csv", index=False)
    asked = {"whose": "Your own model", "scored_fold": "All held out", "use": "tuned", **project[2]}
    page.goto(url(address, "Results", dataset=project[0].dataset.root, **asked))
    enter(page, "Checkpoint or saved predictions", tmp_path / "said.csv")
    expect(page.get_by_text(f"Accuracy is {1 - is_wrong.mean():.1%} (")).to_be_visible()
    expect(page.get_by_text(f"Its {is_wrong[IS_YORK].sum()} failures").first).to_be_visible()
    expect(page.locator(".sasp-gallery figcaption").first).to_contain_text(", called ")
    assert downloaded(page, "These failures").count(b".png") == is_wrong[IS_YORK].sum()
    assert downloaded(page, "This one as a group").count(b"origin = York") == IS_YORK.sum()
