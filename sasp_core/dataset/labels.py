"""Labels: any number to an image, each of one class. A kind of label adds the columns that it needs."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Task = Literal["detect", "classify", "unlabelled"]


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

    def keeping(self, keep: NDArray[np.bool_]) -> Self:
        """The labels of the images in `keep`, once the other images are gone."""
        kept, new_row = self.take(keep[self.image_row]), np.cumsum(keep, dtype=np.int32) - 1
        return replace(kept, image_row=new_row[kept.image_row])

    def counts(self, images: int, classes: int) -> sparse.csr_array:
        ones = np.ones(len(self), np.int64)
        return sparse.csr_array((ones, (self.image_row, self.class_id)), shape=(images, classes))

    def is_known(self, images: int) -> NDArray[np.bool_]:
        """Per image: can its labels be taken as they stand? An image without boxes is background."""
        return np.ones(images, bool)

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

    def is_known(self, images: int) -> NDArray[np.bool_]:
        return np.bincount(self.image_row, minlength=images) > 0


@dataclass(frozen=True, eq=False)
class Boxes(Labels):
    task: ClassVar[Task] = "detect"

    xyxy: NDArray[np.float32]  # fractions of the upright image
    native: NDArray[np.object_]  # a polygon, rotated box or pose as its own format wrote it, or ""

    def _with_shapes(self, checksums: NDArray[np.uint32]) -> NDArray[np.uint32]:
        for corner in np.round(self.xyxy.astype(float) * 10_000).astype(np.uint32).T:
            checksums = (checksums ^ corner) * np.uint32(2654435761)
            checksums ^= checksums >> 15
        return checksums


def no_boxes() -> Boxes:
    return Boxes(np.empty(0, np.int32), np.empty(0, np.int32), np.empty((0, 4), np.float32), np.empty(0, object))
