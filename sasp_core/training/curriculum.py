"""The CDRO curriculum, as pure functions: phases, and the images that an epoch draws."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sasp_core.codes import Code
from sasp_core.notices import Notice
from sasp_core.settings import TrainOptions
from sasp_core.training.reweighting import Floats

_STABLE_SHARE = 0.15
_LAST_RATE = 0.01


@dataclass(frozen=True)
class Schedule:
    """Epochs count from 0. `stopped_at` is the first epoch after early stopping, if it came."""

    epochs: int
    phases: int
    stopped_at: int | None = None

    @property
    def stable_epochs(self) -> int:
        return max(1, round(_STABLE_SHARE * self.epochs))

    @property
    def _planned(self) -> int:
        return self.epochs - self.stable_epochs

    @property
    def stable_from(self) -> int:
        return self._planned if self.stopped_at is None else self.stopped_at

    @property
    def end(self) -> int:
        return self.stable_from + self.stable_epochs

    def phase(self, epoch: int) -> int | None:
        """The curriculum phase, from 1; None in the stabilisation phase."""
        return None if epoch >= self.stable_from else 1 + epoch * min(self.phases, self._planned) // self._planned

    def rate(self, epoch: int) -> float:
        """The learning rate's factor: a linear decay, whose tail an early stop jumps to."""
        place = epoch if epoch < self.stable_from else epoch - self.stable_from + self._planned
        return max(1 - place / self.epochs, 0) * (1 - _LAST_RATE) + _LAST_RATE


def draw_epoch(group_of_image: NDArray[np.integer], probability: Floats, seed: int, epoch: int) -> NDArray[np.intp]:
    """As many draws as there are images, in the groups' proportions.

    It starts from the shuffle that plain training draws, whatever the groups, and gives the places that some groups
    lose to those that gain. No image is repeated before all of its group are seen.
    """
    rng = np.random.default_rng([seed, epoch])
    order = rng.permutation(len(group_of_image))
    edges = np.floor(np.cumsum(probability) * len(order) + rng.uniform(1e-6, 1 - 1e-6)).astype(int)
    group_of_place = group_of_image[order]
    places_of_group = np.split(np.argsort(group_of_place, kind="stable"), np.cumsum(np.bincount(group_of_place))[:-1])
    freed, repeats = [], []
    for places, quota in zip(places_of_group, np.diff(edges, prepend=0), strict=True):
        shuffled = rng.permutation(places)
        freed.append(shuffled[quota:])
        repeats.append(np.resize(order[shuffled], max(0, quota - len(places))))
    order[np.concatenate(freed)] = rng.permutation(np.concatenate(repeats))
    return order


def notices_about(options: TrainOptions) -> list[Notice]:
    """What these options cannot deliver."""
    schedule = Schedule(options.epochs, options.phases)
    has_second_phase = schedule.stable_from > 0 and schedule.phase(schedule.stable_from - 1) != 1
    if options.method == "CDRO" and not has_second_phase:
        return [Notice(Code.NO_SECOND_PHASE)]
    return []
