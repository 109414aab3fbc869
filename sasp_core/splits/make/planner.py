"""From fixed evidence to folds at any τ. Fast and pure: the slider calls it at every step."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from sasp_core.codes import Code
from sasp_core.fixes import Fix
from sasp_core.notices import Notice, RefusedError, Remedy
from sasp_core.rows import Subset
from sasp_core.search.components import merged, sizes_of
from sasp_core.search.vectors.forest import Forest
from sasp_core.settings import Method
from sasp_core.splits.balance import balance_columns, imbalance, totals_by
from sasp_core.splits.make.assign import rebalance
from sasp_core.splits.make.baselines import as_in_paper, at_random
from sasp_core.splits.make.layout import Layout
from sasp_core.splits.make.loosening import Loosening, votes_of
from sasp_core.splits.make.pinning import outvoted, pin_of_label, spread, torn
from sasp_core.splits.make.plan import Plan, balanced
from sasp_core.thresholds import NEAR_COPIES

STEP = 0.002
WORSE_BY = 0.05
"""The imbalance that similarity may add. Imbalance is a root mean square, so its causes add as squares."""

BEYOND = 0.03
"""The imbalance that larger things may always add to that of their parts."""

_ON_THE_WAY = 0.15  # the imbalance that loosening may add before anything moves to mend it

Gather = Callable[["Planner", Plan], Plan]
"""From a plan of clusters to a plan of larger things."""


def taus_down_to(lowest: float) -> list[float]:
    return [tau for step in range(round(1 / STEP) + 1) if (tau := round(1 - step * STEP, 3)) >= lowest]


@dataclass(frozen=True)
class Choice:
    tau: float
    reason: str


@dataclass(frozen=True, eq=False)
class Planner:
    counts: sparse.csr_array  # labels per image and class
    unit_of_image: NDArray[np.int32]
    """What no τ divides; -1 for an image that takes no part. Ties go by these numbers, which must ignore names."""
    images: Forest
    means: Forest  # between groups' mean embeddings, each group standing as one of its images
    layout: Layout
    seed: int = 0
    method: Method = "sasp"
    gather: Gather | None = None
    relate: "Callable[[Planner], Plan] | None" = None  # gathers the units into sets of relatives
    lowest_auto: float = 1.0  # the automatic τ goes no lower
    near_copies: float = NEAR_COPIES
    has_groups: bool = False  # then the ids are known, and similarity may cost no fold a class
    gathers_at_one: bool = False  # scenes rest on similarity, which τ = 1 rules out; domains were asked for
    unjudged: "Planner | None" = None  # the same without the user's verdicts, whose folds are kept where they allow
    pins: NDArray[np.int32] | None = None  # each image's fold, or -1; alike within a unit

    @property
    def columns(self) -> sparse.csr_array:
        return self.balanced[0]

    @cached_property
    def balanced(self) -> tuple[sparse.csr_array, NDArray[np.intp]]:
        """The columns that the folds balance, and the classes among them."""
        return balance_columns(self.counts, self.unit_of_image >= 0)

    @cached_property
    def related(self) -> Plan:
        """The units with their relatives. Scenes and domains are made of these, so τ is chosen with them."""
        return self.relate(self) if self.relate else self.proven

    @cached_property
    def unit_sizes(self) -> NDArray[np.intp]:
        return sizes_of(self.unit_of_image)

    def clusters_at(self, tau: float, group_tau: float | None = None, *, related: bool = False) -> NDArray[np.int32]:
        pins = spread(self.pins, self.related.cluster_of_image) if related and self.pins is not None else self.pins
        return torn(self._joined_at(tau, group_tau, related=related), pins)

    def parted_at(self, tau: float) -> Subset:
        """The images that pins keep from others as similar as this."""
        return (
            np.zeros(len(self.unit_of_image), bool) if self.pins is None else outvoted(self._joined_at(tau), self.pins)
        )

    def _joined_at(self, tau: float, group_tau: float | None = None, *, related: bool = False) -> NDArray[np.int32]:
        group_tau = self.group_tau_at(tau) if group_tau is None else group_tau
        a, b = (np.concatenate(ends) for ends in zip(self.images.above(tau), self.means.above(group_tau), strict=True))
        return merged(self.related.cluster_of_image if related else self.unit_of_image, a, b)

    def group_tau_at(self, tau: float) -> float:
        """Means of large, varied groups all look alike, so their threshold is their own, and never below τ."""
        return max(tau, self._group_tau)

    def at(self, tau: float, method: Method | None = None, *, is_automatic: bool = False) -> Plan:
        """A τ of 1 that was asked for means no use of similarity. One that a huge burst forced still gets scenes."""
        clusters, method, shares = self.clusters_at(tau), method or self.method, self.layout.shares
        if (count := int(clusters.max()) + 1) < len(shares):
            data = {"tau": tau, "count": count, "folds": len(shares)}
            raise RefusedError(Notice(Code.TAU_TOO_LOW, data, (Remedy(Fix.RAISE_TAU),)))
        if method == "sasp" and (kept := self._as_unjudged(clusters, tau, is_automatic)):
            return kept
        if method == "sasp" and tau == 1 and not (self.gathers_at_one or is_automatic):
            return self.proven
        if method == "sasp":
            return self._step(tau, clusters, self._folds_before(tau))
        totals = totals_by(clusters, self.columns, count)
        folds = at_random(count, shares, self.seed) if method == "random" else as_in_paper(totals, shares, self.seed)
        pinned = pin_of_label(clusters, self.pins)
        return Plan(clusters, np.where(pinned >= 0, pinned, folds), totals, shares)

    def _as_unjudged(self, clusters: NDArray[np.int32], tau: float, is_automatic: bool) -> Plan | None:
        """A verdict moves only the clusters that it joins across folds, unless that would spoil the balance."""
        if self.unjudged is None or self.unjudged.clusters_at(tau).max() + 1 < len(self.layout):
            return None
        before = self.unjudged.at(tau, is_automatic=is_automatic)
        plan = self._following(clusters, before.fold_of_image, before.scene_of_image, moves=False)
        is_sound = plan.fill.all() and plan.imbalance <= np.hypot(before.imbalance, 2 * WORSE_BY)
        return replace(plan, broad_scenes=before.broad_scenes) if is_sound else None

    def gathering(self, gather: Gather | None, *, at_one: bool, unjudged: "Planner | None") -> "Planner":
        """The same evidence, gathered in another way. τ does not depend on that, so it is not chosen again."""
        return self._but(gather=gather, gathers_at_one=at_one, unjudged=unjudged)

    def _but(self, **changes: Any) -> "Planner":
        other = replace(self, **changes)
        known = ("balanced", "proven", "related", "choice", "_group_tau")
        vars(other).update({name: getattr(self, name) for name in known})
        return other

    def plan(self, cluster_of_image: NDArray[np.int32]) -> Plan:
        """A fresh assignment of these clusters."""
        return balanced(cluster_of_image, self.columns, self.layout.shares, self.seed, self.pins)

    @cached_property
    def proven(self) -> Plan:
        """The split at τ = 1, by proven links alone."""
        return self.plan(self.unit_of_image)

    @cached_property
    def anchor(self) -> Plan:
        """The one assignment, made at the automatic τ, that the folds at every other τ follow."""
        clusters = self.plan(self.clusters_at(self.choice.tau, related=bool(self.gather)))
        planner = self if self.pins is None else self._but(pins=spread(self.pins, clusters.cluster_of_image))
        return self.gather(planner, clusters) if self.gather else clusters

    @cached_property
    def _folds_by_step(self) -> dict[float, NDArray[np.int8]]:
        return {self.choice.tau: self.anchor.fold_of_image.astype(np.int8)}

    def _folds_before(self, tau: float) -> NDArray[np.int8]:
        """The folds one step nearer to the automatic τ, which follow those before them in turn."""
        known, auto = self._folds_by_step, self.choice.tau
        folds, steps = known[auto], taus_down_to(min(tau, auto))
        for step in sorted((one for one in steps if min(tau, auto) < one < max(tau, auto)), reverse=tau < auto):
            if step not in known:
                known[step] = self._step(step, self.clusters_at(step), folds).fold_of_image.astype(np.int8)
            folds = known[step]
        return folds

    def _step(self, tau: float, clusters: NDArray[np.int32], folds: NDArray[np.int8]) -> Plan:
        """Above the automatic τ, each step goes an equal part of the way to the folds that use no similarity."""
        scenes, auto = self.anchor.cluster_of_image if self.gather else None, self.choice.tau
        if tau > auto and not self.gathers_at_one:
            progress, steps_left = (tau - auto) / max(1 - STEP - auto, STEP), round((1 - tau) / STEP) + 1
            folds = self._loosening.step(folds, clusters, progress, steps_left)
        plan = self._following(clusters, folds, scenes, moves=tau < auto)
        if tau > auto and plan.imbalance > np.hypot(max(self.anchor.imbalance, self.proven.imbalance), _ON_THE_WAY):
            plan = self._following(clusters, folds, scenes, moves=True)
        return replace(plan, broad_scenes=self.anchor.broad_scenes)

    @cached_property
    def _loosening(self) -> Loosening:
        return Loosening.between(self.anchor, self.proven)

    def _following(
        self,
        cluster_of_image: NDArray[np.int32],
        folds: NDArray[np.integer],
        scenes: NDArray[np.int32] | None,
        *,
        moves: bool,
    ) -> Plan:
        """Each cluster takes the fold that holds most of it. Then as little moves as balance needs."""
        shares, count = self.layout.shares, int(cluster_of_image.max()) + 1
        rows = np.flatnonzero((cluster_of_image >= 0) & (folds >= 0))
        cluster, earlier = cluster_of_image[rows], folds[rows]
        fold_of_cluster = votes_of(cluster_of_image, folds, len(shares)).argmax(axis=1).astype(np.int32)
        pinned = pin_of_label(cluster_of_image, self.pins)
        fold_of_cluster, piece_of_cluster = np.where(pinned >= 0, pinned, fold_of_cluster), np.arange(count)
        if scenes is not None:  # a cluster moves with a scene that it has in its fold
            agrees, scene = earlier == fold_of_cluster[cluster], np.full(count, len(cluster_of_image))
            np.minimum.at(scene, cluster[agrees], scenes[rows[agrees]].astype(scene.dtype))
            pieces = np.unique(scene * len(shares) + fold_of_cluster, return_inverse=True)[1]
            piece_of_cluster = pieces if pieces.max() + 1 >= len(shares) else piece_of_cluster
        totals = totals_by(cluster_of_image, self.columns, count)
        if moves:
            fold_of_piece = np.zeros(piece_of_cluster.max() + 1, np.int32)
            fold_of_piece[piece_of_cluster] = fold_of_cluster
            of_pieces = totals_by(piece_of_cluster, totals, len(fold_of_piece))
            is_fixed = np.bincount(piece_of_cluster, pinned >= 0) > 0
            fold_of_cluster = rebalance(of_pieces, shares, fold_of_piece, is_fixed)[piece_of_cluster]
        scenes = np.append(piece_of_cluster, -1).astype(np.int32)[cluster_of_image] if scenes is not None else None
        return Plan(cluster_of_image, fold_of_cluster, totals, shares, scenes)

    @cached_property
    def choice(self) -> Choice:
        if self.pins is not None:
            return self._unpinned.choice
        clusters_at = partial(self.clusters_at, group_tau=1.0, related=True)
        if self.unjudged and clusters_at(self.unjudged.choice.tau).max() + 1 >= len(self.layout):
            return self.unjudged.choice
        return self._walk(clusters_at, self.lowest_auto)

    @cached_property
    def _unpinned(self) -> "Planner":
        """Pins tear the large clusters that should stop τ from falling, so it is chosen without them."""
        return replace(self, pins=None)

    @cached_property
    def _group_tau(self) -> float:
        if self.pins is not None:
            return self._unpinned._group_tau
        if not len(self.means.a):
            return 0.0
        tau = self.choice.tau
        return self._walk(lambda group_tau: self.clusters_at(tau, group_tau, related=True), tau).tau

    def _walk(self, clusters_at: Callable[[float], NDArray[np.int32]], lowest: float) -> Choice:
        """Down from 1, stopping before the first step that harms the folds."""
        near = max(self.near_copies, 1 - STEP) if self.has_groups else self.near_copies
        last, count, before = 1.0, len(self.related.fold_of_cluster), self.related
        for tau in taus_down_to(lowest)[1:]:
            clusters = clusters_at(tau)
            if clusters.max() + 1 < count:
                if harm := self._harm(clusters, before, is_near=tau >= near):
                    return Choice(last, f"Any lower, {harm}.")
                if tau >= near:
                    before = self.plan(clusters)
            last, count = tau, clusters.max() + 1
        return Choice(last, "Any lower, images that have nothing to do with each other get linked.")

    def _harm(self, cluster_of_image: NDArray[np.int32], before: Plan, *, is_near: bool) -> str | None:
        """Beside the plan `before`. Between near copies, a link is worth any imbalance."""
        sizes = sizes_of(cluster_of_image)
        target = self.layout.shares.min() * sizes.sum()
        has_grown = (cluster_of_image >= 0) & (
            sizes[cluster_of_image] > self.related.cluster_sizes[self.related.cluster_of_image]
        )
        largest = sizes[cluster_of_image[has_grown]].max()
        if largest > target:
            return "similar images chain into a cluster that is larger than a fold"
        if len(sizes) < len(self.layout):
            return "there are fewer clusters than folds"
        plan = self.plan(cluster_of_image)
        if not is_near and self.fillable_imbalance(plan) > self.allowed(before):
            return "similar images chain into clusters that are hard to share out evenly"
        if (self.untrained(plan) & ~self.untrained(self.proven)).any():
            return "a class vanishes from some fold's training data"
        return "a fold loses a class" if self.lost(plan, before).any() else None

    def allowed(self, parts: Plan) -> float:
        """The imbalance that may come of joining these."""
        return max(
            float(np.hypot(self.fillable_imbalance(self.proven), WORSE_BY)),
            float(np.hypot(self.fillable_imbalance(parts), BEYOND)),
        )

    def lost(self, plan: Plan, parts: Plan) -> NDArray[np.bool_]:
        """Per column: did joining the `parts` take it from some round's training data, or with groups from a fold?"""
        is_lost = self.untrained(plan) & ~self.untrained(parts)
        return is_lost | (self.has_groups & ((plan.loads == 0).sum(axis=0) > (parts.loads == 0).sum(axis=0)))

    @cached_property
    def fillable(self) -> NDArray[np.bool_]:
        """The columns that occur in enough units to reach every fold."""
        return np.bincount(self.proven.clusters.indices, minlength=self.columns.shape[1]) >= len(self.layout)

    def fillable_imbalance(self, plan: Plan) -> float:
        return imbalance(plan.loads[:, self.fillable], plan.shares)

    def untrained(self, plan: Plan) -> NDArray[np.bool_]:
        """Per column: is it missing from some round's training data?"""
        names, present = np.array(self.layout.names), plan.loads > 0
        return ~present[0] if "train" in names else present[names != "test"].sum(axis=0) < 2
