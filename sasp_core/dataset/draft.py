"""What a reader has gathered so far, and the checks that every format shares."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from sasp_core.dataset.labels import Boxes, Classes
from sasp_core.dataset.listing import Listing
from sasp_core.dataset.model import Problem
from sasp_core.dataset.names import ImageIndex
from sasp_core.dataset.probe import Header
from sasp_core.dataset.text import folded
from sasp_core.errors import DatasetError

MAX_CLASSES = 50_000
_SLACK = 0.005  # rounding, and tools that count pixels from 1, put a box this far out without being wrong

# EXIF orientation → whether x and y flip once the axes are swapped, from stored coordinates to upright ones.
_TURNS = {5: (False, False), 6: (True, False), 7: (True, True), 8: (False, True)}


class Draft:
    """Rows are those of `listing.images`, unreadable images included."""

    def __init__(self, listing: Listing, index: ImageIndex, headers: Sequence[Header | str]) -> None:
        self.listing, self.index, self.headers = listing, index, headers
        self.class_names: list[str] = []
        self.classes: Classes | None = None  # of whole images, in place of boxes
        self.described: set[int] = set()  # images that a label file speaks of, if only to say "no objects"
        self.lists: set[str] = set()  # text files that turned out to list images
        self.left_out: dict[int, str] = {}
        self.unknown: set[int] = set()  # images that stay in the dataset, but whose labels nobody knows
        self.label_column: str | None = None  # the only column of a table that is named like labels
        self.table_splits: dict[str, set[int]] = defaultdict(set)  # by the names of tables such as test.csv
        self.splits: dict[str, set[int]] = defaultdict(set)
        self.metadata: dict[str, dict[int, str]] = defaultdict(dict)
        self.native: dict[str, Any] = {}
        self.problems: list[Problem] = []
        self._id_of_class: dict[str, int] = {}
        self._numbers: list[float] = []
        self._sources: list[tuple[str, str, str]] = []

    def report(self, file: str, reason: object) -> None:
        self.problems.append(Problem(f"./{file}", str(reason)))

    def class_id(self, name: str) -> int:
        """The id of the class with this name, which is added if it is new."""
        if name not in self._id_of_class:
            self.add_classes([name])
        return self._id_of_class[name]

    def add_classes(self, names: Iterable[str]) -> None:
        """Append classes. A name that is taken gets its id added, so that no two classes share one."""
        for name in names:
            if len(self.class_names) == MAX_CLASSES:
                raise DatasetError(f"The labels name more than {MAX_CLASSES:,} classes, the limit.")
            unique = f"{name} ({len(self.class_names)})" if name in self._id_of_class else name
            self._id_of_class[unique] = len(self.class_names)
            self.class_names.append(unique)

    def add_named_boxes(self, boxes: Sequence[tuple[int, str, Sequence[float], str, str]]) -> None:
        """Row, class name, xyxy, file and place. Typed names that differ only in letter case are one class."""
        usual: dict[str, str] = {}
        for name, _ in Counter(box[1] for box in boxes).most_common():
            if usual.setdefault(folded(name), name) != name:
                file = next(box[3] for box in boxes if box[1] == name)
                self.report(file, f"the class {name!r} is read as {usual[folded(name)]!r}, its usual spelling")
        self.add_classes(sorted(usual.values()))
        class_of = {name: self.class_id(usual[folded(name)]) for name in {box[1] for box in boxes}}
        for row, name, xyxy, file, where in boxes:
            self.add_box(row, class_of[name], xyxy, file, where)

    def add_box(self, row: int, class_id: int, xyxy: Sequence[float], file: str, where: str, native: str = "") -> None:
        """A box in fractions of the upright image. It is checked by `boxes`."""
        self._numbers += (row, class_id, *xyxy)
        self._sources.append((file, where, native))

    def frame(self, row: int, width: float, height: float, file: str) -> "Frame":
        """The pixel grid that a label file's coordinates refer to, given the size that it declares, or NaN."""
        header = self.headers[row]
        if isinstance(header, str):
            return Frame(1, 1, None)
        actual = (header.width, header.height)
        if not (width > 0 and height > 0) or (width, height) == actual:
            return Frame(*actual, None)
        if (height, width) == actual and header.orientation in _TURNS:
            return Frame(width, height, _TURNS[header.orientation])
        self.report(
            file,
            f"{self.listing.images[row]} is {header.width}×{header.height}, not {width:g}×{height:g} as declared; "
            "its boxes are scaled to fit",
        )
        return Frame(width, height, None, rescaled=True)

    def boxes(self) -> Boxes:
        """The boxes that hold up, clipped to their images. The others become problems. Call it once."""
        numbers = np.array(self._numbers, np.float64).reshape(-1, 6)
        rows, raw = numbers[:, 0].astype(np.int32), numbers[:, 2:]
        xyxy = np.clip(np.nan_to_num(raw), 0, 1)
        readable = np.array([not isinstance(header, str) for header in self.headers])[rows]
        faults = [
            (~np.isfinite(raw).all(axis=1), "has a value that is not a number, and is left out"),
            ((raw[:, 2:] <= raw[:, :2]).any(axis=1), "has no area, and is left out"),
            ((xyxy[:, 2:] <= xyxy[:, :2]).any(axis=1), "lies outside the image, and is left out"),
            ((np.abs(raw - xyxy) > _SLACK).any(axis=1), "reaches past the edge of the image, and is clipped"),
        ]
        fault = np.select([mask for mask, _ in faults], list(range(len(faults))), len(faults))
        for at in np.flatnonzero(readable & (fault < len(faults))):
            file, where, _ = self._sources[at]
            self.report(file, f"{where}: the box {faults[fault[at]][1]}")
        kept = np.flatnonzero(readable & (fault >= len(faults) - 1))
        native = np.array([source[2] for source in self._sources], object)
        boxes = Boxes(rows, numbers[:, 1].astype(np.int32), xyxy.astype(np.float32), native)
        return boxes.take(kept[np.argsort(rows[kept], kind="stable")])


class Frame:
    """Turns a label file's pixels into fractions of the upright image."""

    def __init__(self, width: float, height: float, flips: tuple[bool, bool] | None, rescaled: bool = False) -> None:
        self.width, self.height, self.flips = width, height, flips
        self.is_upright_size = flips is None and not rescaled

    def point(self, x: float, y: float) -> tuple[float, float]:
        x, y = x / self.width, y / self.height
        if self.flips is None:
            return x, y
        return 1 - y if self.flips[0] else y, 1 - x if self.flips[1] else x

    def box(self, x1: float, y1: float, x2: float, y2: float) -> tuple[float, float, float, float]:
        """Either pair of opposite corners will do."""
        (x1, y1), (x2, y2) = self.point(x1, y1), self.point(x2, y2)
        x1, x2 = (x2, x1) if x2 < x1 else (x1, x2)
        y1, y2 = (y2, y1) if y2 < y1 else (y1, y2)
        return x1, y1, x2, y2
