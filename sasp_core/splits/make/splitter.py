"""From an analysis to a split. The dashboard and the command line both go through `Splitter`."""

from contextlib import suppress
from copy import copy
from dataclasses import replace
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray

from sasp_core.codes import Code
from sasp_core.errors import SplitError
from sasp_core.links.analysis import Analysis
from sasp_core.notices import Notice
from sasp_core.progress import Progress, silent
from sasp_core.search.components import in_order
from sasp_core.search.vectors.similarity import LOWEST_TAU
from sasp_core.settings import Settings, Strictness
from sasp_core.splits.make import advice
from sasp_core.splits.make.account import Account
from sasp_core.splits.make.baselines import at_random
from sasp_core.splits.make.clustering import planner_for, scenes_of
from sasp_core.splits.make.gathering import into_domains
from sasp_core.splits.make.plan import Plan
from sasp_core.splits.make.planner import Choice, Gather, Planner
from sasp_core.splits.make.pool import Pool, make_pool
from sasp_core.splits.model import DROPPED, Partition
from sasp_core.splits.rules import EXEMPT, PROMISED, WITHIN_CUT
from sasp_core.splits.store.manifest import Draft, Split
from sasp_core.splits.store.record import Caveat, CutRecord
from sasp_core.splits.verify import divided_groups


class Splitter:
    """Slow to make; then `draft` gives the folds at any τ down to `lowest_tau` at once, and `at` verifies them."""

    def __init__(
        self, analysis: Analysis, settings: Settings, progress: Progress = silent, pool: Pool | None = None
    ) -> None:
        self.analysis, self.settings = analysis, settings
        self.pool = pool or make_pool(analysis, settings, progress)
        self.lowest_tau = LOWEST_TAU if settings.tau == "auto" else min(LOWEST_TAU, settings.tau)
        self.fold_names = tuple(dict.fromkeys([*self.pool.layout.names, *["test"] * bool(self.pool.is_test.any())]))
        self._unjudged: Splitter | None = None
        if analysis.judged.verdicts and settings.method == "sasp" and pool is None:
            with suppress(SplitError):  # only the verdicts may make these folds possible
                self._unjudged = Splitter(analysis.without_verdicts(), settings, progress)
        planner = planner_for(self.pool, settings, self.lowest_tau, progress)
        self.planner: Planner = replace(
            planner,
            gather=self._gather(),
            gathers_at_one=settings.strictness == "domains",
            unjudged=self._unjudged.planner if self._unjudged else None,
        )
        self.plan_at = lru_cache(4)(self._plan_at)
        advice.check_possible(self.planner, analysis, settings)

    def with_strictness(self, strictness: Strictness) -> "Splitter":
        """The same folds as a new Splitter with these settings would give, for far less work."""
        if strictness == self.settings.strictness:
            return self
        other = copy(self)
        other.settings = self.settings.but(strictness=strictness)
        unjudged = self._unjudged.with_strictness(strictness).planner if self._unjudged else None
        other.planner = self.planner.gathering(other._gather(), at_one=strictness == "domains", unjudged=unjudged)
        other.plan_at = lru_cache(4)(other._plan_at)
        return other

    def _gather(self) -> Gather | None:
        if (self.settings.method, self.settings.strictness) == ("sasp", "domains"):
            return into_domains(self.analysis)
        return scenes_of(self.pool, self.settings)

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
        return Partition(self.fold_names, fold_of_image).with_test(self.pool.is_test)

    @cached_property
    def random(self) -> Partition:
        """The baseline: the same images, folds and kept test set, drawn at random."""
        is_free = self.pool.is_free
        fold_of_image = np.full(len(is_free), DROPPED, np.int32)
        fold_of_image[is_free] = at_random(int(is_free.sum()), self.pool.layout.shares, self.settings.seed)
        return self.partition(fold_of_image)

    def at(self, tau: float | None = None, progress: Progress = silent) -> Split:
        """The split at this τ; by default, at the settings' own."""
        return self._account(tau).verified(progress)

    def draft(self, tau: float | None = None) -> Draft:
        return self._account(tau).draft()

    def _account(self, tau: float | None) -> Account:
        """Below `lowest_tau` the forests are grown anew."""
        settings = self.settings if tau is None else self.settings.but(tau=tau)
        if settings.tau != "auto" and settings.tau < self.lowest_tau:
            return Splitter(self.analysis, settings)._account(None)
        choice = self.choice if settings.tau == "auto" else Choice(settings.tau, "Set by the user.")
        plan, pool, planner, cut = self.plan_at(tau), self.pool, self.planner, self.pool.cut
        others, is_cut = self._other_clusters, cut.family >= 0 if cut else np.zeros_like(pool.is_free)
        applies = {
            Caveat.KEPT_TEST: pool.is_test.any(),
            Caveat.CUT: cut is not None,
            Caveat.PAPER_METHOD: settings.method == "paper",
            Caveat.RANDOM_METHOD: settings.method == "random",
        }
        partition = self.partition(plan.fold_of_image)
        groups = divided_groups(self.analysis.graph, partition) if cut and settings.cut else []
        about_plan = advice.about_plan(plan, planner, self.analysis, settings, tau=choice.tau, was_cut=bool(cut))
        is_parted = planner.parted_at(choice.tau)
        if is_parted.any():
            about_plan.append(Notice(Code.PINS_PART_SIMILAR, {"images": self.analysis.dataset.names_in(is_parted)}))
        return Account(
            self.analysis,
            settings,
            partition,
            np.where(others >= 0, others + len(plan.fold_of_cluster), plan.cluster_of_image),
            np.append(pool.layout.shares, 0)[: len(self.fold_names)],
            choice,
            notices=[*pool.notices, *about_plan],
            caveats=[caveat for caveat in applies if applies[caveat]],
            dropped=pool.dropped,
            scope_of_image=np.select([pool.is_test | is_parted, is_cut], [EXEMPT, WITHIN_CUT], PROMISED),
            scene_of_image=plan.broad_scenes,
            may_drop=pool.is_free & (settings.method == "sasp"),
            is_inseparable=is_cut & bool(cut and not cut.is_separated),
            group_tau=planner.group_tau_at(choice.tau) if len(planner.means.a) else None,
            cut=CutRecord(kind=cut.kind, divides_groups=bool(groups), groups=groups) if cut else None,
            plan=plan,
            demands=pool.demands,
            unit_of_image=plan.scene_of_image,
        )

    @cached_property
    def _other_clusters(self) -> NDArray[np.int32]:
        """Kept test images and dropped images are clustered among their own kind, by proven links."""
        is_other = self.analysis.dataset.is_decodable & ~self.pool.is_free
        keys = 2 * self.analysis.graph.cluster_of_image + self.pool.is_test
        return in_order(np.where(is_other, keys, -1), self.analysis.features.rank_of_image)
