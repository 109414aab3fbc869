"""The user's rules, as they fall on a dataset's images now: the test set, pins, balanced columns and duplicates."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from sasp_core.codes import Code
from sasp_core.dataset.structure.columns import MOST_VALUES, categories, many_numbers, read_column, with_value
from sasp_core.dataset.structure.groups import Groups
from sasp_core.dataset.structure.pins import Pins
from sasp_core.errors import DatasetError
from sasp_core.links.analysis import Analysis
from sasp_core.links.duplicates import Duplicates, find_duplicates
from sasp_core.links.label_agreement import choices_made
from sasp_core.notices import Notice, RefusedError
from sasp_core.rows import Subset
from sasp_core.settings import Settings
from sasp_core.splits.model import DROPPED, Partition
from sasp_core.words import few


@dataclass(frozen=True, eq=False)
class Demands:
    analysis: Analysis
    settings: Settings = field(default_factory=Settings)
    pins: Pins = field(default_factory=dict)
    earlier: Partition | None = None  # of a set of copies, one that has a fold already is the one that stays

    @cached_property
    def pin_of_image(self) -> NDArray[np.str_]:
        """The fold's name, or ""."""
        dataset, names = self.analysis.dataset, np.array(["", *sorted(set(self.pins.values()))])
        number = np.searchsorted(names, [self.pins.get(image, "") for image in dataset.images] if self.pins else "")
        return names[np.where(dataset.is_decodable, number, 0)]

    @cached_property
    def is_pinned(self) -> Subset:
        """To a fold other than test."""
        return ~np.isin(self.pin_of_image, ["", "test", "dropped"])

    def pinned_among(self, fold_names: tuple[str, ...]) -> NDArray[np.int32]:
        """Each image's pin as the number of one of these folds, or -1."""
        folds = np.full(len(self.pin_of_image), -1, np.int32)
        for at, name in enumerate(fold_names if self.pins else ()):
            folds[self.pin_of_image == name] = at
        return folds

    def _column(self, name: str) -> Groups:
        return read_column(name.strip(), self.analysis.dataset, self.analysis.groups, self.settings.group_source)

    @cached_property
    def conditions(self) -> list[tuple[str, str, Groups]]:
        """The name, the value and the column of each `test_where`."""
        parts = [text.partition("=") for text in self.settings.test_where]
        return [(name.strip(), value.strip().strip("\"'"), self._column(name)) for name, _, value in parts]

    @cached_property
    def is_named(self) -> Subset:
        """As a test image, by a condition or a pin."""
        matches = [with_value(column, value) for _, value, column in self.conditions]
        return np.any([self.pin_of_image == "test", *matches], axis=0) & self.analysis.dataset.is_decodable

    @cached_property
    def _is_own_test(self) -> Subset:
        dataset = self.analysis.dataset
        return dataset.is_test & dataset.is_decodable & (not self.settings.resplit)

    @cached_property
    def is_replaced(self) -> Subset:
        """The dataset's own test images, where conditions name another test set. They are never trained on."""
        return self._is_own_test & bool(self.conditions) & ~self.is_named

    @cached_property
    def _is_wanted_for_test(self) -> Subset:
        return (self.is_named | (self._is_own_test & ~self.is_replaced)) & (self.pin_of_image != "dropped")

    @cached_property
    def is_test(self) -> Subset:
        return self._is_wanted_for_test & ~self.is_spare

    @cached_property
    def duplicates(self) -> Duplicates:
        return find_duplicates(self.analysis.dataset)

    @cached_property
    def is_spare(self) -> Subset:
        if not self.settings.dedupe:
            return np.zeros(len(self.pin_of_image), bool)
        may_stay = (self.pin_of_image != "dropped") & ~self.is_replaced
        pinned = self.is_pinned | (self.pin_of_image == "test")
        then = (self.earlier.is_frozen, pinned, self.earlier.is_placed) if self.earlier else (pinned,)
        return self.duplicates.spare(may_stay, self._is_wanted_for_test, *then)

    @cached_property
    def is_out(self) -> Subset:
        """What no fold may hold."""
        return self.is_spare | self.is_replaced | (self.pin_of_image == "dropped")

    @cached_property
    def balanced(self) -> dict[str, Groups]:
        return {name: categories(self._column(name)) for name in self.settings.balance}

    @cached_property
    def counts(self) -> sparse.csr_array:
        """Per image, its labels of each class, and then its value in each balanced column."""
        counts = self.analysis.dataset.counts
        values = [one_hot(one).astype(counts.dtype) for one in self.balanced.values()]
        return sparse.hstack([counts, *values], format="csr") if values else counts

    @property
    def count_names(self) -> list[str]:
        values = (
            value if len(self.balanced) == 1 and value[0].isalpha() else f"{name}: {value}"
            for name, column in self.balanced.items()
            for value in column.names
        )
        return [*self.analysis.dataset.class_names, *values]

    def imposed_on(self, partition: Partition) -> Partition:
        """With each named and pinned image in its fold, and without those that are ruled out."""
        if not (self.pins or self.is_named.any() or self.is_out.any()):
            return partition
        partition = partition.with_test(self.is_named & self.analysis.dataset.usable)
        pins = np.where(self.analysis.dataset.usable, self.pinned_among(partition.fold_names), -1)
        folds = np.select([self.is_out, pins >= 0], [DROPPED, pins], partition.fold_of_image)
        return Partition(partition.fold_names, folds.astype(np.int32))

    def refuse(self, code: Code, images: Subset) -> None:
        """If there are any such images."""
        if images.any():
            pins, names = self.pin_of_image[images].tolist(), self.analysis.dataset.names_in(images)
            named = [f"{name} ({pin})" if pin else name for name, pin in zip(names, pins, strict=True)]
            raise RefusedError(Notice(code, {"images": named}))

    def refuse_contradictions(self, fold_names: tuple[str, ...]) -> None:
        if unknown := sorted(set(self.pins.values()) - {*fold_names, "test", "dropped"}):
            image = next(image for image, fold in self.pins.items() if fold == unknown[0])
            raise DatasetError(
                f"{image} is pinned to {unknown[0]}, and the folds are {few(fold_names, 10)}. "
                "Pin it to one of those, to test or to dropped."
            )
        self.refuse(Code.PINNED_OUT_OF_TEST, self.is_pinned & (self.is_named | self._is_own_test))
        if (is_lost := self.is_spare & (self.is_pinned | (self.pin_of_image == "test"))).any():
            sets = self.duplicates.set_of_image
            self.refuse(Code.PINNED_COPIES, np.isin(sets, sets[is_lost]) & (is_lost | ~self.is_spare))

    def refuse_typing_errors(self) -> None:
        """For a new split. Later, a value may come and go with its images."""
        for name, value, column in self.conditions:
            if not with_value(column, value).any():
                raise DatasetError(f"No image has {name}={value}. Its values are: {few(column.names, 20)}.")
        groups = self.analysis.groups.group_of_image
        for name, column in self.balanced.items():
            many_numbers(column, name)  # only doubtful ones have not become ranges
            if len(column.names) > MOST_VALUES:
                raise DatasetError(
                    f"{name} has {len(column.names):,} values, and at most {MOST_VALUES} can be balanced. "
                    "If they are ids, give them as groups."
                )
            if np.array_equal(column.group_of_image, groups):
                raise DatasetError(f"{name} cannot be both: groups stay whole, and balancing spreads them. Choose one.")

    @property
    def about_copies(self) -> list[Notice]:
        """Where a choice was made between labels that disagree."""
        conflicts = self.duplicates.conflicts if self.settings.dedupe else []
        return choices_made(self.analysis.dataset, conflicts, self.is_spare)

    def lapsed(self, partition: Partition) -> list[Notice]:
        """Conditions that match nothing, although their images seem to be there still, under another value."""
        unmet = [f"{name}={value}" for name, value, column in self.conditions if not with_value(column, value).any()]
        images = self.analysis.dataset.names_in(partition.is_test & ~self.is_named) if unmet else []
        return [Notice(Code.TEST_RULE_LAPSED, {"rules": unmet, "images": images})] if images else []


def one_hot(column: Groups) -> sparse.csr_array:
    rows, shape = np.flatnonzero(column.group_of_image >= 0), (len(column.group_of_image), len(column.names))
    return sparse.csr_array((np.ones(len(rows)), (rows, column.group_of_image[rows])), shape=shape)
