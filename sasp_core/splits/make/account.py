"""From folds to a Split. Whoever made them gives an account, and the verifier has the last word."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace

import numpy as np
from numpy.typing import NDArray

from sasp_core.codes import Code
from sasp_core.links.analysis import Analysis
from sasp_core.links.verdicts import to_stored
from sasp_core.notices import Notice
from sasp_core.progress import Progress, silent
from sasp_core.rows import Subset
from sasp_core.search.components import carried_over
from sasp_core.settings import Settings
from sasp_core.splits.balance import balance_columns, totals_by
from sasp_core.splits.demands import Demands
from sasp_core.splits.gaps import unsought_tiles
from sasp_core.splits.make import advice
from sasp_core.splits.make.plan import Plan
from sasp_core.splits.make.planner import Choice
from sasp_core.splits.model import DROPPED, Partition
from sasp_core.splits.rules import ORDINARY, PROMISED, SPARE, WAITING
from sasp_core.splits.store.manifest import Draft, Split
from sasp_core.splits.store.record import Caveat, CutRecord, DraftRecord, Drop, SearchRecord
from sasp_core.splits.store.sealing import examined, sealed
from sasp_core.splits.verify import Verification


@dataclass(frozen=True, eq=False)
class Account:
    """What only the maker of folds knows about them. It says nothing of whether they leak."""

    analysis: Analysis
    settings: Settings
    partition: Partition
    cluster_of_image: NDArray[np.int32]
    shares: NDArray[np.float64]  # the folds' targets; 0 for one that is not measured, as a kept test set is not
    choice: Choice
    notices: Sequence[Notice]
    caveats: Sequence[Caveat]
    dropped: Mapping[Drop, int]
    scope_of_image: NDArray[np.int32] | None = None  # as in `Rules`
    scene_of_image: NDArray[np.int32] | None = None
    role_of_image: NDArray[np.int32] | None = None  # by default, the images that cannot be used wait
    may_drop: Subset | None = None  # if the verifier finds fault with them
    is_inseparable: Subset | None = None  # links among these cannot be removed by dropping some
    group_tau: float | None = None
    cut: CutRecord | None = None
    plan: Plan | None = None  # of the measured folds, if they were made from one
    unit_of_image: NDArray[np.int32] | None = None  # the scenes or domains that were assigned, if clusters were not
    demands: Demands | None = None
    earlier: Split | None = None  # whose numbers are kept by the images that stay where they were

    def verified(self, progress: Progress = silent) -> Split:
        """Images that may be dropped are, until the verifier finds no fault with them or a fold would be empty."""
        draft = self.draft()
        found = examined(draft, self.analysis, progress)
        for reason, faulty in ((Drop.UNSOUGHT, self._unsought(found)), (Drop.STILL_LINKED, self._linked(found))):
            if faulty.any() and (rest := self.partition.without(faulty)).sizes.all():
                dropped = {**self.dropped, reason: self.dropped.get(reason, 0) + int(faulty.sum())}
                return replace(self, partition=rest, dropped=dropped, plan=None).verified(progress)
        units, domains = draft.cluster_of_image, self.analysis.domain_of_image
        if self.unit_of_image is not None:
            units = carried_over(np.where(self.partition.is_placed, self.unit_of_image, -1), units)
        if self.earlier:
            units = carried_over(self._if_unmoved(self.earlier.unit_of_image), units)
            domains = carried_over(self.earlier.domain_of_image, domains)
        return sealed(draft, self.analysis, found, units, domains, progress)

    def _if_unmoved(self, labels: NDArray[np.int32]) -> NDArray[np.int32]:
        assert self.earlier
        return np.where(self.earlier.partition.name_of_image == self.partition.name_of_image, labels, -1)

    @property
    def _droppable(self) -> Subset:
        is_free = self._demands.pin_of_image == ""
        return self.partition.is_placed & is_free & (False if self.may_drop is None else self.may_drop)

    @property
    def _demands(self) -> Demands:
        return self.demands or Demands(self.analysis)

    def _unsought(self, found: Verification) -> Subset:
        return unsought_tiles(self.analysis, found.partition)[0] & self._droppable

    def _linked(self, found: Verification) -> Subset:
        """One end of each link that crosses folds. Groups are divided only on request, so they do not count."""
        graph, rank, droppable = self.analysis.graph, self.analysis.features.rank_of_image, self._droppable
        proven = found.proven.of_content(graph.kinds)
        if self.is_inseparable is not None:
            proven = proven.take(~(self.is_inseparable[proven.a] & self.is_inseparable[proven.b]))
        a, b = map(np.append, (proven.a, proven.b), found.too_similar)
        looseness = np.where(droppable, 1 + rank, 0)
        return (np.bincount(np.where(looseness[a] > looseness[b], a, b), minlength=len(rank)) > 0) & droppable

    def draft(self) -> Draft:
        analysis, dataset, settings = self.analysis, self.analysis.dataset, self.settings
        clusters, plan = (self.cluster_of_image, self.plan) if self.plan else self._measured()
        search, caveats = _search_record(analysis, self.choice.tau), set(self.caveats)
        if len(analysis.graph.denied):
            caveats.add(Caveat.DIFFERENT_VERDICTS)
        if not search.exact:
            caveats.add(Caveat.APPROXIMATE_SEARCH)
        is_said = self.plan or any(one.code in (Code.LOPSIDED, Code.DOMAINS_UNEVEN) for one in self.notices)
        floor, culprit = plan.floor
        if self.earlier:
            clusters = carried_over(self._if_unmoved(self.earlier.cluster_of_image), clusters)
            culprit = None if culprit is None else int(clusters[plan.cluster_of_image == culprit][0])
        record = DraftRecord(
            tau=self.choice.tau,
            tau_reason=self.choice.reason,
            group_tau=self.group_tau,
            clusters=int(np.count_nonzero(plan.cluster_sizes)),
            largest_cluster=int(plan.cluster_sizes.max()),
            scenes=None if plan.scene_of_image is None else int(plan.scene_of_image.max()) + 1,
            imbalance=round(plan.imbalance, 6),
            imbalance_floor=round(floor, 6),
            imbalance_floor_cluster=culprit,
            exceptions=[caveat for caveat in Caveat if caveat in caveats],
            cut=self.cut,
            dropped={reason: count for reason, count in self.dropped.items() if count},
            search=search,
            model_key=analysis.features.model_key,
            verdicts=to_stored(analysis.judged.verdicts),
            pins=dict(self._demands.pins),
            undecodable=list(dataset.undecodable),
            notices=[
                *self.notices,
                *([] if is_said else advice.about_sizes(plan)),
                *analysis.notices,
                *advice.about_classes(self.partition, analysis),
                *advice.about_search(search),
            ],
        )
        if settings.read_options != dataset.options:
            settings = settings.but(**asdict(dataset.options))
        if settings.levels != analysis.features.options.levels:
            settings = settings.but(levels=analysis.features.options.levels)
        scope = np.full(len(dataset), PROMISED) if self.scope_of_image is None else self.scope_of_image
        scene = np.full(len(dataset), -1) if self.scene_of_image is None else self.scene_of_image
        role = np.where(dataset.usable, ORDINARY, WAITING) if self.role_of_image is None else self.role_of_image
        role = np.where(self._demands.is_spare & dataset.usable & ~self.partition.is_placed, SPARE, role)
        scope, scene, role = (one.astype(np.int32) for one in (scope, scene, role))
        return Draft(dataset, self.partition, clusters, scope, scene, role, settings, record)

    def _measured(self) -> tuple[NDArray[np.int32], Plan]:
        """The clusters, numbered anew so that none spans two folds, and the plan that the folds amount to."""
        dataset, fold_of_image, is_target = self.analysis.dataset, self.partition.fold_of_image, self.shares > 0
        keys = self.cluster_of_image.astype(np.int64) * (len(is_target) + 1) + fold_of_image
        clusters = np.full(len(keys), -1, np.int32)
        clusters[dataset.is_decodable] = np.unique(keys[dataset.is_decodable], return_inverse=True)[1]
        place_of_fold = np.append(np.where(is_target, np.cumsum(is_target) - 1, DROPPED), DROPPED)
        is_measured = place_of_fold[fold_of_image] != DROPPED
        measured = np.where(is_measured, clusters, -1)
        fold_of_cluster = np.full(clusters.max() + 1, DROPPED, np.int32)
        fold_of_cluster[clusters[is_measured]] = place_of_fold[fold_of_image[is_measured]]
        totals = totals_by(measured, balance_columns(self._demands.counts, is_measured)[0], len(fold_of_cluster))
        return clusters, Plan(measured, fold_of_cluster, totals, self.shares[is_target] / self.shares.sum())


def ruled_out(demands: Demands) -> dict[Drop, Subset]:
    """Each image under one reason."""
    usable, is_pinned = demands.analysis.dataset.usable, demands.pin_of_image == "dropped"
    return {
        Drop.PINNED: usable & is_pinned,
        Drop.OWN_TEST: usable & demands.is_replaced & ~is_pinned,
        Drop.COPY: usable & demands.is_spare & ~demands.is_replaced & ~is_pinned,
    }


def _search_record(analysis: Analysis, tau: float) -> SearchRecord:
    if (cells := analysis.similarity.cells) is None:
        return SearchRecord(exact=True)
    recall, pairs = cells.recall(tau)
    return SearchRecord(exact=False, index="inverted file", recall=recall, recall_pairs=pairs)
