"""What lived only in memory, and so is saved with its split: a DataFrame's rows and index, and an array of vectors."""

import io
import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from sasp_core.dataset.listed import FRAME
from sasp_core.dataset.model import Dataset, PathList, Vectors, paths_below
from sasp_core.links.inputs import Source, as_dataset
from sasp_core.settings import Settings
from sasp_core.storage.files import DamagedError, read_arrays
from sasp_core.storage.tables import as_csv, unescaped

ROWS, INDEX, VECTORS = "dataset.csv", "index.json", "vectors.npz"


def carried_files(dataset: Dataset) -> dict[str, bytes]:
    files = {}
    if (listed := dataset.listed) and listed.is_frame:
        files[ROWS] = as_csv(listed.headers, _with_paths(listed, listed.files)).encode()
        if (labels := listed.index.tolist()) != list(range(len(labels))) or listed.index.name:
            index = {"names": listed.index.names, "labels": labels}
            files[INDEX] = (json.dumps(index, indent=1, default=str) + "\n").encode()
    if dataset.vectors:
        np.savez(packed := io.BytesIO(), images=np.array(dataset.vectors.names), vectors=dataset.vectors.values)
        files[VECTORS] = packed.getvalue()
    return files


def is_carried(root: Path) -> bool:
    """Is this the root of a DataFrame, whose images are still there?"""
    return root.name == FRAME and not root.exists() and root.parent.is_dir()


def with_carried(source: Source, settings: Settings, folder: Path) -> Dataset:
    """The dataset, with what the split in `folder` carries for it."""
    if isinstance(source, str | Path) and is_carried(Path(source)) and (folder / ROWS).is_file():
        dataset = _frame(folder / ROWS, Path(source).parent, settings)
    else:
        dataset = as_dataset(source, settings)
    if dataset.vectors or not (folder / VECTORS).is_file():
        return dataset
    try:
        arrays = read_arrays(folder / VECTORS)
        return replace(dataset, vectors=Vectors(arrays["images"].tolist(), arrays["vectors"]))
    except Exception as error:  # NumPy and zipfile each have their own types
        raise DamagedError(folder / VECTORS, str(error)) from error


def _frame(path: Path, start: Path, settings: Settings) -> Dataset:
    import pandas as pd

    try:
        frame = pd.read_csv(path, dtype=str, keep_default_na=False).map(unescaped).rename(columns=unescaped)
    except ValueError as error:
        raise DamagedError(path, str(error)) from error
    if (index := path.with_name(INDEX)).is_file():
        try:
            stored = json.loads(index.read_bytes())
            labels = [tuple(one) if isinstance(one, list) else one for one in stored["labels"]]
            frame.index = pd.Index(labels, tupleize_cols=len(stored["names"]) > 1).set_names(stored["names"])
        except (ValueError, TypeError, LookupError) as error:
            raise DamagedError(index, str(error)) from error
    dataset = as_dataset(frame, settings.but(images=start))
    listed = dataset.listed
    assert listed
    cells = list(_with_paths(listed, paths_below(listed.folder, listed.files)))  # which lead there from anywhere
    return replace(dataset, options=settings.read_options, listed=replace(listed, cells=cells))


def _with_paths(listed: PathList, paths: list[str]) -> Iterator[list[str]]:
    at = listed.image_column
    return ([*row[:at], path, *row[at + 1 :]] for row, path in zip(listed.cells, paths, strict=True))
