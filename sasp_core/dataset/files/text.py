"""Users' text files, and the names, numbers, JSON and XML in them."""

import json
import logging
import math
import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from bs4.dammit import EncodingDetector, UnicodeDammit

from sasp_core.dataset.files.containers.contents import size_of
from sasp_core.dataset.files.members import open_file
from sasp_core.errors import DatasetError

logging.getLogger("bs4.dammit").setLevel(logging.ERROR)  # it warns about every empty label file

MAX_BYTES = 1024**3
"""Parsed JSON takes about eight times its size in memory."""
MAX_SIDECAR_BYTES = 2**26
"""For a file that labels one image."""
MAX_XML_DEPTH = 200

_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}(?P<sure>(,\d{3})*(\.\d*)?)")
"""Thousands parted by commas. With nothing in `sure`, the comma may also be a decimal one."""
_INVISIBLE = re.compile("[\u00ad\u200b\u200e\u200f\u202a-\u202e\u2060\ufeff]")


def plain(text: str) -> str:
    """One spelling for all that look the same: NFKC, single spaces, and no invisible marks."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", _INVISIBLE.sub("", text)).replace("\u2212", "-")
    return " ".join(text.split())


def folded(text: str) -> str:
    """`plain`, and without the differences that a file system or a typist introduces."""
    return plain(text).replace("\\", "/").casefold()


def number(value: object) -> float:
    """A number as people write it, with a decimal point or comma. Anything else is NaN."""
    try:
        return float(str(value))
    except ValueError:
        grouped = _GROUPED.fullmatch(text := plain(str(value)))
        with suppress(ValueError):
            return float(text.replace(",", "" if grouped and grouped["sure"] else "."))
        return math.nan


def without_thousands(cells: Sequence[str], column: str) -> Sequence[str]:
    """A column's cells, so that `number` reads each aright. Only the others can show what 1,619 means."""
    marked = [_GROUPED.fullmatch(plain(cell)) for cell in cells if "," in cell and math.isfinite(number(cell))]
    if not (grouped := [one for one in marked if one]) or len(grouped) < len(marked):
        return cells
    if any(one["sure"] for one in grouped):
        return [cell.replace(",", "") for cell in cells]
    cell = grouped[0].string
    raise DatasetError(
        f"{column} holds {cell}, which may be {cell.replace(',', '.')} or {cell.replace(',', '')}. Save its "
        "numbers with a decimal point, and without separators of thousands."
    )


def read_bytes(path: Path, limit: int = MAX_BYTES) -> bytes:
    try:
        with open_file(path) as file:
            if size_of(file) > limit:
                raise DatasetError(f"{path.name} is larger than {limit // 1024**2} MB, the limit for such a file")
            return file.read()
    except OSError as error:
        raise DatasetError(f"{path} cannot be read: {error.strerror}") from error


def decoded(data: bytes, *declared: str) -> str:
    return UnicodeDammit(data, user_encodings=[*declared, "utf-8", "windows-1252"]).unicode_markup or ""


def read_text(path: Path, limit: int = MAX_BYTES) -> str:
    return decoded(read_bytes(path, limit))


def parse_json(text: str, name: str) -> Any:
    try:
        return json.loads(text)
    except RecursionError as error:
        raise DatasetError(f"{name} is nested too deeply") from error
    except ValueError as error:
        raise DatasetError(f"{name} is not valid JSON: {error}") from error


def read_json(path: Path, limit: int = MAX_BYTES) -> Any:
    return parse_json(read_text(path, limit), path.name)


def read_xml(path: Path, limit: int = MAX_BYTES) -> ElementTree.Element:
    """In the encoding that the file declares, with tags in lower case and without their namespace."""
    data = read_bytes(path, limit)
    declared = EncodingDetector.find_declared_encoding(data)
    # A declaration that can be read as ASCII is not in UTF-16, whatever it says.
    text = decoded(data, *[declared] if declared and not declared.startswith(("utf", "ucs")) else [])
    if "<!ENTITY" in text:
        raise DatasetError(f"{path.name} defines entities, which are not read")
    try:
        root = ElementTree.fromstring(text.strip())
    except (ElementTree.ParseError, ValueError) as error:
        raise DatasetError(f"{path.name} is not valid XML: {error}") from error
    for element in root.iter():
        if not element.tag.islower() or element.tag[0] == "{":
            element.tag = element.tag.rpartition("}")[2].lower()
    level = [root]
    for _ in range(MAX_XML_DEPTH):
        if not (level := [child for element in level for child in element if len(child)]):
            return root
    raise DatasetError(f"{path.name} is nested too deeply")
