"""Somebody else's split as one of ours, so that it can be saved, exported and trained on as it is."""

from sasp_core.dataset.model import Dataset
from sasp_core.progress import Progress, silent
from sasp_core.settings import Settings
from sasp_core.splits.existing import Existing
from sasp_core.splits.make.account import Account
from sasp_core.splits.make.layout import settings_of_shape
from sasp_core.splits.make.planner import Choice
from sasp_core.splits.model import Partition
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
        without_promise(existing.settings, partition, dataset).but(**settings_of_shape(partition.size_of_fold)),
        partition,
        analysis.graph.cluster_of_image,
        partition.sizes.astype(float),
        Choice(1.0, "The folds were given, and make no promise."),
        existing.given.notices,
        [Caveat.GIVEN, *[Caveat.KEPT_TEST] * ("test" in partition.fold_names)],
        left_out(partition, dataset),
    ).verified(progress)


def without_promise(settings: Settings, partition: Partition, dataset: Dataset) -> Settings:
    """For folds that use no similarity, and that may take no notice of the dataset's own test set."""
    ignores_test = (dataset.is_test & partition.is_placed & ~partition.is_test).any()
    return settings.but(tau=1.0, method="sasp", cut=None, resplit=settings.resplit or bool(ignores_test))


def left_out(partition: Partition, dataset: Dataset) -> dict[Drop, int]:
    return {
        Drop.UNKNOWN_LABELS: int((dataset.is_decodable & ~dataset.usable).sum()),
        Drop.UNLISTED: int((dataset.usable & ~partition.is_placed).sum()),
    }
