"""COCO JSON, in one file or one per split."""

import json
import math
import re
from collections import Counter
from typing import Any

from sasp_core.dataset.drafts.classes import usual_spellings
from sasp_core.dataset.drafts.draft import Draft
from sasp_core.dataset.files.listing import folder_of, name_of
from sasp_core.dataset.files.split_names import split_in_path
from sasp_core.dataset.files.text import number, plain, read_json
from sasp_core.dataset.geometry import Frame, Shape
from sasp_core.dataset.masks.pictures import Pictures
from sasp_core.dataset.masks.rle import box_of
from sasp_core.dataset.tables.table import MAX_VALUE
from sasp_core.errors import DatasetError

TITLE = "COCO"

_STANDARD_IMAGE_KEYS = {"id", "file_name", "width", "height", "license", "flickr_url", "coco_url", "date_captured"}
_EMPTY: tuple[object, ...] = (None, "", [], [[]], {})
_NOTHING = ("empty", "blank", "background")  # what a camera trap calls a frame without an animal
_IMAGES = re.compile(r'\A\s*\{.*"(images|annotations|categories)"\s*:\s*\[', re.DOTALL)
_ENTRY = re.compile(r'"(file_name|image_id|category_id|supercategory)"\s*:')


def find(pictures: Pictures) -> list[str]:
    """Less COCO's captions, its second copies of people, and its panoptic files, whose labels are masks."""
    listing = pictures.listing
    files = [file for file in listing.starting(_IMAGES, "json") if _is_coco(listing.start(file))]
    if any(name_of(file).startswith("instances_") for file in files):
        return [file for file in files if not name_of(file).startswith(("captions_", "person_keypoints_", "panoptic_"))]
    return files


def _is_coco(start: str) -> bool:
    """A long list of categories may fill all of a file's start."""
    return bool(_ENTRY.search(start) or '"images"' in start or len(start) > 50_000) and '"shapes"' not in start


def read(draft: Draft, files: list[str]) -> None:
    documents = {}
    for file in files:
        try:
            documents[file] = sections(read_json(draft.listing.root / file))
        except DatasetError as error:
            draft.report(file, error)
    class_of_category = _read_categories(draft, documents)
    has_shape = [
        bool(one.get("bbox") or one.get("segmentation")) for each in documents.values() for one in each["annotations"]
    ]
    are_classes = not any(has_shape)  # as in COCO Camera Traps
    for file, document in documents.items():
        frames = _read_images(draft, file, document)
        listed = {as_id(image.get("id")) for image in document["images"]}
        for at, annotation in enumerate(document["annotations"], 1):
            where = f"annotation {annotation.get('id', at)}"
            image_id, category = as_id(annotation.get("image_id")), as_id(annotation.get("category_id"))
            if image_id not in listed:
                draft.report(file, f"{where}: image id {image_id} is not among the images")
            elif image_id not in frames or _is_crowd(annotation):
                continue
            elif (file, category) not in class_of_category:
                draft.reject(frames[image_id][0], file, f"{where}: category {category} is not among the categories")
            elif are_classes:
                draft.tag(frames[image_id][0], [draft.classes.names[class_of_category[file, category][0]]], file)
            elif annotation.get("bbox") or class_of_category[file, category][1].lower() not in _NOTHING:
                try:
                    _add(draft, *frames[image_id], *class_of_category[file, category], annotation, file, where)
                except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError):
                    draft.reject(frames[image_id][0], file, f"{where}: expected a bbox of four numbers, or a polygon")
        if any(isinstance(one.get("bbox"), list) and len(one["bbox"]) == 5 for one in document["annotations"]):
            draft.report(file, "tools disagree on a bbox's fifth number, so it is not applied; a COCO export keeps it")
        if crowds := sum(map(_is_crowd, document["annotations"])):
            draft.native["has_crowds"] = True
            draft.report(file, f"{crowds} crowd regions are not counted as boxes; a COCO export keeps them")
    labelled_splits = {split_in_path(folder_of(draft.listing.images[row])) for row in draft.described} | {None}
    for row, image in enumerate(draft.listing.images):
        if row not in draft.described and split_in_path(folder_of(image)) in labelled_splits:
            draft.left_out[row] = "no annotation file lists it"


def as_id(value: object) -> str:
    """3, 3.0 and "3" are one id."""
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value).strip()


def sections(document: Any) -> dict[str, list[dict[str, Any]]]:
    document = {key.lower(): value for key, value in document.items()} if isinstance(document, dict) else {}
    if "images" not in document:
        raise DatasetError("not a COCO file: it has no list of 'images'")
    found = {name: document.get(name) or [] for name in ("images", "annotations", "categories")}
    for name, items in found.items():
        if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
            raise DatasetError(f"not a COCO file: '{name}' is not a list of objects")
    return found


