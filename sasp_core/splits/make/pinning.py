"""Pins on things that move whole. An image's pin is the number of a fold, or -1."""

import numpy as np
from numpy.typing import NDArray

from sasp_core.codes import Code
from sasp_core.links.graph import LinkGraph
from sasp_core.progress import Progress
from sasp_core.rows import Subset
from sasp_core.splits.demands import Demands

Labels = NDArray[np.int32]


def pin_of_label(label_of_image: NDArray[np.integer], pins: Labels | None) -> Labels:
    """The commonest among its images."""
    found = np.full(int(label_of_image.max()) + 1, -1, np.int32)
    if pins is not None and len(rows := np.flatnonzero((pins >= 0) & (label_of_image >= 0))):
        pairs, counts = np.unique([label_of_image[rows], pins[rows]], axis=1, return_counts=True)
        labels, folds = pairs[:, np.argsort(-counts, kind="stable")]
        labels, first = np.unique(labels, return_index=True)
        found[labels] = folds[first]
    return found


def spread(pins: Labels, label_of_image: NDArray[np.integer]) -> Labels:
    """What has a pinned image's label follows it."""
    return np.append(pin_of_label(label_of_image, pins), np.int32(-1))[label_of_image]


def outvoted(label_of_image: NDArray[np.integer], pins: Labels) -> Subset:
    return (pins >= 0) & (label_of_image >= 0) & (pins != spread(pins, label_of_image))


def torn(label_of_image: Labels, pins: Labels | None) -> Labels:
    """Where a label holds pins to several folds, all but the commonest get new labels, after the others."""
    if pins is None or not (is_torn := outvoted(label_of_image, pins)).any():
        return label_of_image
    labels = label_of_image.copy()
    parts = np.unique([label_of_image[is_torn], pins[is_torn]], axis=1, return_inverse=True)[1]
    labels[is_torn] = label_of_image.max() + 1 + parts.ravel()
    return labels


def refuse_parted(
    demands: Demands, cluster_of_image: NDArray[np.integer], pins: Labels, is_cut: Subset | None = None
) -> None:
    """These clusters are proven, so no pins may divide one."""
    clashing = cluster_of_image[outvoted(cluster_of_image, pins)]
    images = (pins >= 0) & np.isin(cluster_of_image, clashing[:1])
    demands.refuse(
        Code.PINS_IN_ONE_BLOCK if is_cut is not None and is_cut[images].any() else Code.PINS_PART_A_LINK, images
    )


def sparing_pins(demands: Demands, graph: LinkGraph, is_test: Subset, shed: Subset, progress: Progress) -> Subset:
    """What is `shed` for the test set's sake. A pin outweighs a suspicion, and contradicts a proof."""
    if (pinned := shed & demands.is_pinned).any() and (linked := graph.linked_to(is_test, pinned, progress)).any():
        demands.refuse(Code.PINS_PART_A_LINK, linked | graph.linked_to(linked, is_test, progress))
    return shed & ~pinned
