"""Connected components, compiled: they are recomputed at every step of the slider."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from sasp_core.storage.compiled import njit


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
    """`labels` with those of images a and b made one, edge by edge. A label of -1 stays, and must have no edge."""
    new_label = components(int(labels.max()) + 1, labels[a], labels[b])
    return np.append(new_label, np.int32(-1))[labels]


def joined(labels: NDArray[np.int32], keys: NDArray[np.integer]) -> NDArray[np.int32]:
    """`labels` with those of all the images that have one key made one. A negative label or key joins nothing."""
    rows = np.flatnonzero((labels >= 0) & (keys >= 0))
    return merged(labels, rows, rows[first_with_key(keys[rows])])


def in_order(labels: NDArray[np.integer], rank: NDArray[np.intp] | None = None) -> NDArray[np.int32]:
    """The same sets, numbered from 0 in order of first appearance, or of lowest `rank`. Negative labels become -1."""
    rows = np.flatnonzero(labels >= 0)
    if rank is not None:
        rows = rows[np.argsort(rank[rows], kind="stable")]
    numbered = np.full(len(labels), -1, np.int32)
    numbered[rows] = np.unique(first_with_key(labels[rows]), return_inverse=True)[1]
    return numbered


def first_with_key(keys: NDArray[np.generic]) -> NDArray[np.intp]:
    """For each place, the first that has its key."""
    _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
    return first[inverse]


def sizes_of(labels: NDArray[np.integer]) -> NDArray[np.intp]:
    """How many have each label from 0 up. A label of -1 is passed over."""
    return np.bincount(labels + 1)[1:]


def carried_over(earlier: NDArray[np.integer], labels: NDArray[np.integer]) -> NDArray[np.int32]:
    """The `earlier` labels. A row without one takes the commonest among the rows of its label, or else a new one."""
    is_known = (earlier >= 0) & (labels >= 0)
    shape = (int(labels.max()) + 2, int(earlier.max()) + 2)
    votes = sparse.csr_array((np.ones(is_known.sum()), (labels[is_known], earlier[is_known])), shape=shape)
    is_new = np.diff(votes.indptr) == 0
    of_label = np.where(is_new, earlier.max() + np.cumsum(is_new), votes.argmax(axis=1))
    return np.where(earlier >= 0, earlier, np.where(labels >= 0, of_label[labels], -1)).astype(np.int32)
