"""Adding new images to one of our splits, without moving the old ones."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from sasp_core.errors import SplitError
from sasp_core.links.analysis import Analysis, Source, analyse
from sasp_core.links.proven import Evidence, joined, star
from sasp_core.links.verdicts import read_verdicts
from sasp_core.progress import Progress, silent
from sasp_core.search.components import merged
from sasp_core.search.neighbours import Exempt, Rows, nearest, no_exemptions, pair_codes
from sasp_core.splits.assign import assign
from sasp_core.splits.balance import balance_columns, totals_by
from sasp_core.splits.manifest import open_split, split_folder
from sasp_core.splits.partition import DROPPED, Partition
from sasp_core.splits.record import Caveat, Drop
from sasp_core.splits.repair import Repair, as_split
from sasp_core.splits.repairs import FREE, attach
from sasp_core.words import few


def extend(
    split: str | Path, dataset: Source | None = None, *, device: str = "auto", progress: Progress = silent
) -> Repair:
    """Place a dataset's new and changed images without moving any old one. Writes nothing.

    A new image goes to the fold that it is linked to. One that is linked to two is dropped. The
    rest go where the balance needs them, but a kept test set takes only what was added to it. A renamed
    image keeps its fold.
    """
    old, changes = open_split(split, dataset)
    settings = old.settings.but(device=device, verdicts=None)
    analysis = analyse(old.dataset, settings, progress)
    analysis = analysis.judged(analysis.groups, {**read_verdicts(split_folder(split)), **analysis.proof.all_verdicts})
    images, names = analysis.dataset.images, old.partition.fold_names
    rows = np.array([old.dataset.row_of_image[image] for image in images])
    fold, clusters = old.partition.fold_of_image[rows], old.cluster_of_image[rows]
    is_new = np.isin(images, [*changes.added, *changes.changed])
    fold[is_new] = DROPPED
    fold[is_new] = [
        changes.fold_of_gone.get(digest, DROPPED) for digest in analysis.features.sha256[is_new].astype(str)
    ]
    new = np.flatnonzero(is_new & analysis.dataset.usable & (fold == DROPPED))
    kept_test = names.index("test") if Caveat.KEPT_TEST in old.record.exceptions else None
    columns = balance_columns(analysis.dataset.counts)[0]
    sizes = np.bincount(fold[fold >= 0], minlength=len(names))
    if not sizes.all():
        raise SplitError(f"No image of {names[sizes.argmin()]} is left in the dataset. Make a new split.")

    if kept_test is not None:  # what is added to the dataset's test set is never trained on
        for_test = np.intersect1d(new, analysis.dataset.splits.get("test", new[:0]))
        leaks = np.delete(
            _touches(analysis, fold, for_test, 1.0, len(names), kept_test, progress), kept_test, axis=1
        ).any(axis=1)
        fold[for_test[~leaks]], new = kept_test, np.setdiff1d(new, for_test)
    touches, linked = (
        _touches(analysis, fold, new, old.tau, len(names), kept_test, progress),
        _linker(analysis, new, old.tau),
    )
    if kept_test is not None:
        touches[touches[:, kept_test]] = True  # a link to a kept test set drops an image, as a bridge does
    placed = attach(touches, linked)
    family = np.arange(len(new), dtype=np.int32)
    for at in np.flatnonzero(placed != DROPPED).tolist():
        others = linked(at)
        family[np.isin(family, family[others[placed[others] == placed[at]]])] = family[at]
    fold[new] = placed
    if len(free := np.flatnonzero(placed == FREE)):
        open_folds = np.array([at for at in range(len(names)) if at != kept_test])
        part = np.unique(family[free], return_inverse=True)[1]
        loads, extra = (
            totals_by(fold, columns, len(names)).toarray()[open_folds],
            totals_by(part, columns[new[free]], part.max() + 1),
        )
        used = np.flatnonzero(loads.sum(axis=0) + extra.sum(axis=0))
        shares = sizes[open_folds] / sizes[open_folds].sum()
        fold[new[free]] = open_folds[assign(extra[:, used], shares, settings.seed, loads[:, used])[part]]

    clusters[is_new] = len(old.dataset) + len(changes.missing) + np.flatnonzero(is_new)
    clusters[new] = clusters[new[family]]
    clusters = _joined_within_folds(
        analysis, np.unique(clusters, return_inverse=True)[1].astype(np.int32), fold, new, old.tau
    )
    after, bridges = (
        Partition(names, fold),
        [images[row] for row in np.flatnonzero(is_new & analysis.dataset.usable & (fold == DROPPED))],
    )
    notes = [f"Extended from an earlier split. Images: {changes.describe() or 'no change'}."]
    if bridges:
        notes.append(
            f"{len(bridges):,} new images are dropped, as they link two folds or a kept test set: {few(bridges, 20)}."
        )
    reason = Drop.BRIDGE
    record = {
        "tau_reason": "As in the earlier split.",
        "notes": notes,
        "warnings": _old_leaks(analysis, fold, is_cut=Caveat.CUT in old.record.exceptions),
        "exceptions": old.record.exceptions,
        "dropped": {**old.record.dropped, reason: old.record.dropped.get(reason, 0) + len(bridges)},
    }
    new_names = after.name_of_image
    moves = [(images[row], "new", str(new_names[row])) for row in np.flatnonzero(is_new)]
    return Repair(as_split(analysis, after, clusters, sizes / sizes.sum(), settings, old.tau, record), moves)


def _old_leaks(analysis: Analysis, fold: NDArray[np.int32], *, is_cut: bool) -> list[str]:
    """Groups or verdicts that came after the split may link old images, which must not move."""
    groups = star(np.where((fold >= 0) & (not is_cut), analysis.groups.group_of_image, -1), Evidence.group)
    links = joined([analysis.proof.links, groups])
    count = np.count_nonzero((fold[links.a] != fold[links.b]) & (fold[links.a] >= 0) & (fold[links.b] >= 0))
    return [f"{count:,} proven links join images of different folds. Run sasp repair on this split."] * bool(count)


def _touches(
    analysis: Analysis,
    fold: NDArray[np.int32],
    new: Rows,
    tau: float,
    folds: int,
    kept_test: int | None,
    progress: Progress,
) -> NDArray[np.bool_]:
    """Per new image and fold: is it directly linked to an old image there?"""
    touches, old = np.zeros((len(fold), folds), bool), np.flatnonzero(fold >= 0)
    rows = np.union1d(old, new)
    side = np.where(fold[rows] >= 0, fold[rows], folds)
    links = analysis.proof.across(rows, side, progress)
    links = links.take(side[links.b] < folds)
    touches[rows[links.a], side[links.b]] = True
    group = analysis.groups.group_of_image
    for number in range(folds):
        touches[:, number] |= (group >= 0) & np.isin(group, group[fold == number])
    exempt = Exempt(no_exemptions(len(fold)).family, analysis.proof.different)
    blocks = [old[fold[old] != kept_test]]
    similar = nearest(
        analysis.features.embeddings,
        2,
        labels=fold,
        blocks=blocks,
        queries=new,
        floor=tau,
        exempt=exempt,
        progress=progress,
    )
    rows, slots = np.nonzero(similar.index >= 0)
    touches[rows, fold[similar.index[rows, slots]]] = True
    return touches[new]


def _linker(analysis: Analysis, new: Rows, tau: float) -> Callable[[int], Rows]:
    """For a place in `new`, the places of the new images that are linked to it."""
    embeddings, unit = analysis.features.embeddings[new], analysis.unit_of_image[new]

    def linked(at: int) -> Rows:
        similar = np.flatnonzero(np.minimum(embeddings @ embeddings[at], 1) > tau)
        similar = similar[~np.isin(pair_codes(new[similar], new[at]), analysis.proof.different)]
        return np.union1d(similar, np.flatnonzero(unit == unit[at]))

    return linked


def _joined_within_folds(
    analysis: Analysis, clusters: NDArray[np.int32], fold: NDArray[np.int32], new: Rows, tau: float
) -> NDArray[np.int32]:
    """New images join the clusters that they are linked to."""
    lists = analysis.similarity.neighbours
    places, slots = np.nonzero(lists.cosine[new] > tau)
    proven = joined([analysis.proof.links, star(analysis.groups.group_of_image, Evidence.group)])
    proven = proven.take(np.isin(proven.a, new) | np.isin(proven.b, new))
    a, b = np.append(new[places], proven.a), np.concatenate([lists.index[new[places], slots].astype(np.intp), proven.b])
    together = (fold[a] == fold[b]) & (fold[a] >= 0)
    return merged(clusters, a[together], b[together])
