"""Pascal VOC: JPEGImages, Annotations and ImageSets/Main."""

from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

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
            (width, height), boxes = dataset.sizes[row].tolist(), dataset.boxes.of_image(row)
            root = Element("annotation")
            _fill(root, filename=placer.place(row, folder / "JPEGImages"))
            placer.place_masks(row, folder, "")
            _fill(SubElement(root, "size"), width=width, height=height, depth=3)
            pixels = (boxes.xyxy.astype(float) * [width, height, width, height]).round(2)
            for class_id, (x1, y1, x2, y2), is_difficult in zip(
                boxes.class_id, pixels, boxes.is_difficult, strict=True
            ):
                _fill(
                    one := SubElement(root, "object"), name=dataset.class_names[class_id], difficult=int(is_difficult)
                )
                _fill(SubElement(one, "bndbox"), xmin=x1, ymin=y1, xmax=x2, ymax=y2)
            indent(root)
            ElementTree(root).write(folder / "Annotations" / f"{placer.stems[row]}.xml", encoding="utf-8")


def _fill(parent: Element, **values: str | float) -> None:
    for tag, value in values.items():
        SubElement(parent, tag).text = printable(value) if isinstance(value, str) else f"{value:.10g}"
