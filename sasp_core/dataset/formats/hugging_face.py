"""Hugging Face's metadata.jsonl with `objects`. One with plain labels is a table of classes."""

import re
from typing import Any

from sasp_core.dataset.drafts.draft import Draft
from sasp_core.dataset.files.text import number
from sasp_core.dataset.masks.pictures import Pictures
from sasp_core.dataset.tables.lists import read_records
from sasp_core.dataset.tables.table import MAX_VALUE

TITLE = "Hugging Face"

_SIGN = re.compile(r'"objects"\s*:.*"bbox(es)?"')
_CLASS_KEYS = ("categories", "category", "label", "labels", "category_id", "class", "classes", "name")


def find(pictures: Pictures) -> list[str]:
    return pictures.listing.starting(_SIGN, "jsonl")


def read(draft: Draft, files: list[str]) -> None:
    for file in files:
        with draft.rejecting(None, file, "not a metadata.jsonl"):
            for line, record in read_records(draft.listing.root / file):
                if isinstance(record, str):
                    draft.report(file, record)
                    continue
                row = draft.image_for(str(record.get("file_name") or record.get("image")), file, f"line {line}")
                if row is not None and draft.describe(row, file):
                    with draft.rejecting(row, file, f"line {line}: expected as many classes as boxes of four numbers"):
                        _read_record(draft, row, record, file, f"line {line}")
    draft.unknown |= set(range(len(draft.listing.images))) - draft.described


def _read_record(draft: Draft, row: int, record: dict[str, Any], file: str, where: str) -> None:
    for column, value in record.items():
        if isinstance(value, str | int) and column not in ("file_name", "image") and len(str(value)) <= MAX_VALUE:
            draft.metadata[column][row] = str(value)
    objects = record["objects"] or []
    if isinstance(objects, list):
        objects = {key: [one[key] for one in objects] for key in (objects[0] if objects else ["bbox"])}
    boxes = objects["bbox"] if "bbox" in objects else objects["bboxes"]
    names = next((objects[key] for key in _CLASS_KEYS if key in objects), ["object"] * len(boxes))
    frame = draft.frame(row, file, [number(record.get(side)) for side in ("width", "height")])
    for name, box in list(zip(names, boxes, strict=True)):
        draft.add(row, str(name).strip(), frame.sized_box(*map(number, box)), file, where)
