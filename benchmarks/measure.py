"""Timing, memory, and the rows that are printed."""

import os
import statistics
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import combinations_with_replacement
from pathlib import Path

import numpy as np
import psutil
from numpy.typing import NDArray


@dataclass
class Cost:
    seconds: float = 0
    peak_gb: float = 0  # of the whole process


@contextmanager
def measured() -> Iterator[Cost]:
    cost, is_done, process = Cost(), threading.Event(), psutil.Process()

    def watch() -> None:
        while True:
            cost.peak_gb = max(cost.peak_gb, process.memory_info().rss / 1e9)
            if is_done.wait(0.05):
                return

    threading.Thread(target=watch, daemon=True).start()
    start = time.perf_counter()
    yield cost
    cost.seconds = time.perf_counter() - start
    is_done.set()


def seconds(work: Callable[[], object], repeats: int = 1) -> float:
    """The median."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def half_product(vectors: NDArray[np.float32], share: float = 1) -> float:
    """The seconds that the bare products of an exact search take: each pair once. Scaled up from a `share` of them."""
    strips = [vectors[start : start + 1024] for start in range(0, len(vectors), 1024)]
    tiles = list(combinations_with_replacement(strips, 2))
    timed = tiles[: round(share * len(tiles))]
    return seconds(lambda: [(rows @ columns.T).shape for rows, columns in timed]) * len(tiles) / len(timed)


def shown(time_taken: float) -> str:
    return f"{1000 * time_taken:.0f} ms" if time_taken < 1 else f"{time_taken:.1f} s"


missed: list[str] = []
"""The rows of this process that missed their targets."""


def row(
    work: str, result: str, target: str = "", met: bool | None = None, baseline: str = "", ratio: float | None = None
) -> None:
    if met is not None and not met:
        missed.append(work)
    cells = (
        work,
        result,
        target,
        baseline,
        "" if ratio is None else f"{ratio:.2f}",
        {None: "", True: "yes", False: "**no**"}[met],
    )
    print("| " + " | ".join(cells) + " |", flush=True)


def timed_row(work: str, taken: float, limit: float, baseline: tuple[str, float] | None = None, more: str = "") -> None:
    against = (f"{baseline[0]}: {shown(baseline[1])}", taken / baseline[1]) if baseline else ()
    row(work, shown(taken) + more, shown(limit), taken <= limit, *against)


def real_data(name: str) -> Path | None:
    if (path := Path(os.environ.get("SASP_TEST_DATA", "missing")) / name).exists():
        return path
    row(f"On {name}", "not run: SASP_TEST_DATA does not hold it")
    return None
