"""Which numbered names are really frames in sequence, and which just a way of counting photos."""

import numpy as np
from numpy.typing import NDArray

from sasp_core.dataset.structure.frames import Frames
from sasp_core.rows import Rows
from sasp_core.search.vectors.neighbours import cosines, rows_by_label

_NEAR = (3, 7)  # frames away: far enough for a video to have moved on, near enough to be the same kind of photo
_EVIDENT, _EVIDENT_NEAR = 0.8, 0.63  # chance is 0.5
_DRAWS = 4
_UNRELATED = 0.4  # of the way from a random frame's cosine to the next frame's
_LEAP = 3  # times the usual distance to the next frame
_OFTEN = 0.04


def evident_frames(frames: Frames, embeddings: NDArray[np.float32]) -> Frames:
    """The sequences in which an image is nearly always more like the next frame than like another of its sequence.

    It must also beat the frames a little way off, or photos that were sorted by subject before they were numbered
    would pass. Sequences too short to judge alone are judged together.
    """
    pairs, slot_of_image = frames.slots
    slots = frames.following(1)
    if not len(slots):
        return frames.only(np.zeros(len(slot_of_image), bool))
    image_of_slot, sequence = np.unique(slot_of_image, return_index=True)[1], pairs[slots, 0]
    first, end = (np.searchsorted(pairs[:, 0], sequence, side) for side in ("left", "right"))
    to_next = cosines(embeddings, image_of_slot[slots], image_of_slot[slots + 1])
    random, count = np.random.default_rng(0), frames.sequence.max() + 1

    def tally(rivals: NDArray[np.integer]) -> NDArray[np.float64]:
        """Per sequence, the next frames' wins and their contests."""
        is_fair = (rivals >= first) & (rivals < end) & ((rivals < slots - 1) | (rivals > slots + 1))
        wins = to_next > cosines(embeddings, image_of_slot[slots], image_of_slot[np.where(is_fair, rivals, slots)])
        return np.array([np.bincount(sequence, counted, count) for counted in (wins & is_fair, is_fair)]) / _DRAWS

    anywhere = sum(tally(random.integers(first, end)) for _ in range(_DRAWS))
    nearby = sum(tally(slots + (-1) ** draw * random.integers(*_NEAR, len(slots))) for draw in range(_DRAWS))
    tallies = np.vstack([anywhere, nearby])
    is_evident = _passes(tallies, deviations=4)
    is_refuted = (tallies[1] >= 20) & ~_passes(tallies, deviations=0)
    is_open = ~is_evident & ~is_refuted & (np.bincount(sequence, minlength=count) > 0)
    if _passes(tallies[:, is_open].sum(axis=1), deviations=2.5):
        is_evident |= is_open
    by_chance = cosines(embeddings, image_of_slot[slots], image_of_slot[random.integers(first, end)])
    is_break = np.zeros(len(pairs), bool)
    for places in rows_by_label(np.where(is_evident[sequence], sequence, -1)):
        if len(places):
            usual, chance = float(np.median(to_next[places])), float(np.median(by_chance[places]))
            bar = min(chance + _UNRELATED * (usual - chance), 1 - _LEAP * (1 - usual))
            is_break[_breaks(slots[places], bar, image_of_slot, embeddings) + 1] = True
    starts = is_break | (np.diff(pairs[:, 0], prepend=-2) != 0)
    runs = Frames(np.cumsum(starts, dtype=np.int32)[slot_of_image], frames.number)
    return runs.only(np.append(is_evident, False)[frames.sequence])


def _breaks(slots: Rows, bar: float, image_of_slot: Rows, embeddings: NDArray[np.float32]) -> Rows:
    """The slots after which the subject changes, if it does so often: a few shots of each of many things are no video.

    In a video, a rare dip is more likely a fast move or a turned copy, and its frames stay linked.
    """
    sides = [image_of_slot[(slots + step).clip(0, len(image_of_slot) - 1)] for step in (-1, 0, 1, 2)]
    across = np.max([cosines(embeddings, before, after) for before in sides[:2] for after in sides[2:]], axis=0)
    return slots[across < bar] if np.mean(across < bar) >= _OFTEN else slots[:0]


def _passes(tallies: NDArray[np.float64], deviations: float) -> NDArray[np.bool_]:
    wins, contests, wins_nearby, contests_nearby = tallies
    is_no_fluke = wins - contests / 2 > deviations * np.sqrt(contests) / 2
    return is_no_fluke & (wins >= _EVIDENT * contests) & (wins_nearby >= _EVIDENT_NEAR * contests_nearby)
