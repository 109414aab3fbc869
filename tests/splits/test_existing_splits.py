"""Auditing, mending and extending a split that was made earlier, perhaps under other settings."""

import json

import numpy as np
import pytest

from sasp_core import audit, extend, read_split, repair, split
from sasp_core.codes import Code
from sasp_core.links.verdicts import set_verdict, store_path
from tests.builders import own_vectors, photo, sasp, tiny, write


def codes(result):
    return [notice.code for notice in result.notices]


@pytest.fixture
def overlapping(tmp_path):
    """Two images that share pixels, and so lie in two folds unless that is looked for."""
    ground = photo(0, (400, 240))
    root = write(tmp_path / "set", {"a.jpg": ground.crop((0, 0, 300, 240)), "b.jpg": ground.crop((100, 0, 400, 240))})
    return root, own_vectors(root) | {"folds": 2}


def test_an_audit_compares_pixels_although_the_split_did_not(overlapping, tmp_path):
    root, options = overlapping
    made = split(root, tmp_path / "split", overlap=False, **options)
    command = ("audit", root, "--split", tmp_path / "split", "--out", tmp_path / "audit", "--overwrite")
    assert [sasp(*command, *flag).returncode for flag in ([], ["--overlap"], ["--no-overlap"])] == [1, 1, 0]
    assert audit(root, made).summary["evidence"]["overlap"] == 2


@pytest.fixture
def judged_different(overlapping, tmp_path):
    """The split that a "different" verdict allows, at hand and on disk, and the pair's digests."""
    root, options = overlapping
    digests = split(root, overlap=False, **options).sha256.astype(str).tolist()
    set_verdict(*digests, "different")
    return root, [split(root, tmp_path / "split", **options), tmp_path / "split"], digests


def test_a_split_brings_its_verdicts_and_the_audit_says_so(judged_different, tmp_path, monkeypatch):
    root, splits, _ = judged_different
    monkeypatch.setenv("SASP_HOME", str(tmp_path / "a colleague"))
    set_verdict("0" * 64, "1" * 64, "same")
    for one in splits:
        found = audit(root, one)
        assert not len(found.leaks) and found.notices[0].data == {"same": 0, "different": 1, "parted": 1}
        assert "Verdicts were applied" in found.summary["notes"][0]
        assert repair(root, one).split.record.verdicts == extend(one).split.record.verdicts == splits[0].record.verdicts
    none = write(tmp_path, {"none.json": {"format_version": 1, "verdicts": []}}) / "none.json"
    assert len(audit(root, splits[1], verdicts=none).leaks) == 2


@pytest.mark.parametrize("by", ["its author", "a colleague", "release 0.1"])
def test_a_withdrawn_verdict_no_longer_hides_its_leak(judged_different, tmp_path, monkeypatch, by):
    root, splits, digests = judged_different
    if by == "a colleague":
        monkeypatch.setenv("SASP_HOME", str(tmp_path / by))
    if by == "release 0.1":
        store_path().write_text(json.dumps({"format_version": 1, "verdicts": []}))
        set_verdict("0" * 64, "1" * 64, "same")
    else:
        set_verdict(*digests, None)
    for one in splits:
        found = audit(root, one)
        assert len(found.leaks) == 2 and codes(found) == [Code.VERDICTS_LAPSED]
        assert extend(one).split.status == "leaks"
    assert read_split(splits[1]).status == "leaks" and not len(audit(root, splits[1], verdicts=splits[1]).leaks)


@pytest.mark.parametrize(
    ("sizes", "shape"),
    [
        ({"train": 14, "val": 4, "test": 2}, (None, (70, 20, 10), None)),
        ({"train": 15, "val": 5}, (None, (75, 25), None)),
        ({"train": 16, "test": 4}, (None, (80, 0, 20), None)),
        ({"north": 5, "south": 5, "west": 5, "test": 5}, (3, None, 0.25)),
    ],
)
def test_a_mended_split_records_the_shape_that_it_has(tmp_path, sizes, shape):
    names = [f"{fold}-{at}x" for fold, size in sizes.items() for at in range(size)]
    options = tiny(root := tmp_path / "set", names)
    table = "\n".join(["image,fold", *(f"{name},{name.partition('-')[0]}" for name in names)])
    mended = repair(root, write(tmp_path, {"table.csv": table}) / "table.csv", **options).split
    stored = read_split(mended.write(tmp_path / "mended")).settings
    assert (stored.folds, stored.ratios, stored.test) == shape


