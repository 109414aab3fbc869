"""Users' own embeddings, in place of DINOv2's."""

import zipfile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sasp_core.dataset.files.text import read_text
from sasp_core.dataset.model import Dataset
from sasp_core.dataset.tables.names import ImageIndex
from sasp_core.dataset.tables.table import IMAGE_COLUMNS, key
from sasp_core.errors import DatasetError, SaspError
from sasp_core.paths import user_path
from sasp_core.storage.files import read_arrays
from sasp_core.words import few

_BLOCK = 50_000


def unit_rows(vectors: ArrayLike, rows: NDArray[np.intp] | None = None) -> NDArray[np.float32]:
    """A float32 copy of these rows, at length 1. Made in blocks, so that a million rows need no second copy."""
    vectors = np.asarray(vectors)
    if vectors.ndim != 2 or vectors.dtype.kind not in "fiub" or not vectors.size:
        raise SaspError(f"Embeddings must be numbers with one row per image, not {vectors.dtype} {vectors.shape}.")
    rows = np.arange(len(vectors)) if rows is None else rows
    unit = np.empty((len(rows), vectors.shape[1]), np.float32)
    for start in range(0, len(rows), _BLOCK):
        block = vectors[rows[start : start + _BLOCK]].astype(np.float64)
        lengths = np.linalg.norm(block, axis=1, keepdims=True)
        if len(bad := np.flatnonzero(~np.isfinite(lengths) | (lengths == 0))):
            raise SaspError(f"Embedding {rows[start + bad[0]]} (from 0) is all zeros, or holds NaN or infinity.")
        unit[start : start + _BLOCK] = block / lengths
    return unit


def own_vectors(file: str | None, dataset: Dataset) -> NDArray[np.float32] | None:
    """Those of a file, or else those that came with the dataset."""
    if file or not dataset.vectors:
        return read_embeddings(file, dataset) if file else None
    place = {name: at for at, name in enumerate(dataset.vectors.names)}
    if missing := [image for image in dataset.images if image not in place]:
        raise DatasetError(
            f"This split was made with your own vectors, and {len(missing):,} images have none: {few(missing)}. "
            "Pass embeddings for all the images."
        )
    return dataset.vectors.values[[place[image] for image in dataset.images]].astype(np.float32, copy=False)


def read_embeddings(file: str, dataset: Dataset) -> NDArray[np.float32]:
    """One unit vector per image of the dataset, matched by name. Every image must have exactly one."""
    path = user_path(file, follow=False)
    try:
        names, vectors = _from_parquet(path) if path.suffix.lower() in (".parquet", ".pq") else _from_numpy(path)
    except SaspError:
        raise
    except Exception as error:  # NumPy, zipfile and Arrow each have their own types
        raise DatasetError(
            f"{path} cannot be read as .npy, .npz or Parquet embeddings: {error}. Save them again."
        ) from error
    if len(names) != len(vectors):
        raise DatasetError(f"{path.name} has {len(vectors):,} vectors for {len(names):,} image names.")
    index, source_row = ImageIndex(dataset.images), np.full(len(dataset), -1)
    for at, name in enumerate(names):
        if (row := index.find(name)) is not None:
            if source_row[row] >= 0:
                raise DatasetError(f"{path.name} has two vectors for {dataset.images[row]}.")
            source_row[row] = at
    if missing := [dataset.images[row] for row in np.flatnonzero(source_row < 0)]:
        raise DatasetError(f"{path.name} has no vector for {len(missing):,} images: {few(missing)}.")
    return unit_rows(vectors, source_row)


def _from_numpy(path: Path) -> tuple[list[str], NDArray[Any]]:
    loaded = read_arrays(path) if zipfile.is_zipfile(path) else np.load(path, mmap_mode="r")
    if isinstance(loaded, np.ndarray) and not loaded.dtype.names:
        if not (names := path.with_suffix(".txt")).is_file():
            raise DatasetError(f"{path.name} needs the images' names, one a line in the same order, in {names}.")
        return [line for line in read_text(names).splitlines() if line.strip()], loaded
    arrays = (
        [loaded[name] for name in loaded.dtype.names or ()] if isinstance(loaded, np.ndarray) else [*loaded.values()]
    )
    texts, matrices = [one for one in arrays if one.dtype.kind in "US"], [one for one in arrays if one.ndim == 2]
    if len(texts) != 1 or len(matrices) != 1:
        raise DatasetError(f"{path.name} must hold one array of image names and one matrix.")
    return texts[0].astype(str).tolist(), matrices[0]


def _from_parquet(path: Path) -> tuple[list[str], NDArray[Any]]:
    import pyarrow as pa
    from pyarrow import parquet

    table = parquet.read_table(path)
    texts = [one.name for one in table.schema if pa.types.is_string(one.type) or pa.types.is_large_string(one.type)]
    texts = texts if len(texts) == 1 else [name for name in texts if key(name) in IMAGE_COLUMNS]
    lists = [one.name for one in table.schema if pa.types.is_nested(one.type)]
    floats = [one.name for one in table.schema if pa.types.is_floating(one.type)]
    if not texts or len(lists) > 1 or not (lists or floats):
        raise DatasetError(
            f"{path.name} has the columns {few(table.column_names)}. It needs a text column 'image', and either "
            "one column of lists or a column of floats per dimension."
        )
    if lists:
        vectors = np.stack(table[lists[0]].to_numpy())
    else:
        vectors = np.column_stack([table[name].to_numpy() for name in floats])
    return [str(name) for name in table[texts[0]].to_pylist()], vectors
