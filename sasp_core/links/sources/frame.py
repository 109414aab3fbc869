"""Frames that lie close in a sequence which the embeddings bear out."""

import numpy as np

from sasp_core.dataset.structure.frames import GAP, Frames
from sasp_core.links.edges import Keys, Kind, Pairs
from sasp_core.links.evidence import Evidence

FRAME = Kind("frame", "neighbouring frames", "Neighbouring frames")


def find(evidence: Evidence) -> list[Keys | Pairs]:
    return links_of(evidence.frames)


def links_of(frames: Frames) -> list[Keys | Pairs]:
    slot_of_image = frames.slots[1]
    image_of_slot = np.unique(slot_of_image, return_index=True)[1]
    earlier = [frames.following(step) for step in range(1, GAP + 1)]
    later = [slots + step for step, slots in enumerate(earlier, 1)]
    a, b = (image_of_slot[np.concatenate(slots)] for slots in (earlier, later))
    return [
        Keys(FRAME, np.where(frames.sequence >= 0, slot_of_image, -1)),
        Pairs(FRAME, a, b, first_of_image=image_of_slot[slot_of_image]),
    ]
