"""Finding folds for new images among old ones that cannot move."""

from collections import deque
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from sasp_core.links.analysis import Analysis
from sasp_core.links.edges import sides_of
from sasp_core.progress import Progress
from sasp_core.rows import Rows, Subset
from sasp_core.search.components import first_with_key, in_order, joined
from sasp_core.splits.balance import balance_columns, totals_by
from sasp_core.splits.make.assign import assign
from sasp_core.splits.model import DROPPED, frozen_folds
from sasp_core.splits.revise.following import Folds, blocks_of, domain_guide, hint_guide, scene_guide
from sasp_core.splits.rules import EXEMPT
from sasp_core.splits.store.manifest import Split

Linked = Callable[[int], Rows]

_FREE = -2  # linked to no fold, so it may go to any
_OVERFILL = 1.1  # of a fold's share of a balanced value; past it, new images no longer follow their scenes


class Placer:
    """Links decide first. Then come a cut's blocks, hints, scenes or domains, and last the balance."""

    def __init__(self, analysis: Analysis, old: Split, is_waiting: Subset, progress: Progress) -> None:
        """`old` holds the images that stay."""
        self.analysis, self.old, self.is_waiting, self.progress = analysis, old, is_waiting, progress
        names = old.partition.fold_names
        self.count = len(names)
        self.is_frozen = frozen_folds(names)
        self.blocks = blocks_of(analysis, old, self._open(old.partition.fold_of_image), is_waiting, progress)

    def place(self, shares: NDArray[np.float64], counts: sparse.csr_array) -> tuple[Folds, Rows]:
        """Every image's fold, and the family of linked new images that it belongs to, by a row of that family."""
        folds, is_waiting = self.old.partition.fold_of_image, self.is_waiting
        touches = self._touches(folds, is_waiting, self.old.tau)
        # A frozen fold gains nothing, so a link to one drops an image, as a bridge does.
        touches[touches[:, self.is_frozen].any(axis=1)] = True
        linked = self._linker(is_waiting & (touches.sum(axis=1) < 2))
        folds = np.where(is_waiting, _attach(touches, linked), folds)
        family = _families(folds, is_waiting & (folds != DROPPED), linked)
        folds, family, is_by_scene = self._guided(folds, family)
        is_released = np.isin(family, family[is_by_scene & self._overfills(folds, shares, counts)]) & is_by_scene
        folds = np.where(is_released, _FREE, folds)
        return self._balanced(folds, family, shares, counts), family

    def _overfills(self, folds: Folds, shares: NDArray[np.float64], counts: sparse.csr_array) -> Subset:
        """Which images have a value, in a balanced column, of which their fold holds too much."""
        values, open_folds = counts[:, len(self.analysis.dataset.class_names) :], self._open(folds)
        loads = totals_by(open_folds, values, self.count).toarray()
        is_over = loads > 1 + _OVERFILL * np.outer(shares / shares.sum(), loads.sum(axis=0))
        return (values @ is_over.T.astype(float))[np.arange(len(folds)), open_folds] * (open_folds >= 0) > 0

    def _open(self, folds: Folds) -> Folds:
        """The folds that may gain images; -1 for images in any other."""
        return np.where((folds >= 0) & ~self.is_frozen[folds.clip(0)], folds, -1)

    def _touches(self, folds: Folds, is_new: Subset, tau: float) -> NDArray[np.bool_]:
        """Per image and fold: is it new, and directly linked to an image there?"""
        graph, is_inside = self.analysis.graph, self.blocks.is_inside
        touches = self.blocks.beside(folds, self.count) & is_new[:, None]
        proven = graph.across(sides_of(np.where(is_new, self.count, folds)), self.progress)
        proven = proven.take(is_new[proven.a] & self.blocks.binding(proven))
        touches[proven.a, proven.side_b] = True
        applies = (folds >= 0) & (self.old.scope_of_image != EXEMPT)
        for queries, targets in ((is_new & ~is_inside, applies), (is_new & is_inside, applies & ~is_inside)):
            new, old = graph.similar.to_other_sides(tau, folds, targets, queries, self.progress)
            touches[new, folds[old]] = True
        return touches

    def _linker(self, is_new: Subset) -> Linked:
        """A chain through an image that is dropped leaks nothing, and one through an old image is among the touches."""
        graph, rows, is_inside = self.analysis.graph, np.flatnonzero(is_new), self.blocks.is_inside
        similar, cluster = graph.similar.linker(self.old.tau, is_new), graph.clusters(is_new)
        clusters = cluster[rows]

        def linked(row: int) -> Rows:
            others = np.union1d(similar(row), rows[clusters == cluster[row]])
            if not is_inside[row]:
                return others
            neighbours = self.blocks.neighbours(row)
            return np.union1d(others[~is_inside[others]], neighbours[is_new[neighbours]])

        return linked

    def _guided(self, folds: Folds, family: Rows) -> tuple[Folds, Rows, Subset]:
        """A free family goes where its images are guided: by the first rule that applies to any, and then by most.

        Also gives the images that only a scene guides.
        """
        is_free, open_folds = folds == _FREE, self._open(folds)
        settings, is_outside = self.old.settings, is_free & ~self.blocks.is_inside
        by_hints, family = hint_guide(self.analysis, open_folds, is_outside, family)
        guides = [self.blocks.guide(open_folds, is_free), by_hints]
        room = np.count_nonzero(folds != DROPPED) / self.count
        if settings.method == "sasp" and settings.strictness != "links" and self.old.tau < 1:
            by_relatives, family = scene_guide(self.analysis, open_folds, is_outside, family, room, of_relatives=True)
            guides.append(by_relatives)
        scenes = len(guides) + (settings.strictness == "domains")
        if settings.method == "sasp" and settings.strictness == "domains":
            by_domain, is_new_site = domain_guide(self.analysis, open_folds, is_free)
            new_site = np.where(is_new_site & is_outside, self.analysis.domain_of_image, -1)
            family = first_with_key(joined(in_order(family), new_site))
            guides.append(by_domain)
        elif settings.method == "sasp" and settings.strictness == "scenes" and self.old.tau < 1:
            by_scene, family = scene_guide(self.analysis, open_folds, is_outside, family, room)
            guides.append(by_scene)
        level = np.select([one >= 0 for one in guides], range(len(guides)), len(guides))
        surest = np.full(len(folds), len(guides))
        np.minimum.at(surest, family, level)
        guide = np.where(level == surest[family], np.select([one >= 0 for one in guides], guides, -1), -1)
        votes = np.zeros((len(folds), self.count), int)
        np.add.at(votes, (family[guide >= 0], guide[guide >= 0]), 1)
        is_guided = is_free & (votes.sum(axis=1)[family] > 0)
        folds = np.where(is_guided, votes.argmax(axis=1)[family], folds).astype(np.int32)
        return folds, family, is_guided & (surest[family] == scenes)

    def _balanced(self, folds: Folds, family: Rows, shares: NDArray[np.float64], counts: sparse.csr_array) -> Folds:
        """Free families go where the balance needs them."""
        is_free = folds == _FREE
        if not is_free.any():
            return folds
        part_of_image = np.full(len(folds), -1)
        part_of_image[is_free] = np.unique(family[is_free], return_inverse=True)[1]
        open_folds = np.flatnonzero(~self.is_frozen).astype(np.int32)
        columns = balance_columns(counts, is_free | (self._open(folds) >= 0))[0]
        loads = totals_by(folds, columns, self.count).toarray()[open_folds]
        parts = totals_by(part_of_image, columns, part_of_image.max() + 1)
        fold_of_part = assign(parts, shares[open_folds] / shares[open_folds].sum(), self.old.settings.seed, loads)
        return np.where(is_free, open_folds[fold_of_part[part_of_image]], folds)


def _attach(touches: NDArray[np.bool_], linked: Linked) -> Folds:
    """The fold of each image that links decide, DROPPED if it bridges two, and otherwise _FREE.

    A placed image passes its fold on to the new images that it is `linked` to.
    """
    folds = np.full(len(touches), _FREE, np.int32)
    is_queued = touches.sum(axis=1) > 0
    queue = deque(np.flatnonzero(is_queued).tolist())
    while queue:
        row = queue.popleft()
        if touches[row].sum() > 1:
            folds[row] = DROPPED
            continue
        folds[row] = touches[row].argmax()
        others = linked(row)
        touches[others, folds[row]] = True
        queue.extend(others[~is_queued[others]].tolist())
        is_queued[others] = True
    return folds


def _families(folds: Folds, among: Subset, linked: Linked) -> Rows:
    """For each image, the first of those that chains of links join it to within its fold."""
    family, is_left = np.arange(len(folds)), among.copy()
    for first in np.flatnonzero(among).tolist():
        pending = [first] if is_left[first] else []
        is_left[first] = False
        while pending:
            others = linked(pending.pop())
            others = others[is_left[others] & (folds[others] == folds[first])]
            family[others], is_left[others] = first, False
            pending += others.tolist()
    return family
