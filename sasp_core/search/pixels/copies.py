"""Which pictures are one, but for what saving it again or resizing it does?

Two frames of a still camera differ less than a picture and its compressed copy do. But frames are stored alike, at one
size and with one codec, and saving a picture again in the way that it is stored changes next to nothing. So pictures
that are stored alike must be equal, and only the others are allowed the noise of their compression.
"""

from concurrent.futures import ThreadPoolExecutor
from functools import cache, lru_cache
from itertools import islice
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from sasp_core.dataset.files.members import read_picture
from sasp_core.errors import check_memory
from sasp_core.features.decode import decode
from sasp_core.features.miniatures import LOSSLESS, SIDE
from sasp_core.features.pixel_digests import pixel_digest
from sasp_core.features.threads import ahead, cores
from sasp_core.progress import Progress
from sasp_core.rows import Rows
from sasp_core.search.components import components
from sasp_core.search.pixels.rounding import is_rounded_alike
from sasp_core.search.vectors.neighbours import nearest, pair_codes, pair_rows

VERSION = "v4"

_NEIGHBOURS, _FLOOR = 8, 0.98
_COMPARED, _SMALLEST = 512, 32  # pixels a side
_KEPT_DECODED = 128
_BLUR = 2  # pixels

# In shades of grey, of which there are 255
_MINIATURES_DIFFER, _ALIKE_MINIATURES_DIFFER = 24, 0.5  # a JPEG's reduced decoding may shift its miniature
_PLAIN = 4  # the deviation of a picture that shows too little to tell
_SAVED_AGAIN, _NOISE, _PER_STEP, _MOST_NOISE = 1.0, 2.0, 0.25, 9.0
_TINT = 10

# As shares of the contrast
_AT_EDGES, _AT_RESIZED_EDGES, _OVERALL = 0.01, 0.08, 0.06


def sets_of_copies(paths: list[str], small: NDArray[Any], progress: Progress) -> NDArray[np.intp]:
    """For each picture, the centre of its set, of which it is a copy itself: a set is never a chain.

    `small` holds their miniatures. Ties go by the order of the pictures.
    """
    judge, (a, b, distance) = _Judge(paths, small), _candidates(small, progress)
    order = np.lexsort((b, a, components(len(paths), a, b)[a]))  # so that few are decoded twice
    confirmed = []
    with ThreadPoolExecutor(cores(8)) as pool:
        verdicts = ahead(pool, lambda at: judge.is_copy(int(a[at]), int(b[at])), order, 32)
        for done, (at, is_copy) in enumerate(zip(order, verdicts, strict=True)):
            progress("Comparing copies", done, len(order))
            if is_copy:
                confirmed.append((distance[at], int(a[at]), int(b[at])))
    centre, members = np.arange(len(paths)), dict[int, list[int]]()
    for done, (_, *pair) in enumerate(sorted(confirmed)):
        progress("Gathering copies", done, len(confirmed))
        first, second = sorted(centre[pair].tolist(), key=judge.rank)
        staying, joining = members.get(first, [first]), members.get(second, [second])
        if first != second and judge.may_join(staying, joining):
            staying += joining
            centre[joining], members[first] = first, staying
            members.pop(second, None)
    return centre


def _candidates(small: NDArray[Any], progress: Progress) -> tuple[Rows, Rows, NDArray[np.float32]]:
    """The pairs whose miniatures are near, the lower first, and how far they differ."""
    vectors = np.empty((len(small), SIDE**2 + 2), np.float32)
    level = small["shades"].mean(axis=1, dtype=np.float32)
    vectors[:, 2:] = small["shades"] - level[:, None]
    vectors[:, 0], vectors[:, 1] = level, SIDE * _PLAIN  # so that a plain picture has a direction too
    vectors /= np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None]
    blocks = [np.flatnonzero(small["size"].any(axis=1))]
    index = nearest(vectors, _NEIGHBOURS, blocks=blocks, floor=_FLOOR, progress=progress).index
    a, b = pair_rows(np.unique(pair_codes(np.nonzero(index >= 0)[0], index[index >= 0])))
    distance, is_near = np.empty(len(a), np.float32), np.empty(len(a), bool)
    for start in range(0, len(a), 10_000):
        part = slice(start, start + 10_000)
        one, other = small[a[part]], small[b[part]]
        distance[part] = np.abs(one["shades"].astype(np.float32) - other["shades"]).max(axis=1)
        if_alike = np.where(one["codec"] == LOSSLESS, 0, _ALIKE_MINIATURES_DIFFER)
        is_near[part] = distance[part] <= np.where(_stored_alike(one, other), if_alike, _MINIATURES_DIFFER)
    return a[is_near], b[is_near], distance[is_near]


