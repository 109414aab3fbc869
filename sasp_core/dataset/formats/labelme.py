"""LabelMe and X-AnyLabeling: one JSON file per image, with shapes or with flags."""

import math
import re
from typing import Any

from sasp_core.dataset.drafts.draft import Draft
from sasp_core.dataset.files.listing import stem_of
from sasp_core.dataset.files.text import MAX_SIDECAR_BYTES, number, read_json
from sasp_core.dataset.formats.sidecars import doubt_unlabelled_folders
from sasp_core.dataset.geometry import Frame, Shape
from sasp_core.dataset.masks.pictures import Pictures
from sasp_core.errors import DatasetError

TITLE = "LabelMe"

_SIGN = re.compile(r'"(shapes"\s*:\s*\[|imagedata"\s*:)')


def find(pictures: Pictures) -> list[str]:
    return pictures.listing.starting(_SIGN, "json")


def read(draft: Draft, files: list[str]) -> None:
    for file in files:
        with draft.rejecting(draft.index.find(stem_of(file), file), file, "not a LabelMe file: it has no 'shapes'"):
            _read_file(draft, file, read_json(draft.listing.root / file, MAX_SIDECAR_BYTES))
    doubt_unlabelled_folders(draft)


def _read_file(draft: Draft, file: str, document: dict[str, Any]) -> None:
    shapes, path = list(document["shapes"]), str(document.get("imagePath") or "")
    if not shapes and not path:
        raise DatasetError("not a LabelMe file: it has neither shapes nor an 'imagePath'")
    # The path inside goes stale when files are renamed, but it tells namesakes in other folders apart.
    names = [path, stem_of(file)] if stem_of(path.replace("\\", "/")) == stem_of(file) else [stem_of(file), path]
    row = draft.image_for(names[0], file, "a label file without an image", names[1])
    if row is None or not draft.describe(row, file):
        return
    frame = draft.frame(row, file, [number(document.get(side)) for side in ("imageWidth", "imageHeight")])
    draft.tag(row, (name for name, is_set in (document.get("flags") or {}).items() if is_set is True), file)
    for at, shape in enumerate(shapes, 1):
        with draft.rejecting(row, file, f"shape {at}: expected a label and its points"):
            draft.add(row, str(shape["label"] or "").strip(), _shape(shape, frame, at), file, f"shape {at}")


def _shape(shape: dict[str, Any], frame: Frame, at: int) -> Shape:
    kind, points = shape.get("shape_type") or "polygon", [(number(x), number(y)) for x, y in shape["points"]]
    if kind in ("rectangle", "mask"):
        return frame.box(*points[0], *points[len(points) // 2])._replace(is_reduced=kind == "mask")
    if kind == "circle":
        radius = math.dist(*points)
        return frame.ellipse(*points[0], radius, radius)
    if kind in ("polygon", "rotation", "oriented_rectangle", "quadrilateral"):
        return frame.polygon(points)
    raise DatasetError(f"shape {at}: a {kind} has no area, and is left out")
