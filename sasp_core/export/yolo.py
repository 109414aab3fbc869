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
    as_written = dataset.format == "yolo" and not boxes_only
    pose = dataset.native.get("kpt_shape") if as_written else None
    for part, rows in parts.items():
        (folder / "labels" / part).mkdir(parents=True)
        for row in rows:
            placer.place(row, folder / "images" / part)
            text = _labels(dataset.boxes.of_image(row), as_written, pose)
            (folder / "labels" / part / f"{placer.stems[row]}.txt").write_text(text, newline="\n")
    # Without a `path` key, Ultralytics resolves the folders against this file, so the export can move.
    settings: dict[str, Any] = {part: f"images/{part}" for part in parts}
    settings["names"] = dict(enumerate(dataset.class_names or ["object"]))
    if as_written:
        settings |= {key: dataset.native[key] for key in ("kpt_shape", "flip_idx") if key in dataset.native}
    if "categories" in dataset.native:
        settings["coco_category_ids"] = {at: one["id"] for at, one in enumerate(dataset.native["categories"])}
    (folder / "data.yaml").write_text(yaml.safe_dump(settings, sort_keys=False, allow_unicode=True), encoding="utf-8")


def _labels(boxes: Boxes, as_written: bool, pose: list[int] | None) -> str:
    """Ultralytics drops an image whose rows are of mixed kinds, so plain boxes take the form of the other rows."""
    has_polygons = as_written and not pose and any(boxes.native)
    lines = []
    for class_id, (x1, y1, x2, y2), native in zip(boxes.class_id, boxes.xyxy.tolist(), boxes.native, strict=True):
        values = [x1, y1, x2, y1, x2, y2, x1, y2] if has_polygons else [(x1 + x2) / 2, (y1 + y2) / 2, x2 - x1, y2 - y1]
        values += [0] * (pose[0] * pose[1] if pose else 0)
        lines.append(f"{class_id} {native if as_written and native else ' '.join(f'{v:.7f}' for v in values)}\n")
    return "".join(lines)
