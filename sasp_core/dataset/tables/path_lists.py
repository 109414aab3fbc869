"""A DataFrame or a CSV whose rows are the dataset: a path each, to anywhere, and any other columns."""

import json
import os
import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence, Set
from dataclasses import replace
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sasp_core.dataset.files import members
from sasp_core.dataset.files.listing import sample
from sasp_core.dataset.files.split_names import split_in
from sasp_core.dataset.files.text import read_text
from sasp_core.dataset.kinds import IMAGE_SUFFIXES, holder_of, kind_of, suffix_of
from sasp_core.dataset.model import PathList
from sasp_core.dataset.tables.names import ImageIndex
from sasp_core.dataset.tables.table import IMAGE_COLUMNS, MAX_VALUE, key, read_table
from sasp_core.errors import DatasetError
from sasp_core.fixes import Fix
from sasp_core.paths import user_path
from sasp_core.settings import ReadOptions
from sasp_core.storage import cache
from sasp_core.storage.tables import unescaped
from sasp_core.words import counted, few

if TYPE_CHECKING:
    import pandas as pd

LIST_SUFFIXES = (".csv", ".tsv", ".txt")

_BOXES = {"bbox", "xmin", "boxesstring", "x1"}
_LABEL_FOLDERS = ("annotations", "labels", "cfg", "config", "configs")
_OF_LABELS = re.compile("label|annot|class|metadata", re.IGNORECASE)
_SAMPLE = 20
_TITLES = 4  # lines above a single column, its header among them


def _is_a_path(cell: str) -> bool:
    name = holder_of(cell.strip().replace("\\", "/"))[0]
    return suffix_of(name) in IMAGE_SUFFIXES or kind_of(name) is not None


class _Paths(ImageIndex):
    """Lets a table's layout be found before there are any images."""

    def __init__(self) -> None:
        super().__init__([])

    def candidates(self, name: str, source: str) -> list[int]:
        return []

    def find_all(self, name: str, source: str = "") -> list[int]:
        return [0] * _is_a_path(name)

    def fit(self, name: str) -> int:
        return int(_is_a_path(name))


def from_frame(frame: "pd.DataFrame", options: ReadOptions) -> PathList:
    """Relative paths start in the working folder."""
    if frame.empty:
        raise DatasetError("The DataFrame is empty. It needs a column of images' paths, and a row for each.")
    headers, cells = as_cells(frame)
    column = _image_column("The DataFrame", headers, cells, options.image_column)
    return replace(_resolved(headers, cells, column, [Path.cwd()], options), index=frame.index)


def from_file(path: Path, options: ReadOptions, *, may_be_labels: bool = True) -> PathList | None:
    """None for a file of labels, whose images lie below its own folder. Relative paths start there."""
    lines = [line.strip().strip('",;') for line in read_text(path).splitlines()]
    lines = [line for line in lines if line and not line.startswith("# ")]
    above = list(takewhile(lambda line: not (_is_a_path(line) or "/" in line.rpartition(" ")[2]), lines[:_TITLES]))
    below = lines[len(above) :]
    if is_one_column := bool(below) and all(_is_a_path(one) and not re.search("[,;\t|]", one) for one in below):
        headers, cells = above[-1:] or ["image"], [[line] for line in below]
    else:
        try:
            table = read_table(path, _Paths())
        except DatasetError:
            if options.image_column or not may_be_labels:
                raise
            return None
        headers, cells = table.headers, table.rows
    starts = (path.parent, Path.cwd(), *path.parents[1:])
    if may_be_labels and not (options.image_column or is_one_column or _is_a_list(path, headers, cells, starts)):
        return None
    if not is_one_column and (faults := [*table.faults, *(f"line {at} has too many cells" for at in table.too_wide)]):
        raise DatasetError(f"{path.name}: {few(faults, 3)}. Put quotes around values that contain the separator.")
    column = _image_column(path.name, headers, cells, options.image_column)
    cells = [list(map(unescaped, row)) for row in cells]
    return _resolved(headers, cells, column, starts, options)


def _is_a_list(path: Path, headers: list[str], cells: list[list[str]], starts: Sequence[Path]) -> bool:
    """Do its paths lead away from the folder that it would label? Or is its one column of them called a path?"""
    some = [(at, cell) for row in sample(cells, _SAMPLE) for at, cell in enumerate(row) if _is_a_path(cell)]
    start = _best_start([cell for _, cell in some], starts)
    found = [(at, cell, Path(file)) for at, cell in some if members.stamp(file := _absolute(cell, start))]
    if _BOXES & set(map(key, headers)):
        return False
    if any(Path(cell).is_absolute() or not file.is_relative_to(folder_labelled_by(path)) for _, cell, file in found):
        return True
    names = {key(headers[at]) for at, *_ in found}
    return len(names) == 1 and "path" in min(names) and not (split_in(path.stem) or _OF_LABELS.search(path.stem))


