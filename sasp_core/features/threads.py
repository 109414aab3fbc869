"""Work spread over this machine's cores."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

from threadpoolctl import threadpool_limits

T = TypeVar("T")
U = TypeVar("U")

_lock = threading.Lock()
_limits: list[threadpool_limits] = []


def cores(most: int) -> int:
    return min(most, os.cpu_count() or 1)


@contextmanager
def one_thread_per_product() -> Iterator[None]:
    """For work that has threads of its own. The limit holds for the whole process, so the last to leave lifts it."""
    with _lock:
        _limits.append(threadpool_limits(1, "blas"))
    try:
        yield
    finally:
        with _lock:
            _limits.pop().restore_original_limits()


def ahead(pool: ThreadPoolExecutor, function: Callable[[T], U], items: Iterable[T], depth: int) -> Iterator[U]:
    """`pool.map` that runs only `depth` items ahead, so that results do not pile up and a stop is prompt."""
    waiting: deque[Future[U]] = deque()
    for item in items:
        waiting.append(pool.submit(function, item))
        if len(waiting) > depth:
            yield waiting.popleft().result()
    while waiting:
        yield waiting.popleft().result()
