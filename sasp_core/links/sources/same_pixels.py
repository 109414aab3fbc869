"""Files whose bytes differ and whose pixels do not: another lossless format, or other metadata."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from sasp_core.errors import check_memory
from sasp_core.features.extract import OWN
from sasp_core.features.hashing import read_unchanged
from sasp_core.features.pixel_digests import pixel_digest
from sasp_core.features.threads import cores
from sasp_core.links.edges import Keys
from sasp_core.links.evidence import Evidence
from sasp_core.links.sources.identical import IDENTICAL
from sasp_core.rows import Rows
from sasp_core.storage import cache

_KIND = "pixels-v2"
_CHUNK = 256
_TWIN = 0.98
"""Equal pixels in one format have equal embeddings. The margin is for files whose suffix misleads."""


def find(evidence: Evidence) -> Keys:
    features = evidence.features
    rows = _candidates(evidence)
    digest_of_file = _digests(evidence, rows)
    digests = np.array([digest_of_file.get(key, "") for key in features.sha256[rows].astype(str)], str)
    key_of_content = np.full(len(features.dataset), -1)
    key_of_content[rows] = np.where(digests == "", -1, np.unique(digests, return_inverse=True)[1])
    return Keys(IDENTICAL, key_of_content[features.content_of_image], are_copies=True)


def _candidates(evidence: Evidence) -> Rows:
    """The contents that may have a twin. Decoding at full size is slow, so the others are spared it."""
    features, dataset = evidence.features, evidence.features.dataset
    rows = np.unique(features.content_of_image[dataset.is_decodable])
    sizes = dataset.sizes[rows].astype(np.int64)
    _, size, count = np.unique(sizes[:, 0] << 32 | sizes[:, 1], return_inverse=True, return_counts=True)
    may_have_twin = count[size] > 1
    if features.model_key != OWN:  # nothing is known about how a user's own vectors were made
        # A large JPEG is embedded from a reduced decoding, so its twin in another format may not be close to it.
        is_jpeg = np.array([dataset.images[row].lower().endswith(("jpg", "jpeg", "jpe", "jfif")) for row in rows])
        jpegs = np.bincount(size, is_jpeg)
        is_mixed = (jpegs > 0) & (jpegs < count)
        may_have_twin &= is_mixed[size] | (evidence.similarity.neighbours.cosine[rows, 0] > _TWIN)
    return rows[may_have_twin]


def _digests(evidence: Evidence, rows: NDArray[np.intp]) -> dict[str, str]:
    """The digest of each one's pixels, by the digest of its file."""
    row_of_file = dict(zip(evidence.features.sha256[rows].astype(str).tolist(), rows.tolist(), strict=True))
    known = {key: value.decode() for key, value in cache.fetch(_KIND, list(row_of_file))}
    new = [key for key in row_of_file if key not in known]
    with ThreadPoolExecutor(cores(8)) as pool:
        for start in range(0, len(new), _CHUNK):
            evidence.progress("Comparing decoded pixels", start, len(new))
            keys = new[start : start + _CHUNK]
            paths = [evidence.features.dataset.path(row_of_file[key]) for key in keys]
            found = {key: digest for key, digest in zip(keys, pool.map(_digest, paths, keys), strict=True) if digest}
            cache.store((_KIND, key, digest.encode()) for key, digest in found.items())
            known |= found
    return known


def _digest(path: Path, sha256: str) -> str:
    """Empty if the file is damaged, changed or a stack."""
    try:
        return "" if (data := read_unchanged(path, sha256)) is None else pixel_digest(data)
    except Exception as error:  # Pillow's plugins raise many types on damaged files
        check_memory(error, path)
        return ""
