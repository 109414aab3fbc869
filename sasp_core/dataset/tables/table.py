"""Tables with one column of image names, as spreadsheets and people save them."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from sasp_core.dataset.files.text import folded, read_text
from sasp_core.dataset.tables.names import ImageIndex
from sasp_core.errors import DatasetError

IMAGE_COLUMNS = (
    *("image", "filename", "imagename", "imagepath", "filepath", "imagefile", "file", "path", "imageid"),
    *("img", "imgname", "imgpath", "images", "photo", "name", "id"),
)
SPLIT_COLUMNS = ("fold", "split", "subset", "set", "partition", "kfold", "foldid")
WORKBOOKS = (".xlsx", ".xls", ".ods", ".numbers")
MAX_VALUE = 200
"""A column with longer values holds captions or masks, not something to group by."""
_SEPARATORS = ",;\t|"
_SAMPLE = 60

csv.field_size_limit(2**26)  # one cell can hold every box of an image


def key(header: str) -> str:
    """A column's name without case, spaces or punctuation."""
    return re.sub(r"[\W_]+", "", folded(header))


def numbered_headers(count: int) -> list[str]:
    return [f"column {at + 1}" for at in range(count)]


@dataclass(frozen=True)
class Table:
    name: str
    headers: list[str]
    image_column: int
    rows: list[list[str]]  # as wide as the headers
    lines: list[int]
    too_wide: list[int]  # lines left out because they have more cells than there are headers
    faults: list[str] = field(default_factory=list)  # why other lines were left out
    swallowed: dict[int, int] = field(default_factory=dict)  # by line, the rows that lie inside its unclosed quote

    @property
    def has_header(self) -> bool:
        return self.headers != numbered_headers(len(self.headers))

    def column(self, *names: str) -> int | None:
        """The first of these names that the table has."""
        if len(names) == 1 and names[0] in self.headers:  # "C" and "C++" have one key
            return self.headers.index(names[0])
        keys = [key(header) for header in self.headers]
        return next((keys.index(key(name)) for name in names if key(name) in keys), None)

    def value_column(self, role: str, names: Sequence[str]) -> int:
        """The column with one of these names, or else the only one beside the image's."""
        others = [index for index, header in enumerate(self.headers) if header and index != self.image_column]
        found = self.column(*names)
        if found is None and len(others) != 1:
            raise DatasetError(
                f"{self.name} has the columns {', '.join(self.headers)}. Which is the {role}? Call it {names[0]!r}."
            )
        return others[0] if found is None else found

    @property
    def lost_rows(self) -> list[str]:
        """A reason for each row that an unclosed quote has swallowed."""
        return [f"line {line}: {UNCLOSED}" for line, count in self.swallowed.items() for _ in range(count)]

    def pairs(self, column: int) -> Iterator[tuple[int, str, str]]:
        """Line, image name and value. A table with a row that is too wide is refused."""
        if self.too_wide:
            raise DatasetError(f"{self.name}, line {self.too_wide[0]}: {TOO_WIDE}.")
        return ((line, row[self.image_column], row[column]) for line, row in zip(self.lines, self.rows, strict=True))


@dataclass(frozen=True, eq=False)
class SideTable:
    """A table in a dataset's folder."""

    file: str
    table: Table
    matched: list[tuple[int, list[str]]]  # an image's row, and cells


TOO_WIDE = "the row has more cells than the header; put quotes around values that contain the separator"
UNCLOSED = "a quote is not closed"


def read_table(path: Path, index: ImageIndex, example: str = "image,group") -> Table:
    """Finds the separator and the header row. Titles, empty rows and repeated headers are passed over."""
    if path.suffix.lower() in WORKBOOKS:
        raise DatasetError(f"{path.name} is a spreadsheet workbook. Save the sheet as CSV.")
    text = read_text(path)
    try:
        layouts = [layout for separator in _SEPARATORS if (layout := _layout(text, separator, index))]
        if not layouts:
            raise DatasetError(
                f"{path.name} has no column of image names beside another column. It needs a header such as "
                f"'{example}', with commas, semicolons or tabs between the cells."
            )
        _, separator, header_line, headers, image_column = max(layouts, key=lambda layout: layout[0])
        table, has_quotes = Table(path.name, headers, image_column, [], [], []), '"' in text
        for line, cells in _rows(text, separator):
            if line <= header_line or cells == headers:
                continue
            if has_quotes and (lost := _rows_inside(cells, separator, image_column, index)):
                table.swallowed[line] = lost + 1
                table.faults.append(f"line {line}: {UNCLOSED}, so {lost + 1:,} rows are read as one")
            elif len(cells) > len(headers):
                table.too_wide.append(line)
            else:
                cells += [""] * (len(headers) - len(cells))
                table.rows.append(cells)
                table.lines.append(line)
    except csv.Error as error:
        raise DatasetError(f"{path.name} is not a readable table: {error}") from error
    return table


def _rows(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    last = 0
    for row in reader:
        first, last = last + 1, reader.line_num
        cells = list(map(str.strip, row))
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            yield first, cells


def _rows_inside(cells: list[str], separator: str, image_column: int, index: ImageIndex) -> int:
    """How many rows a quote has swallowed. A cell may well have several lines, but those do not name images."""
    lines = [line.split(separator) for cell in cells if "\n" in cell or "\r" in cell for line in cell.splitlines()[1:]]
    names = (line[image_column].strip(' "') for line in lines if len(line) > max(1, image_column))
    return len(lines) * any(map(index.find_all, names))


def _layout(text: str, separator: str, index: ImageIndex) -> tuple[tuple[int, int], str, int, list[str], int] | None:
    """How well the separator fits, the separator, the header's line, the headers, and the image column."""
    sample = list(islice(_rows(text[: 2**22], separator), _SAMPLE))
    wide = [(line, cells) for line, cells in sample if sum(map(bool, cells)) > 1]
    hits = Counter(at for _, cells in wide for at, cell in enumerate(cells[:50]) for _ in range(index.fit(cell)))
    named = [
        (hits[at], -IMAGE_COLUMNS.index(key(cell)), -line, cells, at)
        for line, cells in wide
        for at, cell in enumerate(cells)
        if key(cell) in IMAGE_COLUMNS and not index.find_all(cell)
    ]
    if named and (best := max(named, key=lambda one: (one[0] > 0, *one[1:3])))[0] >= bool(hits):
        return (best[0], len(best[3])), separator, -best[2], best[3], best[4]
    if not hits:
        return None
    column, count = hits.most_common(1)[0]
    width = max(len(cells) for _, cells in wide)
    line, first = next((line, cells) for line, cells in wide if len(cells) == width)
    if any(index.find_all(cell) for _, cells in wide[:1] for cell in cells) or index.find_all(first[column]):
        return (count, 0), separator, 0, numbered_headers(width), column
    return (count, 0), separator, line, first, column
