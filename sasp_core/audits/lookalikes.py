"""How close each held-out image comes to the data that trains for it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sasp_core.links.analysis import Analysis
from sasp_core.progress import Progress, silent
from sasp_core.rows import Rows
from sasp_core.search.vectors.neighbours import nearest
from sasp_core.search.vectors.similarity import Similarity
from sasp_core.splits.model import Partition, held_out_folds, training_folds
from sasp_core.storage.compiled import njit


@dataclass(frozen=True, eq=False)
class Closest:
    """One row per held-out image. Where `partner` is -1, `cosine` is only an upper bound."""

    rows: Rows
    fold: NDArray[np.int32]
    partner: NDArray[np.int32]
    cosine: NDArray[np.float32]

    @property
    def bounded(self) -> NDArray[np.bool_]:
        return self.partner < 0

    def lookalikes(self, cutoff: float) -> int:
        return int(np.count_nonzero(self.cosine > cutoff))

    def is_count_exact(self, cutoff: float) -> bool:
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


def closest_from_lists(similarity: Similarity, partition: Partition) -> Closest:
    """Instant, from the neighbour lists. An image whose list stays inside its own fold gets a bound."""
    names, fold, lists = partition.fold_names, partition.fold_of_image, similarity.neighbours
    rows = np.flatnonzero(partition.images_in(held_out_folds(names)))
    source = np.where(partition.images_in(training_folds(names)), fold, -1).astype(np.int32)
    return Closest(rows, fold[rows], *_first_listed(rows, source, lists.index, lists.cosine, fold))


def made_exact(
    closest: Closest,
    similarity: Similarity,
    partition: Partition,
    progress: Progress = silent,
    *,
    recheck: bool = False,
) -> Closest:
    """Replace the bounds by a direct search; with `recheck`, also what approximate lists answered."""
    which = np.ones(len(closest.rows), bool) if recheck and similarity.cells else closest.bounded
    if not which.any():
        return closest
    queries = closest.rows[which]
    training = np.flatnonzero(partition.images_in(training_folds(partition.fold_names)))
    found = nearest(
        similarity.embeddings,
        1,
        labels=partition.fold_of_image,
        blocks=[training],
        queries=None if np.array_equal(queries, training) else queries,  # the symmetric search is half the work
        device=similarity.device,
        progress=progress,
    )
    partner, cosine = closest.partner.copy(), closest.cosine.copy()
    partner[which], cosine[which] = found.index[queries, 0], found.cosine[queries, 0]
    return Closest(closest.rows, closest.fold, partner, cosine)


def closest_exactly(similarity: Similarity, partition: Partition, progress: Progress) -> Closest:
    if not len(partition.repeats.row):
        return made_exact(closest_from_lists(similarity, partition), similarity, partition, progress, recheck=True)
    # Some image is in two folds, and may be its own closest partner.
    listed, names = partition.sides, partition.fold_names
    is_held_out, is_training = held_out_folds(names)[listed.side], training_folds(names)[listed.side]
    rows, folds = listed.row[is_held_out], listed.side[is_held_out].astype(np.int32)
    closest = Closest(rows, folds, rows.astype(np.int32), np.ones(len(rows), np.float32))
    for fold in np.unique(folds):
        training = np.unique(listed.row[is_training & (listed.side != fold)])
        is_query = (folds == fold) & ~np.isin(rows, training)
        queries = rows[is_query]
        found = nearest(
            similarity.embeddings, 1, blocks=[training], queries=queries, device=similarity.device, progress=progress
        )
        closest.partner[is_query], closest.cosine[is_query] = found.index[queries, 0], found.cosine[queries, 0]
    return closest


def cutoff_says_nothing(analysis: Analysis, cutoff: float) -> bool:
    """True when most images pass the cut-off with so many others that no split could part them."""
    lists, cluster = analysis.similarity.neighbours, analysis.graph.of_content.cluster_of_image
    strangers = (lists.cosine[:, :10] > cutoff) & (cluster[lists.index[:, :10]] != cluster[:, None])
    return bool(np.mean(strangers.sum(axis=1) >= 8) > 0.5)
