"""The dashboard in a real Chromium."""

import re
import shlex
import shutil

import numpy as np
import pytest
from playwright.sync_api import expect

import sasp_core
from sasp_core.links.verdicts import read_verdicts
from sasp_core.words import short_names
from tests.browser import url
from tests.builders import mask, own_vectors, photo, sasp, write
from tests.pages import SLOW, adopt, choose, downloaded, enter, go, needs_chromium, stat

pytestmark = needs_chromium


def test_from_a_first_run_of_the_demo_through_a_drag_to_the_command_lines_manifest(own_cache, page, address, tmp_path):
    page.goto(url(address))
    page.get_by_role("button", name="Try the demo").click()
    expect(page.get_by_text("This is synthetic data")).to_be_visible()
    page.reload()
    page.get_by_role("link", name="Next: does its split leak?").click()
    expect(page.get_by_text("held-out images leak into training")).to_be_visible()
    expect(proof := page.locator(".sasp-gallery.large img").first).to_be_in_viewport(ratio=1)
    assert proof.bounding_box()["height"] >= 280
    expect(page.get_by_text("points of that are illusion")).to_be_visible()
    page.get_by_role("link", name="Next: make new folds").click()
    expect(
        page.get_by_text(re.compile(r"round some for more\.( Laid out by PCA, while UMAP is computed\.)?\s*$"))
    ).to_be_visible()
    choose(page, "Layout", "Quick (PCA)")
    expect(page.get_by_text("while UMAP is computed")).to_have_count(0)
    page.mouse.wheel(0, -2000)
    for part in (
        slider := page.get_by_role("slider"),
        page.locator(".panels"),
        page.locator(".st-key-balance"),
        page.get_by_text("Leave it at 0."),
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
    expect(page.get_by_role("dialog").get_by_role("button", name="Same").first).to_be_visible()
    page.keyboard.press("Escape")

    adopt(page)
    command = page.get_by_test_id("stCode").inner_text().splitlines()[0]
    assert f"--tau {tau}" in command and sasp(*shlex.split(command)[1:]).returncode == 0
    for name in ("folds.csv", "split.json"):
        assert downloaded(page, name) == (tmp_path / "synthetic-survey-split" / name).read_bytes()
    page.get_by_role("button", name="Write").click()
    expect(page.get_by_text("holds this split as 5 ready-to-train datasets")).to_be_visible()


def test_captions_keep_every_part_that_differs():
    names = [f"flight_{day}_over_the_long_valley_road-{frame}.jpg" for day, frame in ((3, 12), (4, 134))]
    assert short_names(names, 24) == ["…ht_3_over_th…_road-12.jpg", "…ht_4_over_th…road-134.jpg"]


def test_names_stay_text_verdicts_are_kept_and_changes_are_noticed(page, address, tmp_path):
    names, ground = ["![a](b)", "<b>x", "=1+1", "é汉"], photo(9, (400, 240))
    files = {f"train/{name}.jpg": at for at, name in enumerate(names)} | {"classes.txt": "<i>cat</i>"}
    files |= {"train/<u>.jpg": ground.crop((0, 0, 300, 240)), "val/**y**.jpg": ground.crop((100, 0, 400, 240))}
    root = write(
        tmp_path / "set",
        files | {name.replace(".jpg", ".txt"): "0 0.5 0.5 0.2 0.2" for name in files if ".jpg" in name},
    )
    settings = {"dataset": root, "map": "PCA", **own_vectors(root)}
    other = page.context.new_page()
    other.goto(url(address, dataset=write(tmp_path / "other", {"a.jpg": 1}), **own_vectors(tmp_path / "other")))
    page.goto(url(address, **settings))
    for name in (*names, "<i>cat</i>"):
        expect(page.locator("figcaption, .sasp-legend").filter(has_text=name)).to_be_visible()
    expect(stat(other, "Images")).to_have_text("1")

    page.get_by_role("link", name="Next: does its split leak?").click()
    expect(page.get_by_text("val: **y**.jpg")).to_be_visible()
    expect(page.locator(".xtick").filter(has_text="<i>cat</i>")).to_be_visible()
    page.keyboard.press("d")
    expect(page.get_by_text("Leaks into training: 1 → 0")).to_be_visible()
    assert list(read_verdicts().values()) == ["different"]
    page.get_by_role("button", name="Undo").click()
    expect(page.get_by_text("1 of 1 held-out images")).to_be_visible()
    shutil.copy(root / "train/=1+1.jpg", root / "val/**y**.jpg")
    page.get_by_role("radio", name="Lookalikes").click()
    expect(page.get_by_text("identical files (1)")).to_be_visible()


def test_dead_ends_say_what_to_do(page, address, tmp_path):
    page.goto(url(address, "Tune"))
    page.get_by_role("link", name="Choose a dataset").click()
    page.get_by_label("Dataset folder").fill(str(tmp_path / "nowhere"))
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("is not a folder")
    enter(page, "Dataset folder", "~data")
    expect(page.get_by_role("alert")).to_contain_text("Write the path in full")
    page.get_by_role("button", name="Browse").click()
    expect(page.get_by_role("button", name="Open this folder")).to_be_visible()
    root = write(tmp_path / "set", {f"clip_{at:02d}.jpg": at for at in range(30)})
    page.goto(url(address, "Tune", dataset=root, group_pattern="(clip)", map="PCA", **own_vectors(root)))
    page.get_by_role("button", name="Cut into blocks by frame number").click()
    expect(page.get_by_text("8 images at the seams are dropped")).to_be_visible()
    expect(page.get_by_role("alert").last).to_contain_text("leaks.The folds divide 1 group")
    page.get_by_role("button", name="folds: change").click()
    page.get_by_role("radio", name="Train, val, test").click()
    enter(page, "Ratios", "70,2o")
    expect(page.get_by_role("alert").filter(has_text="ratios must be")).to_contain_text("such as 70,20,10")
    expect(page.get_by_role("slider")).to_be_visible()
    assert "cut=frames" in page.url and "2o" not in page.url
    write(root, {"broken.jpg": b"junk"})
    go(page, "Dataset")
    expect(page.locator(".sasp-note").first).to_contain_text("broken.jpg")
    expect(page.get_by_text("images that could be read")).to_be_visible()


def test_one_control_sets_how_strict_the_folds_are(page, address, demo):
    page.goto(url(address, "Tune", dataset=demo, map="PCA", colour="Scene"))
    expect(page.get_by_text(re.compile(r"in \d+ scenes"))).to_be_visible(timeout=SLOW)
    page.get_by_role("radio", name="New sites").click()
    expect(page.get_by_text(re.compile(r"in \d+ domains"))).to_be_visible()
    page.locator(".rung").filter(has_text="More of the same").click()
    expect(page.get_by_text("of 240 images")).to_be_visible()
    adopt(page)
    expect(page.get_by_test_id("stCode")).to_contain_text("--links-only")
    expect(page.get_by_test_id("stCode")).not_to_contain_text("--whole-domains")


def test_a_map_that_arrives_during_a_drag_leaves_it_alone(own_cache, page, address, tmp_path):
    root = write(tmp_path / "set", {f"p{at}x.png": photo(at, (24, 24)) for at in range(200)})
    page.goto(url(address, "Tune", dataset=root, overlap=False, map="PCA", **own_vectors(root)))
    box = (slider := page.get_by_role("slider")).bounding_box()
    choose(page, "Layout", "Spread out (t-SNE)")
    expect(page.get_by_text("PCA, while t-SNE is computed")).to_be_visible()
    page.mouse.move(box["x"] + 0.5 * box["width"], box["y"] + 10)
    page.mouse.down()
    while not list(own_cache.glob("results/map-*.npz")):
        page.wait_for_timeout(200)
    page.wait_for_timeout(2500)
    page.mouse.move(box["x"] + 0.8 * box["width"], box["y"] + 10, steps=4)
    expect(page.locator(".st-key-leakage .sasp-marker")).to_have_text(f"τ {(tau := float(slider.input_value())):.3f}")
    assert tau > 0.95 and "tau=" not in page.url
    page.mouse.up()
    expect(page.get_by_text("while t-SNE is computed")).to_have_count(0)
    assert f"tau={tau}" in page.url


def test_every_part_follows_a_drag_and_returns_when_it_ends_where_it_began(page, address, demo):
    def shown():
        parts = page.locator(".st-key-board :is(.sasp-stats, .sasp-live-card)")
        bars = page.locator(".st-key-sizes .sasp-live-chart").evaluate(
            "plot => plot.busy.then(() => String(plot.data[0].y))"
        )
        return [*parts.all_text_contents(), bars]

    def move(tau, event):
        slider.evaluate(
            "(input, [tau, name]) => { input.value = tau; input.dispatchEvent(new Event(name)) }", [tau, event]
        )
        expect(page.locator(".sasp-marker:not([hidden])")).to_have_text(f"τ {tau:.3f}")

    page.goto(url(address, "Tune", dataset=demo, map="PCA", tau=0.998))
    slider = page.get_by_role("slider")
    expect(page.get_by_text("Just above τ")).to_be_visible()
    expect(page.locator(".st-key-leakage .sasp-marker")).to_have_text("τ 0.998")
    expect(page.locator(".st-key-sizes .point").first).to_be_attached()
    before = shown()
    move(0.92, "input")
    during = shown()
    assert [at for at in (0, 2, -1) if during[at] == before[at]] == [] and "tau=0.998" in page.url
    bars = "plot => plot.busy.then(() => [...plot.querySelectorAll('.point path')].map((bar) => bar.getAttribute('d')))"
    plot = page.locator(".st-key-sizes .sasp-live-chart")
    plot.evaluate("plot => plot.on('plotly_animated', () => (window.moved = true))")
    for tau in (0.918, 0.916, 0.914, 0.912):
        move(tau, "input")
        moved = plot.evaluate(bars)
        assert plot.evaluate(f"plot => Plotly.redraw(plot).then({bars})") == moved
    assert page.evaluate("Boolean(window.moved)"), "no step moved the bars alone"
    move(0.998, "change")
    expect(page.locator(".sasp-stats")).to_have_text(before[0])


@pytest.mark.parametrize("kind", ["masks", "several"])
def test_masks_and_several_classes_go_from_the_first_page_to_an_export(page, address, tmp_path, kind):
    parts = {f"{'val' if at > 8 else 'train'}/images/p{at}x.png": at for at in range(12)}
    files = {name: photo(at, (64, 48)) for name, at in parts.items()}
    if kind == "masks":
        files |= {
            name.replace("images", "masks"): mask([1, 2][: 1 + at % 2], size=(64, 48)) for name, at in parts.items()
        }
    else:
        files["truth.csv"] = "image,seen,sky\n" + "".join(
            f"p{at}x,{'1|2' if at % 2 else 1},s{at % 3}\n" for at in range(12)
        )
    root = write(tmp_path / "set", files)
    np.savez(vectors := tmp_path / "v.npz", names=list(parts), vectors=np.eye(12))
    page.goto(url(address, dataset=root, embeddings=vectors, overlap=False, map="PCA", folds=2))
    if kind == "several":
        page.get_by_label("Column that holds the class").click()
        page.get_by_role("option", name="seen").click()
    page.get_by_role("link", name="Next: does its split leak?").click()
    expect(page.get_by_text("None of the 3 held-out images")).to_be_visible()
    go(page, "Tune")
    adopt(page)
    page.get_by_role("button", name="Write").click()
    expect(page.get_by_text("holds this split as 2")).to_be_visible()
    assert sasp_core.read_dataset(tmp_path / "set-folders/fold1").summary()["classes"] == {"1": 12, "2": 6}
    go(page, "Train")
    expect(page.get_by_text(f"labels are {kind}")).to_be_visible()
