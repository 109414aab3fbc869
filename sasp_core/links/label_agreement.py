"""Whether the copies of a picture have the same labels, and which copy is the best."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import binary_dilation
from scipy.optimize import linear_sum_assignment

from sasp_core.codes import Code
from sasp_core.dataset.files.text import number
from sasp_core.dataset.labels import Boxes, Regions, Targets
from sasp_core.dataset.masks.regions import regions_of
from sasp_core.dataset.model import Dataset
from sasp_core.errors import SaspError
from sasp_core.notices import Notice
from sasp_core.rows import Rows, Subset
from sasp_core.search.vectors.neighbours import rows_by_label
from sasp_core.words import few

_PIXELS = 1.5
"""By which rounding may move a box's edge, in the smaller copy."""
_ROUNDED = 0.008
"""And by which fractions with two decimals may."""
_MASK_SIDE = 256


@dataclass(frozen=True, eq=False)
class Agreement:
    votes: NDArray[np.intp]  # for each image, how many in its set have its labels; 0 if those are unknown
    conflicts: list[Rows]  # the sets whose labels disagree

    @classmethod
    def within(cls, dataset: Dataset, set_of_image: NDArray[np.integer], content: NDArray[np.intp]) -> Self:
        """Unknown labels disagree with none."""
        votes, conflicts = dataset.usable.astype(np.intp), []
        for rows in rows_by_label(set_of_image):
            if len(known := rows[dataset.usable[rows]]) < 2:
                continue
            parties: list[list[int]] = []
            for row in known[np.lexsort((dataset.label_checksums[known], content[known]))].tolist():
                if party := next((party for party in parties if labels_agree(dataset, party[0], row)), None):
                    party.append(row)
                else:
                    parties.append([row])
            for party in parties:
                votes[party] = len(party)
            if len(parties) > 1:
                conflicts.append(rows)
        return cls(votes, conflicts)

    @cached_property
    def is_disputed(self) -> Subset:
        is_disputed = np.zeros(len(self.votes), bool)
        for rows in self.conflicts:
            is_disputed[rows] = True
        return is_disputed


def all_but_the_best(
    dataset: Dataset,
    set_of_image: NDArray[np.integer],
    agreement: Agreement,
    content: NDArray[np.intp],
    preferred: Sequence[Subset],
) -> Subset:
    """The best is in the `preferred` subsets; then it has the most votes, any labels at all, and the most pixels."""
    pixels, is_bare = dataset.sizes.prod(axis=1, dtype=np.int64), np.diff(dataset.counts.indptr) == 0
    merits = [*(~subset for subset in preferred), -agreement.votes, is_bare, -pixels, content, dataset.label_checksums]
    order = np.lexsort(merits[::-1])
    is_spare = set_of_image >= 0
    is_spare[order[np.unique(set_of_image[order], return_index=True)[1]]] = False
    return is_spare


def labels_of(dataset: Dataset, row: int) -> str:
    """In a few words."""
    if not dataset.usable[row]:
        return "labels unknown"
    counts = Counter(dataset.labels.of_image(row).texts(dataset.class_names))
    return (
        few((f"{count} × {name}" if dataset.task == "detect" else name for name, count in sorted(counts.items())), 4)
        or "no labels"
    )


def dispute(dataset: Dataset, rows: Iterable[int]) -> str:
    """The first few copies, each with its labels."""
    labels = {dataset.images[row]: labels_of(dataset, row) for row in rows}
    first, *others = (f"{image} ({words})" for image, words in labels.items())
    if not others:
        return first
    return f"{first} against {few(others, 3)}" + ", drawn differently" * (
        len(set(labels.values())) == 1 and dataset.task in ("detect", "segment")
    )


def choices_made(dataset: Dataset, conflicts: Iterable[Rows], is_spare: Subset) -> list[Notice]:
    """To be said wherever spare copies are left out."""
    sets = [dispute(dataset, rows[np.argsort(is_spare[rows], kind="stable")]) for rows in conflicts]
    return [Notice(Code.COPIES_DISAGREE, {"count": len(sets), "sets": sets})] if sets else []


def labels_agree(dataset: Dataset, a: int, b: int) -> bool:
    """But for their order, and for what rescaling and rounding do to boxes and masks."""
    one, other = dataset.labels.of_image(a), dataset.labels.of_image(b)
    if isinstance(one, Targets) and isinstance(other, Targets):
        return list(map(number, one.text)) == list(map(number, other.text))
    if sorted(one.class_id) != sorted(other.class_id):
        return False
    if isinstance(one, Regions):
        return _masks_agree(dataset, a, b, *np.minimum(_smaller_size(dataset, a, b), _MASK_SIDE).tolist())
    return not len(unmatched_boxes(dataset, a, b))


def unmatched_boxes(dataset: Dataset, row: int, copy: int) -> Boxes:
    """Those of the image that its copy lacks."""
    one, other = dataset.boxes.of_image(row), dataset.boxes.of_image(copy)
    if not len(one) or not len(other):
        return one
    slack = np.tile(np.maximum(_PIXELS / _smaller_size(dataset, row, copy), _ROUNDED), 2)
    differs = (np.abs(one.xyxy[:, None] - other.xyxy) > slack).any(axis=2) | (one.class_id[:, None] != other.class_id)
    own, theirs = linear_sum_assignment(differs)
    return one.take(~np.isin(np.arange(len(one)), own[~differs[own, theirs]]))


def _smaller_size(dataset: Dataset, a: int, b: int) -> NDArray[np.int32]:
    return dataset.sizes[[a, b]].min(axis=0).clip(1)


def _masks_agree(dataset: Dataset, a: int, b: int, width: int, height: int) -> bool:
    """Each region must lie within a pixel of the other's."""
    try:
        one, other = (regions_of(dataset, row, (width, height)) for row in (a, b))
    except (OSError, SaspError):  # it changed since it was read
        return bool(dataset.label_checksums[a] == dataset.label_checksums[b])
    return all(
        not (inner[key] & ~binary_dilation(outer[key], np.ones((3, 3), bool))).any()
        for inner, outer in ((one, other), (other, one))
        for key in one.keys() & other.keys()
    )
