"""From the groups' difficulties to their probabilities: the scaled step, or the paper's eq. 2."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from sasp_core.codes import Code
from sasp_core.notices import Notice
from sasp_core.settings import TrainOptions

Floats = NDArray[np.float64]

STEP = 4.0
"""The scaled step multiplies the odds of a group that clearly stands alone by e to this power."""
_FALSE_ALARMS = 0.05  # the chance, each phase, that one of several equal groups is taken to differ
_JITTER, _MOST_JITTER = 0.05, 0.02  # of the mean difficulty, and at most: a model's own noise, however many images
_UNLEARNT = 0.95
_FEW_REPORTS = 4


@dataclass(frozen=True, eq=False)
class Difficulties:
    """Each group's, from 0 to 1, with its standard error. NaN is unknown, and is neither favoured nor starved."""

    values: Floats
    errors: Floats
    share: Floats  # of the images

    @classmethod
    def reported(cls, reports: Floats, sizes: NDArray[np.intp]) -> "Difficulties":
        """The mean of the rows. It is as noisy as a rate on so many images, or as the rows, if more."""
        share, table = sizes / sizes.sum(), np.ma.masked_invalid(reports)
        levels = np.ma.average(table, axis=1, weights=share)  # all groups get easier together, which is no noise
        gaps, level = table - levels[:, None], levels.mean()
        values = (gaps.mean(axis=0) + level).clip(0, 1).filled(np.nan)
        rate = (values + level) / 2
        changes = np.ma.diff(gaps, axis=0) ** 2
        doubt = 1 + _FEW_REPORTS / max(1, len(changes))  # as in Student's test, a few reports may agree by luck
        wobble = doubt * changes.mean(axis=0) / 2 / len(table) if len(changes) else 0
        return cls(values, np.sqrt(np.maximum(rate * (1 - rate) / sizes, np.ma.filled(wobble, 0))), share)

    @property
    def _weights(self) -> Floats:
        known = self.share * ~np.isnan(self.values)
        return known / (known.sum() or 1)

    @property
    def mean(self) -> float:
        return float(np.nan_to_num(self.values) @ self._weights)

    @property
    def filled(self) -> Floats:
        return np.nan_to_num(self.values, nan=self.mean)

    @property
    def real_gaps(self) -> Floats:
        """Each group's distance from the mean: 0 if noise could explain it, and nearly whole if it is far beyond."""
        gaps, weights = self.filled - self.mean, self._weights
        variance = np.nan_to_num(self.errors) ** 2 + min(_JITTER * self.mean, _MOST_JITTER) ** 2
        of_gap = (1 - 2 * weights) * variance + weights**2 @ variance  # a group is part of the mean
        bar = NormalDist().inv_cdf(1 - _FALSE_ALARMS / 2 / len(gaps)) ** 2 * of_gap
        return gaps * np.maximum(0, 1 - bar / np.maximum(gaps**2, 1e-18)) * (np.abs(gaps) > 1e-9)

    def verdict(self, names: Sequence[object], options: TrainOptions) -> Notice:
        hardest = int(np.argmax(self.real_gaps if self.real_gaps.max() > 0 else self.filled))
        data = {"low": self.filled.min(), "high": self.filled.max(), "mean": self.mean}
        if self.real_gaps.any():
            return Notice(Code.GROUPS_DIFFER, data | {"group": names[hardest], "own": self.filled[hardest]})
        if self.filled.min() > _UNLEARNT:
            return Notice(Code.GROUPS_UNLEARNT)
        return Notice(Code.GROUPS_ALIKE if options.eta == "auto" else Code.GROUPS_ALIKE_PAPER, data)


def first_probability(sizes: NDArray[np.intp], options: TrainOptions) -> Floats:
    return np.full(len(sizes), 1 / len(sizes)) if options.equal else sizes / sizes.sum()


def reweighted(probability: Floats, found: Difficulties, options: TrainOptions) -> Floats:
    """P′ ∝ P·exp(step). The paper's step is η·Δ; the scaled one is the real gap, as a part of the whole spread."""
    if options.eta == "auto":
        step = STEP * found.real_gaps / max(np.ptp(found.filled), 1e-9)
    else:
        step = options.eta * found.filled
    if options.eta == "auto" and not step.any():
        return probability
    floor, cap = options.bounds
    wanted, low, high = np.maximum(probability * np.exp(np.maximum(step - step.max(), -50)), 1e-30), -1.0, 100.0
    for _ in range(100):  # the bounded total rises with the logarithm of the scale, so bisect for a total of 1
        bounded = np.clip(wanted * np.exp(middle := (low + high) / 2), floor * found.share, cap * found.share)
        low, high = (middle, high) if bounded.sum() < 1 else (low, middle)
    return bounded / bounded.sum()
