"""A set of embeddings with its neighbour lists and forests, searched once and then cached."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sasp_core.progress import Progress, silent
from sasp_core.search.vectors.cells import Cells, build_cells
from sasp_core.search.vectors.forest import NEIGHBOURS, Forest, spanning_forest
from sasp_core.search.vectors.neighbours import Exempt, Neighbours, nearest
from sasp_core.storage import cache
from sasp_core.thresholds import FLOOR, OUTLIER_MARGIN

LOWEST_TAU = round(FLOOR - OUTLIER_MARGIN, 3)
"""Forests reach down to here, unless a lower τ is asked for."""


@dataclass(frozen=True, eq=False)
class Similarity:
    embeddings: NDArray[np.float32]
    neighbours: Neighbours
    cells: Cells | None  # None when the search is exact
    device: str
    key: str | None  # None keeps everything off the disk

    def forest(self, floor: float, exempt: Exempt | None = None, progress: Progress = silent) -> Forest:
        return cache.cached(
            Forest,
            self.key and cache.digest("v2", self.key, floor, *(exempt or ())),
            lambda: spanning_forest(
                self.embeddings,
                floor,
                self.neighbours,
                exempt=exempt,
                blocks=self.cells.blocks() if self.cells else None,
                device=self.device,
                progress=progress,
            ),
        )


def search(
    embeddings: NDArray[np.float32],
    *,
    exact: bool = True,
    device: str = "cpu",
    keep: bool = False,
    progress: Progress = silent,
) -> Similarity:
    """With `keep`, results are cached on disk."""
    key = cache.digest("v1" if exact else "v3", embeddings, embeddings.shape, exact) if keep else None
    taus = np.linspace(LOWEST_TAU, 0.99, 20)
    cells = None if exact else cache.cached(Cells, key, lambda: build_cells(embeddings, taus, progress))
    neighbours = cache.cached(
        Neighbours,
        key,
        lambda: nearest(
            embeddings, NEIGHBOURS, blocks=cells.blocks() if cells else None, device=device, progress=progress
        ),
    )
    return Similarity(embeddings, neighbours, cells, device, key)
