"""Approximate search: an inverted file narrows each image's comparisons to a few cells.

Every image is filed under its nearest few centroids, and the exact search runs inside each cell. Two
images are compared if they share a cell, so a burst of near copies cannot crowd out other links.
"""

import warnings
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sasp_core.progress import Progress
from sasp_core.rows import Rows
from sasp_core.search.vectors.neighbours import rows_by_label

TARGET_RECALL = 0.99
_PROBES = (3, 4, 6, 8, 12, 16)
_SAMPLE = 2000
_PAIRS_PER_IMAGE = 100  # so that one huge burst does not speak for the whole sample


@dataclass(frozen=True, eq=False)
class Cells:
    cells_of_image: NDArray[np.int32]
    sample_cosine: NDArray[np.float32]  # of pairs found by exact search from a sample of images
    sample_found: NDArray[np.bool_]  # whether each of those pairs shares a cell

    def blocks(self) -> list[Rows]:
        return [places // self.cells_of_image.shape[1] for places in rows_by_label(self.cells_of_image.ravel())]

    def recall(self, tau: float) -> tuple[float | None, int]:
        """The share of sampled pairs above τ that the search compares, and how many such pairs there are."""
        found = self.sample_found[self.sample_cosine > tau]
        return float(found.mean()) if len(found) else None, len(found)


def build_cells(embeddings: NDArray[np.float32], taus: NDArray[np.float64], progress: Progress) -> Cells:
    """Files each image under more cells until recall meets its target, with a margin, at all these τ."""
    progress("Building the search index", 0, 2)
    ranked = _nearest_cells(embeddings)
    progress("Building the search index", 1, 2)
    a, b, cosine = _sample_pairs(embeddings, float(taus.min()))
    for probes in _PROBES:
        found = (ranked[a, :probes, None] == ranked[b, None, :probes]).any(axis=(1, 2))
        cells = Cells(ranked[:, :probes].copy(), cosine, found)
        recalls = [recall for tau in taus if (recall := cells.recall(tau)[0]) is not None]
        if min(recalls, default=1) >= (1 + TARGET_RECALL) / 2:
            break
    return cells


def _nearest_cells(embeddings: NDArray[np.float32]) -> NDArray[np.int32]:
    """For each image, the nearest first."""
    from sklearn.cluster import KMeans
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.preprocessing import normalize

    count = len(embeddings)
    cells = min(count, int(2 * count**0.5))
    sample = embeddings[np.random.default_rng(0).permutation(count)[: 64 * cells]]
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # copies leave some cells empty
        centres = normalize(
            KMeans(cells, init="random", n_init=1, max_iter=10, random_state=0).fit(sample).cluster_centers_
        )
    ranked = np.empty((count, probes := min(_PROBES[-1], cells)), np.int32)
    for start in range(0, count, _SAMPLE):
        distances = embeddings[start : start + _SAMPLE] @ -centres.T
        best = np.argpartition(distances, probes - 1, axis=1)[:, :probes]
        order = np.take_along_axis(distances, best, axis=1).argsort(axis=1)
        ranked[start : start + _SAMPLE] = np.take_along_axis(best, order, axis=1)
    return ranked


def _sample_pairs(embeddings: NDArray[np.float32], floor: float) -> tuple[Rows, Rows, NDArray[np.float32]]:
    random = np.random.default_rng(0)
    sample = random.choice(len(embeddings), min(_SAMPLE, len(embeddings)), replace=False)
    pairs = []
    for rows in np.array_split(sample, -(-len(sample) // 100)):
        for row, values in zip(rows, embeddings[rows] @ embeddings.T, strict=True):
            values[row] = -1
            others = random.permutation(np.flatnonzero(values > floor))[:_PAIRS_PER_IMAGE]
            pairs.append((np.full(len(others), row), others, values[others]))
    a, b, cosine = (np.concatenate(column) for column in zip(*pairs, strict=True))
    return a, b, cosine
