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
    """Which images may have been cut into which. None is both."""

    tile: int  # the edge of the tiles that are looked for, or 0
    is_large: NDArray[np.bool_]
    is_small: NDArray[np.bool_]
    is_passed_over: NDArray[np.bool_]  # large too, but past the budget


def tiling_of(sizes: NDArray[np.integer]) -> Tiling:
    """Tiles are taken to have the commonest size that is much smaller than some image, and square or repeated."""
    edges, is_large = sizes.max(axis=1), np.zeros(len(sizes), bool)
    kinds, counts = np.unique(
        sizes[(edges >= _SMALLEST_TILE) & (_LARGE * edges <= edges.max())], axis=0, return_counts=True
    )
    counts *= (counts >= _ALIKE) | (kinds[:, 0] == kinds[:, 1])
    if not counts.any():
        return Tiling(0, is_large, is_large, is_large)
    _, tile = max(zip(counts.tolist(), kinds.max(axis=1).tolist(), strict=True))
    is_small, large = edges <= _STRIDE * tile, np.flatnonzero(edges >= _LARGE * tile)
    costs = _counts(sizes[large], tile).prod(axis=1)
    order, budget = np.argsort(costs, kind="stable"), max(_LEAST_BUDGET, _BUDGET_PER_TILE * is_small.sum())
    is_large[large[order]] = costs[order].cumsum() <= budget
    return Tiling(tile, is_large, is_small, (edges >= _LARGE * tile) & ~is_large)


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
