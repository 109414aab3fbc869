"""Work spread over this machine's cores."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from functools import wraps
from typing import TypeVar

from threadpoolctl import threadpool_limits

from sasp_core.machine import usable_cores

T = TypeVar("T")
U = TypeVar("U")
Setting = Callable[[], AbstractContextManager[object]]


def cores(most: int) -> int:
    return min(most, usable_cores())


def for_the_process(setting: Setting) -> Setting:
    """Lets threads share a setting that holds for the whole process: the last to leave restores what was before."""
    lock, entered = threading.Lock(), list[AbstractContextManager[object]]()

    @wraps(setting)
    @contextmanager
    def shared() -> Iterator[None]:
        with lock:
            (one := setting()).__enter__()
            entered.append(one)
        try:
            yield
        finally:
            with lock:
                entered.pop().__exit__(None, None, None)

    return shared


@for_the_process
@contextmanager
def single_threaded() -> Iterator[None]:
    """BLAS and OpenCV start no threads, for work that has threads of its own."""
    import cv2

    # Once glibc has freed a block this large, it keeps smaller ones. Else each image's buffers are faulted in anew.
    bytes(30 * 2**20)
    before = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        with threadpool_limits(1, "blas"):
            yield
    finally:
        cv2.setNumThreads(before)


def ahead(pool: ThreadPoolExecutor, function: Callable[[T], U], items: Iterable[T], depth: int) -> Iterator[U]:
    """`pool.map` that runs only `depth` items ahead, so that results do not pile up and a stop is prompt."""
    waiting: deque[Future[U]] = deque()
    for item in items:
        waiting.append(pool.submit(function, item))
        if len(waiting) > depth:
            yield waiting.popleft().result()
    while waiting:
        yield waiting.popleft().result()
