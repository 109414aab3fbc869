"""Mending an existing split. The cost is known before anything is written."""

import numpy as np
from numpy.typing import NDArray

from sasp_core.dataset.structure.fold_table import Listed
from sasp_core.errors import SplitError
from sasp_core.fixes import Fix
from sasp_core.links.edges import sides_of
from sasp_core.notices import Code, Notice
from sasp_core.progress import Progress, silent
from sasp_core.rows import Subset
from sasp_core.search.components import components, merged
from sasp_core.settings import Settings
from sasp_core.splits.existing import Existing, partition_of
from sasp_core.splits.make.layout import layout_if_named, settings_of_shape
from sasp_core.splits.make.plan import MIN_FILL
from sasp_core.splits.make.planner import Choice
from sasp_core.splits.make.pool import MAX_SHED
from sasp_core.splits.make.recording import Account
from sasp_core.splits.model import DROPPED, Partition
from sasp_core.splits.revise.revision import Revision, revised_split
from sasp_core.splits.store.record import Caveat, Drop


def repair_existing(existing: Existing, *, move_test: bool = False, progress: Progress = silent) -> Revision:
    """Test images stay test images unless `move_test`; the images linked to them are dropped instead."""
    dataset, listed = existing.analysis.dataset, existing.listed
    before = partition_of(listed, len(dataset))
    is_listed, is_test = before.fold_of_image != DROPPED, np.zeros(len(dataset), bool)
    is_test[before.rows("test")] = not move_test
    others = is_listed & ~is_test
    shed = existing.graph.linked_to(is_test, others, progress)
    if shed.sum() > MAX_SHED * others.sum():
        raise SplitError(
            f"The test set is beyond saving: {shed.sum():,} of the {others.sum():,} other images have a proven link "
            "to it.",
            Fix.MOVE_TEST,
            Fix.NEW_SPLIT,
        )
    clusters, fold_of_image = _mended(existing, others & ~shed, progress)
    after = Partition(listed.fold_names, np.where(is_test, before.fold_of_image, fold_of_image))
    _check_sizes(after, listed, existing.settings.allow_uneven)

    has_moved = after.fold_of_image[listed.row] != listed.fold
    moves, new_names = zip(listed.row[has_moved], listed.fold[has_moved], strict=True), after.name_of_image
    changes = [(dataset.images[row], listed.fold_names[fold], str(new_names[row])) for row, fold in moves]
    cut = (
        existing.ours.record.cut
        if existing.ours and existing.settings.group_source == existing.ours.settings.group_source
        else None
    )
    applies = {Caveat.KEPT_TEST: is_test.any(), Caveat.CUT: cut is not None}
    account = Account(
        Choice(1.0, "A mended split follows proven links only."),
        [Notice(Code.MENDED, {"count": len(changes)}), *listed.notices],
        [caveat for caveat in applies if applies[caveat]],
        {Drop.LINKED_TO_TEST: int(shed.sum()), Drop.UNLISTED: int((dataset.is_decodable & ~is_listed).sum())},
        cut=cut,
    )
    is_kept = (np.array(listed.fold_names) == "test") & is_test.any()
    shares = np.where(is_kept, 0.0, listed.sizes)
    return Revision(revised_split(existing.analysis, _settings(existing), after, clusters, shares, account), changes)


def _settings(existing: Existing) -> Settings:
    """What the mended split records: the shape that it has, and no similarity."""
    listed, settings = existing.listed, existing.settings
    settings = settings.but(tau=1.0, method="sasp", cut=None)
    if existing.ours and layout_if_named(settings, listed.fold_names):
        return settings
    return settings.but(**settings_of_shape(dict(zip(listed.fold_names, listed.sizes.tolist(), strict=True))))


def _check_sizes(after: Partition, listed: Listed, allow_uneven: bool) -> None:
    fill = after.sizes / listed.sizes
    worst = fill.argmin()
    if fill[worst] > 0 and (fill[worst] >= MIN_FILL or allow_uneven):
        return
    fixes = (Fix.NEW_SPLIT, Fix.ALLOW_UNEVEN) if fill[worst] else (Fix.NEW_SPLIT,)
    raise SplitError(
        f"Mending would leave {after.fold_names[worst]} with {after.sizes[worst]:,} images, {fill[worst]:.0%} of its "
        "size.",
        *fixes,
    )


def _mended(existing: Existing, is_free: Subset, progress: Progress) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """Each image's cluster and fold. Only free images link, since a chain through a dropped one leaks nothing."""
    edges, listed = existing.graph.edges(is_free), existing.listed
    clusters, is_vote = components(len(is_free), edges.a, edges.b), is_free[listed.row]
    while True:
        votes = np.zeros((clusters.max() + 1, len(listed.fold_names)))
        np.add.at(votes, (clusters[listed.row[is_vote]], listed.fold[is_vote]), 1)
        fold_of_image = _by_majority(votes)[clusters]
        left = existing.graph.across(sides_of(fold_of_image), progress)
        if not len(left):
            return clusters, fold_of_image
        clusters = merged(clusters, left.a, left.b)


def _by_majority(votes: NDArray[np.float64]) -> NDArray[np.int32]:
    """Each cluster's fold: the one that lists most of it, which moves the fewest images.

    A tie goes to the fold that has lost the largest share so far. Unlisted clusters are dropped.
    """
    totals = votes.sum(axis=1)
    is_best = votes == votes.max(axis=1, keepdims=True)
    fold_of_cluster = np.where(totals > 0, votes.argmax(axis=1), DROPPED).astype(np.int32)
    is_tied = (totals > 0) & (is_best.sum(axis=1) > 1)
    is_settled = (totals > 0) & ~is_tied
    sizes = np.bincount(fold_of_cluster[is_settled], totals[is_settled], votes.shape[1]).astype(float)
    before = np.maximum(votes.sum(axis=0), 1)
    for cluster in np.flatnonzero(is_tied):
        fold_of_cluster[cluster] = np.where(is_best[cluster], sizes / before, np.inf).argmin()
        sizes[fold_of_cluster[cluster]] += totals[cluster]
    return fold_of_cluster
