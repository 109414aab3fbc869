"""What follows τ on the Tune page: the split, its lookalikes, the curves over all τ, and the links behind it."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse import csgraph

from sasp_core.audits.lookalikes import Closest, closest_from_lists, cutoff_says_nothing, made_exact
from sasp_core.audits.stand_in import QuickStandIn, StandIn
from sasp_core.dataset.structure.groups import Groups
from sasp_core.links.edges import Kind, Link
from sasp_core.links.similar import SIMILAR, SIMILAR_GROUPS
from sasp_core.links.sources.relative import RELATIVE
from sasp_core.progress import Progress, silent
from sasp_core.rows import Rows
from sasp_core.search.components import sizes_of
from sasp_core.search.vectors.forest import Forest
from sasp_core.search.vectors.maps import map_rows
from sasp_core.splits.existing import own_folds
from sasp_core.splits.make.plan import Plan
from sasp_core.splits.make.planner import taus_down_to
from sasp_core.splits.make.splitter import Splitter
from sasp_core.splits.model import DROPPED, Partition
from sasp_core.splits.store.manifest import Draft

QUICK_PAIRS = 2e9
"""An exact search of this many pairs takes some ten seconds on two cores."""

UNLINKED = Kind("none", "nothing", "Not linked", can_be_denied=True)
_CURVE_STEPS = 5_000_000  # images × values of τ


@dataclass(frozen=True, eq=False)
class View:
    split: Draft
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
        names = demands.count_names if (demands := splitter.pool.demands) else dataset.class_names
        self.columns = ["images", *(names[at] for at in splitter.planner.balanced[1])]
        self.cutoff = self.analysis.features.cutoff
        self.map_rows = map_rows(dataset.is_decodable)
        self.cutoff_says_nothing = cutoff_says_nothing(self.analysis, self.cutoff)
        baselines = {"Random": splitter.random}
        if own := own_folds(dataset):
            baselines["Its own split"] = own
        self.baselines = {name: self._exact_if_quick(one, progress) for name, one in baselines.items()}
        automatic = splitter.draft(splitter.choice.tau)
        self.has_warnings = any(notice.is_warning for notice in automatic.record.notices)
        self.at_auto = self._exact_if_quick(automatic.partition, progress)
        self.stand_in = StandIn(self.analysis, splitter.settings.seed)
        self._quick = QuickStandIn(self.stand_in, self._without_test(automatic.partition))
        self.random_score = self._quick.score(splitter.random)
        self._score_at: dict[float, float] = {}
        self.taus = taus_down_to(splitter.lowest_tau)
        self.curve_taus = self.taus[:: math.ceil(len(self.taus) * len(dataset) / _CURVE_STEPS)]
        self.curves = self._curves(progress)

    def _without_test(self, partition: Partition) -> Partition:
        return Partition(partition.fold_names, np.where(self.splitter.pool.is_test, DROPPED, partition.fold_of_image))

    def score(self, view: View) -> float:
        """The stand-in's, under the split in view."""
        known = self._score_at.get(view.split.tau) if view.split.settings.method != "paper" else None
        return self._quick.score(view.split.partition) if known is None or view.split.tau == 1 else known

    def _closest(self, partition: Partition) -> Closest:
        return closest_from_lists(self.analysis.similarity, partition)

    def _exact(self, closest: Closest, partition: Partition, progress: Progress) -> Closest:
        return made_exact(closest, self.analysis.similarity, partition, progress)

    def _exact_if_quick(self, partition: Partition, progress: Progress) -> Closest:
        closest = self._closest(partition)
        is_quick = closest.bounded.sum() * len(partition.fold_of_image) <= QUICK_PAIRS
        return self._exact(closest, partition, progress) if is_quick else closest

    def _bounded(self, partition: Partition, tau: float) -> Closest:
        """Where the promise holds, τ itself bounds what the neighbour lists cannot answer."""
        closest, pool = self._closest(partition), self.splitter.pool
        if self.splitter.settings.method == "sasp" and not pool.cut and not len(self.analysis.graph.denied):
            promised = closest.bounded & pool.is_free[closest.rows]
            closest.cosine[promised] = np.minimum(closest.cosine[promised], tau - 1e-6)
        return closest

    def view(self, tau: float | None) -> View:
        """Instant. None is the settings' own τ."""
        split = self.splitter.draft(tau)
        return View(split, self.splitter.plan_at(tau), self._bounded(split.partition, split.tau))

    def exact(self, view: View, progress: Progress = silent) -> View:
        return View(view.split, view.plan, self._exact(view.closest, view.split.partition, progress))

    def _curves(self, progress: Progress) -> dict[str, list[float | None]]:
        """The paper's method would take seconds a step, so its curve is drawn with SASP's assignment."""
        planner, points = self.splitter.planner, []
        for done, tau in enumerate(self.curve_taus):
            progress("Trying every τ", done, len(self.curve_taus))
            clusters = planner.clusters_at(tau)
            sizes = sizes_of(clusters)
            if len(sizes) < len(planner.layout):
                points.append([sizes.max() / sizes.sum(), None, None, None])
                continue
            plan = planner.at(tau, "random" if planner.method == "random" else "sasp")
            partition = self.splitter.partition(plan.fold_of_image)
            closest, self._score_at[tau] = self._bounded(partition, tau), self._quick.score(partition)
            lookalikes = closest.lookalikes(self.cutoff) / len(closest.rows)
            points.append([sizes.max() / sizes.sum(), plan.imbalance, lookalikes, self._score_at[tau]])
        names = ("Largest cluster", "Imbalance", "Lookalikes", "Test model's score")[: 3 + self.stand_in.has_labels]
        return {
            name: [value and round(float(value), 4) for value in values]
            for name, values in zip(names, zip(*points, strict=True), strict=False)
        }

    @cached_property
    def _deciding(self) -> Rows:
        """The forest's edges that join what proven links have not."""
        forest, unit = self.splitter.planner.images, self.splitter.planner.unit_of_image
        return np.flatnonzero(unit[forest.a] != unit[forest.b])

    def pairs_around(self, tau: float, count: int) -> tuple[list[Link], list[Link]]:
        """The weakest links that τ makes, and the strongest that it does not."""
        forest = self.splitter.planner.images
        first_below = np.searchsorted(self._deciding, forest.count_above(tau))
        above, below = self._deciding[:first_below][::-1], self._deciding[first_below:]
        return _links(forest, above[:count], SIMILAR), _links(forest, below[:count], SIMILAR)

    def largest_clusters(self, split: Draft, count: int = 200) -> dict[int, int]:
        sizes = sizes_of(split.cluster_of_image)
        return {int(cluster): int(sizes[cluster]) for cluster in np.argsort(-sizes, kind="stable")[:count]}

    @cached_property
    def metadata(self) -> dict[str, Groups]:
        """What domains can be checked against: the groups in use, then those proposed, the coarsest first."""
        proposals = sorted(self.analysis.proposals, key=lambda one: len(one.groups.names))
        known = {"The groups in use": self.analysis.groups} | {f"By {one.title}": one.groups for one in proposals}
        return {name: groups for name, groups in known.items() if len(groups.names) > 1}

    def chain(self, split: Draft, cluster: int) -> list[Link]:
        """The fewest links that hold a cluster together, weakest first."""
        from scipy.cluster.hierarchy import DisjointSet

        graph, planner = self.splitter.pool.graph, self.splitter.planner
        is_inside = split.cluster_of_image == cluster
        proven = graph.edges(is_inside)
        columns = (proven.a, proven.b, proven.kind, graph.similar.cosines(proven.a, proven.b))
        links = [
            Link(a, b, graph.kinds[kind], cosine)
            for a, b, kind, cosine in zip(*(c.tolist() for c in columns), strict=True)
        ]
        for forest, tau, kind in (
            (planner.images, split.tau, SIMILAR),
            (planner.means, split.record.group_tau or 1, SIMILAR_GROUPS),
        ):
            a, b = forest.above(tau)
            links += _links(forest, np.flatnonzero(is_inside[a] & is_inside[b]), kind)
        trees = DisjointSet(np.flatnonzero(is_inside).tolist())
        needed = [link for link in links if trees.merge(link.a, link.b)]
        return sorted(needed, key=lambda link: (link.kind not in (SIMILAR, SIMILAR_GROUPS), link.cosine))

    def why(self, view: View, a: int, b: int) -> tuple[str, list[Link]]:
        """Why two images share a fold, or do not; and the links that a verdict could change, the weakest first."""
        split, scenes = view.split, view.plan.scene_of_image
        cosine = float(self.analysis.graph.similar.cosines(np.array([a]), np.array([b]))[0])
        direct, (one, other) = Link(a, b, UNLINKED, cosine), split.partition.name_of_image[[a, b]]
        if split.cluster_of_image[a] == split.cluster_of_image[b] and (path := self._path(split, a, b)):
            if len(path) == 1:
                return f"They are linked directly: {path[0].kind.phrase}.", path
            return f"A chain of {len(path)} links joins them. Its weakest comes first.", path
        related = self.analysis.graph.relatives.edges(np.isin(np.arange(len(split.dataset)), (a, b)))
        if len(related):
            where = "so they share a fold" if one == other else f"yet one is in {one}, and the other in {other}"
            return f"They look like one patient, object or place, {where}.", [Link(a, b, RELATIVE, cosine)]
        if one != other:
            return f"Nothing holds them together: one is in {one}, and the other in {other}.", [direct]
        if scenes is not None and scenes[a] == scenes[b] >= 0:
            unit = "domain" if split.settings.strictness == "domains" else "scene"
            return f"No link joins them, but they have near neighbours in common, so they lie in one {unit}.", [direct]
        return f"Nothing holds them together. Both are in {one} only for the balance.", [direct]

    def _path(self, split: Draft, a: int, b: int) -> list[Link]:
        links, count = self.chain(split, int(split.cluster_of_image[a])), len(split.dataset)
        ends = np.array([(link.a, link.b) for link in links], int).reshape(-1, 2).T
        tree = sparse.csr_array((np.ones(len(links)), tuple(ends)), (count, count))
        before, steps = csgraph.breadth_first_order(tree, a, directed=False)[1], set()
        while before[b] >= 0:
            steps.add(frozenset((b, int(before[b]))))
            b = int(before[b])
        return [link for link in links if frozenset((link.a, link.b)) in steps]

    @cached_property
    def _main_class(self) -> NDArray[np.intp]:
        counts = self.analysis.dataset.counts[self.map_rows]
        if not counts.shape[1]:
            return np.full(len(self.map_rows), -1)
        rarity = counts.astype(bool) * (1 / np.maximum(self.analysis.dataset.counts.sum(axis=0), 1))
        return np.where(np.diff(counts.indptr) > 0, rarity.tocsr().argmax(axis=1), -1)

    def colouring(self, view: View, by: str) -> tuple[NDArray[np.integer], list[str]]:
        """For the map's images, a label (or -1) by scene, cluster, domain, group or class, and the labels' names."""
        analysis, rows = self.analysis, self.map_rows
        if by in ("scene", "cluster"):
            scenes = view.plan.scene_of_image
            labels = scenes if by == "scene" and scenes is not None else view.split.cluster_of_image
            return np.where(sizes_of(labels)[labels] > 1, labels, -1)[rows], []
        if by == "domain":
            return analysis.domain_of_image[rows], [str(at + 1) for at in range(analysis.domain_of_image.max() + 1)]
        if by == "group":
            return analysis.groups.group_of_image[rows], list(analysis.groups.names)
        return self._main_class, list(analysis.dataset.class_names)


def _links(forest: Forest, edges: Rows, kind: Kind) -> list[Link]:
    return [Link(int(forest.a[at]), int(forest.b[at]), kind, float(forest.cosine[at])) for at in edges]
