"""Caches of what was opened or read. A forked process, such as a DataLoader's worker, starts its own."""

import functools
import os
import threading
from collections.abc import Callable
from typing import Any, Generic, ParamSpec, TypeVar

from cachetools import LRUCache, cached

P = ParamSpec("P")
T = TypeVar("T")


class Kept(Generic[P, T]):
    """Threads share the latest results. Processes must not: they would move each other's place in a file."""

    def __init__(self, function: Callable[P, T], most: int, size_of: Callable[[Any], int] | None = None) -> None:
        self._of_process = functools.cache(
            lambda _: cached(LRUCache(most, size_of), condition=threading.Condition())(function)
        )

    def __call__(self, *arguments: P.args, **keywords: P.kwargs) -> T:
        return self._of_process(os.getpid())(*arguments, **keywords)

    def cache_clear(self) -> None:
        self._of_process.cache_clear()
