"""What follows τ on the Tune page: the split, its lookalikes, the curves over all τ, and the links behind it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from sasp_core.audits.inquiry import partition_of
from sasp_core.audits.lookalikes import Closest, closest_from_lists, cutoff_says_nothing, made_exact
from sasp_core.dataset.fold_table import has_own_split, own_split
from sasp_core.dataset.groups import Groups
from sasp_core.errors import SplitError
from sasp_core.links.proven import Evidence, joined, links_of, star
from sasp_core.progress import Progress, silent
from sasp_core.reports.audit_report import ShownPair
from sasp_core.reports.charts.splits import axis_start
from sasp_core.search.maps import map_rows
from sasp_core.search.neighbours import Rows, cosines
from sasp_core.settings import CUTOFF
from sasp_core.splits.balance import balance_columns
from sasp_core.splits.manifest import Split
from sasp_core.splits.partition import Partition
from sasp_core.splits.planner import Plan, taus_down_to
from sasp_core.splits.splitter import Splitter

QUICK_PAIRS = 2e9
"""An exact search of this many pairs takes some ten seconds on two cores."""

_CURVE_STEPS = 5_000_000  # images × values of τ


@dataclass(frozen=True, eq=False)
class View:
    split: Split
    plan: Plan
    closest: Closest

    @property
    def pairs_to_be_exact(self) -> int:
        return int(self.closest.bounded.sum()) * len(self.split.dataset)


class Tuner:
    def __init__(self, splitter: Splitter, progress: Progress = silent) -> None:
        self.splitter, self.analysis = splitter, splitter.analysis
        dataset = self.analysis.dataset
        progress("Choosing τ", 0, 1)
        self.columns = ["images", *(dataset.class_names[at] for at in balance_columns(splitter.planner.counts)[1])]
        self.map_rows = map_rows(len(dataset))
        self.cutoff_says_nothing = cutoff_says_nothing(self.analysis.similarity, self.analysis.proof.scene_of_image)
        baselines = {"Random": splitter.random}
        if has_own_split(dataset):
            baselines["Its own split"] = partition_of(own_split(dataset), len(dataset))
        self.baselines = {name: self._exact_if_quick(one, progress) for name, one in baselines.items()}
        automatic = splitter.at(splitter.choice.tau)
        self.has_warnings = bool(automatic.warnings)
        at_auto = self._exact_if_quick(automatic.partition, progress)
        self.axis_start = axis_start(
            [at_auto, *self.baselines.values()], CUTOFF
        )  # fixed, so that the bars move and not the axis
        self.taus = taus_down_to(splitter.lowest_tau)
        self.curve_taus = self.taus[:: -(-len(self.taus) * len(dataset) // _CURVE_STEPS)]
        self.curves = self._curves(progress)

    def _closest(self, partition: Partition) -> Closest:
        return closest_from_lists(
            self.analysis.similarity, partition.fold_of_image, partition.is_training, partition.is_held_out
        )

    def _exact(self, closest: Closest, partition: Partition, progress: Progress) -> Closest:
        return made_exact(
            closest, self.analysis.similarity, partition.fold_of_image, partition.is_training, progress=progress
        )

    def _exact_if_quick(self, partition: Partition, progress: Progress) -> Closest:
        closest = self._closest(partition)
        is_quick = closest.bounded.sum() * len(partition.fold_of_image) <= QUICK_PAIRS
        return self._exact(closest, partition, progress) if is_quick else closest

    def _bounded(self, partition: Partition, tau: float) -> Closest:
        """Where the promise holds, τ itself bounds what the neighbour lists cannot answer."""
        closest, pool = self._closest(partition), self.splitter.pool
        if self.splitter.settings.method == "sasp" and not pool.cut and not len(self.analysis.proof.different):
            promised = closest.bounded & pool.is_free[closest.rows]
            closest.cosine[promised] = np.minimum(closest.cosine[promised], tau - 1e-6)
        return closest

    def view(self, tau: float | None) -> View:
        """Instant. None is the settings' own τ."""
        split = self.splitter.at(tau)
        return View(split, self.splitter.plan_at(split.tau), self._bounded(split.partition, split.tau))

    def exact(self, view: View, progress: Progress = silent) -> View:
        return View(view.split, view.plan, self._exact(view.closest, view.split.partition, progress))

    def _curves(self, progress: Progress) -> dict[str, list[float | None]]:
        """The paper's method would take seconds a step, so its curve is drawn with SASP's assignment."""
        planner, points = self.splitter.planner, []
        for done, tau in enumerate(self.curve_taus):
            progress("Trying every τ", done, len(self.curve_taus))
            clusters = planner.clusters_at(tau)
            try:
                plan = planner.plan(clusters, "random" if planner.method == "random" else "sasp")
            except SplitError:
                points.append([np.bincount(clusters).max() / len(clusters), None, None])
                continue
            closest = self._bounded(self.splitter.partition(plan.fold_of_image), tau)
            points.append(
                [plan.cluster_sizes.max() / len(clusters), plan.imbalance, closest.lookalikes() / len(closest.rows)]
            )
        names = ("Largest cluster", "Imbalance", "Lookalikes")
        return {
            name: [value and round(float(value), 4) for value in values]
            for name, values in zip(names, zip(*points, strict=True), strict=True)
        }

    @cached_property
    def _deciding(self) -> Rows:
        """The forest's edges that join what proven links have not."""
        forest, unit = self.splitter.forest, self.splitter.pool.unit_of_image
        return np.flatnonzero(unit[forest.a] != unit[forest.b])

    def pairs_around(self, tau: float, count: int) -> tuple[list[ShownPair], list[ShownPair]]:
        """The weakest links that τ makes, and the strongest that it does not."""
        forest = self.splitter.forest
        at = np.searchsorted(self._deciding, forest.count_above(tau))
        above, below = (
            [ShownPair(int(forest.a[e]), int(forest.b[e]), "similar", float(forest.cosine[e])) for e in edges]
            for edges in (self._deciding[max(0, at - count) : at][::-1], self._deciding[at : at + count])
        )
        return above, below

    def largest_clusters(self, split: Split, count: int = 200) -> dict[int, int]:
        sizes = np.bincount(split.cluster_of_image)
        return {int(cluster): int(sizes[cluster]) for cluster in np.argsort(-sizes, kind="stable")[:count]}

    @cached_property
    def metadata(self) -> dict[str, Groups]:
        """What domains can be checked against: the groups in use, then those proposed, the coarsest first."""
        proposals = sorted(self.analysis.proposals, key=lambda one: len(one.groups.names))
        known = {"The groups in use": self.analysis.groups} | {f"By {one.title}": one.groups for one in proposals}
        return {name: groups for name, groups in known.items() if len(groups.names) > 1}

    def chain(self, split: Split, cluster: int) -> list[ShownPair]:
        """The fewest links that hold a cluster together, weakest first."""
        from scipy.cluster.hierarchy import DisjointSet

        analysis, splitter, inside = self.analysis, self.splitter, split.cluster_of_image == cluster
        together = splitter.pool.unit_of_image if split.settings.whole_domains else analysis.groups.group_of_image
        parts = [
            analysis.proof.links,
            star(np.where(inside, together, -1), Evidence.group),
            links_of(*splitter.forest.above(split.tau), Evidence.similar),
            links_of(*splitter.means.above(split.record.group_tau or 1), Evidence.similar),
        ]
        links, first_mean = joined(parts), sum(map(len, parts[:-1]))
        places = np.flatnonzero(inside[links.a] & inside[links.b])
        cosine, trees, chain = (
            cosines(analysis.features.embeddings, links.a[places], links.b[places]),
            DisjointSet(np.flatnonzero(inside)),
            [],
        )
        for at, value in zip(places, cosine.tolist(), strict=True):
            if trees.merge(links.a[at], links.b[at]):
                evidence = "similar groups" if at >= first_mean else Evidence(links.evidence[at]).name
                value = float(splitter.means.cosine[at - first_mean]) if at >= first_mean else value
                chain.append(ShownPair(int(links.a[at]), int(links.b[at]), evidence, value))
        return sorted(chain, key=lambda link: (not link.evidence.startswith("similar"), link.cosine))

    @cached_property
    def _main_class(self) -> NDArray[np.intp]:
        counts = self.analysis.dataset.counts[self.map_rows]
        if not counts.shape[1]:
            return np.full(len(self.map_rows), -1)
        rarity = counts.astype(bool) * (1 / np.maximum(self.analysis.dataset.counts.sum(axis=0), 1))
        return np.where(np.diff(counts.indptr) > 0, rarity.tocsr().argmax(axis=1), -1)

    def colouring(self, split: Split, by: str) -> tuple[NDArray[np.integer], list[str]]:
        """For the map's images, a label (or -1) by cluster, domain, group or class, and the labels' names."""
        analysis, rows = self.analysis, self.map_rows
        if by == "cluster":
            sizes = np.bincount(split.cluster_of_image)
            return np.where(sizes[split.cluster_of_image] > 1, split.cluster_of_image, -1)[rows], []
        if by == "domain":
            return analysis.domain_of_image[rows], [str(at + 1) for at in range(analysis.domain_of_image.max() + 1)]
        if by == "group":
            return analysis.groups.group_of_image[rows], list(analysis.groups.names)
        return self._main_class, list(analysis.dataset.class_names)
