"""The one verifier. It knows nothing of how the folds were made, and excuses nothing."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sasp_core.codes import Code
from sasp_core.dataset.structure.frames import GAP
from sasp_core.fixes import Fix
from sasp_core.links.analysis import Analysis
from sasp_core.links.edges import Kind, Strength
from sasp_core.links.graph import LinkGraph
from sasp_core.notices import Notice, Remedy
from sasp_core.progress import Progress, silent
from sasp_core.rows import Rows
from sasp_core.search.components import sizes_of
from sasp_core.splits.balance import totals_by
from sasp_core.splits.demands import Demands, one_hot
from sasp_core.splits.gaps import MANY, about_gaps
from sasp_core.splits.leaks import Leaks, find_leaks
from sasp_core.splits.model import Partition, held_out_folds
from sasp_core.splits.rules import Rules

VERSION = 2
"""It changes whenever the findings would, so that stored splits are verified again."""

_NEARLY = 0.9
_UNEVEN = 0.15
_NOISE = 5e-4  # by which a cosine differs between machines, and in caches that a GPU filled in half precision


@dataclass(frozen=True, eq=False)
class Verification:
    partition: Partition  # as checked: without the images that do not decode, and with every given test image
    proven: Leaks
    likely: Leaks  # by hints, relatives and backdrops
    too_similar: tuple[Rows, Rows]  # pairs that break the promise about τ
    findings: tuple[Notice, ...]


def verify(
    analysis: Analysis, folds: Partition, rules: Rules, unread: Sequence[str] = (), progress: Progress = silent
) -> Verification:
    """Which links cross these folds, which rules they break, and what could not be checked.

    Args:
        analysis: The dataset and its links.
        unread: Images that should be in `folds`, but are missing, unreadable or in no fold.
    """
    dataset, graph = analysis.dataset, analysis.graph
    unread = [*unread, *dataset.names_in(folds.is_placed & ~dataset.is_decodable)]
    partition = folds.with_test(rules.is_test & ~folds.is_placed).among(dataset.is_decodable)
    proven, likely = find_leaks(graph, partition, progress), find_leaks(graph.likely, partition, progress)
    close = too_similar(graph, folds.fold_of_image, rules, progress)
    findings = (
        *_about_proofs(analysis, partition, proven),
        *_about_groups(analysis, partition),
        *_about_rules(analysis, partition, rules, np.union1d(*close)),
        *_about_demands(folds, rules.demands),
        *_about_hints(analysis, partition, likely.besides(proven, partition)),
        *about_gaps(analysis, partition, unread),
        *_about_sequences(analysis, partition),
        *_about_videos(analysis, partition),
        *_about_scenes(partition, rules),
    )
    return Verification(partition, proven, likely, close, findings)


def too_similar(
    graph: LinkGraph, fold_of_image: NDArray[np.int32], rules: Rules, progress: Progress
) -> tuple[Rows, Rows]:
    """Pairs that break the promise about τ. Every image that does is in one."""
    if rules.tau == 1:
        return np.empty(0, np.intp), np.empty(0, np.intp)
    return graph.similar.across(rules.tau + _NOISE, fold_of_image, rules.scope_of_image, progress)


def _phrases(leaks: Leaks, kinds: tuple[Kind, ...]) -> dict[str, int]:
    return {kind.phrase: count for kind, count in leaks.by_kind(kinds).items() if count}


def _about_proofs(analysis: Analysis, partition: Partition, proven: Leaks) -> list[Notice]:
    kinds = analysis.graph.kinds
    leaks = proven.of_content(kinds).held_out(partition).by_image(partition)
    return [Notice(Code.LINKS_CROSS, {"count": len(leaks), "kinds": _phrases(leaks, kinds)})] if len(leaks) else []


def divided_groups(graph: LinkGraph, partition: Partition) -> list[str]:
    return [groups.names[key] for groups in graph.of_metadata.keys for key in partition.divided(groups.key_of_image)]


def _about_groups(analysis: Analysis, partition: Partition) -> list[Notice]:
    names = divided_groups(analysis.graph, partition)
    return [Notice(Code.GROUPS_DIVIDED, {"count": len(names), "groups": names})] if names else []


def _about_rules(analysis: Analysis, partition: Partition, rules: Rules, close: Rows) -> list[Notice]:
    dataset, is_elsewhere, notices = analysis.dataset, partition.is_placed & ~partition.is_test, []
    for code, is_test in ((Code.TEST_NOT_KEPT, rules.is_test), (Code.TEST_USED, rules.is_released)):
        if images := dataset.names_in(is_test & is_elsewhere):
            notices.append(Notice(code, {"images": images}))
    if len(close):
        notices.append(Notice(Code.TAU_BROKEN, {"images": [dataset.images[row] for row in close], "tau": rules.tau}))
    return notices


def _about_demands(partition: Partition, demands: Demands) -> list[Notice]:
    dataset, notices = demands.analysis.dataset, demands.lapsed(partition)
    is_astray = (demands.pin_of_image != partition.name_of_image) & (demands.pin_of_image != "")
    is_astray &= partition.is_placed & ~demands.is_out
    for code, images in ((Code.PINS_BROKEN, is_astray), (Code.NOT_DROPPED, demands.is_out & partition.is_placed)):
        notices += [Notice(code, {"images": dataset.names_in(images)})] if images.any() else []
    for name, column in {name: column for name, _, column in demands.conditions}.items():
        if images := dataset.names_in((column.group_of_image < 0) & partition.is_placed & ~partition.is_test):
            notices.append(Notice(Code.NO_VALUE, {"images": images, "column": name}))
    is_open = partition.is_placed & ~partition.is_frozen
    for name, column in demands.balanced.items():
        loads = totals_by(np.where(is_open, partition.fold_of_image, -1), one_hot(column), len(partition.fold_names))
        due = np.outer(sizes := loads.sum(axis=1), loads.sum(axis=0)) / max(1, sizes.sum())
        # Half an image of each value is rounding.
        astray = np.maximum(np.abs(loads.toarray() - due) - 0.5, 0).sum(axis=1) / np.maximum(2 * sizes, 1)
        if astray.max() > _UNEVEN:
            data = {"column": name, "share": float(astray.max()), "fold": partition.fold_names[astray.argmax()]}
            notices.append(Notice(Code.COLUMN_UNEVEN, data))
    return notices


def _about_hints(analysis: Analysis, partition: Partition, likely: Leaks) -> list[Notice]:
    kinds = analysis.graph.kinds
    hinted = likely.only(kinds, lambda kind: kind.strength is Strength.HINT)
    if not len(hinted.held_out(partition)):
        return []
    suspects = hinted.held_out(partition).into_training(partition)
    held_out = int(partition.sizes[held_out_folds(partition.fold_names)].sum())
    if len(suspects) >= MANY * held_out:
        data = {"count": len(suspects), "held_out": held_out, "kinds": _phrases(suspects, kinds)}
        return [Notice(Code.MANY_LIKELY, data)]
    return [Notice(Code.HINTS_PARTED, {"count": len(np.unique(hinted.a)), "kinds": list(_phrases(hinted, kinds))})]


def _about_sequences(analysis: Analysis, partition: Partition) -> list[Notice]:
    """Where frames are no links, since hints are off."""
    if analysis.uses_hints or analysis.sequences.sequence.max() < 0:
        return []
    near = analysis.in_sequence.sides_linked(partition.fold_of_image, len(partition.fold_names))
    count = int(((near.sum(axis=1) > 1) & partition.is_placed).sum())
    data = {"count": count, "share": count / int(partition.is_placed.sum()), "gap": GAP}
    return [Notice(Code.SEQUENCE_PARTED, data, (Remedy(Fix.USE_HINTS, {"hints": True}),))] if count else []


def _about_videos(analysis: Analysis, partition: Partition) -> list[Notice]:
    """Those that are no groups, as there are too few."""
    files, groups = analysis.holders.files, set(divided_groups(analysis.graph, partition))
    names = [files.names[key] for key in partition.divided(files.group_of_image) if files.names[key] not in groups]
    return [Notice(Code.VIDEOS_CUT, {"count": len(names), "videos": names})] if names else []


def _about_scenes(partition: Partition, rules: Rules) -> list[Notice]:
    scene = np.where(partition.is_placed & ~rules.is_test, rules.scene_of_image, -1)
    sizes = sizes_of(scene)
    divided = sizes[partition.divided(scene)]
    if not len(divided):
        return []
    data = {"count": len(divided), "scenes": int(np.count_nonzero(sizes)), "images": int(divided.sum())}
    fold = int(np.count_nonzero(scene >= 0) / len(np.unique(partition.fold_of_image[scene >= 0])))
    if _NEARLY * fold < divided.max() <= sizes.sum() / 2:  # a larger one is rather the subject of the whole dataset
        return [Notice(Code.SCENES_TOO_LARGE, data | {"largest": int(divided.max()), "fold": fold})]
    return [Notice(Code.SCENES_DIVIDED, data)]
