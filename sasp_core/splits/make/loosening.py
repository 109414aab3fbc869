"""From one assignment to another in even steps, without dividing a cluster on the way."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sasp_core.splits.make.plan import Plan

_MOST_MOVED = 0.05  # of the images, in one step
_GOLDEN = (5**0.5 - 1) / 2  # its multiples fill the unit interval most evenly


def votes_of(cluster_of_image: NDArray[np.int32], folds: NDArray[np.integer], count: int) -> NDArray[np.intp]:
    """Per cluster and fold, of `count`, how many of its images lie there."""
    rows = np.flatnonzero((cluster_of_image >= 0) & (folds >= 0))
    cells = cluster_of_image[rows].astype(np.int64) * count + folds[rows]
    return np.bincount(cells, minlength=(int(cluster_of_image.max()) + 1) * count).reshape(-1, count)


@dataclass(frozen=True, eq=False)
class Loosening:
    goal: NDArray[np.int32]  # each image's fold at the end
    turn: NDArray[np.float64]  # the share of the way at which it goes there

    @classmethod
    def between(cls, start: Plan, goal: Plan) -> "Loosening":
        """The turns of each class are spread evenly in each fold, so that balance at both ends is balance between."""
        units, rows = goal.cluster_of_image, np.flatnonzero(goal.cluster_of_image >= 0)
        origin = np.zeros(len(goal.fold_of_cluster), int)
        origin[units[rows]] = start.fold_of_image[rows]
        rarity = goal.clusters.multiply(1 / np.maximum(goal.loads.sum(axis=0), 1)).tocsr()
        order = np.lexsort((goal.clusters.sum(axis=1), goal.fold_of_cluster, rarity.argmax(axis=1), origin))
        movers, turn = order[origin[order] != goal.fold_of_cluster[order]], np.zeros(len(origin) + 1)
        turn[movers] = np.argsort(np.argsort(np.arange(len(movers)) * _GOLDEN % 1)) / max(1, len(movers))
        return cls(goal.fold_of_image, turn[units])

    def step(
        self, folds: NDArray[np.int8], cluster_of_image: NDArray[np.int32], progress: float, steps_left: int
    ) -> NDArray[np.int8]:
        """Clusters move in their turn, if that brings most of their images to the goal. A backlog waits."""
        count, rows = int(max(self.goal.max(), folds.max())) + 1, np.flatnonzero(cluster_of_image >= 0)
        wishes, now = (
            votes_of(cluster_of_image, self.goal, count),
            votes_of(cluster_of_image, folds, count).argmax(axis=1),
        )
        sizes, gains = wishes.sum(axis=1), wishes.max(axis=1) - wishes[np.arange(len(now)), now]
        turn = np.bincount(cluster_of_image[rows], self.turn[rows]) / sizes
        quota = max(_MOST_MOVED * len(rows), np.count_nonzero(folds != self.goal) / steps_left)
        movers = np.flatnonzero((2 * gains > sizes) & (turn < progress))
        movers = movers[np.argsort(turn[movers], kind="stable")]
        movers = movers[(np.cumsum(sizes[movers]) <= quota) | (np.arange(len(movers)) == 0)]
        now[movers] = wishes.argmax(axis=1)[movers]
        return np.append(now, -1).astype(np.int8)[cluster_of_image]