def _stored_alike(one: NDArray[Any], other: NDArray[Any]) -> NDArray[np.bool_]:
    return (one["size"] == other["size"]).all(axis=-1) & (one["codec"] == other["codec"])


class _Judge:
    """Of pairs, by their pixels. It remembers its verdicts, and the pictures that it decoded last."""

    def __init__(self, paths: list[str], small: NDArray[Any]) -> None:
        self._paths, self._small = paths, small
        self._picture = lru_cache(_KEPT_DECODED)(self._decoded)
        self._digest = cache(lambda at: pixel_digest(read_picture(paths[at])))
        self._verdict = cache(self._compare)

    def rank(self, at: int) -> tuple[int, float, int]:
        """Lowest for the picture that holds the most."""
        return -int(self._small["size"][at].prod()), float(self._small["step"][at]), at

    def is_copy(self, a: int, b: int) -> bool:
        return self._verdict(min(a, b), max(a, b))

    def may_join(self, staying: list[int], joining: list[int]) -> bool:
        """Each must be a copy of the centre, and of one that is stored as it is: a copy must not join two frames."""
        for row in joining:
            alike = islice((other for other in staying if _stored_alike(self._small[other], self._small[row])), 1)
            if not all(self.is_copy(row, other) for other in (*alike, staying[0])):
                return False
        return True

    def _decoded(self, at: int) -> Image.Image:
        image = decode(read_picture(self._paths[at]))
        return image.resize((min(image.width, _COMPARED), min(image.height, _COMPARED)), Image.Resampling.LANCZOS)

    def _compare(self, a: int, b: int) -> bool:
        pair = self._small[[a, b]]
        is_resized = bool((pair["size"][0] != pair["size"][1]).any())
        may_differ = pair["is_shown_whole"].all() and pair["size"].min() >= _SMALLEST
        try:
            if may_differ and (is_resized or (pair["codec"] != LOSSLESS).any()):
                verdict = _looks_the_same(self._picture(a), self._picture(b), pair, is_resized)
                if verdict and not is_resized and pair["codec"][0] != pair["codec"][1]:
                    return is_rounded_alike(*(read_picture(self._paths[at]) for at in (a, b)))
                if verdict is not None:
                    return verdict
            return not is_resized and self._digest(a) == self._digest(b) != ""
        except Exception as error:  # Pillow's plugins raise many types on damaged files
            check_memory(error, self._paths[a])
            return False


def _looks_the_same(one: Image.Image, other: Image.Image, pair: NDArray[Any], is_resized: bool) -> bool | None:
    """Do they differ nowhere by more than their storage explains? None if they are too plain to tell."""
    size = min(one.width, other.width), min(one.height, other.height)
    first, second = (
        cv2.cvtColor(np.asarray(image.resize(size, Image.Resampling.LANCZOS)), cv2.COLOR_RGB2YCrCb)
        for image in (one, other)
    )
    grey = cv2.GaussianBlur(first[..., 0], (0, 0), _BLUR / 2)
    if (deviation := grey.std()) < _PLAIN:
        return None
    difference = np.abs(cv2.GaussianBlur(first.astype(np.float32) - second, (0, 0), _BLUR))
    contrast = cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, np.ones((7, 7), np.uint8)).astype(np.float32)
    if _stored_alike(pair[0], pair[1]):
        allowed = _SAVED_AGAIN + _AT_EDGES * contrast
    else:
        steps = pair["step"] @ np.sqrt(np.prod(size) / pair["size"].prod(axis=1))  # shrinking evens the noise out
        noise = min(_NOISE + _PER_STEP * float(steps), _MOST_NOISE)
        allowed = noise + (_AT_RESIZED_EDGES if is_resized else _AT_EDGES) * contrast
    return bool(
        (difference[..., 0] <= allowed).all()
        and np.sqrt(np.square(difference[..., 0]).mean()) <= _OVERALL * deviation
        and cv2.blur(difference[..., 1:].max(axis=2), (8 * _BLUR,) * 2).max() <= _TINT
    )
