"""What lived only in memory, and so is saved with its split: a DataFrame's rows, and an array of vectors."""

import io
from dataclasses import replace
from pathlib import Path

import numpy as np

from sasp_core.dataset.listed import FRAME
from sasp_core.dataset.model import Dataset, Vectors
from sasp_core.links.inputs import Source, as_dataset
from sasp_core.settings import Settings
from sasp_core.storage.files import DamagedError, read_arrays
from sasp_core.storage.tables import as_csv, unescaped

ROWS, VECTORS = "dataset.csv", "vectors.npz"


def carried_files(dataset: Dataset) -> dict[str, bytes]:
    files = {}
    if (listed := dataset.listed) and listed.is_frame:
        at = listed.image_column
        rows = ([*row[:at], file, *row[at + 1 :]] for row, file in zip(listed.cells, listed.files, strict=True))
        files[ROWS] = as_csv(listed.headers, rows).encode()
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
    return replace(as_dataset(frame, settings.but(images=start)), options=settings.read_options)
