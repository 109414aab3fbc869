"""A DataFrame or a CSV whose rows are the dataset: a path each, to anywhere, and any other columns."""

import json
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sasp_core.dataset.files import members
from sasp_core.dataset.files.listing import sample
from sasp_core.dataset.files.text import read_text
from sasp_core.dataset.kinds import IMAGE_SUFFIXES, holder_of, kind_of, suffix_of
from sasp_core.dataset.model import PathList
from sasp_core.dataset.tables.names import ImageIndex
from sasp_core.dataset.tables.table import IMAGE_COLUMNS, MAX_VALUE, key, read_table
from sasp_core.errors import DatasetError
from sasp_core.fixes import Fix
from sasp_core.paths import user_path
from sasp_core.settings import ReadOptions
from sasp_core.storage.tables import unescaped
from sasp_core.words import few

if TYPE_CHECKING:
    import pandas as pd

LIST_SUFFIXES = (".csv", ".tsv", ".txt")

_BOXES = {"bbox", "xmin", "boxesstring", "x1"}
_SAMPLE = 20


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
    headers = [str(name) for name in frame.columns]
    if not len(frame):
        raise DatasetError("The DataFrame has no rows.")
    cells = list(map(list, zip(*(_as_texts(frame.iloc[:, at]) for at in range(len(headers))), strict=True)))
    column = _image_column("The DataFrame", headers, cells, options.image_column)
    return _resolved(headers, cells, column, Path.cwd(), options, frame.index)


def from_file(path: Path, options: ReadOptions) -> PathList | None:
    """None for a file of labels, whose images lie below its own folder. Relative paths start there."""
    lines = [line.strip().strip('",;') for line in read_text(path).splitlines()]
    lines = [line for line in lines if line and not line.startswith("# ")]
    if is_one_column := bool(lines) and all(
        _is_a_path(one) and not re.search("[,;\t|]", one) for one in lines[1:] or lines
    ):
        has_header = not _is_a_path(lines[0])
        headers, cells = [lines[0] if has_header else "image"], [[line] for line in lines[has_header:]]
    else:
        try:
            table = read_table(path, _Paths())
        except DatasetError:
            if options.image_column:
                raise
            return None
        headers, cells = table.headers, table.rows
    starts = (path.parent, Path.cwd())
    if not options.image_column:
        paths = [cell for row in sample(cells, _SAMPLE) for cell in row if _is_a_path(cell)]
        found = [
            (cell, _absolute(cell, start))
            for cell in paths
            for start in starts
            if members.stamp(_absolute(cell, start))
        ]
        is_far = any(Path(cell).is_absolute() or not Path(file).is_relative_to(path.parent) for cell, file in found)
        if not (is_one_column or is_far) or _BOXES & set(map(key, headers)):
            return None
    if not is_one_column and (faults := [*table.faults, *(f"line {at} has too many cells" for at in table.too_wide)]):
        raise DatasetError(f"{path.name}: {few(faults, 3)}. Put quotes around values that contain the separator.")
    column = _image_column(path.name, headers, cells, options.image_column)
    cells = [list(map(unescaped, row)) for row in cells]
    some = [row[column] for row in sample(cells, _SAMPLE)]
    start = max(starts, key=lambda start: sum(bool(members.stamp(_absolute(cell, start))) for cell in some))
    return _resolved(headers, cells, column, start, options)


def _as_texts(column: "pd.Series[Any]") -> list[str]:
    """A missing value is blank. So is a vector, which is no label."""
    if column.dtype.kind == "f" and (column.dropna() % 1 == 0).all():  # whole numbers with a gap
        column = column.astype("Int64")

    def text(value: Any) -> str:
        if isinstance(value, str | os.PathLike) or not hasattr(value, "__len__") or isinstance(value, bytes):
            return str(value).strip()
        return json.dumps(list(map(str, value))) if len(value) <= MAX_VALUE // 8 else ""

    return ["" if is_missing else text(value) for value, is_missing in zip(column.tolist(), column.isna(), strict=True)]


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
    return os.path.normpath(os.path.join(start, os.path.expanduser(cell.replace("\\", "/"))))  # noqa: PTH111, PTH118


def _resolved(
    headers: list[str], cells: list[list[str]], column: int, start: Path, options: ReadOptions, index: Any = None
) -> PathList:
    if blank := [at + 1 for at, row in enumerate(cells) if not row[column]]:
        raise DatasetError(f"{len(blank):,} rows have no path in {headers[column]!r}: {few(blank)}. Leave them out.")
    start = user_path(options.images) if options.images else start
    paths = [_absolute(row[column], start) for row in cells]
    if missing := [path for path in dict.fromkeys(paths) if not (os.path.isfile(path) or members.stamp(path))]:  # noqa: PTH113
        raise DatasetError(
            f"{len(missing):,} of the {len(paths):,} files in {headers[column]!r} do not exist: {few(missing, 3)}. "
            "Correct the paths, or leave those rows out.",
            Fix.NAME_START,
        )
    try:
        folder = os.path.commonpath({os.path.dirname(members.outermost(path)) for path in paths})  # noqa: PTH120
    except ValueError as error:
        raise DatasetError("The images lie on several drives. Link their folders into one.") from error
    files = [f"./{path[len(folder) :].lstrip(os.sep).replace(os.sep, '/')}" for path in paths]
    return PathList(Path(folder), headers, cells, column, files, index)
