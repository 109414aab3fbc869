"""A Dataset as plain arrays, so that an unchanged folder is not parsed twice."""

import json
from dataclasses import astuple
from pathlib import Path

import numpy as np

from sasp_core.dataset.model import Boxes, Dataset, Problem
from sasp_core.settings import ReadOptions
from sasp_core.storage import cache

READER_VERSION = cache.digest(*(path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py"))))
"""Any change to a reader makes its earlier results unreachable."""


def to_arrays(dataset: Dataset) -> cache.Arrays:
    text = {
        "format": dataset.format,
        "images": dataset.images,
        "class_names": dataset.class_names,
        "class_of_image": None if dataset.class_of_image is None else dataset.class_of_image.tolist(),
        "splits": {name: rows.tolist() for name, rows in dataset.splits.items()},
        "metadata": {name: values.tolist() for name, values in dataset.metadata.items()},
        "problems": [astuple(problem) for problem in dataset.problems],
        "native": dataset.native,
        "native_boxes": dataset.boxes.native.tolist(),
    }
    return {
        "text": np.frombuffer(json.dumps(text, ensure_ascii=False).encode(errors="replace"), np.uint8),
        "sizes": dataset.sizes,
        "unknown": dataset.unknown,
        "image_row": dataset.boxes.image_row,
        "class_id": dataset.boxes.class_id,
        "xyxy": dataset.boxes.xyxy,
    }


def from_arrays(arrays: cache.Arrays, root: Path, options: ReadOptions, stamp: str) -> Dataset:
    text = json.loads(arrays["text"].tobytes())
    return Dataset(
        root=root,
        format=text["format"],
        images=tuple(text["images"]),
        sizes=arrays["sizes"],
        class_names=tuple(text["class_names"]),
        boxes=Boxes(arrays["image_row"], arrays["class_id"], arrays["xyxy"], np.array(text["native_boxes"], object)),
        class_of_image=None if text["class_of_image"] is None else np.array(text["class_of_image"], np.int32),
        splits={name: np.array(rows, np.intp) for name, rows in text["splits"].items()},
        metadata={name: np.array(values) for name, values in text["metadata"].items()},
        problems=tuple(Problem(*problem) for problem in text["problems"]),
        unknown=arrays["unknown"],
        options=options,
        native=text["native"],
        stamp=stamp,
    )
