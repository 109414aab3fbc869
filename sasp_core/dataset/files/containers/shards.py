"""WebDataset's shards, in which `a.cls`, `a.json` and `a.txt` say what `a.jpg` shows."""

import json
import re
from collections.abc import Callable
from dataclasses import replace
from typing import IO, Any

from sasp_core.dataset.files.containers.contents import COLUMNS, Contents
from sasp_core.dataset.kinds import IMAGE_SUFFIXES, suffix_of

_FIELDS = {"cls": "label", "cls.txt": "label", "txt": "caption", "json": ""}
_SHAPES = re.compile(
    rb'"(shapes|b?box(es)?|objects|annotations|polygons?|points)"|^\S+([ ,]+-?[\d.]+){4}', re.MULTILINE
)
_KEY = re.compile(r"((?:.*/)?[^./]+)\.([^/]+)")
_SAMPLE = 50


def with_columns(contents: Contents, open_member: Callable[[str], IO[bytes]]) -> tuple[Contents, bytes]:
    """The contents with one table in place of those files, and the table. Files of shapes are left to their readers."""
    parts = [match for file in contents.files if (match := _KEY.fullmatch(file))]
    images = [match for match in parts if suffix_of(match[0]) in IMAGE_SUFFIXES]
    records: dict[str, dict[str, Any]] = {match[1]: {} for match in images}
    used, faults = set(), list(contents.faults)
    for ending, column in _FIELDS.items():
        own = [match for match in parts if match[2] == ending and match[1] in records]
        some = own[:: len(own) // _SAMPLE + 1]
        if 2 * len(own) <= len(records) or any(_SHAPES.search(open_member(match[0]).read()) for match in some):
            continue
        for match in own:
            used.add(match[0])
            try:
                text = open_member(match[0]).read().decode("utf-8-sig").strip()
                fields = {column: text} if column else json.loads(text)
                records[match[1]] = (fields if isinstance(fields, dict) else {"label": fields}) | records[match[1]]
            except (ValueError, RecursionError):
                faults.append((match[0], "it is damaged, and is not used"))
    if not used:
        return contents, b""
    table = "".join(json.dumps(records[match[1]] | {"image": match[0]}) + "\n" for match in images)
    files = [file for file in contents.files if file not in used]
    return replace(contents, files=[*files, COLUMNS], faults=faults), table.encode()
