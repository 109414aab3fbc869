"""Links that cross folds, counted by held-out image."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sasp_core.links.edges import Crossings, Kind
from sasp_core.links.graph import LinkGraph
from sasp_core.progress import Progress, silent
from sasp_core.splits.model import Partition, held_out_folds, training_folds


@dataclass(frozen=True, eq=False)
class Leaks(Crossings):
    """Links from an image `a` to another fold, the strongest of each image and fold first."""

    cosine: NDArray[np.float32]
    sureness: NDArray[np.float32]

    def _cases(self, partition: Partition) -> NDArray[np.int64]:
        """One number for each image, its fold and the other fold."""
        return partition.place(self.a, self.side_a) * len(partition.fold_names) + self.side_b

    def held_out(self, partition: Partition) -> "Leaks":
        """One for each held-out image and each other fold that it is linked to."""
        leaks = self.take(held_out_folds(partition.fold_names)[self.side_a])
        return leaks.take(np.unique(leaks._cases(partition), return_index=True)[1])

    def besides(self, others: "Leaks", partition: Partition) -> "Leaks":
        return self.take(~np.isin(self._cases(partition), others._cases(partition)))

    def by_image(self, partition: Partition) -> "Leaks":
        """The strongest of each image. One that two folds list counts in each."""
        leaks = self.take(np.argsort(self.kind, kind="stable"))
        return leaks.take(np.unique(partition.place(leaks.a, leaks.side_a), return_index=True)[1])

    def into_training(self, partition: Partition) -> "Leaks":
        return self.take(training_folds(partition.fold_names)[self.side_b]).by_image(partition)

    def pairs(self, partition: Partition) -> "Leaks":
        """Each pair once, from its held-out end: those into training first, and then the strongest."""
        names, here, there = (
            partition.fold_names,
            partition.place(self.a, self.side_a),
            partition.place(self.b, self.side_b),
        )
        is_turned = ~held_out_folds(names)[self.side_a] | (
            training_folds(names)[self.side_a] > training_folds(names)[self.side_b]
        )
        a, b = np.where(is_turned, [self.b, self.a], [self.a, self.b])
        side_a, side_b = np.where(is_turned, [self.side_b, self.side_a], [self.side_a, self.side_b])
        order = np.lexsort((-self.sureness, self.kind, ~training_folds(names)[side_b]))
        first = np.unique(np.sort([here, there], axis=0).T[order], axis=0, return_index=True)[1]
        return Leaks(a, b, self.kind, side_a, side_b, self.cosine, self.sureness).take(order[np.sort(first)])

    def only(self, kinds: tuple[Kind, ...], wanted: Callable[[Kind], bool]) -> "Leaks":
        return self.take(np.array(list(map(wanted, kinds)))[self.kind])

    def of_content(self, kinds: tuple[Kind, ...]) -> "Leaks":
        return self.only(kinds, lambda kind: not kind.is_metadata)

    def by_kind(self, kinds: tuple[Kind, ...]) -> dict[Kind, int]:
        return dict(zip(kinds, np.bincount(self.kind, minlength=len(kinds)).tolist(), strict=True))


def find_leaks(graph: LinkGraph, partition: Partition, progress: Progress = silent) -> Leaks:
    """Every image, trained on or not, is an `a` for each other fold that it is linked to."""
    found = graph.across(partition.sides, progress, closest=True)
    measures = graph.similar.cosines(found.a, found.b), graph.sureness(found)
    leaks = Leaks(found.a, found.b, found.kind, found.side_a, found.side_b, *measures)
    return leaks.take(np.lexsort((leaks.b, -leaks.sureness, leaks.kind, leaks.side_b, leaks.side_a, leaks.a)))
