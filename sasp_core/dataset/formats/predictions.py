"""Predictions that a user saved: COCO results JSON, or a folder of YOLO text files with confidences."""

import re
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sasp_core.dataset.files.listing import stem_of
from sasp_core.dataset.files.text import number, read_json, read_text
from sasp_core.dataset.files.walking import list_files
from sasp_core.dataset.model import Dataset
from sasp_core.dataset.tables.names import ImageIndex
from sasp_core.errors import DatasetError
from sasp_core.fixes import Fix

_FEWEST_PIXELS = 2  # that the furthest corner of any box lies from the image's own
_LARGEST_FRACTION = 2  # a box may reach past the image's edge, but not this far

_Read = tuple[list[list[float]], list[str]]
"""The predictions, and the names of the other images that the file has some for."""


def read_predictions(
    path: Path, dataset: Dataset, rows: NDArray[np.intp], first_class: int | None = None
) -> tuple[NDArray[np.float64], list[str]]:
    """Rows of (image row, class, confidence, x1, y1, x2, y2 as fractions), for these images only.

    Also the names that mean no image of the dataset.
    """
    found, others = _from_text(path, dataset, rows) if path.is_dir() else _from_json(path, dataset, rows, first_class)
    table = np.array(found, float).reshape(-1, 7)
    if not len(table):
        raise DatasetError(f"{path} has no prediction for a held-out image, such as {dataset.images[rows[0]]}.")
    if not np.isfinite(table).all() or table[:, 2].min() < 0 or table[:, 2].max() > 1:
        raise DatasetError(f"{path} has a value that is not a number, or a confidence outside 0 to 1.")
    if len(unknown := np.setdiff1d(table[:, 1], np.arange(len(dataset.class_names)))):
        raise DatasetError(
            f"{path} predicts class {unknown[0]:g}, but the dataset has {len(dataset.class_names)} classes."
        )
    if not path.is_dir() and (table[:, 3:] * np.tile(dataset.sizes[table[:, 0].astype(int)], 2)).max() < _FEWEST_PIXELS:
        raise DatasetError(f"The boxes of {path.name} are fractions of the image. COCO results are in pixels.")
    if path.is_dir() and np.median(table[:, 3:].max(axis=1)) > _LARGEST_FRACTION:
        raise DatasetError(f"The boxes in {path.name} are in pixels. YOLO text has fractions of the image.")
    index, ids = ImageIndex(dataset.images), {_id_of(image, dataset) for image in dataset.images}
    return table, [name for name in dict.fromkeys(others) if name not in ids and not index.candidates(name, "")]


def _id_of(image: str, dataset: Dataset) -> str:
    """Ultralytics writes a stem that is all digits as a number."""
    return dataset.native.get("image_ids", {}).get(image) or re.sub(r"^0+(?=\d+$)", "", stem_of(image))


def _from_text(folder: Path, dataset: Dataset, rows: NDArray[np.intp]) -> _Read:
    index, found, others = ImageIndex([dataset.images[row] for row in rows]), [], list[str]()
    for file in list_files(folder).with_suffix("txt"):
        if (at := _image_called(index, name := file.rpartition(".")[0])) is None:
            others += [name] * (stem_of(file) != "classes")
            continue
        for line, text in enumerate(read_text(folder / file).splitlines(), 1):
            if not (values := [number(cell) for cell in text.split()]):
                continue
            if len(values) != 6:
                raise DatasetError(f"{file}, line {line}: expected class, x, y, w, h and confidence (save_conf=True).")
            label, x, y, width, height, confidence = values
            found.append([rows[at], label, confidence, x - width / 2, y - height / 2, x + width / 2, y + height / 2])
    return found, others


def _image_called(index: ImageIndex, name: str) -> int | None:
    if (at := index.find(name)) is None and index.is_ambiguous(name):
        raise DatasetError(f"{index.why_not(name)}.", Fix.NAME_FOLD)
    return at


def _from_json(path: Path, dataset: Dataset, rows: NDArray[np.intp], first_class: int | None) -> _Read:
    document = read_json(path)
    try:
        is_whole = isinstance(document, dict)
        items = document["annotations"] if is_whole else document
        files = {str(one["id"]): one["file_name"] for one in document.get("images", [])} if is_whole else {}
        class_of = _classes(path, dataset, document.get("categories") if is_whole else None, items, first_class)
        index = ImageIndex([dataset.images[row] for row in rows])
        places: dict[str, set[int]] = {}
        for at, row in enumerate(rows):
            places.setdefault(_id_of(dataset.images[row], dataset), set()).add(at)
        found, others = [], []
        for item in items:
            image = str(item.get("image_id"))
            if (name := item.get("file_name") or files.get(image)) or image not in places:
                place = _image_called(index, name or image)
            elif len(places[image]) > 1:
                raise DatasetError(f"{path.name}: image id {image} means several images.", Fix.NAME_FOLD)
            else:
                (place,) = places[image]
            if place is None:
                others.append(name or image)
            else:
                x, y, width, height = np.array(item["bbox"], float) / np.tile(dataset.sizes[rows[place]], 2)
                found.append(
                    [rows[place], class_of[int(item["category_id"])], float(item["score"]), x, y, x + width, y + height]
                )
    except DatasetError:
        raise
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise DatasetError(
            f"{path.name} is not a list of image_id, category_id, bbox and score in the dataset's classes ({error!r})."
        ) from error
    return found, others


def _classes(path: Path, dataset: Dataset, categories: Any, items: Any, first_class: int | None) -> dict[int, int]:
    count, used = len(dataset.class_names), {int(item["category_id"]) for item in items}
    if first_class is None and categories:
        return {int(one["id"]): dataset.class_names.index(one["name"]) for one in categories if int(one["id"]) in used}
    own = {one["id"]: at for at, one in enumerate(dataset.native.get("categories", ()))}
    if first_class is None and own and used <= own.keys():
        return own
    if first_class is None and used and (0 in used) == (count in used):
        raise DatasetError(f"{path.name} does not show whether its classes count from 0 or from 1.", Fix.FIRST_CLASS)
    first = int(count in used) if first_class is None else first_class
    return {first + at: at for at in range(count)}
