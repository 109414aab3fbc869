"""Weighted sampling that reaches every tile of a mosaic, and reports what was really drawn."""

import random
from collections import deque
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from ultralytics.data.augment import BaseMixTransform, Mosaic

from sasp_core.training.curriculum import draw_epoch

_MAX_TILES = 4


class Draw(NamedTuple):
    image: int
    seed: int
    epoch: int
    place: int  # in the epoch


def reseed(*numbers: int) -> None:
    seed = int(np.random.SeedSequence(numbers).generate_state(1)[0])
    for of_library in (random.seed, np.random.seed, torch.manual_seed):
        of_library(seed)


class Sampler:
    """Always one epoch long. Workers prefetch into later epochs, so reset the loader after changing it."""

    def __init__(self, group_of_index: NDArray[np.intp], seed: int) -> None:
        self.group_of_index, self.seed, self.epoch = group_of_index, seed, 0
        self.probability = np.bincount(group_of_index) / len(group_of_index)

    def __len__(self) -> int:
        return len(self.group_of_index)

    def __iter__(self) -> Iterator[Draw]:
        epoch, self.epoch = self.epoch, self.epoch + 1
        indexes = draw_epoch(self.group_of_index, self.probability, self.seed, epoch).tolist()
        return (Draw(index, self.seed, epoch, place) for place, index in enumerate(indexes))


class _Partners:
    """Stands in for a mix transform's `get_indexes`, which ignores the sampler. A class, so that it pickles."""

    def __init__(self, count: int, drawn: list[int], recent: deque[int]) -> None:
        self.count, self.drawn, self.recent = count, drawn, recent

    def __call__(self) -> list[int]:
        indexes = random.choices(self.recent, k=self.count)
        self.drawn += indexes
        return indexes


class Tracked:
    """An Ultralytics dataset whose samples list their images under "tiles", padded with -1.

    Each loader process starts each epoch afresh, so its images are the same whether or not the run was resumed.
    """

    def __init__(self, dataset: Any) -> None:
        self.dataset = dataset
        self.epoch: int | None = None
        self.drawn: list[int] = []
        # The latest draws follow the weights, and are still decoded in Ultralytics' buffer, which holds no repeats.
        self.recent: deque[int] = deque(maxlen=max(1, getattr(dataset, "max_buffer_length", 0) - 1))
        pending = [getattr(dataset, "transforms", None)]
        while pending:
            transform = pending.pop()
            pending += getattr(transform, "transforms", [])
            if isinstance(transform, BaseMixTransform):
                count = transform.n - 1 if isinstance(transform, Mosaic) else 1
                transform.get_indexes = _Partners(count, self.drawn, self.recent)

    def __len__(self) -> int:
        return len(self.dataset)

    def __getitem__(self, draw: Draw) -> dict[str, Any]:
        if draw.epoch != self.epoch or not draw.place:
            self.epoch = draw.epoch
            self.recent.clear()
            reseed(draw.seed, draw.epoch, draw.place)
        self.drawn[:] = [draw.image]
        self.recent.append(draw.image)
        sample = self.dataset[draw.image]
        sample["tiles"] = np.array(self.drawn + [-1] * (_MAX_TILES - len(self.drawn)))
        return sample

    def __getattr__(self, name: str) -> Any:
        if name == "dataset" or name.startswith("__"):  # asked for while unpickling, before there is one
            raise AttributeError(name)
        return getattr(self.dataset, name)
