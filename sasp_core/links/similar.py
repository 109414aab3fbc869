"""Links by similarity: a cosine above τ, between two images or between two groups' means."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from sasp_core.links.edges import Kind
from sasp_core.progress import Progress, silent
from sasp_core.rows import Rows, Subset
from sasp_core.search.vectors.forest import Forest, no_forest, spanning_forest
from sasp_core.search.vectors.neighbours import ABSENT, Exempt, cosines, nearest, pair_codes, pair_rows
from sasp_core.search.vectors.similarity import Similarity
from sasp_core.thresholds import FLOOR, NEAR_COPIES

SIMILAR = Kind("similar", "similarity", "Similar", can_be_denied=True)
SIMILAR_GROUPS = Kind("similar groups", "similar groups", "Their groups are similar", can_be_denied=True)


@dataclass(frozen=True, eq=False)
class Similar:
    """Never links a pair that was judged different.

    `among` masks the images that take part. Two images with one `family` from 0 up are not linked either.
    """

    similarity: Similarity
    denied: NDArray[np.int64]  # sorted `pair_codes`

    @property
    def embeddings(self) -> NDArray[np.float32]:
        return self.similarity.embeddings

    @cached_property
    def _usual(self) -> float:
        """The mean cosine. Where it is high, as among X-rays or raw pixels, two images must be closer to stand out."""
        centre = self.embeddings.sum(axis=0, dtype=float) / max(1, np.count_nonzero(self.embeddings.any(axis=1)))
        return float(centre @ centre)

    @property
    def floor(self) -> float:
        return max(FLOOR, round((1 + self._usual) / 2, 3))

    @property
    def near_copies(self) -> float:
        return round(1 - (1 - NEAR_COPIES) * min(1, 2 * (1 - self._usual)), 3)

    def cosines(self, a: NDArray[np.integer], b: NDArray[np.integer]) -> NDArray[np.float32]:
        return cosines(self.embeddings, a, b)

    def _exempt(self, among: Subset | None = None, family: NDArray[np.int32] | None = None) -> Exempt | None:
        families = np.full(len(self.embeddings), -1, np.int32) if family is None else family.copy()
        if among is not None:
            families[~among] = ABSENT
        return Exempt(families, self.denied) if len(self.denied) or (families != -1).any() else None

    def forest(
        self,
        floor: float,
        among: Subset | None = None,
        family: NDArray[np.int32] | None = None,
        progress: Progress = silent,
    ) -> Forest:
        """The clusters at every τ down to `floor`."""
        return self.similarity.forest(floor, self._exempt(among, family), progress)

    def forest_of_means(
        self, floor: float, group_of_image: NDArray[np.integer], family: NDArray[np.int32] | None = None
    ) -> Forest:
        """The forest of the groups' mean embeddings (the paper's eq. 1). A group goes by its first image."""
        rows = np.flatnonzero(group_of_image >= 0)
        _, first, group = np.unique(group_of_image[rows], return_index=True, return_inverse=True)
        if len(first) < 2:
            return no_forest()
        shape = (len(first), len(self.embeddings))
        means = sparse.csr_array((np.ones(len(rows), np.float32), (group, rows)), shape=shape) @ self.embeddings
        means /= np.maximum(np.linalg.norm(means, axis=1, keepdims=True), 1e-12)
        first_image = rows[first].astype(np.int32)
        if exempt := self._exempt(family=family):  # a verdict on two images also parts the groups that hold them
            number_of_image = np.full(len(self.embeddings), -1)
            number_of_image[rows] = group
            a, b = (number_of_image[ends] for ends in pair_rows(exempt.pairs))
            exempt = Exempt(exempt.family[first_image], np.unique(pair_codes(a, b)[(a >= 0) & (b >= 0)]))
        forest = spanning_forest(means, floor, exempt=exempt)
        return replace(forest, a=first_image[forest.a], b=first_image[forest.b])

    def to_other_sides(
        self,
        tau: float,
        side_of_image: NDArray[np.integer],
        among: Subset,
        queries: Subset,
        progress: Progress = silent,
    ) -> tuple[Rows, Rows]:
        """By exact search, links from each query to its two closest other sides, `among` these images."""
        found = nearest(
            self.embeddings,
            2,
            labels=side_of_image,
            blocks=[np.flatnonzero(among)],
            queries=np.flatnonzero(queries),
            floor=tau,
            exempt=self._exempt(),
            device="cpu",  # a GPU's list may hold one side twice
            progress=progress,
        )
        rows, slots = np.nonzero(found.index >= 0)
        return rows, found.index[rows, slots].astype(np.intp)

    def across(
        self, tau: float, side_of_image: NDArray[np.integer], family: NDArray[np.int32], progress: Progress = silent
    ) -> tuple[Rows, Rows]:
        """Exactly: every image that is linked to another side is at one end of some link, or more."""
        lists, exempt = self.similarity.neighbours, self._exempt(side_of_image >= 0, family)
        applies = (side_of_image >= 0) & (family != ABSENT)
        a, b = self.listed(tau, applies)
        is_apart = applies[b] & (side_of_image[a] != side_of_image[b]) & ((family[a] < 0) | (family[a] != family[b]))
        may_have_more = applies & (lists.cosine[:, -1] > tau)
        found = nearest(
            self.embeddings,
            1,
            labels=side_of_image,
            blocks=[np.flatnonzero(applies)],
            queries=None if self.similarity.cells else np.flatnonzero(may_have_more),
            floor=tau,
            exempt=exempt,
            device=self.similarity.device,
            progress=progress,
        ).index[:, 0]
        return np.append(a[is_apart], np.flatnonzero(found >= 0)), np.append(b[is_apart], found[found >= 0])

    def listed(self, tau: float, of: Subset) -> tuple[Rows, Rows]:
        """The links of these images that the neighbour lists hold: instant, but a burst has more."""
        lists = self.similarity.neighbours
        a, slots = np.nonzero((lists.cosine > tau) & of[:, None])
        b = lists.index[a, slots].astype(np.intp)
        is_upheld = ~np.isin(pair_codes(a, b), self.denied)
        return a[is_upheld], b[is_upheld]

    def linker(self, tau: float, among: Subset) -> Callable[[int], Rows]:
        """A function from a row to all the images of `among` that it is linked to."""
        rows = np.flatnonzero(among)
        embeddings = self.embeddings[rows]

        def linked(row: int) -> Rows:
            others = rows[np.minimum(embeddings @ self.embeddings[row], 1) > tau]
            return others[~np.isin(pair_codes(others, np.array(row)), self.denied)]

        return linked
