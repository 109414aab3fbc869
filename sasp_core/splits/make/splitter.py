"""From an analysis to a split. The dashboard and the command line both go through `Splitter`."""

from copy import copy
from dataclasses import replace
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray

from sasp_core.links.analysis import Analysis
from sasp_core.links.scenes import affinities
from sasp_core.progress import Progress, silent
from sasp_core.search.components import in_order
from sasp_core.search.vectors.forest import Forest, no_forest
from sasp_core.search.vectors.similarity import LOWEST_TAU
from sasp_core.settings import Settings, Strictness
from sasp_core.splits.make import advice
from sasp_core.splits.make.baselines import at_random
from sasp_core.splits.make.gathering import into_domains, into_scenes
from sasp_core.splits.make.plan import Plan
from sasp_core.splits.make.planner import Choice, Gather, Planner
from sasp_core.splits.make.pool import Pool, make_pool
from sasp_core.splits.make.recording import Account, record_split
from sasp_core.splits.model import DROPPED, Partition
from sasp_core.splits.store.manifest import Split
from sasp_core.splits.store.record import Caveat, CutRecord


class Splitter:
    """Slow to make; then `at` gives the split at any τ down to `lowest_tau` at once."""

    def __init__(
        self, analysis: Analysis, settings: Settings, progress: Progress = silent, pool: Pool | None = None
    ) -> None:
        self.analysis, self.settings = analysis, settings
        self.pool = pool or make_pool(analysis, settings, progress)
        self.lowest_tau = LOWEST_TAU if settings.tau == "auto" else min(LOWEST_TAU, settings.tau)
        self.fold_names = (*self.pool.layout.names, *(["test"] if self.pool.is_test.any() else []))
        units, images, means = self._links(progress)
        self.planner = Planner(
            analysis.dataset.counts,
            self.pool.numbered(units),
            images,
            means,
            self.pool.layout,
            settings.seed,
            settings.method,
            self._gather(),
            settings.strictness == "domains",
            self.pool.largest_share,
        )
        self.plan_at = lru_cache(4)(self._plan_at)
        advice.check_possible(self.planner, analysis, settings)

    def with_strictness(self, strictness: Strictness) -> "Splitter":
        """The same folds as a new Splitter with these settings would give, for far less work."""
        if strictness == self.settings.strictness:
            return self
        other = copy(self)
        other.settings = self.settings.but(strictness=strictness)
        other.planner = self.planner.gathering(other._gather(), at_one=strictness == "domains")
        other.plan_at = lru_cache(4)(other._plan_at)
        return other

    def _links(self, progress: Progress) -> tuple[NDArray[np.integer], Forest, Forest]:
        """The indivisible units, the forest between images, and the forest between group means."""
        pool, floor = self.pool, self.lowest_tau
        similar = pool.graph.similar
        if self.settings.method == "random":
            return np.arange(len(pool.is_free)), no_forest(), no_forest()
        if self.settings.method == "paper":
            units = pool.numbered(pool.graph.of_metadata.cluster_of_image)
            without_verdicts = replace(similar, denied=similar.denied[:0])
            return units, without_verdicts.forest_of_means(floor, units), no_forest()
        family = pool.cut.family if pool.cut else None
        images = similar.forest(floor, pool.is_free, family, progress)
        means = similar.forest_of_means(floor, pool.with_blocks(self.analysis.groups.group_of_image), family)
        return pool.labels, images, means

    def _gather(self) -> Gather | None:
        if self.settings.method != "sasp" or self.settings.strictness == "links":
            return None
        if self.settings.strictness == "domains":
            return into_domains(self.analysis)
        pool = self.pool
        return into_scenes(
            lambda: affinities(
                pool.graph, pool.is_free, self.analysis.features.rank_of_image, pool.cut.family if pool.cut else None
            )
        )

    @property
    def choice(self) -> Choice:
        if self.settings.method == "random":
            return Choice(1.0, "A random split uses no threshold.")
        return self.planner.choice

    def _plan_at(self, tau: float | None) -> Plan:
        tau_asked = self.settings.tau if tau is None else tau
        return (
            self.planner.at(self.choice.tau, is_automatic=True) if tau_asked == "auto" else self.planner.at(tau_asked)
        )

    def partition(self, fold_of_image: NDArray[np.int32]) -> Partition:
        """These folds of the free images, with the kept test set."""
        return Partition(self.fold_names, np.where(self.pool.is_test, len(self.pool.layout), fold_of_image))

    @cached_property
    def random(self) -> Partition:
        """The baseline: the same images, folds and kept test set, drawn at random."""
        is_free = self.pool.is_free
        fold_of_image = np.full(len(is_free), DROPPED, np.int32)
        fold_of_image[is_free] = at_random(int(is_free.sum()), self.pool.layout.shares, self.settings.seed)
        return self.partition(fold_of_image)

    def at(self, tau: float | None = None) -> Split:
        """The split at this τ; by default, at the settings' own. Below `lowest_tau` the forests are grown anew."""
        settings = self.settings if tau is None else self.settings.but(tau=tau)
        if settings.tau != "auto" and settings.tau < self.lowest_tau:
            return Splitter(self.analysis, settings, pool=self.pool).at()
        choice = self.choice if settings.tau == "auto" else Choice(settings.tau, "Set by the user.")
        plan, pool, planner = self.plan_at(tau), self.pool, self.planner
        others = self._other_clusters
        cluster_of_image = np.where(others >= 0, others + len(plan.fold_of_cluster), plan.cluster_of_image)
        applies = {
            Caveat.KEPT_TEST: pool.is_test.any(),
            Caveat.CUT: pool.cut is not None,
            Caveat.PAPER_METHOD: settings.method == "paper",
            Caveat.RANDOM_METHOD: settings.method == "random",
        }
        partition = self.partition(plan.fold_of_image)
        account = Account(
            choice,
            [
                *advice.about_lost_test(pool.lost_test, partition),
                *pool.notices,
                *advice.about_plan(plan, planner, self.analysis, settings, tau=choice.tau, was_cut=bool(pool.cut)),
            ],
            [caveat for caveat in applies if applies[caveat]],
            pool.dropped,
            planner.group_tau_at(choice.tau) if len(planner.means.a) else None,
            CutRecord(kind=pool.cut.kind, divides_groups=bool(pool.cut.groups_divided)) if pool.cut else None,
        )
        return record_split(self.analysis, settings, partition, cluster_of_image, plan, account)

    @cached_property
    def _other_clusters(self) -> NDArray[np.int32]:
        """Kept test images and dropped images are clustered among their own kind, by proven links."""
        is_other = self.analysis.dataset.is_decodable & ~self.pool.is_free
        keys = 2 * self.analysis.graph.cluster_of_image + self.pool.is_test
        return in_order(np.where(is_other, keys, -1), self.analysis.features.rank_of_image)
