"""From one assignment to another in even steps, without dividing a cluster on the way."""

import numpy as np
from numpy.typing import NDArray

from sasp_core.search.components import first_with_key


def votes_of(cluster_of_image: NDArray[np.int32], folds: NDArray[np.integer], count: int) -> NDArray[np.intp]:
    """Per cluster and fold, of `count`, how many of its images lie there."""
    rows = np.flatnonzero((cluster_of_image >= 0) & (folds >= 0))
    cells = cluster_of_image[rows].astype(np.int64) * count + folds[rows]
    return np.bincount(cells, minlength=(int(cluster_of_image.max()) + 1) * count).reshape(-1, count)


def towards(
    goal: NDArray[np.int32], folds: NDArray[np.int8], cluster_of_image: NDArray[np.int32], steps: int
) -> NDArray[np.int8]:
    """The first of these `steps` from `folds` to `goal`.

    Each flow from one fold to another moves its share, so that balance at both ends is balance on the way.
    """
    count = int(max(goal.max(), folds.max())) + 1
    wishes, now = votes_of(cluster_of_image, goal, count), votes_of(cluster_of_image, folds, count).argmax(axis=1)
    wanted, sizes, quota = wishes.argmax(axis=1), wishes.sum(axis=1), np.count_nonzero(folds != goal) / steps
    gains = wishes.max(axis=1) - wishes[np.arange(len(now)), now]
    movers = np.flatnonzero((2 * gains > sizes) & (sizes <= quota))
    movers = movers[np.argsort(flow := now[movers] * count + wanted[movers], kind="stable")]
    flow = np.sort(flow)
    turn = (np.arange(len(movers)) - first_with_key(flow) + 0.5) / np.bincount(flow)[flow]
    movers = movers[np.argsort(turn, kind="stable")]
    movers = movers[np.cumsum(sizes[movers]) <= quota]
    now[movers] = wanted[movers]
    return np.append(now, -1).astype(np.int8)[cluster_of_image]
