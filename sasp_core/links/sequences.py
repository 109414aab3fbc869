"""Whether numbered names are really frames in sequence, or just a way of counting photos."""

import numpy as np
from numpy.typing import NDArray

from sasp_core.dataset.frames import Frames
from sasp_core.search.neighbours import cosines

_SAMPLE = 5000
_MIN_PAIRS = 10
_EVIDENT = 0.8  # chance is 0.5


def is_evident(frames: Frames, embeddings: NDArray[np.float32]) -> bool:
    """Is an image nearly always more like the next frame than like a random one of its sequence?"""
    pairs, slot = frames.slots
    slots = frames.following(1)
    if len(slots) < max(_MIN_PAIRS, len(pairs) / 4):
        return False
    random = np.random.default_rng(0)
    slots = random.permutation(slots)[:_SAMPLE]
    image_of_slot = np.unique(slot, return_index=True)[1]
    first, last = (np.searchsorted(pairs[:, 0], pairs[slots, 0], side) for side in ("left", "right"))
    here, following, anywhere = image_of_slot[[slots, slots + 1, random.integers(first, last)]]
    fair = (anywhere != here) & (anywhere != following)
    wins = cosines(embeddings, here, following) > cosines(embeddings, here, anywhere)
    return bool(fair.any() and wins[fair].mean() >= _EVIDENT)
