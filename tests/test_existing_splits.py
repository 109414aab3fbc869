"""Auditing, mending and extending a split that was made earlier, perhaps under other settings."""

import pytest

from sasp_core import audit, split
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
