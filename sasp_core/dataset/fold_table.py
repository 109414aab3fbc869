"""An existing split as (image, fold) rows: the dataset's own, or anybody's table."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from sasp_core.dataset.model import Dataset
from sasp_core.dataset.names import ImageIndex, folded
from sasp_core.dataset.split_names import exact_split
from sasp_core.dataset.tables import SPLIT_COLUMNS, read_table
from sasp_core.errors import DatasetError
from sasp_core.settings import MAX_FOLDS
from sasp_core.storage.tables import unescaped
from sasp_core.words import few


@dataclass(frozen=True, eq=False)
class Listed:
    """One entry per image and fold that lists it, so an image that is in two folds has two."""

    fold_names: tuple[str, ...]
    row: NDArray[np.intp]
    fold: NDArray[np.int32]
    notes: tuple[str, ...] = ()
    is_cut: bool = False  # its blocks replace the groups


def from_rows(rows_of_fold: dict[str, NDArray[np.intp]], notes: tuple[str, ...] = ()) -> Listed:
    fold = np.repeat(np.arange(len(rows_of_fold), dtype=np.int32), [len(rows) for rows in rows_of_fold.values()])
    row = np.concatenate(list(rows_of_fold.values()))
    order = np.lexsort((fold, row))
    return Listed(tuple(rows_of_fold), row[order], fold[order], notes)


def has_own_split(dataset: Dataset) -> bool:
    return len(dataset.splits.keys() - set(dataset.unlabelled_splits)) > 1


def own_split(dataset: Dataset) -> Listed:
    if not has_own_split(dataset):
        raise DatasetError(f"{dataset.root} has no split of its own. Name one with --split, or make one: sasp split.")
    notes = tuple(
        f"The split {name!r} has no labels, so nothing is scored on it, and it is not audited."
        for name in dataset.unlabelled_splits
    )
    return from_rows(
        {name: rows for name, rows in dataset.splits.items() if name not in dataset.unlabelled_splits}, notes
    )


def read_fold_table(path: Path, dataset: Dataset) -> Listed:
    index = ImageIndex(dataset.images)
    table = read_table(path, index)
    rows: dict[str, set[int]] = {}
    strays = []
    for line, name, value in table.pairs(table.value_column("fold", SPLIT_COLUMNS)):
        if (row := index.find(name)) is None:
            strays.append(f"line {line}: {index.why_not(name)}")
        elif value:
            rows.setdefault(_fold_name(unescaped(value)), set()).add(row)
    unlisted = sorted(set(range(len(dataset))).difference(*rows.values()))
    rows.pop("dropped", None)
    if not 2 <= len(rows) <= MAX_FOLDS:
        raise DatasetError(
            f"{path.name} puts this dataset's images in {len(rows)} folds "
            f"({few(rows) or few(strays, 1) or 'no row has one'}). A split has 2 to {MAX_FOLDS}."
        )
    notes = [f"{len(strays):,} rows of {path.name} match no image: {few(strays, 3)}."] if strays else []
    if unlisted:
        notes.append(
            f"{len(unlisted):,} images are in no fold of {path.name}: {few(dataset.images[r] for r in unlisted)}."
        )
    order = sorted(rows, key=lambda name: ({"train": 0, "val": 1, "test": 3}.get(name, 2), len(name), name))
    return from_rows({name: np.array(sorted(rows[name]), np.intp) for name in order}, tuple(notes))


def _fold_name(value: str) -> str:
    if number := re.fullmatch(r"(?:fold[ _-]?)?(\d{1,6})(?:[.,]0+)?", value, re.IGNORECASE):
        return f"fold{int(number[1])}"
    return exact_split(value.strip(".")) or folded(value)
