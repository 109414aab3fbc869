"""Pascal VOC: JPEGImages, Annotations and ImageSets/Main."""

from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent, tostring

import numpy as np

from sasp_core.dataset.files.text import read_bytes, read_xml
from sasp_core.dataset.model import Dataset
from sasp_core.export.images import ImagePlacer
from sasp_core.export.yolo import Parts
from sasp_core.words import printable


def write_voc(placer: ImagePlacer, parts: Parts, folder: Path) -> None:
    dataset = placer.dataset
    for name in ("Annotations", "ImageSets/Main"):
        (folder / name).mkdir(parents=True)
    for part, rows in parts.items():
        stems = "".join(f"{placer.stems[row]}\n" for row in rows)
        (folder / "ImageSets" / "Main" / f"{part}.txt").write_text(stems, encoding="utf-8", newline="")
        for row in rows:
            name, target = placer.place(row, folder / "JPEGImages"), folder / "Annotations" / f"{placer.stems[row]}.xml"
            placer.place_masks(row, folder, "")
            if dataset.format == "voc" and (file := dataset.native.get("label_files", {}).get(dataset.images[row])):
                target.write_bytes(_copied(dataset.root / file, name))
            else:
                ElementTree(_annotation(dataset, row, name)).write(target, encoding="utf-8")


def _copied(source: Path, name: str) -> bytes:
    """The file as it is, unless it calls its image by another name."""
    root = read_xml(source)
    if (filename := root.find("filename")) is None or filename.text == name:
        return read_bytes(source)
    filename.text = name
    return tostring(root, encoding="utf-8")


def _annotation(dataset: Dataset, row: int, name: str) -> Element:
    """With whole pixels that count from 1, and the fields that evaluators expect."""
    size, boxes, root = dataset.sizes[row], dataset.boxes.of_image(row), Element("annotation")
    _fill(root, filename=name)
    _fill(SubElement(root, "size"), width=size[0], height=size[1], depth=3)
    low = (boxes.xyxy[:, :2] * size).round().clip(1, np.maximum(size - 1, 1))
    high = np.maximum((boxes.xyxy[:, 2:] * size).round(), low + 1)
    for class_id, (x1, y1), (x2, y2), is_difficult in zip(boxes.class_id, low, high, boxes.is_difficult, strict=True):
        one, class_name = SubElement(root, "object"), dataset.class_names[class_id]
        _fill(one, name=class_name, pose="Unspecified", truncated=0, difficult=int(is_difficult))
        _fill(SubElement(one, "bndbox"), xmin=x1, ymin=y1, xmax=x2, ymax=y2)
    indent(root)
    return root


def _fill(parent: Element, **values: str | float) -> None:
    for tag, value in values.items():
        SubElement(parent, tag).text = printable(value) if isinstance(value, str) else f"{value:.10g}"
