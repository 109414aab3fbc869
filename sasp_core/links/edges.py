"""The forms that links take: as a source gives them, and as the graph answers."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sasp_core.progress import Progress
from sasp_core.rows import Rows
from sasp_core.search.columns import Columns


class Strength(Enum):
    PROOF = auto()  # a leak in an audit, and never broken in a split
    HINT = auto()  # listed apart in an audit, and kept whole unless the folds cannot be filled
    SOFT = auto()  # listed apart in an audit, and one more neighbour when scenes are found


@dataclass(frozen=True)
class Kind:
    name: str  # in leaks.csv and audit.json
    phrase: str  # completes "What links them: …"
    title: str  # above a pair
    strength: Strength = Strength.PROOF
    is_metadata: bool = False  # it says nothing of pixels, so a cut may break it
    can_be_denied: bool = False  # by a "different" verdict


@dataclass(frozen=True, eq=False)
class Keys:
    """Links between all images that have one key. A negative key links nothing."""

    kind: Kind
    key_of_image: NDArray[np.integer]
    are_copies: bool = False
    names: tuple[str, ...] = ()  # of the keys, if they have any


@dataclass(frozen=True, eq=False)
class Pairs:
    """Links between contents. A content goes by the first row that has it, and stands for all its copies."""

    kind: Kind
    a: Rows
    b: Rows
    is_same_view: NDArray[np.bool_] | None = None
    search: Callable[[Rows, Rows, Progress], tuple[Rows, Rows]] | None = None
    """If the pairs hold a crowded cluster together without listing all of it: finds a target for each query."""
    first_of_image: Rows | None = None
    """The row that stands for each image, if that is not the first with its content."""
    sureness: NDArray[np.float32] | None = None
    """If something else than their cosine says which pairs are the surest."""


class Sides(NamedTuple):
    """Which images lie on which side, sorted by row. An image may lie on two."""

    row: Rows
    side: NDArray[np.integer]


def sides_of(side_of_image: NDArray[np.integer]) -> Sides:
    """A negative side takes no part."""
    rows = np.flatnonzero(side_of_image >= 0)
    return Sides(rows, side_of_image[rows])


@dataclass(frozen=True, eq=False)
class Edges(Columns):
    a: Rows
    b: Rows
    kind: NDArray[np.int8]  # a place in the graph's `kinds`: the lower, the stronger

    def __len__(self) -> int:
        return len(self.a)


@dataclass(frozen=True, eq=False)
class Crossings(Edges):
    """Direct links from `a` to an image on another side."""

    side_a: NDArray[np.integer]
    side_b: NDArray[np.integer]


def edges_of(a: NDArray[np.integer], b: NDArray[np.integer], kind: int) -> Edges:
    return Edges(a.astype(np.intp), b.astype(np.intp), np.full(len(a), kind, np.int8))


@dataclass(frozen=True)
class Link:
    """One link, to be shown."""

    a: int
    b: int
    kind: Kind
    cosine: float
    folds: tuple[str, str] = ("", "")
