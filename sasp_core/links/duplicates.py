"""Sets of exact and near-exact copies: which images they hold, which one stays, and whether their labels agree."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from sasp_core.dataset.model import Dataset
from sasp_core.features.hashing import hash_files
from sasp_core.features.miniatures import miniatures
from sasp_core.links.label_agreement import Agreement, all_but_the_best
from sasp_core.progress import Progress, silent
from sasp_core.rows import Rows, Subset
from sasp_core.search.components import in_order
from sasp_core.search.pixels import copies
from sasp_core.search.vectors.neighbours import rows_by_label
from sasp_core.storage import cache
from sasp_core.words import counted, few

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class Duplicates:
    """The copies that `duplicates` found.

    Attributes:
        headline: The finding, in a sentence.
        details: More sentences about it.
        sets: For each set of copies, its rows in `dataset.images`.
        conflicts: The sets whose labels disagree.
        dataset: What was read.
    """

    dataset: Dataset
    set_of_image: NDArray[np.int32]  # -1 if the image has no copy
    content: NDArray[np.intp]  # one number for equal bytes; lowest for the least compressed, then by digest
    is_decoded: Subset  # the others were compared only by their bytes

    def __repr__(self) -> str:
        spare, conflicts = f"{self.is_spare.sum():,} spare", f"{len(self.conflicts):,} with labels that disagree"
        return (
            f"<Duplicates in {self.dataset.root.name[:60]!r}: {counted(len(self.sets), 'set')}, {conflicts}; {spare}>"
        )

    @cached_property
    def sets(self) -> list[Rows]:
        return rows_by_label(self.set_of_image)

    @cached_property
    def agreement(self) -> Agreement:
        return Agreement.within(self.dataset, self.set_of_image, self.content)

    @property
    def conflicts(self) -> list[Rows]:
        """The sets whose labels disagree."""
        return self.agreement.conflicts

    def spare(self, *preferred: Subset) -> Subset:
        """All but one of each set: one in the `preferred` subsets, the first counting most, and else the best."""
        return all_but_the_best(self.dataset, self.set_of_image, self.agreement, self.content, preferred)

    @cached_property
    def is_spare(self) -> Subset:
        """With the test set's copy as the one that stays."""
        return self.spare(self.dataset.is_test)

    @cached_property
    def across_splits(self) -> int:
        """How many sets lie in more than one of the dataset's own splits."""
        present = [np.unique(self.set_of_image[rows]) for rows in self.dataset.splits.values()]
        return int((np.bincount(np.concatenate([[-1], *present]) + 1)[1:] > 1).sum())

    def to_frame(self) -> "pd.DataFrame":
        """A row for every image, or for every row of a list. `set` is -1 for an image without a copy."""
        return self.dataset.as_frame(
            {
                "set": (self.set_of_image, -1),
                "keep": (~self.is_spare, True),
                "labels_agree": (~self.agreement.is_disputed, True),
            }
        )

    def summary(self) -> dict[str, Any]:
        """The content of duplicates.json."""
        return {
            "format_version": 1,
            "images": len(self.dataset),
            "sets": len(self.sets),
            "spare_copies": int(self.is_spare.sum()),
            "sets_across_splits": self.across_splits,
            "conflicts": [[self.dataset.images[row] for row in rows] for rows in self.conflicts],
            "not_compared": [*self.dataset.unread, *self.dataset.names_in(~self.is_decoded)],
        }

    @property
    def headline(self) -> str:
        images, spare = counted(len(self.dataset), "image"), int(self.is_spare.sum())
        if not spare:
            return f"No copies were found among {images}."
        return f"{spare:,} of {images} {'is a spare copy' if spare == 1 else 'are spare copies'}."

    @property
    def details(self) -> list[str]:
        """In plain words, after the headline."""
        lines = []
        if self.sets:
            lines.append(f"There {'is 1 set' if len(self.sets) == 1 else f'are {len(self.sets):,} sets'} of copies.")
        if self.conflicts:
            lines.append(f"The labels disagree in {counted(len(self.conflicts), 'set')}: check which are right.")
        if self.across_splits:
            lines.append(f"The dataset's own split divides {counted(self.across_splits, 'set')}, and so it leaks.")
        if unread := self.summary()["not_compared"]:
            lines.append(f"{counted(len(unread), 'file')} could not be decoded and compared: {few(unread, 3)}.")
        return lines


def find_duplicates(dataset: Dataset, progress: Progress = silent) -> Duplicates:
    """By the pixels alone, with no model. Sets are numbered by their contents, so that renaming changes nothing."""
    digests, firsts, content = np.unique(
        np.array(hash_files(dataset.paths, progress), "S64"), return_index=True, return_inverse=True
    )

    def find() -> cache.Arrays:
        paths = [dataset.paths[row] for row in firsts]
        small = miniatures(paths, digests.astype(str).tolist(), progress)
        return {
            "centre": copies.sets_of_copies(paths, small, progress),
            "rank": np.argsort(np.argsort(small["step"], kind="stable")),
            "is_decoded": small["size"][:, 0] > 0,
        }

    found = cache.remembered("duplicates", cache.digest(copies.VERSION, digests), find)
    centre, rank, is_decoded = (found[name][content] for name in ("centre", "rank", "is_decoded"))
    has_copy = (np.bincount(centre)[centre] > 1) & (digests[content] != b"")
    return Duplicates(dataset, in_order(np.where(has_copy, centre, -1), rank), rank, is_decoded)
