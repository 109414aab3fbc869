"""Gathering clusters into what is assigned: relatives, and then the coarsest scenes that balance, or domains."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from sasp_core.links.analysis import Analysis
from sasp_core.links.domains import MAX_DOMAINS
from sasp_core.links.scenes import Scenes
from sasp_core.search.components import in_order
from sasp_core.splits.make.plan import MIN_FILL, Plan
from sasp_core.splits.make.planner import BEYOND, Gather, Planner

_SIZE_SLACK, _MOST_SLACK = 0.15, 0.25
_MOST_IMBALANCE = 0.19
_PRICE_OF_RELATIVES, _PRICE_OF_NEIGHBOURS = 1.5, 0.5
"""The points of imbalance that it is worth to keep 1% of the images with all of theirs."""

_ROUNDS = 60
_ONE_AT_A_TIME = 16  # rounds; after them, more and more scenes are divided at once


def into_relatives(kinship: Callable[[], sparse.csr_array]) -> Callable[[Planner], Plan]:
    def gather(planner: Planner) -> Plan:
        """Whole chains of relatives. One wrong link joins two subjects, so thin ties give way where that pays."""
        units, ties = planner.unit_of_image, kinship()
        if not ties.nnz:
            return planner.proven
        return _cheapest(planner, Scenes(ties, units, whole=True), ties, planner.proven, _PRICE_OF_RELATIVES)

    return gather


def into_scenes(affinities: Callable[[], sparse.csr_array]) -> Gather:
    def gather(planner: Planner, clusters: Plan) -> Plan:
        ties = affinities()
        scenes = Scenes(ties, clusters.cluster_of_image)
        broad = scenes.broad_of_image
        return replace(_cheapest(planner, scenes, ties, clusters, _PRICE_OF_NEIGHBOURS), broad_scenes=broad)

    return gather


def _cheapest(planner: Planner, scenes: Scenes, ties: sparse.csr_array, finest: Plan, price: float) -> Plan:
    """Divide the scenes that overfill a fold, until the folds balance or that parts more ties than it is worth.

    Where scenes run into each other, most images are parted from some neighbour anyway, and balance comes cheap.
    """
    (a, b), count = ties.nonzero(), finest.cluster_sizes.sum()
    allowed, slack = planner.allowed(finest), max(_SIZE_SLACK, np.abs(finest.fill - 1).max() + BEYOND)
    best, lowest = finest, np.inf
    for round_ in range(_ROUNDS):
        plan = planner.plan(scene := scenes.scene_of_image)
        imbalance, misfit, is_lost = (
            planner.fillable_imbalance(plan),
            np.abs(plan.fill - 1).max(),
            planner.lost(plan, finest),
        )
        parting = price * np.count_nonzero(np.bincount(a[scene[a] != scene[b]])) / count
        excess = max(imbalance - allowed, misfit - slack, 0)
        is_bearable = imbalance <= max(allowed, _MOST_IMBALANCE) and misfit <= max(slack, _MOST_SLACK)
        if is_bearable and plan.fill.all() and not is_lost.any() and parting + excess < lowest:
            best, lowest = plan, parting + excess
        if parting >= lowest or not len(divisible := scenes.divisible):
            break
        blame = _blame(plan, is_lost if is_lost.any() and not excess else planner.fillable | is_lost)
        at_once = int(1.25 ** max(0, round_ - _ONE_AT_A_TIME))
        scenes.divide(divisible[np.argsort(-blame[divisible], kind="stable")[:at_once]])
    return best


def _blame(plan: Plan, columns: NDArray[np.bool_]) -> NDArray[np.float64]:
    """Per scene, how much it holds of what its fold has too much of."""
    totals = plan.loads.sum(axis=0)
    excess = np.maximum(plan.loads / totals / plan.shares[:, None] - 1, 0) * columns + 1e-6
    by_fold = plan.clusters @ (excess / totals).T
    return by_fold[np.arange(len(by_fold)), plan.fold_of_cluster]


def into_domains(analysis: Analysis) -> Gather:
    def gather(planner: Planner, clusters: Plan) -> Plan:
        """The fewest domains that fill the folds, since here purity matters more than balance.

        A cluster that reaches into several domains goes to the one that holds most of it.
        """
        folds, plans = len(planner.layout), []
        least = min(MIN_FILL, clusters.fill.min())
        most = max(MAX_DOMAINS, 2 * folds)
        for parts in range(max(folds, analysis.spectrum(most).natural_parts()), most + 1):
            plans.append(planner.plan(by_majority(clusters.cluster_of_image, analysis.domains(parts, most))))
            loses_a_class = (planner.untrained(plans[-1]) & ~planner.untrained(clusters)).any()
            if plans[-1].fill.min() >= least and not loses_a_class:
                return plans[-1]
        filled = [plan for plan in plans if plan.fill.min() >= least]
        best = filled[0] if filled else max(plans, key=lambda plan: plan.fill.min())
        return best if best.fill.all() else clusters

    return gather


def by_majority(cluster_of_image: NDArray[np.int32], domain_of_image: NDArray[np.int32]) -> NDArray[np.int32]:
    rows = np.flatnonzero(cluster_of_image >= 0)
    votes = sparse.csr_array((np.ones(len(rows)), (cluster_of_image[rows], domain_of_image[rows])))
    return np.append(in_order(votes.argmax(axis=1)), np.int32(-1))[cluster_of_image]
