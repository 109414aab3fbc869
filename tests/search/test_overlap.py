import io
import random

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageOps

from benchmarks.copies import CHANGES, plant
from benchmarks.survey import overlapping_another_fold, write_survey
from sasp_core import SaspError, audit, split
from sasp_core.features.windows import tilings_of
from sasp_core.links.inputs import analyse
from sasp_core.reports.charts.pictures import pair
from sasp_core.search.pixels import findings
from sasp_core.search.pixels.tiles import placement
from sasp_core.settings import Settings
from sasp_core.storage import cache
from tests.builders import own_vectors, photo, write
from tests.templates import TEMPLATES, checkerboard, digit, fabric, fixed_camera, lens

SIZE = (320, 240)


def scenes(root):
    analysis = analyse(root, Settings(**own_vectors(root)))
    return dict(
        zip((image[2:] for image in analysis.dataset.images), analysis.graph.cluster_of_image.tolist(), strict=True)
    )


def test_every_kind_of_copy_is_found_and_nothing_else(tmp_path):
    write(tmp_path / "source", {f"{at}.jpg": photo(at, (320, 320)) for at in range(2 * len(CHANGES) + 10)})
    planted = plant(sorted((tmp_path / "source").iterdir()), tmp_path / "set", 2)
    scene = scenes(tmp_path / "set")
    assert [change for change, pairs in planted.items() if any(scene[a] != scene[b] for a, b in pairs)] == []
    assert len(set(scene.values())) == 2 * len(CHANGES) + 10


def test_roboflow_copies_cluster_and_namesakes_do_not(tmp_path):
    turns = (lambda image: image, ImageOps.mirror, lambda image: image.rotate(90, expand=True))
    files = {
        f"train/x{at}_jpg.rf.{at}{copy}f.jpg": turn(photo(at, SIZE))
        for at in range(10)
        for copy, turn in enumerate(turns)
    }
    root = write(
        tmp_path / "set", files | {"train/1_jpg.rf.aa.jpg": photo(20, SIZE), "valid/1_jpg.rf.bb.jpg": photo(21, SIZE)}
    )
    assert sorted(np.bincount(list(scenes(root).values()))) == [1, 1] + [3] * 10
    assert not len(audit(root, **own_vectors(root)).leaks)


def test_tiles_follow_their_parents(tmp_path):
    rng, parent_of, files = random.Random(0), {}, {}
    for parent, x, y in np.ndindex(4, 3, 3):
        name = f"{rng.getrandbits(40):x}z.jpg"
        parent_of[f"./{name}"], files[name] = (
            parent,
            photo(parent, (512, 512)).crop((128 * x, 128 * y, 128 * x + 256, 128 * y + 256)),
        )
    root = write(tmp_path / "set", files)
    assert (
        len({(parent_of[image], fold) for image, fold in split(root, folds=4, **own_vectors(root)).folds.items()}) == 4
    )


def test_two_bursts_do_not_hide_their_overlap(tmp_path):
    ground, rng, files = photo(0, (480, 240)), np.random.default_rng(0), {}
    for burst, at in np.ndindex(2, 25):
        view = np.asarray(ground.crop((160 * burst, 0, 160 * burst + 320, 240))) + rng.normal(0, 1, (240, 320, 3))
        files[f"{burst}-{at}x.png"] = Image.fromarray(view.clip(0, 255).astype(np.uint8))
    assert len(set(scenes(write(tmp_path / "set", files)).values())) == 1


@pytest.mark.parametrize("marks", ["logo", "bar", "padding", "dust", "lens", "logo bar padding dust"])
def test_shared_marks_are_not_shared_scenes(tmp_path, marks):
    files = {}
    for at in range(14):
        image, dust = photo(at, SIZE), random.Random(0)
        draw = ImageDraw.Draw(image)
        if "padding" in marks:
            image.paste(ImageOps.pad(photo(at, (320, 130)), SIZE))
        if "lens" in marks:
            draw.ellipse((-60, -100, 380, 340), outline="black", width=110)
        if "logo" in marks:
            image.paste(photo(99, (80, 60)).point(lambda value: 255 * (value > 128)), (230, 10))
        if "bar" in marks:
            draw.rectangle((0, 212, 320, 240), "black")
            draw.text((6, 215), f"CAM 04  2024-05-17 12:30:{at:02d}", "white", font_size=20)
        for _ in range(25 * ("dust" in marks)):
            draw.circle((dust.randrange(320), dust.randrange(240)), dust.randint(2, 5), (20, 20, 20))
        files[f"{at}.jpg"] = image
    assert len(set(scenes(write(tmp_path / "set", files)).values())) == 14


