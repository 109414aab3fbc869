"""Anybody's table of image and fold."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sasp_core.dataset.files.split_names import exact_split
from sasp_core.dataset.files.text import folded
from sasp_core.dataset.model import Dataset
from sasp_core.dataset.structure.groups import is_blank
from sasp_core.dataset.tables.names import ImageIndex
from sasp_core.dataset.tables.table import SPLIT_COLUMNS, read_table
from sasp_core.errors import DatasetError
from sasp_core.rows import Rows
from sasp_core.settings import MAX_FOLDS
from sasp_core.storage.tables import unescaped
from sasp_core.words import few


@dataclass(frozen=True, eq=False)
class FoldTable:
    rows_of_fold: dict[str, Rows]  # an image may be in two
    dropped: int
    unlisted: list[str]  # images that the table should speak of, and does not
    strays: list[str]  # for each row that gives no image a fold, the reason


def read_fold_table(path: Path, dataset: Dataset) -> FoldTable:
    index = ImageIndex(dataset.images)
    table = read_table(path, index, "image,fold")
    rows: dict[str, set[int]] = {}
    strays = table.lost_rows
    for line, name, value in table.pairs(table.value_column("fold", SPLIT_COLUMNS)):
        if not (found := index.find_all(name)):
            strays += [f"line {line}: {index.why_not(name)}"] * (folded(value) not in ("", "dropped"))
        elif value:
            rows.setdefault(fold_name(unescaped(value)), set()).update(found)
    return _in_folds(rows, dataset, path.name, strays)


def from_column(values: Sequence[str], dataset: Dataset, title: str, *, of_entries: bool = True) -> FoldTable:
    """A fold for each entry of the dataset, or else for each image."""
    rows: dict[str, set[int]] = {}
    name_of_value = {value: fold_name(value) for value in set(values) if not is_blank(value)}
    places = dataset.entries_and_rows if of_entries else (np.arange(len(dataset)),) * 2
    for at, row in zip(*(one.tolist() for one in places), strict=True):
        if name := name_of_value.get(values[at]):
            rows.setdefault(name, set()).add(row)
    return _in_folds(rows, dataset, title, [])


def _in_folds(rows: dict[str, set[int]], dataset: Dataset, title: str, strays: list[str]) -> FoldTable:
    unlisted = sorted(set(np.flatnonzero(dataset.usable).tolist()).difference(*rows.values()))
    dropped = len(rows.pop("dropped", ()))
    if not 2 <= len(rows) <= MAX_FOLDS:
        raise DatasetError(
            f"{title} puts this dataset's images in {len(rows)} folds "
            f"({few(rows) or few(strays, 1) or 'no row has one'}). A split has 2 to {MAX_FOLDS}."
        )
    order = sorted(rows, key=lambda name: ({"train": 0, "val": 1, "test": 3}.get(name, 2), len(name), name))
    rows_of_fold = {name: np.array(sorted(rows[name]), np.intp) for name in order}
    return FoldTable(rows_of_fold, dropped, [dataset.images[row] for row in unlisted], strays)


def fold_name(value: str) -> str:
    value = folded(value)
    if number := re.fullmatch(r"(?:fold[ _-]?)?(\d{1,6})(?:[.,]0+)?", value):
        return f"fold{int(number[1])}"
    return exact_split(value.strip(".")) or value
