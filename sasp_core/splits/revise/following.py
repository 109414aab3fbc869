"""The rules of a cut, of relatives, of scenes and of whole domains, applied to images that came after them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from sasp_core.links.analysis import Analysis
from sasp_core.links.edges import Edges, sides_of
from sasp_core.links.scenes import Scenes, affinities, kinship
from sasp_core.progress import Progress
from sasp_core.rows import Rows, Subset
from sasp_core.search.components import first_with_key, in_order, joined, merged
from sasp_core.search.vectors.neighbours import nearest, rows_by_label
from sasp_core.splits.balance import totals_by
from sasp_core.splits.store.manifest import Split

Folds = NDArray[np.int32]


@dataclass(frozen=True, eq=False)
class Blocks:
    """The images, old and new, of the clusters that a split cut. Between them, neither groups nor τ apply."""

    analysis: Analysis
    is_inside: Subset
    is_by_frames: bool = False
    is_separated: bool = True  # false under a fixed camera, where every block shares pixels with the others
    divides_groups: bool = False

    def binding(self, edges: Edges) -> NDArray[np.bool_]:
        """Which of these proven links hold."""
        kinds = self.analysis.graph.kinds
        gives_way = np.array(
            [
                (kind.is_metadata and self.divides_groups) or (kind.can_be_denied and not self.is_separated)
                for kind in kinds
            ]
        )
        return ~(self.is_inside[edges.a] & self.is_inside[edges.b] & gives_way[edges.kind])

    def beside(self, folds: Folds, count: int) -> NDArray[np.bool_]:
        """Per image and fold: is a neighbouring frame there?"""
        if not self.is_by_frames:
            return np.zeros((len(folds), count), bool)
        return self.analysis.numbered.sides_linked(np.where(self.is_inside, folds, -1), count) & self.is_inside[:, None]

    @cached_property
    def _adjacency(self) -> sparse.csr_array:
        gaps = self.analysis.numbered.found if self.is_by_frames else ()
        edges = self.analysis.graph.of_content.adding(gaps).edges(self.is_inside)
        edges = edges.take(self.binding(edges))
        matrix = sparse.csr_array((np.ones(len(edges)), (edges.a, edges.b)), shape=(len(self.is_inside),) * 2)
        return (matrix + matrix.T).tocsr()

    def neighbours(self, row: int) -> Rows:
        """The images inside that must not lie in another block than this one."""
        starts = self._adjacency.indptr
        return self._adjacency.indices[starts[row] : starts[row + 1]].astype(np.intp)

    def guide(self, folds: Folds, is_new: Subset) -> Folds:
        """For new images inside: the fold of the closest frame, or else of the most similar image. Otherwise -1."""
        is_placed, is_asking = self.is_inside & (folds >= 0), self.is_inside & is_new
        guide = _fold_of_closest(self.analysis, folds, np.flatnonzero(is_placed), np.flatnonzero(is_asking))
        if not self.is_by_frames:
            return guide
        for rows in rows_by_label(self.analysis.frames.sequence):
            placed, asking, number = rows[is_placed[rows]], rows[is_asking[rows]], self.analysis.frames.number
            if len(placed) and len(asking):
                placed = placed[np.argsort(number[placed], kind="stable")]
                midpoints = (number[placed][:-1] + number[placed][1:]) / 2
                guide[asking] = folds[placed[np.searchsorted(midpoints, number[asking])]]
        return guide


def blocks_of(analysis: Analysis, old: Split, open_folds: Folds, is_new: Subset, progress: Progress) -> Blocks:
    """A cluster was cut if its links cross folds. `open_folds` leaves out a kept test set."""
    if (cut := old.record.cut) is None:
        return Blocks(analysis, np.zeros_like(is_new))
    graph, is_old = analysis.graph, open_folds >= 0
    cluster = graph.cluster_of_image
    if cut.kind == "frames":  # a fixed camera's frames were cut although no link joins them
        cluster = joined(cluster, analysis.camera_of_image)
    cluster_and_fold = np.unique(np.column_stack([cluster, open_folds])[is_old], axis=0)
    was_cut = np.bincount(cluster_and_fold[:, 0], minlength=cluster.max() + 1) > 1
    a, b = graph.similar.listed(old.tau, is_old)
    was_cut[cluster[a[is_old[b] & (open_folds[a] != open_folds[b])]]] = True
    # A new image that is like two blocks belongs with them, although nothing proves it.
    similar, _ = graph.similar.to_other_sides(old.tau, open_folds, is_old & was_cut[cluster], is_new, progress)
    is_like_two = np.bincount(similar, minlength=len(cluster)) > 1
    is_inside = (was_cut[cluster] & (is_old | is_new)) | is_like_two
    still_linked = graph.of_content.across(sides_of(np.where(is_inside, open_folds, -1)), progress)
    return Blocks(
        analysis, is_inside, cut.kind == "frames", is_separated=not len(still_linked), divides_groups=cut.divides_groups
    )


def domain_guide(analysis: Analysis, open_folds: Folds, is_free: Subset) -> tuple[Folds, Subset]:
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


def scene_guide(
    analysis: Analysis, open_folds: Folds, is_free: Subset, family: Rows, most: float, *, of_relatives: bool = False
) -> tuple[Folds, Rows]:
    """For each free image, the fold that attracts it most, or -1; and the families, in scenes of up to `most`.

    Chains of relatives take the place of scenes if asked.
    """
    graph, rank, takes_part = analysis.graph, analysis.features.rank_of_image, is_free | (open_folds >= 0)
    affinity = kinship(graph, takes_part) if of_relatives else affinities(graph, takes_part, rank)
    pull = totals_by(open_folds, affinity, open_folds.max() + 1).T.toarray()
    guide = np.where(is_free & pull.any(axis=1), pull.argmax(axis=1), -1).astype(np.int32)
    if guide[is_free].min(initial=0) >= 0:
        return guide, family
    scenes = Scenes(affinity, in_order(np.where(is_free, family, -1), rank), whole=of_relatives)
    scenes.divide_down_to(most)
    is_unguided = is_free & (np.bincount(family, guide >= 0, len(family))[family] == 0)
    scene = np.where(is_free if of_relatives else is_unguided, scenes.scene_of_image, -1)
    return guide, first_with_key(joined(in_order(family), scene))


def hint_guide(analysis: Analysis, open_folds: Folds, is_free: Subset, family: Rows) -> tuple[Folds, Rows]:
    """For each free image, the fold of the old images with its hint, or -1; and the families, joined by hints."""
    hints = analysis.graph.hinted.keyed.undivided_by(open_folds)
    free = int(open_folds.max()) + 1
    found = hints.across(sides_of(np.where(is_free, free, open_folds)))
    found = found.take(is_free[found.a])
    guide = np.full(len(is_free), -1, np.int32)
    guide[found.a] = found.side_b
    edges = hints.edges(is_free)
    return guide, first_with_key(merged(in_order(family), edges.a, edges.b))


def _fold_of_closest(analysis: Analysis, folds: Folds, targets: Rows, queries: Rows) -> Folds:
    closest = nearest(analysis.features.embeddings, 1, blocks=[targets], queries=queries).index[:, 0]
    return np.where(closest >= 0, folds[closest], -1)
