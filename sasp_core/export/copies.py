"""The copies of one source image, of which a score should count one."""

import numpy as np

from sasp_core.dataset.structure.groups import from_values
from sasp_core.dataset.structure.hints import roboflow_sources
from sasp_core.rows import Subset
from sasp_core.search.components import first_with_key, in_order, merged
from sasp_core.splits.store.manifest import Split


def spare_copies(split: Split) -> Subset:
    """All but one, in each fold, of the images with the same bytes or the same Roboflow source.

    Roboflow augments only what it trains on, so an image from the dataset's own val or test is the one that stays.
    """
    dataset, fold = split.dataset, split.partition.fold_of_image.astype(np.int64)
    rows, source = np.arange(len(dataset)), from_values(roboflow_sources(dataset.unpacked)).group_of_image
    content = np.unique(split.sha256, return_inverse=True)[1]
    family = in_order(first_with_key((fold + 1) * len(rows) + content))
    named = rows[source >= 0]
    family = merged(family, named, named[first_with_key((fold[named] + 1) * len(rows) + source[named])])
    order = np.lexsort((content, np.isin(rows, dataset.splits.get("train", rows))))
    is_spare = np.ones(len(rows), bool)
    is_spare[order[np.unique(family[order], return_index=True)[1]]] = False
    return is_spare
