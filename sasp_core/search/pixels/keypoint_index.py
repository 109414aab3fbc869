"""Which pairs are worth matching: those whose keypoints vote for each other in one shared index."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from sasp_core.features.keypoints import COUNT, mirrored
from sasp_core.features.threads import ahead, cores, single_threaded
from sasp_core.progress import Progress
from sasp_core.rows import Rows
from sasp_core.search.pixels.findings import Sketches
from sasp_core.search.pixels.tree import Bytes, Tree
from sasp_core.search.vectors.neighbours import pair_rows

T = TypeVar("T")

_WIDTH = 48
_NEIGHBOURS = 5
_MIN_VOTES, _MIN_VOTERS = 5, 3
_STANDS_OUT = 0.4  # of the last neighbour's squared distance
_PER_IMAGE = 30
_CHUNK = 256
_CHUNKS, _LARGEST_CHUNK = 64, 2048  # many queries at once share each reading of a leaf
_THREADS = 16
_SCALE = 200  # fits a projection of unit vectors into bytes
_MIXERS = np.random.default_rng(0).integers(2**32, size=32, dtype=np.uint32) | 1  # hash a descriptor


class KeypointIndex:
    def __init__(self, sketches: Sketches, rows: Rows, progress: Progress) -> None:
        """The first rows give the projection, so they should be in an order that says nothing, as by digest."""
        self.sketches, self.progress = sketches, progress
        sample = np.concatenate([one.descriptors for one in sketches(rows[:_CHUNK])])
        self.mean = sample.mean(axis=0) if len(sample) else np.zeros(128, np.float32)
        self.axes = _SCALE * np.linalg.eigh((sample - self.mean).T @ (sample - self.mean))[1][:, -_WIDTH:]
        vectors, filled = np.empty((len(rows) * COUNT, _WIDTH), np.int8), 0
        self.owner, priority = np.empty(len(vectors) + 1, np.int32), np.empty(len(vectors), np.uint32)
        for part in self._each(self._entries, rows, _CHUNK, "Indexing keypoints"):
            at = slice(filled, filled := filled + len(part[0]))
            vectors[at], self.owner[at], priority[at] = part
        self.owner[-1] = -1
        with single_threaded():
            self.tree = Tree(vectors[:filled], priority[:filled])

    def _each(self, work: Callable[[Rows], T], rows: Rows, size: int, stage: str) -> Iterator[T]:
        chunks = [rows[start : start + size] for start in range(0, len(rows), size)]
        with single_threaded(), ThreadPoolExecutor(cores(_THREADS)) as pool:
            self.progress(stage, 0, len(rows))
            for done, result in enumerate(ahead(pool, work, chunks, cores(_THREADS)), 1):
                self.progress(stage, min(done * size, len(rows)), len(rows))
                yield result

    def _projected(self, descriptors: NDArray[np.float32]) -> Bytes:
        return ((descriptors - self.mean) @ self.axes).round().clip(-127, 127).astype(np.int8)

    def _entries(self, rows: Rows) -> tuple[Bytes, Rows, NDArray[np.uint32]]:
        sketches = self.sketches(rows)
        words = np.concatenate([one.sift for one in sketches]).view(np.uint32)
        priority = (words * _MIXERS).sum(axis=1, dtype=np.uint32)
        vectors = np.concatenate([self._projected(one.descriptors) for one in sketches])
        return vectors, np.repeat(rows, [len(one.xy) for one in sketches]), priority

    def _candidates(self, rows: Rows) -> NDArray[np.int64]:
        plain, flipped, found = [], [], []
        for start in range(0, len(rows), _CHUNK):
            for one in self.sketches(rows[start : start + _CHUNK]):
                plain.append(self._projected(one.descriptors))
                flipped.append(self._projected(mirrored(one.descriptors)))
        owner = np.repeat(rows.astype(np.int64), [len(one) for one in plain])
        for mirror, queries in enumerate((plain, flipped)):
            hits, distances = self.tree.nearest(np.concatenate(queries), _NEIGHBOURS + 1 - mirror)
            pairs = _votes(owner, self.owner[hits].astype(np.int64), distances)
            found.append(best_per_image(np.insert(pairs, 2, mirror, axis=1), _PER_IMAGE))
        return np.concatenate(found)

    def candidates(self, rows: Rows) -> NDArray[np.int64]:
        """Rows of (image, indexed image, mirrored?, votes), most votes first."""
        size = int(np.clip(len(rows) // _CHUNKS, _CHUNK // 4, _LARGEST_CHUNK))
        parts = self._each(self._candidates, rows, size, "Looking for shared keypoints")
        pairs = np.concatenate([np.empty((0, 4), np.int64), *parts])
        return pairs[np.lexsort((pairs[:, 2], pairs[:, 1], pairs[:, 0], -pairs[:, 3]))]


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
