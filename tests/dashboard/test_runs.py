"""The Train page in a real Chromium."""

import json
import re
import shutil

import psutil
from playwright.sync_api import expect

from sasp_core.training.comparison import Comparison
from sasp_core.training.names import runs_folder
from tests.browser import url
from tests.builders import shapes
from tests.pages import SLOW, enter, go, needs_chromium, stat

pytestmark = needs_chromium


def press(page, name):
    page.get_by_role("button", name=re.compile(rf"\b{name}( expand_\w+)?$")).first.click()


def test_a_run_goes_from_a_failed_download_through_a_reload_to_its_results(offline, page, address, demo, tmp_path):
    root = shutil.copytree(demo, tmp_path / "survey")
    small = {"quick_model": "yolov8n.pt", "quick_epochs": 5, "quick_imgsz": 96}
    page.goto(url(address, "Train", dataset=root, use="own", preset="Quick", map="PCA", **small))
    expect(page.get_by_role("button", name="Train despite the leaks")).to_be_visible(timeout=SLOW)
    page.get_by_role("button", name="Use SASP's folds").click()
    page.get_by_role("button", name="Start training").click()
    page.get_by_role("button", name="Train from scratch instead").click()
    expect(stat(page, "Model")).to_have_text("yolov8n.yaml")
    expect(page.get_by_text(re.compile(r"(Queued|Training): \d of 5 epochs"))).to_be_visible()
    page.reload()
    expect(page.get_by_text("How hard is each group?")).to_be_visible(timeout=SLOW)
    expect(page.get_by_text(re.compile(r"After epoch \d: "))).to_be_visible()
    page.get_by_role("button", name="Next: where does it fail?").click()
    expect(page.get_by_text("No detection is confident enough to chart")).to_be_visible()
    expect(page.get_by_text("No scored image has a proven link")).to_be_visible()
    label = next(path for path in sorted(root.rglob("labels/train/*.txt")) if path.read_text().count("\n") > 1)
    label.write_text(label.read_text().partition("\n")[2])
    go(page, "Train")
    expect(stat(page, "Split")).to_contain_text("SASP's folds")
    expect(page.locator(".st-key-runs")).to_contain_text(
        re.compile(r"CDRO, yolov8n, fold1\s*Finished.*% mAP50", re.DOTALL)
    )
    assert not re.search(r"ERM|\bdrawn?\b|[Rr]eweight", page.locator(".stTabs").inner_text())
    expect(page.get_by_label("Epochs")).to_have_value("5")
    go(page, "Results")
    expect(page.get_by_text("The dataset has changed since this run")).to_be_visible()
    expect(page.get_by_role("button", name="report.html")).to_be_visible()


def test_a_run_is_named_stopped_renamed_and_deleted(page, address, tmp_path):
    root, name = tmp_path / "set", "**a** <b>b</b> ![c](d)"
    page.goto(url(address, "Train", dataset=root, map="PCA", quick_imgsz=64, quick_epochs=5000, **shapes(root, 60)))
    expect(page.get_by_label("Name", exact=True)).to_have_attribute("placeholder", "CDRO, yolov8n, fold1", timeout=SLOW)
    enter(page, "Name", name)
    press(page, "Start training")
    expect(page.get_by_text(f"“{name}” is training.")).to_be_visible()
    (folder,), listed = runs_folder().iterdir(), page.locator(".st-key-runs")
    process = psutil.Process(json.loads((folder / "status.json").read_text())["process"][0])
    try:
        process.suspend()
        expect(listed).to_contain_text("CDRO, yolov8n.yaml, 5,000 epochs, 64 px, fold1")
        press(page, "Delete")
        expect(page.get_by_text("is still training. Stop it first.")).to_be_visible()
        page.keyboard.press("Escape")
        press(page, "Stop")
        expect(page.get_by_text(re.compile(r"Stopping: \d+ of"))).to_be_visible()
    finally:
        (folder / "stop").touch()
        process.resume()
    expect(listed).to_contain_text("Stopped")

    press(page, "Rename")
    enter(page, "New name", " ")
    expect(page.get_by_role("alert")).to_contain_text("A name needs")
    enter(page, "New name", "<i>Ana's</i> run")
    expect(page.get_by_text("“<i>Ana's</i> run” is stopped.")).to_be_visible()
    page.reload()
    expect(listed).to_contain_text("<i>Ana's</i> run")

    (folder / "notes.txt").write_text("mine")
    (folder / "result.json").write_text("{")  # a damaged run is listed, and can be deleted
    page.reload()
    expect(listed).to_contain_text("result.json is damaged")
    press(page, "Delete")
    expect(page.get_by_text("This cannot be undone")).to_be_visible()
    assert (folder / "run.json").exists()
    press(page, "Delete for good")
    expect(page.get_by_text("No run yet")).to_be_visible()
    expect(page.get_by_text(re.compile(r"is deleted.*notes\.txt"))).to_be_visible()
    assert [path.name for path in folder.iterdir()] == ["notes.txt"]


def test_a_comparison_without_weights_goes_on_from_scratch(offline, page, address, tmp_path):
    root, small = tmp_path / "set", {"quick_model": "yolov8n.pt", "quick_epochs": 2, "quick_imgsz": 64, "seeds": 1}
    page.goto(url(address, "Train", dataset=root, map="PCA", preset="Quick", **small, **shapes(root, 60)))
    page.get_by_role("tab", name="Compare").click()
    press(page, "Start the comparison")
    expect(page.get_by_role("alert")).to_contain_text("could not be downloaded", timeout=SLOW)
    press(page, "Train from scratch instead")
    expect(page.get_by_text(re.compile("“Comparison, yolov8n, 1 seed”: .*Validation is off"))).to_be_visible(
        timeout=SLOW
    )
    comparison = Comparison(next(runs_folder().iterdir()))
    assert (
        {run.options.model for run in comparison.runs}
        == {comparison.spec.request["options"]["model"]}
        == {"yolov8n.yaml"}
    )
    expect(page.get_by_role("button", name="Next: where does it fail?")).to_be_visible()
    press(page, "Delete")
    press(page, "Delete for good")
    expect(page.get_by_text("No comparison yet")).to_be_visible()
    assert not list(runs_folder().iterdir())
