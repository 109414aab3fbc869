"""COCO JSON, in one file or one per split."""

import json
import math
from typing import Any

from sasp_core.dataset.draft import Draft, Frame
from sasp_core.dataset.formats.side_tables import MAX_VALUE
from sasp_core.dataset.listing import Listing, folder_of, name_of, stem_of
from sasp_core.dataset.split_names import split_in_path
from sasp_core.dataset.text import folded, number, read_json
from sasp_core.errors import DatasetError

_STANDARD_IMAGE_KEYS = {"id", "file_name", "width", "height", "license", "flickr_url", "coco_url", "date_captured"}
_OWN_KEYS = {"id", "image_id", "category_id", "bbox"}
_GEOMETRY = ("segmentation", "keypoints", "attributes", "rotation", "iscrowd")
_SIGNS = (b'"annotations"', b'"categories"', b'"file_name"', b'"bbox"', b'"shapes"', b'"category_id"')


def find(listing: Listing) -> list[str]:
    """JSON files that are named like labels or mention them, less COCO's captions and second copies of people."""
    stems = {folded(stem_of(image)) for image in listing.images}
    files = [file for file in listing.with_suffix("json") if name_of(file) != "notes.json"]  # Label Studio's YOLO names
    if any(name_of(file).startswith("instances_") for file in files):
        files = [file for file in files if not name_of(file).startswith(("captions_", "person_keypoints_"))]
    return [file for file in files if _looks_like_labels(listing, file, folded(stem_of(file)) in stems)]


def _looks_like_labels(listing: Listing, file: str, is_sidecar: bool) -> bool:
    try:
        with (listing.root / file).open("rb") as stream:
            start = stream.read(2**20).replace(b"\0", b"").lower()
    except OSError:
        return True  # so that reading it reports why not
    if any(sign in start for sign in _SIGNS):
        return True
    is_named_so = not is_sidecar and any(word in file.lower() for word in ("annot", "instances", "coco", "label"))
    is_small_and_whole = len(start) < 2**20 and start.rstrip().endswith((b"}", b"]"))  # as a map of class names is
    names_images = any(f"{stem_of(image).lower()}.".encode() in start for image in listing.images[:50])
    return is_named_so and (names_images or not is_small_and_whole)


def read(draft: Draft, files: list[str]) -> None:
    documents = {}
    for file in files:
        try:
            documents[file] = _sections(read_json(draft.listing.root / file))
        except DatasetError as error:
            draft.report(file, error)
    class_of_category = _read_categories(draft, documents)
    for file, document in documents.items():
        frames = _read_images(draft, file, document["images"])
        listed = {_id(image.get("id")) for image in document["images"]}
        for at, annotation in enumerate(document["annotations"], 1):
            where = f"annotation {annotation.get('id', at)}"
            image_id, category = _id(annotation.get("image_id")), _id(annotation.get("category_id"))
            if image_id not in listed:
                draft.report(file, f"{where}: image id {image_id} is not among the images")
            elif (file, category) not in class_of_category:
                draft.report(file, f"{where}: category {category} is not among the categories")
            elif image_id in frames:
                try:
                    _add(draft, *frames[image_id], class_of_category[file, category], annotation, file, where)
                except (ValueError, TypeError, IndexError, KeyError):
                    draft.report(file, f"{where}: expected a bbox of four numbers, or a polygon")
        if crowds := sum(number(annotation.get("iscrowd")) == 1 for annotation in document["annotations"]):
            draft.report(file, f"{crowds} crowd regions are not counted as boxes; a COCO export keeps them")
    labelled_splits = {split_in_path(folder_of(draft.listing.images[row])) for row in draft.described} | {None}
    for row, image in enumerate(draft.listing.images):
        if row not in draft.described and split_in_path(folder_of(image)) in labelled_splits:
            draft.left_out[row] = "no annotation file lists it"


def _id(value: object) -> str:
    """3, 3.0 and "3" are one id."""
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value).strip()


def _sections(document: Any) -> dict[str, list[dict[str, Any]]]:
    document = {key.lower(): value for key, value in document.items()} if isinstance(document, dict) else {}
    if "images" not in document:
        raise DatasetError("not a COCO file: it has no list of 'images'")
    sections = {name: document.get(name) or [] for name in ("images", "annotations", "categories")}
    for name, items in sections.items():
        if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
            raise DatasetError(f"not a COCO file: '{name}' is not a list of objects")
    return sections


