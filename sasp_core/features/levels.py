"""One scale for all the deep images of a dataset, so that 8 bits keep what their levels say."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from sasp_core.dataset.files.members import read_picture
from sasp_core.dataset.files.probe import probe
from sasp_core.dataset.model import Dataset
from sasp_core.errors import check_memory
from sasp_core.features.decode import Levels, measured
from sasp_core.features.hashing import hash_files
from sasp_core.features.threads import cores
from sasp_core.storage import cache

_DECODED_AT_ONCE = 4


def levels_of(dataset: Dataset) -> Levels | None:
    """From the lowest to the highest of the images' own. None if no image is deep."""
    paths = [path for path in dataset.paths if not path.lower().endswith((".jpg", ".jpeg"))]

    def find() -> cache.Arrays:
        with ThreadPoolExecutor(cores(_DECODED_AT_ONCE)) as pool:
            return {"levels": np.array(list(filter(None, pool.map(_of_file, paths))))}

    found = cache.remembered("levels", cache.digest("v2", sorted(hash_files(paths))), find)["levels"]
    return (float(found.min()), float(found.max())) if len(found) else None


def _of_file(path: str) -> Levels | None:
    if isinstance(header := probe(path), str) or header.ordinary:
        return None
    try:
        found = measured(read_picture(path))
    except Exception as error:  # Pillow's plugins raise many types on damaged files
        check_memory(error, path)
        return None
    return found.levels if found and found.is_deep and not found.is_blank else None
