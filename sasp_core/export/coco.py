"""COCO: a folder of images per part, each with its _annotations.coco.json."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from sasp_core.dataset.files.probe import Header, probe
from sasp_core.dataset.geometry import UPRIGHT, Frame, Point, Shape, clipped, paired, points_of
from sasp_core.dataset.masks import rle
from sasp_core.dataset.masks.regions import regions_of
from sasp_core.dataset.model import Dataset
from sasp_core.errors import SaspError
from sasp_core.export.images import ImagePlacer
from sasp_core.export.yolo import Parts

_Size = tuple[int, int]
_Annotation = dict[str, Any]


def write_coco(placer: ImagePlacer, parts: Parts, folder: Path) -> None:
    dataset = placer.dataset
    categories = dataset.native.get("categories") or [
        {"id": at, "name": name} for at, name in enumerate(dataset.class_names, 1)
    ]
    for part, rows in parts.items():
        images: list[dict[str, Any]] = []
        annotations: list[_Annotation] = []
        for row in rows.tolist():
            width, height = dataset.sizes[row].tolist()
            name = placer.place(row, folder / part)
            placer.place_masks(row, folder, part)
            images.append({"id": row + 1, "file_name": name, "width": width, "height": height})
            for class_id, shape in _annotations(dataset, row, (width, height)):
                ids = {"id": len(annotations) + 1, "image_id": row + 1, "category_id": categories[class_id]["id"]}
                annotations.append(ids | shape)
        document = {
            "info": {"description": part},
            "categories": categories,
            "images": images,
            "annotations": annotations,
        }
        (folder / part / "_annotations.coco.json").write_text(json.dumps(document))


def _annotations(dataset: Dataset, row: int, size: _Size) -> Iterator[tuple[int, _Annotation]]:
    if dataset.task == "segment":
        for class_id, region in sorted(regions_of(dataset, row, size).items()):
            if region.any():
                mask = rle.encoded(region)
                yield (
                    class_id,
                    {"bbox": rle.box_of(mask), "area": int(region.sum()), "iscrowd": 0, "segmentation": mask},
                )
        return
    boxes = dataset.boxes.of_image(row)
    shapes = zip(boxes.class_id, boxes.xyxy.tolist(), boxes.outline, boxes.native, boxes.is_difficult, strict=True)
    for class_id, *fields in [*shapes, *dataset.native.get("crowds", {}).get(dataset.images[row], [])]:
        shape = Shape(*fields)
        annotation = _plain(shape, size)
        if shape.native and dataset.format == "coco":
            try:
                annotation = _as_given(json.loads(shape.native), annotation, dataset.path(row), size)
            except (ValueError, TypeError, LookupError) as error:
                raise SaspError(f"A mask or polygon of {dataset.images[row]} is damaged: {error}.") from error
        yield class_id, annotation


def _plain(shape: Shape, size: _Size) -> _Annotation:
    x1, y1, x2, y2 = (value * side for value, side in zip(shape.xyxy, size * 2, strict=True))
    box = [round(value, 3) for value in (x1, y1, x2 - x1, y2 - y1)]
    annotation: _Annotation = {"bbox": box, "area": round((x2 - x1) * (y2 - y1), 3), "iscrowd": 0}
    if shape.outline:
        annotation["segmentation"] = [_in_pixels(points_of(shape.outline), size)]
    return annotation | {"difficult": 1} if shape.is_difficult else annotation


def _in_pixels(points: list[Point], size: _Size) -> list[float]:
    return [round(value * side, 3) for point in points for value, side in zip(point, size, strict=True)]


def _as_given(native: _Annotation, plain: _Annotation, image: Path, size: _Size) -> _Annotation:
    """The annotation as it was written, moved only if its image was turned or resized, and cut at the edges."""
    frame = Frame(*native.pop("frame"))
    is_moved, is_rotated = frame != Frame(*size), "segmentation" in plain
    native = {key: value for key, value in native.items() if value is not None and (value or key != "bbox")}
    segmentation = native.get("segmentation")
    if isinstance(segmentation, dict):
        native["segmentation"] = _upright(segmentation, frame, image, size)
    elif segmentation:
        polygons = [segmentation] if isinstance(segmentation[0], int | float) else segmentation
        fractions = [[frame.point(*point) for point in paired(polygon)] for polygon in polygons]
        if is_moved or not all(0 <= value <= 1 for polygon in fractions for point in polygon for value in point):
            native["segmentation"] = [_in_pixels(inside, size) for inside in map(clipped, fractions) if inside]
            native["bbox"] = plain["bbox"]
    if is_moved and "keypoints" in native:
        points = np.reshape(native["keypoints"], (-1, 3)).tolist()
        moved = ([*_in_pixels([frame.point(x, y)], size), int(seen)] if seen else [0, 0, 0] for x, y, seen in points)
        native["keypoints"] = [value for point in moved for value in point]
    if not is_moved:
        return {key: value for key, value in plain.items() if key != "segmentation"} | native
    if is_rotated:  # its corners are now the polygon
        native = {key: value for key, value in native.items() if key not in ("rotation", "segmentation")}
        native["attributes"] = {key: value for key, value in native.get("attributes", {}).items() if key != "rotation"}
    return plain | native | {"bbox": plain["bbox"], "area": plain["area"]}


def _upright(mask: dict[str, Any], frame: Frame, image: Path, size: _Size) -> dict[str, Any]:
    """A run-length mask has a size of its own, which may show a quarter turn that the image's entry does not."""
    height, width = mask["size"]
    orientation = frame.orientation
    if size[0] != size[1] and (width, height) in (size, size[::-1]):
        header = probe(image) if (width, height) != size else None
        orientation = header.orientation if isinstance(header, Header) else orientation if orientation < 5 else 1
    if orientation == 1 and (width, height) == size:
        return mask
    pixels = Image.fromarray(rle.decoded(mask))
    pixels = pixels.transpose(UPRIGHT[orientation]) if orientation > 1 else pixels
    resized = np.asarray(pixels.resize(size, Image.Resampling.NEAREST))
    return rle.encoded(resized, compress=isinstance(mask["counts"], str))
