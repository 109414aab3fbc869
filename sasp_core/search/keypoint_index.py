"""Which pairs are worth matching: those whose keypoints vote for each other in one shared index."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sasp_core.features.keypoints import COUNT, Sketch, mirrored
from sasp_core.progress import Progress
from sasp_core.search.neighbours import Rows, pair_rows

Sketches = Callable[[Rows], list[Sketch]]

_WIDTH = 48
_NEIGHBOURS = 5
_MIN_VOTES, _MIN_VOTERS = 5, 3
_STANDS_OUT = 0.4  # of the last neighbour's squared distance
_PER_IMAGE = 30
_CHUNK = 256


def _chunks(rows: Rows) -> Iterator[Rows]:
    return (rows[start : start + _CHUNK] for start in range(0, len(rows), _CHUNK))


class KeypointIndex:
    def __init__(self, sketches: Sketches, rows: Rows, progress: Progress) -> None:
        import faiss

        self.sketches, self.progress = sketches, progress
        cells = int(3 * (len(rows) * COUNT) ** 0.5)
        sample = np.random.default_rng(0).permutation(rows)[: max(100, 40 * cells // COUNT)]
        descriptors = np.concatenate([one.descriptors for one in sketches(np.sort(sample))])
        self.mean = descriptors.mean(axis=0) if len(descriptors) else np.zeros(128, np.float32)
        centred = descriptors - self.mean
        self.axes = np.ascontiguousarray(np.linalg.eigh(centred.T @ centred)[1][:, -_WIDTH:])
        cells = min(cells, len(descriptors) // 40)
        self.index: Any = faiss.index_factory(_WIDTH, f"IVF{cells},SQ8" if cells >= 64 else "IDMap,Flat")
        if cells >= 64:
            self.index.nprobe, self.index.cp.niter, self.index.by_residual = 4, 6, False
            self.index.train(centred @ self.axes)
        for done, chunk in enumerate(_chunks(rows)):
            progress("Indexing keypoints", done * _CHUNK, len(rows))
            descriptors, owner = self._descriptors(chunk)
            self.index.add_with_ids((descriptors - self.mean) @ self.axes, owner)

    def _descriptors(self, rows: Rows) -> tuple[NDArray[np.float32], NDArray[np.int64]]:
        parts = [one.descriptors for one in self.sketches(rows)]
        return np.concatenate(parts), np.repeat(rows.astype(np.int64), [len(part) for part in parts])

    def candidates(self, rows: Rows) -> NDArray[np.int64]:
        """Rows of (image, indexed image, mirrored?, votes), most votes first."""
        found = [np.empty((0, 4), np.int64)]
        for done, chunk in enumerate(_chunks(rows)):
            self.progress("Looking for shared keypoints", done * _CHUNK, len(rows))
            descriptors, owner = self._descriptors(chunk)
            for mirror, queries in enumerate((descriptors, mirrored(descriptors))):
                distances, hits = self.index.search((queries - self.mean) @ self.axes, _NEIGHBOURS + 1 - mirror)
                pairs = _votes(owner, hits, distances)
                found.append(best_per_image(np.insert(pairs, 2, mirror, axis=1), _PER_IMAGE))
        pairs = np.concatenate(found)
        return pairs[np.argsort(-pairs[:, 3], kind="stable")]


def _votes(owner: NDArray[np.int64], hits: NDArray[np.int64], distances: NDArray[np.float32]) -> NDArray[np.int64]:
    """Rows of (image, indexed image, votes). A keypoint votes once for an image.

    A hit that is far closer than the rest counts for more, or chance would outvote a small overlap.
    """
    is_first = ~np.tril(hits[:, :, None] == hits[:, None, :], -1).any(axis=2)
    counts = (hits >= 0) & (hits != owner[:, None]) & is_first
    weights = np.where(distances < _STANDS_OUT * distances[:, -1:], _MIN_VOTES, 1)[counts]
    codes, pair, voters = np.unique((owner[:, None] << 32 | hits)[counts], return_inverse=True, return_counts=True)
    votes = np.bincount(pair, weights, len(codes)).astype(np.int64)
    return np.column_stack([*pair_rows(codes), votes])[(votes >= _MIN_VOTES) & (voters >= _MIN_VOTERS)]


def best_per_image(pairs: NDArray[np.int64], most: int) -> NDArray[np.int64]:
    pairs = pairs[np.lexsort((-pairs[:, 3], pairs[:, 0]))]
    return pairs[np.arange(len(pairs)) - np.searchsorted(pairs[:, 0], pairs[:, 0]) < most]
