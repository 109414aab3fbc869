"""Pixel overlap across a dataset, at a bounded number of checks per image."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from sasp_core.progress import Progress, silent
from sasp_core.rows import Rows
from sasp_core.search.columns import Columns
from sasp_core.search.pixels.backdrops import Nature
from sasp_core.search.pixels.findings import Candidate, Contents, Examine, Finding
from sasp_core.search.pixels.keypoint_index import KeypointIndex, best_per_image
from sasp_core.search.vectors.neighbours import pair_codes

VERSION = "v10"
"""Part of the cache key: it changes whenever the pairs found would."""

_CHECKS = 20
_CHECKS_OF_BACKDROP = 3  # what a match costs that proves nothing, so that a fixed camera is soon done with
_ENOUGH_LINKS = 4
_CHECKS_ACROSS = 6
_WAVE = 256
_SAME_VIEW = 0.8


@dataclass(frozen=True, eq=False)
class Overlaps(Columns):
    a: NDArray[np.intp]
    b: NDArray[np.intp]
    shared: NDArray[np.float32]  # two columns: the common area, as a fraction of each image
    textured: NDArray[np.float32]  # as a fraction of the common area
    nature: NDArray[np.int8]

    def plus(self, *others: "Overlaps") -> "Overlaps":
        """Each pair once, by its strongest finding."""
        both = self.joined((self, *others))
        both = both.take(np.argsort(both.nature, kind="stable"))
        return both.take(np.unique(pair_codes(both.a, both.b), return_index=True)[1])


def no_overlaps() -> Overlaps:
    return _as_overlaps({})


def _as_overlaps(found: dict[tuple[int, int], Finding]) -> Overlaps:
    pairs = sorted(found)
    a, b = np.array(pairs, np.intp).reshape(-1, 2).T
    return Overlaps(
        a,
        b,
        np.array([found[pair].shared for pair in pairs], np.float32).reshape(-1, 2),
        np.array([found[pair].textured for pair in pairs], np.float32),
        np.array([found[pair].nature for pair in pairs], np.int8),
    )


class _Checker:
    """Checks pairs in parallel waves. A wave's size is fixed, so the result does not depend on the cores."""

    def __init__(self, examine: Examine, progress: Progress) -> None:
        self.examine, self.progress = examine, progress
        self.found: dict[tuple[int, int], Finding] = {}
        self.tried: set[tuple[int, int, int]] = set()

    def run(
        self,
        candidates: NDArray[np.int64],
        wanted: Callable[[int, int], bool],
        on_match: Callable[[int, int, Nature], None],
    ) -> None:
        def fresh() -> Iterable[Candidate]:
            for at, (a, b, mirror, _) in enumerate(map(np.ndarray.tolist, candidates)):
                if at % _WAVE == 0:
                    self.progress("Matching pixels", at, len(candidates))
                pair = (min(a, b), max(a, b))
                if pair not in self.found and (*pair, mirror) not in self.tried and wanted(a, b):
                    self.tried.add((*pair, mirror))
                    yield (*pair, mirror)

        queue = iter(fresh())
        while wave := list(islice(queue, _WAVE)):
            for (a, b, _), found in zip(wave, self.examine(wave), strict=True):
                if found and self.found.setdefault((a, b), found) is found:
                    on_match(a, b, found.nature)


def find_overlaps(contents: Contents, progress: Progress = silent) -> Overlaps:
    """Enough overlapping pairs that any other lies within a few links, though not every pair of a crowded cluster.

    A burst of near copies takes all its own keypoints' votes. So the search is repeated with each
    burst thinned to a few members, which then find what else they overlap.
    """
    rows, checks = np.arange(len(contents.sha256)), np.zeros(len(contents.sha256), int)
    linked: dict[int, set[int]] = defaultdict(set)

    def wanted(a: int, b: int) -> bool:
        if min(checks[a], checks[b]) >= _CHECKS:
            return False
        # Being in one cluster is not enough: a cut must know every place where two flights cross.
        if min(len(linked[a]), len(linked[b])) >= _ENOUGH_LINKS and any(
            linked[one] & linked[b] for one in (a, *linked[a])
        ):
            return False
        checks[[a, b]] += 1
        return True

    def on_match(a: int, b: int, nature: Nature) -> None:
        if nature >= Nature.CHANGED:
            checks[[a, b]] += _CHECKS_OF_BACKDROP
        else:
            linked[a].add(b)
            linked[b].add(a)

    queries = rows
    with contents.examining() as examine:
        checker = _Checker(examine, progress)
        while len(queries) and len(rows) > 1:
            checks[queries] = 0
            checker.run(KeypointIndex(contents.sketches, rows, progress).candidates(queries), wanted, on_match)
            rows, queries = _thinned(rows, checker.found)
    return _as_overlaps(checker.found)


def _thinned(rows: Rows, found: dict[tuple[int, int], Finding]) -> tuple[Rows, Rows]:
    """The rows less those that another shows nearly all of, and the rows that now stand for a burst."""
    remaining = set(rows.tolist())
    twins: dict[int, set[int]] = {}
    for (a, b), one in found.items():
        if one.nature < Nature.CHANGED and min(one.shared) >= _SAME_VIEW and a in remaining and b in remaining:
            twins.setdefault(a, set()).add(b)
            twins.setdefault(b, set()).add(a)
    leaders = []
    for row in sorted(twins, key=lambda row: (-len(twins[row]), row)):
        if row in remaining and len(twins[row]) >= 3:
            remaining -= twins[row]
            leaders.append(row)
    return np.array(sorted(remaining), np.intp), np.array(sorted(leaders), np.intp)


def overlaps_between(contents: Contents, queries: Rows, targets: Rows, progress: Progress = silent) -> Overlaps:
    """For each query, an overlapping target if there is one. Only targets are indexed, so nothing crowds them out."""
    linked = set[int]()

    def on_match(a: int, b: int, nature: Nature) -> None:
        if nature < Nature.CHANGED:
            linked.update((a, b))

    candidates = np.empty((0, 4), np.int64)
    if len(queries) and len(targets):
        candidates = KeypointIndex(contents.sketches, targets, progress).candidates(queries)
    candidates = best_per_image(candidates, _CHECKS_ACROSS)
    rank = np.arange(len(candidates)) - np.searchsorted(candidates[:, 0], candidates[:, 0])
    with contents.examining() as examine:
        checker = _Checker(examine, progress)
        for turn in range(_CHECKS_ACROSS):
            checker.run(candidates[rank == turn], lambda a, _: a not in linked, on_match)
    return _as_overlaps(checker.found)
