"""Pixel overlap across a dataset, at a bounded number of checks per image."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import islice

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from sasp_core.progress import Progress, silent
from sasp_core.search.components import root_of
from sasp_core.search.keypoint_index import KeypointIndex, Sketches, best_per_image
from sasp_core.search.match import Match, match
from sasp_core.search.neighbours import Rows

VERSION = "v3"
"""Part of the cache key: it changes whenever the pairs found would."""

_CHECKS = 20
_ENOUGH_LINKS = 4
_CHECKS_ACROSS = 6
_WAVE = 256
_SAME_VIEW = 0.8

_Candidate = list[int]


@dataclass(frozen=True, eq=False)
class Overlaps:
    a: NDArray[np.intp]
    b: NDArray[np.intp]
    shared: NDArray[np.float32]  # the smaller of the two images' shared areas, as a fraction


class _Checker:
    """Checks pairs in parallel waves. A wave's size is fixed, so the result does not depend on the cores."""

    def __init__(self, sketches: Sketches, progress: Progress) -> None:
        self.sketches, self.progress = sketches, progress
        self.found: dict[tuple[int, int], Match] = {}
        self.tried: set[tuple[int, int, int]] = set()

    def run(
        self,
        candidates: NDArray[np.int64],
        wanted: Callable[[int, int], bool],
        on_match: Callable[[int, int], None],
    ) -> None:
        def fresh() -> Iterable[_Candidate]:
            for at, (a, b, mirror, _) in enumerate(map(np.ndarray.tolist, candidates)):
                if at % _WAVE == 0:
                    self.progress("Matching pixels", at, len(candidates))
                pair = (min(a, b), max(a, b))
                if pair not in self.found and (*pair, mirror) not in self.tried and wanted(a, b):
                    self.tried.add((*pair, mirror))
                    yield [*pair, mirror]

        queue = iter(fresh())
        with threadpool_limits(1), ThreadPoolExecutor(min(8, os.cpu_count() or 1)) as pool:
            while wave := list(islice(queue, _WAVE)):
                rows = np.unique([candidate[:2] for candidate in wave])
                sketch = dict(zip(rows.tolist(), self.sketches(rows), strict=True))
                jobs = [pool.submit(match, sketch[a], sketch[b], mirror=bool(mirror)) for a, b, mirror in wave]
                for (a, b, _), job in zip(wave, jobs, strict=True):
                    if (result := job.result()) and self.found.setdefault((a, b), result) is result:
                        on_match(a, b)

    def overlaps(self) -> Overlaps:
        pairs = sorted(self.found)
        a, b = np.array(pairs, np.intp).reshape(-1, 2).T
        return Overlaps(a, b, np.array([min(self.found[pair].shared) for pair in pairs], np.float32))


def find_overlaps(sketches: Sketches, rows: Rows, progress: Progress = silent) -> Overlaps:
    """Enough overlapping pairs to hold each scene together, though not every pair of a crowded scene.

    A burst of near copies takes all its own keypoints' votes. So the search is repeated with each
    burst thinned to a few members, which then find what else they overlap.
    """
    count = int(rows.max(initial=-1)) + 1
    checker, parent = _Checker(sketches, progress), np.arange(count, dtype=np.int32)
    checks, links = np.zeros(count, int), np.zeros(count, int)

    def wanted(a: int, b: int) -> bool:
        if min(checks[a], checks[b]) >= _CHECKS:
            return False
        if min(links[a], links[b]) >= _ENOUGH_LINKS and root_of(parent, a) == root_of(parent, b):
            return False
        checks[[a, b]] += 1
        return True

    def on_match(a: int, b: int) -> None:
        links[[a, b]] += 1
        parent[root_of(parent, a)] = root_of(parent, b)

    queries = rows
    while len(queries) and len(rows) > 1:
        checks[queries] = 0
        checker.run(KeypointIndex(sketches, rows, progress).candidates(queries), wanted, on_match)
        rows, queries = _thinned(rows, checker.found)
    return checker.overlaps()


def _thinned(rows: Rows, found: dict[tuple[int, int], Match]) -> tuple[Rows, Rows]:
    """The rows less those that another shows nearly all of, and the rows that now stand for a burst."""
    remaining = set(rows.tolist())
    twins: dict[int, set[int]] = {}
    for (a, b), one in found.items():
        if min(one.shared) >= _SAME_VIEW and a in remaining and b in remaining:
            twins.setdefault(a, set()).add(b)
            twins.setdefault(b, set()).add(a)
    leaders = []
    for row in sorted(twins, key=lambda row: (-len(twins[row]), row)):
        if row in remaining and len(twins[row]) >= 3:
            remaining -= twins[row]
            leaders.append(row)
    return np.array(sorted(remaining), np.intp), np.array(sorted(leaders), np.intp)


def overlaps_between(sketches: Sketches, queries: Rows, targets: Rows, progress: Progress = silent) -> Overlaps:
    """For each query, an overlapping target if there is one. Only targets are indexed, so nothing crowds them out."""
    checker = _Checker(sketches, progress)
    if len(queries) and len(targets):
        candidates = best_per_image(KeypointIndex(sketches, targets, progress).candidates(queries), _CHECKS_ACROSS)
        rank = np.arange(len(candidates)) - np.searchsorted(candidates[:, 0], candidates[:, 0])
        linked: set[int] = set()
        for turn in range(_CHECKS_ACROSS):
            checker.run(candidates[rank == turn], lambda a, _: a not in linked, lambda a, b: linked.update((a, b)))
    return checker.overlaps()
