"""Frames in sequence, as file names tell them: `flight3_000120.jpg`."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from sasp_core.dataset.files.listing import folder_of, name_of
from sasp_core.dataset.files.split_names import place, split_folders
from sasp_core.dataset.model import Dataset
from sasp_core.dataset.structure.groups import from_values
from sasp_core.dataset.structure.holders import Holders
from sasp_core.rows import Subset

GAP = 2
"""Frames at most this far apart count as neighbours."""

_FEWEST_FOR_A_STEP = 4
_ENDING = r"\)?(?:_[A-Za-z]+\.rf\.\w+)?\.\w+$"  # Roboflow appends _jpg.rf.<hash> to the source's stem
SEQUENCE = r"^(.*?)[-_ .(]*\d+" + _ENDING
_FRAME = re.compile(r"^(.*?)[-_ .(]*(\d{1,18})" + _ENDING)


@dataclass(frozen=True, eq=False)
class Frames:
    """Each image's sequence and frame number; -1 and -1 if its name ends in no number."""

    sequence: NDArray[np.int32]
    number: NDArray[np.int64]

    @cached_property
    def slots(self) -> tuple[NDArray[np.int64], NDArray[np.intp]]:
        """The distinct (sequence, number) pairs in order, and each image's place among them."""
        order = np.lexsort((self.number, self.sequence))
        pairs = np.column_stack([self.sequence, self.number])[order]
        is_new = np.append(True, (pairs[1:] != pairs[:-1]).any(axis=1))
        slot_of_image = np.empty(len(order), np.intp)
        slot_of_image[order] = np.cumsum(is_new) - 1
        return pairs[is_new], slot_of_image

    def following(self, step: int) -> NDArray[np.intp]:
        """The slots whose `step`-th successor is a neighbouring frame."""
        pairs = self.slots[0]
        here, there = pairs[:-step], pairs[step:]
        return np.flatnonzero((here[:, 0] >= 0) & (here[:, 0] == there[:, 0]) & (there[:, 1] - here[:, 1] <= GAP))

    def besides(self, others: "Frames") -> "Frames":
        """With their sequences too, where these have none."""
        is_theirs = (self.sequence < 0) & (others.sequence >= 0)
        sequence = np.where(is_theirs, others.sequence + self.sequence.max() + 1, self.sequence)
        return Frames(sequence.astype(np.int32), np.where(is_theirs, others.number, self.number))

    def only(self, keep: Subset) -> "Frames":
        return Frames(np.where(keep, self.sequence, -1).astype(np.int32), np.where(keep, self.number, -1))


def read_frames(dataset: Dataset, holders: Holders) -> Frames:
    """A sequence is a video, or a name's stem within its folder. Split and class folders do not part a sequence."""
    images = [image[2:] for image in dataset.unpacked]
    folders, classes = split_folders(images), set(dataset.class_names if dataset.task == "classify" else ())
    keys, numbers = [], []
    for image in images:
        match = _FRAME.match(name_of(image))
        # Bare numbers start again in each class folder; a named video runs through them all.
        above = [part for part in place(image, folders)[1] if not (match and match[1] and part in classes)]
        above += image.split("/")[:1] if dataset.roots else []  # two datasets may each have their frame_001
        keys.append("/".join([".", *above, match[1]]) if match else "")
        numbers.append(int(match[2]) if match else -1)
    sequence = from_values(_apart_where_restarted(keys, numbers, images)).group_of_image
    number, rows = _in_steps(sequence, np.array(numbers, np.int64)), np.flatnonzero(holders.is_frame)
    rows = rows[np.lexsort((holders.number[rows], holders.files.group_of_image[rows]))]
    sequence[rows], number[rows] = sequence.max() + 1 + holders.files.group_of_image[rows], np.arange(len(rows))
    return Frames(sequence, number)


def _apart_where_restarted(keys: list[str], numbers: list[int], images: list[str]) -> list[str]:
    """Folders that repeat each other's numbers hold different videos, unless they hold Roboflow's copies of one."""
    entries = [
        (key, number, folder_of(image))
        for key, number, image in zip(keys, numbers, images, strict=True)
        if key and ".rf." not in image
    ]
    folders_with = Counter((key, number) for key, number, _ in set(entries))
    sizes = Counter((key, folder) for key, _, folder in entries)
    repeats = Counter((key, folder) for key, number, folder in entries if folders_with[key, number] > 1)
    restarted = {key for (key, folder), count in repeats.items() if count > sizes[key, folder] / 2}
    return [f"{key}/{folder_of(image)}" if key in restarted else key for key, image in zip(keys, images, strict=True)]


def _in_steps(sequence: NDArray[np.int32], number: NDArray[np.int64]) -> NDArray[np.int64]:
    """Where every tenth frame was kept, or one a second, the frames that were kept are neighbours."""
    number, order = number.copy(), np.argsort(sequence, kind="stable")
    for rows in np.split(order, np.flatnonzero(np.diff(sequence[order])) + 1):
        if len(rows) < _FEWEST_FOR_A_STEP:
            continue
        steps = np.diff(np.unique(number[rows]))
        usual = np.median(steps) if len(steps) else 1
        if usual > 1 and np.mean(np.abs(steps - usual) <= 0.1 * usual) >= 0.6:
            number[rows] = np.round((number[rows] - number[rows].min()) / usual)
    return number
