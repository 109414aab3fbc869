"""Two-dimensional maps of the embeddings."""

import sys
from typing import Literal, cast

import numpy as np
from numpy.typing import NDArray

from sasp_core.rows import Rows, Subset
from sasp_core.search.graphs import seeded_igraph
from sasp_core.search.vectors.neighbours import nearest
from sasp_core.storage import cache

Projection = Literal["UMAP", "t-SNE", "PCA"]

MAX_POINTS = 250_000
_LAID_OUT = 10_000  # the others go beside the most alike of these
_NEIGHBOURS, _EPOCHS = 15, 150


def map_rows(among: Subset, most: int = MAX_POINTS) -> Rows:
    """The images that a map shows: all, or a fixed sample."""
    return np.sort(np.random.default_rng(0).permutation(np.flatnonzero(among))[:most])


def sample_of(points: NDArray[np.float32]) -> NDArray[np.float32]:
    """Those that UMAP or t-SNE lay out."""
    return points[map_rows(np.ones(len(points), bool), _LAID_OUT)]


def map_key(points: NDArray[np.float32], projection: Projection) -> str:
    return cache.digest("v2", points, projection)


def project(points: NDArray[np.float32], projection: Projection) -> NDArray[np.float32]:
    """Coordinates from 0 to 1. Too few points for neighbourhoods get PCA, whatever is asked."""
    if projection == "PCA" or len(points) <= _NEIGHBOURS + 1:
        return in_unit_square(_pca(points, 2))

    def compute() -> dict[str, NDArray[np.float32]]:
        if len(points) > _LAID_OUT:
            return {"xy": in_unit_square(_beside(points, sample := sample_of(points), project(sample, projection)))}
        return {"xy": in_unit_square((_umap if projection == "UMAP" else _tsne)(points))}

    return cache.remembered("map", map_key(points, projection), compute)["xy"]


def _beside(points: NDArray[np.float32], sample: NDArray[np.float32], xy: NDArray[np.float32]) -> NDArray[np.float32]:
    """Each point near the most alike of the sample, scattered as widely as the sample's own points are spaced."""
    reduced = _pca(np.vstack([sample, points]), 64)
    ours, theirs = reduced[: len(sample)], reduced[len(sample) :]
    half_squares = (ours**2).sum(axis=1) / 2
    parts = np.array_split(theirs, len(theirs) // 1000)
    closest = np.concatenate([(part @ ours.T - half_squares).argmax(axis=1) for part in parts])
    return xy[closest] + np.random.default_rng(0).normal(0, 0.3 / len(sample) ** 0.5, (len(points), 2)).astype("f4")


def _pca(points: NDArray[np.float32], dimensions: int) -> NDArray[np.float32]:
    centred = np.pad(points - points.mean(axis=0), ((0, 0), (0, 1)))  # the spare column serves 1-d embeddings
    return centred @ np.linalg.eigh(centred.T @ centred)[1][:, : -dimensions - 1 : -1]


def _start(points: NDArray[np.float32]) -> NDArray[np.float32]:
    """PCA, so that islands keep their rough places between projections; jittered, so that copies can part."""
    return (in_unit_square(_pca(points, 2)) + np.random.default_rng(0).normal(0, 1e-3, (len(points), 2))).astype("f4")


def _umap(points: NDArray[np.float32]) -> NDArray[np.float32]:
    """igraph's, which needs no compiling."""
    found = nearest(points, _NEIGHBOURS - 1)
    edges = np.column_stack([np.repeat(np.arange(len(points)), _NEIGHBOURS - 1), found.index.ravel()])
    distances, start = (1 - found.cosine).clip(0).ravel().tolist(), (10 * _start(points)).tolist()
    with seeded_igraph() as igraph:
        graph = igraph.Graph(len(points), edges.tolist(), directed=True)
        return np.array(graph.layout_umap(dist=distances, seed=start, min_dist=0.8, epochs=_EPOCHS).coords, np.float32)


def _tsne(points: NDArray[np.float32]) -> NDArray[np.float32]:
    from sklearn.manifold import TSNE

    tsne = TSNE(perplexity=min(30, (len(points) - 1) / 3), init=_start(points) * 1e-4, max_iter=500, random_state=0)
    return tsne.fit_transform(_pca(points, 50))


def in_unit_square(xy: NDArray[np.float32]) -> NDArray[np.float32]:
    span = np.ptp(xy, axis=0)
    return np.where(span > 1e-6, (xy - xy.min(axis=0)) / np.maximum(span, 1e-6), 0.5).astype(np.float32)


if __name__ == "__main__":  # fills the cache for a saved array of points and a projection's name
    project(np.load(sys.argv[1]), cast(Projection, sys.argv[2]))