@pytest.mark.parametrize("cut", [None, "frames", "graph"])
def test_a_pan_is_one_scene_and_a_cut_separates_it(tmp_path, cut):
    step, ground, rng = 16, photo(0, (200 * 16 + 240, 180)), random.Random(0)
    names = [f"pan_{at:04d}.jpg" if cut != "graph" else f"{rng.getrandbits(40):x}z.jpg" for at in range(200)]
    root = write(
        tmp_path / "set", {name: ground.crop((at * step, 0, at * step + 240, 180)) for at, name in enumerate(names)}
    )
    made = split(root, folds=3, cut=cut if cut == "frames" else None, **own_vectors(root))
    assert "one independent scene" in made.warnings[0]
    fold = np.array([made.folds[f"./{name}"] for name in names])
    kept = np.flatnonzero(fold != "dropped")
    assert made.record.dropped == {"on the seam of a cut": 200 - len(kept)} and len(kept) >= 160
    gaps = np.abs(kept[:, None] - kept)[fold[kept, None] != fold[kept]]
    assert gaps.min() * step >= 0.7 * 240


def test_a_fixed_camera_is_a_backdrop_and_is_cut_into_blocks_in_time(tmp_path):
    root = write(tmp_path / "set", {f"cam_{at:03d}.jpg": fixed_camera(np.random.default_rng(at)) for at in range(45)})
    made = split(root, folds=3, **own_vectors(root))
    assert "45 of 45 images share a backdrop" in " ".join(made.record.notes)
    assert np.count_nonzero(np.diff(made.partition.fold_of_image)) == 4
    found = audit(root, made)
    assert not len(found.leaks) and found.summary["likely"]["backdrop"] > 20


def test_a_fixed_camera_whose_numbers_follow_the_classes_is_split_by_class(tmp_path):
    files = {f"cam_{at:03d}.jpg": fixed_camera(np.random.default_rng(at)) for at in range(30)}
    files |= {f"cam_{at:03d}.txt": f"{at // 5} 0.5 0.5 0.2 0.2" for at in range(30)}
    root = write(tmp_path / "set", files)
    assert split(root, **own_vectors(root)).imbalance == 0


def test_near_copies_that_no_cut_can_part_are_refused(tmp_path):
    rng, view = np.random.default_rng(0), np.asarray(photo(0, SIZE))
    noisy = [Image.fromarray((view + rng.normal(0, 2, view.shape)).clip(0, 255).astype(np.uint8)) for _ in range(20)]
    root = write(tmp_path / "set", {f"{at}x.jpg": image for at, image in enumerate(noisy)})
    with pytest.raises(SaspError, match="one independent scene"):
        split(root, folds=3, **own_vectors(root))


@pytest.mark.parametrize("template", TEMPLATES)
def test_one_template_or_pattern_is_no_leak_but_a_copy_among_them_is(tmp_path, template):
    pictures = [template(np.random.default_rng(at)) for at in range(24)]
    root = write(
        tmp_path / "set", {f"{'val' if at % 3 == 0 else 'train'}/{at}x.png": one for at, one in enumerate(pictures)}
    )
    pictures[1].save(root / "val/copy.jpg", quality=80)
    leaks = {(row[0], row[2]) for row in audit(root, **own_vectors(root)).leak_rows()}
    may_be_missed = template in (digit, checkerboard, fabric, lens)  # too few pixels, or no keypoint that stands out
    assert leaks == {("./val/copy.jpg", "./train/1x.png")} or (may_be_missed and not leaks)


def test_a_stamp_on_a_copy_does_not_make_it_a_backdrop(tmp_path):
    stamped = photo(0, SIZE)
    ImageDraw.Draw(stamped).text((10, 200), "© 2024 photos", "white", font_size=22)
    root = write(tmp_path / "set", {"train/a.jpg": photo(0, SIZE), "val/b.jpg": stamped})
    assert audit(root, **own_vectors(root)).summary["evidence"]["overlap"] == 1


def test_flights_that_cross_are_cut_into_blocks_of_ground(tmp_path):
    corner_of_image = write_survey(root := tmp_path / "set", 11)
    made = split(root, folds=2, resplit=True, cut="graph", group_pattern=r"(flight\w+)_", **own_vectors(root))
    corners, fold = np.array([corner_of_image[one] for one in made.dataset.images]), made.partition.fold_of_image
    assert overlapping_another_fold(corners, fold, 0.3) <= 0.02 * len(fold) and np.mean(fold < 0) < 0.3
    assert np.ptp(made.partition.sizes) < 0.3 * made.partition.sizes.mean() and "divide" in " ".join(made.warnings)


def test_groups_that_all_overlap_are_refused_and_not_dealt_out_with_their_leaks(tmp_path):
    ground = photo(0, (14 * 60 + 240, 200))
    files = {
        f"{flight}_{at:03d}.jpg": ground.crop(
            (60 * at + 9 * shift, 5 * shift, 60 * at + 9 * shift + 240, 5 * shift + 180)
        )
        for shift, flight in enumerate("abcd")
        for at in range(14)
    }
    root = write(tmp_path / "set", files)
    options = own_vectors(root) | {"folds": 2, "group_pattern": "(.)_"}
    with pytest.raises(SaspError, match=r"keeps each group whole .*--cut"):
        split(root, **options)
    assert not audit(root, split(root, cut="graph", **options), group_pattern="(.+)").summary["leaks"]


