"""CDRO for any PyTorch loop."""

import warnings
from collections.abc import Hashable, Iterable, Iterator, Mapping
from typing import Any, Literal

import numpy as np
import pandas as pd
import torch

from sasp_core.errors import SaspError
from sasp_core.settings import TrainOptions
from sasp_core.training.curriculum import Schedule, draw_epoch, notices_about
from sasp_core.training.reweighting import Difficulties, reweighted

_REMEMBERED = 10


def _stored(reports: list[list[float]]) -> list[list[float | None]]:
    return [[None if np.isnan(value) else value for value in report] for report in reports]


def _plain(value: Any) -> Any:
    """A tensor hashes by its identity, so it stands for its value. Every kind of missing label is None."""
    value = value.item() if isinstance(value, torch.Tensor | np.generic) else value
    return None if value is pd.NA or (isinstance(value, float) and np.isnan(value)) else value


def _mean(rows: Any) -> list[Any]:
    return np.ma.masked_invalid(rows).mean(axis=0).filled(np.nan).tolist()


class CdroSampler(torch.utils.data.Sampler[int]):
    """A PyTorch sampler that samples the groups that the model finds hard more often.

    In the last epochs it gives every item once. Call `set_epoch` before each epoch, and `update` after it.

    Args:
        groups: A label, such as a name or a number, for each item.
        epochs: How many epochs the training has.
        seed: Another seed gives another order.
        eta: "auto" scales each step to the groups' spread and noise. A number is the paper's η, and 0 is ordinary
            training.
        phases: As in `train`: the curriculum's phases before the stabilisation phase.
        floor: As in `train`: no group falls below this multiple of its natural share.
        cap: As in `train`: no group rises above this multiple of its natural share.
        num_replicas: How many processes share the items. Default: the process group's, or 1.
        rank: This process's place among them. Default: the process group's, or 0.

    Attributes:
        probabilities: Each group's share of this epoch's samples.
        verdict: How far the groups differed when the last phase ended, in a sentence.

    Examples:
        >>> import sasp_core as sasp
        >>> sampler = sasp.CdroSampler(["day"] * 900 + ["night"] * 100, epochs=30)
        >>> for epoch in range(10):
        ...     sampler.set_epoch(epoch)
        ...     sampler.update({"day": 0.1, "night": 0.6})
        >>> sampler.probabilities["night"] > 0.1
        True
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
        self._options = options = TrainOptions.among(locals()).but(epochs=epochs)
        self._schedule = Schedule(options.epochs, options.phases)
        labels = map(_plain, groups.tolist() if hasattr(groups, "tolist") else groups)
        self._number: dict[Hashable, int] = {}
        numbers = (self._number.setdefault(one, len(self._number)) for one in labels)
        try:
            self._group_of_item = np.fromiter(numbers, np.intp)
        except (TypeError, RuntimeError) as error:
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
        self._share = self._sizes / self._sizes.sum()
        self._has_epoch = False
        self._begin()
        for notice in notices_about(options):
            warnings.warn(str(notice), stacklevel=2)

    def _begin(self) -> None:
        self._probability = self._share
        self._calls: list[list[float]] = []  # of this epoch, which make one report
        self._reports: list[list[float]] = []  # of this phase: each group's difficulty, or NaN
        self._earlier: list[list[float]] = []  # the last of earlier phases: a few alone cannot tell a gap from noise
        self.epoch = 0
        self.verdict: str | None = None
        """How far the groups differed when the last phase ended, in a sentence."""

    def update(self, difficulty: Mapping[Any, Any]) -> None:
        """Report how hard the groups are. It takes effect when the next phase begins.

        Args:
            difficulty: For each group a number from 0 to 1, such as its error rate on training images.
        """
        if not hasattr(difficulty, "items"):
            raise SaspError("update takes a mapping from each group to its difficulty.")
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
            self._calls.append(report)

    def set_epoch(self, epoch: int) -> None:
        """Begin an epoch. Every process must call it.

        Args:
            epoch: Its number, from 0.
        """
        if epoch < 0:
            raise SaspError(f"Epochs count from 0, so there is no epoch {epoch}.")
        if epoch == 0 < self.epoch:  # a new run
            self._begin()
        if epoch != self.epoch and self._calls:
            self._reports, self._calls = [*self._reports, _mean(self._calls)], []
        if self._schedule.phase(epoch) != self._schedule.phase(self.epoch):
            self._end_phase()
            if self._options.eta and not self.verdict and self._schedule.phase(epoch) is None:
                warnings.warn("CdroSampler was given no difficulties, so it changed nothing.", stacklevel=2)
        self.epoch, self._has_epoch = epoch, True

    def _end_phase(self) -> None:
        reports, self._reports = self._reports, []
        if self._shares_reports:  # ranks that drew from different weights would overlap
            gathered: list[Any] = [None] * self.num_replicas
            torch.distributed.all_gather_object(gathered, reports)
            table = np.full((self.num_replicas, max(map(len, gathered)), len(self._sizes)), np.nan)
            for rank, some in enumerate(gathered):
                table[rank, : len(some)] = np.reshape(some, (-1, len(self._sizes)))
            reports = _mean(table) if table.size else []
        if reports and self._options.eta:
            earlier = self._earlier if self._options.eta == "auto" else []
            found = Difficulties.reported(np.array(earlier + reports), self._sizes)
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
        if self._calls and not self._has_epoch:
            warnings.warn("Call set_epoch before each epoch, or CdroSampler repeats its first.", stacklevel=2)
        probability = np.array(list(self.probabilities.values()))
        order = draw_epoch(self._group_of_item, probability, self._options.seed, self.epoch)
        return iter(np.resize(order, len(self) * self.num_replicas)[self.rank :: self.num_replicas].tolist())

    def state_dict(self) -> dict[str, Any]:
        """Plain numbers and text, for `torch.save` or JSON."""
        return {
            "groups": self._fingerprint(),
            "epoch": self.epoch,
            "probability": self._probability.tolist(),
            "reports": _stored(self._reports),
            "calls": _stored(self._calls),
            "earlier": _stored(self._earlier),
            "verdict": self.verdict,
        }

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Resume, between epochs.

        Args:
            state: The `state_dict()` of a sampler with the same groups, and its items in the same order.
        """
        if state.get("groups") != self._fingerprint():
            raise SaspError(
                "That state was saved from a sampler with other groups, or with its items in another order."
            )
        self.epoch, self.verdict, self._has_epoch = state["epoch"], state["verdict"], True
        self._probability = np.array(state["probability"])
        self._calls, self._reports, self._earlier = (
            np.array(state[name], float).tolist() for name in ("calls", "reports", "earlier")
        )

    def _fingerprint(self) -> list[str]:
        return [f"{label!r}: {size}" for label, size in zip(self._number, self._sizes, strict=True)]
