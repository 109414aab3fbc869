"""Files that name a mask's values: `1, crack`, `road,128,64,128`, `64 128 64 Animal`, a name a line, JSON or YAML."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import Any

import yaml

from sasp_core.dataset.files.listing import Listing, name_of
from sasp_core.dataset.files.text import parse_json, plain, read_text
from sasp_core.dataset.masks.pixels import as_value
from sasp_core.errors import DatasetError
from sasp_core.storage.tables import unescaped

_NAMED = re.compile(r"class|label|colou?r|palette|legend|names|categor|^data", re.IGNORECASE)
_MAX_BYTES = 2**20
_CELL = re.compile(r'"((?:[^"]|"")*)"|([^,;:\t|()\[\]]+)')
_HEX = re.compile(r"#([0-9a-f]{2})([0-9a-f]{2})([0-9a-f]{2})", re.IGNORECASE)


def find_legend(listing: Listing, values: Collection[int]) -> tuple[list[str], dict[int, str]]:
    """The files that name most of these values, and the best one's names by value or colour."""
    found = {}
    for file in listing.with_suffix("csv", "tsv", "txt", "json", "names", "yaml", "yml"):
        if _NAMED.search(name_of(file)) and not listing.is_sidecar(file):
            with suppress(DatasetError, RecursionError, yaml.YAMLError):
                names = _names(read_text(listing.root / file, _MAX_BYTES), file)
                lists_images = any(
                    listing.is_sidecar(f"{name.partition(' ')[0]}.") for name in names.values() if not name.isdecimal()
                )
                if names and 2 * len(names.keys() & values) >= min(len(values), len(names)) and not lists_images:
                    found[file] = names
    return list(found), max(found.values(), key=lambda names: len(names.keys() & values), default={})


def _names(text: str, file: str) -> dict[int, str]:
    if file.lower().endswith((".yaml", ".yml")):
        settings = yaml.load(text, yaml.BaseLoader)
        listed = settings.get("names") if isinstance(settings, dict) else None
        pairs = listed.items() if isinstance(listed, dict) else enumerate(listed if isinstance(listed, list) else ())
        return {int(value): name for value, name in pairs if str(value).isdecimal() and isinstance(name, str)}
    if file.lower().endswith(".json"):
        rows = list(_rows_of_json(parse_json(text, file)))
    else:
        rows = [_cells(line) for line in text.splitlines() if line.strip() and not line.startswith("# ")]
    names: dict[int, str] = {}
    for cells in rows:
        numbers = [int(plain(cell)) for cell in cells if plain(cell).isdecimal() and len(cell) < 9]
        numbers += [int(part, 16) for cell in cells if (match := _HEX.fullmatch(cell)) for part in match.groups()]
        name = next((cell for cell in cells if not plain(cell).isdecimal() and not _HEX.fullmatch(cell)), "")
        values = numbers[:1] if len(numbers) in (1, 4) else []
        values += [as_value(*numbers[-3:])] if len(numbers) in (3, 4) and max(numbers[-3:]) < 256 else []
        names = dict.fromkeys(values if name else [], name) | names
    is_a_list = not names and all(len(cells) == 1 for cells in rows)
    return dict(enumerate(cells[0] for cells in rows if cells[0] != "__ignore__")) if is_a_list else names


def _cells(line: str) -> list[str]:
    cells = [unescaped((quoted.replace('""', '"') or bare).strip()) for quoted, bare in _CELL.findall(line)]
    if len(cells := [cell for cell in cells if cell]) > 1 and not re.match(r"\d+ \d+ \d+", line):
        return cells
    words = line.split()
    return [word for word in words if word.isdecimal()] + [" ".join(word for word in words if not word.isdecimal())]


def _rows_of_json(document: Any) -> Iterator[list[str]]:
    if isinstance(document, dict) and isinstance(inner := document.get("labels", document.get("id2label")), dict):
        document = inner
    if isinstance(document, dict) and len(document) == 1:
        (inner,) = document.values()
        document = inner if isinstance(inner, dict) or (isinstance(inner, list) and len(inner) != 3) else document
    for item in document.items() if isinstance(document, dict) else document if isinstance(document, list) else ():
        if isinstance(item, dict):
            item = [item[key] for key in ("id", "name", "title", "color") if key in item]
        parts = item if isinstance(item, list | tuple) else [item]
        yield [str(one) for part in parts for one in (part if isinstance(part, list) else [part])]
