"""Repairing an existing split. The cost is known before anything is written."""

import numpy as np
from numpy.typing import NDArray

from sasp_core.codes import Code
from sasp_core.errors import SplitError
from sasp_core.fixes import Fix
from sasp_core.links.edges import sides_of
from sasp_core.links.graph import LinkGraph
from sasp_core.notices import Notice, Remedy
from sasp_core.progress import Progress, silent
from sasp_core.rows import Subset
from sasp_core.search.components import components, merged
from sasp_core.splits.existing import Existing
from sasp_core.splits.make.account import Account
from sasp_core.splits.make.layout import layout_if_named, settings_of_shape
from sasp_core.splits.make.pinning import refuse_parted, sparing_pins
from sasp_core.splits.make.plan import MIN_FILL
from sasp_core.splits.make.planner import Choice
from sasp_core.splits.make.shedding import linked_to_test
from sasp_core.splits.model import DROPPED, Partition, frozen_folds
from sasp_core.splits.revise.adopting import left_out, roles
from sasp_core.splits.revise.revision import Revision
from sasp_core.splits.store.record import Caveat, CutRecord, Drop
from sasp_core.splits.verify import too_similar


def repair_existing(existing: Existing, *, move_test: bool = False, progress: Progress = silent) -> Revision:
    """Frozen folds, such as test, keep their images unless `move_test`. What is linked to them is dropped instead."""
    analysis, given, dataset = existing.analysis, existing.given, existing.analysis.dataset
    demands = (rules := existing.rules).demands
    demands.refuse_contradictions(given.partition.fold_names)
    is_given_test = rules.is_test & ~(dataset.usable & move_test)
    if len(np.unique(given.partition.fold_of_image[given.partition.is_placed & dataset.usable])) < 2:
        raise SplitError("Only one fold of this split has images with labels, so it cannot be repaired.", Fix.NEW_SPLIT)
    listed = demands.imposed_on(given.partition.with_test(is_given_test)).among(dataset.usable)
    if not move_test:
        is_given_test |= given.partition.is_test & dataset.is_decodable & ~demands.is_out & ~demands.is_pinned
    is_frozen = frozen_folds(listed.fold_names) & (not move_test)
    is_kept = listed.images_in(is_frozen)
    shed = _shed(analysis.graph, listed, is_frozen, is_given_test, progress)
    shed = sparing_pins(demands, analysis.graph, is_given_test | is_kept, shed, progress)
    clusters, fold_of_image = _mended(existing, listed, listed.is_placed & ~is_kept & ~shed, progress)
    after = Partition(listed.fold_names, np.where(is_kept & ~shed, listed.fold_of_image, fold_of_image))
    _check_sizes(after, listed, existing.settings.allow_uneven)

    (rows, folds), new_names = given.partition.sides, after.name_of_image
    moves = zip(rows, np.array(given.partition.fold_names)[folds].tolist(), new_names[rows].tolist(), strict=True)
    changes = [(dataset.images[row], old, new) for row, old, new in moves if old != new]
    cut = given.ours.record.cut if given.ours else None
    cut = CutRecord(kind=cut.kind, divides_groups=False, groups=[]) if cut else None
    applies = {Caveat.KEPT_TEST: is_kept.any(), Caveat.CUT: cut is not None}
    settings = existing.settings.but(tau=1.0, method="sasp", cut=None)
    if not (given.ours and layout_if_named(settings, listed.fold_names)):
        settings = settings.but(**settings_of_shape(listed.size_of_fold))
    account = Account(
        analysis,
        settings,
        after,
        clusters,
        np.where(is_frozen, 0.0, listed.sizes),
        Choice(1.0, "A repaired split follows proven links only."),
        [
            Notice(Code.MENDED, {"count": len(changes)}),
            *(one for one in given.notices if one.code is not Code.FOLDS_EDITED),
        ],
        [caveat for caveat in applies if applies[caveat]],
        {Drop.LINKED_TO_TEST: int(shed.sum()), **left_out(listed, dataset)},
        role_of_image=roles(existing, after),
        cut=cut,
        demands=demands,
    )
    return Revision(account.verified(progress), changes)


def _shed(
    graph: LinkGraph, listed: Partition, is_frozen: NDArray[np.bool_], is_test: Subset, progress: Progress
) -> Subset:
    """The images that are linked to the test set, and then to each other frozen fold in turn."""
    others, shed = listed.is_placed, np.zeros_like(is_test)
    remedies = Remedy(Fix.MOVE_TEST), Remedy(Fix.NEW_SPLIT)
    for is_kept in (is_test, *((listed.fold_of_image == fold) & ~is_test for fold in np.flatnonzero(is_frozen))):
        others = others & ~is_kept
        if (is_kept & ~shed).any():
            shed |= linked_to_test(graph, is_kept & ~shed, others & ~shed, progress, *remedies)
    return shed


def _check_sizes(after: Partition, listed: Partition, allow_uneven: bool) -> None:
    fill = after.sizes / listed.sizes
    worst = fill.argmin()
    if fill[worst] > 0 and (fill[worst] >= MIN_FILL or allow_uneven):
        return
    fixes = (Fix.NEW_SPLIT, Fix.ALLOW_UNEVEN) if fill[worst] else (Fix.NEW_SPLIT,)
    raise SplitError(
        f"A repair would leave {after.fold_names[worst]} with {after.sizes[worst]:,} images, {fill[worst]:.0%} of its "
        "size.",
        *fixes,
    )


def _mended(
    existing: Existing, listed: Partition, is_free: Subset, progress: Progress
) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """Each image's cluster and fold. Only free images link, since a chain through a dropped one leaks nothing."""
    graph, rules, (rows, folds) = existing.analysis.graph, existing.rules, listed.sides
    edges, is_vote = graph.edges(is_free), is_free[rows]
    clusters = components(len(is_free), edges.a, edges.b)
    is_fixed = is_free & ((rules.demands.pin_of_image != "") | rules.demands.is_named)
    pins = np.where(is_fixed, listed.fold_of_image, -1)
    while True:
        refuse_parted(rules.demands, clusters, pins)
        votes = np.zeros((clusters.max() + 1, len(listed.fold_names)))
        np.add.at(votes, (clusters[rows[is_vote]], folds[is_vote]), np.where(is_fixed[rows[is_vote]], len(rows), 1))
        fold_of_image = _by_majority(votes)[clusters]
        left = graph.across(sides_of(fold_of_image), progress)
        a, b = map(np.append, (left.a, left.b), too_similar(graph, fold_of_image, rules, progress))
        if not len(a):
            return clusters, fold_of_image
        clusters = merged(clusters, a, b)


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
