"""Pascal VOC: one XML file per image."""

import re
from xml.etree import ElementTree

from sasp_core.dataset.draft import Draft
from sasp_core.dataset.formats.label_text import MAX_BYTES
from sasp_core.dataset.listing import Listing, folder_of, stem_of
from sasp_core.dataset.split_names import split_in_path
from sasp_core.dataset.text import folded, number, read_text
from sasp_core.errors import DatasetError

_CORNERS = ("xmin", "ymin", "xmax", "ymax")


def find(listing: Listing) -> list[str]:
    """XML files, but for the sidecars that GIS and microscope software leave beside images."""
    stems = {folded(stem_of(image)) for image in listing.images}
    files = [file for file in listing.with_suffix("xml") if not file.lower().endswith(".aux.xml")]
    folders = {folder_of(file) for file in files if folded(stem_of(file)) in stems or "annot" in file.lower()}
    first_of_folder = {folder_of(file): file for file in reversed(files) if folder_of(file) not in folders}
    folders |= {folder for folder, file in first_of_folder.items() if _mentions_boxes(listing, file)}
    return [file for file in files if folder_of(file) in folders]


def _mentions_boxes(listing: Listing, file: str) -> bool:
    try:
        return "<annotation" in read_text(listing.root / file, MAX_BYTES).lower()
    except DatasetError:
        return False


def read(draft: Draft, files: list[str]) -> None:
    found = []
    file_of_row: dict[int, str] = {}
    for file in files:
        # The XML file's own name comes first: the <filename> inside goes stale when images are renamed.
        row = draft.index.find(stem_of(file), file)
        try:
            root = _parse(read_text(draft.listing.root / file, MAX_BYTES))
        except (ElementTree.ParseError, ValueError) as error:
            draft.report(file, f"not a Pascal VOC annotation: {error}")
            if row is not None:
                draft.left_out[row] = "its labels cannot be read"
            continue
        if row is None and (row := draft.index.find(root.findtext("filename") or "", file)) is None:
            draft.report(file, f"a label file without an image: {draft.index.why_not(stem_of(file), file)}")
            continue
        if file_of_row.setdefault(row, file) != file:
            draft.report(file, f"not used, since {file_of_row[row]} labels the same image")
            continue
        draft.described.add(row)
        frame = draft.frame(row, number(root.findtext("size/width")), number(root.findtext("size/height")), file)
        for at, element in enumerate(root.findall("object"), 1):
            name, box = (element.findtext("name") or "").strip(), element.find("bndbox")
            if not name or box is None:
                draft.report(file, f"object {at} has no {'<bndbox>' if name else '<name>'}, and is left out")
            else:
                found.append(
                    (row, name, frame.box(*(number(box.findtext(tag)) for tag in _CORNERS)), file, f"object {at}")
                )
    draft.add_named_boxes(found)
    folders = {folder_of(draft.listing.images[row]) for row in draft.described}
    for row, image in enumerate(draft.listing.images):
        if folder_of(image) not in folders and not split_in_path(folder_of(image)):
            draft.left_out.setdefault(row, "no image in its folder has an annotation")


def _parse(text: str) -> ElementTree.Element:
    if "<!ENTITY" in text:
        raise ValueError("it defines entities")
    root = ElementTree.fromstring(re.sub(r'\sxmlns="[^"]*"', "", text.strip(), count=1))
    for element in root.iter():
        element.tag = element.tag.lower()
    if root.tag != "annotation":
        raise ValueError(f"it starts with <{root.tag}>, not <annotation>")
    return root
