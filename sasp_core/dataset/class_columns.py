"""Which of a table's columns hold classes, and the classes in their cells."""

import math
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from enum import IntEnum

from sasp_core.dataset.listing import IMAGE_SUFFIXES
from sasp_core.dataset.split_names import exact_split
from sasp_core.dataset.tables import MAX_VALUE, SPLIT_COLUMNS, SideTable, key
from sasp_core.dataset.text import folded, number, parse_json, plain
from sasp_core.errors import DatasetError
from sasp_core.storage.tables import unescaped

USUAL = (
    *("class", "label", "classname", "category", "labelname", "celltype", "classid", "categoryid", "labels"),
    "species",
)
_PLAIN = re.compile(r".*(labels?|class(es)?|diagnosis)(name|id|idx|index)?s?|(dx|tag|finding|target|breed|disease)s?")
_METADATA = re.compile(
    r"(patient|subject|participant|individual|person|animal|lesion|study|series|slide|specimen|case|video|sequence|seq"
    r"|clip|track|flight|recording|source|site|hospital|cent(er|re)|location|locali[sz]ation|domain|city|country|farm"
    r"|region|plot|field|camera|device|scanner|sensor|group|batch|session|visit|scene|frame|cluster|user|author)"
    r"(id|ids|no|nr|num|number|name|uid|code)?"
    r"|(patient|subject)?age(approx|years)?|.*(sex|gender|date|time|timestamp|year|width|height|licen[cs]e|confidence|caption|text|url|path)"
    r"|(roi)?[xy][12]?|is(val(id)?|train(ing)?|test)|(k?fold|split|cv)\w*|sha256|encodedpixels|rle|segmentation|predictionstring|polygons?|b?box(es)?|unnamed\d*|index|id"
)
_YES, _NO = {"1", "true", "yes"}, {"0", "-1", "false", "no", ""}  # CheXpert's -1 is "uncertain", CelebA's "no"
_BLANKS = ("", "nan", "n/a", "#n/a", "null", "[]")


class Sureness(IntEnum):
    POSSIBLE = 0
    PLAIN = 1
    USUAL = 2  # by one of the usual names
    ASKED = 3


@dataclass(frozen=True)
class Candidate:
    """One column, or several of 0 and 1. Its name is what `--class-column` takes."""

    headers: tuple[str, ...]
    sureness: Sureness

    @property
    def name(self) -> str:
        return ",".join(self.headers)

    def columns_in(self, side: SideTable) -> list[int]:
        found = (side.table.column(header) for header in self.headers)
        return [at for at in found if at is not None and at != side.table.image_column]


def asked_for(name: str, tables: Sequence[SideTable]) -> Candidate:
    for headers in ((name,), tuple(part.strip() for part in name.split(","))):
        for side in tables:
            if len(found := Candidate(headers, Sureness.ASKED).columns_in(side)) == len(headers):
                return Candidate(tuple(side.table.headers[at] for at in found), Sureness.ASKED)
    headers = tuple(dict.fromkeys(header for side in tables for header in side.table.headers if header))
    has = f"The columns are: {', '.join(headers)}." if headers else "No table there names the images."
    raise DatasetError(f"No table has a column {name!r} beside the images' names. {has}")


def candidates_in(side: SideTable, *, is_named_so: bool) -> list[Candidate]:
    """`is_named_so`: the file's name says that it holds labels, so a column that stands alone is the class."""
    table = side.table
    others = [at for at, header in enumerate(table.headers) if header and at != table.image_column]
    cells = {at: [_tidy(row[at]) for _, row in side.matched] for at in others}
    others = [at for at in others if key(table.headers[at]) in USUAL or _may_be_class(table.headers[at], cells[at])]
    flags = [at for at in others if {value.lower() for value in cells[at]} <= _YES | _NO]
    found = []
    if len(flags) > 1:
        is_one_hot = all(sum(cells[at][line].lower() in _YES for at in flags) == 1 for line in range(len(side.matched)))
        is_plain = is_one_hot or (2 * len(flags) > len(others) and (is_named_so or len(flags) > 2))
        found.append(Candidate(tuple(table.headers[at] for at in flags), Sureness(is_plain)))
        others = [at for at in others if at not in flags or key(table.headers[at]) in USUAL]
    if not table.has_header:  # Tiny ImageNet has a class and then a box; a list of boxes alone has no class
        is_class = len(table.headers) == 2 or (others and others[0] == 1 and math.isnan(number(cells[1][0])))
        return found + [Candidate((table.headers[at],), Sureness.PLAIN) for at in others[:1] if is_class]
    for at in others:
        name, values = key(table.headers[at]), [value for value in cells[at] if value]
        if name in USUAL:
            found.append(Candidate((table.headers[at],), Sureness.USUAL))
        elif _PLAIN.fullmatch(name) or (is_named_so and len(others) == 1 and not found):
            found.append(Candidate((table.headers[at],), Sureness.PLAIN))
        elif 1 < len({name for names in _split(values, name).values() for name in names}) <= 0.75 * len(values):
            found.append(Candidate((table.headers[at],), Sureness.POSSIBLE))
    return found


