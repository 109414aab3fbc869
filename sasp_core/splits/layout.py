"""Which folds to make, and how large."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sasp_core.dataset.fold_table import MAX_FOLDS
from sasp_core.errors import SplitError


@dataclass(frozen=True, eq=False)
class Layout:
    names: tuple[str, ...]
    shares: NDArray[np.float64]  # sums to 1

    def __len__(self) -> int:
        return len(self.names)

    def without_test(self) -> "Layout":
        return _layout({name: share for name, share in zip(self.names, self.shares, strict=True) if name != "test"})

    def with_test(self, share: float) -> "Layout":
        rest = self.without_test()
        return _layout(dict(zip(rest.names, rest.shares * (1 - share), strict=True)) | {"test": share})


def _layout(weights: dict[str, float]) -> Layout:
    weights = {name: weight for name, weight in weights.items() if weight > 0}
    return Layout(tuple(weights), np.array(list(weights.values()), float) / sum(weights.values()))


def make_layout(folds: int | None = None, ratios: Sequence[float] | None = None, test: float | None = None) -> Layout:
    """K equal folds, with or without a test share; or train, val and perhaps test in given ratios."""
    if ratios is not None:
        if folds is not None or test:
            raise SplitError("Ratios already say everything. Leave out the number of folds and the test share.")
        if len(ratios) not in (2, 3) or not (min(ratios[:2]) > 0 and min(ratios) >= 0):
            raise SplitError("Ratios are train, val and perhaps test, such as 70,20,10. Train and val must be above 0.")
        if not any(abs(sum(ratios) / whole - 1) < 0.011 for whole in (1, 10, 100)):
            raise SplitError(f"The ratios add up to {sum(ratios):g}, not 100.")
        return _layout(dict(zip(("train", "val", "test"), ratios, strict=False)))
    folds = 5 if folds is None else folds
    if not 2 <= folds <= MAX_FOLDS:
        raise SplitError(f"The number of folds must be from 2 to {MAX_FOLDS}, not {folds}.")
    if not 0 <= (test or 0) < 1:
        raise SplitError(f"The test share is a fraction below 1, such as 0.2, not {test:g}.")
    return _layout({f"fold{number}": 1 for number in range(1, folds + 1)}).with_test(test or 0)