def _read_categories(draft: Draft, documents: dict[str, Any]) -> dict[tuple[str, str], tuple[int, str]]:
    """Each category's class, and its own name. Files are joined by name, and an unused parent is no class."""
    entries = []
    for file, document in documents.items():
        used = {as_id(annotation.get("category_id")) for annotation in document["annotations"]}
        for category in document["categories"]:
            name, own_id = str(category.get("name") or category.get("id")).strip(), as_id(category.get("id"))
            is_parent = any(
                other is not category and other.get("supercategory") == name for other in document["categories"][:50]
            )
            if own_id in used or not is_parent:
                entries.append((number(own_id) if own_id.isdecimal() else math.inf, name, file, own_id, category))
    spelling = usual_spellings(Counter(entry[1] for entry in entries), plain)
    class_of_category, categories = {}, draft.native.setdefault("categories", [])
    for _, name, file, own_id, category in sorted(entries, key=lambda entry: entry[:2]):
        class_of_category[file, own_id] = draft.classes.id_of(spelling[name]), name
        if len(categories) < len(draft.classes):
            categories.append(category | {"id": int(own_id) if own_id.isdecimal() else own_id, "name": spelling[name]})
    if len({category["id"] for category in categories}) < len(categories):
        draft.report(
            next(iter(documents)), "the files give one category id to different classes; exports renumber them"
        )
        draft.native["categories"] = [category | {"id": at} for at, category in enumerate(categories, 1)]
    draft.native["class_of_category"] = [[*key, class_id] for key, (class_id, _) in class_of_category.items()]
    return class_of_category


def _read_images(draft: Draft, file: str, document: dict[str, list[dict[str, Any]]]) -> dict[str, tuple[int, Frame]]:
    """Image id → row and frame, for the ids whose annotations count: a file's first mention."""
    frames: dict[str, tuple[int, Frame]] = {}
    split = split_in_path(file)
    masks = ((one.get("image_id"), one.get("segmentation")) for one in document["annotations"])
    mask_sizes = {as_id(image): mask.get("size") for image, mask in masks if isinstance(mask, dict)}
    for image in document["images"]:
        name, own_id = str(image.get("file_name") or image.get("path") or ""), as_id(image.get("id"))
        if (row := draft.image_for(name, file, f"image {own_id}")) is None:
            continue
        if own_id in frames and frames[own_id][0] != row:
            draft.report(file, f"image id {own_id} is given to two files, so its annotations fit neither")
            draft.left_out |= dict.fromkeys((row, frames[own_id][0]), "its image id is not its own")
        if split:
            draft.splits_of_file[file][split].add(row)
        if not draft.describe(row, file):
            continue
        draft.keep_source(row, file)
        draft.native.setdefault("image_ids", {})[f"./{draft.listing.images[row]}"] = own_id
        size = [image.get("width"), image.get("height")]
        if not all(size) and isinstance(mask_size := mask_sizes.get(own_id), list) and len(mask_size) == 2:
            size = mask_size[::-1]
        frames[own_id] = row, draft.frame(row, file, [number(side) for side in size])
        for column in image.keys() - _STANDARD_IMAGE_KEYS:
            if isinstance(image[column], str | int) and len(str(image[column])) <= MAX_VALUE:
                draft.metadata[column][row] = str(image[column])
    return frames


def _add(
    draft: Draft, row: int, frame: Frame, class_id: int, name: str, annotation: dict[str, Any], file: str, where: str
) -> None:
    attributes = annotation["attributes"] if isinstance(annotation.get("attributes"), dict) else {}
    shape = _shape(annotation, number(attributes.get("rotation") or annotation.get("rotation") or 0), frame)
    if annotation.get("difficult") or attributes.get("difficult"):
        shape = shape._replace(is_difficult=True)
    if geometry := {key: annotation[key] for key in ("segmentation", "keypoints") if annotation.get(key) not in _EMPTY}:
        shape = shape._replace(native=json.dumps(geometry | {"frame": frame}))
    if name != draft.classes.names[class_id]:
        draft.first_names[len(draft.shapes)] = name
    if number(annotation.get("iscrowd")) == 1:  # earlier versions took it for a crowd
        draft.first_boxes[len(draft.shapes)] = (0, 0, 0, 0)
    elif shape.outline:
        draft.first_boxes[len(draft.shapes)] = _shape(annotation, 0, frame).xyxy
    draft.add(row, class_id, shape, file, where)


def _is_crowd(annotation: dict[str, Any]) -> bool:
    """CVAT, which gives every shape the attribute `occluded`, also calls every painted mask a crowd."""
    attributes = annotation.get("attributes")
    is_painted = (
        isinstance(annotation.get("segmentation"), dict) and isinstance(attributes, dict) and "occluded" in attributes
    )
    return number(annotation.get("iscrowd")) == 1 and not is_painted


def _shape(annotation: dict[str, Any], degrees: float, frame: Frame) -> Shape:
    """CVAT gives a rotated box as it was before the turn."""
    bbox, segmentation = annotation.get("bbox"), annotation.get("segmentation")
    if not bbox and isinstance(segmentation, dict):
        return frame.sized_box(*box_of(segmentation))
    if not bbox:
        values = [float(value) for polygon in annotation["segmentation"] for value in polygon]
        return frame.box(min(values[::2]), min(values[1::2]), max(values[::2]), max(values[1::2]))
    x, y, width, height = map(number, bbox[:4] if len(bbox) == 5 else bbox)
    if degrees and not segmentation and min(width, height) > 0:
        return frame.turned_box((x, y, x + width, y + height), degrees)
    return frame.sized_box(x, y, width, height)
