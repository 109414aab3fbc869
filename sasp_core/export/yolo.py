"""YOLO: images/ and labels/ by part, and a data.yaml."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from numpy.typing import ArrayLike, NDArray

from sasp_core.codes import Code
from sasp_core.dataset.files.text import read_bytes
from sasp_core.export.images import ImagePlacer
from sasp_core.export.shapes import Shapes

Parts = Mapping[str, NDArray[np.intp]]


_OURS = ("path", "train", "val", "valid", "validation", "test", "minival", "download", "names")
_SLACK = 0.01  # by which Ultralytics lets a coordinate lie outside
_UNLABELLED = -0.001  # a point of two values, within that slack


def write_yolo(placer: ImagePlacer, parts: Parts, folder: Path, *, boxes_only: bool = False) -> None:
    dataset, shapes = placer.dataset, placer.shapes
    for part, rows in parts.items():
        (folder / "labels" / part).mkdir(parents=True)
        for row in rows:
            placer.place(row, folder / "images" / part)
            if not boxes_only:
                placer.place_masks(row, folder, part)
            labels = _rows(shapes, row, _box) if boxes_only else _labels(placer, row)
            (folder / "labels" / part / f"{placer.stems[row]}.txt").write_bytes(labels)
    # Without a `path` key, Ultralytics resolves the folders against this file, so the export can move.
    settings: dict[str, Any] = {part: f"images/{part}" for part in parts}
    settings["names"] = dict(enumerate(dataset.class_names or ["object"]))
    if not boxes_only:
        settings = settings | _further_settings(shapes) | settings
    if "categories" in dataset.native:
        settings["coco_category_ids"] = {at: one["id"] for at, one in enumerate(dataset.native["categories"])}
    (folder / "data.yaml").write_text(yaml.safe_dump(settings, sort_keys=False, allow_unicode=True), encoding="utf-8")


def _further_settings(shapes: Shapes) -> dict[str, Any]:
    classes = range(len(shapes.dataset.class_names))
    settings = {key: value for key, value in shapes.settings.items() if str(key).lower() not in _OURS}
    settings |= {"nc": len(classes)} if "nc" in settings else {}
    if shapes.pose_shape:
        settings["kpt_shape"] = list(shapes.pose_shape)
    if shapes.pose_shape and shapes.is_coco:
        settings["kpt_names"] = {at: shapes.point_names(at) for at in classes}
        settings |= {"flip_idx": order} if (order := shapes.mirrored_points()) else {}
    return settings


def _labels(placer: ImagePlacer, row: int) -> bytes:
    """Ultralytics refuses rows of mixed kinds, so plain boxes take the form of the dataset's other labels."""
    dataset, shapes = placer.dataset, placer.shapes
    if dataset.format == "yolo" and (file := dataset.native.get("label_files", {}).get(dataset.images[row])):
        if _is_sound(written := read_bytes(dataset.root / file), shapes, row):
            return written
        placer.changed[Code.LABELS_REWRITTEN].add(row)
    return _rows(shapes, row, _pose if shapes.pose_shape else Shapes.outline if shapes.has_outlines else _box)


def _is_sound(written: bytes, shapes: Shapes, row: int) -> bool:
    """Does Ultralytics take the file, and for the labels that SASP read in it?"""
    try:
        lines = [np.array(line.split(), float) for line in written.decode("utf-8-sig").splitlines() if line.strip()]
    except ValueError:
        return False
    if [line[0] for line in lines] != shapes.boxes.class_id[shapes.of_image(row)].tolist():
        return False
    for line in lines:
        if shapes.pose_shape:
            count, width = shapes.pose_shape
            fits, points = len(line) == 5 + count * width, np.append(line[5::width], line[6::width])
        else:
            fits, points = len(line) > 6 if shapes.has_outlines else len(line) == 5, line[1:]
        if not (fits and line.min() >= -_SLACK and points.max() <= 1 + _SLACK):
            return False
    return True


def _rows(shapes: Shapes, row: int, values: Callable[[Shapes, int], ArrayLike]) -> bytes:
    lines = (
        " ".join([str(shapes.boxes.class_id[at]), *(f"{value:.7f}" for value in np.ravel(values(shapes, at)))])
        for at in shapes.of_image(row)
    )
    return "".join(f"{line}\n" for line in lines).encode()


def _box(shapes: Shapes, at: int) -> list[float]:
    x1, y1, x2, y2 = shapes.boxes.xyxy[at].tolist()
    return [(x1 + x2) / 2, (y1 + y2) / 2, x2 - x1, y2 - y1]


def _pose(shapes: Shapes, at: int) -> ArrayLike:
    assert shapes.pose_shape
    (count, width), pose = shapes.pose_shape, shapes.pose(at)[: shapes.pose_shape[0]]
    points = np.pad(pose, ((0, count - len(pose)), (0, 0)))
    return np.append(_box(shapes, at), points if width == 3 else np.where(points[:, 2:], points[:, :2], _UNLABELLED))
