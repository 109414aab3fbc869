"""Changing an existing split as little as possible: mending its leaks, and adding new images."""

from collections import deque
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from sasp_core.search.neighbours import Rows
from sasp_core.splits.partition import DROPPED

FREE = -2
"""A new image that is linked to no fold, and may go to any."""


def mend(cluster_of_image: NDArray[np.int32], rows: Rows, folds: NDArray[np.int32], count: int) -> NDArray[np.int32]:
    """Each cluster's fold: the one that lists most of it, which moves the fewest images.

    A tie goes to the fold that has lost the largest share so far. Unlisted clusters are dropped.
    """
    votes = sparse.csr_array(
        (np.ones(len(rows)), (cluster_of_image[rows], folds)), shape=(cluster_of_image.max() + 1, count)
    )
    listed = votes.toarray()
    is_best = listed == listed.max(axis=1, keepdims=True)
    fold_of_cluster = np.where(listed.any(axis=1), listed.argmax(axis=1), DROPPED).astype(np.int32)
    is_tied = listed.any(axis=1) & (is_best.sum(axis=1) > 1)
    settled = ~is_tied & (fold_of_cluster != DROPPED)
    sizes = np.bincount(fold_of_cluster[settled], listed[settled].sum(axis=1), count).astype(float)
    before = np.maximum(listed.sum(axis=0), 1)
    for cluster in np.flatnonzero(is_tied):
        fold_of_cluster[cluster] = np.where(is_best[cluster], sizes / before, np.inf).argmin()
        sizes[fold_of_cluster[cluster]] += listed[cluster].sum()
    return fold_of_cluster


def attach(touches: NDArray[np.bool_], linked: Callable[[int], Rows]) -> NDArray[np.int32]:
    """The fold of each new image that links decide, DROPPED if it bridges two, and otherwise FREE.

    `touches[image, fold]` marks direct links to old images. A placed image passes its fold on to
    the new images that it is `linked` to.
    """
    touches, fold_of = touches.copy(), np.full(len(touches), FREE, np.int32)
    is_queued = touches.sum(axis=1) > 0
    queue = deque(np.flatnonzero(is_queued).tolist())
    while queue:
        image = queue.popleft()
        if touches[image].sum() > 1:
            fold_of[image] = DROPPED
            continue
        fold_of[image] = touches[image].argmax()
        others = linked(image)
        touches[others, fold_of[image]] = True
        queue.extend(others[~is_queued[others]].tolist())
        is_queued[others] = True
    return fold_of
