"""Auditing, mending and extending a split that was made earlier, perhaps under other settings."""

import json

import pytest

from sasp_core import audit, extend, read_split, repair, split
from sasp_core.links.verdicts import set_verdict, store_path
from sasp_core.notices import Code
from tests.builders import own_vectors, photo, sasp, write


def plain(root, names, vectors=None):
    write(root, {f"{name}.png": photo(list(name.encode()), (24, 24)) for name in names})
    return own_vectors(root, vectors) | {"overlap": False}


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


def test_a_cut_excuses_only_its_own_groups(tmp_path):
    options = plain(root := tmp_path / "set", [f"clip_{at:03d}" for at in range(40)])
    made = split(root, folds=2, group_pattern="clip", cut="frames", **options)
    assert not len(audit(root, made, overlap=False).leaks)
    assert len(audit(root, made, overlap=False, group_pattern=r"(\d)\.png").leaks) > 30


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
        assert Code.OLD_LEAKS in codes(extend(one).split)
    assert not len(audit(root, splits[1], verdicts=splits[1]).leaks)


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
    options = plain(root := tmp_path / "set", names)
    table = "\n".join(["image,fold", *(f"{name},{name.partition('-')[0]}" for name in names)])
    mended = repair(root, write(tmp_path, {"table.csv": table}) / "table.csv", **options).split
    stored = read_split(mended.write(tmp_path / "mended")).settings
    assert (stored.folds, stored.ratios, stored.test) == shape
