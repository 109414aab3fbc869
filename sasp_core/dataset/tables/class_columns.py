"""Which of a table's columns hold classes, and the classes in their cells."""

import math
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from enum import IntEnum

from sasp_core.dataset.files.listing import stem_of
from sasp_core.dataset.files.split_names import exact_split
from sasp_core.dataset.files.text import folded, number, parse_json, plain
from sasp_core.dataset.kinds import IMAGE_SUFFIXES
from sasp_core.dataset.tables.measures import is_called_a_target, is_continuous
from sasp_core.dataset.tables.table import SPLIT_COLUMNS, SideTable, key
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
    r"|(roi)?[xy][12]?|is(val(id)?|train(ing)?|test)|(k?fold|split)\w*|cv\d*|sha256|unnamed\d*|index"
)
_SHAPES = re.compile(r"^(encodedpixels|rle\w*|\w*rle|segmentation|polygons?|b?box(es)?)$|^pred")  # and predictions
_NO_CLASS_FLAG = re.compile(
    r".*(sex|gender)|is(val(id)?|train(ing)?|test)|(k?fold|split)\w*|cv\d*|(patient|site|source|camera)?id|index"
)
_SPLIT_LIST = re.compile(r"partition|train_test|folds", re.IGNORECASE)
_FEW_ROWS = 10  # in which every class may well occur once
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
    is_continuous: bool = False

    @property
    def name(self) -> str:
        return ",".join(self.headers)

    def columns_in(self, side: SideTable) -> list[int]:
        found = (side.table.column(header) for header in self.headers)
        return [at for at in found if at is not None and at != side.table.image_column]


def asked_for(name: str, tables: Sequence[SideTable], format: str | None) -> Candidate:
    for headers in ((name,), tuple(part.strip() for part in name.split(","))):
        for side in tables:
            if len(found := Candidate(headers, Sureness.ASKED).columns_in(side)) == len(headers):
                titles, cells = tuple(side.table.headers[at] for at in found), _cells_of(side, found[0])
                return Candidate(titles, Sureness.ASKED, len(found) == 1 and is_continuous(titles[0], cells, format))
    headers = tuple(dict.fromkeys(header for side in tables for header in side.table.headers if header))
    has = f"The columns are: {', '.join(headers)}." if headers else "No table there names the images."
    raise DatasetError(f"No table has a column {name!r} beside the images' names. {has}")


def candidates_in(side: SideTable, format: str | None, *, is_named_so: bool) -> list[Candidate]:
    """`is_named_so`: the file's name says that it holds labels, so a column that stands alone is the class."""
    table = side.table
    others = [at for at, header in enumerate(table.headers) if header and at != table.image_column]
    cells = {at: _cells_of(side, at) for at in others}
    flags = [at for at in others if all(_flag(value) is not None for value in set(cells[at]))]
    if stem_of(side.file) == "_classes" and flags == others:  # Roboflow's and SASP's own: any name is a class
        return [Candidate(tuple(table.headers[at] for at in flags), Sureness.USUAL)] if flags else []
    flags = [at for at in flags if any(cells[at]) and not _NO_CLASS_FLAG.fullmatch(key(table.headers[at]))]
    measures = _targets(side, cells, format, is_named_so=is_named_so)
    others = [
        at for at in others if at in flags or (at not in measures and _may_be_class(table.headers[at], cells[at]))
    ]
    others = [at for at in others if (at in flags and len(flags) > 1) or not is_metadata(table.headers[at])]
    found = []
    if len(flags) > 1:
        is_one_hot = all(sum(bool(_flag(cells[at][line])) for at in flags) == 1 for line in range(len(side.matched)))
        are_most = 2 * len(flags) > len(others) and (is_named_so or len(flags) > 2)
        found.append(Candidate(tuple(table.headers[at] for at in flags), Sureness(is_one_hot or are_most)))
        others = [at for at in others if at not in flags or key(table.headers[at]) in USUAL]
    if not table.has_header:  # Tiny ImageNet has a class and then a box; a list of boxes alone has no class
        is_class = len(table.headers) == 2 or (others and math.isnan(number(cells[others[0]][0])))
        others = others[:1] if is_class and not _SPLIT_LIST.search(stem_of(side.file)) else []
    for at in others:
        name, values = key(table.headers[at]), [value for value in cells[at] if value]
        repeats = len({name for names in _split(values, name).values() for name in names}) / len(values)
        if name in USUAL and (repeats < 1 or len(values) < _FEW_ROWS):
            found.append(Candidate((table.headers[at],), Sureness.USUAL))
        elif repeats > 0.9 and len(values) >= _FEW_ROWS:
            continue  # captions, counts or transcripts
        elif (
            _PLAIN.fullmatch(name)
            or not table.has_header
            or (is_named_so and len(others) == 1 and not (found or measures))
        ):
            found.append(Candidate((table.headers[at],), Sureness.PLAIN))
        elif 1 / len(values) < repeats <= 0.75:
            found.append(Candidate((table.headers[at],), Sureness.POSSIBLE))
    return found + [Candidate((table.headers[at],), Sureness.PLAIN, is_continuous=True) for at in measures]


