"""Groups: images that metadata keeps together."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from sasp_core.codes import Code
from sasp_core.dataset.files.listing import name_of
from sasp_core.dataset.files.text import folded
from sasp_core.dataset.model import Dataset
from sasp_core.dataset.tables.names import ImageIndex
from sasp_core.dataset.tables.table import key, read_table
from sasp_core.errors import DatasetError
from sasp_core.notices import Notice, texts
from sasp_core.paths import user_path
from sasp_core.settings import GroupSource
from sasp_core.words import few

NO_GROUP = -1
_BLANKS = ("", "nan", "n/a", "#n/a", "null", "<na>")  # not "NA", which may be a place


@dataclass(frozen=True, eq=False)
class Groups:
    names: tuple[str, ...]
    group_of_image: NDArray[np.int32]
    notices: tuple[Notice, ...] = ()  # what did not match

    @property
    def sizes(self) -> NDArray[np.intp]:
        return np.bincount(self.group_of_image[self.group_of_image != NO_GROUP], minlength=len(self.names))

    @property
    def name_of_image(self) -> NDArray[np.str_]:
        return np.array([*self.names, ""])[self.group_of_image]


def is_blank(value: str) -> bool:
    return folded(value) in _BLANKS


def metadata_column(dataset: Dataset, name: str) -> list[str] | None:
    """In any spelling of its name, with "" for each blank."""
    if (column := next((one for one in dataset.metadata if key(one) == key(name)), None)) is None:
        return None
    blanks = set(filter(is_blank, set(values := dataset.metadata[column].tolist())))
    return ["" if value in blanks else value for value in values]


def columns_of(dataset: Dataset) -> list[str]:
    return list(dict.fromkeys([*(dataset.listed.headers if dataset.listed else ()), *dataset.metadata]))


def _listed_column(dataset: Dataset, name: str) -> list[str]:
    """One of a list's that is no metadata, as it is the class or gives an image two values. Empty if there is none."""
    if not (listed := dataset.listed) or dataset.roots or key(name) not in (keys := list(map(key, listed.headers))):
        return []
    values, at = [""] * len(dataset), keys.index(key(name))
    for entry, row in zip(*(one.tolist() for one in dataset.entries_and_rows), strict=True):
        if not is_blank(value := listed.cells[entry][at]):
            if values[row] and folded(values[row]) != folded(value):
                raise DatasetError(
                    f"{dataset.paths[row]} is listed twice, with {values[row]!r} and {value!r} in the column {name!r}. "
                    "Give both rows the same value, or leave one out."
                )
            values[row] = value
    return values


def from_values(values: Sequence[str] | NDArray[np.str_], notices: Sequence[Notice] = ()) -> Groups:
    """Values are text: "007" and "7" stay apart, "Plot A" and "plot a" do not. "" means no group."""
    spelling = {folded(value): str(value) for value in sorted(set(values) - {""}, reverse=True)}
    number = {name: at for at, name in enumerate(sorted(spelling))}
    of_value = {value: number.get(folded(value), NO_GROUP) for value in set(values)}
    group_of_image = np.array([of_value[value] for value in values], np.int32)
    return Groups(tuple(spelling[name] for name in number), group_of_image, tuple(notices))


def read_groups(dataset: Dataset, source: GroupSource) -> Groups:
    """An image that matches nothing has no group. Such images are counted and named in the notices."""
    if not source:
        return Groups((), np.full(len(dataset), NO_GROUP, np.int32))
    if source.pattern and (source.table or source.column):
        raise DatasetError("Give groups by a pattern, or by a table or column, but not both.")
    notices: list[Notice] = []
    if source.pattern:
        values = match_names(dataset.unpacked, source.pattern)
    elif source.table:
        values = _from_table(dataset, user_path(source.table), source.column, notices)
    elif not (values := metadata_column(dataset, str(source.column)) or _listed_column(dataset, str(source.column))):
        raise DatasetError(
            f"The dataset has no column {source.column!r}. It has: {few(columns_of(dataset), 20) or 'none'}."
        )
    unmatched = [image for image, value in zip(dataset.images, values, strict=True) if not value]
    if len(unmatched) == len(dataset):
        raise DatasetError(
            f"{source.pattern or source.table or source.column} gives no image a group. "
            f"The images have names such as {dataset.images[0]}. {' '.join(texts(notices))}".strip()
        )
    if unmatched:
        notices.append(Notice(Code.NO_GROUP, {"images": unmatched, "total": len(dataset)}))
    return from_values(values, notices)


def match_names(images: Sequence[str], pattern: str) -> list[str]:
    """What the pattern captures in each file name; in each whole path if it has a "/" or fits no name."""
    try:
        expression = re.compile(pattern)
    except re.error as error:
        raise DatasetError(f"The group pattern {pattern!r} is not a regular expression: {error}.") from error
    matches = [] if "/" in pattern else [expression.search(name_of(image)) for image in images]
    if not any(matches):
        matches = [expression.search(image.removeprefix("./")) for image in images]
    return ["/".join(filter(None, match.groups() or [match[0]])) if match else "" for match in matches]


def _from_table(dataset: Dataset, path: Path, column: str | None, notices: list[Notice]) -> list[str]:
    index = ImageIndex(dataset.images)
    table = read_table(path, index)
    if column and table.column(column) is None:
        raise DatasetError(f"{path.name} has no column {column!r}. It has: {', '.join(table.headers)}.")
    values, strays = [""] * len(dataset), table.lost_rows
    for line, name, value in table.pairs(table.value_column("group", [column] if column else ["group", "groupid"])):
        if not (rows := index.find_all(name)):
            strays.append(f"line {line}: {index.why_not(name)}")
        for row in rows:
            if value and values[row] and folded(values[row]) != folded(value):
                raise DatasetError(f"{path.name}, line {line}: {name} is in both {values[row]!r} and {value!r}.")
            if not is_blank(value):
                values[row] = value
    if strays:
        notices.append(about_strays(strays, path.name))
    return values


def about_strays(reasons: list[str], table: str) -> Notice:
    """From a reason for each row that matched no image."""
    return Notice(Code.STRAY_ROWS, {"count": len(reasons), "rows": list(dict.fromkeys(reasons)), "table": table})
