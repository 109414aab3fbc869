"""CDRO for any PyTorch loop."""

import warnings
from collections.abc import Hashable, Iterable, Iterator, Mapping
from typing import Any, Literal

import numpy as np
import torch

from sasp_core.errors import SaspError
from sasp_core.settings import TrainOptions
from sasp_core.training.curriculum import Schedule, draw_epoch, notices_about
from sasp_core.training.reweighting import Difficulties, reweighted

_REMEMBERED = 10


def _stored(reports: list[list[float]]) -> list[list[float | None]]:
    return [[None if np.isnan(value) else value for value in report] for report in reports]


def _plain(value: Any) -> Any:
    """A tensor hashes by its identity, so it stands for its value."""
    return value.item() if hasattr(value, "item") else value


class CdroSampler(torch.utils.data.Sampler[int]):
    """Draws the groups that the model finds hard more often, and every item once in the last epochs.

    `groups` has a label for each item. Call `set_epoch` before each epoch, from 0, and `update` after it.
    `eta=0` is plain training, and a number above 0 is the paper's update. The ranks default to the process group's.
    """

    def __init__(
        self,
        groups: Iterable[Hashable],
        epochs: int,
        seed: int = 0,
        eta: float | Literal["auto"] = "auto",
        *,
        phases: int | None = None,
        floor: float | None = None,
        cap: float | None = None,
        num_replicas: int | None = None,
        rank: int | None = None,
    ) -> None:
        self._options = options = TrainOptions.among(locals())
        self._schedule = Schedule(options.epochs, options.phases)
        labels = groups.tolist() if hasattr(groups, "tolist") else map(_plain, groups)
        self._number: dict[Hashable, int] = {}
        numbers = (self._number.setdefault(None if one != one else one, len(self._number)) for one in labels)  # NaN
        try:
            self._group_of_item = np.fromiter(numbers, np.intp)
        except TypeError as error:
            raise SaspError("groups must hold one label, such as a name or a number, for each item.") from error
        if not len(self._group_of_item):
            raise SaspError("groups is empty. It must hold one label for each item.")
        world = torch.distributed if torch.distributed.is_available() and torch.distributed.is_initialized() else None
        self.num_replicas = num_replicas if num_replicas is not None else world.get_world_size() if world else 1
        self.rank = rank if rank is not None else world.get_rank() if world else 0
        if not 0 <= self.rank < self.num_replicas:
            raise SaspError(f"rank must be from 0 to num_replicas − 1, not {self.rank} of {self.num_replicas}.")
        self._shares_reports = bool(world and world.get_world_size() == self.num_replicas > 1)
        self._sizes = np.bincount(self._group_of_item)
        self._probability = self._share = self._sizes / self._sizes.sum()
        self._reports: list[list[float]] = []  # of this phase: each group's difficulty, or NaN
        self._earlier: list[list[float]] = []  # the last of earlier phases, which show how noisy reports are
        self._has_epoch = False
        self.epoch = 0
        self.verdict: str | None = None
        """How far the groups differed in the last whole phase, in a sentence."""
        for notice in notices_about(options):
            warnings.warn(str(notice), stacklevel=2)

    def update(self, difficulty: Mapping[Any, Any]) -> None:
        """Report difficulties from 0 to 1, such as error rates. They take effect when the next phase begins."""
        report = [np.nan] * len(self._number)
        for group, value in difficulty.items():
            if (label := _plain(group)) not in self._number:
                raise SaspError(f"No item is in the group {label!r}.")
            try:
                number = np.nan if value is None else float(value)
            except (TypeError, ValueError):
                number = np.inf
            if number < 0 or number > 1:
                raise SaspError(f"The difficulty of {label!r} must be a number from 0 to 1, not {value!r}.")
            report[self._number[label]] = number
        if not np.isnan(report).all():
            self._reports.append(report)

    def set_epoch(self, epoch: int) -> None:
        if epoch < 0:
            raise SaspError(f"Epochs count from 0, so there is no epoch {epoch}.")
        if self._schedule.phase(epoch) != self._schedule.phase(self.epoch):
            self._end_phase()
        self.epoch, self._has_epoch = epoch, True

    def _end_phase(self) -> None:
        reports, self._reports = self._reports, []
        if self._shares_reports:  # ranks that drew from different weights would overlap
            gathered: list[Any] = [None] * self.num_replicas
            torch.distributed.all_gather_object(gathered, reports)
            table = np.full((self.num_replicas, max(map(len, gathered)), len(self._sizes)), np.nan)
            for rank, some in enumerate(gathered):
                table[rank, : len(some)] = np.reshape(some, (-1, len(self._sizes)))
            reports = np.ma.masked_invalid(table).mean(axis=0).filled(np.nan).tolist() if table.size else []
        if reports and self._options.eta:
            found = Difficulties.reported(np.array(self._earlier + reports), len(reports), self._sizes)
            self._earlier = (self._earlier + reports)[-_REMEMBERED:]
            self.verdict = str(found.verdict(list(self._number), self._options))
            self._probability = reweighted(self._probability, found, self._options)

    @property
    def probabilities(self) -> dict[Hashable, float]:
        """Each group's share of this epoch's draws."""
        now = self._probability if self._schedule.phase(self.epoch) else self._share
        return dict(zip(self._number, now.tolist(), strict=True))

    def __len__(self) -> int:
        return -(-len(self._group_of_item) // self.num_replicas)

    def __iter__(self) -> Iterator[int]:
        if self._reports and not self._has_epoch:
            warnings.warn("Call set_epoch before each epoch, or CdroSampler repeats its first.", stacklevel=2)
        probability = np.array(list(self.probabilities.values()))
        order = draw_epoch(self._group_of_item, probability, self._options.seed, self.epoch)
        return iter(np.resize(order, len(self) * self.num_replicas)[self.rank :: self.num_replicas].tolist())

    def state_dict(self) -> dict[str, Any]:
        """Plain numbers and text, for `torch.save` or JSON."""
        return {
            "sizes": self._sizes.tolist(),
            "epoch": self.epoch,
            "probability": self._probability.tolist(),
            "reports": _stored(self._reports),
            "earlier": _stored(self._earlier),
            "verdict": self.verdict,
        }

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        if state.get("sizes") != self._sizes.tolist():
            raise SaspError("That state was saved from a sampler with other groups.")
        self.epoch, self.verdict, self._has_epoch = state["epoch"], state["verdict"], True
        self._probability = np.array(state["probability"])
        self._reports, self._earlier = (np.array(state[name], float).tolist() for name in ("reports", "earlier"))
