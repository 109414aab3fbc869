"""CSV files of boxes: a `bbox` column (wheat 2020), `BoxesString` (GWHD 2021), or a column per coordinate."""

import math
import re
from collections.abc import Callable

from sasp_core.dataset.draft import Draft
from sasp_core.dataset.formats.side_tables import CLASS_COLUMNS, note_columns, table_files
from sasp_core.dataset.listing import Listing, folder_of, stem_of
from sasp_core.dataset.split_names import split_in_path
from sasp_core.dataset.tables import TOO_WIDE, Table, read_table
from sasp_core.dataset.text import number, read_text
from sasp_core.errors import DatasetError
from sasp_core.words import few

_Corners = tuple[float, float, float, float]
_Parser = Callable[[list[str]], list[_Corners]]

_BOX_HEADER = re.compile(r"(?<![a-z])(b?box|boxes|x[ _-]?(min|1|center)|bounding[ _]?box)", re.IGNORECASE)
_XY_HEADER = re.compile(r"""(^|[,;\t|])["' ]*(x|left)["' ]*[,;\t|]["' ]*(y|top)["' ]*[,;\t|]["' ]*w""", re.I | re.M)
_CORNER_COLUMNS = (("xmin", "ymin", "xmax", "ymax"), ("x1", "y1", "x2", "y2"), ("left", "top", "right", "bottom"))
_SIZE_COLUMNS = (
    *(("x", "y", "w", "h"), ("x", "y", "width", "height"), ("left", "top", "width", "height")),
    *(("xmin", "ymin", "w", "h"), ("xmin", "ymin", "width", "height"), ("bboxx", "bboxy", "bboxwidth", "bboxheight")),
)


def find(listing: Listing) -> list[str]:
    return [file for file in table_files(listing) if _has_boxes(listing, file)]


def _has_boxes(listing: Listing, file: str) -> bool:
    try:
        start = "\n".join(read_text(listing.root / file)[:4000].splitlines()[:12])
    except DatasetError:
        return True  # so that reading it reports why not
    is_named_so = any(word in stem_of(file).lower() for word in ("annot", "boxes"))
    return bool(is_named_so or _BOX_HEADER.search(re.sub(r"\S+\.\w{3,4}\b", "", start)) or _XY_HEADER.search(start))


def read(draft: Draft, files: list[str]) -> None:
    found: list[tuple[int, str, _Corners, str, str]] = []
    has_failed = False
    for file in files:
        try:
            table = read_table(draft.listing.root / file, draft.index)
            found += _read_table(draft, file, table)
        except DatasetError as error:
            draft.report(file, error)
            has_failed = True
    folders = {folder_of(draft.listing.images[row]) for row in draft.described}
    for row, image in enumerate(draft.listing.images):
        if row not in draft.described and (has_failed or folder_of(image) not in folders):
            draft.unknown.add(row)
    if draft.unknown and draft.described:
        names = few(draft.listing.images[row] for row in sorted(draft.unknown))
        draft.report(files[0], f"no usable table covers {len(draft.unknown):,} images, so they get no fold: {names}")
    draft.add_named_boxes(found)


def _read_table(draft: Draft, file: str, table: Table) -> list[tuple[int, str, _Corners, str, str]]:
    used, parse = _layout(table)
    class_column = _class_column(table, used)
    size_columns = [table.column(f"image{side}", side) for side in ("width", "height")]
    size_columns = [None, None] if set(size_columns) & set(used) else size_columns
    for line in table.too_wide:
        draft.report(file, f"line {line}: {TOO_WIDE}")
    labelled_elsewhere, split = set(draft.described), split_in_path(file)
    frames, found, matched = {}, [], []
    row_of_name: dict[str, int | None] = {}
    for line, cells in zip(table.lines, table.rows, strict=True):
        name = cells[table.image_column]
        if name not in row_of_name:
            row = row_of_name[name] = draft.index.find(name, file)
            if row is None:
                draft.report(file, f"line {line}: {draft.index.why_not(name, file)}")
            elif row in labelled_elsewhere:
                draft.report(file, f"line {line}: another table labels {name} too; that one's boxes are used")
        if (row := row_of_name[name]) is None:
            continue
        matched.append((row, cells))
        if row not in frames:
            width, height = (math.nan if at is None else number(cells[at]) for at in size_columns)
            frames[row] = draft.frame(row, width, height, file)
        label = "object" if class_column is None else cells[class_column]
        try:
            boxes = [] if row in labelled_elsewhere else parse([cells[at] for at in used])
        except ValueError:
            draft.report(file, f"line {line}: expected boxes of four numbers, found {cells[used[0]][:60]!r}")
            continue
        if boxes and not label:
            draft.report(file, f"line {line}: the box has no class, and is left out")
        else:
            found += [(row, label, box, file, line) for box in boxes]
    if found and max(box[2] for _, _, box, *_ in found) <= 1.5:
        raise DatasetError(f"the boxes in {table.name} look like fractions of the image; give them in pixels")
    draft.described |= frames.keys()
    if not note_columns(draft, table, matched, skip={*used, *size_columns, class_column}) and split:
        draft.splits[split] |= frames.keys()
    return [(row, label, frames[row].box(*box), file, f"line {line}") for row, label, box, file, line in found]


def _class_column(table: Table, used: list[int]) -> int | None:
    """By its name, or else the one column of words that differs between the boxes of an image."""
    if (named := table.column(*CLASS_COLUMNS, "name", "column 6")) not in (None, table.image_column):
        return named
    images = len({cells[table.image_column] for cells in table.rows})
    varying = [
        at
        for at in set(range(len(table.headers))) - set(used)
        if len({(cells[table.image_column], cells[at]) for cells in table.rows}) > images
        and all(math.isnan(number(cells[at])) for cells in table.rows[:100])
    ]
    if len(varying) > 1:
        raise DatasetError(f"{table.name}: is the class in {few(table.headers[at] for at in varying)}? Call it 'class'")
    return varying[0] if varying else None


def _layout(table: Table) -> tuple[list[int], _Parser]:
    """The columns that hold the boxes, and how to read their cells."""
    layouts: list[tuple[tuple[str, ...], _Parser]] = [(("BoxesString",), _boxes_string)]
    layouts += [(names, _corners) for names in _CORNER_COLUMNS]
    layouts += [(names, _corner_and_size) for names in _SIZE_COLUMNS]
    layouts += [(("bbox",), lambda cells: _corner_and_size(re.findall(r"[^\s,;\[\]()]+", cells[0])))]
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
    return [(x, y, x + max(width, 0), y + max(height, 0)) for x, y, width, height in _corners(cells)]


def _boxes_string(cells: list[str]) -> list[_Corners]:
    parts = [] if re.fullmatch(r"no[ _]?box", cells[0], re.IGNORECASE) else cells[0].split(";")
    return [box for part in parts for box in _corners(part.split())]
