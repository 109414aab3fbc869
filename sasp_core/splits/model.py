"""Named folds over a dataset's images, and the training rounds that they make."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sasp_core.errors import SplitError

DROPPED = -1
"""The fold number of an image that is left out."""


def training_folds(names: Sequence[str]) -> NDArray[np.bool_]:
    """Per fold: does some round train on it?"""
    if "train" in names:
        return np.array([name == "train" for name in names])
    return np.array([name != "test" for name in names])


def held_out_folds(names: Sequence[str]) -> NDArray[np.bool_]:
    """Per fold: is some round scored on it?"""
    is_training = training_folds(names)
    return ~is_training | (is_training.sum() > 1)


@dataclass(frozen=True, eq=False)
class Round:
    """The rows that one model trains on, is validated on and is tested on. `test` may be empty."""

    name: str
    train: NDArray[np.intp]
    val: NDArray[np.intp]
    test: NDArray[np.intp]

    @property
    def parts(self) -> dict[str, NDArray[np.intp]]:
        return {
            name: rows for name, rows in (("train", self.train), ("val", self.val), ("test", self.test)) if len(rows)
        }


@dataclass(frozen=True, eq=False)
class Partition:
    fold_names: tuple[str, ...]
    fold_of_image: NDArray[np.int32]

    def rows(self, name: str) -> NDArray[np.intp]:
        """The images of one fold; none if there is no such fold."""
        if name not in self.fold_names:
            return np.empty(0, np.intp)
        return np.flatnonzero(self.fold_of_image == self.fold_names.index(name))

    @property
    def sizes(self) -> NDArray[np.intp]:
        return np.bincount(self.fold_of_image[self.fold_of_image != DROPPED], minlength=len(self.fold_names))

    @property
    def name_of_image(self) -> NDArray[np.str_]:
        return np.array([*self.fold_names, "dropped"])[self.fold_of_image]

    @property
    def size_of_fold(self) -> dict[str, int]:
        return dict(zip(self.fold_names, self.sizes.tolist(), strict=True))

    def images_in(self, folds: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """Per image: is it in one of the folds that this mask picks?"""
        return np.append(folds, False)[self.fold_of_image]

    def rounds(self) -> list[Round]:
        """One round per fold of a K-fold split, or the single round "val" of a train/val/test split."""
        test = self.rows("test")
        if "train" in self.fold_names:
            rest = np.flatnonzero((self.fold_of_image != DROPPED) & ~np.isin(self.name_of_image, ["train", "test"]))
            return [Round("val", self.rows("train"), rest, test)]
        pool = np.flatnonzero(self.images_in(training_folds(self.fold_names)))
        names = [name for name in self.fold_names if name != "test"]
        return [Round(name, np.setdiff1d(pool, self.rows(name)), self.rows(name), test) for name in names]

    def round(self, name: str) -> Round:
        rounds = {round_.name: round_ for round_ in self.rounds()}
        if name not in rounds:
            raise SplitError(f"This split cannot validate on {name!r}. Choose from: {', '.join(rounds)}.")
        return rounds[name]
