"""Which folds to make, and how large."""

from collections.abc import Mapping, Sequence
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


def _asked_for(settings: Settings) -> Layout:
    if settings.ratios is not None:
        return _layout(dict(zip(("train", "val", "test"), settings.ratios, strict=False)))
    names = (f"fold{number + 1}" for number in range(settings.folds or DEFAULT_FOLDS))
    return _layout(dict.fromkeys(names, 1)).with_test(settings.test or 0)


def layout_of(settings: Settings) -> Layout:
    """K equal folds, with or without a test share; or train, val and perhaps test in given ratios."""
    layout = _asked_for(settings)
    if len(layout.without_test()) < 2:  # only a mended split can be so
        raise SplitError("A new split needs validation images. Give ratios such as 70,20,10.")
    return layout


def layout_if_named(settings: Settings, fold_names: Sequence[str]) -> Layout | None:
    """The layout that the settings ask for, if it has these folds, a test set aside."""
    layout = _asked_for(settings)
    return layout if set(layout.names) - {"test"} == set(fold_names) - {"test"} else None


def settings_of_shape(size_of_fold: Mapping[str, int]) -> dict[str, object]:
    """The `folds`, `ratios` and `test` that describe folds of these names and sizes."""
    total, test = sum(size_of_fold.values()), size_of_fold.get("test", 0)
    others = [name for name in size_of_fold if name != "test"]
    if "train" not in others and len(others) > 1:
        return {"folds": len(others), "ratios": None, "test": float(f"{test / total:.4g}") or None}
    train = size_of_fold.get("train", total - test)
    sizes = (train, total - train - test, test) if test else (train, total - train)
    return {"folds": None, "ratios": [float(f"{100 * size / total:.4g}") for size in sizes], "test": None}
