"""Leaks: held-out images with a proven link to another fold."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sasp_core.dataset.structure.fold_table import Listed
from sasp_core.links.edges import Crossings, Sides
from sasp_core.links.graph import LinkGraph
from sasp_core.progress import Progress, silent
from sasp_core.splits.model import held_out_folds


@dataclass(frozen=True, eq=False)
class Leaks(Crossings):
    """One row for each held-out image `a` and each other fold that it is linked to, with its strongest partner `b`."""

    cosine: NDArray[np.float32]

    def cases(self, listed: Listed) -> NDArray[np.int64]:
        """One number for each image, its fold and the other fold."""
        return listed.place(self.a, self.side_a) * len(listed.fold_names) + self.side_b

    def besides(self, others: "Leaks", listed: Listed) -> "Leaks":
        return self.take(~np.isin(self.cases(listed), others.cases(listed)))


def find_leaks(graph: LinkGraph, listed: Listed, progress: Progress = silent) -> Leaks:
    found = graph.across(Sides(listed.row, listed.fold), progress, closest=True)
    found = found.take(held_out_folds(listed.fold_names)[found.side_a])
    leaks = Leaks(found.a, found.b, found.kind, found.side_a, found.side_b, graph.similar.cosines(found.a, found.b))
    leaks = leaks.take(np.lexsort((leaks.b, -leaks.cosine, leaks.kind, leaks.side_b, leaks.side_a, leaks.a)))
    return leaks.take(np.unique(leaks.cases(listed), return_index=True)[1])
