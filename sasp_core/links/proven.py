"""Links as columns, and those that follow from equal keys: the same bytes, or the same group."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray


class Evidence(IntEnum):
    """Strongest first. All but the last are proof."""

    identical = 0
    overlap = 1
    verdict = 2
    group = 3
    similar = 4


@dataclass(frozen=True, eq=False)
class Links:
    a: NDArray[np.intp]
    b: NDArray[np.intp]
    evidence: NDArray[np.int8]

    def __len__(self) -> int:
        return len(self.a)

    def take(self, which: NDArray[np.bool_] | NDArray[np.intp]) -> "Links":
        return Links(self.a[which], self.b[which], self.evidence[which])


def links_of(a: NDArray[np.integer], b: NDArray[np.integer], evidence: Evidence) -> Links:
    return Links(a.astype(np.intp), b.astype(np.intp), np.full(len(a), evidence, np.int8))


def joined(parts: Iterable[Links]) -> Links:
    a, b, evidence = zip(*((part.a, part.b, part.evidence) for part in parts), strict=True)
    return Links(np.concatenate(a), np.concatenate(b), np.concatenate(evidence))


def first_with_key(keys: NDArray[np.generic]) -> NDArray[np.intp]:
    """For each row, the first row that has its key."""
    _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
    return first[inverse]


def star(keys: NDArray[np.integer], evidence: Evidence) -> Links:
    """Each row linked to the first with its key: enough to hold them together. Negative keys link nothing."""
    first = first_with_key(keys)
    rows = np.flatnonzero((first != np.arange(len(keys))) & (keys >= 0))
    return links_of(first[rows], rows, evidence)
