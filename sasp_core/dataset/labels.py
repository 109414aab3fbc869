"""Labels: any number to an image, each of one class. A kind of label adds the columns that it needs."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from sasp_core.rows import Subset

Task = Literal["detect", "classify", "segment", "regress", "unlabelled"]


@dataclass(frozen=True, eq=False)
class Labels:
    """One row per label, sorted by image. Balancing and checksums need no more than this base."""

    task: ClassVar[Task] = "unlabelled"

    image_row: NDArray[np.int32]
    class_id: NDArray[np.int32]

    def __len__(self) -> int:
        return len(self.image_row)

    @property
    def columns(self) -> dict[str, NDArray[Any]]:
        return {one.name: getattr(self, one.name) for one in fields(self)}

    def take(self, which: NDArray[np.bool_] | NDArray[np.intp] | slice) -> Self:
        return type(self)(**{name: column[which] for name, column in self.columns.items()})

    def of_image(self, row: int) -> Self:
        start, stop = np.searchsorted(self.image_row, [row, row + 1])
        return self.take(slice(start, stop))

    def keeping(self, keep: Subset) -> Self:
        """The labels of the images in `keep`, once the other images are gone."""
        kept, new_row = self.take(keep[self.image_row]), np.cumsum(keep, dtype=np.int32) - 1
        return replace(kept, image_row=new_row[kept.image_row])

    def counts(self, images: int, classes: int) -> sparse.csr_array:
        ones = np.ones(len(self), np.int64)
        return sparse.csr_array((ones, (self.image_row, self.class_id)), shape=(images, classes))

    def texts(self, class_names: Sequence[str]) -> list[str]:
        """Each label, as a table would give it."""
        return [class_names[one] for one in self.class_id]

    def checksums(self, images: int, class_names: Sequence[str]) -> NDArray[np.uint32]:
        """Per image, a number that changes with its labels but not with their order. Splits store it."""
        of_class = np.array([zlib.crc32(name.encode()) for name in class_names], np.uint32)
        sums = np.zeros(images, np.uint32)
        np.add.at(sums, self.image_row, self._with_shapes(of_class[self.class_id]))
        return sums

    def _with_shapes(self, checksums: NDArray[np.uint32]) -> NDArray[np.uint32]:
        return checksums


@dataclass(frozen=True, eq=False)
class Classes(Labels):
    """Classes of whole images."""

    task: ClassVar[Task] = "classify"


@dataclass(frozen=True, eq=False)
class Targets(Labels):
    """A number for each image. Its class is its range among the quantiles, which serves only to balance the folds."""

    task: ClassVar[Task] = "regress"

    text: NDArray[np.object_]  # as it was written

    def texts(self, class_names: Sequence[str]) -> list[str]:
        return self.text.tolist()

    def _with_shapes(self, checksums: NDArray[np.uint32]) -> NDArray[np.uint32]:
        """Not by the range, which moves as the dataset grows."""
        return np.array([zlib.crc32(text.encode()) for text in self.text], np.uint32)


@dataclass(frozen=True, eq=False)
class Regions(Labels):
    """What masks show: one row for each class in each image."""

    task: ClassVar[Task] = "segment"

    share: NDArray[np.float32]  # of the image's pixels

    def _with_shapes(self, checksums: NDArray[np.uint32]) -> NDArray[np.uint32]:
        return _mixed(checksums, np.round(self.share.astype(float) * 1e7).astype(np.uint32))


@dataclass(frozen=True, eq=False)
class Boxes(Labels):
    task: ClassVar[Task] = "detect"

    xyxy: NDArray[np.float32]  # fractions of the upright image
    outline: NDArray[np.object_]  # of a polygon or a rotated box, as "x y x y …" in the same fractions, or ""
    native: NDArray[np.object_]  # what only an export to the same format can keep, such as a pose, or ""
    is_difficult: NDArray[np.bool_]

    @classmethod
    def plain(cls, image_row: NDArray[np.int32], class_id: NDArray[np.int32], xyxy: NDArray[np.float32]) -> Self:
        nothing = np.full(len(xyxy), "", object)
        return cls(image_row, class_id, xyxy, nothing, nothing, np.zeros(len(xyxy), bool))

    def _with_shapes(self, checksums: NDArray[np.uint32]) -> NDArray[np.uint32]:
        for corner in np.round(self.xyxy.astype(float) * 10_000).astype(np.uint32).T:
            checksums = _mixed(checksums, corner)
        return checksums


def _mixed(checksums: NDArray[np.uint32], values: NDArray[np.uint32]) -> NDArray[np.uint32]:
    checksums = (checksums ^ values) * np.uint32(2654435761)
    return checksums ^ checksums >> np.uint32(15)


def no_boxes() -> Boxes:
    return Boxes.plain(np.empty(0, np.int32), np.empty(0, np.int32), np.empty((0, 4), np.float32))