def _read_categories(draft: Draft, documents: dict[str, Any]) -> dict[tuple[str, str], int]:
    """Classes are joined across files by name. A parent category that nothing uses is not a class."""
    entries = []
    for file, document in documents.items():
        used = {_id(annotation.get("category_id")) for annotation in document["annotations"]}
        for category in document["categories"]:
            name, own_id = str(category.get("name") or category.get("id")).strip(), _id(category.get("id"))
            is_parent = any(
                other is not category and other.get("supercategory") == name for other in document["categories"][:50]
            )
            if own_id in used or not is_parent:
                entries.append((number(own_id) if own_id.isdecimal() else math.inf, name, file, own_id, category))
    class_of_category, categories = {}, draft.native.setdefault("categories", [])
    for _, name, file, own_id, category in sorted(entries, key=lambda entry: entry[:2]):
        class_of_category[file, own_id] = draft.class_id(name)
        if len(categories) < len(draft.class_names):
            categories.append(category | {"id": int(own_id) if own_id.isdecimal() else own_id, "name": name})
    if len({category["id"] for category in categories}) < len(categories):
        draft.report(
            next(iter(documents)), "the files give one category id to different classes; exports renumber them"
        )
        draft.native["categories"] = [category | {"id": at} for at, category in enumerate(categories, 1)]
    return class_of_category


def _read_images(draft: Draft, file: str, images: list[dict[str, Any]]) -> dict[str, tuple[int, Frame]]:
    """Image id → row and frame, for the ids whose annotations count: a file's first mention."""
    frames: dict[str, tuple[int, Frame]] = {}
    split = split_in_path(file)
    for image in images:
        name, own_id = str(image.get("file_name") or image.get("path") or ""), _id(image.get("id"))
        if (row := draft.index.find(name, file)) is None:
            draft.report(file, f"image {own_id}: {draft.index.why_not(name, file)}")
            continue
        if own_id in frames and frames[own_id][0] != row:
            draft.report(file, f"image id {own_id} is given to two files, so its annotations fit neither")
            draft.left_out |= dict.fromkeys((row, frames[own_id][0]), "its image id is not its own")
        if split:
            draft.splits[split].add(row)
        if row in draft.described:
            draft.report(file, f"image {own_id}: {name} is listed twice; the boxes of its first listing are used")
            continue
        draft.described.add(row)
        draft.native.setdefault("image_ids", {})[f"./{draft.listing.images[row]}"] = own_id
        frames[own_id] = row, draft.frame(row, number(image.get("width")), number(image.get("height")), file)
        for column in image.keys() - _STANDARD_IMAGE_KEYS:
            if isinstance(image[column], str | int) and len(str(image[column])) <= MAX_VALUE:
                draft.metadata[column][row] = str(image[column])
    return frames


def _add(
    draft: Draft, row: int, frame: Frame, class_id: int, annotation: dict[str, Any], file: str, where: str
) -> None:
    if annotation.get("bbox"):
        x, y, width, height = map(
            number, annotation["bbox"][:5] if len(annotation["bbox"]) != 5 else annotation["bbox"][:4]
        )
        xyxy = frame.box(x, y, x + max(width, 0), y + max(height, 0))
    else:
        values = [float(value) for polygon in annotation["segmentation"] for value in polygon]
        xyxy = frame.box(min(values[::2]), min(values[1::2]), max(values[::2]), max(values[1::2]))
    native = {}
    if any(annotation.get(key) for key in _GEOMETRY) or len(annotation.get("bbox") or ()) == 5:
        native = {key: value for key, value in annotation.items() if key not in _OWN_KEYS}
        # Kept whole, with the grid that it refers to, since a rotated box or a mask cannot be rescaled.
        native["bbox"] = annotation.get("bbox") or None
        if not frame.is_upright_size:
            native["frame"] = [frame.width, frame.height, frame.flips]
    if number(annotation.get("iscrowd")) == 1:
        crowds = draft.native.setdefault("crowds", {}).setdefault(f"./{draft.listing.images[row]}", [])
        crowds.append([class_id, list(xyxy), json.dumps(native)])
    else:
        draft.add_box(row, class_id, xyxy, file, where, json.dumps(native) if native else "")
