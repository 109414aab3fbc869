"""CSV in which text stays text, for a spreadsheet and for a parser."""

import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence

_FORMULA = re.compile(r"'*\s*[=+\-@]")
_NUMBER = re.compile(r"[-+]?[\d.]+(e[-+]?\d+)?")
_NEEDS_QUOTES = re.compile(r"[\r;\t]")  # ends of lines and cells to some readers, which `csv` would leave bare


def escaped(text: str) -> str:
    """Text that starts like a formula gets a leading apostrophe."""
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def unescaped(cell: str) -> str:
    return cell[1:] if cell == escaped(cell[1:]) else cell


def as_csv(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    text = io.StringIO()
    plain = csv.writer(text, lineterminator="\n")
    quoted = csv.writer(text, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    for part in ([header], rows):
        for row in part:
            cells = [escaped(cell) if isinstance(cell, str) else cell for cell in row]
            is_awkward = any(isinstance(cell, str) and _NEEDS_QUOTES.search(cell) for cell in cells)
            (quoted if is_awkward else plain).writerow(cells)
    return text.getvalue()


def records_as_csv(records: Sequence[Mapping[str, object]]) -> str:
    """The first record's keys are the columns."""
    header = list(records[0]) if records else []
    return as_csv(header, ([record.get(column) for column in header] for record in records))
