"""What a split must keep to, besides its links. The rules live as long as the split."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sasp_core.dataset.model import Dataset
from sasp_core.rows import Subset
from sasp_core.search.vectors.neighbours import ABSENT
from sasp_core.settings import Settings

PROMISED, WITHIN_CUT, EXEMPT = -1, 0, ABSENT
"""How τ applies to an image: fully; only towards images that no cut divided; or not at all."""


@dataclass(frozen=True, eq=False)
class Rules:
    is_test: Subset  # the given test images: no other fold may hold one, or an image that is linked to one
    tau: float  # no two images of different folds are more alike than this
    scope_of_image: NDArray[np.int32]  # how τ applies
    scene_of_image: NDArray[np.int32]  # what should be whole if the balance allows; -1 for none


def no_rules(count: int) -> Rules:
    """Somebody else's split promises nothing."""
    return Rules(np.zeros(count, bool), 1.0, np.full(count, PROMISED, np.int32), np.full(count, -1, np.int32))


def given_test(dataset: Dataset, settings: Settings) -> Subset:
    """The dataset's own test set as it is now, unless the user set it aside."""
    return dataset.is_test & dataset.is_decodable & (not settings.resplit)


def promised_tau(settings: Settings, tau: float) -> float:
    """The baselines promise nothing."""
    return tau if settings.method == "sasp" else 1.0
