"""Which of many sets of images have more errors than chance gives to the worst of them?

Errors go together within a cluster, so whole clusters are permuted. An error counts by how far it exceeds what is
expected of the image's class.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from sasp_core.rows import Subset

Floats = NDArray[np.float64]

_PERMUTATIONS, _AT_ONCE = 400, 50
_PRIOR = 5  # images at the overall mean, which each class starts with


@dataclass(frozen=True, eq=False)
class Errors:
    """A value for each scored image."""

    error: Floats
    stratum: NDArray[np.integer]  # an image is compared with the others of its stratum
    cluster: NDArray[np.integer]
    labels: NDArray[np.integer]  # how many it has


def expected(error: Floats, stratum: NDArray[np.integer], among: Subset) -> Floats:
    """For each image, the mean error of its stratum `among` these images."""
    sums, sizes = np.bincount(stratum, error * among), np.bincount(stratum, among)
    return ((sums + _PRIOR * error[among].mean()) / (sizes + _PRIOR))[stratum]


def _variance(residual: Floats, errors: Errors, among: Subset) -> Floats:
    """Of each image's error. With two boxes, chance alone can miss them all, and with fifty it cannot."""
    by_labels = expected(residual**2, np.ceil(2 * np.log2(errors.labels + 1)).astype(int), among)
    return by_labels * expected(residual**2 / np.maximum(by_labels, 1e-300), errors.stratum, among)


def excesses(members: sparse.csr_array, errors: Errors, among: Subset, level: float) -> tuple[Floats, float]:
    """Each set's excess of errors `among` these images, in standard deviations, and the bar.

    With errors at random, any set passes the bar in a share `level` of all cases.
    """
    rows, error = np.flatnonzero(among), errors.error
    residual = error - expected(error, errors.stratum, among)
    residual -= residual[rows].mean()
    variance, cluster = (
        _variance(residual, errors, among)[rows],
        np.unique(errors.cluster[rows], return_inverse=True)[1],
    )
    sizes, sums, apart = np.bincount(cluster), np.bincount(cluster, residual[rows]), np.bincount(cluster, variance)
    if not members.shape[0] or len(sizes) < 2 or not apart.all():
        return np.zeros(members.shape[0]), np.inf
    together = (sums**2 - np.bincount(cluster, residual[rows] ** 2)).sum() / max(apart @ (sizes - 1), 1e-300)
    deviation = np.sqrt(apart * (1 + (sizes - 1) * np.clip(together, 0, 1)))
    shares = sparse.csr_array(((deviation / sizes)[cluster], (rows, cluster)), shape=(len(error), len(sizes)))
    weights, values = (members @ shares).astype(np.float32), sums / deviation
    values = (values - values.mean()).astype(np.float32)
    squares = weights.multiply(weights).sum(axis=1)
    spread = squares - weights.sum(axis=1) ** 2 / len(sizes)
    scale = np.where(spread > 1e-3 * squares, 1 / np.sqrt(np.maximum(spread, 1e-30)), 0)
    random, highest = np.random.default_rng(0), []
    for _ in range(_PERMUTATIONS // _AT_ONCE):
        shuffled = random.permuted(np.tile(values, (_AT_ONCE, 1)), axis=1)
        highest.append(((weights @ shuffled.T) * scale[:, None]).max(axis=0))
    return weights @ values * scale, float(np.quantile(highest, 1 - level, method="higher")) + 1e-4
