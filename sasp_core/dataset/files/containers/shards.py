"""WebDataset's shards, in which `a.cls`, `a.json` and `a.txt` say what `a.jpg` shows."""

import json
import re
from collections.abc import Callable
from dataclasses import replace
from typing import IO, Any

from sasp_core.dataset.files.containers.contents import COLUMNS, Contents
from sasp_core.dataset.kinds import IMAGE_SUFFIXES, kind_of, suffix_of

_FIELDS = {"cls": "label", "cls.txt": "label", "txt": "caption", "json": ""}
_SHAPES = re.compile(
    rb'"(shapes|b?box(es)?|objects|annotations|polygons?|points)"|^\S+([ ,]+-?[\d.]+){4}', re.MULTILINE
)
_KEY = re.compile(r"((?:.*/)?[^./]+)\.([^/]+)")


def with_columns(contents: Contents, open_member: Callable[[str], IO[bytes]]) -> tuple[Contents, bytes]:
    """The contents with one table in place of those files, and the table. Files of shapes are left to their readers."""
    parts = [match for file in contents.files if (match := _KEY.fullmatch(file))]
    images = [match for match in parts if suffix_of(match[0]) in IMAGE_SUFFIXES or kind_of(match[0])]
    records: dict[str, dict[str, Any]] = {match[1]: {} for match in images}
    used, faults = set(), list(contents.faults)
    for ending, column in _FIELDS.items():
        files = [match for match in parts if match[2] == ending and match[1] in records]
        own = {match: open_member(match[0]).read() for match in files if 2 * len(files) > len(records)}
        shapes = [bool(_SHAPES.search(data)) for data in own.values() if data.strip()]
        if 2 * sum(shapes) >= len(shapes):
            continue
        for match, data in own.items():
            used.add(match[0])
            try:
                text = data.decode("utf-8-sig").strip()
                fields = {column: text} if column else json.loads(text)
                records[match[1]] = (fields if isinstance(fields, dict) else {"label": fields}) | records[match[1]]
            except (ValueError, RecursionError):
                faults.append((match[0], "it is damaged, and is not used"))
    if not used:
        return contents, b""
    table = "".join(json.dumps(records[match[1]] | {"image": match[0]}) + "\n" for match in images)
    others = [file for file in contents.files if file not in used]
    return replace(contents, files=[*others, COLUMNS], faults=faults), table.encode()
