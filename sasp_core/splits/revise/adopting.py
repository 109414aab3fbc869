"""Somebody else's split as one of ours, so that it can be saved, exported and trained on as it is."""

import numpy as np

from sasp_core.splits.existing import Existing, partition_of
from sasp_core.splits.make.layout import settings_of_shape
from sasp_core.splits.make.planner import Choice
from sasp_core.splits.make.recording import Account
from sasp_core.splits.model import DROPPED, Partition
from sasp_core.splits.revise.revision import revised_split
from sasp_core.splits.store.manifest import Split
from sasp_core.splits.store.record import Caveat, Drop


def adopted(existing: Existing) -> Split:
    """No image moves, so any leak stays. An image that is listed twice counts as held out."""
    if existing.ours:
        return existing.ours
    analysis, dataset = existing.analysis, existing.analysis.dataset
    listed = partition_of(existing.listed, len(dataset))
    partition = Partition(listed.fold_names, np.where(dataset.usable, listed.fold_of_image, DROPPED))
    settings = existing.settings.but(tau=1.0, method="sasp", cut=None, **settings_of_shape(partition.size_of_fold))
    is_unlisted = dataset.usable & (partition.fold_of_image == DROPPED)
    account = Account(
        Choice(1.0, "The folds were given, and make no promise."),
        existing.listed.notices,
        [Caveat.GIVEN, *[Caveat.KEPT_TEST] * ("test" in partition.fold_names)],
        {
            Drop.UNKNOWN_LABELS: int((dataset.is_decodable & ~dataset.usable).sum()),
            Drop.UNLISTED: int(is_unlisted.sum()),
        },
    )
    shares = partition.sizes.astype(float)
    return revised_split(analysis, settings, partition, analysis.graph.cluster_of_image, shares, account)
