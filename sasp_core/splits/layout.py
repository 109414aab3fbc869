"""Which folds to make, and how large."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sasp_core.errors import SplitError
from sasp_core.settings import DEFAULT_FOLDS, Settings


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


def layout_of(settings: Settings) -> Layout:
    """K equal folds, with or without a test share; or train, val and perhaps test in given ratios."""
    if settings.ratios is None:
        names = (f"fold{number + 1}" for number in range(settings.folds or DEFAULT_FOLDS))
        return _layout(dict.fromkeys(names, 1)).with_test(settings.test or 0)
    if not settings.ratios[1]:  # only a mended split can be so
        raise SplitError("A new split needs validation images. Give ratios such as 70,20,10.")
    return _layout(dict(zip(("train", "val", "test"), settings.ratios, strict=False)))
