"""Pictures on the map, and why an image lies where it does."""

import numpy as np
import pytest
from playwright.sync_api import expect

import sasp_core
from sasp_core.audits.reasons import UNLINKED, Reasons
from sasp_core.links.verdicts import read_verdicts
from sasp_core.search.vectors import maps
from tests.browser import url
from tests.builders import own_vectors, photo, write
from tests.pages import choose, go, needs_chromium, point_on_map


@pytest.fixture
def project(tmp_path):
    """One training image overlaps a test image. The others have nothing in common, and `site` tells two halves."""
    parts, ground = ("train", "train", "val", "test"), photo(99, (400, 240))
    files = {f"{parts[at % 4]}/p{at:02d}x.jpg": at for at in range(20)}
    files |= {"train/left.jpg": ground.crop((0, 0, 300, 240)), "test/right.jpg": ground.crop((100, 0, 400, 240))}
    root = write(tmp_path / "set", files)
    rows = "".join(f"{name},g{at},{'<i>Leeds' if at % 2 else 'York'}\n" for at, name in enumerate(files))
    groups = write(tmp_path, {"groups.csv": f"image,group,site\n{rows}"}) / "groups.csv"
    return {"dataset": root, "groups": groups, "group_column": "group", **own_vectors(root)}


def test_a_proof_is_named_even_where_one_image_is_dropped_and_test_images_are_not_there_for_balance(project):
    analysis = sasp_core.analyse(project.pop("dataset"), **project)
    split = sasp_core.split(analysis, folds=2)
    reasons = Reasons(analysis, split.partition, split, split.unit_of_image)
    left, right, one, other = (
        analysis.dataset.row_of_image[f"./{name}.jpg"]
        for name in ("train/left", "test/right", "test/p03x", "test/p07x")
    )
    words, links = reasons.why(left, right)
    assert "linked directly: shared pixels" in words and "linked to the test set" in words and len(links) == 1
    words, links = reasons.why(one, other)
    assert "test set that was given" in words and "even out" not in words and links[0].kind is UNLINKED
    for row in range(len(analysis.dataset)):
        story = reasons.story(row)
        assert story.rows[0] == story.scene[0] == row and len(story.rows) > 1
        assert {end for link in story.links for end in (link.a, link.b)} == set(story.rows)


def test_images_beyond_those_laid_out_lie_beside_their_like(monkeypatch):
    monkeypatch.setattr(maps, "_LAID_OUT", 150)
    random = np.random.default_rng(0)
    island = random.integers(4, size=1200)
    points = (np.eye(16)[island] + random.normal(0, 0.05, (1200, 16))).astype(np.float32)
    xy = maps.project(points, "t-SNE")
    centres = np.array([xy[island == at].mean(axis=0) for at in range(4)])
    assert (np.linalg.norm(xy[:, None] - centres, axis=2).argmin(axis=1) == island).all()
    assert len(np.unique(xy, axis=0)) == len(xy)


@needs_chromium
def test_the_map_shows_pictures_leaks_columns_and_reasons(page, address, project):
    page.goto(url(address, "Audit", map="PCA", folds=2, **project))
    names = sasp_core.read_dataset(project["dataset"]).images
    left, lone = names.index("./train/left.jpg"), names.index("./val/p02x.jpg")
    page.mouse.move(*point_on_map(page, left))
    expect(page.locator(".map figure")).to_have_text("train: left.jpg")
    expect(page.locator(".map figure img")).to_be_visible()
    lines = page.locator(".map").evaluate("frame => [...frame.getRootNode().map.lines]")
    assert sorted(lines) == sorted([left, names.index("./test/right.jpg")])
    expect(page.locator(".map")).to_have_attribute("data-pictures", "0")
    page.mouse.wheel(0, -300)
    expect(page.locator(".map")).not_to_have_attribute("data-pictures", "0")
    page.get_by_role("button", name="All", exact=True).click()
    expect(page.locator(".map")).to_have_attribute("data-pictures", "0")

    page.mouse.click(*point_on_map(page, left))
    expect(page.get_by_role("dialog")).to_contain_text("It has a proven link to 1 image in test: a leak.")
    expect(page.locator(".sasp-story path.leak")).to_have_count(1)
    page.keyboard.press("d")  # which must not judge the pair behind the dialog
    page.keyboard.press("Escape")
    choose(page, "Colour by", "Column: site")
    expect(page.locator(".map .legend span")).to_have_text(["<i>Leeds", "York"])
    assert not read_verdicts(None)

    go(page, "Tune")
    expect(page.get_by_text("Just below τ")).to_be_visible()
    page.mouse.click(*point_on_map(page, lone))
    expect(page.get_by_role("dialog")).to_contain_text("only to even out the folds")
    expect(page.locator(".sasp-story img")).to_have_count(5)
