"""Gathering clusters into what is assigned: the coarsest scenes that still balance, or whole domains."""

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
from sasp_core.splits.make.planner import WORSE_BY, Gather, Planner

_BEYOND_CLUSTERS = 0.03  # the imbalance that scenes may always add to that of the clusters in them
_SIZE_SLACK = 0.15
_ROUNDS = 60
_ONE_AT_A_TIME = 16  # rounds; after them, more and more scenes are divided at once


def into_scenes(affinities: Callable[[], sparse.csr_array]) -> Gather:
    def gather(planner: Planner, clusters: Plan) -> Plan:
        """Start from whole communities, and divide only those that overfill a fold, until the folds balance."""
        allowed = max(
            np.hypot(planner.fillable_imbalance(planner.proven), WORSE_BY),
            np.hypot(planner.fillable_imbalance(clusters), _BEYOND_CLUSTERS),
        )
        slack = max(_SIZE_SLACK, np.abs(clusters.fill - 1).max() + _BEYOND_CLUSTERS)
        scenes = Scenes(affinities(), clusters.cluster_of_image)
        broad = scenes.broad_of_image
        for round_ in range(_ROUNDS):
            plan = planner.plan(scenes.scene_of_image)
            is_even = planner.fillable_imbalance(plan) <= allowed and np.abs(plan.fill - 1).max() <= slack
            is_lost = planner.untrained(plan) & ~planner.untrained(clusters)
            if is_even and plan.fill.all() and not is_lost.any():
                return replace(plan, broad_scenes=broad)
            blame = _blame(plan, is_lost if is_even and is_lost.any() else planner.fillable | is_lost)
            divisible = np.flatnonzero(np.bincount(scenes.scene_of_cluster) > 1)
            if not len(divisible):
                break
            count = int(1.25 ** max(0, round_ - _ONE_AT_A_TIME))
            scenes.divide(divisible[np.argsort(-blame[divisible], kind="stable")[:count]])
        return replace(clusters, broad_scenes=broad)

    return gather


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
        for parts in range(analysis.spectrum(most).natural_parts(folds), most + 1):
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
