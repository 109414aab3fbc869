"""Class folders: part/class/image, as torchvision and YOLO classifiers read them."""

from collections import Counter
from pathlib import Path

import numpy as np

from sasp_core.dataset.model import Dataset
from sasp_core.errors import SaspError
from sasp_core.export.images import ImagePlacer
from sasp_core.export.yolo import Parts
from sasp_core.storage.folders import portable


def folder_names(dataset: Dataset) -> list[str]:
    """Class names as folders that every system allows, and that stay apart where case is ignored."""
    names = [portable(name) for name in dataset.class_names]
    uses = Counter(name.casefold() for name in names)
    return [name if uses[name.casefold()] == 1 else f"{name}-{at}" for at, name in enumerate(names)]


def write_folders(placer: ImagePlacer, parts: Parts, folder: Path) -> None:
    """An unlabelled dataset gets one plain folder per part."""
    dataset = placer.dataset
    names = folder_names(dataset)
    used = np.concatenate(list(parts.values()))
    mixed = np.count_nonzero(dataset.class_of_image[used] < 0)
    if dataset.task != "unlabelled" and mixed:
        raise SaspError(
            f"Class folders need one class per image, but {mixed:,} images have several or none. Use yolo or coco."
        )
    for part, rows in parts.items():
        for name in names:  # every part has every class, so that class numbers agree
            (folder / part / name).mkdir(parents=True)
        for row in rows:
            name = "" if dataset.task == "unlabelled" else names[dataset.class_of_image[row]]
            placer.place(row, folder / part / name)
