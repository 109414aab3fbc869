"""How close each held-out image comes to the data that trains for it."""

from dataclasses import dataclass

import numpy as np
from numba import njit
from numpy.typing import NDArray

from sasp_core.progress import Progress, silent
from sasp_core.search.neighbours import NO_FLOOR, Rows, nearest
from sasp_core.search.similarity import Similarity
from sasp_core.settings import CUTOFF


@dataclass(frozen=True, eq=False)
class Closest:
    """One entry per held-out image. Where `partner` is -1, `cosine` is only an upper bound."""

    rows: Rows
    partner: NDArray[np.int32]
    cosine: NDArray[np.float32]

    @property
    def bounded(self) -> NDArray[np.bool_]:
        return self.partner < 0

    def lookalikes(self, cutoff: float = CUTOFF) -> int:
        return int(np.count_nonzero(self.cosine > cutoff))

    def is_count_exact(self, cutoff: float = CUTOFF) -> bool:
        return not (self.cosine[self.bounded] > cutoff).any()


@njit(cache=True, nogil=True)
def _first_listed(
    rows: Rows,
    source: NDArray[np.int32],
    index: NDArray[np.int32],
    cosine: NDArray[np.float32],
    fold: NDArray[np.int32],
) -> tuple[NDArray[np.int32], NDArray[np.float32]]:
    partner, best = np.full(len(rows), -1, np.int32), np.empty(len(rows), np.float32)
    for at, row in enumerate(rows):
        best[at] = cosine[row, -1]
        for slot in range(index.shape[1]):
            other = index[row, slot]
            if other >= 0 and source[other] >= 0 and source[other] != fold[row]:
                partner[at], best[at] = other, cosine[row, slot]
                break
    return partner, best


def closest_from_lists(
    similarity: Similarity,
    fold_of_image: NDArray[np.int32],
    is_training: NDArray[np.bool_],
    is_held_out: NDArray[np.bool_],
) -> Closest:
    """Instant, from the neighbour lists. An image whose list stays inside its own fold gets a bound."""
    rows = np.flatnonzero(np.append(is_held_out, False)[fold_of_image])
    source = np.where(np.append(is_training, False)[fold_of_image], fold_of_image, -1).astype(np.int32)
    lists = similarity.neighbours
    return Closest(rows, *_first_listed(rows, source, lists.index, lists.cosine, fold_of_image))


def made_exact(
    closest: Closest,
    similarity: Similarity,
    fold_of_image: NDArray[np.int32],
    is_training: NDArray[np.bool_],
    *,
    recheck: bool = False,
    progress: Progress = silent,
) -> Closest:
    """Replace the bounds by a direct search; with `recheck`, also what approximate lists answered."""
    which = np.ones(len(closest.rows), bool) if recheck and similarity.cells else closest.bounded
    if not which.any():
        return closest
    queries, training = closest.rows[which], np.flatnonzero(np.append(is_training, False)[fold_of_image])
    found = nearest(
        similarity.embeddings,
        1,
        labels=fold_of_image,
        blocks=[training],
        queries=None if np.array_equal(queries, training) else queries,  # the symmetric search is half the work
        floor=NO_FLOOR,
        device=similarity.device,
        progress=progress,
    )
    partner, cosine = closest.partner.copy(), closest.cosine.copy()
    partner[which], cosine[which] = found.index[queries, 0], found.cosine[queries, 0]
    return Closest(closest.rows, partner, cosine)


def cutoff_says_nothing(similarity: Similarity, scene_of_image: NDArray[np.int32], cutoff: float = CUTOFF) -> bool:
    """True when most images pass the cut-off with so many others that no split could part them."""
    index, cosine = similarity.neighbours.index[:, :10], similarity.neighbours.cosine[:, :10]
    strangers = (cosine > cutoff) & (scene_of_image[index] != scene_of_image[:, None])
    return bool(np.mean(strangers.sum(axis=1) >= 8) > 0.5)
