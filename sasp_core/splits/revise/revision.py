"""A split made by changing an earlier one, with what that cost."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from sasp_core.links.analysis import Analysis
from sasp_core.settings import Settings
from sasp_core.splits.balance import balance_columns, totals_by
from sasp_core.splits.make.advice import about_sizes
from sasp_core.splits.make.plan import Plan
from sasp_core.splits.make.recording import Account, record_split
from sasp_core.splits.model import DROPPED, Partition
from sasp_core.splits.store.manifest import Split


@dataclass(frozen=True, eq=False, repr=False)
class Revision:
    split: Split
    changes: list[tuple[str, str, str]]  # image, from, to

    def __repr__(self) -> str:
        return f"<Revision of {len(self.changes):,} images, giving {self.split!r}>"

    @property
    def cost(self) -> list[tuple[str, str, int]]:
        """From, to, and how many images."""
        moves = Counter((old, new) for _, old, new in self.changes)
        return sorted((old, new, count) for (old, new), count in moves.items())


def revised_split(
    analysis: Analysis,
    settings: Settings,
    partition: Partition,
    cluster_of_image: NDArray[np.int32],
    shares: NDArray[np.float64],
    account: Account,
) -> Split:
    """`shares` are the folds' targets. A fold whose share is 0, as a kept test set's is, is not measured."""
    is_listed, fold_of_image = analysis.dataset.is_decodable, partition.fold_of_image
    keys = cluster_of_image.astype(np.int64) * (len(shares) + 1) + fold_of_image  # no cluster spans two folds
    clusters = np.full(len(keys), -1, np.int32)
    clusters[is_listed] = np.unique(keys[is_listed], return_inverse=True)[1]

    is_target = shares > 0
    place_of_fold = np.append(np.where(is_target, np.cumsum(is_target) - 1, DROPPED), DROPPED)
    is_measured = place_of_fold[fold_of_image] != DROPPED
    measured = np.where(is_measured, clusters, -1)
    fold_of_cluster = np.full(clusters.max() + 1, DROPPED, np.int32)
    fold_of_cluster[clusters[is_measured]] = place_of_fold[fold_of_image[is_measured]]
    totals = totals_by(measured, balance_columns(analysis.dataset.counts, is_measured)[0], len(fold_of_cluster))
    plan = Plan(measured, fold_of_cluster, totals, shares[is_target] / shares.sum())
    account = replace(account, notices=[*account.notices, *about_sizes(plan)])
    return record_split(analysis, settings, partition, clusters, plan, account)
