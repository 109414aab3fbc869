"""Plain folders: one for each class, or with a table of classes, or beside folders of masks."""

from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from sasp_core.dataset.model import Dataset
from sasp_core.errors import SaspError
from sasp_core.export.images import ImagePlacer
from sasp_core.export.yolo import Parts
from sasp_core.storage.folders import portable
from sasp_core.storage.tables import as_csv


def folder_names(dataset: Dataset) -> list[str]:
    """Class names as folders that every system allows, and that stay apart where case is ignored."""
    names = [portable(name) for name in dataset.class_names]
    while clashes := {name for name, uses in Counter(map(str.casefold, names)).items() if uses > 1}:
        names = [f"{name}-{at}" if name.casefold() in clashes else name for at, name in enumerate(names)]
    return names


def write_folders(placer: ImagePlacer, parts: Parts, folder: Path) -> None:
    """`part/class/image`, as torchvision and YOLO classifiers read it. An unlabelled dataset has no such class."""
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
            below = f"{part}/{'' if dataset.task == 'unlabelled' else names[dataset.class_of_image[row]]}"
            placer.place(row, folder / below)
            placer.place_masks(row, folder, below)


def write_class_table(placer: ImagePlacer, parts: Parts, folder: Path) -> None:
    """`part/image`, and `part/_classes.csv` with a column of 0 and 1 for each class."""
    names, counts = placer.dataset.class_names, placer.dataset.counts
    _with_table(placer, parts, folder, "_classes.csv", names, lambda row: counts[[row]].toarray()[0].tolist())


def write_target_table(placer: ImagePlacer, parts: Parts, folder: Path) -> None:
    """`part/image`, and `part/labels.csv` with each target as it was written."""
    labels = placer.dataset.labels
    _with_table(placer, parts, folder, "labels.csv", ["value"], lambda row: labels.of_image(row).texts(()))


def _with_table(
    placer: ImagePlacer,
    parts: Parts,
    folder: Path,
    name: str,
    columns: Sequence[str],
    cells: Callable[[int], list[Any]],
) -> None:
    for part, rows in parts.items():
        lines = []
        for row in rows:
            lines.append([placer.place(row, folder / part), *cells(row)])
            placer.place_masks(row, folder, part)
        (folder / part).mkdir(parents=True, exist_ok=True)
        (folder / part / name).write_text(as_csv(["filename", *columns], lines), encoding="utf-8", newline="")
