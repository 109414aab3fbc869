"""From fixed evidence to folds at any τ. Fast and pure: the slider calls it at every step."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from sasp_core.notices import Code, Fix, Notice, RefusedError, Remedy
from sasp_core.search.components import merged, sizes_of
from sasp_core.search.forest import Forest
from sasp_core.settings import Method
from sasp_core.splits.assign import assign
from sasp_core.splits.balance import balance_columns, imbalance, imbalance_floor, totals_by
from sasp_core.splits.baselines import as_in_paper, at_random
from sasp_core.splits.layout import Layout
from sasp_core.splits.partition import DROPPED

STEP = 0.002
LOWEST_AUTO_TAU = 0.85
"""Below it, unrelated photos are linked by their subject, and validation turns pessimistic."""

_WORSE_BY = 0.05


def taus_down_to(lowest: float) -> list[float]:
    return [tau for step in range(round(1 / STEP) + 1) if (tau := round(1 - step * STEP, 3)) >= lowest]


@dataclass(frozen=True, eq=False)
class Plan:
    cluster_of_image: NDArray[np.int32]  # -1 for an image that takes no part
    fold_of_cluster: NDArray[np.int32]
    clusters: sparse.csr_array  # per cluster, the totals of the balance columns
    shares: NDArray[np.float64]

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


@dataclass(frozen=True)
class Choice:
    tau: float
    reason: str


@dataclass(frozen=True, eq=False)
class Planner:
    counts: sparse.csr_array  # labels per image and class
    unit_of_image: NDArray[np.int32]  # what proven links join, which no τ divides; -1 for an image that takes no part
    images: Forest
    means: Forest  # between groups' mean embeddings, each group standing as one of its images
    layout: Layout
    seed: int = 0
    method: Method = "sasp"
    largest_share: float | None = None  # that similarity may grow a cluster to; by default the smallest fold's

    @cached_property
    def columns(self) -> sparse.csr_array:
        return self.balanced[0]

    @cached_property
    def balanced(self) -> tuple[sparse.csr_array, NDArray[np.intp]]:
        """The columns that the folds balance, and the classes among them."""
        return balance_columns(self.counts, self.unit_of_image >= 0)

    @cached_property
    def unit_sizes(self) -> NDArray[np.intp]:
        return sizes_of(self.unit_of_image)

    def clusters_at(self, tau: float, group_tau: float | None = None) -> NDArray[np.int32]:
        group_tau = self.group_tau_at(tau) if group_tau is None else group_tau
        a, b = (np.concatenate(ends) for ends in zip(self.images.above(tau), self.means.above(group_tau), strict=True))
        return merged(self.unit_of_image, a, b)

    def group_tau_at(self, tau: float) -> float:
        """Means of large, varied groups all look alike, so their threshold is their own, and never below τ."""
        return max(tau, self._group_tau)

    def at(self, tau: float) -> Plan:
        clusters = self.clusters_at(tau)
        if (count := int(clusters.max()) + 1) < len(self.layout):
            data = {"tau": tau, "count": count, "folds": len(self.layout)}
            raise RefusedError(Notice(Code.TAU_TOO_LOW, data, (Remedy(Fix.RAISE_TAU),)))
        return self.plan(clusters, self.method)

    def plan(self, cluster_of_image: NDArray[np.int32], method: Method = "sasp") -> Plan:
        """There must be at least as many clusters as folds."""
        count, shares = int(cluster_of_image.max()) + 1, self.layout.shares
        clusters = totals_by(cluster_of_image, self.columns, count)
        if method == "random":
            fold_of_cluster = at_random(count, shares, self.seed)
        elif method == "paper":
            fold_of_cluster = as_in_paper(clusters, shares, self.seed)
        else:
            fold_of_cluster = assign(clusters, shares, self.seed)
        return Plan(cluster_of_image, fold_of_cluster, clusters, shares)

    @cached_property
    def proven(self) -> Plan:
        """The split at τ = 1, by proven links alone."""
        return self.plan(self.unit_of_image)

    @cached_property
    def choice(self) -> Choice:
        return self._walk(lambda tau: self.clusters_at(tau, 1.0), LOWEST_AUTO_TAU)

    @cached_property
    def _group_tau(self) -> float:
        if not len(self.means.a):
            return 0.0
        tau = self.choice.tau
        return self._walk(lambda group_tau: self.clusters_at(tau, group_tau), tau).tau

    def _walk(self, clusters_at: Callable[[float], NDArray[np.int32]], lowest: float) -> Choice:
        """Down from 1, stopping before the first step that harms the folds."""
        last, count = 1.0, len(self.proven.fold_of_cluster)
        for tau in taus_down_to(lowest)[1:]:
            clusters = clusters_at(tau)
            if clusters.max() + 1 < count and (harm := self._harm(clusters)):
                return Choice(last, f"Any lower, at {tau:.3f}, {harm}.")
            last, count = tau, clusters.max() + 1
        return Choice(last, "The folds stay sound all the way down to here, and below it unrelated images get linked.")

    def _harm(self, cluster_of_image: NDArray[np.int32]) -> str | None:
        sizes, start = sizes_of(cluster_of_image), self.proven
        target = (self.largest_share or self.layout.shares.min()) * sizes.sum()
        has_grown = (cluster_of_image >= 0) & (sizes[cluster_of_image] > self.unit_sizes[self.unit_of_image])
        largest = sizes[cluster_of_image[has_grown]].max()
        if largest > target:
            return f"similarity would grow a cluster to {largest:,} images, more than a fold's {target:,.0f}"
        if len(sizes) < len(self.layout):
            return f"{len(sizes)} clusters would be left for {len(self.layout)} folds"
        plan = self.plan(cluster_of_image)
        before, after = (imbalance(one.loads[:, self._fillable], one.shares) for one in (start, plan))
        if after > before + _WORSE_BY:
            scope = "" if self._fillable.all() else " among the classes that could fill every fold"
            return f"imbalance{scope} would rise to {after:.1%}, from {before:.1%} with no similarity links"
        if (self._untrained(plan) & ~self._untrained(start)).any():
            return "a class would vanish from some fold's training data"
        return None

    @cached_property
    def _fillable(self) -> NDArray[np.bool_]:
        """The columns that occur in enough units to reach every fold."""
        return np.bincount(self.proven.clusters.indices, minlength=self.columns.shape[1]) >= len(self.layout)

    def _untrained(self, plan: Plan) -> NDArray[np.bool_]:
        """Per column: is it missing from some round's training data?"""
        names, present = np.array(self.layout.names), plan.loads > 0
        return ~present[0] if "train" in names else present[names != "test"].sum(axis=0) < 2
