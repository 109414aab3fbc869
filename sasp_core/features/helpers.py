"""Helper processes, for pixel work whose many small calls would keep threads waiting for the GIL.

They only ever save time. Whatever they fail at, the caller does itself, and so meets any error itself.
"""

import math
import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, Generic, Self, TypeVar
from unittest import mock

import psutil

from sasp_core.features.threads import cores
from sasp_core.storage.folders import cache_folder

T = TypeVar("T")
U = TypeVar("U")

_FEWEST, _MOST = 4, 32  # cores; on fewer, threads are as quick
_WORTH_STARTING = 1000  # items of a few milliseconds each
_JOBS_EACH = 4  # so that the helpers end together
_SAFE_PATH = "PYTHONSAFEPATH"  # the working folder may be a stranger's dataset, so nothing is imported from it
_ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"), "1"
)
# Or glibc would hand each image's buffers back to the system, and fault them in again for the next.
_KEEP_MEMORY = {"MALLOC_TRIM_THRESHOLD_": str(2**27), "MALLOC_MMAP_THRESHOLD_": str(2**25)}


class Helpers(Generic[T, U]):
    """They start once there has been enough work to pay for that, and end with the `with` block."""

    def __init__(self, function: Callable[[Sequence[T]], U], *, are_allowed: bool = True) -> None:
        may_have_children = not multiprocessing.current_process().daemon
        self._function, self._count = function, cores(_MOST) if are_allowed and may_have_children else 0
        self._pool: Any = None
        self._started: list[Future[U]] = []
        self._offered = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._pool:
            self._pool.shutdown(kill_workers=True)

    def share(self, items: Sequence[T]) -> list[U]:
        """The answers for parts of the items: for all, for some, or for none."""
        self._offered += len(items)
        with suppress(OSError, RuntimeError):  # the system refuses processes or semaphores, or has killed a helper
            if not self._pool and self._count >= _FEWEST and self._offered >= _WORTH_STARTING:
                self._pool = _pool(self._count)
                self._started = [self._pool.submit(self._function, []) for _ in range(self._count)]
            if any(one.done() for one in self._started):
                size = -(-len(items) // (_JOBS_EACH * self._count))
                jobs = [self._pool.submit(self._function, items[at : at + size]) for at in range(0, len(items), size)]
                return [job.result() for job in jobs if not job.exception()]
        return []


def _pool(count: int) -> Any:
    """Loky's, since the standard library's would run a user's script again in each process."""
    from joblib.externals.loky import ProcessPoolExecutor

    env = {**_ONE_THREAD, **_KEEP_MEMORY, _SAFE_PATH: "1", "SASP_CACHE": str(cache_folder())}
    with mock.patch.dict(os.environ, {_SAFE_PATH: "1"}):  # for the processes that track its semaphores
        pool = ProcessPoolExecutor(count, initializer=_begin, initargs=(os.getpid(),), env=env)
        pool.submit(int)
    return pool


def _begin(parent: int) -> None:
    from joblib.externals.loky import process_executor

    process_executor._MAX_MEMORY_LEAK_SIZE = math.inf  # it would take a helper's cache for a leak, and restart it
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent to answer

    def end_with_parent() -> None:
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(parent)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:  # whoever ran it may wait for us
                time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=end_with_parent, daemon=True).start()
