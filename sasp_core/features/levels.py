"""One scale for all the deep images of a dataset, so that 8 bits keep what their levels say."""

import math

import numpy as np

from sasp_core.dataset.files.members import read_picture
from sasp_core.dataset.files.probe import probe
from sasp_core.dataset.model import Dataset
from sasp_core.errors import check_memory
from sasp_core.features.decode import Levels, measured
from sasp_core.features.hashing import hash_files
from sasp_core.features.per_content import per_content

_KIND, _DECODED_AT_ONCE = "levels-v3", 4


def levels_of(dataset: Dataset) -> Levels | None:
    """From the lowest to the highest of the images' own. None if no image is deep."""
    paths = [path for path in dataset.paths if not path.lower().endswith((".jpg", ".jpeg"))]
    known = per_content(_KIND, _packed, paths, hash_files(paths), threads=_DECODED_AT_ONCE)
    found = np.frombuffer(b"".join(known.values()), float)
    return None if np.isnan(found).all() else (float(np.nanmin(found)), float(np.nanmax(found)))


def rounded(levels: Levels) -> Levels:
    """Outwards, and so coarsely that a few more images seldom change them."""
    low, high = levels
    step = 2.0 ** math.floor(math.log2(high - low)) / 4
    return math.floor(low / step) * step, math.ceil(high / step) * step


def _packed(path: str) -> bytes:
    return np.array(_of_file(path) or (np.nan, np.nan), float).tobytes()


def _of_file(path: str) -> Levels | None:
    if isinstance(header := probe(path), str) or header.ordinary:
        return None
    try:
        found = measured(read_picture(path))
    except Exception as error:  # Pillow's plugins raise many types on damaged files
        check_memory(error, path)
        return None
    return found.levels if found and found.is_deep and not found.is_blank else None
