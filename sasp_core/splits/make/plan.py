"""Clusters with their folds, and the measures of that."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from sasp_core.search.components import sizes_of
from sasp_core.splits.balance import imbalance, imbalance_floor, totals_by
from sasp_core.splits.make.assign import assign
from sasp_core.splits.make.pinning import pin_of_label, torn
from sasp_core.splits.model import DROPPED

MIN_FILL = 0.5


@dataclass(frozen=True, eq=False)
class Plan:
    cluster_of_image: NDArray[np.int32]  # -1 for an image that takes no part
    fold_of_cluster: NDArray[np.int32]
    clusters: sparse.csr_array  # per cluster, the totals of the balance columns
    shares: NDArray[np.float64]
    scene_of_image: NDArray[np.int32] | None = None  # the scenes or domains that were assigned, if clusters were not
    broad_scenes: NDArray[np.int32] | None = None  # per image; the verifier says how many of these are divided

    @cached_property
    def fold_of_image(self) -> NDArray[np.int32]:
        return np.append(self.fold_of_cluster, np.int32(DROPPED))[self.cluster_of_image]

    @cached_property
    def cluster_sizes(self) -> NDArray[np.intp]:
        return sizes_of(self.cluster_of_image)

    @cached_property
    def loads(self) -> NDArray[np.float64]:
        return totals_by(self.fold_of_cluster, self.clusters, len(self.shares)).toarray()

    @property
    def imbalance(self) -> float:
        return imbalance(self.loads, self.shares)

    @cached_property
    def floor(self) -> tuple[float, int | None]:
        return imbalance_floor(self.clusters, self.shares)

    @property
    def fill(self) -> NDArray[np.float64]:
        """Each fold's size as a share of its target."""
        return self.loads[:, 0] / (self.shares * self.loads[:, 0].sum())


def balanced(
    cluster_of_image: NDArray[np.int32],
    columns: sparse.csr_array,
    shares: NDArray[np.float64],
    seed: int = 0,
    pins: NDArray[np.int32] | None = None,
) -> Plan:
    """The clusters, numbered from 0 without gaps, in the folds that balance best. Too few leave folds empty."""
    cluster_of_image = torn(cluster_of_image, pins)
    clusters = totals_by(cluster_of_image, columns, int(cluster_of_image.max()) + 1)
    if pins is None:
        return Plan(cluster_of_image, assign(clusters, shares, seed), clusters, shares)
    folds = pin_of_label(cluster_of_image, pins)
    if len(free := np.flatnonzero(folds < 0)):
        folds[free] = assign(clusters[free], shares, seed, totals_by(folds, clusters, len(shares)).toarray())
    return Plan(cluster_of_image, folds, clusters, shares)
