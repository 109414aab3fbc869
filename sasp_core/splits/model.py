"""Named folds over a dataset's images, and the training rounds that they make."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from sasp_core.errors import DatasetError, SplitError
from sasp_core.links.edges import Sides, sides_of
from sasp_core.rows import Rows, Subset

DROPPED = -1
"""The fold number of an image that is left out."""


_APART = re.compile(r"^(test(ing)?|hold.?out|held.?out|excluded?)(?![a-z])|[ _-](test|holdout)$")


def training_folds(names: Sequence[str]) -> NDArray[np.bool_]:
    """Per fold: does some round train on it? `train`, else the numbered folds, else all but `test` and its like."""
    if "train" in names:
        return np.array([name == "train" for name in names])
    is_numbered = np.array([bool(re.fullmatch(r"fold\d+", name)) for name in names])
    is_open = np.array([not _APART.search(name) for name in names])
    return is_numbered if is_numbered.sum() > 1 else is_open if is_open.any() else ~is_open


def held_out_folds(names: Sequence[str]) -> NDArray[np.bool_]:
    """Per fold: is some round's model kept from it?"""
    is_training = training_folds(names)
    return ~is_training | (is_training.sum() > 1)


def validating_folds(names: Sequence[str]) -> NDArray[np.bool_]:
    """Per fold: is some round validated on it? Beside `train` that is `val`, or else the only other that is no test."""
    if (trains := training_folds(names)).sum() > 1:
        return trains
    others = ~trains & np.array(["test" not in re.split(r"[ _-]|ing$|\d", name) for name in names])
    return others if others.sum() == 1 else np.array([name == "val" for name in names])


def frozen_folds(names: Sequence[str]) -> NDArray[np.bool_]:
    """Per fold: is it neither trained nor validated on, as `test` or `holdout` is? No change moves images in or out."""
    return ~training_folds(names) & ~validating_folds(names)


@dataclass(frozen=True, eq=False)
class Round:
    """The rows that one model trains on and is validated on, and those of each frozen fold."""

    name: str
    train: Rows
    val: Rows
    frozen: Mapping[str, Rows]

    @property
    def test(self) -> Rows:
        return self.frozen.get("test", np.empty(0, np.intp))

    @property
    def parts(self) -> dict[str, Rows]:
        frozen = {"frozen_val" if name == "val" else name: rows for name, rows in self.frozen.items()}
        parts = {"train": self.train, "val": self.val, **frozen}
        return {name: rows for name, rows in parts.items() if len(rows)}


