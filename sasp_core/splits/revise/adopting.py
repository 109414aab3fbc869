"""Somebody else's split as one of ours, so that it can be saved, exported and trained on as it is."""

import numpy as np
from numpy.typing import NDArray

from sasp_core.dataset.model import Dataset
from sasp_core.progress import Progress, silent
from sasp_core.splits.existing import Existing
from sasp_core.splits.make.account import Account
from sasp_core.splits.make.layout import settings_of_shape
from sasp_core.splits.make.planner import Choice
from sasp_core.splits.model import Partition
from sasp_core.splits.rules import ORDINARY, RELEASED, WAITING
from sasp_core.splits.store.manifest import Split
from sasp_core.splits.store.record import Caveat, Drop
from sasp_core.splits.store.sealing import checked


def adopted(existing: Existing, progress: Progress = silent) -> Split:
    """No image moves, so any leak stays. An image that is listed twice counts as held out."""
    if existing.given.ours:
        return checked(existing.given.ours, progress, existing.settings.device)
    analysis, dataset = existing.analysis, existing.analysis.dataset
    partition = existing.given.partition.once.among(dataset.usable)
    return Account(
        analysis,
        existing.settings.but(tau=1.0, method="sasp", cut=None, **settings_of_shape(partition.size_of_fold)),
        partition,
        analysis.graph.cluster_of_image,
        partition.sizes.astype(float),
        Choice(1.0, "The folds were given, and make no promise."),
        existing.given.notices,
        [Caveat.GIVEN, *[Caveat.KEPT_TEST] * ("test" in partition.fold_names)],
        left_out(partition, dataset),
        role_of_image=roles(existing, partition),
    ).verified(progress)


def roles(existing: Existing, after: Partition) -> NDArray[np.int32]:
    """For folds that follow those given. An image that was frozen must never come back to be trained on."""
    dataset, given = existing.analysis.dataset, existing.given
    waits = ~dataset.usable & ~given.partition.is_frozen
    if given.ours:
        waits &= given.partition.is_placed
        waits |= given.ours.role_of_image == WAITING
    waits[[dataset.row_of_image[image] for image in given.uncovered]] = True
    is_released = existing.rules.is_released | (existing.rules.is_test & after.is_placed & ~after.is_test)
    return np.select([is_released, waits & ~after.is_placed], [RELEASED, WAITING], ORDINARY)


def left_out(partition: Partition, dataset: Dataset) -> dict[Drop, int]:
    return {
        Drop.UNKNOWN_LABELS: int((dataset.is_decodable & ~dataset.usable).sum()),
        Drop.UNLISTED: int((dataset.usable & ~partition.is_placed).sum()),
    }