def _may_be_class(header: str, cells: list[str]) -> bool:
    """Not metadata by its name, nor a measure, a split, a path or a caption by its values."""
    values = {cell for cell in cells if cell}
    is_metadata = key(header) in SPLIT_COLUMNS or _METADATA.fullmatch(key(header))
    if is_metadata or not values or all(map(exact_split, values)):
        return False
    return not any(
        number(value) % 1 > 0 or len(value) > 5 * MAX_VALUE or value.rpartition(".")[2].lower() in IMAGE_SUFFIXES
        for value in values
    )


def _tidy(cell: str) -> str:
    """`1.0` is `1`, as a spreadsheet or pandas may have saved it."""
    text = plain(cell)
    if whole := re.fullmatch(r"(-?\d+)(?:\.0+)?", text):
        return whole[1]
    return "" if text.casefold() in _BLANKS else unescaped(cell)


def classes_in(candidate: Candidate, side: SideTable, everywhere: Collection[str]) -> list[list[str] | None]:
    """Each matched row's classes, or None if its cells are blank. `everywhere`: the column's cells in all tables."""
    columns, headers = candidate.columns_in(side), side.table.headers
    rows = [[_tidy(cells[at]) for at in columns] for _, cells in side.matched]
    if len(candidate.headers) == 1:
        names_of = _split({_tidy(cell) for cell in everywhere} - {""}, key(candidate.headers[0]))
        is_empty_list = [cells[columns[0]] == "[]" for _, cells in side.matched]
        return [
            names_of.get(row[0], [] if is_empty else None) for row, is_empty in zip(rows, is_empty_list, strict=True)
        ]
    names = [unescaped(headers[at]) if side.table.has_header else str(columns.index(at)) for at in columns]
    return [
        [name for name, cell in zip(names, row, strict=True) if cell.lower() in _YES or number(cell) == 1]
        if any(row)
        else None
        for row in rows
    ]


def _split(cells: Collection[str], column: str) -> dict[str, list[str]]:
    """Each cell's classes. A space or a comma parts them only if the cells bear that out: "Snake weed" is one."""
    values = set(cells)
    if all(re.fullmatch(r"-?\d+,0+|-?\d+", value) for value in values) and not column.endswith("s"):
        return {value: [value.partition(",")[0]] for value in values}
    if all(value[0] + value[-1] in ("[]", "()") for value in values):
        return {value: _listed(value) for value in values}
    for separator in ("|", ";", ",", " "):
        parts = {value: [one for one in map(_tidy, map(str.strip, value.split(separator))) if one] for value in values}
        if any(len(some) > 1 for some in parts.values()) and (separator in "|;" or _are_tags(parts, separator, column)):
            return parts
    return {value: [value] for value in values}


def _listed(cell: str) -> list[str]:
    """A list as JSON or Python prints it."""
    try:
        return [str(item).strip() for item in parse_json(cell, "the cell")]
    except DatasetError:
        items = re.findall(r"""'([^']*)'|"([^"]*)"|([^\s,'"]+(?: [^\d\s,'"]+)*)""", cell[1:-1])
        return ["".join(item).strip() for item in items]


def _are_tags(parts: dict[str, list[str]], separator: str, column: str) -> bool:
    several = [[folded(part) for part in some] for some in parts.values() if len(some) > 1]
    alone = {folded(some[0]) for some in parts.values() if len(some) == 1}
    uses = Counter(folded(part) for some in parts.values() for part in set(some))
    if all(part.isdecimal() for part in uses) or 2 * sum(set(some) <= alone for some in several) >= len(several):
        return True
    recurring = sum(count > 1 for count in uses.values())
    if column.endswith("s") and not column.endswith(("ss", "is", "species", "us")):
        is_list = separator == "," or column.endswith("tags") or any("_" in part for part in uses)
        return is_list or (len(parts) > len(uses) and len({len(some) for some in parts.values()}) > 2)
    return separator == "," and 2 * recurring > len(uses) and bool(alone)
