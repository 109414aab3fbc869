"""Saved detections: what is named when they do not fit the dataset, and the slices that they give."""

import json

import numpy as np
import pytest

import sasp_core
from sasp_core import SaspError
from tests.builders import own_vectors, photo, write

SCORED, SIDE = range(100), 32


def boxes_of(at):
    """One to ten red cells, and a white one: the class, and the middle and the size as fractions."""
    return [(0, 0.05 + one / 10, 0.2, 0.08, 0.2) for one in range(1 + at % 10)] + [(1, 0.5, 0.7, 0.3, 0.3)]


def lines(boxes):
    return "\n".join(" ".join(map(str, box)) for box in boxes)


def analysed(folder, empty):
    """So many of the first images hold no objects."""
    files = {"classes.txt": "red\nwhite"}
    for at in range(120):
        name = f"{'val' if at in SCORED else 'train'}/p{at:03d}x"
        files |= {f"{name}.png": photo(at, (SIDE, SIDE)), f"{name}.txt": lines(boxes_of(at)) * (at >= empty)}
    root = write(folder / "set", files)
    return sasp_core.analyse(root, overlap=False, **own_vectors(root))


@pytest.fixture(scope="module")
def cells(tmp_path_factory):
    return analysed(tmp_path_factory.mktemp("cells"), 0)


@pytest.fixture(scope="module")
def with_backgrounds(tmp_path_factory):
    return analysed(tmp_path_factory.mktemp("backgrounds"), 20)


def as_text(folder, found):
    return write(folder / "said", {f"{name}.txt": lines((*box, 0.9) for box in boxes) for name, boxes in found.items()})


def as_json(folder, found, scale=SIDE):
    items = [
        {"image_id": name, "category_id": label, "bbox": [scale * one for one in (x - w / 2, y - h / 2, w, h)]}
        for name, boxes in found.items()
        for label, x, y, w, h in boxes
    ]
    return write(folder, {"said.json": json.dumps([one | {"score": 0.9} for one in items])}) / "said.json"


def test_crowded_images_are_named_although_they_look_like_the_rest(cells, tmp_path):
    rng = np.random.default_rng(0)
    found = {f"p{at:03d}x": [one for one in boxes_of(at) if rng.random() > (0.05, 0.6)[at % 10 > 6]] for at in SCORED}
    scored = sasp_core.score(cells, model=as_text(tmp_path, found))
    assert [(one.name, len(one.rows)) for one in scored.slices] == [("number of objects ≥ 9", 30)]


def test_a_class_that_is_never_found_is_the_only_slice_although_every_image_has_it(cells, tmp_path):
    scored = sasp_core.score(cells, model=as_text(tmp_path, {f"p{at:03d}x": boxes_of(at)[:-1] for at in SCORED}))
    assert [(one.name, one.estimate.score, len(one.failures)) for one in scored.slices] == [("class white", 0, 100)]


@pytest.mark.parametrize("saved", [as_text, as_json])
def test_misnamed_images_are_counted_and_many_are_refused(cells, tmp_path, saved):
    def score(misnamed):
        found = {f"{'q' if at < misnamed else 'p'}{at:03d}x": boxes_of(at) for at in range(120)}
        return sasp_core.score(cells, model=saved(tmp_path / str(misnamed), found), first_class=0)

    assert len(score(0).notes) == 1, "training images are no strays"
    strays, silent, _ = score(2).notes
    assert strays.endswith("2 images that the dataset lacks: q000x, q001x.")
    assert silent.startswith("There is no detection in 2 of the 100")
    with pytest.raises(SaspError, match=r"50 images that the dataset lacks.* 50 of the 100 .* Correct the names"):
        score(50)


def test_coco_boxes_in_fractions_are_refused(cells, tmp_path):
    with pytest.raises(SaspError, match="are in pixels"):
        sasp_core.score(cells, model=as_json(tmp_path, {"p000x": boxes_of(0)}, scale=1), first_class=0)


def test_text_in_pixels_is_refused_and_boxes_that_match_nothing_are_questioned(cells, tmp_path):
    def changed(change):
        return {f"p{at:03d}x": [(box[0], *change(box[1:])) for box in boxes_of(at)] for at in SCORED}

    with pytest.raises(SaspError, match="are in pixels"):
        sasp_core.score(cells, model=as_text(tmp_path, changed(lambda box: [SIDE * one for one in box])))
    scored = sasp_core.score(cells, model=as_text(tmp_path, changed(lambda box: (0.9, *box[:3]))))
    assert scored.notes[0].startswith("Hardly any detection matches")


def test_an_image_without_objects_needs_no_detection(with_backgrounds, tmp_path):
    found = {f"p{at:03d}x": boxes_of(at) for at in range(20, 100)}
    assert len(sasp_core.score(with_backgrounds, model=as_text(tmp_path, found)).notes) == 1


def test_false_alarms_on_images_without_objects_are_a_slice(with_backgrounds, tmp_path):
    found = {f"p{at:03d}x": boxes_of(1 if at < 20 else at) for at in SCORED}
    scored = sasp_core.score(with_backgrounds, model=as_text(tmp_path, found), out=tmp_path / "out")
    (empty,) = scored.slices
    assert empty.name == "number of objects ≤ 0" and len(empty.failures) == 20
    assert "20 images, which have no objects but 60 false alarms" in (tmp_path / "out/report.html").read_text()


@pytest.mark.parametrize("rate", [0.003, 0.02])
def test_rare_misses_at_random_seldom_give_a_slice(with_backgrounds, tmp_path, rate):
    rng, listed = np.random.default_rng(0), 0
    for _ in range(30):
        found = {f"p{at:03d}x": [one for one in boxes_of(at) if rng.random() > rate] for at in range(20, 100)}
        listed += bool(sasp_core.score(with_backgrounds, model=as_text(tmp_path, found)).slices)
    assert listed <= 3
