"""YOLO: images/ and labels/ by part, and a data.yaml."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from numpy.typing import NDArray

from sasp_core.dataset.labels import Boxes
from sasp_core.export.images import ImagePlacer

Parts = Mapping[str, NDArray[np.intp]]


def write_yolo(placer: ImagePlacer, parts: Parts, folder: Path, *, boxes_only: bool = False) -> None:
    dataset = placer.dataset
    pose = None if boxes_only else dataset.native.get("kpt_shape")
    for part, rows in parts.items():
        (folder / "labels" / part).mkdir(parents=True)
        for row in rows:
            placer.place(row, folder / "images" / part)
            if not boxes_only:
                placer.place_masks(row, folder, part)
            text = _labels(dataset.boxes.of_image(row), boxes_only, pose)
            (folder / "labels" / part / f"{placer.stems[row]}.txt").write_text(text, newline="\n")
    # Without a `path` key, Ultralytics resolves the folders against this file, so the export can move.
    settings: dict[str, Any] = {part: f"images/{part}" for part in parts}
    settings["names"] = dict(enumerate(dataset.class_names or ["object"]))
    if not boxes_only:
        settings |= {key: dataset.native[key] for key in ("kpt_shape", "flip_idx") if key in dataset.native}
    if "categories" in dataset.native:
        settings["coco_category_ids"] = {at: one["id"] for at, one in enumerate(dataset.native["categories"])}
    (folder / "data.yaml").write_text(yaml.safe_dump(settings, sort_keys=False, allow_unicode=True), encoding="utf-8")


def _labels(boxes: Boxes, boxes_only: bool, pose: list[int] | None) -> str:
    """Ultralytics drops an image whose rows are of mixed kinds, so plain boxes take the form of the other rows."""
    has_polygons = not boxes_only and not pose and any(boxes.outline)
    lines = []
    for at, (x1, y1, x2, y2) in enumerate(boxes.xyxy.tolist()):
        box = [(x1 + x2) / 2, (y1 + y2) / 2, x2 - x1, y2 - y1]
        if pose:
            text = _pose(box, boxes.native[at], *pose)
        else:
            text = (boxes.outline[at] or _text([x1, y1, x2, y1, x2, y2, x1, y2])) if has_polygons else _text(box)
        lines.append(f"{boxes.class_id[at]} {text}\n")
    return "".join(lines)


def _pose(box: list[float], written: str, count: int, width: int) -> str:
    """As it was written, unless a value lies outside the image, for which Ultralytics would drop the image."""
    values = np.array(written.split(), float) if written else np.zeros(4 + count * width)
    points = values[4:].reshape(count, width)
    is_outside = ((points[:, :2] < 0) | (points[:, :2] > 1)).any(axis=1)
    if written and not is_outside.any() and np.allclose(values[:4], box, atol=1e-3):
        return written
    points[is_outside] = 0
    return _text([*box, *points.ravel()])


def _text(values: list[float]) -> str:
    return " ".join(f"{value:.7f}" for value in values)