def folder_labelled_by(file: Path) -> Path:
    return file.parents[1] if file.parent.name.lower() in _LABEL_FOLDERS else file.parent


def _best_start(cells: Sequence[str], starts: Sequence[Path]) -> Path:
    return max(starts, key=lambda start: sum(bool(members.stamp(_absolute(cell, start))) for cell in cells))


def as_cells(frame: "pd.DataFrame") -> tuple[list[str], list[list[str]]]:
    """The headers and the rows, as a CSV would hold them."""
    columns = (as_texts(column) for _, column in frame.items())
    return list(map(str, frame.columns)), list(map(list, zip(*columns, strict=True)))


def as_texts(column: "pd.Series[Any]") -> list[str]:
    """A missing value is blank. So are a vector and an image's bytes, which are no labels."""
    is_fraction = column.dtype.kind == "f" or column.dtype.name == "category"

    def text(value: Any) -> str:
        if isinstance(value, str):
            return value.strip()
        if is_fraction and isinstance(value, float) and value.is_integer() and abs(value) <= 2**53:
            return str(int(value))  # a gap turns whole numbers into floats
        if isinstance(value, bytes | Mapping):
            return ""
        if not isinstance(value, Collection) or getattr(value, "ndim", 1) == 0:
            return str(value)
        items = sorted(value, key=str) if isinstance(value, Set) else value
        return json.dumps(list(map(str, items)), ensure_ascii=False) if len(value) <= MAX_VALUE // 8 else ""

    pairs = zip(column.tolist(), column.isna().tolist(), strict=True)
    return ["" if is_missing else text(value) for value, is_missing in pairs]


def _image_column(name: str, headers: list[str], cells: Sequence[list[str]], asked: str | None) -> int:
    keys, some = list(map(key, headers)), sample(cells, _SAMPLE)
    if asked and key(asked) not in keys:
        raise DatasetError(f"{name} has no column {asked!r}. It has: {few(headers, 20)}.", Fix.NAME_IMAGE_COLUMN)
    if asked:
        return headers.index(asked) if asked in headers else keys.index(key(asked))
    fitting = [at for at in range(len(headers)) if 2 * sum(_is_a_path(row[at]) for row in some) > len(some)]
    named = [at for wanted in IMAGE_COLUMNS for at in fitting if keys[at] == wanted]
    if not named and len(fitting) != 1:
        count = "several columns" if fitting else "no column"
        raise DatasetError(f"{name} has {count} of images' paths, among {few(headers, 20)}.", Fix.NAME_IMAGE_COLUMN)
    return (named or fitting)[0]


def _absolute(cell: str, start: Path) -> str:
    path = cell.replace("\\", "/")
    if os.name == "nt" or not path.startswith("/"):
        path = os.path.join(start, os.path.expanduser(path))  # noqa: PTH111, PTH118
    path = os.path.normpath(path)
    if path.isascii():
        return path
    spellings = (path, *(unicodedata.normalize(form, path) for form in ("NFC", "NFD")))  # macOS splits off accents
    return next(filter(members.stamp, spellings), path)


def _resolved(
    headers: list[str], cells: list[list[str]], column: int, starts: Sequence[Path], options: ReadOptions
) -> PathList:
    if blank := [at + 1 for at, row in enumerate(cells) if not row[column]]:
        raise DatasetError(
            f"{headers[column]!r} has no path in {counted(len(blank), 'row')}: {few(blank)}, counting from 1. "
            "Leave them out."
        )
    if options.images:
        starts = [user_path(_absolute(options.images, start)) for start in starts]
    start = _best_start([row[column] for row in sample(cells, _SAMPLE)], starts)
    paths = [_absolute(row[column], start) for row in cells]
    stamps = {path: members.stamp(path) for path in paths}
    if missing := [path for path, stamp in stamps.items() if not stamp]:
        if "://" in (address := cells[paths.index(missing[0])][column]):
            raise DatasetError(f"{headers[column]!r} holds addresses, such as {address}. Download the images first.")
        raise DatasetError(
            f"{len(missing):,} of the {len(stamps):,} files in {headers[column]!r} cannot be found: {few(missing, 3)}. "
            "Correct the paths, or leave those rows out.",
            Fix.NAME_START,
            *[Fix.NAME_IMAGE_COLUMN] * (len(missing) == len(stamps)),
        )
    try:
        on_disk = (members.outermost(path) if "#" in path else path for path in paths)
        folder = os.path.commonpath({path.rpartition(os.sep)[0] + os.sep for path in on_disk})
    except ValueError as error:
        raise DatasetError("The images lie on several drives. Link their folders into one.") from error
    files = [f"./{path[len(folder) :].lstrip(os.sep).replace(os.sep, '/')}" for path in paths]
    return PathList(user_path(folder), headers, cells, column, files, stamp=cache.digest([*stamps.values()]))
