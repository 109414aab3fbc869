"""Reading 100,000 images' labels, first and again."""

import json
import shutil
from pathlib import Path

import sasp_core
from benchmarks.measure import seconds, timed_row
from benchmarks.synthetic import labelled, write_images, write_yolo_labels
from sasp_core.dataset.model import Dataset

COUNT = 100_000


def _write_coco(dataset: Dataset) -> None:
    boxes = zip(
        dataset.boxes.image_row.tolist(),
        dataset.boxes.class_id.tolist(),
        (dataset.boxes.xyxy * 32).round(2).tolist(),
        strict=True,
    )
    document = {
        "images": [
            {"id": row, "file_name": Path(image).name, "width": 32, "height": 32}
            for row, image in enumerate(dataset.images)
        ],
        "annotations": [
            {"id": at, "image_id": row, "category_id": label, "bbox": [x, y, 9, 9]}
            for at, (row, label, (x, y, *_)) in enumerate(boxes)
        ],
        "categories": [{"id": at, "name": name} for at, name in enumerate(dataset.class_names)],
    }
    (dataset.root / "labels").mkdir()
    (dataset.root / "labels" / "instances.json").write_text(json.dumps(document))


def _write_voc(dataset: Dataset) -> None:
    (dataset.root / "labels").mkdir()
    one = (
        "<object><name>class {}</name><bndbox><xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax>"
        "</bndbox></object>"
    )
    for row, image in enumerate(dataset.images):
        boxes = dataset.boxes.of_image(row)
        objects = "".join(
            one.format(label, *xyxy) for label, xyxy in zip(boxes.class_id, (boxes.xyxy * 32).astype(int), strict=True)
        )
        size = "<size><width>32</width><height>32</height></size>"
        (dataset.root / "labels" / f"{Path(image).stem}.xml").write_text(f"<annotation>{size}{objects}</annotation>")


def run(folder: Path) -> None:
    dataset = labelled(COUNT, 10, folder / "data")
    write_images(dataset)
    for name, write in (("YOLO", write_yolo_labels), ("COCO", _write_coco), ("VOC", _write_voc)):
        write(dataset)
        raw = (
            "reading every file's bytes",
            seconds(lambda: [len(path.read_bytes()) for path in dataset.root.glob("*/*")]),
        )
        first, again = (seconds(lambda: sasp_core.read_dataset(dataset.root)) for _ in range(2))
        assert len(sasp_core.read_dataset(dataset.root).boxes) == len(dataset.boxes)
        timed_row(f"Read {COUNT:,} images' {name} labels", first, 30, raw)
        timed_row(f"Reopen them, {name}", again, 10, raw)
        shutil.rmtree(dataset.root / "labels")
