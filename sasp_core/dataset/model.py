"""The Dataset type: columns joined by row number."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from sasp_core.settings import ReadOptions

Task = Literal["detect", "classify", "unlabelled"]


@dataclass(frozen=True)
class Problem:
    """Something wrong with one file. The run goes on without the part that is wrong."""

    file: str
    reason: str


@dataclass(frozen=True, eq=False)
class Boxes:
    """One row per labelled object, sorted by image."""

    image_row: NDArray[np.int32]
    class_id: NDArray[np.int32]
    xyxy: NDArray[np.float32]  # fractions of the upright image
    native: NDArray[np.object_]  # a polygon, rotated box or pose as its own format wrote it, or ""

    def __len__(self) -> int:
        return len(self.image_row)

    def take(self, which: NDArray[np.bool_] | NDArray[np.intp] | slice) -> "Boxes":
        return Boxes(self.image_row[which], self.class_id[which], self.xyxy[which], self.native[which])

    def of_image(self, row: int) -> "Boxes":
        start, stop = np.searchsorted(self.image_row, [row, row + 1])
        return self.take(slice(start, stop))


def no_boxes() -> Boxes:
    return Boxes(np.empty(0, np.int32), np.empty(0, np.int32), np.empty((0, 4), np.float32), np.empty(0, object))


@dataclass(frozen=True, eq=False)
class Dataset:
    """What was read from a folder. An image's row is its place in `images`."""

    root: Path
    format: str
    images: tuple[str, ...]  # sorted, relative to root, with forward slashes, starting "./"
    sizes: NDArray[np.int32]  # upright width and height
    class_names: tuple[str, ...] = ()
    boxes: Boxes = field(default_factory=no_boxes)
    class_of_image: NDArray[np.int32] | None = None  # class folders only; -1 where there is no label
    splits: Mapping[str, NDArray[np.intp]] = field(default_factory=dict)  # name → rows; a row may be in two
    metadata: Mapping[str, NDArray[np.str_]] = field(default_factory=dict)  # column → value per image, or ""
    problems: tuple[Problem, ...] = ()
    unknown: NDArray[np.intp] = field(default_factory=lambda: np.empty(0, np.intp))  # rows whose labels were unreadable
    options: ReadOptions = field(default_factory=ReadOptions)
    native: Mapping[str, Any] = field(default_factory=dict)  # what an export to the same format needs, as JSON
    stamp: str = ""  # changes whenever a file in the folder does

    def __len__(self) -> int:
        return len(self.images)

    def path(self, row: int) -> Path:
        return self.root / self.images[row]

    @property
    def task(self) -> Task:
        if self.class_of_image is not None:
            return "classify"
        return "detect" if len(self.boxes) else "unlabelled"

    @cached_property
    def row_of_image(self) -> dict[str, int]:
        return {image: row for row, image in enumerate(self.images)}

    @cached_property
    def counts(self) -> sparse.csr_array:
        """Labels per image and class: boxes, or a single 1 in a class-folder dataset."""
        rows, classes = self.boxes.image_row, self.boxes.class_id
        if self.class_of_image is not None:
            rows = np.flatnonzero(self.class_of_image >= 0).astype(np.int32)
            classes = self.class_of_image[rows]
        shape = (len(self), len(self.class_names))
        return sparse.csr_array((np.ones(len(rows), np.int64), (rows, classes)), shape=shape)

    @cached_property
    def unlabelled_splits(self) -> tuple[str, ...]:
        """Splits without one label in a dataset that has labels. Their images are unknown, not background."""
        labels = self.counts.sum(axis=1)
        return tuple(name for name, rows in self.splits.items() if labels.any() and not labels[rows].any())

    @cached_property
    def usable(self) -> NDArray[np.bool_]:
        """The images that a split may place: all but those whose labels are unknown."""
        usable = np.ones(len(self), bool) if self.class_of_image is None else self.class_of_image >= 0
        usable[self.unknown] = False
        for name in self.unlabelled_splits:
            usable[self.splits[name]] = False
        return usable

    def summary(self) -> dict[str, Any]:
        """What `sasp inspect --json` prints."""
        return {
            "format": self.format,
            "images": len(self),
            "classes": dict(zip(self.class_names, self.counts.sum(axis=0).tolist(), strict=True)),
            "splits": {name: len(rows) for name, rows in self.splits.items()},
            "problems": [asdict(problem) for problem in self.problems],
        }

    def keeping(self, keep: NDArray[np.bool_], problems: Sequence[Problem] = ()) -> "Dataset":
        """The dataset with only the images in `keep`, and the problems that explain the others."""
        new_row = np.cumsum(keep) - 1
        boxes = self.boxes.take(keep[self.boxes.image_row])
        return replace(
            self,
            images=tuple(image for image, kept in zip(self.images, keep, strict=True) if kept),
            sizes=self.sizes[keep],
            boxes=replace(boxes, image_row=new_row[boxes.image_row].astype(np.int32)),
            class_of_image=None if self.class_of_image is None else self.class_of_image[keep],
            splits={name: new_row[rows[keep[rows]]] for name, rows in self.splits.items()},
            metadata={name: values[keep] for name, values in self.metadata.items()},
            unknown=new_row[self.unknown[keep[self.unknown]]],
            problems=(*self.problems, *problems),
        )
