"""The rules of a cut and of whole domains, applied to images that came after them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from sasp_core.dataset.frames import Frames
from sasp_core.links.analysis import Analysis
from sasp_core.links.edges import Edges, sides_of
from sasp_core.progress import Progress
from sasp_core.search.neighbours import Mask, Rows, nearest, rows_by_label
from sasp_core.splits.manifest import Split
from sasp_core.splits.record import Caveat

Folds = NDArray[np.int32]


@dataclass(frozen=True, eq=False)
class Blocks:
    """The images, old and new, of the clusters that a split cut. Between them, neither groups nor τ apply."""

    analysis: Analysis
    is_inside: Mask
    frames: Frames | None = None  # if the cut was by frame number
    is_separated: bool = True  # false under a fixed camera, where every block shares pixels with the others

    def binding(self, edges: Edges) -> Mask:
        """Which of these proven links hold."""
        kinds = self.analysis.graph.kinds
        gives_way = np.array([kind.is_metadata or (kind.can_be_denied and not self.is_separated) for kind in kinds])
        return ~(self.is_inside[edges.a] & self.is_inside[edges.b] & gives_way[edges.kind])

    def beside(self, folds: Folds, count: int) -> Mask:
        """Per image and fold: is a neighbouring frame there?"""
        if self.frames is None:
            return np.zeros((len(folds), count), bool)
        return self.frames.folds_near(np.where(self.is_inside, folds, -1), count) & self.is_inside[:, None]

    @cached_property
    def _adjacency(self) -> sparse.csr_array:
        edges = self.analysis.graph.of_content.edges(self.is_inside)
        edges = edges.take(self.binding(edges))
        matrix = sparse.csr_array((np.ones(len(edges)), (edges.a, edges.b)), shape=(len(self.is_inside),) * 2)
        return (matrix + matrix.T).tocsr()

    def neighbours(self, row: int) -> Rows:
        """The images inside that must not lie in another block than this one."""
        starts = self._adjacency.indptr
        rows = self._adjacency.indices[starts[row] : starts[row + 1]].astype(np.intp)
        if self.frames is not None:
            rows = np.union1d(rows, self.frames.rows_near(row))
        return rows[self.is_inside[rows]]

    def guide(self, folds: Folds, is_new: Mask) -> Folds:
        """For new images inside: the fold of the closest frame, or else of the most similar image. Otherwise -1."""
        is_placed, is_asking = self.is_inside & (folds >= 0), self.is_inside & is_new
        guide = _fold_of_closest(self.analysis, folds, np.flatnonzero(is_placed), np.flatnonzero(is_asking))
        if self.frames is None:
            return guide
        for rows in rows_by_label(self.frames.sequence):
            placed, asking, number = rows[is_placed[rows]], rows[is_asking[rows]], self.frames.number
            if len(placed) and len(asking):
                placed = placed[np.argsort(number[placed], kind="stable")]
                midpoints = (number[placed][:-1] + number[placed][1:]) / 2
                guide[asking] = folds[placed[np.searchsorted(midpoints, number[asking])]]
        return guide


def blocks_of(analysis: Analysis, old: Split, open_folds: Folds, is_new: Mask, progress: Progress) -> Blocks:
    """A cluster was cut if its links cross folds. `open_folds` leaves out a kept test set."""
    if Caveat.CUT not in old.record.exceptions:
        return Blocks(analysis, np.zeros_like(is_new))
    graph, is_old = analysis.graph, open_folds >= 0
    cluster = graph.cluster_of_image
    cluster_and_fold = np.unique(np.column_stack([cluster, open_folds])[is_old], axis=0)
    was_cut = np.bincount(cluster_and_fold[:, 0], minlength=cluster.max() + 1) > 1
    a, b = graph.similar.listed(old.tau, is_old)
    was_cut[cluster[a[is_old[b] & (open_folds[a] != open_folds[b])]]] = True
    # A new image that is like two blocks belongs with them, although nothing proves it.
    similar, _ = graph.similar.to_other_sides(old.tau, open_folds, is_old & was_cut[cluster], is_new, progress)
    is_like_two = np.bincount(similar, minlength=len(cluster)) > 1
    is_inside = (was_cut[cluster] & (is_old | is_new)) | is_like_two
    still_linked = graph.of_content.across(sides_of(np.where(is_inside, open_folds, -1)), progress)
    frames = analysis.frames if old.settings.cut == "frames" else None
    return Blocks(analysis, is_inside, frames, is_separated=not len(still_linked))


def domain_guide(analysis: Analysis, open_folds: Folds, is_free: Mask) -> tuple[Folds, Mask]:
    """For each free image, the fold of its domain, or -1; and the images of domains that must move as one.

    Domains are found again as the dataset grows, and one may now span old folds. Its new images then follow their
    closest old ones, unless most of the domain is new: that is a new site, and stays whole.
    """
    guide, is_new_site = np.full(len(is_free), -1, np.int32), np.zeros_like(is_free)
    for rows in rows_by_label(analysis.domain_of_image):
        placed, free = rows[open_folds[rows] >= 0], rows[is_free[rows]]
        guide[free] = _fold_of_closest(analysis, open_folds, placed, free)[free]
        is_new_site[free] = len(free) > len(placed)
    return guide, is_new_site


def _fold_of_closest(analysis: Analysis, folds: Folds, targets: Rows, queries: Rows) -> Folds:
    closest = nearest(analysis.features.embeddings, 1, blocks=[targets], queries=queries).index[:, 0]
    return np.where(closest >= 0, folds[closest], -1)
