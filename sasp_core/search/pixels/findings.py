"""What matching finds in a pair. It is kept by the two contents, so no subset, rename or other dataset repeats it."""

import struct
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np
from cachetools import LRUCache, cached
from numpy.typing import NDArray

from sasp_core.features import keypoints
from sasp_core.features.helpers import Helpers
from sasp_core.features.keypoints import Sketch
from sasp_core.features.spreading import Spread, spreading
from sasp_core.features.threads import cores, single_threaded
from sasp_core.machine import free_memory
from sasp_core.rows import Rows
from sasp_core.search.pixels.backdrops import Nature, nature_of
from sasp_core.search.pixels.match import match
from sasp_core.storage import cache

KIND = f"pair-v5-{keypoints.KIND}"
"""The cache key: it changes whenever a pair's finding would."""

Sketches = Callable[[Rows], list[Sketch]]
Candidate = tuple[int, int, int]
"""Two rows, the lower first, and whether one is mirrored."""

_STORED = struct.Struct("<fffB")
_KEPT, _BYTES = 2000, 500_000  # sketches, and what each takes with all that is derived from it


class Finding(NamedTuple):
    shared: tuple[float, float]  # the common area, as a fraction of each image
    textured: float  # as a fraction of the common area
    nature: Nature


Examine = Callable[[Sequence[Candidate]], list[Finding | None]]
_Named = tuple[str, str, int]  # a candidate by its two digests
K = TypeVar("K")


@dataclass(frozen=True, eq=False)
class Contents:
    """Distinct pictures, numbered in the order of their digests, so that no name changes what is found."""

    sha256: NDArray[np.bytes_]
    sketches: Sketches
    ray: str | None = None

    @contextmanager
    def examining(self) -> Iterator[Examine]:
        """For one search, during which a sketch that was used lately keeps what matching derived from it."""
        with (
            single_threaded(),
            spreading(self.ray, cores(8)) as spread,
            Helpers(_examine_cached, are_allowed=not self.ray) as helpers,
        ):
            yield partial(self._examined, spread, helpers, _recent(1))

    def _examined(
        self,
        spread: Spread,
        helpers: Helpers[_Named, dict[str, bytes]],
        recent: LRUCache[int, Sketch],
        candidates: Sequence[Candidate],
    ) -> list[Finding | None]:
        named = [(self.sha256[a].decode(), self.sha256[b].decode(), mirror) for a, b, mirror in candidates]
        keys = list(map(_key, named))
        known = dict(cache.fetch(KIND, keys))
        if new := [at for at, key in enumerate(keys) if key not in known]:
            for answers in helpers.share([named[at] for at in new]):
                known |= answers
                recent.clear()
            left = {keys[at]: candidates[at] for at in new if keys[at] not in known}
            sketch = _kept(recent, {row for one in left.values() for row in one[:2]}, self._by_row)
            jobs = [(sketch[a], sketch[b], bool(mirror)) for a, b, mirror in left.values()]
            known |= zip(left, spread(_examine, jobs), strict=True)
            cache.store((KIND, keys[at], known[keys[at]]) for at in new)
        return [_read(known[key]) for key in keys]

    def _by_row(self, rows: list[int]) -> Iterable[tuple[int, Sketch]]:
        return zip(rows, self.sketches(np.array(rows, np.intp)), strict=True)


def _key(pair: _Named) -> str:
    return f"{pair[0][:32]}{pair[1][:32]}{pair[2]}"


def _kept(
    recent: LRUCache[K, Sketch], keys: set[K], read: Callable[[list[K]], Iterable[tuple[K, Sketch]]]
) -> dict[K, Sketch]:
    found = {key: recent[key] for key in keys if key in recent}
    found |= read(others) if (others := list(keys - found.keys())) else ()
    recent.update(found)
    return found


def _recent(processes: int) -> LRUCache[Any, Sketch]:
    """So many of these take a fifth of the free memory at most."""
    return LRUCache(min(_KEPT, free_memory() // 5 // processes // _BYTES + 1))


@cached({})
def _recent_here() -> LRUCache[str, Sketch]:
    return _recent(cores(32))


def _examine_cached(pairs: Sequence[_Named]) -> dict[str, bytes]:
    """In a helper, which reads the sketches sooner than it could be sent them. It leaves out those that are lost."""

    def read(keys: list[str]) -> Iterable[tuple[str, Sketch]]:
        return ((key, Sketch.from_bytes(one)) for key, one in cache.fetch(keypoints.KIND, keys))

    sketch = _kept(_recent_here(), {key for pair in pairs for key in pair[:2]}, read)
    found = (pair for pair in pairs if pair[0] in sketch and pair[1] in sketch)
    return {_key((a, b, mirror)): _examine(sketch[a], sketch[b], bool(mirror)) for a, b, mirror in found}


def _examine(a: Sketch, b: Sketch, mirror: bool) -> bytes:
    found = match(a, b, mirror=mirror)
    return _STORED.pack(*found.shared, found.textured, nature_of(a, b, found)) if found else b""


def _read(stored: bytes) -> Finding | None:
    if not stored:
        return None
    of_a, of_b, textured, nature = _STORED.unpack(stored)
    return Finding((of_a, of_b), textured, Nature(nature))
