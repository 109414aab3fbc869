"""The maximum spanning forest of the similarities: it gives the clusters at every τ at once."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sasp_core.progress import Progress, silent
from sasp_core.rows import Rows
from sasp_core.search.components import components, root_of
from sasp_core.search.vectors.neighbours import ABSENT, Exempt, Neighbours, is_exempt, nearest, no_exemptions
from sasp_core.storage.compiled import njit

NEIGHBOURS = 32
_LATER_NEIGHBOURS = 16


@dataclass(frozen=True, eq=False)
class Forest:
    """Edges a–b, strongest first. It knows nothing of pairs with a cosine of `floor` or less."""

    a: NDArray[np.int32]
    b: NDArray[np.int32]
    cosine: NDArray[np.float32]
    floor: float

    def count_above(self, tau: float) -> int:
        if tau < self.floor:
            raise ValueError(f"This forest reaches down to {self.floor:g}, not to {tau:g}")
        return int(np.count_nonzero(self.cosine > tau))

    def above(self, tau: float) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
        """Edges that join exactly what all pairs with a cosine above τ would join."""
        count = self.count_above(tau)
        return self.a[:count], self.b[:count]


def no_forest() -> Forest:
    return Forest(np.empty(0, np.int32), np.empty(0, np.int32), np.empty(0, np.float32), 0.0)


@njit(cache=True, nogil=True)
def _grow(
    parent: NDArray[np.int32],
    index: NDArray[np.int32],
    cosine: NDArray[np.float32],
    floor: float,
    family: NDArray[np.int32],
    pairs: NDArray[np.int64],
) -> tuple[NDArray[np.int32], NDArray[np.int32], NDArray[np.bool_]]:
    """Borůvka's rounds, as far as the lists prove each tree's best way out.

    Returns the new edges as (row, place in its list), and the rows that may still have a link.
    """
    count, k = index.shape
    slot = np.zeros(count, np.int32)
    edge_rows, made, before = np.empty(count, np.int32), 0, -1
    edge_slots = np.empty(count, np.int32)
    is_open = family != ABSENT
    while made > before:
        before = made
        best, hidden = np.full(count, floor, np.float32), np.full(count, floor, np.float32)
        best_row = np.full(count, -1, np.int32)
        for row in np.flatnonzero(is_open):
            tree = root_of(parent, row)
            while slot[row] < k and cosine[row, slot[row]] > floor:
                other = index[row, slot[row]]
                if root_of(parent, other) != tree and not is_exempt(family, pairs, row, other):
                    break
                slot[row] += 1
            if slot[row] == k:  # the list is used up, and a link as strong as its last may lie beyond it
                hidden[tree] = max(hidden[tree], cosine[row, k - 1])
            elif cosine[row, slot[row]] <= floor:
                is_open[row] = False
            elif cosine[row, slot[row]] > best[tree]:
                best[tree], best_row[tree] = cosine[row, slot[row]], row
        for row in best_row[(best_row >= 0) & (best >= hidden)]:
            one, other = root_of(parent, row), root_of(parent, index[row, slot[row]])
            if one != other:
                parent[max(one, other)] = min(one, other)
                edge_rows[made], edge_slots[made] = row, slot[row]
                made += 1
    return edge_rows[:made], edge_slots[:made], is_open


def spanning_forest(
    embeddings: NDArray[np.float32],
    floor: float,
    neighbours: Neighbours | None = None,
    *,
    exempt: Exempt | None = None,
    blocks: Sequence[Rows] | None = None,
    device: str = "cpu",
    progress: Progress = silent,
) -> Forest:
    """The forest of all pairs with a cosine above `floor` that are not exempt.

    Neighbour lists alone would miss the link between two bursts that each fill their lists. So
    wherever the lists run out, those images are searched again, for neighbours in other trees.
    """
    count = len(embeddings)
    blocks = [np.arange(count)] if blocks is None else blocks
    lists = neighbours or nearest(embeddings, NEIGHBOURS, blocks=blocks, device=device, progress=progress)
    parent, asked, floor = np.arange(count, dtype=np.int32), floor, float(np.float32(floor))
    edges = []
    while True:
        rows, slots, is_open = _grow(parent, lists.index, lists.cosine, floor, *(exempt or no_exemptions(count)))
        edges.append((rows, lists.index[rows, slots], lists.cosine[rows, slots]))
        trees = components(count, np.arange(count), parent)
        if len(np.unique(trees[is_open])) < 2:
            break
        lists = nearest(
            embeddings,
            _LATER_NEIGHBOURS,
            labels=trees,
            blocks=[block[is_open[block]] for block in blocks],
            floor=floor,
            exempt=exempt,
            device=device,
            progress=progress,
        )
    a, b, cosine = (np.concatenate(column) for column in zip(*edges, strict=True))
    order = np.lexsort((b, a, -cosine))
    return Forest(a[order], b[order], cosine[order], asked)
