"""A split made by changing an earlier one, with what that cost."""

from collections import Counter
from dataclasses import dataclass
from importlib import import_module

from sasp_core.splits.store.manifest import Split


@dataclass(frozen=True, eq=False, repr=False)
class Revision:
    """A split after `repair` or `extend`, and what changed.

    Attributes:
        split: The new split.
        changes: For each image that was moved or added: its name, where it was, and its new fold.
        cost: The same in sum: from, to, and how many images.
    """

    split: Split
    changes: list[tuple[str, str, str]]  # image, from, to

    def __repr__(self) -> str:
        return f"<Revision of {len(self.changes):,} images, giving {self.split!r}>"

    def _repr_html_(self) -> str:
        return import_module("sasp_core.reports.notebook").split_html(self.split, self)

    @property
    def cost(self) -> list[tuple[str, str, int]]:
        """From, to, and how many images."""
        moves = Counter((old, new) for _, old, new in self.changes)
        return sorted((old, new, count) for (old, new), count in moves.items())
