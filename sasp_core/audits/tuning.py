"""What follows τ on the Tune page: the split, its lookalikes, the curves over all τ, and the links behind it."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sasp_core.audits.lookalikes import Closest, closest_from_lists, cutoff_says_nothing, made_exact
from sasp_core.audits.stand_in import QuickStandIn, StandIn
from sasp_core.dataset.structure.groups import Groups
from sasp_core.links.edges import Kind, Link
from sasp_core.links.similar import SIMILAR, SIMILAR_GROUPS
from sasp_core.progress import Progress, silent
from sasp_core.rows import Rows
from sasp_core.search.components import sizes_of
from sasp_core.search.vectors.forest import Forest
from sasp_core.splits.existing import own_folds
from sasp_core.splits.make.plan import Plan
from sasp_core.splits.make.planner import taus_down_to
from sasp_core.splits.make.splitter import Splitter
from sasp_core.splits.model import DROPPED, Partition
from sasp_core.splits.store.manifest import Draft

QUICK_PAIRS = 2e9
"""An exact search of this many pairs takes some ten seconds on two cores."""

_CLEAR_GAP = 3  # points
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
        self.scores, self.imbalances = self._curves(progress)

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

    def _curves(self, progress: Progress) -> tuple[list[float | None], list[float | None]]:
        """The score and the imbalance at each τ. The paper's method would take seconds a step, so SASP's stands in."""
        planner, imbalances = self.splitter.planner, dict[float, float]()
        for done, tau in enumerate(self.curve_taus):
            progress("Trying every τ", done, len(self.curve_taus))
            if planner.clusters_at(tau).max() + 1 >= len(planner.layout):
                plan = planner.at(tau, "random" if planner.method == "random" else "sasp")
                imbalances[tau] = plan.imbalance
                self._score_at[tau] = self._quick.score(self.splitter.partition(plan.fold_of_image))
        return list(map(self._score_at.get, self.curve_taus)), list(map(imbalances.get, self.curve_taus))

    @cached_property
    def advice(self) -> str:
        """Where to leave the slider, and why, in the figures that the page shows there."""
        choice = self.splitter.choice
        if self.splitter.settings.method == "random":
            return choice.reason
        said = f"Leave it at {choice.tau:.3f} unless you have a reason. {choice.reason}"
        if not self.stand_in.has_labels:
            return f"{said} The further that held-out images lie from training, the more their score says of new ones."
        score = self._quick.score(self.splitter.draft(choice.tau).partition)
        gap = round(100 * self.random_score) - round(100 * score)
        scores = f"the quick test model scores {score:.0%}, and {self.random_score:.0%} in a random split"
        truer = ". The lower score is the truer one: it owes less to remembering near-copies."
        alike = ". It gains little from a random split here, although a larger model may."
        return f"{said} At {choice.tau:.3f} {scores}{truer if gap >= _CLEAR_GAP else alike}"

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


def _links(forest: Forest, edges: Rows, kind: Kind) -> list[Link]:
    return [Link(int(forest.a[at]), int(forest.b[at]), kind, float(forest.cosine[at])) for at in edges]
