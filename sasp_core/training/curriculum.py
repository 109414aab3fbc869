"""The CDRO curriculum, as pure functions: phases, the update of eq. 2, and the images that an epoch draws."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sasp_core.notices import Code, Notice
from sasp_core.settings import TrainOptions

Floats = NDArray[np.float64]

MAX_WEIGHT = 4.0
"""No image is drawn more than this many times as often as under uniform sampling."""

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


def reweighted(probability: Floats, difficulty: Floats, eta: float, sizes: NDArray[np.intp], floor: float) -> Floats:
    """Eq. 2, P′ ∝ P·exp(η·Δ), with each group held between `floor` and MAX_WEIGHT times its share of the images."""
    wanted, share = probability * np.exp(np.maximum(eta * (difficulty - difficulty.max()), -50)), sizes / sizes.sum()
    low, high = -1.0, 100.0
    for _ in range(100):  # the bounded total rises with the logarithm of the scale, so bisect for a total of 1
        bounded = np.clip(wanted * np.exp(middle := (low + high) / 2), floor * share, MAX_WEIGHT * share)
        low, high = (middle, high) if bounded.sum() < 1 else (low, middle)
    return bounded / bounded.sum()


def draw_epoch(group_of_image: NDArray[np.integer], probability: Floats, rng: np.random.Generator) -> NDArray[np.intp]:
    """As many draws as there are images, in the groups' proportions.

    Each group fills its quota from permutations of itself, so no image is repeated before all are
    seen. With probabilities in proportion to size, every image is drawn exactly once.
    """
    edges = np.floor(np.cumsum(probability) * len(group_of_image) + rng.uniform(1e-6, 1 - 1e-6)).astype(int)
    quotas = np.diff(edges, prepend=0)
    draws = [np.resize(rng.permutation(np.flatnonzero(group_of_image == at)), quota) for at, quota in enumerate(quotas)]
    return rng.permutation(np.concatenate(draws))


def filled(difficulty: list[float | None]) -> Floats:
    """A group without labels gets the mean of the others, so that it is neither favoured nor starved."""
    known = [value for value in difficulty if value is not None] or [0.0]
    return np.array([np.mean(known) if value is None else value for value in difficulty], float)


def notices_about(options: TrainOptions) -> list[Notice]:
    """What these options cannot deliver."""
    schedule = Schedule(options.epochs, options.phases)
    has_second_phase = schedule.stable_from > 0 and schedule.phase(schedule.stable_from - 1) != 1
    if options.eta and not has_second_phase:
        return [Notice(Code.NO_SECOND_PHASE)]
    return []
