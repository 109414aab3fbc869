"""The Dataset type: columns joined by row number."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from sasp_core.dataset.kinds import as_unpacked, holder_of
from sasp_core.dataset.labels import Boxes, Labels, Task, no_boxes
from sasp_core.errors import DatasetError
from sasp_core.fixes import IN_TERMINAL, Fix, advice
from sasp_core.rows import Subset
from sasp_core.settings import ReadOptions

if TYPE_CHECKING:
    import pandas as pd

PATIENT, SUBJECT, CASE = ID_COLUMNS = ("patient", "subject", "case")
"""By which DICOM files, BIDS and other volumes say whom they show."""


class Mask(NamedTuple):
    file: str  # spelt as `Dataset.images` are
    layer: str  # tells a picture's masks apart, as "color" or "hair" does; "" if there is one kind
    turn: int = 1  # its picture's EXIF orientation, if it fits the picture only as that is stored


@dataclass(frozen=True)
class Problem:
    """Something wrong with one file. The run goes on without the part that is wrong."""

    file: str
    reason: str
    fixes: tuple[Fix, ...] = ()

    def worded(self, words: Mapping[Fix, str] = IN_TERMINAL) -> str:
        return f"{self.reason}.{advice(self.fixes, words)}" if self.fixes else self.reason


def paths_below(folder: Path, images: Sequence[str]) -> list[str]:
    start = str(folder).removesuffix("/")  # all that unrelated paths share is "/"
    return [start + image[1:] for image in images]


@dataclass(frozen=True, eq=False)
class PathList:
    """The DataFrame or the CSV that a dataset is. An entry is one of its rows."""

    folder: Path  # which holds all the images
    headers: list[str]
    cells: list[list[str]]
    image_column: int
    files: list[str]  # of each entry, spelt as `Dataset.images` are
    index: Any = None  # a DataFrame's
    stamp: str = ""  # changes whenever one of the files does

    @property
    def is_frame(self) -> bool:
        return self.index is not None

    def matches(self, images: Sequence[str]) -> list[tuple[int, int]]:
        """Each entry with the row of each image that it stands for: itself, or a video's or a scan's pictures."""
        rows_of_file = {image: [row] for row, image in enumerate(images)}
        for row, image in enumerate(images):
            if "#" in image and (holder := holder_of(image)[0]) != image:
                rows_of_file.setdefault(holder, []).append(row)
        for file in self.files:
            if len(rows := rows_of_file.get(file, [])) > 1:
                rows.sort(key=lambda row: holder_of(images[row])[1])
        return [(entry, row) for entry, file in enumerate(self.files) for row in rows_of_file.get(file, ())]

    def check_order(self, values: object, name: str) -> None:
        """Values go by position, and pandas goes by label. Where the two differ, either guess could be wrong."""
        index: Any = getattr(values, "index", None)
        if self.is_frame and hasattr(index, "equals") and not index.equals(self.index) and {*index} == {*self.index}:
            raise DatasetError(
                f"The {name} have the DataFrame's index in another order. Add .loc[frame.index] to match them by "
                "label, or .to_numpy() to match them by position."
            )


class Vectors(NamedTuple):
    """The user's own, given as an array."""

    names: Sequence[str]
    values: NDArray[np.floating]


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """What `read_dataset` read. An image's row is its place in `images`, and `len` counts the images.

    Attributes:
        root: The folder, or the one file that holds the images.
        format: The labels' format, as named or recognised.
        images: The images' sorted names, such as "./train/a.jpg".
        paths: Each image's whole path.
        class_names: The classes, in the order of their numbers.
        class_of_image: Each image's class; -1 if it has none, or several.
        counts: A sparse matrix of labels per image and class.
        splits: The dataset's own split: the rows of each part.
        metadata: For each column, a value per image, or "".
        problems: The files and labels that could not be used, and why.
        row_of_entry: The image of each row of a DataFrame or a list of paths; -1 if it cannot be read.
    """

    root: Path  # a folder, or the one file that holds the images
    format: str
    images: tuple[str, ...]  # sorted, relative to `folder`, with forward slashes, starting "./"
    sizes: NDArray[np.int32]  # upright width and height
    shots: NDArray[np.float64]  # a `Shot` per image
    footprints: NDArray[np.float64]  # a `Footprint` per image
    class_names: tuple[str, ...] = ()
    labels: Labels = field(default_factory=no_boxes)
    masks: Mapping[str, Sequence[Mask]] = field(default_factory=dict)  # by image, whatever the labels are
    class_columns: tuple[str, ...] = ()  # the columns that could be the class; first the one that is, or ""
    splits: Mapping[str, NDArray[np.intp]] = field(default_factory=dict)  # name → rows; a row may be in two
    metadata: Mapping[str, NDArray[np.str_]] = field(default_factory=dict)  # column → value per image, or ""
    id_columns: tuple[str, ...] = ()  # those by which the files themselves name individuals
    problems: tuple[Problem, ...] = ()
    unknown: NDArray[np.intp] = field(default_factory=lambda: np.empty(0, np.intp))  # rows whose labels were unreadable
    unparsed: tuple[str, ...] = ()  # those of them whose label file as a whole was
    unread: tuple[str, ...] = ()  # pictures that are damaged or in another format, and so not among `images`
    undecodable: tuple[Problem, ...] = ()  # known only once pixels are read; they keep their rows
    options: ReadOptions = field(default_factory=ReadOptions)
    native: Mapping[str, Any] = field(default_factory=dict)  # what an export to the same format needs, as JSON
    roots: Mapping[str, Path] = field(default_factory=dict)  # if it joins datasets: by its paths' first folder
    joined_places: tuple[Path, ...] = ()
    first_checksums: Mapping[str, int] = field(default_factory=dict)  # where version 1 splits hold other ones
    listed: PathList | None = None
    vectors: Vectors | None = None
    stamp: str = ""  # changes whenever a file in the folder does

    def __repr__(self) -> str:
        counts = f"{len(self):,} images, {len(self.class_names):,} classes, {len(self.problems):,} problems"
        return f"<Dataset {self.root.name[:60]!r}, {self.format}: {counts}>"

    def __len__(self) -> int:
        return len(self.images)

    def path(self, row: int) -> Path:
        """It may lead into a container, which `files.members` opens."""
        return Path(self.paths[row]) if self.roots else self.folder / self.images[row]

    @cached_property
    def folder(self) -> Path:
        return self.listed.folder if self.listed else self.root.parent if self.root.is_file() else self.root

    @cached_property
    def places(self) -> tuple[Path, ...]:
        """Where no result may lie. A list's images may be anywhere, and leave room between their folders."""
        if self.joined_places or not self.listed:
            return self.joined_places or (self.root,)
        folders = {self.folder / name for name in {holder_of(file)[0].rpartition("/")[0] for file in self.listed.files}}
        return self.root, *sorted(folder for folder in folders if folders.isdisjoint(folder.parents))

    @cached_property
    def row_of_entry(self) -> NDArray[np.intp]:
        """For each row of the list, its image or its first frame; -1 if that cannot be read. Else each image's own."""
        if not self.listed:
            return np.arange(len(self))
        entries, rows = self.entries_and_rows
        first = np.full(len(self.listed.files), -1, np.intp)
        entries, starts = np.unique(entries, return_index=True)
        first[entries] = rows[starts]
        return first

    @cached_property
    def entries_and_rows(self) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """Each entry beside each of its images. Without a list, the entries are the images."""
        if not self.listed:
            return self.row_of_entry, self.row_of_entry
        entries, rows = np.array(self.listed.matches(self.images), np.intp).reshape(-1, 2).T
        return entries, rows

    def as_frame(self, columns: Mapping[str, tuple[NDArray[Any], object]]) -> "pd.DataFrame":
        """Values per image, each with what stands for an unreadable one, on the list's own rows and index."""
        import pandas as pd

        listed, rows = self.listed, self.row_of_entry
        images = [cells[listed.image_column] for cells in listed.cells] if listed else list(self.images)
        values = {name: np.append(own, np.array(absent))[rows] for name, (own, absent) in columns.items()}
        return pd.DataFrame({"image": images, **values}, index=listed.index if listed else None)

    @cached_property
    def unpacked(self) -> tuple[str, ...]:
        """The names with a folder in place of each archive. Names are evidence in this form."""
        return tuple(map(as_unpacked, self.images))

    @cached_property
    def paths(self) -> list[str]:
        """As text, which takes a fraction of the time."""
        if not self.roots:
            return paths_below(self.folder, self.images)
        parts = (image[2:].partition("/") for image in self.images)
        return [f"{str(self.roots[first]).removesuffix('/')}/{rest}" for first, _, rest in parts]

    def names_in(self, subset: Subset) -> list[str]:
        return [self.images[row] for row in np.flatnonzero(subset)]

    def own_name(self, row: int) -> str:
        """The image's path within its own dataset, if this one joins two."""
        return f"./{self.images[row][2:].partition('/')[2]}" if self.roots else self.images[row]

    @property
    def task(self) -> Task:
        return self.labels.task if len(self.labels) else "unlabelled"

    @property
    def boxes(self) -> Boxes:
        """Empty unless the labels are boxes."""
        return self.labels if isinstance(self.labels, Boxes) else no_boxes()

    @cached_property
    def class_of_image(self) -> NDArray[np.int32]:
        """Each image's class; -1 if it has none, or several."""
        starts = self.counts.indptr
        return np.where(np.diff(starts) == 1, np.append(self.counts.indices, -1)[starts[:-1]], -1).astype(np.int32)

    @property
    def has_one_class_each(self) -> bool:
        """Has every image whose labels are known exactly one class?"""
        return self.task in ("classify", "detect") and bool((self.class_of_image[self.usable] >= 0).all())

    @cached_property
    def label_checksums(self) -> NDArray[np.uint32]:
        return self.labels.checksums(len(self), self.class_names)

    @cached_property
    def row_of_image(self) -> dict[str, int]:
        return {image: row for row, image in enumerate(self.images)}

    @cached_property
    def counts(self) -> sparse.csr_array:
        """Labels per image and class."""
        return self.labels.counts(len(self), len(self.class_names))

    @cached_property
    def unlabelled_splits(self) -> tuple[str, ...]:
        """Splits without one label in a dataset that has labels. Their images are unknown, not background."""
        labels = self.counts.sum(axis=1)
        if self.task == "segment":  # a blank mask says that there is nothing to find
            labels = labels + np.array([image in self.masks for image in self.images])
        return tuple(name for name, rows in self.splits.items() if labels.any() and not labels[rows].any())

    @property
    def has_own_split(self) -> bool:
        return len(self.splits) > 1

    @cached_property
    def is_test(self) -> Subset:
        """The dataset's own test images, with or without labels."""
        is_test = np.zeros(len(self), bool)
        is_test[self.splits.get("test", [])] = True
        return is_test

    @cached_property
    def is_decodable(self) -> Subset:
        is_decodable = np.ones(len(self), bool)
        is_decodable[[self.row_of_image[problem.file] for problem in self.undecodable]] = False
        return is_decodable

    def keeping(self, keep: Subset) -> "Dataset":
        """With only these images, in new rows."""
        new_row = np.cumsum(keep) - 1
        return replace(
            self,
            images=tuple(image for image, kept in zip(self.images, keep, strict=True) if kept),
            sizes=self.sizes[keep],
            shots=self.shots[keep],
            footprints=self.footprints[keep],
            labels=self.labels.keeping(keep),
            splits={name: new_row[rows[keep[rows]]] for name, rows in self.splits.items()},
            metadata={name: values[keep] for name, values in self.metadata.items()},
            unknown=new_row[self.unknown[keep[self.unknown]]],
        )

    def with_undecodable(self, failures: tuple[Problem, ...]) -> "Dataset":
        if failures == self.undecodable:
            return self
        earlier = set(self.undecodable)
        others = (problem for problem in self.problems if problem not in earlier)
        return replace(self, problems=(*others, *failures), undecodable=failures)

    @cached_property
    def usable(self) -> Subset:
        """The images that a split may place: all but those whose labels or pixels are unknown."""
        usable = self.is_decodable.copy()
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
            "masks": len(self.masks),
            "splits": {name: len(rows) for name, rows in self.splits.items()},
            "problems": [{"file": problem.file, "reason": problem.worded()} for problem in self.problems],
        }
