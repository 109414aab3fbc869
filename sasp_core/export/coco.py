"""COCO: a folder of images per part, each with its _annotations.coco.json."""

import json
from pathlib import Path
from typing import Any

from sasp_core.dataset.draft import Frame
from sasp_core.export.images import ImagePlacer
from sasp_core.export.yolo import Parts


def write_coco(placer: ImagePlacer, parts: Parts, folder: Path) -> None:
    dataset = placer.dataset
    categories = dataset.native.get("categories") or [
        {"id": at, "name": name} for at, name in enumerate(dataset.class_names, 1)
    ]
    for part, rows in parts.items():
        images: list[dict[str, Any]] = []
        annotations: list[dict[str, Any]] = []
        for row in rows.tolist():
            (width, height), boxes = dataset.sizes[row].tolist(), dataset.boxes.of_image(row)
            images.append(
                {"id": row + 1, "file_name": placer.place(row, folder / part), "width": width, "height": height}
            )
            crowds = dataset.native.get("crowds", {}).get(dataset.images[row], [])
            for class_id, xyxy, native in [
                *zip(boxes.class_id, boxes.xyxy.tolist(), boxes.native, strict=True),
                *crowds,
            ]:
                shape = _shape(xyxy, json.loads(native) if native and dataset.format == "coco" else {}, width, height)
                annotations.append(
                    {
                        "id": len(annotations) + 1,
                        "image_id": row + 1,
                        "category_id": categories[class_id]["id"],
                        **shape,
                    }
                )
        document = {
            "info": {"description": part},
            "categories": categories,
            "images": images,
            "annotations": annotations,
        }
        (folder / part / "_annotations.coco.json").write_text(json.dumps(document))


def _shape(xyxy: list[float], native: dict[str, Any], width: int, height: int) -> dict[str, Any]:
    x1, y1, x2, y2 = (value * side for value, side in zip(xyxy, (width, height) * 2, strict=True))
    box = {"bbox": [round(v, 3) for v in (x1, y1, x2 - x1, y2 - y1)], "area": round((x2 - x1) * (y2 - y1), 3)}
    native = {key: value for key, value in native.items() if value is not None}
    if "frame" not in native:
        return {**box, "iscrowd": 0, **native}
    frame = Frame(*native.pop("frame"))

    def moved(values: list[float], step: int) -> list[float]:
        values = list(values)
        for at in range(0, len(values) - 1, step):
            x, y = frame.point(values[at], values[at + 1])
            values[at : at + 2] = round(x * width, 3), round(y * height, 3)
        return values

    if isinstance(native.get("segmentation"), list):
        native["segmentation"] = [moved(polygon, 2) for polygon in native["segmentation"]]
    if "keypoints" in native:
        native["keypoints"] = moved(native["keypoints"], 3)
    return {"iscrowd": 0, **native, **box}
