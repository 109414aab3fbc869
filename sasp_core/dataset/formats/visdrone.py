"""VisDrone-DET: left, top, width, height, score, category, truncation, occlusion."""

import re

from sasp_core.dataset.drafts.draft import Draft
from sasp_core.dataset.files.listing import stem_of
from sasp_core.dataset.formats.sidecars import labelled_images, text_files
from sasp_core.dataset.masks.pictures import Pictures

TITLE = "VisDrone"
CLASSES = ("pedestrian", "people", "bicycle", "car", "van", "truck", "tricycle", "awning-tricycle", "bus", "motor")
_NOT_OBJECTS = (0, 11)  # "ignored region" and "others", which the benchmark does not score


def find(pictures: Pictures) -> list[str]:
    return text_files(pictures.listing, "visdrone")


def read(draft: Draft, files: list[str]) -> None:
    draft.classes.add(CLASSES)
    for row, file, lines in labelled_images(draft, files):
        frame = draft.frame(row, file)
        for number, line in enumerate(lines, 1):
            if not (cells := re.findall(r"[^\s,;]+", line)):
                continue
            try:
                x, y, width, height, score, category = map(float, cells[:6])
            except ValueError:
                draft.reject(row, file, f"line {number}: expected eight numbers, found {line[:60]!r}")
                continue
            if category not in range(12):
                draft.reject(row, file, f"line {number}: {category:g} is not a VisDrone category")
            elif score != 0 and category not in _NOT_OBJECTS:
                draft.add(row, int(category) - 1, frame.box(x, y, x + width, y + height), file, f"line {number}")
    draft.metadata["sequence"] = {row: stem_of(image).split("_")[0] for row, image in enumerate(draft.listing.images)}
