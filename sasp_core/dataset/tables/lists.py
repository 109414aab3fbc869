"""Tables that are no CSV: `path class` lists, and JSON lines."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from sasp_core.dataset.files.text import parse_json, plain, read_text
from sasp_core.dataset.kinds import IMAGE_SUFFIXES
from sasp_core.dataset.tables.names import ImageIndex
from sasp_core.dataset.tables.table import IMAGE_COLUMNS, Table, key, numbered_headers, read_table
from sasp_core.errors import DatasetError

_NAME_AND_REST = re.compile(rf"(.+?\.(?:{'|'.join(IMAGE_SUFFIXES)})|\S+)\"?(?:\s+(.*))?", re.IGNORECASE)
_NUMBERS = re.compile(r"-?[\d.]+( -?[\d.]+)*")
_NO_IMAGES = "has no column of image names beside another column"


def read_any_table(path: Path, index: ImageIndex) -> Table:
    suffix = path.suffix.lower()
    if suffix == ".jsonl":
        return _from_records(path)
    return _from_list(path, index) if suffix == ".txt" else read_table(path, index)


def name_and_rest(line: str) -> tuple[str, str]:
    """A name may hold spaces if it has its suffix."""
    match = _NAME_AND_REST.fullmatch(line.strip().lstrip('"'))
    return (match[1], match[2] or "") if match else ("", "")


def _from_list(path: Path, index: ImageIndex) -> Table:
    lines = [(at, line) for at, line in enumerate(read_text(path).splitlines(), 1) if line.strip()[:1] not in ("", "#")]
    middle = lines[len(lines) // 2][1] if lines else ""
    if "\t" in middle.strip() or re.search("[,;|]", name_and_rest(middle)[0]):
        return read_table(path, index)
    rows = [(at, name, plain(rest)) for at, (name, rest) in ((at, name_and_rest(line)) for at, line in lines)]
    first = next((at for at, (_, name, rest) in enumerate(rows[:100]) if rest and index.find_all(name)), None)
    if first is None:
        raise DatasetError(f"{path.name} {_NO_IMAGES}")
    above = lines[first - 1][1].split() if first else []
    cells = [[name, *(rest.split() if _NUMBERS.fullmatch(rest) else [rest])] for _, name, rest in rows[first:]]
    if len(set(map(len, cells))) > 1:  # as many classes as each image has
        cells = [[name, rest] for _, name, rest in rows[first:]]
    width = len(cells[0])
    is_header = above and not any(_NUMBERS.fullmatch(word) for word in above)
    if is_header and len(above) == width - 1 > 1:  # CelebA's has no title for the names
        above = ["image", *above]
    is_header = is_header and len(above) == width and key(above[0]) in IMAGE_COLUMNS
    headers = above if is_header else numbered_headers(width)
    return Table(path.name, headers, 0, cells, [at for at, *_ in rows[first:]], [])


def read_records(path: Path) -> Iterator[tuple[int, dict[str, Any] | str]]:
    """Each line's number, and its object or what is wrong with it."""
    for at, line in enumerate(re.split(r"\r\n?|\n", read_text(path)), 1):
        if line.strip():
            try:
                record = parse_json(line, f"line {at}")
            except DatasetError as error:
                yield at, str(error)
            else:
                yield at, record if isinstance(record, dict) else f"line {at} is not a JSON object"


def _from_records(path: Path) -> Table:
    records = dict(read_records(path))
    sound = {line: record for line, record in records.items() if isinstance(record, dict)}
    headers = list(dict.fromkeys(name for record in sound.values() for name in record))
    named = [headers.index(header) for name in IMAGE_COLUMNS for header in headers if key(header) == name]
    if not named:
        raise DatasetError(f"{path.name} {_NO_IMAGES}")
    rows = [[_cell(record.get(name)) for name in headers] for record in sound.values()]
    faults = [record for record in records.values() if isinstance(record, str)]
    return Table(path.name, headers, named[0], rows, list(sound), [], faults)


def _cell(value: object) -> str:
    return "" if value is None else json.dumps(value) if isinstance(value, list | dict) else str(value).strip()
