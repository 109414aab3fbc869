"""Whether an id means one thing throughout, or starts again in each class, folder or split."""

from dataclasses import dataclass, fields

import numpy as np
from numpy.typing import NDArray

from sasp_core.dataset.structure.names.tokens import Codes, combined, firsts
from sasp_core.dataset.structure.names.words import CLASS, IN_EVERY_CLASS

_SHORT = 1000


@dataclass(frozen=True, eq=False)
class Scopes:
    """Where each name lies."""

    origin: Codes
    label: Codes  # 0 unless the class is written before the id
    above: Codes  # the folders
    split: Codes

    def take(self, rows: Codes) -> "Scopes":
        return Scopes(*(getattr(self, one.name)[rows] for one in fields(self)))

    def apart(self, key: Codes) -> Codes:
        """The keys, each parted wherever it lies."""
        return combined(key, self.origin, self.label, self.above, self.split)

    def sets(self, key: Codes, number: Codes, rest: Codes, word: str, *, is_individual: bool = False) -> Codes:
        """The keys, parted only where they start again. `rest` is what follows the id, and `word` what precedes it."""
        key = combined(key, self.origin)
        for scope in (self.label, self.above, self.split):
            if scope.min() == scope.max():
                continue
            within = combined(key, scope)
            rows = firsts(within)
            scopes_of_key = np.bincount(key[rows])
            if scopes_of_key.max() == 1 or not _count_from_the_start(number[rows], scope[rows], is_individual):
                continue
            may_be_crossed = bool(IN_EVERY_CLASS.fullmatch(word)) if scope is self.label else is_individual
            if may_be_crossed and np.mean(scopes_of_key > len(np.unique(scope)) / 2) >= 0.8:
                continue
            if (scope is self.label and word == CLASS) or _collide(key, scope, rest, scopes_of_key > 1):
                key = within
        return key


def _count_from_the_start(number: Codes, scope: Codes, without_gaps: bool) -> bool:
    """In most scopes, as counters do, or as samples of short ones do."""
    rows = firsts(combined(scope, number))
    starts = firsts(scope[rows])
    lowest, highest = np.minimum.reduceat(number[rows], starts), np.maximum.reduceat(number[rows], starts)
    step = np.maximum(highest / np.diff(starts, append=len(rows)), 1)
    counts = (lowest <= 1) & (step <= 1.25)
    if not without_gaps:
        counts |= (lowest <= 4 * step) & ((highest < _SHORT) | (step <= 2))
    return bool(counts.mean() > 0.5)


def _collide(key: Codes, scope: Codes, rest: Codes, is_shared: NDArray[np.bool_]) -> bool:
    """Do the ids that lie in two scopes mostly have a whole name in both? One thing's images would not."""
    name = combined(key, rest)
    rows = firsts(combined(name, scope))
    colliding = np.unique(key[rows][np.bincount(name[rows])[name[rows]] > 1])
    return bool(len(colliding) >= 0.4 * np.count_nonzero(is_shared))
