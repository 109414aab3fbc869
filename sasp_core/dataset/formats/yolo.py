"""YOLO text labels: boxes, polygons, rotated boxes and poses."""

import re
from collections import Counter

from sasp_core.dataset.drafts.classes import MAX_CLASSES
from sasp_core.dataset.drafts.draft import Draft
from sasp_core.dataset.files.listing import folder_of
from sasp_core.dataset.files.split_names import split_in_path
from sasp_core.dataset.files.text import plain
from sasp_core.dataset.formats.sidecars import labelled_images, text_files
from sasp_core.dataset.formats.yolo_config import Config, read_config
from sasp_core.dataset.geometry import Shape
from sasp_core.dataset.masks.pictures import Pictures

TITLE = "YOLO"

_MANY = 5
_MAX_FRACTION = 2  # a box may reach past the edge, but a larger value is in pixels


def find(pictures: Pictures) -> list[str]:
    return text_files(pictures.listing, "yolo")


def read(draft: Draft, files: list[str]) -> None:
    config = read_config(draft)
    draft.classes.add(config.names)
    for at, first in (twins := _twins(config.names)).items():
        draft.report(config.file, f"class {at} is read as class {first}, since both are called {config.names[first]!r}")
    for row, file, lines in labelled_images(draft, files):
        draft.keep_source(row, file)
        for number, line in enumerate(lines, 1):
            if not (line := line.partition("#")[0].strip(" \t,;")):
                continue
            try:
                class_id, shape = _parse(line, config)
            except ValueError as error:
                draft.reject(row, file, f"line {number}: {error}")
                continue
            if class_id >= len(draft.classes):
                draft.classes.add(map(str, range(len(draft.classes), class_id + 1)))
            if class_id in twins:
                draft.first_names[len(draft.shapes)] = config.names[class_id]
            draft.add(row, twins.get(class_id, class_id), shape, file, f"line {number}")
    if config.keypoints:
        draft.native["kpt_shape"] = list(config.keypoints)
    images, listed = draft.listing.images, set().union(*draft.splits.values())
    if listed:
        folders = {folder_of(images[row]) for row in listed}
        for row, image in enumerate(images):
            if folder_of(image) not in folders and not (row in draft.described and split_in_path(folder_of(image))):
                draft.left_out[row] = f"{config.file} does not list its folder"
    labelled = {folder_of(images[row]) for row in listed | draft.described | draft.unparsed | draft.left_out.keys()}
    for folder, count in Counter(map(folder_of, images)).items():
        if folder not in labelled and count >= _MANY and not split_in_path(folder):
            draft.report(folder, f"none of its {count:,} images has a label file, so all count as background")


def _twins(names: list[str]) -> dict[int, int]:
    """Ids whose names only look like an earlier one → that id. The very same name twice is two classes, as listed."""
    first = {plain(name): at for at, name in reversed(list(enumerate(names)))}
    return {at: first[plain(name)] for at, name in enumerate(names) if name != names[first[plain(name)]]}


def _parse(line: str, config: Config) -> tuple[int, Shape]:
    cells = line.split()
    if "," in line or ";" in line:
        cells = re.split(r"[\s;]+", line)
        uses_decimal_commas = len(cells) >= 5 and not cells[0].endswith(",")
        cells = [cell.replace(",", ".") for cell in cells] if uses_decimal_commas else re.split(r"[\s,;]+", line)
    try:
        label, *values = map(float, cells)
    except ValueError:
        raise ValueError(f"expected a class number and coordinates, found {line[:60]!r}") from None
    if not (label.is_integer() and 0 <= label < (len(config.names) or MAX_CLASSES)):
        raise ValueError(f"class {cells[0]} is not in {config.file or f'the range 0 to {MAX_CLASSES - 1}'}")
    is_pose = len(values) > 5 and _is_pose(values, config)
    if len(values) in (4, 5) or is_pose:  # a fifth value is a confidence or a track number
        x, y, width, height = geometry = values[:4]
        xyxy = (x - width / 2, y - height / 2, x + width / 2, y + height / 2)
    elif len(values) >= 6 and len(values) % 2 == 0:
        geometry = values
        xyxy = (min(values[::2]), min(values[1::2]), max(values[::2]), max(values[1::2]))
    else:
        raise ValueError(f"{len(values)} values after the class make neither a box, a polygon nor a pose")
    if max(geometry) > _MAX_FRACTION:
        raise ValueError(f"{max(geometry):g} is not a fraction of the image; YOLO coordinates run from 0 to 1")
    written = " ".join(cells[1:]) if len(values) > 5 else ""
    return int(label), Shape(xyxy, native=written) if is_pose else Shape(xyxy, written)


def _is_pose(values: list[float], config: Config) -> bool:
    """Without `kpt_shape`, a pose shows by its visibility flags: every third value is 0, 1 or 2."""
    if config.keypoints is None and len(values) % 3 == 1:
        flags = set(values[6::3])
        if flags <= {0, 1, 2} and (2 in flags or len(values) % 2 == 1):
            config.keypoints = ((len(values) - 4) // 3, 3)
    return config.keypoints is not None and len(values) == 4 + config.keypoints[0] * config.keypoints[1]
