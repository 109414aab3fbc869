"""Connected components, compiled: they are recomputed at every step of the slider."""

import numpy as np
from numba import njit
from numpy.typing import NDArray


@njit(cache=True, nogil=True)
def root_of(parent: NDArray[np.int32], node: int) -> int:
    while parent[node] != node:
        parent[node] = parent[parent[node]]
        node = parent[node]
    return node


@njit(cache=True, nogil=True)
def _label(count: int, a: NDArray[np.int32], b: NDArray[np.int32]) -> NDArray[np.int32]:
    parent = np.arange(count, dtype=np.int32)
    for edge in range(len(a)):
        one, other = root_of(parent, a[edge]), root_of(parent, b[edge])
        parent[max(one, other)] = min(one, other)
    labels, used = np.empty(count, np.int32), 0
    for node in range(count):
        if parent[node] == node:
            labels[node], used = used, used + 1
        else:
            labels[node] = labels[parent[node]]
    return labels


def components(count: int, a: NDArray[np.integer], b: NDArray[np.integer]) -> NDArray[np.int32]:
    """Each node's component under the edges a–b, numbered in order of first appearance."""
    return _label(count, a.astype(np.int32), b.astype(np.int32))


def merged(labels: NDArray[np.int32], a: NDArray[np.integer], b: NDArray[np.integer]) -> NDArray[np.int32]:
    """`labels` with those of images a and b made one, edge by edge."""
    return components(int(labels.max()) + 1, labels[a], labels[b])[labels]
