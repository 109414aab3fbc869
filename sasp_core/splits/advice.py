"""What users must be told about a split, in words: why one is impossible, and where one falls short."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from sasp_core.dataset.frames import GAP, SEQUENCE
from sasp_core.dataset.proposals import BY_SEQUENCE
from sasp_core.errors import SplitError
from sasp_core.links.analysis import Analysis
from sasp_core.settings import GroupSource, Settings
from sasp_core.splits.balance import totals_by
from sasp_core.splits.cut import oversized
from sasp_core.splits.partition import Partition
from sasp_core.splits.planner import Plan, Planner
from sasp_core.words import shell_command

MIN_FILL = 0.5
_LOPSIDED = 0.25
_CUTS = (
    "cut it into contiguous blocks by frame number (--cut frames) or where its links are thinnest (--cut graph), "
    "dropping the images at the seams"
)


class TooFewClustersError(SplitError):
    """Proven links alone rule out the folds that were asked for."""


def check_possible(planner: Planner, analysis: Analysis, settings: Settings) -> None:
    sizes, folds = np.bincount(planner.unit_of_image), len(planner.layout)
    cut = "" if settings.cut or sizes.max() == 1 else f", or {_CUTS}"
    if len(sizes) == 1 < sizes.max():
        cause = (
            "one group"
            if len(analysis.groups.names) == 1
            else "shared pixels, as in one long pan or from a fixed camera"
        )
        raise TooFewClustersError(
            f"There is one independent scene: all {sizes.sum():,} images are held together by {cause}, and 1 cluster "
            f"cannot fill {folds} folds. Add other scenes{cut}."
        )
    if len(sizes) < folds:
        kind = "groups" if len(sizes) == len(analysis.groups.names) else "images" if sizes.max() == 1 else "clusters"
        raise TooFewClustersError(f"{len(sizes)} {kind} cannot fill {folds} folds. Use fewer folds{cut}.")
    if settings.method == "sasp" and not settings.allow_uneven and (fill := planner.proven.fill).min() < MIN_FILL:
        raise TooFewClustersError(
            f"Proven links hold {sizes.max():,} of {sizes.sum():,} images in one cluster, which leaves "
            f"{planner.layout.names[fill.argmin()]} at {fill.min():.0%} of its size. Use fewer folds{cut}, "
            "or accept uneven folds (--allow-uneven)."
        )


def about_plan(plan: Plan, planner: Planner, settings: Settings) -> list[str]:
    if np.abs(plan.fill - 1).max() <= _LOPSIDED or plan.cluster_sizes.max() == 1:
        return []
    sizes = plan.loads[:, 0]
    text = (
        f"The folds are lopsided, from {sizes.min():,.0f} to {sizes.max():,.0f} images: "
        f"the largest cluster holds {plan.cluster_sizes.max():,}."
    )
    proven = np.bincount(planner.unit_of_image)
    if not settings.cut and oversized(proven, plan.shares)[0]:
        return [f"{text} You can {_CUTS}."]
    return [f"{text} A higher τ would divide it." if plan.cluster_sizes.max() > proven.max() else text]


def sequence_source(analysis: Analysis) -> GroupSource:
    """The groups that keep each sequence of frames whole."""
    titles = (BY_SEQUENCE, "parent folder")
    return next((one.source for one in analysis.proposals if one.title in titles), GroupSource(pattern=SEQUENCE))


def ignored_sequence(partition: Partition, analysis: Analysis) -> list[str]:
    if not analysis.is_sequence:
        return []
    beside = analysis.frames.beside_another_fold(partition.fold_of_image)
    if not beside.any():
        return []
    option = shell_command(Settings.among(sequence_source(analysis).settings).flags())
    return [
        f"The file names show frames in sequence, and {beside.sum() / partition.sizes.sum():.0%} of the images "
        f"({beside.sum():,}) have a frame at most {GAP} away in another fold. Pixels cannot prove every such link. "
        f"To keep sequences whole, use: {option} --cut frames"
    ]


def missing_classes(partition: Partition, analysis: Analysis) -> list[str]:
    dataset, names = analysis.dataset, np.array(partition.fold_names)
    loads = totals_by(partition.fold_of_image, dataset.counts, len(names)).toarray()
    lacking = np.flatnonzero((loads == 0).any(axis=0) & loads.any(axis=0))
    gaps = [f"{dataset.class_names[at]} is missing from {', '.join(names[loads[:, at] == 0])}" for at in lacking[:8]]
    more = f"; and {len(lacking) - len(gaps):,} more classes" * (len(lacking) > len(gaps))
    return [f"Some folds cannot score some classes: {'; '.join(gaps)}{more}."] if gaps else []


def about_search(search: Mapping[str, Any]) -> list[str]:
    if search["exact"]:
        return []
    measured = (
        "No sampled pair lies above τ, so its recall is unknown"
        if search["recall"] is None
        else f"It finds {search['recall']:.2%} of {search['recall_pairs']:,} sampled pairs above τ"
    )
    return [f"The search is approximate ({search['index']}). {measured}. An audit of this split checks it exactly."]
