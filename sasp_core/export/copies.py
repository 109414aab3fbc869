"""The copies of one source image, of which a score should count one."""

from typing import NamedTuple

import numpy as np

from sasp_core.dataset.structure.groups import from_values
from sasp_core.dataset.structure.hints import roboflow_sources
from sasp_core.links.label_agreement import Agreement, all_but_the_best
from sasp_core.rows import Rows, Subset
from sasp_core.search.components import first_with_key, in_order, merged
from sasp_core.splits.store.manifest import Split


class Copies(NamedTuple):
    is_spare: Subset
    conflicts: list[Rows]  # the copies whose labels disagree


def spare_copies(split: Split) -> Copies:
    """All but one, in each fold, of the images with the same bytes or the same Roboflow source.

    Roboflow augments only what it trains on, so an image from the dataset's own val or test is the one that stays.
    """
    dataset, fold = split.dataset, split.partition.fold_of_image.astype(np.int64)
    rows, source = np.arange(len(dataset)), from_values(roboflow_sources(dataset.unpacked)).group_of_image
    content = np.unique(split.sha256, return_inverse=True)[1]
    identical = in_order(first_with_key((fold + 1) * len(rows) + content))
    named = rows[source >= 0]
    family = merged(identical, named, named[first_with_key((fold[named] + 1) * len(rows) + source[named])])
    # An augmentation moves boxes and masks, but leaves a class as it is.
    agreement = Agreement.within(dataset, identical if dataset.task in ("detect", "segment") else family, content)
    is_held_out = ~np.isin(rows, dataset.splits.get("train", rows))
    is_spare = all_but_the_best(dataset, family, agreement, content, [is_held_out])
    return Copies(is_spare, agreement.conflicts)
