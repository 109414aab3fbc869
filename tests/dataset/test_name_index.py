"""Finding an image among many namesakes."""

import pytest

from sasp_core.dataset.tables import names
from sasp_core.dataset.tables.names import ImageIndex


@pytest.mark.parametrize(
    ("name", "source"),
    [
        ("/mnt/old/images/video{}/img1/000001.jpg", ""),
        ("D:\\old\\Video{}\\img1\\000001.png", ""),
        ("000001", "labels/video{}/img1/000001.txt"),
    ],
)
def test_a_name_is_not_compared_with_each_of_its_namesakes(monkeypatch, name, source):
    index = ImageIndex([f"./images/video{at}/img1/000001.jpg" for at in range(300)])
    steps, folded, folder_of = [], names.folded, names.folder_of
    monkeypatch.setattr(names, "folded", lambda text: steps.append(text) or folded(text))
    monkeypatch.setattr(names, "folder_of", lambda text: steps.append(text) or folder_of(text))
    assert [index.find(name.format(at), source.format(at)) for at in range(300)] == list(range(300))
    assert len(steps) < 20 * 300


def test_the_longest_tail_gives_way_to_the_split_and_a_tie_stays_ambiguous():
    index = ImageIndex(["train/a/img/1.jpg", "val/b/img/1.jpg", "test/a/img/1.jpg"])
    assert index.find("/old/a/img/1.jpg", "val/labels.json") == 1
    assert index.candidates("/old/a/img/1.jpg", "") == [0, 2]
