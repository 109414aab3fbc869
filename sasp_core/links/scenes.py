"""Scenes: communities of near neighbours, such as the views of one object, place or moment."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from sasp_core.links.graph import LinkGraph
from sasp_core.rows import Rows, Subset
from sasp_core.search.components import components, in_order, sizes_of
from sasp_core.search.graphs import seeded_igraph
from sasp_core.search.vectors.neighbours import pair_codes, rows_by_label
from sasp_core.thresholds import OUTLIER_MARGIN

_NEIGHBOURS = 8
_CORE = 8  # images that links above the floor must join before they take in an outlier
_OUTLIER_NEIGHBOURS = 2
_SOFT_WEIGHT = 0.25
_COARSE = 0.25  # a resolution


def affinities(
    graph: LinkGraph, is_free: Subset, rank: Rows, family: NDArray[np.int32] | None = None
) -> sparse.csr_array:
    """How strongly each pair of images attracts: most for the nearest neighbour. Not within a `family` that was cut.

    An unusual view lies under the floor, yet a model recognises it. So it joins an established scene that it is
    closest to, but cannot start one.
    """
    (index, cosine), count = _nearest(graph, rank), len(is_free)
    a, slot = np.nonzero((cosine > graph.similar.floor - OUTLIER_MARGIN) & is_free[:, None])
    b, is_close = index[a, slot], cosine[a, slot] > graph.similar.floor
    is_allowed = is_free[b] & ~np.isin(pair_codes(a, b), graph.denied)
    component = components(count, a[is_close & is_allowed], b[is_close & is_allowed])
    is_core = np.bincount(component)[component] >= _CORE
    is_edge = is_allowed & (is_close | ((slot < _OUTLIER_NEIGHBOURS) & ~is_core[a] & is_core[b]))
    soft = graph.soft.edges(is_free)
    a, b = np.append(a[is_edge], soft.a), np.append(b[is_edge], soft.b)
    # Whole numbers, so that their sums do not depend on the order of the rows.
    weights = np.round(840 * np.append(1 / (1 + slot[is_edge]), np.full(len(soft), _SOFT_WEIGHT)))
    if family is not None:
        weights[(family[a] >= 0) & (family[a] == family[b])] = 0
    matrix = sparse.csr_array((weights, (a, b)), shape=(count, count))
    return matrix + matrix.T


def _nearest(graph: LinkGraph, rank: Rows) -> tuple[NDArray[np.int32], NDArray[np.float32]]:
    """A search's rounding and ties depend on the order of the rows, so its best are measured and sorted again."""
    lists = graph.similar.similarity.neighbours
    index, cosine = lists.index[:, : 2 * _NEIGHBOURS], lists.cosine[:, : 2 * _NEIGHBOURS].copy()
    a, slot = np.nonzero(cosine > graph.similar.floor - OUTLIER_MARGIN - 1e-3)
    cosine[a, slot] = graph.similar.cosines(a, index[a, slot])
    order = np.lexsort((rank[index], -cosine))[:, :_NEIGHBOURS]
    return np.take_along_axis(index, order, 1), np.take_along_axis(cosine, order, 1)


def kinship(graph: LinkGraph, is_free: Subset, family: NDArray[np.int32] | None = None) -> sparse.csr_array:
    """As `affinities`, between relatives: the surer, the stronger."""
    edges = graph.relatives.edges(is_free)
    if family is not None:
        edges = edges.take((family[edges.a] < 0) | (family[edges.a] != family[edges.b]))
    weights = np.round(100 * graph.relatives.sureness(edges).astype(float) ** 2)
    matrix = sparse.csr_array((weights, (edges.a, edges.b)), shape=(len(is_free),) * 2)
    return matrix + matrix.T


class Scenes:
    """Clusters gathered into Leiden communities, or `whole` components, any of which can be divided further."""

    def __init__(self, affinity: sparse.csr_array, cluster_of_image: NDArray[np.int32], *, whole: bool = False) -> None:
        rows = np.flatnonzero(cluster_of_image >= 0)
        shape = (cluster_of_image.max() + 1, len(cluster_of_image))
        members = sparse.csr_array((np.ones(len(rows)), (cluster_of_image[rows], rows)), shape=shape)
        self._affinity = (members @ affinity @ members.T).tocsr()
        self._affinity.sort_indices()
        self._cluster_of_image = cluster_of_image
        self.scene_of_cluster = (
            components(shape[0], *self._affinity.nonzero()) if whole else _communities(self._affinity, resolution=1)
        )

    @property
    def scene_of_image(self) -> NDArray[np.int32]:
        return np.append(self.scene_of_cluster, np.int32(-1))[self._cluster_of_image]

    @property
    def broad_of_image(self) -> NDArray[np.int32]:
        """Coarser scenes. In a small dataset, modularity already breaks one thing's views into several."""
        return np.append(_communities(self._affinity, _COARSE), np.int32(-1))[self._cluster_of_image]

    @property
    def divisible(self) -> Rows:
        return np.flatnonzero(np.bincount(self.scene_of_cluster) > 1)

    def divide_down_to(self, most: float) -> None:
        """Until none has more images, or is a single cluster."""
        while len(large := self.divisible[sizes_of(self.scene_of_image)[self.divisible] > most]):
            self.divide(large)

    def divide(self, scenes: Rows) -> None:
        """Each into the fewest parts that its own structure gives. A single cluster stays as it is."""
        members, labels = rows_by_label(self.scene_of_cluster), self.scene_of_cluster.astype(np.int64)
        unused = len(members)
        for clusters in (members[scene] for scene in scenes):
            inside, resolution = self._affinity[clusters][:, clusters], _COARSE
            parts = np.zeros(len(clusters), np.int32)
            while len(clusters) > 1 and not parts.any():
                parts, resolution = _communities(inside, resolution), resolution * 1.5
            labels[clusters] = unused + parts
            unused += parts.max() + 1
        self.scene_of_cluster = in_order(labels)


def _communities(affinity: sparse.csr_array, resolution: float) -> NDArray[np.int32]:
    """By modularity. A node's links to itself count towards its weight."""
    pairs, strengths = sparse.triu(affinity, 1, format="coo"), affinity.sum(axis=1)
    pairs.eliminate_zeros()
    if not pairs.nnz:
        return np.arange(len(strengths), dtype=np.int32)

    with seeded_igraph() as igraph:
        graph = igraph.Graph(len(strengths), list(zip(pairs.row.tolist(), pairs.col.tolist(), strict=True)))
        found = graph.community_leiden(
            "CPM",
            weights=pairs.data.tolist(),
            resolution=resolution / strengths.sum(),
            node_weights=strengths.tolist(),
            n_iterations=3,
        )
    return in_order(np.array(found.membership))
