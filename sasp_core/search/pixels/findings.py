"""What matching finds in a pair. It is kept by the two contents, so no subset, rename or other dataset repeats it."""

import struct
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sasp_core.features import keypoints
from sasp_core.features.keypoints import Sketch
from sasp_core.features.spreading import Spread
from sasp_core.rows import Rows
from sasp_core.search.pixels.backdrops import Nature, nature_of
from sasp_core.search.pixels.keypoint_index import Sketches
from sasp_core.search.pixels.match import match
from sasp_core.storage import cache

KIND = f"pair-v4-{keypoints.KIND}"
"""The cache key: it changes whenever a pair's finding would."""

Candidate = tuple[int, int, int]
"""Two rows, the lower first, and whether one is mirrored."""

_STORED = struct.Struct("<fffB")
_KEPT = 1000  # sketches, of up to 0.6 MB each


class Finding(NamedTuple):
    shared: tuple[float, float]  # the common area, as a fraction of each image
    textured: float  # as a fraction of the common area
    nature: Nature


@dataclass(frozen=True, eq=False)
class Contents:
    """Distinct pictures, numbered in the order of their digests, so that no name changes what is found."""

    sha256: NDArray[np.bytes_]
    sketches: Sketches
    ray: str | None = None

    def examine(self, candidates: Sequence[Candidate], spread: Spread) -> list[Finding | None]:
        keys = [f"{self.sha256[a][:32].decode()}{self.sha256[b][:32].decode()}{mirror}" for a, b, mirror in candidates]
        known = dict(cache.fetch(KIND, keys))
        if new := {key: one for key, one in zip(keys, candidates, strict=True) if key not in known}:
            rows = np.unique([one[:2] for one in new.values()])
            sketch = dict(zip(rows.tolist(), self.sketches(rows), strict=True))
            jobs = [(sketch[a], sketch[b], bool(mirror)) for a, b, mirror in new.values()]
            known |= zip(new, spread(_examine, jobs), strict=True)
            cache.store((KIND, key, known[key]) for key in new)
        return [_read(known[key]) for key in keys]

    def keeping_recent(self) -> "Contents":
        """For one search: a sketch that was used lately still has what matching derived from it."""
        recent: dict[int, Sketch] = {}

        def sketches(rows: Rows) -> list[Sketch]:
            found = {row: recent.pop(row) for row in rows.tolist() if row in recent}
            others = np.setdiff1d(rows, list(found))
            found |= zip(others.tolist(), self.sketches(others), strict=True)
            recent.update(found)
            for row in list(recent)[:-_KEPT]:
                del recent[row]
            return [found[row] for row in rows.tolist()]

        return replace(self, sketches=sketches)


def _examine(a: Sketch, b: Sketch, mirror: bool) -> bytes:
    found = match(a, b, mirror=mirror)
    return _STORED.pack(*found.shared, found.textured, nature_of(a, b, found)) if found else b""


def _read(stored: bytes) -> Finding | None:
    if not stored:
        return None
    of_a, of_b, textured, nature = _STORED.unpack(stored)
    return Finding((of_a, of_b), textured, Nature(nature))