@pytest.mark.parametrize("seed", range(4))
def test_extending_keeps_domains_whole(tmp_path, seed):
    def sites(count_of_site):
        names = sorted(f"{site}-{at:02d}x" for site, count in enumerate(count_of_site) for at in range(count))
        noise = [np.random.default_rng([seed, *name.encode()]).standard_normal(64) for name in names]
        return tiny(root, names, np.eye(64)[[int(name[0]) for name in names]] * 8 + noise)

    root = tmp_path / "set"
    old = split(root, folds=3, whole_domains=True, **sites([12] * 6))
    sites([16] * 6 + [14])
    folds = extend(old).split.folds
    assert len({(image[2], fold) for image, fold in folds.items()}) == 7
    assert "dropped" not in folds.values() and old.folds.items() <= folds.items()


def test_new_frames_follow_the_blocks_of_a_cut_and_keep_its_gaps(tmp_path):
    def frames(numbers):
        return tiny(root, [f"clip_{at:03d}" for at in numbers], 1 + 0.1 * np.eye(200)[sorted(numbers)])

    root, hole = tmp_path / "set", range(50, 62)
    first = [at for at in range(20, 92) if at not in hole]
    old = split(root, folds=2, group_pattern="clip", cut="frames", **frames(first))
    frames([*range(20, 150), 190])
    new = extend(old).split
    fold, number = new.partition.fold_of_image, np.array([*range(20, 150), 190])
    assert old.folds.items() <= new.folds.items() and (fold[number >= 92] == fold[number == 91]).all()
    assert np.abs(number[fold == 0][:, None] - number[fold == 1]).min() > 2
    assert np.count_nonzero(fold < 0) <= 3
    sizes = new.partition.sizes
    assert new.imbalance == pytest.approx(abs(sizes[0] / sizes.mean() - 1), abs=1e-5) and Code.LOPSIDED in codes(new)


@pytest.mark.parametrize("cut", ["frames", "graph"])
def test_a_pan_that_goes_on_after_a_cut_is_kept_and_does_not_leak(tmp_path, cut):
    root, ground = tmp_path / "set", photo(0, (80 * 24 + 240, 180))
    frames = {f"pan_{at:03d}.jpg": ground.crop((at * 24, 0, at * 24 + 240, 180)) for at in range(80)}
    write(root, dict(list(frames.items())[10:70]))
    old = split(root, folds=2, cut=cut, **own_vectors(root))
    own_vectors(write(root, frames))
    new = extend(old)
    assert [count for _, fold, count in new.cost if fold != "dropped"] == [10, 10]
    assert not len(audit(root, new.split).leaks)


def test_new_frames_of_a_fixed_camera_follow_the_last_block(tmp_path):
    root, frames = tmp_path / "set", {f"cam_{at:03d}.jpg": photo(0, (320, 240)) for at in range(26)}
    for at, frame in enumerate(frames.values()):
        frame.paste(photo(at + 1, (50, 50)), (9 * at, 100))
    write(root, dict(list(frames.items())[:20]))
    old = split(root, folds=2, cut="frames", **own_vectors(root))
    own_vectors(write(root, frames))
    assert extend(old).cost == [("new", old.folds["./cam_019.jpg"], 6)]


def test_mending_makes_a_group_whole_that_was_cut(tmp_path):
    names = [f"v0_{at:03d}" for at in range(30)] + [f"v{video}_{at:03d}" for video in range(1, 9) for at in range(3)]
    made = split(root := tmp_path / "set", folds=3, cut="frames", group_pattern=r"(v\d)_", **tiny(root, names))
    mended = repair(root, made, overlap=False, allow_uneven=True)
    assert (made.status, mended.split.status) == ("leaks", "none_found")
    assert {image[:4] for image, _, _ in mended.changes} == {"./v0"}


def test_a_dropped_bridge_drops_no_other_new_image(tmp_path):
    names = [f"p{patient}-{at}x" for patient in range(2) for at in range(3)]
    old = split(root := tmp_path / "set", folds=2, group_pattern=r"(p\d)", **tiny(root, names))
    write(root, {"p0-copy.png": (root / "p1-0x.png").read_bytes()})
    tiny(root, ["p0-8x", "p1-8x", "p1-9x"])
    folds = extend(old).split.folds
    assert [folds[f"./{name}.png"] for name in ("p0-copy", "p0-8x", "p1-8x", "p1-9x")] == [
        "dropped",
        folds["./p0-0x.png"],
        *[folds["./p1-0x.png"]] * 2,
    ]
