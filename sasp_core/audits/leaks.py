"""Leaks: held-out images with a proven link to another fold."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sasp_core.links.proven import Evidence, Links, links_of
from sasp_core.search.neighbours import Rows, cosines, nearest, rows_by_label


@dataclass(frozen=True, eq=False)
class Leaks:
    """One row per held-out entry and other fold that it is linked to, with its strongest partner there."""

    entry: Rows
    partner: Rows
    evidence: NDArray[np.int8]
    cosine: NDArray[np.float32]

    def __len__(self) -> int:
        return len(self.entry)


def group_links(embeddings: NDArray[np.float32], group: NDArray[np.integer], fold: NDArray[np.int32]) -> Links:
    """From each entry to the most similar member of its group in each other fold."""
    spread = [rows for rows in rows_by_label(group) if len(np.unique(fold[rows])) > 1]
    partners = nearest(embeddings, int(fold.max()) + 1, labels=fold, blocks=spread).index
    entries, slots = np.nonzero(partners >= 0)
    return links_of(entries, partners[entries, slots], Evidence.group)


def strongest(
    links: Links, embeddings: NDArray[np.float32], fold: NDArray[np.int32], is_held_out: NDArray[np.bool_]
) -> Leaks:
    links = links.take(is_held_out[fold[links.a]])
    cosine = cosines(embeddings, links.a, links.b)
    order = np.lexsort((links.b, -cosine, links.evidence, fold[links.b], links.a))
    best = order[np.unique(links.a[order] * len(is_held_out) + fold[links.b[order]], return_index=True)[1]]
    return Leaks(links.a[best], links.b[best], links.evidence[best], cosine[best])
