"""The dashboard in a real Chromium."""

import re
import shlex
import shutil
from pathlib import Path
from urllib.parse import urlparse

import pytest
from playwright.sync_api import expect

from sasp_core.links.verdicts import read_verdicts
from tests.browser import CHROMIUM, chromium, dashboard, url
from tests.builders import own_vectors, photo, sasp, write

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not on PATH, and SASP_CHROMIUM does not name it")
SLOW = 240_000  # for whatever embeds or trains
expect.set_options(timeout=60_000)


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
    return page.locator(".sasp-stats div").filter(has=page.get_by_text(label, exact=True)).locator("b")


def test_from_the_demo_through_a_drag_to_the_command_lines_manifest(page, address, tmp_path):
    page.goto(url(address))
    page.get_by_role("button", name="Try the demo").click()
    expect(page.get_by_text("This is synthetic data")).to_be_visible()
    page.reload()
    page.get_by_role("link", name="Next: does its split leak?").click()
    expect(page.get_by_text("held-out images leak into training")).to_be_visible()
    page.get_by_role("link", name="Next: make leak-free folds").click()
    page.get_by_role("radio", name="PCA").click()
    expect(page.get_by_text("Click or lasso")).to_be_visible()
    for part in (
        slider := page.get_by_role("slider"),
        page.locator(".panels"),
        page.locator(".st-key-balance"),
        page.locator(".st-key-leakage"),
    ):
        expect(part).to_be_in_viewport(ratio=1)

    box, before = slider.bounding_box(), stat(page, "Clusters").inner_text()
    page.mouse.move(box["x"] + 0.7 * box["width"], box["y"] + 10)
    page.mouse.down()
    page.mouse.move(box["x"] + 3, box["y"] + 10, steps=8)
    expect(page.get_by_text("This τ cannot give these folds")).to_be_visible()
    page.mouse.move(box["x"] + 0.9 * box["width"], box["y"] + 10, steps=8)
    expect(stat(page, "Clusters")).to_have_text("42")
    assert before != "42" and "tau=" not in page.url
    page.mouse.up()
    expect(page).to_have_url(re.compile("tau="))
    tau = round(float(slider.input_value()) - 0.002, 3)
    slider.press("ArrowLeft")
    expect(page).to_have_url(re.compile(rf"tau={tau}\b"))

    page.reload()
    expect(slider).to_have_value(str(tau))
    area = page.locator(".panels canvas").first.bounding_box()
    page.mouse.move(area["x"] + 5, area["y"] + 5)
    page.mouse.down()
    for x, y in ((1, 0), (1, 1), (0, 1)):
        page.mouse.move(area["x"] + x * area["width"], area["y"] + y * area["height"])
    page.mouse.up()
    expect(page.get_by_role("dialog")).to_contain_text("for 240 in all")
    page.keyboard.press("Escape")

    page.get_by_role("link", name="Next: export").click()
    command = page.get_by_test_id("stCode").inner_text().splitlines()[0]
    assert f"--tau {tau}" in command and sasp(*shlex.split(command)[1:]).returncode == 0
    for name in ("folds.csv", "split.json"):
        with page.expect_download() as download:
            page.get_by_role("button", name=name).click()
        assert (
            Path(download.value.path()).read_bytes() == (tmp_path / "synthetic-aerial-survey-split" / name).read_bytes()
        )
    page.get_by_role("button", name="Write").click()
    expect(page.get_by_text("Wrote 5 ready-to-train datasets")).to_be_visible()


def test_a_run_survives_a_reload_and_reaches_the_confidence_chart(page, address, demo):
    page.goto(url(address, "Train", dataset=demo, preset="Quick", quick_epochs=5, quick_imgsz=96))
    page.get_by_role("button", name="Start training").click()
    expect(page.get_by_text(re.compile(r"(Queued|Training): \d of 5 epochs"))).to_be_visible()
    page.reload()
    expect(page.get_by_text("How hard is each group?")).to_be_visible(timeout=SLOW)
    page.get_by_role("link", name="Next: what does it know?").click()
    expect(page.locator(".st-key-confidence-0 .scatterlayer .trace")).to_have_count(1)
    expect(page.get_by_text("No scored image leaks into training")).to_be_visible()


def test_names_stay_text_verdicts_are_kept_and_changes_are_noticed(page, address, tmp_path):
    names, ground = ["![a](b)", "<b>x", "=1+1", "é汉"], photo(9, (400, 240))
    files = {f"train/{name}.jpg": at for at, name in enumerate(names)} | {"classes.txt": "<i>cat</i>"}
    files |= {"train/<u>.jpg": ground.crop((0, 0, 300, 240)), "val/**y**.jpg": ground.crop((100, 0, 400, 240))}
    root = write(
        tmp_path / "set",
        files | {name.replace(".jpg", ".txt"): "0 0.5 0.5 0.2 0.2" for name in files if ".jpg" in name},
    )
    settings = {"dataset": root, **own_vectors(root)}
    other = page.context.new_page()
    other.goto(url(address, dataset=write(tmp_path / "other", {"a.jpg": 1}), **own_vectors(tmp_path / "other")))
    page.goto(url(address, **settings))
    for name in (*names, "<i>cat</i>"):
        expect(page.locator("figcaption, .sasp-legend").filter(has_text=name)).to_be_visible()
    expect(stat(other, "Images")).to_have_text("1")

    page.get_by_role("link", name="Next: does its split leak?").click()
    expect(page.get_by_text("val: **y**.jpg")).to_be_visible()
    expect(page.locator(".xtick").filter(has_text="<i>cat</i>")).to_be_visible()
    page.get_by_role("radio", name="Different").click()
    expect(page.get_by_text("None of the 1 held-out images")).to_be_visible()
    assert list(read_verdicts().values()) == ["different"]
    shutil.copy(root / "train/=1+1.jpg", root / "val/**y**.jpg")
    page.get_by_role("tab", name="Lookalikes").click()
    expect(page.get_by_text("identical files (1)")).to_be_visible()


def test_dead_ends_say_what_to_do(page, address, tmp_path):
    page.goto(url(address, "Tune"))
    page.get_by_role("link", name="Choose a dataset").click()
    page.get_by_label("Dataset folder").fill(str(tmp_path / "nowhere"))
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("is not a folder")
    root = write(tmp_path / "set", {f"clip_{at:02d}.jpg": at for at in range(30)})
    page.goto(url(address, "Tune", dataset=root, group_pattern="(clip)", map="PCA", **own_vectors(root)))
    page.get_by_role("button", name="Cut into blocks by frame number").click()
    expect(page.get_by_text("8 images at the seams are dropped")).to_be_visible()


def test_one_control_sets_how_strict_the_folds_are(page, address, demo):
    page.goto(url(address, "Tune", dataset=demo, map="PCA", colour="scene"))
    expect(page.get_by_text(re.compile(r"in \d+ scenes"))).to_be_visible(timeout=SLOW)
    page.get_by_role("radio", name="Whole domains").click()
    expect(page.get_by_text(re.compile(r"in \d+ domains"))).to_be_visible()
    page.get_by_role("radio", name="Links", exact=True).click()
    expect(page.get_by_text("of 240 images")).to_be_visible()
    page.get_by_role("link", name="Next: export").click()
    expect(page.get_by_test_id("stCode")).to_contain_text("--links-only")
    expect(page.get_by_test_id("stCode")).not_to_contain_text("--whole-domains")