def _cells_of(side: SideTable, column: int) -> list[str]:
    return [_tidy(row[column]) for _, row in side.matched]


def _targets(side: SideTable, cells: dict[int, list[str]], format: str | None, *, is_named_so: bool) -> list[int]:
    """The continuous columns that are called a target, or that stand alone in a file of labels."""
    headers = side.table.headers
    says_more = [at for at in cells if not is_metadata(headers[at])] or list(cells)
    alone = says_more if is_named_so and len(says_more) == 1 else []
    meant = [at for at in cells if at in alone or (is_called_a_target(headers[at]) and side.table.column("x") is None)]
    return [at for at in meant if is_continuous(headers[at], cells[at], format)]


def is_metadata(header: str) -> bool:
    return key(header) in SPLIT_COLUMNS or bool(_METADATA.fullmatch(key(header)))


def _may_be_class(header: str, cells: list[str]) -> bool:
    """Not a measure, a split, a path or a shape."""
    values = {cell for cell in cells if cell}
    if not values or _SHAPES.search(key(header)):
        return False
    if key(header) in USUAL:
        return not any("{" in value for value in values)
    return not all(map(exact_split, values)) and not any(
        (number(value) % 1 > 0 and "," not in value)
        or "{" in value
        or value.rpartition(".")[2].lower() in IMAGE_SUFFIXES
        for value in values
    )


def _flag(cell: str) -> bool | None:
    """Yes, no, or None if it is neither. A number may be spelt in any way."""
    word = cell.lower() if math.isnan(value := number(cell)) else f"{value + 0:g}"
    return word in _YES if word in _YES | _NO else None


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
    if candidate.is_continuous:
        return [row if math.isfinite(number(row[0])) else None for row in rows]
    if len(candidate.headers) == 1:
        names_of = _split({_tidy(cell) for cell in everywhere} - {""}, key(candidate.headers[0]))
        is_empty_list = [cells[columns[0]] == "[]" for _, cells in side.matched]
        return [
            names_of.get(row[0], [] if is_empty else None) for row, is_empty in zip(rows, is_empty_list, strict=True)
        ]
    names = [unescaped(headers[at]) if side.table.has_header else str(columns.index(at)) for at in columns]
    return [[name for name, cell in zip(names, row, strict=True) if _flag(cell)] if any(row) else None for row in rows]


def _split(cells: Collection[str], column: str) -> dict[str, list[str]]:
    """Each cell's classes. A space or a comma parts them only if the cells bear that out: "Snake weed" is one."""
    values = set(cells)
    if all(re.fullmatch(r"-?\d+,0+|-?\d+", value) for value in values) and not column.endswith("s"):
        return {value: [value.partition(",")[0]] for value in values}
    vectors = {value: re.findall(r"[^\s,;\[\]()]+", value) for value in values}
    lengths = {len(vector) for vector in vectors.values()}
    if len(lengths) == 1 and min(lengths) > 2 and all({*map(_tidy, one)} <= {"0", "1"} for one in vectors.values()):
        return {value: [str(at) for at, flag in enumerate(one) if flag[0] == "1"] for value, one in vectors.items()}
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
    is_plural = column.endswith("s") and not column.endswith(("ss", "is", "species", "us"))
    combinations = sum(set(some) <= alone for some in several)  # one alone may be "red orange"
    if all(part.isdecimal() for part in uses) or 2 * combinations >= max(len(several), 1 if is_plural else 3):
        return True
    recurring = sum(count > 1 for count in uses.values())
    if is_plural:
        is_list = (separator == "," and recurring > 0) or column.endswith("tags") or any("_" in part for part in uses)
        return is_list or (len(parts) > len(uses) and len({len(some) for some in parts.values()}) > 2)
    return separator == "," and 2 * recurring > len(uses) and bool(alone)
