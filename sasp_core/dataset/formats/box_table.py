"""CSV files of boxes: a `bbox` column (wheat 2020), `BoxesString` (GWHD 2021), or a column per coordinate."""

import math
import re
from collections.abc import Callable

from sasp_core.dataset.drafts.draft import Draft
from sasp_core.dataset.drafts.side_tables import matched_rows, note_columns
from sasp_core.dataset.files.listing import stem_of
from sasp_core.dataset.files.split_names import split_in_path
from sasp_core.dataset.files.text import number
from sasp_core.dataset.formats import open_images
from sasp_core.dataset.formats.sidecars import doubt_unlabelled_folders
from sasp_core.dataset.masks.pictures import Pictures
from sasp_core.dataset.tables.class_columns import USUAL
from sasp_core.dataset.tables.table import Table, key, read_table
from sasp_core.errors import DatasetError
from sasp_core.fixes import Fix
from sasp_core.words import few

TITLE = "CSV of boxes"

_Corners = tuple[float, float, float, float]
_Parser = Callable[[list[str]], list[_Corners]]

_RETINANET = [
    re.compile(rf"[^,;\t]+([,;\t] ?-?[\d.]*){{4}}[,;\t]{label}") for label in (r"([^,;\t]*[^\W\d][^,;\t]*)?", r" ?\d+")
]
_VALUE = re.compile(r"[^\s,;\[\]()]+")
_CORNER_COLUMNS = (("xmin", "ymin", "xmax", "ymax"), ("x1", "y1", "x2", "y2"), ("left", "top", "right", "bottom"))
_SIZE_COLUMNS = (
    *(("x", "y", "w", "h"), ("x", "y", "width", "height"), ("left", "top", "width", "height")),
    *(("xmin", "ymin", "w", "h"), ("xmin", "ymin", "width", "height"), ("bboxx", "bboxy", "bboxwidth", "bboxheight")),
)
_HEADERS = (*_CORNER_COLUMNS, *_SIZE_COLUMNS, ("bbox",), ("boxesstring",))


def find(pictures: Pictures) -> list[str]:
    """GTSRB's `Roi.X1` and the like mark the one subject of a picture that has a class."""
    listing, found = pictures.listing, []
    for file in listing.with_suffix("csv", "tsv"):
        lines = listing.start(file).splitlines()[:12]
        cells = [{key(cell) for cell in re.split(r"[,;\t|]", line)} for line in lines]
        has_header = any(set(names) <= one for one in cells for names in _HEADERS)
        is_named_so = any(word in stem_of(file).lower() for word in ("annot", "boxes"))
        is_headless = any(row.fullmatch(line) for line in lines[:1] for row in _RETINANET[: 1 + is_named_so])
        if (has_header or is_headless) and "submission" not in file.lower():
            found.append(file)
    return [file for file in found if file not in open_images.find(pictures)]


def read(draft: Draft, files: list[str]) -> None:
    has_failed = False
    for file in files:
        try:
            _read_table(draft, file, read_table(draft.listing.root / file, draft.index))
        except DatasetError as error:
            draft.report(file, error)
            has_failed = True
    doubt_unlabelled_folders(draft)
    if has_failed:
        draft.unknown |= set(range(len(draft.listing.images))) - draft.described


def _read_table(draft: Draft, file: str, table: Table) -> None:
    used, parse = _layout(table)
    class_column = _class_column(table, used, draft.options.class_column)
    size_columns = [table.column(f"image{side}", side) for side in ("width", "height")]
    size_columns = [None, None] if set(size_columns) & set(used) else size_columns
    turn_column = table.column("rotation", "angle")
    matched, frames, found, widest = matched_rows(draft, file, table), {}, [], 0.0
    new = {row for _, row, _ in matched} - draft.described
    for line, row, cells in matched:
        if row not in frames:
            frames[row] = draft.frame(row, file, [math.nan if at is None else number(cells[at]) for at in size_columns])
        try:
            label = "object" if class_column is None else cells[class_column]
            for box in parse([cells[at] for at in used]) if row in new else ():
                found.append((row, label, frames[row].box(*box), file, f"line {line}"))
                widest = max(widest, box[2])
        except ValueError:
            draft.reject(row, file, f"line {line}: expected boxes of four numbers, found {cells[used[0]][:60]!r}")
    if found and widest <= 1.5:
        raise DatasetError(f"the boxes in {table.name} look like fractions of the image; give them in pixels")
    if turn_column is not None:
        draft.report(file, f"tools disagree on what {table.headers[turn_column]!r} means, so boxes are not turned")
    for row in frames:
        draft.describe(row, file)
    for one in found:
        draft.add(*one)
    cells_of_rows = [(row, cells) for _, row, cells in matched]
    has_split = note_columns(draft, file, table, cells_of_rows, skip={*used, *size_columns, class_column})
    if not has_split and (split := split_in_path(file)):
        draft.splits_of_file[file][split] |= frames.keys()


def _class_column(table: Table, used: list[int], asked: str | None) -> int | None:
    """By its name, or else the one column of words that differs between the boxes of an image."""
    if asked and table.column(asked) is None:
        raise DatasetError(f"{table.name} has no column {asked!r}. It has: {', '.join(table.headers)}")
    if (named := table.column(*[asked] if asked else USUAL, "name", "column 6")) not in (None, table.image_column):
        return named
    images = len({cells[table.image_column] for cells in table.rows})
    varying = [
        at
        for at in set(range(len(table.headers))) - set(used)
        if at != table.image_column
        and all(math.isnan(number(cells[at])) for cells in table.rows[:100])
        and len({(cells[table.image_column], cells[at]) for cells in table.rows}) > images
    ]
    if len(varying) > 1:
        names = few(table.headers[at] for at in sorted(varying))
        raise DatasetError(f"{table.name}: which of {names} is the class?", Fix.NAME_CLASS_COLUMN)
    return varying[0] if varying else None


def _layout(table: Table) -> tuple[list[int], _Parser]:
    """The columns that hold the boxes, and how to read their cells."""
    layouts: list[tuple[tuple[str, ...], _Parser]] = [(("BoxesString",), _boxes_string)]
    layouts += [(names, _corners) for names in _CORNER_COLUMNS]
    layouts += [(names, _corner_and_size) for names in _SIZE_COLUMNS]
    layouts += [(("bbox",), lambda cells: _corner_and_size(_VALUE.findall(cells[0])))]
    if len(table.headers) == 6:  # RetinaNet's layout has no header
        layouts += [(("column 2", "column 3", "column 4", "column 5"), _corners)]
    for names, parse in layouts:
        if len(columns := [at for name in names if (at := table.column(name)) is not None]) == len(names):
            return columns, parse
    raise DatasetError(
        f"{table.name} has the columns {', '.join(table.headers)}. Boxes need 'bbox' as [x, y, w, h], "
        "'BoxesString', 'xmin,ymin,xmax,ymax' or 'x,y,w,h'"
    )


def _corners(cells: list[str]) -> list[_Corners]:
    if not any(cells):
        return []
    x1, y1, x2, y2 = map(number, cells)
    return [(x1, y1, x2, y2)]


def _corner_and_size(cells: list[str]) -> list[_Corners]:
    if not any(cells):
        return []
    x, y, width, height = map(number, cells)
    return [(x, y, x + max(width, 0), y + max(height, 0))]


def _boxes_string(cells: list[str]) -> list[_Corners]:
    parts = [] if re.fullmatch(r"no[ _]?box", cells[0], re.IGNORECASE) else cells[0].split(";")
    return [box for part in parts for box in _corners(part.split())]
