from dataclasses import replace

import numpy as np
import pytest

from sasp_core import SaspError, export_split, read_dataset, split
from sasp_core.dataset.labels import Classes
from tests.builders import own_vectors, photo, write


def test_several_classes_to_an_image_are_balanced_and_never_exported_as_one(tmp_path):
    root = write(tmp_path / "set", {f"{at}x.png": photo(at, (24, 24)) for at in range(8)})
    rows, classes = np.array([*range(8), 0, 1], np.int32), np.array([0] * 8 + [1, 1], np.int32)
    order = np.argsort(rows, kind="stable")
    dataset = replace(read_dataset(root), class_names=("common", "rare"), labels=Classes(rows, classes).take(order))
    made = split(dataset, folds=2, overlap=False, **own_vectors(root))
    assert made.imbalance == 0 and made.folds["./0x.png"] != made.folds["./1x.png"]
    assert dataset.label_checksums[0] == dataset.label_checksums[1] != dataset.label_checksums[2]
    with pytest.raises(SaspError, match="2 images have several or none"):
        export_split(made, "folders", tmp_path / "out")
