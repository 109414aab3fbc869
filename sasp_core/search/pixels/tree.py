"""Approximate neighbours among very many short vectors: a k-means tree, whose cost per query grows as log N.

The vectors are bytes, so every distance is exact in float32 and no result depends on the machine or its threads.
Its products are small: limit BLAS to one thread, and share the queries among threads.
"""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import scipy.linalg  # noqa: F401  (Numba's products run on its BLAS, whose threads can be limited only once it is loaded)
from numpy.typing import NDArray

from sasp_core.features.threads import cores
from sasp_core.storage.compiled import njit

Bytes = NDArray[np.int8]
Places = NDArray[np.int32]

_BRANCHES = 32
_LEAF = 200
_BEAM = 8
_MOST_SCANNED = 20 * _LEAF  # only vectors that are all alike make a leaf this large, and then any of them will do
_SAMPLE, _ROUNDS = 48, 4  # vectors for each centre, and rounds of k-means
_QUERIES_AT_ONCE = 128
_WORTH_A_THREAD = 20_000  # vectors
_SORTED_LEVELS = 2  # queries that go the same way are put side by side, where the processor's cache holds them


@dataclass(frozen=True, eq=False)
class _Level:
    starts: NDArray[np.int64]  # each node's children are points[starts[node] : starts[node + 1]]
    points: Bytes

    def nearest(self, queries: Bytes, nodes: Places, count: int) -> tuple[Places, NDArray[np.float32]]:
        """Among the children of each query's nodes, with squared distances. Empty places hold -1."""
        found = np.full((len(queries), count), -1, np.int32)
        distances = np.full((len(queries), count), np.inf, np.float32)
        _scan(queries, nodes, self.starts, self.points, found, distances)
        return found, distances

    def child(self, vectors: Bytes, node: Places) -> Places:
        def of_part(some: Bytes, nodes: Places) -> Places:
            return self.nearest(some, nodes.reshape(-1, 1), 1)[0].ravel()

        parts = cores(1 + len(vectors) // _WORTH_A_THREAD)
        with ThreadPoolExecutor(parts) as pool:
            return np.concatenate(list(pool.map(of_part, np.array_split(vectors, parts), np.array_split(node, parts))))


class Tree:
    def __init__(self, vectors: Bytes, priority: NDArray[np.uint32]) -> None:
        """Centres start from the vectors of lowest `priority`, so a few more vectors leave most of the tree alone."""
        self.levels: list[_Level] = []
        shuffled, node, nodes = np.argsort(priority, kind="stable"), np.zeros(len(vectors), np.int32), 1
        is_last = False
        while not is_last:
            is_last = len(vectors) <= 2 * _BRANCHES ** (len(self.levels) + 1) * _LEAF
            children = np.maximum(1, -(-np.bincount(node, minlength=nodes) // _LEAF))
            self.levels.append(_divide(vectors, node, shuffled, children if is_last else children.clip(max=_BRANCHES)))
            node, nodes = self.levels[-1].child(vectors, node), len(self.levels[-1].points)
        starts, self.rows = _grouped(node, shuffled, nodes)
        self.leaves = _Level(starts, vectors[self.rows])

    def nearest(self, queries: Bytes, count: int) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
        """Rows of the vectors, the nearest first, and their squared distances. Empty places hold -1 and infinity."""
        nodes, asked = np.zeros((len(queries), 1), np.int32), np.arange(len(queries))
        for depth, level in enumerate(self.levels):
            nodes = level.nearest(queries, nodes, _BEAM)[0]
            if depth < _SORTED_LEVELS:
                order = np.argsort(nodes[:, 0].astype(np.int16), kind="stable")
                queries, nodes, asked = queries[order], nodes[order], asked[order]
        found, distances = self.leaves.nearest(queries, nodes, count)
        rows, back = np.full(found.shape, -1), np.argsort(asked)
        rows[found >= 0] = self.rows[found[found >= 0]]
        return rows[back], distances[back]


def _divide(vectors: Bytes, node: Places, shuffled: NDArray[np.int64], children: NDArray[np.int64]) -> _Level:
    """k-means inside every node at once."""
    starts, members = _grouped(node, shuffled, len(children))
    sizes = np.diff(starts)

    def first(counts: NDArray[np.int64]) -> NDArray[np.int64]:
        return members[np.arange(counts.sum()) + np.repeat(starts[:-1] - counts.cumsum() + counts, counts)]

    children = np.minimum(children, sizes)
    level = _Level(np.append(0, children.cumsum()), vectors[first(children)])
    rows = first(np.minimum(sizes, children * _SAMPLE))
    sample = vectors[rows]
    for _ in range(_ROUNDS):
        _move_to_means(level.points, sample, level.child(sample, node[rows]))
    return level


@njit(cache=True, nogil=True)
def _move_to_means(centres: Bytes, vectors: Bytes, centre: Places) -> None:
    sums, counts = np.zeros(centres.shape, np.int64), np.zeros(len(centres), np.int64)
    for row in range(len(vectors)):
        counts[centre[row]] += 1
        for axis in range(vectors.shape[1]):
            sums[centre[row], axis] += vectors[row, axis]
    for at in range(len(centres)):
        for axis in range(vectors.shape[1] if counts[at] else 0):
            centres[at, axis] = round(sums[at, axis] / counts[at])


@njit(cache=True, nogil=True)
def _grouped(label: Places, order: NDArray[np.int64], labels: int) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """A counting sort of `order` by label, without -1: where each label starts, and the sorted places."""
    starts, places = np.zeros(labels + 2, np.int64), np.empty(len(order), np.int64)
    for one in label:
        starts[one + 2] += one >= 0
    for at in range(1, len(starts)):
        starts[at] += starts[at - 1]
    for place in order:
        if label[place] >= 0:
            places[starts[label[place] + 1]] = place
            starts[label[place] + 1] += 1
    return starts[:-1], places


@njit(cache=True, nogil=True)
def _widen(vectors: Bytes, row: int, wide: NDArray[np.float32], at: int) -> int:
    """Copy a vector, and give its squared length."""
    length = 0
    for axis in range(vectors.shape[1]):
        wide[at, axis] = vectors[row, axis]
        length += int(vectors[row, axis]) * int(vectors[row, axis])
    return length


@njit(cache=True, nogil=True, inline="always")
def _insert(found: Places, distances: NDArray[np.float32], row: int, place: int, distance: float) -> None:
    at = found.shape[1] - 1
    while at > 0 and distances[row, at - 1] > distance:
        found[row, at], distances[row, at] = found[row, at - 1], distances[row, at - 1]
        at -= 1
    found[row, at], distances[row, at] = place, distance


@njit(cache=True, nogil=True)
def _scan(
    queries: Bytes,
    nodes: Places,
    starts: NDArray[np.int64],
    points: Bytes,
    found: Places,
    distances: NDArray[np.float32],
) -> None:
    """Node by node, so that each is read once and met by all its visitors in one matrix product."""
    visits, visitors = _grouped(nodes.ravel(), np.arange(nodes.size), len(starts) - 1)
    block, lengths = np.empty((_MOST_SCANNED, points.shape[1]), np.float32), np.empty(_MOST_SCANNED, np.float32)
    some, own = np.empty((_QUERIES_AT_ONCE, points.shape[1]), np.float32), np.empty(_QUERIES_AT_ONCE, np.float32)
    for node in range(len(starts) - 1):
        size = min(starts[node + 1] - starts[node], _MOST_SCANNED)
        if size == 0 or visits[node] == visits[node + 1]:
            continue
        for j in range(size):
            lengths[j] = _widen(points, starts[node] + j, block, j)
        for begin in range(visits[node], visits[node + 1], _QUERIES_AT_ONCE):
            count = min(_QUERIES_AT_ONCE, visits[node + 1] - begin)
            for i in range(count):
                own[i] = _widen(queries, visitors[begin + i] // nodes.shape[1], some, i)
            products = some[:count] @ block[:size].T
            for i in range(count):
                row = visitors[begin + i] // nodes.shape[1]
                bar = distances[row, -1] - own[i]
                for j in range(np.uint32(size)):  # unsigned, so that it needs no check for negative places
                    if lengths[j] - products[i, j] - products[i, j] < bar:
                        _insert(found, distances, row, starts[node] + j, own[i] + lengths[j] - 2 * products[i, j])
                        bar = distances[row, -1] - own[i]
