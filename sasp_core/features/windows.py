"""Windows of a large image, each with a sketch of its own. At 320 px the whole shows too little of any one tile."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from sasp_core.errors import SaspError, check_memory
from sasp_core.features import keypoints
from sasp_core.features.decode import decode
from sasp_core.features.hashing import read_unchanged
from sasp_core.storage import cache

_SMALLEST_TILE = 200
_LARGE = 2.5  # tiles along an image's longer edge
_WINDOW, _STRIDE = 2, 1.5  # in tiles; any tile then has over half of its area in one window
_ALIKE = 3  # images of one size, which may be tiles though they are not square
_BUDGET_PER_TILE, _LEAST_BUDGET = 500, 5000  # windows, of about 10 ms each, so that one icon among photos costs little


@dataclass(frozen=True, eq=False)
class Tiling:
    """Which images may have been cut into tiles of about one size, and which may be those. None is both."""

    tile: int  # the edge of the tiles that are looked for
    is_large: NDArray[np.bool_]
    is_small: NDArray[np.bool_]
    is_passed_over: NDArray[np.bool_]  # large too, but past the budget


def tilings_of(sizes: NDArray[np.integer]) -> list[Tiling]:
    """For each size that is much smaller than some image, and square or repeated. The commonest comes first.

    It serves the sizes near it too. An image of no such size goes with the first that is not much smaller than it.
    """
    edges, tilings = sizes.max(axis=1), []
    kinds, kind, counts = np.unique(sizes, axis=0, return_inverse=True, return_counts=True)
    is_waiting = ((counts >= _ALIKE) | (kinds[:, 0] == kinds[:, 1]))[kind]
    is_waiting &= (edges >= _SMALLEST_TILE) & (_LARGE * edges <= edges.max())
    is_stray = ~is_waiting
    while is_waiting.any():
        rows = np.flatnonzero(is_waiting)
        tile = int(edges[rows[np.lexsort((edges[rows], counts[kind[rows]]))[-1]]])
        is_small = (edges <= _STRIDE * tile) & (is_stray | (is_waiting & (_STRIDE * edges >= tile)))
        tilings.append(_within_budget(sizes, tile, is_small))
        is_waiting, is_stray = is_waiting & ~is_small, is_stray & ~is_small
    return tilings


def _within_budget(sizes: NDArray[np.integer], tile: int, is_small: NDArray[np.bool_]) -> Tiling:
    may_hold, is_large = sizes.max(axis=1) >= _LARGE * tile, np.zeros(len(sizes), bool)
    large = np.flatnonzero(may_hold)
    costs = _counts(sizes[large], tile).prod(axis=1)
    order, budget = np.argsort(costs, kind="stable"), max(_LEAST_BUDGET, _BUDGET_PER_TILE * is_small.sum())
    is_large[large[order]] = costs[order].cumsum() <= budget
    return Tiling(tile, is_large, is_small, may_hold & ~is_large)


def _counts(size: NDArray[np.integer], tile: int) -> NDArray[np.int64]:
    return 1 + np.ceil((size / tile - _WINDOW) / _STRIDE).clip(0).astype(np.int64)


def boxes_of(size: NDArray[np.integer], tile: int) -> NDArray[np.float64]:
    """Each window's left, top, right and bottom, as fractions of the image."""
    extent = np.minimum(_WINDOW * tile / size, 1)
    starts = (np.linspace(0, 1 - one, count) for one, count in zip(extent, _counts(size, tile), strict=True))
    corners = np.stack(np.meshgrid(*starts), axis=-1).reshape(-1, 2)
    return np.hstack([corners, np.minimum(corners + extent, 1)])


@dataclass(frozen=True, eq=False)
class Windows:
    """Those of one image."""

    path: Path
    sha256: str
    boxes: NDArray[np.float64]

    @property
    def keys(self) -> list[str]:
        return [cache.digest(self.sha256, box) for box in self.boxes]

    def _compute(self) -> dict[str, bytes]:
        try:
            if (data := read_unchanged(self.path, self.sha256)) is None:
                raise ValueError("it has changed")
            image = decode(data, at_least=int(keypoints.SIDE / self.boxes[0, 2:].min()))
        except Exception as error:  # Pillow's plugins raise many types on damaged files
            check_memory(error, self.path)
            raise SaspError(f"{self.path} cannot be read again: {error}. Open the dataset again.") from error
        crops = (image.crop(tuple((box * np.tile(image.size, 2)).round())) for box in self.boxes)
        return {key: keypoints.sketch(crop).to_bytes() for key, crop in zip(self.keys, crops, strict=True)}

    def sketches(self) -> list[keypoints.Sketch]:
        found = dict(cache.fetch(keypoints.KIND, keys := self.keys))
        if len(found) < len(keys):
            found = self._compute()
            cache.store((keypoints.KIND, *item) for item in found.items())
        return [keypoints.Sketch.from_bytes(found[key]) for key in keys]