def test_overlap_can_be_switched_off(tmp_path):
    recompressed = io.BytesIO()
    photo(0, SIZE).save(recompressed, "JPEG", quality=30)
    root = write(tmp_path / "set", {"train/a.jpg": photo(0, SIZE), "val/b.jpg": recompressed.getvalue()})
    assert [len(audit(root, overlap=overlap, **own_vectors(root)).leaks) for overlap in (True, False)] == [1, 0]


def test_a_pair_is_matched_once_whatever_dataset_it_is_in(tmp_path, own_cache, monkeypatch):
    def leaks(root):
        return sorted(audit(root, **own_vectors(root)).leak_rows())

    def views(seeds, prefix):
        sides = {"train": (0, 0, 320, 240), "val": (100, 0, 420, 240)}
        return {
            f"{side}/{prefix}{at}x.png": photo(at, (420, 240)).crop(box) for at in seeds for side, box in sides.items()
        }

    matched, examine = [], findings._examine
    monkeypatch.setattr(findings, "_examine", lambda *pair: matched.append(examine(*pair)) or matched[-1])
    assert len(leaks(write(tmp_path / "first", views(range(6), "a")))) == 6
    at_first = sum(map(bool, matched))
    second = write(tmp_path / "second", views(range(2, 7), "b"))
    warm = leaks(second)
    assert len(warm) == 5 and 0 < sum(map(bool, matched)) - at_first <= 2  # the new pair, plain and mirrored
    cache.clear()
    assert leaks(second) == warm


def tiled(tmp_path):
    large = [photo(at, (1000, 800)) for at in range(3)]
    files = {f"train/large{at}x.png": one for at, one in enumerate(large[:2])}
    files |= {f"val/{name}.png": one.crop((510, 130, 710, 330)) for name, one in zip("abc", large, strict=True)}
    return write(tmp_path / "set", files)


def test_a_small_tile_of_a_large_image_is_a_leak_and_its_proof_shows_where(tmp_path):
    root = tiled(tmp_path)
    found = audit(root, **own_vectors(root))
    leaks = {(row[0], row[2]) for row in found.leak_rows()}
    assert leaks == {("./val/a.png", "./train/large0x.png"), ("./val/b.png", "./train/large1x.png")}
    corners = np.linalg.inv(placement(found.analysis.features, 0, 2)) @ [[0, 1], [0, 1], [1, 1]]
    assert pytest.approx(np.array([(510, 130), (710, 330)]), abs=4) == (corners[:2] / corners[2]).T * (1000, 800)
    assert pair(found.analysis.features, 2, 0).shared > 0.95


def test_tiles_that_were_not_sought_get_no_all_clear_and_no_fold(tmp_path, own_cache, monkeypatch):
    monkeypatch.setattr("sasp_core.features.windows._LEAST_BUDGET", 0)
    monkeypatch.setattr("sasp_core.features.windows._BUDGET_PER_TILE", 0)
    root = write(tiled(tmp_path), {f"train/other{at}x.png": photo(50 + at, (420, 340)) for at in range(8)})
    found = audit(root, **own_vectors(root))
    assert found.status == "incomplete" and "3 small images may be tiles" in " ".join(found.not_checked)
    made = split(root, folds=2, **own_vectors(root))
    assert made.status == "none_found"
    assert {made.folds[f"./val/{name}.png"] for name in "ab"} <= {"dropped"} | (
        {made.folds["./train/large0x.png"]} & {made.folds["./train/large1x.png"]}
    )


def test_a_stray_icon_neither_hides_the_real_tiles_nor_starts_a_long_search():
    tiles, icon = tilings_of(np.array([(8000, 6000)] * 10 + [(1024, 1024)] * 1000 + [(256, 256)]))
    assert (tiles.tile, tiles.is_large.sum(), tiles.is_passed_over.sum()) == (1024, 10, 0)
    assert (icon.tile, icon.is_small.sum(), icon.is_large.any(), icon.is_passed_over.any()) == (256, 1, True, True)
    (photos,) = tilings_of(np.array([(640, 480)] * 20_000 + [(256, 256)]))
    assert 0 < photos.is_large.sum() <= 2500 and not (photos.is_large & photos.is_small).any()
    assert not tilings_of(np.array([(640, 480), (1, 1), (250, 100)]))


def test_tiles_are_found_among_more_photos_of_another_size(tmp_path):
    large = photo(0, (2400, 1800))
    files = {f"train/{at}x.jpg": photo(1 + at, (200, 200)) for at in range(8)} | {"train/large.jpg": large}
    files |= {f"val/{at}x.jpg": large.crop((700 * at, 500 * at, 700 * at + 400, 500 * at + 400)) for at in range(3)}
    found = audit(root := write(tmp_path / "set", files), **own_vectors(root))
    assert [row[2] for row in found.leak_rows()] == ["./train/large.jpg"] * 3
