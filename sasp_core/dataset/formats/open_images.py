"""Open Images' tables of boxes, whose sides are fractions of the image."""

import csv
import re

from sasp_core.dataset.drafts.draft import Draft
from sasp_core.dataset.drafts.side_tables import matched_rows
from sasp_core.dataset.files.listing import name_of
from sasp_core.dataset.files.split_names import split_in_path
from sasp_core.dataset.files.text import number, read_text
from sasp_core.dataset.geometry import Frame
from sasp_core.dataset.masks.pictures import Pictures
from sasp_core.dataset.tables.table import read_table

TITLE = "Open Images"

_COLUMNS = ("image.?id", "label.?name", "x.?min", "x.?max", "y.?min", "y.?max")
_HEADER = re.compile("^" + "".join(rf"(?=.*\b{name}\b)" for name in _COLUMNS), re.MULTILINE)
_OWN_ORDER = re.compile(r"\bxmin\W+xmax\W+ymin\W+ymax\b")
_ROW_OF_FRACTIONS = re.compile(r'((?<![\d.])0\.\d|[;\t"]0,\d)(.*?((?<![\d.])0\.\d|[;\t"]0,\d)){2}')
_FRACTIONS = Frame(1, 1)


def find(pictures: Pictures) -> list[str]:
    """A table in pixels may have the same columns."""
    starts = {file: pictures.listing.start(file) for file in pictures.listing.starting(_HEADER, "csv", "tsv")}
    return [file for file, start in starts.items() if _OWN_ORDER.search(start) or _ROW_OF_FRACTIONS.search(start)]


def read(draft: Draft, files: list[str]) -> None:
    names = _class_names(draft)
    for file in files:
        with draft.rejecting(None, file, "not an Open Images table"):
            table = read_table(draft.listing.root / file, draft.index)
            label, *sides = (table.column(name) or 0 for name in ("LabelName", "XMin", "YMin", "XMax", "YMax"))
            labelled_elsewhere, split = set(draft.described), split_in_path(file)
            for line, row, cells in matched_rows(draft, file, table):
                if split:
                    draft.splits_of_file[file][split].add(row)
                if row not in labelled_elsewhere:
                    draft.described.add(row)
                    shape = _FRACTIONS.box(*(number(cells[at]) for at in sides))
                    draft.add(row, names.get(cells[label], cells[label]), shape, file, f"line {line}")
    draft.unknown |= set(range(len(draft.listing.images))) - draft.described


def _class_names(draft: Draft) -> dict[str, str]:
    """Machine ids such as /m/0k4j → names. Two ids with one name keep their ids beside it."""
    names: dict[str, str] = {}
    for file in draft.listing.with_suffix("csv"):
        if "class" in name_of(file).lower():
            with draft.rejecting(None, file, "not a table of class names"):
                lines = read_text(draft.listing.root / file).splitlines()
                rows = csv.reader(lines, delimiter=";" if lines and ";" in lines[0] else ",")
                found = {cells[0].strip(): cells[1].strip() for cells in rows if len(cells) > 1 and cells[1].strip()}
                draft.used.add(file)
                names |= found
    first = {name.casefold(): key for key, name in reversed(names.items())}
    return {key: name if first[name.casefold()] == key else f"{name} ({key})" for key, name in names.items()}
