"""A similarity that is fitted to one dataset, so that what all its images have in common counts for little."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

_POWER = 0.9  # of each component's deviation, by which it is divided
_NOISE = 1e-5  # of the largest variance


@dataclass(frozen=True, eq=False)
class Whitening:
    centre: NDArray[np.float32]
    matrix: NDArray[np.float32]  # a column for each component, the broadest first

    @property
    def rank(self) -> int:
        return self.matrix.shape[1]

    def __call__(self, vectors: NDArray[np.float32], components: int) -> NDArray[np.float32]:
        """Rows of unit length, or of zeros."""
        found = (vectors - self.centre) @ self.matrix[:, :components]
        return found / np.maximum(np.linalg.norm(found, axis=1, keepdims=True), 1e-20)


def whitening_of(sample: NDArray[np.float32], most: int, *, standardise: bool) -> Whitening:
    """By up to `most` principal components. With `standardise`, the columns first get one deviation."""
    from scipy.linalg import eigh

    varies, centre = np.ptp(sample, axis=0) > 0, sample.mean(axis=0)
    scale = 1 / np.maximum(sample[:, varies].std(axis=0), 1e-9) if standardise else np.ones(varies.sum())
    points = (sample - centre)[:, varies] * scale.astype(float)
    matrix = np.zeros((sample.shape[1], 0))
    if varies.any():
        is_wide = points.shape[1] > len(points)
        products = points @ points.T if is_wide else points.T @ points
        variances, axes = eigh(products, subset_by_index=[max(0, len(products) - most), len(products) - 1])
        kept = np.flatnonzero(variances > _NOISE * variances[-1])[::-1]
        deviations, axes = np.sqrt(variances[kept]), axes[:, kept]
        matrix = np.zeros((sample.shape[1], len(kept)))
        matrix[varies] = scale[:, None] * (points.T @ axes / deviations if is_wide else axes) / deviations**_POWER
    return Whitening(centre, matrix.astype(np.float32))
