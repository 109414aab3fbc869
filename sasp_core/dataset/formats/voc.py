"""Pascal VOC: one XML file per image."""

import math
import re
from xml.etree.ElementTree import Element

from sasp_core.dataset.drafts.draft import Draft
from sasp_core.dataset.files.listing import folder_of, stem_of
from sasp_core.dataset.files.split_names import split_in_path
from sasp_core.dataset.files.text import MAX_SIDECAR_BYTES, number, read_xml
from sasp_core.dataset.geometry import Frame, Shape, paired
from sasp_core.dataset.masks.pictures import Pictures
from sasp_core.errors import DatasetError

TITLE = "Pascal VOC"

_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_ROOT = re.compile(r"<(\w+:)?annotation[\s>/]")


def find(pictures: Pictures) -> list[str]:
    return pictures.listing.starting(_ROOT, "xml")


def read(draft: Draft, files: list[str]) -> None:
    for file in files:
        try:
            root = read_xml(draft.listing.root / file, MAX_SIDECAR_BYTES)
            if root.tag != "annotation":
                raise DatasetError(f"not a Pascal VOC annotation: it starts with <{root.tag}>, not <annotation>")
        except DatasetError as error:
            draft.report(file, error)
            if (row := draft.index.find(stem_of(file), file)) is not None:
                draft.unparsed.add(row)
            continue
        # The XML file's own name comes first: the <filename> inside goes stale when images are renamed.
        row = draft.image_for(stem_of(file), file, "a label file without an image", root.findtext("filename") or "")
        if row is None or not draft.describe(row, file):
            continue
        draft.keep_source(row, file)
        frame = draft.frame(row, file, [number(root.findtext(f"size/{side}")) for side in ("width", "height")])
        for at, element in enumerate(root.iter("object"), 1):
            name, shape = (element.findtext("name") or "").strip(), _shape(element, frame)
            if shape is None:
                draft.reject(row, file, f"object {at} has no <bndbox>, and is left out")
                continue
            if (element.findtext("difficult") or "").strip().lower() in ("1", "true"):
                shape = shape._replace(is_difficult=True)
            if shape.outline and name:
                corners = (number(element.findtext(f"bndbox/{tag}")) for tag in _CORNERS)
                draft.first_boxes[len(draft.shapes)] = frame.box(*corners).xyxy
            draft.add(row, name, shape, file, f"object {at}")
    folders = {folder_of(draft.listing.images[row]) for row in draft.described}
    for row, image in enumerate(draft.listing.images):
        if folder_of(image) not in folders and not split_in_path(folder_of(image)):
            draft.left_out.setdefault(row, "no image in its folder has an annotation")


def _shape(element: Element, frame: Frame) -> Shape | None:
    """Besides the plain box: roLabelImg's rotated one, CVAT's rotation, and corners or points."""
    if (turned := element.find("robndbox")) is not None and turned.find("cx") is not None:
        x, y, width, height, radians = (number(turned.findtext(tag)) for tag in ("cx", "cy", "w", "h", "angle"))
        return frame.turned_box((x - width / 2, y - height / 2, x + width / 2, y + height / 2), math.degrees(radians))
    box = element.find("bndbox")
    if box is not None and box.find("xmin") is not None:
        x1, y1, x2, y2 = map(number, map(box.findtext, _CORNERS))
        turns = [one.findtext("value") for one in element.iter("attribute") if one.findtext("name") == "rotation"]
        return frame.turned_box((x1, y1, x2, y2), number(turns[0]) if turns else 0)
    for holder in (box, turned, element.find("polygon")):
        values = [number(one.text) for one in (holder.iter() if holder is not None else ()) if one.tag[0] in "xy"]
        if len(values) >= 6 and len(values) % 2 == 0:
            return frame.polygon(paired(values))
    return None
