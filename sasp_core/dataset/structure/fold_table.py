"""An existing split as (image, fold) rows: the dataset's own, or anybody's table."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from sasp_core.dataset.files.split_names import exact_split
from sasp_core.dataset.files.text import folded
from sasp_core.dataset.model import Dataset
from sasp_core.dataset.structure.groups import about_strays
from sasp_core.dataset.tables.names import ImageIndex
from sasp_core.dataset.tables.table import SPLIT_COLUMNS, read_table
from sasp_core.errors import DatasetError
from sasp_core.fixes import Fix
from sasp_core.notices import Code, Notice, Remedy
from sasp_core.settings import MAX_FOLDS
from sasp_core.storage.tables import unescaped
from sasp_core.words import few


@dataclass(frozen=True, eq=False)
class Listed:
    """Which folds list which images, sorted by row. An image may be in two folds."""

    fold_names: tuple[str, ...]
    row: NDArray[np.intp]
    fold: NDArray[np.int32]
    notices: tuple[Notice, ...] = ()
    uncovered: tuple[int, ...] = ()  # rows that the split should speak of, and does not

    @property
    def sizes(self) -> NDArray[np.intp]:
        return np.bincount(self.fold, minlength=len(self.fold_names))

    def rows(self, name: str) -> NDArray[np.intp]:
        return self.row[self.fold == self.fold_names.index(name)]

    def place(self, row: NDArray[np.integer], fold: NDArray[np.integer]) -> NDArray[np.int64]:
        """One number for each image in each fold, for counting them."""
        return row.astype(np.int64) * len(self.fold_names) + fold

    def among(self, keep: NDArray[np.bool_]) -> "Listed":
        if keep.all():
            return self
        rows_of_fold = {name: self.rows(name) for name in self.fold_names}
        kept = from_rows({name: rows[keep[rows]] for name, rows in rows_of_fold.items()}, self.notices)
        return replace(kept, uncovered=self.uncovered)


def from_rows(rows_of_fold: dict[str, NDArray[np.intp]], notices: Sequence[Notice] = ()) -> Listed:
    """Folds without an image are left out."""
    rows_of_fold = {name: rows for name, rows in rows_of_fold.items() if len(rows)}
    if len(rows_of_fold) < 2:
        raise DatasetError(
            "Fewer than two folds of this split have an image in the dataset. Check that they belong together."
        )
    fold = np.repeat(np.arange(len(rows_of_fold), dtype=np.int32), [len(rows) for rows in rows_of_fold.values()])
    row = np.concatenate(list(rows_of_fold.values()))
    order = np.lexsort((fold, row))
    return Listed(tuple(rows_of_fold), row[order], fold[order], tuple(notices))


def has_own_split(dataset: Dataset) -> bool:
    return len(dataset.splits.keys() - set(dataset.unlabelled_splits)) > 1


def own_split(dataset: Dataset) -> Listed:
    if not has_own_split(dataset):
        raise DatasetError(f"{dataset.root} has no split of its own.", Fix.NAME_SPLIT, Fix.NEW_SPLIT)
    notices = [Notice(Code.UNLABELLED_SPLIT, {"name": name}) for name in dataset.unlabelled_splits]
    labelled = {name: rows for name, rows in dataset.splits.items() if name not in dataset.unlabelled_splits}
    return from_rows(labelled, notices)


def read_fold_table(path: Path, dataset: Dataset) -> Listed:
    index = ImageIndex(dataset.images)
    table = read_table(path, index)
    rows: dict[str, set[int]] = {}
    strays = table.lost_rows
    for line, name, value in table.pairs(table.value_column("fold", SPLIT_COLUMNS)):
        if (row := index.find(name)) is None:
            strays.append(f"line {line}: {index.why_not(name)}")
        elif value:
            rows.setdefault(_fold_name(unescaped(value)), set()).add(row)
    unlisted = sorted(set(np.flatnonzero(dataset.usable).tolist()).difference(*rows.values()))
    rows.pop("dropped", None)
    if not 2 <= len(rows) <= MAX_FOLDS:
        raise DatasetError(
            f"{path.name} puts this dataset's images in {len(rows)} folds "
            f"({few(rows) or few(strays, 1) or 'no row has one'}). A split has 2 to {MAX_FOLDS}."
        )
    notices = [about_strays(strays, path)] if strays else []
    if unlisted:
        notices.append(
            Notice(
                Code.NO_FOLD,
                {"images": [dataset.images[row] for row in unlisted], "table": path.name},
                (Remedy(Fix.LIST_THEM),),
            )
        )
    order = sorted(rows, key=lambda name: ({"train": 0, "val": 1, "test": 3}.get(name, 2), len(name), name))
    listed = from_rows({name: np.array(sorted(rows[name]), np.intp) for name in order}, notices)
    return replace(listed, uncovered=tuple(unlisted))


def _fold_name(value: str) -> str:
    value = folded(value)
    if number := re.fullmatch(r"(?:fold[ _-]?)?(\d{1,6})(?:[.,]0+)?", value):
        return f"fold{int(number[1])}"
    return exact_split(value.strip(".")) or value
