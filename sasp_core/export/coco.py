"""COCO: a folder of images per part, each with its _annotations.coco.json."""

import json
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike

from sasp_core.dataset.masks import rle
from sasp_core.dataset.masks.regions import regions_of
from sasp_core.dataset.model import Dataset
from sasp_core.export.images import ImagePlacer
from sasp_core.export.shapes import Shapes
from sasp_core.export.yolo import Parts

FILE = "_annotations.coco.json"

_Annotation = dict[str, Any]


def write_coco(placer: ImagePlacer, parts: Parts, folder: Path) -> None:
    dataset, shapes = placer.dataset, placer.shapes
    categories: list[dict[str, Any]] = [{"id": at, "name": name} for at, name in enumerate(dataset.class_names, 1)]
    for at, category in enumerate(categories if shapes.pose_shape else ()):
        category |= {"keypoints": shapes.point_names(at), "skeleton": []}
    for part, rows in parts.items():
        images: list[dict[str, Any]] = []
        annotations: list[_Annotation] = []
        for row in rows.tolist():
            width, height = dataset.sizes[row].tolist()
            name = placer.place(row, folder / part)
            placer.place_masks(row, folder, part)
            images.append({"id": row + 1, "file_name": name, "width": width, "height": height})
            for class_id, shape in _of_masks(dataset, row) if dataset.task == "segment" else _of_boxes(shapes, row):
                ids = {"id": len(annotations) + 1, "image_id": row + 1, "category_id": int(class_id) + 1}
                annotations.append(ids | shape | {"iscrowd": 0})
        document = {"info": {"description": part}, "categories": categories, "images": images}
        (folder / part / FILE).write_text(json.dumps(document | {"annotations": annotations}))


def _of_masks(dataset: Dataset, row: int) -> Iterator[tuple[int, _Annotation]]:
    for class_id, region in sorted(regions_of(dataset, row, tuple(dataset.sizes[row].tolist())).items()):
        if region.any():
            mask = rle.encoded(region)
            yield class_id, {"bbox": rle.box_of(mask), "area": int(region.sum()), "segmentation": mask}


def _of_boxes(shapes: Shapes, row: int) -> Iterator[tuple[int, _Annotation]]:
    boxes, size = shapes.boxes, shapes.dataset.sizes[row]
    for at in shapes.of_image(row):
        corner, far = boxes.xyxy[at].astype(float).reshape(2, 2) * size
        annotation: _Annotation = {"bbox": _rounded([corner, far - corner]), "area": round((far - corner).prod(), 3)}
        if shapes.has_outlines:
            outline = shapes.outline(at)
            area = cv2.contourArea((outline * size).astype(np.float32))
            annotation |= {"segmentation": [_rounded(outline * size)], "area": round(area, 3)}
        if shapes.pose_shape:
            pose = shapes.pose(at) if boxes.native[at] else np.zeros((shapes.pose_shape[0], 3))
            points = [[*_rounded(point[:2] * size), math.ceil(point[2])] for point in pose]
            annotation["keypoints"] = [value for point in points for value in point]
            annotation["num_keypoints"] = int(np.count_nonzero(pose[:, 2]))
        yield boxes.class_id[at], annotation | {"difficult": 1} if boxes.is_difficult[at] else annotation


def _rounded(values: ArrayLike) -> list[float]:
    return np.round(np.ravel(values), 3).tolist()
