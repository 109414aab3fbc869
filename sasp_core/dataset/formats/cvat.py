"""CVAT's own XML, for images or for a video."""

import re
from xml.etree.ElementTree import Element

from sasp_core.dataset.drafts.draft import Draft
from sasp_core.dataset.files.listing import folder_of, is_under, stem_of
from sasp_core.dataset.files.split_names import exact_split, split_in_path
from sasp_core.dataset.files.text import number, read_xml
from sasp_core.dataset.geometry import Frame, Shape
from sasp_core.dataset.masks.pictures import Pictures
from sasp_core.errors import DatasetError

TITLE = "CVAT"

_ROOT = re.compile(r"<annotations[^>]*>\s*<(version|meta|image|track)\b")


def find(pictures: Pictures) -> list[str]:
    return pictures.listing.starting(_ROOT, "xml")


def read(draft: Draft, files: list[str]) -> None:
    for file in files:
        with draft.rejecting(None, file, "not a CVAT file"):
            root = read_xml(draft.listing.root / file)
            _read_tracks(draft, file, root, _read_images(draft, file, root))
    draft.unknown |= set(range(len(draft.listing.images))) - draft.described


def _read_images(draft: Draft, file: str, root: Element) -> dict[float, int]:
    """Returns each frame number's row."""
    row_of_frame = {}
    for image in root.findall("image"):
        name, subset = image.get("name", ""), image.get("subset", "")
        where = f"image {image.get('id', name)}"
        if (row := draft.image_for(f"{subset}/{name}" if subset else name, file, where)) is None:
            continue
        if split := exact_split(subset) or split_in_path(file):
            draft.splits_of_file[file][split].add(row)
        if draft.describe(row, file):
            row_of_frame[number(image.get("id"))] = row
            frame = draft.frame(row, file, [number(image.get(side)) for side in ("width", "height")])
            for element in image:
                _add(draft, row, frame, element, element.get("label", ""), file, where)
    return row_of_frame


def _read_tracks(draft: Draft, file: str, root: Element, row_of_frame: dict[float, int]) -> None:
    """CVAT writes out every frame of a track, and calls the images `frame_000000` and so on."""
    if not (tracks := root.findall("track")):
        return
    if not row_of_frame:
        near = [row for row, image in enumerate(draft.listing.images) if is_under(image, folder_of(file) or None)]
        numbered = [(re.findall(r"\d+", stem_of(draft.listing.images[row])), row) for row in near]
        row_of_frame = {number(digits[-1]): row for digits, row in numbered if digits}
        if min(row_of_frame, default=0) == 1 and root.find("track/*[@frame='0']") is not None:  # as ffmpeg counts
            row_of_frame = {frame - 1: row for frame, row in row_of_frame.items()}
        if len(row_of_frame) < sum(bool(digits) for digits, _ in numbered) or not row_of_frame:
            raise DatasetError("it labels a video: keep it in a folder of its own, with the frames as frame_000000.png")
        draft.described.update(row_of_frame.values())
    size = [number(root.findtext(f"meta//original_size/{side}")) for side in ("width", "height")]
    frames = {row: draft.frame(row, file, size) for row in row_of_frame.values()}
    missing = set()
    for track in tracks:
        for element in (element for element in track if element.get("outside") != "1"):
            where = f"track {track.get('id')}, frame {element.get('frame')}"
            if (row := row_of_frame.get(number(element.get("frame")))) is None:
                missing.add(element.get("frame"))
            else:
                _add(draft, row, frames[row], element, track.get("label", ""), file, where)
    if missing:
        draft.report(file, f"{len(missing):,} frames have labels and no image")


def _add(draft: Draft, row: int, frame: Frame, element: Element, label: str, file: str, where: str) -> None:
    if element.tag == "tag":
        draft.tag(row, [label.strip()], file)
        return
    with draft.rejecting(row, file, f"{where}: the {element.tag} has no valid coordinates"):
        is_difficult = any(one.get("name") == "difficult" and one.text in ("true", "1") for one in element)
        draft.add(row, label.strip(), _shape(element, frame, where)._replace(is_difficult=is_difficult), file, where)


def _shape(element: Element, frame: Frame, where: str) -> Shape:
    def values(*names: str) -> list[float]:
        return [number(element.attrib[name]) for name in names]

    degrees = number(element.get("rotation", 0))
    match element.tag:
        case "box":
            x1, y1, x2, y2 = values("xtl", "ytl", "xbr", "ybr")
            return frame.turned_box((x1, y1, x2, y2), degrees)
        case "polygon":
            return frame.polygon([*map(number, point.split(","))] for point in element.attrib["points"].split(";"))
        case "ellipse":
            x, y, across, down = values("cx", "cy", "rx", "ry")
            return frame.ellipse(x, y, across, down, degrees)
        case "mask":
            return frame.sized_box(*values("left", "top", "width", "height"))._replace(is_reduced=True)
    raise DatasetError(f"{where}: <{element.tag}> is not a box, a polygon, an ellipse or a mask, and is left out")
