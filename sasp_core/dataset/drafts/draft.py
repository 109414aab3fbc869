"""What a reader has gathered so far. Readers note what their files say; `finishing` judges it."""

import csv
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from sasp_core.dataset.drafts.classes import ClassList
from sasp_core.dataset.geometry import Corners, Frame, Shape
from sasp_core.dataset.labels import Labels
from sasp_core.dataset.masks.pictures import Pictures
from sasp_core.dataset.model import Problem
from sasp_core.dataset.tables.table import SideTable
from sasp_core.errors import DatasetError
from sasp_core.fixes import Fix

RowsOfSplit = dict[str, set[int]]


class Draft:
    """Rows are those of `listing.images`, unreadable images included."""

    def __init__(self, pictures: Pictures, *, ignores_exif: bool = False) -> None:
        self.pictures, self.ignores_exif = pictures, ignores_exif
        self.listing, self.index, self.options = pictures.listing, pictures.index, pictures.options
        self.classes = ClassList()
        self.shapes: list[tuple[int, int | str, Shape, str, str]] = []  # row, class id or name, shape, file, place
        self.tags: dict[int, list[str]] = {}  # classes of whole images
        self.tag_source = ""  # a file that gave some
        self.is_sure_of_tags = False  # their column was asked for, or has one of the usual names
        self.class_columns: list[str] = []
        self.side_tables: list[SideTable] = []
        self.labels: Labels | None = None  # in place of both
        self.described: set[int] = set()  # images that a label file speaks of, if only to say "no objects"
        self.rejected: set[int] = set()  # images with a label that could not be used
        self.unknown: set[int] = set()  # images that stay in the dataset, but whose labels nobody knows
        self.unparsed: set[int] = set()  # likewise, since their label file cannot be read
        self.left_out: dict[int, str] = {}
        self.repeats: list[tuple[int, str]] = []  # images whose labels a file gives once more
        self.unmatched: list[tuple[str, str]] = []  # a name that means no one image, and the file that gives it
        self.used: set[str] = set()  # files that were read, besides those that the reader found
        self.splits: RowsOfSplit = defaultdict(set)
        self.splits_of_file: dict[str, RowsOfSplit] = defaultdict(lambda: defaultdict(set))  # by name or column
        self.other_splits: set[str] = set()  # files of the splits that were not chosen
        self.metadata: dict[str, dict[int, str]] = defaultdict(dict)
        self.native: dict[str, Any] = {}
        self.first_names: dict[int, str] = {}  # by a label's place, where version 1 read another class,
        self.first_boxes: dict[int, Corners] = {}  # or another box
        self.problems: list[Problem] = []
        self.grids: dict[str, set[int]] = defaultdict(set)  # turned images that are labelled "stored", "upright", "?"

    def report(self, file: str, reason: object, *fixes: Fix) -> None:
        self.problems.append(Problem(f"./{file}", str(reason), fixes))

    def reject(self, row: int, file: str, reason: object) -> None:
        """If none of its labels is left, the image will not pass for background."""
        self.report(file, reason)
        self.rejected.add(row)

    @contextmanager
    def rejecting(self, row: int | None, file: str, what: str) -> Iterator[None]:
        """Around the reading of one label, or one file of them, whose structure may be anything."""
        try:
            yield
        except DatasetError as error:
            reason = str(error)
        except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError, csv.Error):
            reason = what
        else:
            return
        self.report(file, reason)
        self.rejected.update([] if row is None else [row])

    def image_for(self, name: str, file: str, where: str, *others: str) -> int | None:
        """The image that a label names, or else one of the `others` does. If there is none, that is reported."""
        for one in filter(None, (name, *others)):
            if (row := self.index.find(one, file)) is not None:
                return row
        self.report(file, f"{where}: {self.index.why_not(name, file)}")
        self.unmatched.append((name, file))
        return None

    def describe(self, row: int, file: str) -> bool:
        """Note that the file labels this image. False if another did so first, or this one earlier."""
        if row in self.described:
            self.repeats.append((row, file))
            return False
        self.described.add(row)
        return True

    def keep_source(self, row: int, file: str) -> None:
        """For an export to the same format, which copies the image's labels from this file."""
        self.native.setdefault("label_files", {})[f"./{self.listing.images[row]}"] = file

    def add(self, row: int, label: int | str, shape: Shape, file: str, where: str) -> None:
        """`label` is an id in `classes`, or a typed name."""
        if label == "":
            self.reject(row, file, f"{where}: the box has no class, and is left out")
        else:
            self.shapes.append((row, label, shape, file, where))

    def tag(self, row: int, names: Iterable[str], file: str) -> None:
        self.tag_source = file
        self.tags.setdefault(row, []).extend(filter(None, names))

    def frame(self, row: int, file: str, declared: Sequence[float] = (math.nan, math.nan)) -> Frame:
        """The grid that a label file's coordinates refer to, given the width and height that it declares."""
        header = self.pictures.headers[row]
        if isinstance(header, str):
            return Frame(1, 1)
        (width, height), upright = declared, (header.width, header.height)
        stored = upright[::-1] if header.orientation >= 5 else upright
        is_declared = 0 < width < math.inf and 0 < height < math.inf
        if is_declared and (width, height) not in (upright, stored):
            self.report(
                file,
                f"{self.listing.images[row]} is {header.width}×{header.height}, not {width:g}×{height:g} as declared; "
                "its boxes are scaled to fit",
            )
            return Frame(width, height)
        if header.orientation == 1:
            return Frame(*upright)
        size_tells = is_declared and stored != upright
        is_stored = (width, height) == stored if size_tells else self.ignores_exif
        self.grids["?" if not size_tells else "stored" if is_stored else "upright"].add(row)
        return Frame(*stored, header.orientation) if is_stored else Frame(*upright)
