"""A Dataset as plain arrays, so that an unchanged folder is not parsed twice."""

import json
from dataclasses import astuple
from pathlib import Path

import numpy as np

from sasp_core.dataset.labels import Labels
from sasp_core.dataset.model import Dataset, Mask, Problem
from sasp_core.fixes import Fix
from sasp_core.settings import ReadOptions
from sasp_core.storage import cache

READER_VERSION = cache.digest(*(path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py"))))
"""Any change to a reader makes its earlier results unreachable."""

_LABELS = "labels_"


def to_arrays(dataset: Dataset) -> cache.Arrays:
    columns = dataset.labels.columns
    text = {
        "format": dataset.format,
        "images": dataset.images,
        "class_names": dataset.class_names,
        "task": dataset.labels.task,
        "masks": dataset.masks,
        "class_columns": dataset.class_columns,
        "splits": {name: rows.tolist() for name, rows in dataset.splits.items()},
        "metadata": {name: values.tolist() for name, values in dataset.metadata.items()},
        "id_columns": dataset.id_columns,
        "problems": [astuple(problem) for problem in dataset.problems],
        "unparsed": dataset.unparsed,
        "unread": dataset.unread,
        "native": dataset.native,
        "first_checksums": dataset.first_checksums,
        "label_texts": {name: one.tolist() for name, one in columns.items() if one.dtype == object},
    }
    return {
        "text": np.frombuffer(json.dumps(text, ensure_ascii=False).encode(errors="replace"), np.uint8),
        "sizes": dataset.sizes,
        "shots": dataset.shots,
        "footprints": dataset.footprints,
        "unknown": dataset.unknown,
        **{_LABELS + name: one for name, one in columns.items() if one.dtype != object},
    }


def from_arrays(arrays: cache.Arrays, root: Path, options: ReadOptions, stamp: str) -> Dataset:
    text = json.loads(arrays["text"].tobytes())
    columns = {name.removeprefix(_LABELS): one for name, one in arrays.items() if name.startswith(_LABELS)}
    columns |= {name: np.array(values, object) for name, values in text["label_texts"].items()}
    kind = next(kind for kind in Labels.__subclasses__() if kind.task == text["task"])
    return Dataset(
        root=root,
        format=text["format"],
        images=tuple(text["images"]),
        sizes=arrays["sizes"],
        shots=arrays["shots"],
        footprints=arrays["footprints"],
        class_names=tuple(text["class_names"]),
        labels=kind(**columns),
        masks={image: [Mask(*mask) for mask in masks] for image, masks in text["masks"].items()},
        class_columns=tuple(text["class_columns"]),
        splits={name: np.array(rows, np.intp) for name, rows in text["splits"].items()},
        metadata={name: np.array(values) for name, values in text["metadata"].items()},
        id_columns=tuple(text["id_columns"]),
        problems=tuple(Problem(file, reason, tuple(map(Fix, fixes))) for file, reason, fixes in text["problems"]),
        unknown=arrays["unknown"],
        unparsed=tuple(text["unparsed"]),
        unread=tuple(text["unread"]),
        options=options,
        native=text["native"],
        first_checksums=text["first_checksums"],
        stamp=stamp,
    )
