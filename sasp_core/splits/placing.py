"""Finding folds for new images among old ones that cannot move."""

from collections import deque
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from sasp_core.links.analysis import Analysis
from sasp_core.links.edges import sides_of
from sasp_core.progress import Progress
from sasp_core.search.neighbours import Mask, Rows
from sasp_core.splits.assign import assign
from sasp_core.splits.balance import balance_columns, totals_by
from sasp_core.splits.manifest import Split
from sasp_core.splits.partition import DROPPED
from sasp_core.splits.record import Caveat

Folds = NDArray[np.int32]
Linked = Callable[[int], Rows]

_FREE = -2  # linked to no fold, so it may go to any


class Placer:
    def __init__(self, analysis: Analysis, old: Split, progress: Progress) -> None:
        self.analysis, self.old, self.progress = analysis, old, progress
        names = old.partition.fold_names
        self.count = len(names)
        self.kept_test = names.index("test") if Caveat.KEPT_TEST in old.record.exceptions else None

    def place(self, folds: Folds, is_waiting: Mask, shares: NDArray[np.float64]) -> tuple[Folds, Rows]:
        """Every image's fold, and the family of linked new images that it belongs to, by a row of that family."""
        folds, is_waiting = self._with_new_test_images(folds, is_waiting)
        touches = self._touches(folds, is_waiting, self.old.tau)
        if self.kept_test is not None:
            touches[touches[:, self.kept_test]] = True  # a link to a kept test set drops an image, as a bridge does
        linked = self._linker(is_waiting)
        folds = np.where(is_waiting, _attach(touches, linked), folds)
        family = _families(folds, is_waiting & (folds != DROPPED), linked)
        return self._balanced(folds, family, shares), family

    def _with_new_test_images(self, folds: Folds, is_waiting: Mask) -> tuple[Folds, Mask]:
        """What is added to the dataset's own test set is never trained on."""
        if self.kept_test is None:
            return folds, is_waiting
        is_for_test = np.zeros_like(is_waiting)
        is_for_test[self.analysis.dataset.splits.get("test", [])] = True
        is_for_test &= is_waiting
        touches = self._touches(folds, is_for_test, 1.0)
        is_leak = np.delete(touches, self.kept_test, axis=1).any(axis=1)
        return np.where(is_for_test & ~is_leak, self.kept_test, folds), is_waiting & ~is_for_test

    def _touches(self, folds: Folds, is_new: Mask, tau: float) -> Mask:
        """Per image and fold: is it new, and directly linked to an image there?"""
        touches, graph = np.zeros((len(folds), self.count), bool), self.analysis.graph
        proven = graph.across(sides_of(np.where(is_new, self.count, folds)), self.progress)
        proven = proven.take(is_new[proven.a])
        touches[proven.a, proven.side_b] = True
        new, old = graph.similar.to_other_sides(tau, folds, self._is_open(folds), is_new, self.progress)
        touches[new, folds[old]] = True
        return touches

    def _is_open(self, folds: Folds) -> Mask:
        """Per image: is it in a fold that τ applies to?"""
        return (folds >= 0) & (folds != self.kept_test)

    def _linker(self, is_new: Mask) -> Linked:
        graph, rows = self.analysis.graph, np.flatnonzero(is_new)
        similar, cluster = graph.similar.linker(self.old.tau, is_new), graph.cluster_of_image
        clusters = cluster[rows]
        return lambda row: np.union1d(similar(row), rows[clusters == cluster[row]])

    def _balanced(self, folds: Folds, family: Rows, shares: NDArray[np.float64]) -> Folds:
        """Free families go where the balance needs them."""
        is_free = folds == _FREE
        if not is_free.any():
            return folds
        part_of_image = np.full(len(folds), -1)
        part_of_image[is_free] = np.unique(family[is_free], return_inverse=True)[1]
        open_folds = np.array([fold for fold in range(self.count) if fold != self.kept_test], np.int32)
        columns = balance_columns(self.analysis.dataset.counts, is_free | self._is_open(folds))[0]
        loads = totals_by(folds, columns, self.count).toarray()[open_folds]
        parts = totals_by(part_of_image, columns, part_of_image.max() + 1)
        fold_of_part = assign(parts, shares[open_folds] / shares[open_folds].sum(), self.old.settings.seed, loads)
        return np.where(is_free, open_folds[fold_of_part[part_of_image]], folds)


def _attach(touches: Mask, linked: Linked) -> Folds:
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


def _families(folds: Folds, among: Mask, linked: Linked) -> Rows:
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
