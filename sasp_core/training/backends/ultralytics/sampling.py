"""Weighted sampling that reaches every tile of a mosaic, and reports what was really drawn."""

import random
from collections import deque
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from ultralytics.data.augment import BaseMixTransform, Mosaic

from sasp_core.training.curriculum import draw_epoch

_MAX_TILES = 4


class Sampler:
    """Always one epoch long. Workers prefetch into later epochs, so reset the loader after changing it."""

    def __init__(self, group_of_index: NDArray[np.intp], seed: int) -> None:
        self.group_of_index, self.seed, self.epoch = group_of_index, seed, 0
        self.sizes = np.bincount(group_of_index)
        self.set_probability(self.sizes / self.sizes.sum())

    def set_probability(self, probability: NDArray[np.float64]) -> None:
        self.probability = probability
        self.cumulative = np.cumsum((probability / self.sizes)[self.group_of_index]).tolist()

    def __len__(self) -> int:
        return len(self.group_of_index)

    def __iter__(self) -> Iterator[int]:
        self.epoch += 1
        return iter(draw_epoch(self.group_of_index, self.probability, self.seed, self.epoch - 1).tolist())


class _Partners:
    """Stands in for a mix transform's `get_indexes`, which ignores the sampler. A class, so that it pickles."""

    def __init__(self, sampler: Sampler, count: int, drawn: list[int], recent: deque[int]) -> None:
        self.sampler, self.count, self.drawn, self.recent = sampler, count, drawn, recent

    def __call__(self) -> list[int]:
        if self.recent:
            indexes = random.choices(self.recent, k=self.count)
        else:
            indexes = random.choices(range(len(self.sampler)), cum_weights=self.sampler.cumulative, k=self.count)
        self.drawn += indexes
        return indexes


class Tracked:
    """An Ultralytics dataset whose samples list their images under "tiles", padded with -1."""

    def __init__(self, dataset: Any, sampler: Sampler) -> None:
        self.dataset = dataset
        self.drawn: list[int] = []
        # The latest draws follow the weights, and are still decoded in Ultralytics' buffer, which holds no repeats.
        is_buffered = getattr(dataset, "cache", "ram") != "ram"
        self.recent: deque[int] = deque(maxlen=max(1, dataset.max_buffer_length - 1) if is_buffered else 0)
        pending = [getattr(dataset, "transforms", None)]
        while pending:
            transform = pending.pop()
            pending += getattr(transform, "transforms", [])
            if isinstance(transform, BaseMixTransform):
                count = transform.n - 1 if isinstance(transform, Mosaic) else 1
                transform.get_indexes = _Partners(sampler, count, self.drawn, self.recent)

    def __len__(self) -> int:
        return len(self.dataset)

    def __getitem__(self, index: int) -> dict[str, Any]:
        self.drawn[:] = [index]
        self.recent.append(index)
        sample = self.dataset[index]
        sample["tiles"] = np.array(self.drawn + [-1] * (_MAX_TILES - len(self.drawn)))
        return sample

    def __getattr__(self, name: str) -> Any:
        if name == "dataset" or name.startswith("__"):  # asked for while unpickling, before there is one
            raise AttributeError(name)
        return getattr(self.dataset, name)