@dataclass(frozen=True, eq=False)
class Partition:
    """Folds, whoever made them. Somebody else's may list an image twice: its fold is then the later, held-out one."""

    fold_names: tuple[str, ...]
    fold_of_image: NDArray[np.int32]
    repeats: Sides = field(default=Sides(np.empty(0, np.intp), np.empty(0, np.int32)))  # its earlier listings

    @classmethod
    def of_rows(cls, rows_of_fold: Mapping[str, Rows], count: int) -> "Partition":
        """Folds without an image are left out."""
        rows_of_fold = {name: rows for name, rows in rows_of_fold.items() if len(rows)}
        if len(rows_of_fold) < 2:
            raise DatasetError(
                "Fewer than two folds of this split have an image that can be used. "
                "Check that the split and the dataset belong together."
            )
        fold = np.repeat(np.arange(len(rows_of_fold), dtype=np.int32), list(map(len, rows_of_fold.values())))
        row, fold_of_image = np.concatenate(list(rows_of_fold.values())), np.full(count, DROPPED, np.int32)
        np.maximum.at(fold_of_image, row, fold)
        is_repeat = fold != fold_of_image[row]
        return cls(tuple(rows_of_fold), fold_of_image, Sides(row[is_repeat], fold[is_repeat]))

    @cached_property
    def sides(self) -> Sides:
        """Every listing of an image in a fold, sorted by row."""
        once = sides_of(self.fold_of_image)
        row, fold = np.append(self.repeats.row, once.row), np.append(self.repeats.side, once.side)
        order = np.argsort(row, kind="stable")
        return Sides(row[order], fold[order])

    @property
    def once(self) -> "Partition":
        return Partition(self.fold_names, self.fold_of_image)

    def among(self, keep: Subset) -> "Partition":
        """Without the other images, and without any fold that is then empty."""
        rows_of_fold = {name: self.rows(name) for name in self.fold_names}
        return self.of_rows({name: rows[keep[rows]] for name, rows in rows_of_fold.items()}, len(keep))

    def with_test(self, is_test: Subset) -> "Partition":
        """With these images in the fold `test`, which is added if need be."""
        if not is_test.any():
            return self
        names = tuple(dict.fromkeys((*self.fold_names, "test")))
        return replace(self, fold_names=names, fold_of_image=np.where(is_test, names.index("test"), self.fold_of_image))

    def without(self, is_dropped: Subset) -> "Partition":
        return Partition(self.fold_names, np.where(is_dropped, DROPPED, self.fold_of_image))

    def rows(self, name: str) -> Rows:
        """The images of one fold; none if there is no such fold."""
        if name not in self.fold_names:
            return np.empty(0, np.intp)
        return self.sides.row[self.sides.side == self.fold_names.index(name)]

    def place(self, row: NDArray[np.integer], fold: NDArray[np.integer]) -> NDArray[np.int64]:
        """One number for each image in each fold, for counting them."""
        return row.astype(np.int64) * len(self.fold_names) + fold

    def divided(self, key_of_image: NDArray[np.integer]) -> NDArray[np.intp]:
        """The keys whose images lie in several folds. A negative key is none."""
        keys = key_of_image[self.sides.row]
        places = np.unique(self.place(keys, self.sides.side)[keys >= 0])
        return np.flatnonzero(np.bincount(places // len(self.fold_names)) > 1)

    @property
    def is_placed(self) -> Subset:
        return self.fold_of_image != DROPPED

    @property
    def is_test(self) -> Subset:
        return self.images_in(np.array(self.fold_names) == "test")

    @property
    def is_frozen(self) -> Subset:
        return self.images_in(frozen_folds(self.fold_names))

    @property
    def sizes(self) -> NDArray[np.intp]:
        folds = np.append(self.fold_of_image[self.is_placed], self.repeats.side)
        return np.bincount(folds, minlength=len(self.fold_names))

    @property
    def name_of_image(self) -> NDArray[np.str_]:
        return np.array([*self.fold_names, "dropped"])[self.fold_of_image]

    @property
    def size_of_fold(self) -> dict[str, int]:
        return dict(zip(self.fold_names, self.sizes.tolist(), strict=True))

    def images_in(self, folds: NDArray[np.bool_]) -> Subset:
        """The images of the folds that are flagged."""
        return np.append(folds, False)[self.fold_of_image]

    def rounds(self) -> list[Round]:
        """One round per fold of a K-fold split, or the single round "val" of a split with one training fold."""
        names = self.fold_names
        is_frozen, validates = frozen_folds(names), validating_folds(names)
        frozen = {name: self.rows(name) for name in compress(names, is_frozen)}
        pool = np.flatnonzero(self.images_in(validates))
        if (trains := training_folds(names)).sum() == 1:
            return [Round("val", self.rows(names[trains.argmax()]), pool, frozen)]
        return [
            Round(name, np.setdiff1d(pool, self.rows(name)), self.rows(name), frozen)
            for name in compress(names, validates)
        ]

    def round(self, name: str) -> Round:
        rounds = {round_.name: round_ for round_ in self.rounds()}
        if name not in rounds:
            raise SplitError(f"This split cannot validate on {name!r}. Choose from: {', '.join(rounds)}.")
        return rounds[name]
