"""Adding new images to one of our splits, without moving the old ones."""

import numpy as np
from numpy.typing import NDArray

from sasp_core.errors import SplitError
from sasp_core.fixes import Fix
from sasp_core.links.analysis import Analysis, analyse
from sasp_core.notices import Code, Notice, Remedy
from sasp_core.progress import Progress, silent
from sasp_core.rows import Subset
from sasp_core.search.components import in_order, merged
from sasp_core.splits.existing import Existing, verdicts_for
from sasp_core.splits.make.layout import layout_if_named
from sasp_core.splits.make.planner import Choice
from sasp_core.splits.make.recording import Account
from sasp_core.splits.model import DROPPED, Partition
from sasp_core.splits.revise.placing import Placer
from sasp_core.splits.revise.revision import Revision, revised_split
from sasp_core.splits.store.manifest import Split
from sasp_core.splits.store.opening import Changes
from sasp_core.splits.store.record import Caveat, Drop


def extend_split(old: Split, changes: Changes, device: str = "auto", progress: Progress = silent) -> Revision:
    settings = old.settings.but(device=device)
    verdicts, about_verdicts = verdicts_for(old)
    analysis = analyse(old.dataset, settings, progress, verdicts)
    images, names = analysis.dataset.images, old.partition.fold_names
    is_new, fold_of_image = _what_stays(old, changes, analysis)
    sizes = Partition(names, fold_of_image).sizes
    if not sizes.all():
        raise SplitError(f"No image of {names[sizes.argmin()]} is left in the dataset. Make a new split.")

    is_waiting = is_new & analysis.dataset.usable & (fold_of_image == DROPPED)
    shares = _targets(old, sizes)
    fold_of_image, family_of_image = Placer(analysis, old, fold_of_image, is_waiting, progress).place(shares)
    after = Partition(names, fold_of_image)
    clusters = np.where(is_new, old.cluster_of_image.max() + 1 + family_of_image, old.cluster_of_image)
    clusters = _joined_within_folds(analysis, clusters, fold_of_image, is_waiting, old.tau)

    bridges = [images[row] for row in np.flatnonzero(is_waiting & (fold_of_image == DROPPED))]
    notices = [Notice(Code.EXTENDED, {"changes": changes.describe() or "no change"})]
    if bridges:
        notices.append(Notice(Code.BRIDGES_DROPPED, {"images": bridges}))
    divided = analysis.graph.of_metadata.divided_by(fold_of_image)
    if divided and old.record.cut and old.record.cut.divides_groups:
        notices.append(Notice(Code.GROUPS_DIVIDED, {"count": divided}))
    account = Account(
        Choice(old.tau, "As in the earlier split."),
        [*notices, *about_verdicts, *_old_leaks(Existing.of(analysis, old), fold_of_image)],
        [caveat for caveat in old.record.exceptions if caveat != Caveat.DIFFERENT_VERDICTS],
        old.record.dropped | {Drop.BRIDGE: old.record.dropped.get(Drop.BRIDGE, 0) + len(bridges)},
        cut=old.record.cut,
    )
    new_names = after.name_of_image
    moves = [(images[row], "new", str(new_names[row])) for row in np.flatnonzero(is_new)]
    return Revision(revised_split(analysis, settings, after, clusters, shares, account), moves)


def _what_stays(old: Split, changes: Changes, analysis: Analysis) -> tuple[Subset, NDArray[np.int32]]:
    """Which images are new, and the folds of those that are old or only renamed."""
    dataset = analysis.dataset
    new_names = {*changes.added, *changes.changed, *(problem.file for problem in old.record.undecodable)}
    is_new = np.array([image in new_names for image in dataset.images]) & dataset.is_decodable
    fold_of_image = np.where(dataset.is_decodable, old.partition.fold_of_image, DROPPED)
    digests = analysis.features.sha256[is_new].astype(str)
    fold_of_image[is_new] = [changes.fold_of_gone.get(digest, DROPPED) for digest in digests]
    return is_new, fold_of_image


def _targets(old: Split, sizes: NDArray[np.intp]) -> NDArray[np.float64]:
    """The shares that were asked for, or else those that the folds had; 0 for a test set, which is frozen."""
    names, shares = old.partition.fold_names, sizes / sizes.sum()
    if layout := layout_if_named(old.settings, names):
        if "test" in names:
            layout = layout.with_test(shares[names.index("test")])
        shares = layout.shares[[layout.names.index(name) for name in names]]
    return np.where(np.array(names) == "test", 0.0, shares)


def _old_leaks(existing: Existing, fold_of_image: NDArray[np.int32]) -> list[Notice]:
    """Groups or verdicts that came after the split may link old images, which must not move."""
    edges = existing.graph.edges(fold_of_image != DROPPED)
    count = np.count_nonzero(fold_of_image[edges.a] != fold_of_image[edges.b])
    return [Notice(Code.OLD_LEAKS, {"count": count}, (Remedy(Fix.REPAIR),))] if count else []


def _joined_within_folds(
    analysis: Analysis, clusters: NDArray[np.int32], fold_of_image: NDArray[np.int32], is_new: Subset, tau: float
) -> NDArray[np.int32]:
    """New images join the clusters that they are linked to."""
    proven = analysis.graph.edges(fold_of_image != DROPPED)
    proven = proven.take(is_new[proven.a] | is_new[proven.b])
    new, similar = analysis.graph.similar.listed(tau, is_new)
    a, b = np.append(proven.a, new), np.append(proven.b, similar)
    are_together = (fold_of_image[a] == fold_of_image[b]) & (fold_of_image[a] != DROPPED)
    return merged(in_order(clusters + 1), a[are_together], b[are_together])
