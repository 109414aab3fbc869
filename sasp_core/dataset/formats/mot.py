"""MOT: `SEQUENCE/gt/gt.txt` with frame, track, left, top, width, height, whether it counts, and a class."""

import math
import re
from collections import defaultdict

from sasp_core.dataset.drafts.draft import Draft
from sasp_core.dataset.files.listing import folder_of, stem_of
from sasp_core.dataset.files.text import number, plain, read_text
from sasp_core.dataset.masks.pictures import Pictures

TITLE = "MOT"
CLASSES = (
    *("pedestrian", "person on vehicle", "car", "bicycle", "motorbike", "non-motorised vehicle", "static person"),
    *("distractor", "occluder", "occluder on the ground", "full occluder", "reflection", "crowd"),
)

_ROW = re.compile(r'^[ \t"]*\d+(\.0*)?([ ,;\t"]+-?[\d.]+){5}|\A\s*\Z', re.MULTILINE)


def find(pictures: Pictures) -> list[str]:
    files = [file for file in pictures.listing.with_suffix("txt") if f"/{file}".lower().endswith("/gt/gt.txt")]
    return [file for file in files if _ROW.search(pictures.listing.start(file))]


def read(draft: Draft, files: list[str]) -> None:
    sequences = {folder_of(folder_of(file)) for file in files}
    frames_of_sequence: dict[str, dict[int, int]] = defaultdict(dict)
    for row, image in enumerate(draft.listing.images):
        digits = re.findall(r"\d{1,18}", stem_of(image))
        if digits and row not in draft.pictures.previews:
            sequence = folder_of(image) if folder_of(image) in sequences else folder_of(folder_of(image))
            frames_of_sequence[sequence].setdefault(int(digits[-1]), row)
            # MOT17 ships each video three times, with the detections of three detectors.
            draft.metadata["sequence"][row] = re.sub(r"-(DPM|FRCNN|SDP)$", "", sequence)
    for file in files:
        with draft.rejecting(None, file, "not a MOT file"):
            _read_sequence(draft, file, frames_of_sequence[folder_of(folder_of(file))])
    draft.unknown |= set(range(len(draft.listing.images))) - draft.described


def _read_sequence(draft: Draft, file: str, row_of_frame: dict[int, int]) -> None:
    lines = read_text(draft.listing.root / file).splitlines()
    names = list(CLASSES)
    if (own := f"{folder_of(file)}/labels.txt") in draft.listing.others.get("txt", ()):  # as CVAT writes it
        names = [line.strip() for line in read_text(draft.listing.root / own).splitlines() if line.strip()]
        draft.used.add(own)
    first = int(0 in row_of_frame)  # the file counts from 1, even if the images do not
    frames = {row: draft.frame(row, file) for row in row_of_frame.values()}
    draft.described |= frames.keys()
    missing = set()
    titles = next((at for at, line in enumerate(lines) if re.match(r'[\s"]*\d+[\s.,;"]', line)), 0)
    for at, line in enumerate(lines[titles:], titles + 1):
        if not (values := [number(cell) for cell in re.findall(r'[^ ,;"]+', plain(line))]):
            continue
        row = row_of_frame.get(int(values[0]) - first) if math.isfinite(values[0]) else None
        if row is None:
            missing.add(values[0])
        elif len(values) < 6:
            draft.reject(row, file, f"line {at}: expected at least six numbers, found {line[:60]!r}")
        elif values[6:7] != [0]:
            x, y, width, height = values[2:6]
            label = values[7] if len(values) in (8, 9) and values[7] >= 1 else 1  # MOT15 has a place there
            name = names[int(label) - 1] if label <= len(names) else f"{label:g}"
            draft.add(row, name, frames[row].sized_box(x, y, width, height), file, f"line {at}")
    if missing:
        draft.report(file, f"{len(missing):,} frames have labels and no image, such as {min(missing):g}")
