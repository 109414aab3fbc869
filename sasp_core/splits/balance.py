"""How evenly folds share the images and each class."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from sasp_core.rows import Subset
from sasp_core.storage.compiled import njit

Floats = NDArray[np.float64]


def balance_columns(counts: sparse.csr_array, among: Subset | None = None) -> tuple[sparse.csr_array, NDArray[np.intp]]:
    """What folds balance: the image count, then each class that occurs `among` the images. Also returns those."""
    classes = np.flatnonzero(counts.sum(axis=0) if among is None else among.astype(float) @ counts)
    ones = sparse.csr_array(np.ones((counts.shape[0], 1)))
    return sparse.hstack([ones, counts[:, classes]], format="csr", dtype=np.float64), classes


def totals_by(labels: NDArray[np.integer], columns: sparse.csr_array, count: int) -> sparse.csr_array:
    """The sum of the rows with each label from 0 to `count` - 1. Negative labels are passed over."""
    if 0 < count * (width := columns.shape[1]) <= columns.nnz // 4:  # so few that a dense table is quicker
        cells = np.repeat((np.maximum(labels, -1).astype(np.int64) + 1) * width, np.diff(columns.indptr))
        table = np.bincount(cells + columns.indices, columns.data, (count + 1) * width)
        return sparse.csr_array(table.reshape(-1, width)[1:])
    rows = np.flatnonzero(labels >= 0)
    members = sparse.csr_array((np.ones(len(rows)), (labels[rows], rows)), shape=(count, len(labels)))
    return members @ columns


def imbalance(loads: Floats, shares: Floats) -> float:
    """Root mean square of (actual ÷ target − 1) over every fold (row) and column."""
    return float(np.sqrt(np.mean((loads / (shares[:, None] * loads.sum(axis=0)) - 1) ** 2)))


@njit(cache=True, nogil=True)
def _largest(
    starts: NDArray[np.int64], columns: NDArray[np.int64], values: Floats, width: int, k: int
) -> tuple[Floats, NDArray[np.int64]]:
    """Per column of a CSR matrix, its k largest values, and the row of the very largest."""
    top, holder = np.zeros((width, k)), np.zeros(width, np.int64)
    for row in range(len(starts) - 1):
        for at in range(starts[row], starts[row + 1]):
            column, place = columns[at], k - 1
            if values[at] > top[column, place]:
                while place > 0 and top[column, place - 1] < values[at]:
                    top[column, place] = top[column, place - 1]
                    place -= 1
                top[column, place] = values[at]
                if place == 0:
                    holder[column] = row
    return top, holder


def imbalance_floor(clusters: sparse.csr_array, shares: Floats) -> tuple[float, int | None]:
    """An imbalance that no assignment of these clusters can beat, and the cluster most to blame.

    Each column is taken alone: its oversized clusters get a fold each, and the rest is spread
    perfectly. Among unequal folds only the largest cluster is considered, since one fold may hold several.
    """
    folds = len(shares)
    if folds == 1:  # a mended split of train and a kept test set
        return 0.0, None
    starts, columns = clusters.indptr.astype(np.int64), clusters.indices.astype(np.int64)
    top, holder = _largest(starts, columns, clusters.data, clusters.shape[1], folds - 1)
    top /= clusters.sum(axis=0)[:, None]
    if np.allclose(shares, shares[0]):
        level = (1 - top.cumsum(axis=1)) / np.arange(folds - 1, 0, -1)  # what each remaining fold would get
        oversized = top > level
        alone = oversized.sum(axis=1)
        rest = (1 - (top * oversized).sum(axis=1)) / (folds - alone)
        error = (oversized * (top * folds - 1) ** 2).sum(axis=1) + (folds - alone) * (rest * folds - 1) ** 2
    else:
        excess = np.maximum(top[:, :1] - shares, 0)
        error = (excess**2 * (1 / shares**2 + 1 / ((shares**2).sum() - shares**2))).min(axis=1)
    floor = float(np.sqrt(error.mean() / folds))
    return (floor, int(holder[error.argmax()])) if floor > 1e-9 else (0.0, None)


def purity(labels: NDArray[np.integer], truth: NDArray[np.integer]) -> float:
    """The share of images whose truth is the commonest of their label. Negative values are passed over."""
    known = (truth >= 0) & (labels >= 0)
    table = sparse.csr_array((np.ones(known.sum()), (labels[known], truth[known])))
    return float(table.max(axis=1).sum() / known.sum())
