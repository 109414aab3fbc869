"""What a split must keep to, besides its links. The rules live as long as the split."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sasp_core.dataset.model import Dataset
from sasp_core.links.analysis import Analysis
from sasp_core.rows import Subset
from sasp_core.search.vectors.neighbours import ABSENT
from sasp_core.splits.demands import Demands
from sasp_core.splits.model import Partition

PROMISED, WITHIN_CUT, EXEMPT = -1, 0, ABSENT
"""How τ applies to an image: fully; only towards images that no cut divided; or not at all."""

ORDINARY, RELEASED, WAITING, SPARE = 0, 1, 2, 3
"""An image's role. One of the dataset's test images is released if the user's own folds put it elsewhere. A dropped
image waits if `extend` should place it once it can, and is spare while a copy of it stays."""


@dataclass(frozen=True, eq=False)
class Rules:
    is_test: Subset  # the given test images: no other fold may hold one, or an image that is linked to one
    is_released: Subset
    tau: float  # no two images of different folds are more alike than this
    scope_of_image: NDArray[np.int32]  # how τ applies
    scene_of_image: NDArray[np.int32]  # what should be whole if the balance allows; -1 for none
    demands: Demands


def rules_of_others(analysis: Analysis, partition: Partition) -> Rules:
    """Somebody else's folds promise nothing."""
    dataset = analysis.dataset
    is_released, none = released_by(partition, dataset), np.full(len(dataset), -1, np.int32)
    is_test = dataset.is_test & dataset.is_decodable & ~is_released
    return Rules(is_test, is_released, 1.0, np.full_like(none, PROMISED), none, Demands(analysis))


def released_by(partition: Partition, dataset: Dataset) -> Subset:
    """The dataset's test images that these folds do not test on. Leaving out one without labels is no such choice."""
    return dataset.is_test & ~partition.is_test & (partition.is_placed | dataset.usable)
