"""Every mistake leaves a next step, and the field in which to correct it."""

from playwright.sync_api import expect

import sasp_core
from tests.browser import url
from tests.builders import write
from tests.dashboard.test_current_split import leaky  # noqa: F401
from tests.pages import enter, header, needs_chromium

pytestmark = needs_chromium


def test_a_path_that_holds_no_dataset(page, address, tmp_path):
    (tmp_path / "empty").mkdir()
    page.goto(url(address))
    mistakes = {tmp_path / "nowhere": "Nothing has that name", tmp_path / "empty": "There are no images"}
    for typed, words in mistakes.items():
        enter(page, "Dataset folder", typed)
        expect(page.get_by_role("alert")).to_contain_text(words)
        expect(page.get_by_text("Correct the path above")).to_be_visible()
        expect(page.get_by_text("Name the format")).to_have_count(0)
    enter(page, "Dataset folder", "https://example.org/images.zip")
    expect(page.get_by_role("alert")).to_contain_text("download it first")


def test_a_mistyped_earlier_split_and_a_damaged_checkpoint(page, address, leaky, tmp_path):  # noqa: F811
    sasp_core.split(leaky["dataset"], tmp_path / "earlier", folds=2, embeddings=leaky["embeddings"])
    page.goto(url(address, "Export", **leaky))
    page.get_by_text("Or add this dataset's new images").click()
    enter(page, "The earlier split's folder", tmp_path / "erlier")
    expect(page.get_by_role("alert")).to_contain_text("erlier")
    enter(page, "Correct the saved split's path", tmp_path / "earlier")
    expect(header(page).first).to_have_text("Current: earlier, extended")
    expect(page.get_by_text("The split, as a list")).to_be_visible()

    root = write(
        tmp_path / "pets",
        {f"{part}/{name}/{at}{name}.jpg": at for at, part in enumerate(["train", "val"]) for name in "ab"},
    )
    page.goto(url(address, "Results", dataset=root, whose="Your own model", overlap=False))
    enter(page, "Checkpoint or saved predictions", write(tmp_path, {"best.pt": b"junk"}) / "best.pt")
    expect(page.get_by_role("alert")).to_contain_text("best.pt")
    expect(page.get_by_label("Checkpoint or saved predictions")).to_be_editable()
    expect(page.get_by_text("Change the dataset")).to_have_count(0)


def test_a_mistyped_split_does_not_cost_the_current_one(page, address, leaky, tmp_path):  # noqa: F811
    page.goto(url(address, "Export", use="tuned", folds=3, resplit=True, **leaky))
    expect(page.get_by_text("The split, as a list")).to_be_visible()
    before = header(page).all_inner_texts()
    page.get_by_text("Or add this dataset's new images").click()
    enter(page, "The earlier split's folder", tmp_path / "nowhere")
    enter(page, "Correct the saved split's path", tmp_path / "elsewhere")
    expect(page.get_by_role("alert").filter(has_text="elsewhere")).to_be_visible()
    page.get_by_role("button", name="Forget that split").click()
    assert before[0] == "Current: SASP's folds" and "3 folds" in before
    expect(header(page)).to_have_text(before)
